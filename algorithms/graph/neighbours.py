"""Exact nearest neighbours: by a k-d tree in few features, and by matrix products in many."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from algorithms.core.compiled import compiled
from algorithms.core.distances import squared_distance
from algorithms.core.fit import Floats, Labels
from algorithms.core.threads import in_parallel, over_rows

Singles = NDArray[np.float32]

QUERIES, CANDIDATES = 256, 1024  # the shape of one block of products, which fits the second-level cache
RUN = 32  # candidates that are screened together


def nearest_neighbours(points: Floats, queries: Floats, count: int) -> tuple[Labels, Floats]:
    """The rows of the ``count`` points nearest to each query, nearest first, and their squared distances.

    Both have shape (len(queries), count).
    """
    if np.log2(len(points)) < points.shape[1] + 3:  # a tree would visit most of its leaves
        return _by_products(points, queries, count)
    tree, ranks = KDTree(points, balanced_tree=False), np.arange(1, count + 1)
    work = 100 * len(queries) * count * points.shape[1]
    parts = over_rows(lambda begin, end: tree.query(queries[begin:end], ranks), len(queries), work)
    distances, rows = map(np.concatenate, zip(*parts, strict=True))
    return rows.astype(np.int64, copy=False), distances**2


def _by_products(points: Floats, queries: Floats, count: int) -> tuple[Labels, Floats]:
    """‖x‖² + ‖y‖² − 2xᵀy in single precision rules most pairs out, and the others are measured exactly."""
    origin = np.median(points[:: len(points) // 32 + 1], axis=0)
    unit = max(np.abs(points - origin).max(), np.abs(queries - origin).max()) or 1.0
    rounding = 2 * (points.shape[1] + 8) * float(np.finfo(np.float32).eps)

    def rough(X: Floats) -> tuple[Singles, Singles]:
        """The rows in single precision, and half their squared lengths less all that rounding can add."""
        scaled = ((X - origin) / unit).astype(np.float32)
        return scaled, np.vecdot(scaled, scaled) * np.float32(0.5 - rounding) - np.float32(1e-30)

    (A, a_halves), (B, b_halves) = rough(queries), rough(points)
    rows, distances = np.zeros((len(queries), count), np.int64), np.full((len(queries), count), np.inf)

    def search(first: int) -> None:
        own = slice(first, first + QUERIES)
        for begin in range(0, len(points), CANDIDATES):
            products = A[own] @ B[begin : begin + CANDIDATES].T
            halves = a_halves[own], b_halves[begin : begin + CANDIDATES]
            _admit(products, *halves, 0.5 / unit**2, queries[own], points, begin, rows[own], distances[own])

    in_parallel(search, range(0, len(queries), QUERIES), len(queries) * points.size)
    return rows, distances


@compiled
def _admit(
    products: Singles,
    query_halves: Singles,
    halves: Singles,
    scale: float,
    queries: Floats,
    points: Floats,
    begin: int,
    rows: Labels,
    distances: Floats,
) -> None:
    """Insert into each query's sorted neighbours the nearer ones among the points from ``begin`` on."""
    last = rows.shape[1] - 1
    for i in range(len(queries)):
        limit = np.float32(scale * distances[i, last] - query_halves[i])
        for run in range(0, len(halves), RUN):
            own, theirs, passed = products[i, run : run + RUN], halves[run : run + RUN], 0
            for j in range(len(own)):  # with no branch, this loop is vectorised
                passed += theirs[j] - own[j] <= limit
            if passed == 0:
                continue
            for j in range(len(own)):
                if theirs[j] - own[j] > limit:
                    continue
                new, at = squared_distance(queries, i, points, begin + run + j), last
                if new < distances[i, last]:
                    while at > 0 and distances[i, at - 1] > new:
                        rows[i, at], distances[i, at] = rows[i, at - 1], distances[i, at - 1]
                        at -= 1
                    rows[i, at], distances[i, at] = begin + run + j, new
                    limit = np.float32(scale * distances[i, last] - query_halves[i])
