"""A user's data file as a dataset. Nothing in it is used or left out without the user knowing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from numbers import Real
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd

from algorithms.core.checks import LARGEST_VALUE, Count, Rule, checked, whole_number
from algorithms.core.fit import Floats, Labels
from sweep.errors import SweepError
from sweep.experiment.data.columns import (
    as_classes,
    check_no_summary,
    check_spelling,
    find_column,
    looks_like_row_number,
    noise_classes,
)
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.tabular.formats import read_table
from sweep.experiment.data.tabular.numbers import as_numbers, holds_words
from sweep.experiment.data.tabular.table import Mark, ReadOptions, Table
from sweep.experiment.data.validation import count_clusters

CACHED_ROWS = 2048  # transposed at a time, so that they stay in the cache

Text = Annotated[str, Rule("text in quotes", lambda v: isinstance(v, str))]
Names = Annotated[
    Sequence[str],
    Rule(
        "a list of column names", lambda v: isinstance(v, list | tuple) and all(isinstance(n, str) for n in v)
    ),
]
Numbers = Annotated[
    Sequence[float],
    Rule("a list of numbers", lambda v: isinstance(v, list | tuple) and all(isinstance(n, Real) for n in v)),
]
Flag = Annotated[bool, Rule("true or false", lambda v: isinstance(v, bool))]
Character = Annotated[str, Rule("one character", lambda v: isinstance(v, str) and len(v) == 1)]
Missing = Literal["error", "drop"]
Class = str | int | float
Classes = Annotated[
    Class | Sequence[Class],
    Rule("a class or a list of classes", lambda v: all(isinstance(c, str | Real) for c in _as_list(v))),
]


@contextmanager
def reported(prefix: str = "") -> Iterator[None]:
    """Bad arguments and unreadable files as a SweepError that starts with ``prefix``."""
    try:
        yield
    except (ValueError, OSError) as error:
        raise SweepError(f"{prefix}{error}") from error


@reported()
@checked
def read_dataset(
    path: str | Path | pd.DataFrame,
    *,
    label: Text | None = None,
    noise: Classes = (),
    columns: Names | None = None,
    ignore: Names = (),
    n_clusters: Count | None = None,
    missing: Missing = "error",
    missing_values: Numbers = (),
    rows: Count | None = None,
    sheet: Text | None = None,
    skip: Annotated[int, whole_number(0)] = 0,
    header: Flag | None = None,
    separator: Character | None = None,
    decimal: Mark | None = None,
    encoding: Text | None = None,
) -> Dataset:
    """A text, spreadsheet, Parquet or NumPy file, or a DataFrame, with one row for each point.

    label: the column of true classes. Without one, give ``n_clusters``.
    noise: the class or classes whose rows are known outliers. They get the label -1.
    columns: the features. By default, all but the label and those in ``ignore``.
    missing: "drop" leaves out each row that lacks a feature or its label.
    missing_values: numbers, such as -999, that stand for a gap in any feature.
    rows: how many rows to draw, the same ones each time. By default, all.
    sheet, skip, header, separator, decimal, encoding: needed only where the file does not tell.
    """
    with opened(path, ReadOptions(sheet, skip, header, separator, decimal, encoding)) as table:
        return dataset_from(
            table,
            label,
            columns,
            ignore,
            n_clusters,
            missing,
            noise=noise,
            rows=rows,
            missing_values=missing_values,
        )


@contextmanager
def opened(source: str | Path | pd.DataFrame, options: ReadOptions) -> Iterator[Table]:
    """The table of a file or a frame. Errors in reading it, and in the block, start with the file's name."""
    if isinstance(source, pd.DataFrame):
        with reported("the DataFrame: "):
            yield read_table(source, options)
    else:
        with reported(f"{source}: "):
            yield read_table(Path(source), options)


def dataset_from(
    table: Table,
    label: str | None,
    columns: Sequence[str] | None,
    ignore: Sequence[str],
    n_clusters: int | None,
    missing: Missing,
    *,
    noise: Class | Sequence[Class] = (),
    rows: int | None = None,
    missing_values: Sequence[float] = (),
) -> Dataset:
    cells = table.cells
    label = None if label is None else find_column(label, cells.columns)
    features = _choose_features(list(cells.columns), label, columns, ignore)
    values = [_feature(table, name, asked_for=columns is not None) for name in features]
    X = as_rows(values, missing_values)
    check_no_summary(cells, X)
    gaps = np.isnan(X)
    if label is not None:
        gaps = np.column_stack([gaps, as_classes(cells[label], table.decimal)[0] < 0])
    used = np.flatnonzero(_complete_rows(table, gaps, [*features, label], missing))
    labels, class_names = _classes(table, label, used, _as_list(noise))
    if rows is not None and rows < len(used):
        drawn = _draw_rows(len(used), rows, labels)
        used, labels = used[drawn], None if labels is None else labels[drawn]
    return Dataset(
        X if len(used) == len(X) else X[used],
        labels,
        n_clusters=count_clusters(n_clusters, len(class_names), len(used)),
        feature_names=tuple(features),
        class_names=class_names,
        row_numbers=cells.index.to_numpy(dtype=np.int64)[used],
    )


def as_rows(columns: Sequence[Floats], missing_values: Sequence[float]) -> Floats:
    """(n, len(columns)), with NaN for the codes in ``missing_values``."""
    X = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(X), CACHED_ROWS):
        block = slice(start, start + CACHED_ROWS)
        np.stack([column[block] for column in columns], axis=1, out=X[block])
    for code in missing_values:
        X[code == X] = np.nan
    return X


def _as_list(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _draw_rows(n_rows: int, count: int, labels: Labels | None) -> Labels:
    """Positions in order, with at least one row of every class."""
    order = np.random.default_rng(0).permutation(n_rows)
    if labels is not None:
        firsts = np.unique(labels[order], return_index=True)[1]
        if len(firsts) > count:
            raise SweepError(f"rows is {count}, too few for {len(firsts)} classes.")
        order = np.concatenate([order[firsts], np.delete(order, firsts)])
    return np.sort(order[:count])


def _choose_features(
    names: list[str], label: str | None, columns: Sequence[str] | None, ignore: Sequence[str]
) -> list[str]:
    if columns is not None and ignore:
        raise SweepError("set either columns or ignore, not both.")
    if columns is None:
        unused = {label, *(find_column(name, names) for name in ignore)}
        features = [name for name in names if name not in unused]
    else:
        features = [find_column(name, names) for name in columns]
    if label in features:
        raise SweepError(f"column {label!r} is the label. Take it out of columns.")
    if len(set(features)) < len(features):
        raise SweepError(f"columns lists {max(features, key=features.count)!r} twice.")
    if not features:
        raise SweepError(f"no column is left to cluster. It has: {', '.join(names[:40])}.")
    return features


def _feature(table: Table, name: str, *, asked_for: bool) -> Floats:
    column = table.cells[name]
    if holds_words(column):
        examples = column.dropna()
        advice = (
            "Take it out of columns"
            if asked_for
            else "Set label to it if it holds classes, or list it in ignore"
        )
        raise SweepError(
            f"column {name!r} holds text, such as {examples.iloc[0][:60]!r} in row {examples.index[0]}. "
            f"{advice}."
        )
    values = finite_numbers(table, name)
    if not asked_for and looks_like_row_number(name, values):
        raise SweepError(
            f"column {name!r} looks like a row number or an identifier. "
            "List it in ignore, or else list it in columns with the other measurements."
        )
    return values


def finite_numbers(table: Table, name: str) -> Floats:
    """A column as numbers, with NaN at a gap."""
    values = as_numbers(table.cells[name], table.decimal)
    if (too_large := np.abs(values) >= LARGEST_VALUE).any():
        at = too_large.argmax()
        raise SweepError(
            f"row {table.cells.index[at]}, column {name!r} holds {values[at]}. "
            f"Values must be finite and below {LARGEST_VALUE:g}: correct the cell or delete the row."
        )
    return values


def _complete_rows(table: Table, gaps: np.ndarray, names: list[str | None], missing: Missing) -> np.ndarray:
    """Which rows have no gap. ``gaps`` has a column for each name."""
    if not gaps.any():
        return np.ones(len(gaps), dtype=bool)
    if (empty := gaps.all(axis=0)).any():
        raise SweepError(f"column {names[empty.argmax()]!r} is empty. Fill it in, or list it in ignore.")
    complete = ~gaps.any(axis=1)
    if missing == "error" or not complete.any():
        row, column = np.unravel_index(gaps.argmax(), gaps.shape)
        advice = (
            'or set missing = "drop" to leave out such rows' if complete.any() else "or leave out columns"
        )
        raise SweepError(
            f"row {table.cells.index[row]}, column {names[column]!r} has no value ({(~complete).sum():,} of "
            f"{len(gaps):,} rows have a gap). Fill it in, {advice}."
        )
    return np.asarray(complete)


def _classes(
    table: Table, label: str | None, rows: Labels, noise: list[object]
) -> tuple[Labels | None, tuple[str, ...]]:
    """The labels of ``rows``, -1 for a known outlier, and the names of the other classes."""
    if label is None:
        if noise:
            raise SweepError("noise names classes of the label column. Set label too.")
        return None, ()
    column = table.cells[label].iloc[rows]
    labels, names = as_classes(column, table.decimal)
    if len(names) == len(labels) > 1:
        raise SweepError(
            f"column {label!r} differs in every row, so it holds no classes. Set label to another."
        )
    check_spelling(column, labels, names)
    is_class = ~np.isin(np.arange(len(names)), noise_classes(noise, names))
    if not is_class.any():
        raise SweepError(f"every row of column {label!r} is marked as noise, so no class is left.")
    renumbered = np.where(is_class, np.cumsum(is_class) - 1, -1)
    return renumbered[labels], tuple(compress(names, is_class))
