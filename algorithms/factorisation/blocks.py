"""Points in blocks that stay in the cache while a step of a factorisation passes over them several times."""

import math
from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats
from algorithms.core.lanes import TILE, full, load, store
from algorithms.core.threads import MOST_BLOCKS, PIECE_OF_WORK, in_parallel
from algorithms.kernel_methods.small_matrices import fill_inner_products

Sums = TypeVar("Sums", bound=tuple[Floats | float, ...])

WIDTH = 208


def to_blocks(rows: Floats) -> Floats:
    """(n_blocks, m, width) from (m, n), which has a column for each point. The last is padded with zeros."""
    m, n = rows.shape
    n_blocks = math.ceil(n / WIDTH)
    width = TILE * math.ceil(n / n_blocks / TILE)
    blocks = np.zeros((n_blocks, m, width))
    whole, rest = divmod(n, width)
    blocks[:whole] = rows[:, : whole * width].reshape(m, whole, width).swapaxes(0, 1)
    if whole < n_blocks:
        blocks[whole, :, :rest] = rows[:, whole * width :]
    return blocks


def from_blocks(blocks: Floats, n: int) -> Floats:
    """The inverse of ``to_blocks``."""
    return blocks.swapaxes(0, 1).reshape(blocks.shape[1], -1)[:, :n]


def over_blocks(function: Callable[..., Sums], X: Floats, W: Floats, *arguments: object) -> Sums:
    """``function(X, W, *arguments)``, which returns sums over the blocks. Large ones share threads."""
    work = W.size * (X.shape[1] + W.shape[1]) / 2
    n_parts = min(int(work / PIECE_OF_WORK), len(X), MOST_BLOCKS)
    if n_parts < 2:
        return function(X, W, *arguments)
    parts = zip(np.array_split(X, n_parts), np.array_split(W, n_parts), strict=True)
    sums = in_parallel(lambda part: function(*part, *arguments), parts, work)
    return cast(Sums, tuple(map(sum, zip(*sums, strict=True))))


@compiled
def multiply_block(A: Floats, block: Floats, out: Floats) -> None:
    """out = A · block, which is at least TILE wide.

    Four rows of A share each load of the block. A short group repeats a row, and a short tile some columns.
    """
    last, width = len(A) - 1, block.shape[1]
    for first in range(0, width, TILE):
        j = min(first, width - TILE)
        for a in range(0, len(A), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            s = t = u = v = full(TILE, 0.0)
            for f in range(len(block)):
                x = load(block, (f, j), TILE)
                s, t, u, v = s + x * A[a, f], t + x * A[b, f], u + x * A[c, f], v + x * A[d, f]
            store(out, (a, j), s)
            store(out, (b, j), t)
            store(out, (c, j), u)
            store(out, (d, j), v)


@compiled
def add_inner_products(A: Floats, B: Floats, total: Floats) -> None:
    """total += ABᵀ."""
    part = np.empty(total.shape)
    fill_inner_products(A, B, part, 0, len(B))
    for i in range(len(total)):
        for j in range(total.shape[1]):
            total[i, j] += part[i, j]
