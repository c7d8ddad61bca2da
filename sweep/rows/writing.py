"""A labelled table as CSV, Excel or Parquet, with the user's cells as they were and their text as text."""

import datetime
import math
import re
from collections.abc import Collection
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet

from sweep.errors import SweepError
from sweep.experiment.data.columns import folded
from sweep.experiment.data.tabular.formats import FORMATS, WORKBOOK, table_name
from sweep.experiment.data.tabular.numbers import NO_NUMBER, SPELLING, as_float, as_numbers
from sweep.experiment.data.tabular.table import TEXT, Mark, Table

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
FORMULA = r"(?s)^[\pZ\pC]*(=|[-+@].)"  # after any spaces and control characters
NUMBER = rf"^\s*({SPELLING['.'].pattern}|{SPELLING[','].pattern})\s*$"
PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})([.,][0-9]+)?")  # no 007, +44 or 12E3, which may be ids
MOST_EXCEL_ROWS = 1_048_575
MOST_EXCEL_WHOLE = 10**15  # Excel keeps 15 digits


def labelled_name(file: str | Path) -> str:
    """survey.csv gives survey-clusters.csv. The kind of file is kept if it can be written."""
    file = Path(file)
    suffix = ".xlsx" if FORMATS.get(file.suffix.lower()) is WORKBOOK else file.suffix.lower()
    return f"{table_name(file)}-clusters{suffix if suffix in SUFFIXES else '.csv'}"


def typed(table: Table, features: Collection[str]) -> pd.DataFrame:
    """For a format that has types: a text file's numbers become numbers, but no id does."""
    frame = table.original.copy()
    if table.separator is None:
        return frame
    used = set(map(folded, features))
    for (name, column), tidy_name in zip(frame.items(), table.cells.columns, strict=True):
        cells = column.fillna("").str.strip()
        cells = cells.mask(cells.str.lower().isin(NO_NUMBER))
        if folded(name) in used or _are_plain_numbers(cells.dropna().unique(), table.decimal or "."):
            values = pd.Series(as_numbers(table.cells[tidy_name], table.decimal or "."), table.cells.index)
            is_whole = cells.dropna().str.fullmatch(r"-?[0-9]{1,15}").all()
            frame[name] = values.astype("Int64") if is_whole else values
        else:
            frame[name] = column.mask(column == "").astype(TEXT)
    return frame


def _are_plain_numbers(distinct: Collection[str], decimal: Mark) -> bool:
    """Not so if two spellings would become one number, as the versions 1.1 and 1.10 would."""
    if len(distinct) == 0 or not all(map(PLAIN_NUMBER.fullmatch, distinct)):
        return False
    values = {as_float(cell, decimal) for cell in distinct}
    return len(values) == len(distinct) and not any(map(math.isnan, values))


def write_text(frame: pd.DataFrame, path: Path, table: Table) -> int:
    """Returns how many cells got an apostrophe in front, so that a spreadsheet does not run them.

    A table that came with semicolons or decimal commas keeps them. It also keeps an encoding other than
    Unicode, so that each letter comes back as the same byte even if that encoding was guessed wrongly.
    """
    separator = ";" if table.separator == ";" else ","
    if path.suffix.lower() == ".tsv":
        separator = "\t"
    decimal = "," if table.separator and table.decimal == "," else "."
    n_guarded = 0

    def fields(column: pd.Series) -> pyarrow.Array:
        nonlocal n_guarded
        if column.dtype.kind in "iuf":
            cells = pc.replace_substring(pyarrow.array(column).cast("string"), ".", decimal)
        else:
            if not pd.api.types.is_string_dtype(column.dtype):  # `astype` would abridge a cell's list
                column = pd.Series(list(column), dtype=object).map(str, na_action="ignore")
            cells = pyarrow.array(column.astype(TEXT)).cast("string")
            if n_formulas := pc.sum(is_formula := _are_formulas(cells)).as_py():
                n_guarded += n_formulas
                cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
        if pc.any(has_mark := pc.match_substring_regex(cells, f'[{separator}"\r\n]')).as_py():
            quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
            cells = pc.if_else(has_mark, quoted, cells)
        return cells.fill_null("")

    lines = pc.binary_join_element_wise(*(fields(column) for _, column in frame.items()), separator)
    header = separator.join(fields(frame.columns.to_series().astype(object)).to_pylist())
    text = "\r\n".join([header, *lines.to_numpy(zero_copy_only=False), ""])
    # Excel reads UTF-8 only after a byte-order mark.
    path.write_bytes(text.encode(table.encoding or ("utf-8" if text.isascii() else "utf-8-sig")))
    return n_guarded


def _are_formulas(cells: pyarrow.Array) -> pyarrow.Array:
    """Which cells a spreadsheet would run. A number with a sign is safe."""
    return pc.and_not(pc.match_substring_regex(cells, FORMULA), pc.match_substring_regex(cells, NUMBER))


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    """A sheet's column that mixes text with other cells becomes text."""
    kinds = {
        name: pd.api.types.infer_dtype(column) for name, column in frame.items() if column.dtype == object
    }
    mixed = [name for name, kind in kinds.items() if kind in ("mixed", "mixed-integer")]
    columns = pyarrow.Table.from_pandas(frame.astype(dict.fromkeys(mixed, TEXT)), preserve_index=False)
    if any(isinstance(dtype, pd.ArrowDtype) for dtype in frame.dtypes):
        columns = (
            columns.replace_schema_metadata()
        )  # pandas cannot read back its own notes on some such types
    pyarrow.parquet.write_table(columns, path)


def write_workbook(frame: pd.DataFrame, path: Path) -> None:
    import openpyxl  # slow to import
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(frame) > MOST_EXCEL_ROWS:
        raise SweepError(
            f"A sheet holds {MOST_EXCEL_ROWS:,} rows, not {len(frame):,}. Write .csv or .parquet."
        )
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("rows")

    def cell_for(value: Any) -> Any:
        if value is None or _excel_can_hold(value):
            return value
        # Excel's own escape for a control character.
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(lambda m: f"_x{ord(m[0]):04X}_", str(value)))
        cell.data_type = "s"  # never a formula or an error
        return cell

    for row in [list(frame.columns), *frame.astype(object).to_numpy(na_value=None)]:
        sheet.append(list(map(cell_for, row)))
    book.save(path)


def _excel_can_hold(value: Any) -> bool:
    """Whether the value is a number, date or time that a cell keeps as it is."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int | Decimal):
        return -MOST_EXCEL_WHOLE < value < MOST_EXCEL_WHOLE
    is_time = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
    return is_time and getattr(value, "tzinfo", None) is None
