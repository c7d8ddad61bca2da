"""Greedy k-means++ (Arthur and Vassilvitskii, 2007).

Each step draws a few rows with probability ∝ d, the squared distance to the nearest centre so far, and keeps
the one that lowers Σd most.

Several starts advance together, so that one pass over the points serves all their candidates. Arrays over the
points are cut into tiles along their first axis: (n_tiles, ..., TILE).
"""

import math

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import distance_work, four_distances
from algorithms.core.fit import Floats, Labels
from algorithms.core.lanes import TILE, if_less, load, store, total
from algorithms.core.threads import PIECE_OF_WORK, in_parallel, over_rows

MOST_TOGETHER = 5
FEW_VALUES = 2**19  # the candidates' distances may take this many values, or as many as X has


def plusplus(X: Floats, n_clusters: int, n_starts: int, generator: np.random.Generator) -> Floats:
    """(n_starts, n_clusters, n_features) rows of X, which must have ``n_clusters`` distinct ones."""
    (n, n_features), n_candidates = X.shape, 2 + int(math.log(n_clusters))
    draws, tiles = generator.random((n_starts, n_clusters, n_candidates)), _tiled(X)
    work = n_starts * n_clusters * distance_work(n, n_candidates, n_features)
    together = max(FEW_VALUES, X.size) // (n * n_candidates)
    together = max(1, min(together, MOST_TOGETHER if work > PIECE_OF_WORK else n_starts))
    batches = [draws[first : first + together] for first in range(0, n_starts, together)]
    long_steps = distance_work(n, together * n_candidates, n_features) > 8 * PIECE_OF_WORK
    rows = in_parallel(lambda batch: _choose_rows(X, tiles, batch), batches, 0 if long_steps else work)
    return X[np.concatenate(rows)]


def _tiled(X: Floats) -> Floats:
    """(n_tiles, n_features, TILE). The last point fills its tile."""
    n_whole, rest = divmod(len(X), TILE)
    tiles = np.empty((n_whole + (rest > 0), X.shape[1], TILE))
    tiles[:n_whole] = X[: n_whole * TILE].reshape(n_whole, TILE, X.shape[1]).transpose(0, 2, 1)
    if rest:
        tiles[-1] = X[-1, :, None]
        tiles[-1, :, :rest] = X[-rest:].T
    return tiles


def _choose_rows(X: Floats, tiles: Floats, draws: Floats) -> Labels:
    """(n_starts, n_clusters), from uniform ``draws`` of shape (n_starts, n_clusters, n_candidates)."""
    (n, n_features), (n_starts, n_clusters, n_candidates) = X.shape, draws.shape
    nearest = np.full((len(tiles), n_starts, TILE), np.inf)
    nearest[-1, :, (n - 1) % TILE + 1 :] = 0  # the filling is never drawn
    trials = np.empty((len(tiles), n_starts * n_candidates, TILE))
    rows, candidates = np.empty((n_starts, n_clusters), np.int64), (draws[:, 0, 0] * n).astype(np.int64)

    def potentials(begin: int, end: int) -> Floats:
        some = slice(begin // TILE, -(-end // TILE))
        return _try_candidates(tiles[some], X[candidates], nearest[some], trials[some])

    for i in range(n_clusters):
        parts = over_rows(potentials, n, distance_work(n, len(candidates), n_features))
        candidates = _choose_and_draw(sum(parts[1:], parts[0]), candidates, trials, nearest, draws, i, rows)
    return rows


@compiled
def _try_candidates(tiles: Floats, candidates: Floats, nearest: Floats, trials: Floats) -> Floats:
    """Write what d would be with each candidate to ``trials``, and return each one's Σd, by lane."""
    count, each = len(candidates), len(candidates) // nearest.shape[1]
    sums, owners = np.zeros((count, TILE)), np.empty(count, np.int64)
    for i in range(count):
        owners[i] = i // each
    for tile in range(len(tiles)):
        columns = tiles[tile]
        for i in range(0, count, 4):
            four = four_distances(columns, 0, candidates, i)
            for r in range(4):
                if i + r < count:
                    old = load(nearest, (tile, owners[i + r], 0), TILE)
                    new = if_less(four[r], old, four[r], old)
                    store(trials, (tile, i + r, 0), new)
                    store(sums, (i + r, 0), load(sums, (i + r, 0), TILE) + new)
    return sums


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
