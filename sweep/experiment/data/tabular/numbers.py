"""Numbers as people write them: with a decimal point or comma, and with or without grouped thousands."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from algorithms.core.fit import Floats
from sweep.errors import SweepError
from sweep.experiment.data.tabular.table import Mark

# In lower case. A class may well be called "none" or "-", so those count only where a number belongs.
SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
NO_CLASS = frozenset({"", "na", "n/a", "<na>", "nan", "null", "?", *SPREADSHEET_ERRORS})
NO_NUMBER = NO_CLASS | {"none", "-", "–", "."}

_GROUPING = " \u00a0\u202f'’"


def _spelling(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_GROUPING}][0-9]{{3}})+"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?")


SPELLING = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("−", "-", "," + _GROUPING),
    ",": str.maketrans("−,", "-.", "." + _GROUPING),
}


def is_number(cell: str) -> bool:
    return bool(SPELLING["."].fullmatch(cell) or SPELLING[","].fullmatch(cell))


def is_word(cell: str) -> bool:
    return cell.lower() not in NO_NUMBER and not is_number(cell)


def decimal_mark(cells: Iterable[str]) -> Mark | None:
    """The mark under which more cells are numbers. None if they do not tell, as 12 and 1,234 do not."""
    lead = sum(bool(SPELLING["."].fullmatch(cell)) - bool(SPELLING[","].fullmatch(cell)) for cell in cells)
    if lead == 0:
        return None
    return "." if lead > 0 else ","


def as_float(cell: str, decimal: Mark) -> float:
    """NaN for anything but a number."""
    return float(cell.translate(_TO_PYTHON[decimal])) if SPELLING[decimal].fullmatch(cell) else np.nan


def is_text(column: pd.Series) -> bool:
    return column.dtype.kind not in "iuf"


def holds_words(column: pd.Series) -> bool:
    """Whether this is a column of text, and not one of numbers with a few slips."""
    if not is_text(column):
        return False
    cells = column.dropna().head(1000).tolist()
    return sum(map(is_word, cells)) > sum(map(is_number, cells))


def as_numbers(column: pd.Series, decimal: Mark | None) -> Floats:
    """NaN where a value is missing. Any other cell that is not plainly one number is an error."""
    if not is_text(column):
        return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))
    if decimal and not column.str.contains("." if decimal == "," else ",", regex=False).any():
        with suppress(ValueError):  # most such columns are plain numbers with a few gaps, and this is quick
            plain = column.mask(column.str.lower().isin(NO_NUMBER)).str.replace(",", ".")
            return as_numbers(plain.astype("float64[pyarrow]"), decimal)
    codes, distinct = column.fillna("").factorize()
    cells = distinct.tolist()
    decimal = decimal or decimal_mark(cells)
    values = np.array([as_float(cell, decimal or ".") for cell in cells])
    for code, cell in enumerate(cells):
        if problem := _problem(cell, values[code], decimal):
            row = column.index[np.argmax(codes == code)]
            if is_word(cell) and row in column.index[:3]:
                problem += " Set skip for rows above the table."
            raise SweepError(f"row {row}, column {column.name!r} holds {cell[:60]!r}, {problem}")
    return np.asarray(values[codes])


def _problem(cell: str, value: float, decimal: Mark | None) -> str:
    if not np.isnan(value):
        if decimal is None and value != as_float(cell, ","):
            return 'whose mark may be for decimals or for thousands. Set decimal = "." or decimal = ",".'
        return ""
    if is_number(cell):
        return f"but the decimal mark is taken to be {decimal or '.'!r}. Correct the cell, or set decimal."
    if is_word(cell):
        return "which is not a number. Correct or blank the cell, or delete the row."
    return ""
