"""What ``sweep init`` makes of a table's columns, and the notes in which it says so."""

import re
from collections.abc import Iterator

import numpy as np

from algorithms.core.fit import Floats
from sweep.errors import SweepError
from sweep.experiment.data.columns import (
    FEWEST_FOR_A_PATTERN,
    are_whole,
    as_classes,
    find_column,
    folded,
    looks_like_row_number,
)
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.files import as_rows
from sweep.experiment.data.tabular.numbers import as_numbers, holds_words
from sweep.experiment.data.tabular.table import Table

LABEL_NAME = re.compile(
    r"(.*[ _.])?(labels?|class(es)?|cluster|group|target|category|species|variety|cultivar|type|klasse)"
    r"([ _.]?(id|name))?"
)
SAMPLE_NAME = re.compile(
    r"(sample|specimen|subject|patient|participant|respondent|individual|case|record|obs(ervation)?|probe)"
    r"([ _.]?(no|nr|num|number|id|code))?[ .#]*|.*[ _.](no|nr|id|key)\.?"
)
YEAR_NAME = re.compile(r"(.*[ _.])?(year|yr|jahr|année|año)")
MOST_CLASSES = 100
MOST_LISTED = 12
MOST_UNNAMED_CODES = 10
POSITIVE_CODE_RANGES = 5
NEAR_A_CODE = 3
MOST_LEVELS_OF_A_CODE = 5


def find_label(table: Table, label: str | None, n_clusters: int | None) -> tuple[str | None, str]:
    """The column of true classes, if any, and a note if that is a guess."""
    if label is not None:
        return find_column(str(label), table.cells.columns), ""
    if n_clusters is not None:
        return None, ""
    found = _label_candidates(table)
    if len(found) == 1:
        return found[0], (
            f"column {found[0]!r} is taken to hold the true classes: {_class_sizes(table, found[0])}. "
            "If it does not, pass --clusters N."
        )
    either = " or ".join(map(repr, found[:MOST_LISTED]))
    if found and LABEL_NAME.fullmatch(folded(found[0])):
        raise SweepError(
            f"{either} may hold the true classes. Pass --label COLUMN, or --clusters N if there are none."
        )
    advice = f" If {either} holds them, pass --label COLUMN." if found else ""
    return None, f"no column is taken to hold true classes.{advice}"


def _label_candidates(table: Table) -> list[str]:
    """Columns with few values: those named like a label, else text, else codes at an edge."""
    cells = table.cells
    most = min(MOST_CLASSES, len(cells) // 2)
    few = [name for name in cells if 2 <= cells[name].nunique() <= most]
    named = [name for name in few if LABEL_NAME.fullmatch(folded(name))]
    text = [name for name in few if holds_words(cells[name])]
    found = named or text or _coded_classes(table, few)
    return [name for name in found if len(as_classes(cells[name], table.decimal)[1]) > 1]


def _class_sizes(table: Table, label: str) -> str:
    """Shown so that a misspelt class, which counts as a cluster, stands out."""
    codes, names = as_classes(table.cells[label], table.decimal)
    sizes = np.bincount(codes[codes >= 0])
    return ", ".join(f"{name!r} ({size:,})" for name, size in zip(names, sizes, strict=True))


def _coded_classes(table: Table, names: list[str]) -> list[str]:
    """Columns of 0, 1, 2, ... or 1, 2, 3, ...; a single one counts only as the first or last column."""

    def is_coded(name: str) -> bool:
        values = np.unique(as_numbers(table.cells[name].dropna(), table.decimal))
        values = values[~np.isnan(values)]
        return 2 <= len(values) <= MOST_UNNAMED_CODES and values[0] in (0, 1) and all(np.diff(values) == 1)

    coded = list(filter(is_coded, names))
    return coded if len(coded) > 1 else [name for name in coded if name in table.cells.columns[[0, -1]]]


def unfit_columns(table: Table, label: str | None) -> dict[str, str]:
    """The columns to leave out, each with the reason."""
    reasons = {name: _why_unfit(table, name) for name in table.cells if name != label}
    if label is None:
        # A code splits the rows more cleanly than any measurement, and no label would show that it misleads.
        kept = [name for name, reason in reasons.items() if not reason]
        codes = [name for name in kept if _is_code(name, as_numbers(table.cells[name], table.decimal))]
        if len(codes) <= len(kept) / 2 and len(kept) - len(codes) > 1:  # else they are the measurements
            reasons |= dict.fromkeys(codes, "looks like a code or a year")
    return {name: reason for name, reason in reasons.items() if reason}


def _is_code(name: str, values: Floats) -> bool:
    levels = np.unique(values[~np.isnan(values)])
    is_few = 1 < len(levels) <= min(MOST_LEVELS_OF_A_CODE, len(values) // 4)
    is_year = YEAR_NAME.fullmatch(folded(name)) is not None and 1800 < levels[0] <= levels[-1] < 2200
    return are_whole(levels) and (is_few or is_year)


def _numbers_samples(name: str, values: Floats) -> bool:
    """Whole numbers under a name such as "Sample No", or that count up, perhaps with repeats or restarts."""
    values = values[~np.isnan(values)]
    if len(values) < FEWEST_FOR_A_PATTERN or not are_whole(values):
        return False
    if SAMPLE_NAME.fullmatch(folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))):  # also as "SampleID"
        return True
    steps = np.diff(values)
    changes = np.flatnonzero(steps)
    if len(changes) < FEWEST_FOR_A_PATTERN or np.mean(steps[changes] == 1) < 0.8:
        return False
    # A measurement by which the rows are sorted also rises by ones, but in runs of any length.
    runs = np.diff(changes)
    return bool(np.mean(runs == np.median(runs)) >= 0.8)


def _why_unfit(table: Table, name: str) -> str:
    column = table.cells[name]
    if holds_words(column):
        return "holds text"
    values = as_numbers(column, table.decimal)
    if np.isnan(values).all():
        return "is empty"
    if np.isnan(values).mean() > 0.5:  # to keep it would cost most of the rows
        return "is mostly empty"
    if looks_like_row_number(name, values):
        return "looks like a row number"
    if _numbers_samples(name, values):
        return "looks like the samples' numbers"
    if LABEL_NAME.fullmatch(folded(name)) and column.nunique() <= MOST_CLASSES and are_whole(values):
        return "looks like classes"
    return ""


def rows_left_out(table: Table, dataset: Dataset, label: str | None, missing_values: list[int]) -> str:
    cells, names = table.cells, dataset.feature_names
    X = as_rows([as_numbers(cells[name], table.decimal) for name in names], missing_values)
    gaps = dict(zip(names, np.isnan(X).T, strict=True))
    if label is not None:
        gaps[label] = as_classes(cells[label], table.decimal)[0] < 0
    rows = cells.index[np.any(list(gaps.values()), axis=0)]
    counts = {name: gap.sum() for name, gap in gaps.items() if gap.any()}
    columns = [f"{name!r} ({count:,})" if len(counts) > 1 else repr(name) for name, count in counts.items()]
    verb, noun = ("are", "rows") if len(rows) > 1 else ("is", "row")
    return (
        f"{len(rows):,} of {len(cells):,} rows {verb} left out for a missing value in {_listed(columns)}: "
        f"{noun} {_listed(list(map(str, rows)))}. To keep a row, fill in its gaps."
    )


def remarks_on_features(dataset: Dataset) -> Iterator[str]:
    """Which columns are used, and which of them may be no measurements."""
    names = list(map(repr, dataset.feature_names))
    yield f"the rows are clustered by {_listed(names)}."
    few = [
        name
        for name, values in zip(names, dataset.X.T, strict=True)
        if are_whole(values) and 1 < len(np.unique(values)) <= MOST_UNNAMED_CODES
    ]
    if 0 < len(few) <= len(names) / 2:  # where most are such, they are the measurements
        advice = "A code or a year can decide the clusters: if it is no measurement, list it in ignore."
        yield f"only a few whole numbers occur in {_listed(few)}. {advice}"


def codes_for_missing(dataset: Dataset) -> tuple[list[int], list[str]]:
    """The nines, such as -999, that are taken for gaps, and notes on all that lie apart from their column."""
    apart: dict[int, list[str]] = {}
    for name, values in zip(dataset.feature_names, dataset.X.T, strict=True):
        for end in (values.min(), values.max()):
            if re.fullmatch(r"-?99+\.0", str(end)) and _ranges_apart(end, values) > 1:
                apart.setdefault(int(end), []).append(repr(name))
    codes = [code for code in apart if not any(_may_be_measured(code, values) for values in dataset.X.T)]
    notes = []
    for code, names in apart.items():
        use = "is taken for a gap. If it is a measurement, take it out of missing_values."
        if code not in codes:
            use = "is used as a number, since it may be a measurement. If it means missing, blank it."
        notes.append(f"{_listed(names)} {'hold' if len(names) > 1 else 'holds'} {code}, which {use}")
    return codes, notes


def _ranges_apart(value: float, values: Floats) -> float:
    """The distance from ``value`` to the other values, in multiples of their range. 0 if they have none."""
    rest = values[values != value]
    return float(abs(rest - value).min() / np.ptp(rest)) if rest.size and np.ptp(rest) else 0.0


def _may_be_measured(code: int, values: Floats) -> bool:
    """99 may be a price beside 9, 19 and 29. It may also be the next row's pulse, beside 98 and 101."""
    if code in values:
        return _ranges_apart(code, values) <= (1 if code < 0 else POSITIVE_CODE_RANGES)
    return bool(abs(values - code).min() <= NEAR_A_CODE)


def _listed(items: list[str]) -> str:
    rest = len(items) - MOST_LISTED
    listed = ", ".join(items[:MOST_LISTED])
    return f"{listed} and {rest:,} more" if rest > 0 else listed
