"""Limits that keep a covariance from collapsing, measured on the data.

Likelihoods and determinants reward a cluster that is flat in some direction, and it can be flat by accident:
on tied rows, on one value of a discrete feature, or because it has few points for its features.
"""

from typing import NamedTuple

import numpy as np

from algorithms.core.distances import squared_distances
from algorithms.core.fit import Floats
from algorithms.core.radius import fixed_sample, probes
from algorithms.core.sharing import shared

N_PROBES = 48
# A feature is discrete if two points of a cluster share their value this often, by degrees in between.
SOME_TIES, MANY_TIES = 0.25, 0.35
LARGEST_RATIO = 1e10


def least_variance(X: Floats, n_clusters: int, ratio: float) -> float:
    """The floor under a mixture's eigenvalues: the widest may not shrink away, nor any pass the rounding."""
    local = local_variance(X, n_clusters)
    rounding = rounding_variances(X, n_clusters)
    return max(local / ratio, min(local, float(rounding.min())))


def local_variance(X: Floats, n_clusters: int) -> float:
    """A variance below that of the widest cluster, which neither tied rows nor outliers carry away.

    A cluster that shrinks on tied rows has an unbounded likelihood, and under a bound on the ratio alone it
    takes the others with it. This is d/4p, where d reaches an eighth of a cluster's share of the other
    rows. It is the lower of the first quartile over distinct rows and the median over all rows.
    """

    def measure() -> float:
        neighbours = X[probes(len(X), n_clusters)]
        distances = np.sort(
            squared_distances(neighbours[fixed_sample(len(neighbours), N_PROBES)], neighbours)
        )
        n_tied = np.count_nonzero(distances == 0, axis=1)
        if n_tied[0] == len(neighbours):  # the sample is one point, though the data may not be
            away = squared_distances(neighbours[:1], X)
            return float((away[away > 0].min() if away.any() else 1.0) / (4 * X.shape[1]))
        reach = distances[np.arange(len(distances)), n_tied + (len(neighbours) - n_tied) // (8 * n_clusters)]
        order = reach.argsort()
        n_distinct = np.cumsum(1 / n_tied[order])
        rank = min(int(np.searchsorted(n_distinct, n_distinct[-1] / 4)), len(order) // 2)
        return float(reach[order[rank]] / (4 * X.shape[1]))

    return max(shared(X, ("local variance", n_clusters), measure), 1e-280)


def rounding_variances(X: Floats, n_clusters: int) -> Floats:
    """(n_features,): step²/12 for a discrete feature, as if its values were rounded, or else 0."""
    ranked = np.sort(X[probes(len(X), n_clusters)].T)
    variances = np.zeros(len(ranked))
    changes = ranked[:, 1:] != ranked[:, :-1]
    for f in np.flatnonzero(~changes.all(axis=1) & changes.any(axis=1)):
        ends = np.flatnonzero(changes[f])
        counts = np.diff(ends, prepend=-1, append=changes.shape[1])
        ties = n_clusters * (counts @ (counts - 1)) / ranked.shape[1] ** 2
        if ties > SOME_TIES:
            step = np.sort(ranked[f, ends + 1] - ranked[f, ends])[len(ends) // 4]  # past a few near ties
            variances[f] = min((ties - SOME_TIES) / (MANY_TIES - SOME_TIES), 1) * step**2 / 12
    return variances


class ShapeLimits(NamedTuple):
    """For methods that leave each cluster's size free. They work on features divided by ``spreads``."""

    spreads: Floats  # (n_features,), about the standard deviations within clusters
    ridge: Floats  # (n_features,), the variance of rounding, in squared spreads
    ratio: float  # the most for the eigenvalues of one cluster


def shape_limits(X: Floats, n_clusters: int, ratio: float | str, share: float = 1.0) -> ShapeLimits:
    """The ratio "auto" is the square of the points for each feature, in that ``share`` of a cluster."""
    if isinstance(ratio, str):
        ratio = min(max(share * len(X) / (n_clusters * X.shape[1]), 1) ** 2, LARGEST_RATIO)
    rounding = rounding_variances(X, n_clusters)
    variances = _variances_among_neighbours(X, n_clusters) + rounding
    variances[variances == 0] = variances.max() or 1.0
    return ShapeLimits(np.sqrt(variances), rounding / variances, float(ratio))


def _variances_among_neighbours(X: Floats, n_clusters: int) -> Floats:
    """Half the mean squared difference in each feature, between points that are probably of one cluster."""
    sample = X[probes(len(X), n_clusters)]
    anchors = sample[fixed_sample(len(sample), N_PROBES)]
    ranks = np.minimum(1 + len(sample) * np.arange(1, 5) // (8 * n_clusters), len(sample) - 1)
    squares = (sample[squared_distances(anchors, sample).argsort()[:, ranks]] - anchors[:, None]) ** 2
    squares = squares.reshape(-1, X.shape[1])
    lengths = squares.sum(axis=1)
    order = lengths.argsort()[np.count_nonzero(lengths == 0) :]
    closer = order[: (len(order) + 1) // 2]  # the others may involve outliers, or span two clusters
    return np.asarray(squares[closer].sum(axis=0) / (2 * max(len(closer), 1)))
