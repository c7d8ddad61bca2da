"""The config that ``sweep init --data`` writes for a file. Every guess in it has a comment."""

import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

from sweep.errors import SweepError
from sweep.experiment.data.columns import are_whole, as_classes, find_column, folded, looks_like_row_number
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.files import dataset_from, reported
from sweep.experiment.data.sample import prepare
from sweep.experiment.data.tabular.formats import SeveralSheets, read_table
from sweep.experiment.data.tabular.numbers import as_numbers, holds_words
from sweep.experiment.data.tabular.table import Layout, Table

NOTE = "# Note: "  # starts each comment about a guess, so that the command can repeat those on screen

LABEL_NAME = re.compile(
    r"(.*[ _.])?(labels?|class(es)?|cluster|group|target|category|species|variety|cultivar|type|klasse)"
    r"([ _.]?(id|name))?"
)
MOST_CLASSES = 100
MOST_LISTED = 12
MOST_UNNAMED_CODES = 10
MOST_ROWS_FOR_A_GRAM_MATRIX = 1000
LEAST_RANK = 100
ROWS_FOR_DISTANCES = 1000

TEMPLATE = """\
# Which method, at which setting, still finds your clusters when a share of the rows is junk?
# Run this file with `sweep run`, then read the answer with `sweep report`.
seed = 0

[grid]
dataset   = {name}
algorithm = ["kmeans", "trimmed_kmeans", "noise_clustering", "kernel_kmeans", "symnmf"]
epsilon   = [0, 0.1, 0.2, 0.3]   # share of junk, added at random within the data's range
trim      = [0.1, 0.2, 0.3]      # share of the rows that trimmed_kmeans leaves out
kernel    = "gaussian"
# Powers of 2 that span the distances between rows, after scaling.
sigma     = {{ log2 = [{low}, {high}] }}
{rank}repeat    = 10

[dataset.{name}]
{settings}
scale = "standard"   # each column to mean 0 and deviation 1; or "minmax", or "none"
"""


def config_for_data(data: Path, config_folder: Path, *, label: str | None, n_clusters: int | None) -> str:
    """TOML that compares methods on the file ``data``, for a config to be saved in ``config_folder``."""
    path = Path(os.path.relpath(data.parent.resolve() / data.name, config_folder.resolve()))
    settings = [_setting("path", path.as_posix())]
    with _pointing_to_settings(), reported(f"{data}: "):
        table = _read(data, settings)
        label = _settle_label(table, label, n_clusters, settings)
        ignore = _settle_ignored(table, label, settings)
        dataset = dataset_from(table, label, None, ignore, n_clusters, "drop")
        if len(dataset.X) < len(table.cells):
            settings.append(_setting("missing", "drop", _rows_left_out(table, dataset, label)))
        settings += [NOTE + note for note in (*_features_used(dataset), *_codes_for_missing(dataset))]
        low, high = _sigma_exponents(prepare(dataset, "standard"))
    return TEMPLATE.format(
        name=_toml(data.stem), low=low, high=high, rank=_rank(dataset), settings="\n".join(settings)
    )


@contextmanager
def _pointing_to_settings() -> Iterator[None]:
    """The reader's messages name keys of a config, which does not exist yet."""
    try:
        yield
    except SweepError as error:
        if not re.search(r"\b[Ss]et (header|skip|separator|decimal|encoding)\b", str(error)):
            raise
        raise SweepError(
            f"{error} That key belongs in [dataset.NAME]: `sweep init` without --data writes one to edit."
        ) from error


def _read(data: Path, settings: list[str]) -> Table:
    try:
        return read_table(data, Layout())
    except SeveralSheets as sheets:
        settings.append(
            _setting("sheet", sheets.largest, f"{sheets.largest!r} is the largest of the sheets.")
        )
        return read_table(data, Layout(sheet=sheets.largest))


def _settle_label(table: Table, label: str | None, n_clusters: int | None, settings: list[str]) -> str | None:
    if label is not None:
        label = find_column(label, table.cells.columns)
        settings.append(_setting("label", label))
        return label
    candidates = _label_candidates(table)
    fitting = [name for name, count in candidates.items() if n_clusters in (None, count)]
    if len(fitting) == 1:
        (label,) = fitting
        note = f"column {label!r} is taken to hold the true classes: {_class_sizes(table, label)}."
        settings.append(_setting("label", label, note))
    elif n_clusters is not None:
        note = "without a label, bias is measured from each method's own fit to the clean rows."
        settings.append(_setting("n_clusters", n_clusters, note))
    else:
        found = " or ".join(map(repr, fitting)) + " may hold" if fitting else "no column seems to hold"
        raise SweepError(f"{found} the true classes. Pass --label COLUMN, or --clusters N if there are none.")
    return label


def _label_candidates(table: Table) -> dict[str, int]:
    """Columns with few values, and how many: those named like a label, else text, else codes at an edge."""
    cells = table.cells
    most = min(MOST_CLASSES, len(cells) // 2)
    few = [name for name in cells if 2 <= cells[name].nunique() <= most]
    named = [name for name in few if LABEL_NAME.fullmatch(folded(name))]
    text = [name for name in few if holds_words(cells[name])]
    found = named or text or _coded_classes(table, few)
    counts = {name: len(as_classes(cells[name], table.decimal)[1]) for name in found}
    return {name: count for name, count in counts.items() if count > 1}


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


def _settle_ignored(table: Table, label: str | None, settings: list[str]) -> list[str]:
    reasons = {name: reason for name in table.cells if name != label and (reason := _why_unfit(table, name))}
    if reasons:
        note = "; ".join(f"{name!r} {reason}" for name, reason in reasons.items())
        settings.append(_setting("ignore", list(reasons), f"columns left out: {note}."))
    return list(reasons)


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
    if LABEL_NAME.fullmatch(folded(name)) and column.nunique() <= MOST_CLASSES and are_whole(values):
        return "looks like classes"
    return ""


def _rows_left_out(table: Table, dataset: Dataset, label: str | None) -> str:
    cells = table.cells
    gaps = {name: np.isnan(as_numbers(cells[name], table.decimal)) for name in dataset.feature_names}
    if label is not None:
        gaps[label] = as_classes(cells[label], table.decimal)[0] < 0
    rows = cells.index[np.any(list(gaps.values()), axis=0)]
    columns = _listed([f"{name!r} ({gap.sum():,})" for name, gap in gaps.items() if gap.any()])
    return (
        f"{len(rows):,} of {len(cells):,} rows are left out for a missing value in {columns}: "
        f"row{'s' * (len(rows) > 1)} {_listed(list(map(str, rows)))}. To keep them, fill in the gaps."
    )


def _features_used(dataset: Dataset) -> Iterator[str]:
    """After scaling, a year or a site's code splits the rows more sharply than any measurement does."""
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


def _codes_for_missing(dataset: Dataset) -> Iterator[str]:
    """Nines such as -999 that lie further from the other values than those do from each other."""
    for name, values in zip(dataset.feature_names, dataset.X.T, strict=True):
        for end in (values.min(), values.max()):
            rest = values[values != end]
            if re.fullmatch(r"-?99+\.0", str(end)) and rest.size and abs(rest - end).min() > np.ptp(rest) > 0:
                yield f"{name!r} holds {end:.0f}, which is used as a number. If it means missing, blank it."


def _listed(items: list[str]) -> str:
    rest = len(items) - MOST_LISTED
    return ", ".join(items[:MOST_LISTED]) + f" and {rest:,} more" * (rest > 0)


def _sigma_exponents(dataset: Dataset) -> tuple[int, int]:
    """From half the 5% quantile of the distances between distinct rows to twice their median.

    Without labels, from about a cluster's radius: a narrower kernel settles on a few close rows, which no
    outlier moves, and would win on stability however wrong it is.
    """
    X = dataset.X
    rows = np.random.default_rng(0).permutation(len(X))[:ROWS_FOR_DISTANCES]
    distances = pdist(X[rows])
    if not distances.any():
        raise SweepError("its rows are all alike, so there is nothing to cluster.")
    diameter_share = 1 / max(dataset.n_clusters or 0, 2)  # of all pairs, those within a cluster
    near, median, diameter = np.quantile(distances[distances > 0], [0.05, 0.5, diameter_share])
    near = min(max(near, median / 32), median / 2)  # between five and nine values
    low = round(math.log2(diameter / 2)) if dataset.labels is None else math.floor(math.log2(near / 2))
    return low, math.ceil(math.log2(2 * median))


def _rank(dataset: Dataset) -> str:
    if len(dataset.X) <= MOST_ROWS_FOR_A_GRAM_MATRIX:
        return ""
    rank = max(LEAST_RANK, 10 * (dataset.n_clusters or 0))
    note = f"with {len(dataset.X):,} rows the kernel is approximated, for speed. Without rank it is exact."
    return f"{NOTE}{note}\nrank      = {rank}\n"


def _setting(key: str, value: object, note: str = "") -> str:
    return (f"{NOTE}{note}\n" if note else "") + f"{key} = {_toml(value)}"


def _toml(value: object) -> str:
    """JSON's strings, numbers and lists are TOML's, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
