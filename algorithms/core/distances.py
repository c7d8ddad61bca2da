"""Squared Euclidean distances and means, callable from Python and from compiled code.

Everything is computed from differences, never from ‖x‖² − 2xᵀy + ‖y‖², so data far from the origin lose
nothing. ``columns`` is ``transposed(X)``: with one feature to a row, loops vectorise across the points.
"""

from typing import Any

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, Labels
from algorithms.core.lanes import SQUARE, TILE, full, if_less, load, prefetch, store, transpose_square
from algorithms.core.threads import over_rows

CACHED_VALUES = 4096  # a block of points with this many coordinates stays in the first-level cache


@compiled
def transposed(X: Floats) -> Floats:
    n, n_features = X.shape
    columns = np.empty((n_features, n))
    for begin in range(0, n, TILE):  # a tile at a time, so that whole cache lines are written
        for f in range(n_features):
            for j in range(np.uint64(begin), np.uint64(min(begin + TILE, n))):
                columns[f, j] = X[j, f]
    return columns


def distance_work(n_points: int, n_centers: int, n_features: int) -> float:
    """The ``work``, for `in_parallel`, of reading the points and comparing each with every centre."""
    return n_points * (n_features * (n_centers / 10 + 2) + n_centers / 2 + 10)


@compiled(inline="always")
def squared_distance(X: Floats, j: int, Y: Floats, i: int) -> float:
    """‖X[j] − Y[i]‖²."""
    total = 0.0
    for f in range(X.shape[1]):
        total += (X[j, f] - Y[i, f]) ** 2
    return total


@compiled(inline="always")
def four_distances(columns: Floats, j: int, centers: Floats, i: int) -> tuple[Any, Any, Any, Any]:
    """Lanes of squared distances from the tile of points at j to the centres i to i + 3.

    Four sums at once keep the arithmetic units busy. Centres past the end repeat the last.
    """
    last = len(centers) - 1
    i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
    a = b = c = d = full(TILE, 0.0)
    for f in range(centers.shape[1]):
        x = load(columns, (f, j), TILE)
        da, db = x - centers[np.uint64(i), f], x - centers[np.uint64(i1), f]
        dc, dd = x - centers[np.uint64(i2), f], x - centers[np.uint64(i3), f]
        a, b, c, d = a + da * da, b + db * db, c + dc * dc, d + dd * dd
    return a, b, c, d


@compiled
def distances_to(columns: Floats, center: Floats, out: Floats) -> None:
    """Write the squared distances from ``center`` to the first ``len(out)`` points."""
    n, n_features = len(out), len(center)
    tiled = n // TILE * TILE
    for first in range(0, n_features, 16):  # the processor can read ahead in only so many rows at once
        for j in range(0, tiled, TILE):
            total = load(out, (j,), TILE) if first else full(TILE, 0.0)
            for f in range(np.uint64(first), np.uint64(min(first + 16, n_features))):
                offset = load(columns, (f, j), TILE) - center[f]
                total += offset * offset
            store(out, (j,), total)
    for j in range(tiled, n):
        out[j] = 0.0
    for f in range(n_features):
        for j in range(np.uint64(tiled), np.uint64(n)):
            out[j] += (columns[f, j] - center[f]) ** 2


@compiled
def squared_distances(X: Floats, Y: Floats) -> Floats:
    """(len(X), len(Y)). Fastest with the longer array second."""
    n, n_features = Y.shape
    distances, block = np.empty((len(X), n)), new_block(n, n_features)
    width = block.shape[1]
    rows, four = _all_rows(n), np.empty((4, width))
    for begin in range(0, n, width):
        size = fill_block(block, Y, rows[begin:])
        for i in range(0, len(X), 4):
            for j in range(0, size, TILE):
                a, b, c, d = four_distances(block, j, X, i)
                store(four, (0, j), a)
                store(four, (1, j), b)
                store(four, (2, j), c)
                store(four, (3, j), d)
            for r in range(min(4, len(X) - i)):
                for j in range(size):
                    distances[i + r, np.uint64(begin + j)] = four[r, j]
    return distances


@compiled(inline="always")
def _all_rows(n: int) -> Labels:
    """``np.arange(n)``, which is slow to compile."""
    rows = np.empty(n, np.int64)
    for j in range(n):
        rows[j] = j
    return rows


@compiled(inline="always")
def new_block(n_points: int, n_features: int) -> Floats:
    """Room for the columns of some tiles of points. An odd number keeps its rows apart in the cache."""
    n_tiles = min(CACHED_VALUES // (TILE * n_features), (n_points + TILE - 1) // TILE, 15)
    return np.empty((n_features, TILE * (n_tiles | 1)))


@compiled
def fill_block(block: Floats, X: Floats, rows: Labels) -> int:
    """Copy the first of these rows of X to the columns of ``block``, and count those that fitted.

    The last is repeated to fill its tile. Later rows are fetched meanwhile.
    """
    size, n_features = min(len(rows), block.shape[1]), X.shape[1]
    in_squares = size // SQUARE * SQUARE if n_features >= SQUARE else 0
    for r in range(0, in_squares, SQUARE):
        for f in range(0, n_features, SQUARE):  # the last square overlaps the one before
            transpose_square(X, rows, r, block, (min(f, n_features - SQUARE), r))
            if r + TILE + SQUARE <= len(rows):
                for ahead in range(SQUARE):
                    prefetch(X, (rows[np.uint64(r + TILE + ahead)], f))
    for f in range(n_features):
        for r in range(np.uint64(in_squares), np.uint64(size)):
            block[f, r] = X[np.uint64(rows[r]), f]
        for r in range(np.uint64(size), np.uint64((size + TILE - 1) // TILE * TILE)):
            block[f, r] = block[f, size - 1]
    return size


@compiled(forceinline=True)
def nearest_two(columns: Floats, j: int, centers: Floats) -> tuple[Any, Any, Any]:
    """Lanes for the tile of points from j on: the nearest centre, and the two least squared distances."""
    nearest, least, second = full(TILE, 0), full(TILE, np.inf), full(TILE, np.inf)
    for i in range(0, len(centers), 4):
        four = four_distances(columns, j, centers, i)
        for r in range(4):
            if i + r < len(centers):
                new = four[r]
                loser = if_less(new, least, least, new)
                nearest = if_less(new, least, full(TILE, i + r), nearest)
                least, second = if_less(new, least, new, least), if_less(loser, second, loser, second)
    return nearest, least, second


@compiled
def assign_nearest(columns: Floats, centers: Floats, labels: Labels, distances: Floats) -> None:
    """Write each point's nearest centre, the first of equals, and its squared distance."""
    n, n_features = len(labels), len(columns)
    if n >= TILE and n_features <= 16:
        for tile in range(0, n, TILE):
            j = min(tile, n - TILE)  # the last tile overlaps the one before
            nearest, least, _ = nearest_two(columns, j, centers)
            store(labels, (j,), nearest)
            store(distances, (j,), least)
        return
    # Many far-apart rows defeat the cache, and a few points do not fill a tile: work on a copy.
    width = min(7 * TILE, (n + TILE - 1) // TILE * TILE)
    block, found, least = np.zeros((n_features, width)), np.empty(width, np.int64), np.empty(width)
    for begin in range(0, n, width):
        size = min(width, n - begin)
        for f in range(n_features):
            for r in range(size):
                block[f, r] = columns[f, np.uint64(begin + r)]
        for r in range(0, size, TILE):
            lanes = nearest_two(block, r, centers)
            store(found, (r,), lanes[0])
            store(least, (r,), lanes[1])
        for r in range(size):
            labels[begin + r], distances[begin + r] = found[r], least[r]


@compiled
def _fill_nearest(X: Floats, centers: Floats, labels: Labels, least: Floats, second: Floats) -> None:
    n = len(X)
    block = new_block(n, X.shape[1])
    width = block.shape[1]
    rows, found, two = _all_rows(n), np.empty(width, np.int64), np.empty((2, width))
    for begin in range(0, n, width):
        size = fill_block(block, X, rows[begin:])
        for r in range(0, size, TILE):
            lanes = nearest_two(block, r, centers)
            store(found, (r,), lanes[0])
            store(two, (0, r), lanes[1])
            store(two, (1, r), lanes[2])
        for r in range(size):
            j = np.uint64(begin + r)
            labels[j], least[j], second[j] = found[r], two[0, r], two[1, r]


def two_nearest_centers(X: Floats, centers: Floats) -> tuple[Labels, Floats, Floats]:
    """Each point's nearest centre, the first of equals, and its two least squared distances, on all cores."""
    n = len(X)
    labels, least, second = np.empty(n, np.int64), np.empty(n), np.empty(n)

    def fill(begin: int, end: int) -> None:
        _fill_nearest(X[begin:end], centers, labels[begin:end], least[begin:end], second[begin:end])

    over_rows(fill, n, distance_work(n, *centers.shape))
    return labels, least, second


def nearest_centers(X: Floats, centers: Floats) -> tuple[Labels, Floats]:
    """Each point's nearest centre and its squared distance. Compiled code calls ``assign_nearest``."""
    return two_nearest_centers(X, centers)[:2]


@compiled
def cluster_means(X: Floats, labels: Labels, centers: Floats) -> None:
    """Write each cluster's mean. Label -1 is skipped, and an empty cluster keeps its centre."""
    offsets = np.zeros(centers.shape)
    counts = np.zeros(len(centers), np.int64)
    for j in range(len(X)):
        i = labels[j]
        if i < 0:
            continue
        if counts[i] == 0:  # sums run from the first member, so they stay small
            for f in range(X.shape[1]):
                centers[i, f] = X[j, f]
        counts[i] += 1
        for f in range(X.shape[1]):
            offsets[i, f] += X[j, f] - centers[i, f]
    for i in range(len(centers)):
        for f in range(X.shape[1]):
            centers[i, f] += offsets[i, f] / max(counts[i], 1)
