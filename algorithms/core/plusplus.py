"""Greedy k-means++ (Arthur and Vassilvitskii, 2007).

Each step draws a few rows with probability ∝ d, the squared distance to the nearest centre so far, and keeps
the one that lowers Σd most.

Several starts advance together, so that one pass over the points serves all their candidates. Arrays over the
points are cut into tiles along their first axis: (n_tiles, ..., TILE). Where the features are many and the
candidates outnumber the points, all distances are measured once and then looked up.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import distance_work, fill_block, four_distances, squared_distances
from algorithms.core.fit import Floats, Labels
from algorithms.core.lanes import TILE, if_less, load, store, total
from algorithms.core.threads import PIECE_OF_WORK, in_parallel, over_rows

# From the first tile's number, the candidates' rows, and ``nearest`` and ``trials`` from that tile on: writes
# what d would be with each candidate to ``trials``, and returns each one's Σd, by lane.
Measure = Callable[[int, Labels, Floats, Floats], Floats]

MOST_TOGETHER = 5
FEW_VALUES = 2**19  # the candidates' distances may take this many values, or as many as X has
LARGEST_TABLE = 3000  # points, whose distances take 72 MB
STORING = 100  # a distance takes as long to store and look up as to measure in this many features


def plusplus(X: Floats, n_clusters: int, n_starts: int, generator: np.random.Generator) -> Floats:
    """(n_starts, n_clusters, n_features) rows of X, which must have ``n_clusters`` distinct ones."""
    (n, n_features), n_candidates = X.shape, 2 + int(math.log(n_clusters))
    draws = generator.random((n_starts, n_clusters, n_candidates))
    if n <= LARGEST_TABLE and n * (n_features + STORING) < draws.size * n_features:
        measure, n_features = partial(_look_up, _table(X)), 1
    else:
        measure = partial(_measure, X, _tiled(X))
    work = n_starts * n_clusters * distance_work(n, n_candidates, n_features)
    together = max(FEW_VALUES, X.size) // (n * n_candidates)
    together = max(1, min(together, MOST_TOGETHER if work > PIECE_OF_WORK else n_starts))
    batches = [draws[first : first + together] for first in range(0, n_starts, together)]
    long_steps = distance_work(n, together * n_candidates, n_features) > 8 * PIECE_OF_WORK
    rows = in_parallel(partial(_choose_rows, measure, n, n_features), batches, 0 if long_steps else work)
    return X[np.concatenate(rows)]


def _tiled(X: Floats) -> Floats:
    """(n_tiles, n_features, TILE). The last point fills its tile."""
    tiles = np.empty((-(-len(X) // TILE), X.shape[1], TILE))  # NumPy asks for huge pages
    _fill_tiles(tiles, X, np.arange(len(X)))
    return tiles


@compiled
def _fill_tiles(tiles: Floats, X: Floats, rows: Labels) -> None:
    for tile in range(len(tiles)):
        fill_block(tiles[tile], X, rows[tile * TILE :])


def _table(X: Floats) -> Floats:
    """Squared distances from each point to all, with columns that fill the last tile."""
    table = np.zeros((len(X), -(-len(X) // TILE) * TILE))

    def fill(begin: int, end: int) -> None:
        table[begin:end, : len(X)] = squared_distances(X[begin:end], X)

    over_rows(fill, len(X), distance_work(len(X), *X.shape))
    return table


def _choose_rows(measure: Measure, n: int, n_features: int, draws: Floats) -> Labels:
    """(n_starts, n_clusters), from uniform ``draws`` of shape (n_starts, n_clusters, n_candidates)."""
    n_starts, n_clusters, n_candidates = draws.shape
    nearest = np.full((-(-n // TILE), n_starts, TILE), np.inf)
    nearest[-1, :, (n - 1) % TILE + 1 :] = 0  # the filling is never drawn
    trials = np.empty((len(nearest), n_starts * n_candidates, TILE))
    rows, candidates = np.empty((n_starts, n_clusters), np.int64), (draws[:, 0, 0] * n).astype(np.int64)

    def potentials(begin: int, end: int) -> Floats:
        some = slice(begin // TILE, -(-end // TILE))
        return measure(some.start, candidates, nearest[some], trials[some])

    for i in range(n_clusters):
        parts = over_rows(potentials, n, distance_work(n, len(candidates), n_features))
        candidates = _choose_and_draw(sum(parts[1:], parts[0]), candidates, trials, nearest, draws, i, rows)
    return rows


@compiled
def _look_up(table: Floats, first: int, candidates: Labels, nearest: Floats, trials: Floats) -> Floats:
    sums, each = np.zeros((len(candidates), TILE)), len(candidates) // nearest.shape[1]
    for i in range(len(candidates)):
        for tile in range(len(nearest)):
            distances = load(table, (candidates[i], (first + tile) * TILE), TILE)
            _record(distances, tile, i, i // each, nearest, trials, sums)
    return sums


def _measure(
    X: Floats, tiles: Floats, first: int, candidates: Labels, nearest: Floats, trials: Floats
) -> Floats:
    return _try_candidates(tiles[first:], X[candidates], nearest, trials)


@compiled
def _try_candidates(tiles: Floats, candidates: Floats, nearest: Floats, trials: Floats) -> Floats:
    count, each = len(candidates), len(candidates) // nearest.shape[1]
    sums, owners = np.zeros((count, TILE)), np.empty(count, np.int64)
    for i in range(count):
        owners[i] = i // each
    for tile in range(len(nearest)):
        columns = tiles[tile]
        for i in range(0, count, 4):
            four = four_distances(columns, 0, candidates, i)
            for r in range(4):
                if i + r < count:
                    _record(four[r], tile, i + r, owners[i + r], nearest, trials, sums)
    return sums


@compiled(inline="always")
def _record(
    distances: Any, tile: int, i: int, start: int, nearest: Floats, trials: Floats, sums: Floats
) -> None:
    """Take in the lanes of ``distances`` from one tile to candidate i, which belongs to ``start``."""
    old = load(nearest, (tile, start, 0), TILE)
    new = if_less(distances, old, distances, old)
    store(trials, (tile, i, 0), new)
    store(sums, (i, 0), load(sums, (i, 0), TILE) + new)


@compiled
def _choose_and_draw(
    sums: Floats, candidates: Labels, trials: Floats, nearest: Floats, draws: Floats, i: int, rows: Labels
) -> Labels:
    """Make each start's best candidate its centre i, and return the candidates for the next."""
    (n_tiles, n_starts, _), n_candidates = nearest.shape, draws.shape[2]
    each, drawn = len(candidates) // n_starts, np.empty(n_starts * n_candidates, np.int64)
    cumulative = np.empty(n_tiles)
    for start in range(n_starts):
        best, lowest = start * each, np.inf
        for trial in range(start * each, (start + 1) * each):
            potential = total(load(sums, (trial, 0), TILE))
            if potential < lowest:
                best, lowest = trial, potential
        rows[start, i] = candidates[best]
        if i + 1 == draws.shape[1]:
            continue
        mass = 0.0
        for tile in range(n_tiles):
            distances = load(trials, (tile, best, 0), TILE)
            store(nearest, (tile, start, 0), distances)
            mass += total(distances)
            cumulative[tile] = mass
        for r in range(n_candidates):
            target, low, high = draws[start, i + 1, r] * mass, 0, n_tiles - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if cumulative[middle] <= target else (low, middle)
            rest, lane = target - (cumulative[low - 1] if low else 0.0), 0
            for j in range(TILE):  # rounding must not lead to a point with d = 0
                lane = j if rest >= 0 and nearest[low, start, j] > 0 else lane
                rest -= nearest[low, start, j]
            drawn[start * n_candidates + r] = low * TILE + lane
    return drawn
