"""Order statistics in linear time, for compiled code."""

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats


@compiled
def order_statistic(values: Floats, rank: int) -> float:
    """``sorted(values)[rank]``, by a quickselect whose loops have no branch to mispredict."""
    size = len(values)
    source, rest = values, np.empty(size)
    while size > 0:
        a, b, c = source[size // 4], source[size // 2], source[3 * size // 4]
        pivot = max(min(a, b), min(max(a, b), c))
        below = not_above = 0
        for j in range(size):
            below += source[j] < pivot
            not_above += source[j] <= pivot
        if below <= rank < not_above:
            return float(pivot)
        side = 1.0 if rank < below else -1.0
        rank -= 0 if rank < below else not_above
        kept = np.uint64(0)
        for j in range(size):
            value = source[j]
            rest[kept] = value
            kept += np.uint64(side * value < side * pivot)
        source, size = rest, int(np.int64(kept))
    return np.nan
