"""The defaults that are measured on the data: the least variance, and the density of RIMLE's noise."""

import math

import numpy as np
from scipy.special import chdtri

from algorithms.core.distances import squared_distances
from algorithms.core.fit import Floats
from algorithms.core.seeding import starts
from algorithms.core.sharing import shared
from algorithms.gaussian.likelihoods import NOISY, Likelihood, log_densities
from algorithms.gaussian.search import Search

N_PROBES, N_NEIGHBOURS = 48, 256


def local_variance(X: Floats, n_clusters: int) -> float:
    """A variance below that of the widest cluster, which neither tied rows nor outliers carry away.

    A cluster that shrinks on tied rows has an unbounded likelihood, and under a bound on the ratio alone it
    takes the others with it. This is d/4p, where d reaches an eighth of a cluster's share of the other
    rows. It is the lower of the first quartile over distinct rows and the median over all rows.
    """

    def measure() -> float:
        neighbours = _evenly(X, max(N_NEIGHBOURS, 16 * n_clusters))
        distances = np.sort(squared_distances(_evenly(neighbours, N_PROBES), neighbours))
        n_tied = np.count_nonzero(distances == 0, axis=1)
        if n_tied[0] == len(neighbours):  # the sample is one point, though the data may not be
            away = squared_distances(neighbours[:1], X)
            return float(away[away > 0].min() if away.any() else 1.0) / (4 * X.shape[1])
        reach = distances[np.arange(len(distances)), n_tied + (len(neighbours) - n_tied) // (8 * n_clusters)]
        order = reach.argsort()
        n_distinct = np.cumsum(1 / n_tied[order])
        rank = min(int(np.searchsorted(n_distinct, n_distinct[-1] / 4)), len(order) // 2)
        return float(reach[order[rank]]) / (4 * X.shape[1])

    return max(shared(X, ("local variance", n_clusters), measure), 1e-280)


def _evenly(X: Floats, count: int) -> Floats:
    """Rows spread by the golden ratio, so that no period in the data's order hides a cluster."""
    if len(X) <= count:
        return X
    return X[np.unique((np.arange(count) * (math.sqrt(5) - 1) / 2 % 1 * len(X)).astype(np.int64))]


def noise_density(X: Floats, n_clusters: int, ratio: float, max_noise: float) -> float:
    """log δ: the least density that a cluster has where only 1 clean sample in 20 would have a point.

    The clusters come from a pilot fit, whose noise needs no scale: it spreads evenly over the log of the
    distance from the data's median. The pilot has its own starts, so every ``init`` has the same objective.
    """
    (n, p), variance = X.shape, local_variance(X, n_clusters)
    likelihood = Likelihood(
        NOISY, ratio, variance / ratio, log_noise=_background(X, variance), max_noise=max_noise
    )
    search = Search(X, n_clusters, likelihood, max_iter=30)
    pilot = search.best_around(starts(X, n_clusters, "robust", 8, 0))
    distances, densities = np.empty((2, n_clusters, n))
    log_densities(pilot.mixture, search.columns, distances, densities)
    labels, edge = pilot.labels(), chdtri(p, -math.expm1(math.log(0.95) / n))
    levels = []
    for i in np.unique(labels[labels >= 0]):
        # The bound may have left a cluster narrower than its points.
        excess = max(distances[i, labels == i].mean() / p, 1.0)
        levels.append(
            -0.5 * (np.log(2 * np.pi * pilot.mixture.ellipsoids.variances[i]).sum() + excess * edge)
        )
    return float(min(levels))


def _background(X: Floats, variance: float) -> Floats:
    """The log of a density ∝ 1/rᵖ, with r the distance from the median, or the median r if that is more."""
    p = X.shape[1]
    squares = squared_distances(np.median(X, axis=0)[None], X)[0]
    log_surface = math.log(2) + p / 2 * math.log(math.pi) - math.lgamma(p / 2)
    return np.asarray(
        -p / 2 * np.log(np.maximum(squares, max(np.median(squares), p * variance))) - log_surface
    )
