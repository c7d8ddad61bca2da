"""What a cube holds for each cell: named numbers and arrays."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Variable:
    long_name: str
    dtype: str = "<f8"
    dims: tuple[str, ...] = ()  # beyond the cell's own
    fill: Any = math.nan  # the value of a cell without a result
    maximise: bool = False  # whether more is better
