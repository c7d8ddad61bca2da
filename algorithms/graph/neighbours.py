"""Exact nearest neighbours: by a k-d tree in few features, and by matrix products in many."""

import numpy as np
from numpy.typing import NDArray

from algorithms.core.compiled import compiled
from algorithms.core.distances import squared_distance
from algorithms.core.fit import Floats, Labels
from algorithms.core.memberships import TINY
from algorithms.core.threads import in_parallel, over_rows

Singles = NDArray[np.float32]

QUERIES, CANDIDATES = 256, 1024  # the shape of one block of products, which fits the second-level cache
SPARE = 8  # places on a shortlist beyond the neighbours wanted
PROBES = 16  # rows whose median is the origin
RUN = 32  # candidates that are screened together


def nearest_neighbours(points: Floats, queries: Floats, count: int) -> tuple[Labels, Floats]:
    """The rows of the ``count`` points nearest to each query, nearest first, and their squared distances.

    Both have shape (len(queries), count).
    """
    n_features = points.shape[1]
    least_depth = min(2 * n_features - 1, n_features + 5)  # a shallower tree would visit most of its leaves
    if np.log2(len(points)) < least_depth:
        return _by_products(points, queries, count)
    from scipy.spatial import KDTree  # slow to import, and every run ends by importing this module

    tree, ranks = KDTree(points, balanced_tree=False), np.arange(1, count + 1)
    work = 100 * len(queries) * count * n_features
    parts = over_rows(lambda begin, end: tree.query(queries[begin:end], ranks), len(queries), work)
    distances, rows = map(np.concatenate, zip(*parts, strict=True))
    return rows.astype(np.int64, copy=False), distances**2


def _by_products(points: Floats, queries: Floats, count: int) -> tuple[Labels, Floats]:
    """‖x‖² + ‖y‖² − 2xᵀy in single precision draws up a shortlist, which is then measured exactly."""
    probes = np.sort(points[:: len(points) // PROBES + 1], axis=0)
    origin = probes[len(probes) // 2]  # each feature's median
    unit = max(_reach(points, origin), 0.0 if queries is points else _reach(queries, origin), TINY)
    # A sum of p products is off by at most p·eps/2 times ‖x‖‖y‖, which is at most (‖x‖² + ‖y‖²)/2.
    rounding = 0.3 * (points.shape[1] + 32) * float(np.finfo(np.float32).eps)

    def rough(X: Floats, rows: Labels) -> tuple[Singles, Singles]:
        """The rows in single precision, and half their squared lengths less all that rounding can add."""
        scaled, squares = np.empty(X.shape, np.float32), np.empty(len(X))
        _rescale(X, rows, origin, 1 / unit, scaled, squares)
        return scaled, (squares * (0.5 - rounding) - 1e-30).astype(np.float32)

    order = np.random.default_rng(0).permutation(len(points))  # in sorted rows, most would enter a shortlist
    B, halves = rough(points, order)
    # With one array on both sides, BLAS computes half of a small product and mirrors it.
    query_order = order if queries is points else np.arange(len(queries))
    A, query_halves = (B, halves) if queries is points else rough(queries, query_order)
    rows, distances = np.zeros((len(queries), count), np.int64), np.full((len(queries), count), np.inf)

    def search(first: int) -> None:
        own = slice(first, first + QUERIES)
        shape = len(A[own]), min(count + SPARE, len(points))
        shortlist, scores = np.zeros(shape, np.int64), np.full(shape, np.inf)
        for begin in range(0, len(points), CANDIDATES):
            block = slice(begin, begin + CANDIDATES)
            _shortlist(A[own] @ B[block].T, halves[block], begin, shortlist, scores)
        bounds = 2 * unit**2 * (scores + query_halves[own, None])
        _measure(points, queries, query_order[own], order[shortlist], bounds, rows, distances)

    in_parallel(search, range(0, len(queries), QUERIES), len(queries) * points.size / 8)
    return rows, distances


@compiled
def _reach(X: Floats, origin: Floats) -> float:
    """The largest |X − origin|."""
    largest = np.zeros(len(origin))
    for j in range(len(X)):
        for f in range(len(origin)):
            largest[f] = max(largest[f], abs(X[j, f] - origin[f]))
    return float(largest.max())


@compiled
def _rescale(X: Floats, rows: Labels, origin: Floats, scale: float, out: Singles, squares: Floats) -> None:
    """out = (X[rows] − origin)·scale, and the ``squares`` of its rows' lengths in double precision."""
    for i, row in enumerate(rows):
        total = 0.0
        for f in range(len(origin)):
            out[i, f] = value = (X[row, f] - origin[f]) * scale
            total += value * value
        squares[i] = total


@compiled
def _shortlist(products: Singles, halves: Singles, begin: int, rows: Labels, scores: Floats) -> None:
    """Keep each query's least scores ½‖y‖² − xᵀy, given its products with the points from ``begin`` on."""
    for i in range(len(products)):
        for run in range(0, len(halves), RUN):
            # Unsigned indices need no check for a negative one, so the first loop is vectorised.
            first, end = np.uint64(run), np.uint64(min(run + RUN, len(halves)))
            limit, passed = np.float32(scores[i, -1]), False
            for j in range(first, end):
                passed |= halves[j] - products[i, j] < limit
            if passed:
                for j in range(first, end):
                    score = halves[j] - products[i, j]
                    if score < limit:
                        _insert(rows, scores, i, begin + int(np.int64(j)), score)


@compiled
def _measure(
    points: Floats,
    queries: Floats,
    asked: Labels,
    shortlist: Labels,
    bounds: Floats,
    rows: Labels,
    distances: Floats,
) -> None:
    """Measure the shortlists of the queries ``asked`` until their lower ``bounds`` rule the rest out.

    If they never do, measure all points.
    """
    for place, i in enumerate(asked):
        for rank, j in enumerate(shortlist[place]):
            if bounds[place, rank] > distances[i, -1]:
                break
            _insert(rows, distances, i, j, squared_distance(queries, i, points, j))
        else:
            distances[i] = np.inf
            for j in range(len(points)):
                _insert(rows, distances, i, j, squared_distance(queries, i, points, j))


@compiled(forceinline=True)
def _insert(rows: Labels, values: Floats, i: int, row: int, value: float) -> None:
    """Put a value into the ascending ``values[i]``, unless it is too large."""
    at = values.shape[1] - 1
    if value < values[i, at]:
        while at > 0 and values[i, at - 1] > value:
            rows[i, at], values[i, at] = rows[i, at - 1], values[i, at - 1]
            at -= 1
        rows[i, at], values[i, at] = row, value
