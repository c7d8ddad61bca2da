"""Plain aligned tables, which read the same on a terminal and in a log."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"[-<>≥≤ ]*[\d.,]*( ?[a-zA-Z]+)?")


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Columns of numbers align to the right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    columns = []
    for title, *column in zip(header, *cells, strict=True):
        is_numeric = all(_NUMBER.fullmatch(cell) and not cell[:1].isalpha() for cell in column)
        width = max(map(len, (title, *column)))
        columns.append([cell.rjust(width) if is_numeric else cell.ljust(width) for cell in (title, *column)])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())
