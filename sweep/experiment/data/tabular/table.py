"""A file's table, the options that say how to read it, and the limits on its size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from sweep.errors import SweepError

Mark = Literal[".", ","]

TEXT = pd.StringDtype(na_value=np.nan)

MOST_BYTES = 500_000_000
MOST_CELLS = 50_000_000
MOST_COLUMNS = 10_000


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file. None means that it is found from the content."""

    sheet: str | None = None
    skip: int = 0
    header: bool | None = None
    separator: str | None = None
    decimal: Mark | None = None
    encoding: str | None = None


@dataclass(frozen=True, eq=False)
class Table:
    """A file's or a frame's table, indexed by the row numbers that an editor shows.

    cells: columns of numbers or of stripped text, without blank rows.
    read_original: gives `original`, which only labelling needs.
    decimal: the decimal mark of numbers that are still text, if known.
    separator: what parts the cells, if the table was text.
    encoding: that of the text, unless it was ASCII or Unicode.
    """

    cells: pd.DataFrame
    read_original: Callable[[], pd.DataFrame]
    decimal: Mark | None = None
    separator: str | None = None
    encoding: str | None = None

    @cached_property
    def original(self) -> pd.DataFrame:
        """The same columns as the user had them, with their names, spelling, types and empty rows."""
        return self.read_original()


def tidy_table(
    body: pd.DataFrame,
    header: Sequence[object],
    decimal: Mark | None = None,
    as_written: Callable[[], pd.DataFrame] | None = None,
) -> Table:
    """Without blank rows and blank unnamed columns. Columns without a name are x1, x2, ... by position.

    ``as_written`` gives ``body`` as it was before any cell was taken for a number, where that differs.
    """
    body = body.set_axis(range(body.shape[1]), axis="columns")
    cells = pd.DataFrame(
        {position: _numbers_or_text(column) for position, column in body.items()}, copy=False
    )
    blank = np.array([column.isna() for _, column in cells.items()], bool).reshape(cells.shape[::-1]).T
    given = [" ".join(str(name).split()) for name in header] + [""] * (body.shape[1] - len(header))
    kept = [position for position, empty in enumerate(map(np.all, blank.T)) if given[position] or not empty]
    names = [given[position] or f"x{count}" for count, position in enumerate(kept, start=1)]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise SweepError(
            f"two columns are named {twice!r}. Rename one, or set skip if that row is no header."
        )
    if blank.all():
        raise SweepError("it has no rows of data.")

    def original() -> pd.DataFrame:
        written = body if as_written is None else as_written()
        titles = [header[at] if given[at] else name for at, name in zip(kept, names, strict=True)]
        return written.reindex(columns=kept).set_axis(titles, axis="columns")

    filled = cells.loc[~is_blank] if (is_blank := blank.all(axis=1)).any() else cells
    return Table(filled[kept].set_axis(names, axis="columns"), original, decimal)


def _numbers_or_text(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "iuf":
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind in ("decimal", "floating", "mixed-integer-float"):
        return pd.Series(column.to_numpy(dtype=object, na_value=np.nan), column.index, dtype=float)
    text = column.astype(TEXT).str.strip()
    return text.mask(text == "")


def check_bytes(size: int, what: str = "it", most: int = MOST_BYTES) -> None:
    if size > most:
        raise SweepError(
            f"{what} takes {size / 1e6:,.0f} MB, and the limit is {most / 1e6:,.0f} MB. Use fewer rows."
        )


def check_shape(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MOST_CELLS or n_columns > MOST_COLUMNS:
        raise SweepError(
            f"it has {n_rows:,} rows of {n_columns:,} columns, and the limits are {MOST_CELLS:,} cells and "
            f"{MOST_COLUMNS:,} columns. Use a part of it."
        )
