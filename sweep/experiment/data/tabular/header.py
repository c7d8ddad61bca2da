"""Where a table starts among the top rows of a text file or a sheet."""

from itertools import pairwise

from sweep.errors import SweepError
from sweep.experiment.data.tabular.numbers import as_float, decimal_mark, is_number, is_word

TOP_ROWS = 100

Row = list[str]


def find_header(top: list[Row], header: bool | None, skip: int) -> tuple[Row, int]:
    """The column names, if any, and the index in ``top`` of the first row below them.

    ``top`` holds the stripped cells of the rows after the first ``skip``. Rows above the names are a title.
    A row that may be either names or data is an error, unless ``header`` says which.
    """
    width = max(map(len, top), default=0)
    rows = {index: row + [""] * (width - len(row)) for index, row in enumerate(top) if any(row)}
    if not rows:
        raise SweepError("it has no rows of data." if len(top) < TOP_ROWS else "its top is blank. Set skip.")
    if header is False:
        return [], 0
    numeric = _numeric_columns(list(rows.values()))

    def numbers_in(index: int) -> int:
        return sum(is_number(rows[index][column]) for column in numeric)

    first = next((index for index in rows if 2 * numbers_in(index) > len(numeric)), min(rows))
    below = [row for index, row in rows.items() if index > first]
    # A row with a single cell is a title, unless the table is as narrow.
    above = [index for index in rows if index < first and sum(map(bool, rows[index])) >= min(len(numeric), 2)]
    best = max(above, key=lambda index: sum(map(is_word, rows[index])), default=first)
    worded = any(is_word(rows[best][column]) for column in numeric)
    if header or not numeric or (worded and not numbers_in(best)) or _is_counted(rows[best], below):
        return rows[best], best + 1
    if worded or _may_be_names(rows[first], below, numeric):
        raise SweepError(
            f"row {skip + best + 1} ({', '.join(rows[best][:6])}) may be column names or data. "
            "Set header = true or header = false."
        )
    return [], 0


def _numeric_columns(rows: list[Row]) -> list[int]:
    """Columns with more numbers than words, going by the lower half, which a long title does not reach."""
    columns = enumerate(zip(*rows[len(rows) // 2 :], strict=True))
    return [at for at, cells in columns if sum(map(is_number, cells)) > sum(map(is_word, cells))]


def _is_counted(row: Row, below: list[Row]) -> bool:
    """Whether these are the names 0, 1, 2, ... that pandas gives, above numbers that are not all whole."""
    cells = [cell for cell in row if is_number(cell)]
    fractional = any(is_number(cell) and ("." in cell or "," in cell) for cell in (below or [[]])[0])
    return len(cells) > 2 and cells == [str(count) for count in range(len(cells))] and fractional


def _may_be_names(row: Row, below: list[Row], numeric: list[int]) -> bool:
    """Whether a row of numbers is unlike those below it, as years and wavelengths are."""
    if len(below) < 2:
        return False
    columns = list(zip(*below, strict=True))
    for cell, cells in zip(row, columns, strict=True):
        if is_word(cell) and cell not in cells and 2 * len(set(cells)) < len(cells):
            return True  # "species" above a few repeated names
    decimal = decimal_mark(cell for cells in columns for cell in cells) or "."
    named = [column for column in numeric if is_number(row[column])]
    names = [as_float(row[column], decimal) for column in named]
    steps = {round(after - before, 9) for before, after in pairwise(names)}
    if not steps or min(steps) <= 0 <= max(steps):
        return False
    if (len(steps) == 1 and len(names) > 2) or names == [0, 1]:
        return True
    values = [[as_float(cell, decimal) for cell in columns[column] if is_number(cell)] for column in named]
    return all(v and not min(v) <= name <= max(v) for name, v in zip(names, values, strict=True))
