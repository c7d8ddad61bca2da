"""The two products that a factorisation is made of, on blocks of points that stay in the cache.

A block holds one column for each point: its features, and under them its coefficients.
"""

import math

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats

WIDTH = 208
LANES = 16  # a compiled loop takes this many values at a time, and any others one by one


def to_blocks(features: Floats, n_clusters: int) -> Floats:
    """(n_blocks, n_features + n_clusters, width), padded with points at the origin."""
    n, n_features = features.shape
    n_blocks = math.ceil(n / WIDTH)
    width = LANES * math.ceil(n / n_blocks / LANES)
    blocks = np.zeros((n_blocks, n_features + n_clusters, width))
    write_rows(blocks[:, :n_features], features.T)
    return blocks


def write_rows(part: Floats, rows: Floats) -> None:
    """Spread ``rows``, (m, n), over ``part``, (n_blocks, m, width)."""
    n_blocks, m, width = part.shape
    whole, rest = divmod(rows.shape[1], width)
    part[:whole] = rows[:, : whole * width].reshape(m, whole, width).swapaxes(0, 1)
    if whole < n_blocks:
        part[whole, :, :rest] = rows[:, whole * width :]


def read_rows(part: Floats, n: int) -> Floats:
    """The inverse of ``write_rows``, as a new array."""
    return part.swapaxes(0, 1).reshape(part.shape[1], -1)[:, :n].copy()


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
