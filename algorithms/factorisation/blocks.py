"""Points in blocks that stay in the cache while a factorisation passes over them again and again.

A block holds one column for each point: its features, and under them its coefficients.
"""

import math

import numpy as np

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
