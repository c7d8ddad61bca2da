"""Squared Euclidean distances and means, callable from Python and from compiled code.

Everything is computed from differences, never from ‖x‖² − 2xᵀy + ‖y‖², so data far from the origin lose
nothing. ``columns`` is ``transposed(X)``: with one feature to a row, loops vectorise across the points.
"""

from typing import Any

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, Labels
from algorithms.core.lanes import TILE, full, if_less, load, store


@compiled
def transposed(X: Floats) -> Floats:
    columns = np.empty((X.shape[1], X.shape[0]))
    for j in range(X.shape[0]):
        for f in range(X.shape[1]):
            columns[f, j] = X[j, f]
    return columns


@compiled(inline="always")
def squared_distance(X: Floats, j: int, Y: Floats, i: int) -> float:
    """‖X[j] − Y[i]‖²."""
    total = 0.0
    for f in range(X.shape[1]):
        total += (X[j, f] - Y[i, f]) ** 2
    return total


@compiled(inline="always")
def _tile_distances(columns: Floats, j: int, center: Floats) -> Any:
    total = full(TILE, 0.0)
    for f in range(len(center)):
        offset = load(columns, (f, j), TILE) - center[f]
        total += offset * offset
    return total


@compiled
def distances_to(columns: Floats, center: Floats, out: Floats) -> None:
    """Write the squared distances from ``center`` to the first ``len(out)`` points."""
    n = len(out)
    if n < TILE:
        for j in range(n):
            out[j] = 0.0
            for f in range(len(center)):
                out[j] += (columns[f, j] - center[f]) ** 2
        return
    for tile in range(0, n, TILE):
        j = min(tile, n - TILE)  # the last tile overlaps the one before
        store(out, (j,), _tile_distances(columns, j, center))


@compiled
def squared_distances(X: Floats, Y: Floats) -> Floats:
    """(len(X), len(Y)). Fastest with the longer array second."""
    columns = transposed(Y)
    distances = np.empty((len(X), len(Y)))
    for i in range(len(X)):
        distances_to(columns, X[i], distances[i])
    return distances


@compiled(forceinline=True)
def nearest_two(columns: Floats, j: int, centers: Floats) -> tuple[Any, Any, Any]:
    """Lanes for the tile of points from j on: the nearest centre, and the two least squared distances."""
    nearest, least, second = full(TILE, 0), full(TILE, np.inf), full(TILE, np.inf)
    for i in range(len(centers)):
        new = _tile_distances(columns, j, centers[i])
        loser = if_less(new, least, least, new)
        nearest = if_less(new, least, full(TILE, i), nearest)
        least, second = if_less(new, least, new, least), if_less(loser, second, loser, second)
    return nearest, least, second


@compiled
def assign_nearest(columns: Floats, centers: Floats, labels: Labels, distances: Floats) -> None:
    """Write each point's nearest centre, the first of equals, and its squared distance."""
    n = len(labels)
    if n < TILE:
        for j in range(n):
            labels[j], distances[j] = 0, np.inf
            for i in range(len(centers)):
                new = squared_distance(centers, i, columns.T, j)
                if new < distances[j]:
                    labels[j], distances[j] = i, new
        return
    for tile in range(0, n, TILE):
        j = min(tile, n - TILE)
        nearest, least, _ = nearest_two(columns, j, centers)
        store(labels, (j,), nearest)
        store(distances, (j,), least)


def nearest_centers(X: Floats, centers: Floats) -> tuple[Labels, Floats]:
    """Each point's nearest centre and its squared distance. Compiled code calls ``assign_nearest``."""
    labels, distances = np.empty(len(X), np.int64), np.empty(len(X))
    assign_nearest(transposed(X), centers, labels, distances)
    return labels, distances


@compiled
def weighted_means(columns: Floats, weights: Floats, centers: Floats) -> None:
    """Write one mean for each row of ``weights``, (n_clusters, n). A row of zeros leaves its centre alone."""
    n = weights.shape[1]
    for i in range(len(weights)):
        total = 0.0
        for j in range(n):
            total += weights[i, j]
        if not total > 0:
            continue
        anchor = 0  # sums run from a point that has its share of the weight, so they stay small
        while anchor < n - 1 and weights[i, anchor] * n < 0.5 * total:
            anchor += 1
        for f in range(len(columns)):
            origin, offset = columns[f, anchor], 0.0
            for j in range(n):
                offset += weights[i, j] * (columns[f, j] - origin)
            centers[i, f] = origin + offset / total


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
