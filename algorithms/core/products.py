"""Products of a vector with a block of rows that is too small to repay a call to BLAS."""

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats


@compiled
def combine(weights: Floats, rows: Floats, out: Floats) -> None:
    """out = weights · rows."""
    for j in range(len(out)):
        out[j] = 0.0
    for quad in range(len(weights) // 4):  # four rows for each load and store of ``out``
        r = 4 * quad
        a, b, c, d = weights[r], weights[r + 1], weights[r + 2], weights[r + 3]
        for j in range(len(out)):
            out[j] += a * rows[r, j] + b * rows[r + 1, j] + c * rows[r + 2, j] + d * rows[r + 3, j]
    for r in range(len(weights) // 4 * 4, len(weights)):
        a = weights[r]
        for j in range(len(out)):
            out[j] += a * rows[r, j]


@compiled
def add_products(rows: Floats, vector: Floats, out: Floats) -> None:
    """out += rows · vector."""
    for quad in range(len(out) // 4):  # four rows for each load of ``vector``
        r = 4 * quad
        a = b = c = d = 0.0
        for j in range(len(vector)):
            a += rows[r, j] * vector[j]
            b += rows[r + 1, j] * vector[j]
            c += rows[r + 2, j] * vector[j]
            d += rows[r + 3, j] * vector[j]
        out[r] += a
        out[r + 1] += b
        out[r + 2] += c
        out[r + 3] += d
    for r in range(len(out) // 4 * 4, len(out)):
        a = 0.0
        for j in range(len(vector)):
            a += rows[r, j] * vector[j]
        out[r] += a
