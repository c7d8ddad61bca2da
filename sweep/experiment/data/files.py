"""A user's data file as a dataset. Nothing in it is used or left out without the user knowing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import numpy as np

from algorithms.core.checks import LARGEST_VALUE, Count, Rule, checked, whole_number
from algorithms.core.fit import Floats, Labels
from sweep.errors import SweepError
from sweep.experiment.data.columns import (
    as_classes,
    check_no_summary,
    check_spelling,
    find_column,
    looks_like_row_number,
)
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.tabular.formats import read_table
from sweep.experiment.data.tabular.numbers import as_numbers, holds_words
from sweep.experiment.data.tabular.table import Layout, Mark, Table
from sweep.experiment.data.validation import count_clusters

Text = Annotated[str, Rule("text in quotes", lambda v: isinstance(v, str))]
Names = Annotated[
    Sequence[str],
    Rule(
        "a list of column names", lambda v: isinstance(v, list | tuple) and all(isinstance(n, str) for n in v)
    ),
]
Flag = Annotated[bool, Rule("true or false", lambda v: isinstance(v, bool))]
Character = Annotated[str, Rule("one character", lambda v: isinstance(v, str) and len(v) == 1)]
Missing = Literal["error", "drop"]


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
    path: str | Path,
    *,
    label: Text | None = None,
    columns: Names | None = None,
    ignore: Names = (),
    n_clusters: Count | None = None,
    missing: Missing = "error",
    sheet: Text | None = None,
    skip: Annotated[int, whole_number(0)] = 0,
    header: Flag | None = None,
    separator: Character | None = None,
    decimal: Mark | None = None,
    encoding: Text | None = None,
) -> Dataset:
    """A CSV, TSV, Excel, Parquet or NumPy file with one row for each point.

    label: the column of true classes. Without one, give ``n_clusters``.
    columns: the features. By default, all but the label and those in ``ignore``.
    missing: "drop" leaves out each row that lacks a feature or its label.
    sheet, skip, header, separator, decimal, encoding: needed only where the file does not tell.
    """
    with reported(f"{path}: "):
        table = read_table(Path(path), Layout(sheet, skip, header, separator, decimal, encoding))
        return dataset_from(table, label, columns, ignore, n_clusters, missing)


def dataset_from(
    table: Table,
    label: str | None,
    columns: Sequence[str] | None,
    ignore: Sequence[str],
    n_clusters: int | None,
    missing: Missing,
) -> Dataset:
    cells = table.cells
    label = None if label is None else find_column(label, cells.columns)
    features = _choose_features(list(cells.columns), label, columns, ignore)
    X = np.stack([_feature(table, name, asked_for=columns is not None) for name in features]).T
    check_no_summary(cells, X)
    gaps = np.isnan(X)
    if label is not None:
        gaps = np.column_stack([gaps, as_classes(cells[label], table.decimal)[0] < 0])
    complete = _complete_rows(table, gaps, [*features, label], missing)
    labels, class_names = _classes(table, label, complete)
    X = np.ascontiguousarray(X if complete.all() else X[complete])
    n_clusters = count_clusters(n_clusters, len(class_names), len(X))
    return Dataset(X, labels, n_clusters=n_clusters, feature_names=tuple(features), class_names=class_names)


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
    values = as_numbers(column, table.decimal)
    for at in np.flatnonzero(np.abs(values) >= LARGEST_VALUE)[:1]:
        raise SweepError(
            f"row {column.index[at]}, column {name!r} holds {values[at]}. "
            f"Values must be finite and below {LARGEST_VALUE:g}: correct the cell or delete the row."
        )
    if not asked_for and looks_like_row_number(name, values):
        raise SweepError(
            f"column {name!r} looks like a row number or an identifier. "
            "List it in ignore, or else list it in columns with the other measurements."
        )
    return values


def _complete_rows(table: Table, gaps: np.ndarray, names: list[str | None], missing: Missing) -> np.ndarray:
    """Which rows have no gap. ``gaps`` has a column for each name."""
    if not gaps.any():
        return np.ones(len(gaps), dtype=bool)
    for column in np.flatnonzero(gaps.all(axis=0))[:1]:
        raise SweepError(f"column {names[column]!r} is empty. Fill it in, or list it in ignore.")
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


def _classes(table: Table, label: str | None, rows: np.ndarray) -> tuple[Labels | None, tuple[str, ...]]:
    if label is None:
        return None, ()
    column = table.cells[label][rows]
    labels, names = as_classes(column, table.decimal)
    if len(names) == len(labels) > 1:
        raise SweepError(
            f"column {label!r} differs in every row, so it holds no classes. Set label to another."
        )
    check_spelling(column, labels, names)
    return labels, names
