"""First partitions for methods with covariances, as labels in which -1 leaves a point out."""

import numpy as np
from numpy.typing import NDArray

from algorithms.core.compiled import compiled
from algorithms.core.distances import assign_nearest, cluster_means, transposed
from algorithms.core.fit import Floats, Labels
from algorithms.core.partition import cluster_sizes, record_changes, reseed_empty
from algorithms.core.seeding import Init, starts
from algorithms.core.selection import order_statistic
from algorithms.gaussian.ellipsoids import Ellipsoids, mahalanobis

THIN, ANNEX, MOVE, SEEK = range(4)
WORST_SHARE = 0.03  # these count as equally badly served, so that a few far points do not take every draw
WIDE_REACH = 13.0  # in medians of d: about 99.99% of a Gaussian in the plane, and 98.5% of one on a line


def round_partitions(X: Floats, all_centers: Floats) -> Labels:
    """(n_starts, n): each start's round clusters without their far points. The centres move in place.

    The starts take turns at what is far. A wide multiple of the cluster's own median d suits clean clusters
    of any shape and width. A narrow multiple suits many outliers, the more so with all clusters' median.
    """
    k, p = all_centers.shape[1:]
    n_steps = min(1 + (k + p) // 4, 12)  # where full steps are dear, cheap ones do more of the work
    partitions, columns = np.empty((len(all_centers), len(X)), np.int64), transposed(X)
    for turn, (centers, labels) in enumerate(zip(all_centers, partitions, strict=True)):
        reach = WIDE_REACH if turn % 3 < 1 else 1.5 + 10 / p
        _settle(X, columns, centers, labels, n_steps, reach, turn % 3 == 2)
    return partitions


@compiled
def _settle(
    X: Floats, columns: Floats, centers: Floats, labels: Labels, n_steps: int, reach: float, pooled: bool
) -> None:
    n, k = len(X), len(centers)
    distances, own, previous = np.empty(n), np.empty(n), np.zeros(n, np.int64)
    for _ in range(n_steps):
        assign_nearest(columns, centers, labels, distances)
        reseed_empty(labels, distances, cluster_sizes(labels, k))
        for i in range(1 if pooled else k):
            size = 0
            for j in range(n):
                own[size] = distances[j]
                size += pooled or labels[j] == i
            limit = reach * order_statistic(own[:size], size // 2)
            for j in range(n):
                labels[j] = -1 if (pooled or labels[j] == i) and distances[j] > limit else labels[j]
        cluster_means(X, labels, centers)
        if record_changes(labels, previous) == 0:
            break


def distinct_partitions(X: Floats, all_centers: Floats) -> Labels:
    """One of each of the `round_partitions`, known by its centres in any order."""
    partitions = round_partitions(X, all_centers)
    keys = np.sort(all_centers.sum(axis=2), axis=1)
    return partitions[list({key.tobytes(): row for row, key in enumerate(keys)}.values())]


def whitened_partitions(
    X: Floats, labels: Labels, n_clusters: int, init: Init, count: int, generator: np.random.Generator
) -> Labels:
    """Round partitions after the points with a label are given equal spread in all directions.

    Long clusters that lie side by side are cut across in the data's own distances, but not in these.
    """
    fitted = X[labels >= 0]
    middle = fitted.sum(axis=0) / max(len(fitted), 1)
    variances, axes = np.linalg.eigh((fitted - middle).T @ (fitted - middle))
    if not variances[-1] > 0:
        return labels[None]
    whitened = (X - middle) @ (axes / np.sqrt(variances / variances[-1] + 1e-6))
    whitened = _stretch_grouped_axes(whitened, labels >= 0)
    if len(np.unique(whitened[:, -1])) < n_clusters:  # beside a very far point, the others round to one
        return labels[None]
    return distinct_partitions(whitened, starts(whitened, n_clusters, init, count, generator))


def _stretch_grouped_axes(whitened: Floats, fitted: NDArray[np.bool_]) -> Floats:
    """Divide each axis by its kurtosis less 1: that is 2 along a Gaussian, and near 0 across a few groups.

    The axes are those of the fourth moments (invariant coordinates: Tyler, Critchley, Dümbgen and Oja, 2009).
    """
    unit = whitened[fitted] / np.abs(whitened[fitted]).max()
    axes = np.linalg.eigh((unit.T * np.vecdot(unit, unit)) @ unit).eigenvectors
    squares = (unit @ axes) ** 2
    kurtosis = len(unit) * np.vecdot(squares.T, squares.T) / (squares.sum(axis=0) ** 2 + 1e-300)
    return np.asarray(whitened @ (axes / np.clip(kurtosis - 1, 0.2, 2)))


def small_subsets(n: int, n_clusters: int, size: int, count: int, generator: np.random.Generator) -> Labels:
    """(count, n): partitions that give each cluster up to ``size`` random points."""
    partitions = np.full((count, n), -1)
    rows = generator.integers(n, size=(count, size * n_clusters))
    partitions[np.arange(count)[:, None], rows] = np.arange(size * n_clusters) % n_clusters
    return partitions


def shaken_partitions(
    columns: Floats,
    labels: Labels,
    ellipsoids: Ellipsoids,
    kinds: list[int],
    count: int,
    generator: np.random.Generator,
) -> Labels:
    """(count, n): partitions near ``labels``, by each of the ``kinds`` of shake in turn."""
    n, k = len(labels), len(ellipsoids.centers)
    partitions, distances = np.empty((count, n), np.int64), np.empty((k, n))
    mahalanobis(ellipsoids, columns, distances)
    misfits = distances.min(axis=0)
    cap = order_statistic(misfits, int((1 - WORST_SHARE) * n)) or 1.0
    cumulative = np.square(np.minimum(misfits, cap) / cap).cumsum()
    for turn, draws in enumerate(generator.random((count, n + 2))):
        kind = kinds[turn % len(kinds)]
        anchor = cumulative.searchsorted(draws[-1] * cumulative[-1]) if kind == SEEK else draws[-1] * n
        _shake(columns, labels, k, kind, int(anchor), draws, partitions[turn])
    return partitions


@compiled
def _shake(
    columns: Floats, labels: Labels, n_clusters: int, kind: int, anchor: int, draws: Floats, out: Labels
) -> None:
    """Write a partition near ``labels``, from n + 1 uniform ``draws``.

    THIN keeps a random part of each cluster, which frees the points at its edge. ANNEX gives a ball around
    the point ``anchor`` to the neighbouring cluster, which moves a border. MOVE puts a small cluster in that
    ball alone, which mends a split or a merger. SEEK does so with a smaller ball around a badly served point,
    which finds a small group that has no cluster.
    """
    p, n = columns.shape
    sizes, extent = cluster_sizes(labels, n_clusters), draws[n]
    if kind == THIN:
        for j in range(n):
            least = min(2 * (p + 1) / max(sizes[labels[j]], 1), 0.5)
            out[j] = labels[j] if draws[j] < least + (0.7 - least) * extent**2 else -1
        return
    distances = np.zeros(n)
    for f in range(p):
        for j in range(n):
            distances[j] += (columns[f, j] - columns[f, anchor]) ** 2
    taker, nearest = 0, np.inf
    if kind != ANNEX:
        for i in range(n_clusters):
            if sizes[i] * draws[i] ** 2 < sizes[taker] * draws[taker] ** 2:
                taker = i
    else:
        for j in range(n):
            if distances[j] < nearest and labels[j] >= 0 and labels[j] != labels[anchor]:
                taker, nearest = labels[j], distances[j]
    share = 0.05 + 0.4 * extent**2 if kind == SEEK else 0.1 + 0.6 * extent
    limit = order_statistic(distances, int(n / n_clusters * share))
    for j in range(n):
        out[j] = -1 if kind != ANNEX and labels[j] == taker else labels[j]
        if distances[j] <= limit and (kind != ANNEX or labels[j] == labels[anchor]):
            out[j] = taker
