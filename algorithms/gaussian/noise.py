"""The default density δ of the noise: that of points scattered evenly over the data's box, within limits.

The box assumes no shape for the clusters. But in many features it can be far off: a wide cluster that fills
it becomes noise, and a few far groups enlarge it until they take the clusters. So δ is held near the
densities at the edge of a pilot's clusters. Neither depends on a seed.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import chdtri

from algorithms.core.distances import transposed
from algorithms.core.fit import Floats
from algorithms.core.radius import cluster_radius, fixed_sample
from algorithms.gaussian.ellipsoids import Ellipsoids, excess_distances, mahalanobis, refit
from algorithms.gaussian.pilot import LEAST_TAIL, pilot_labels

TAIL, OVERHANG = 0.05, 0.5  # the box ends at most half the central 90% of a feature beyond that 90%
MARGIN = 1.1  # without it, noise takes the edges of clusters that fill their box
SHORTEST_SIDE = 5.0  # in standard deviations of a round cluster
MOST_ROWS = 4096
FEWEST_POINTS = 5  # a smaller cluster does not count
SLACK, SLACK_PER_FEATURE = 1.0, 0.05  # how far log δ may fall below the pilot's edge, for heavy tails

# Takes eigenvalues, (n_clusters, p), and the clusters' sizes, and bounds the eigenvalues in place.
Bound = Callable[[Floats, Floats], None]


def round_deviation(X: Floats, n_clusters: int) -> float:
    """About the standard deviation of a round cluster with the data's cluster radius."""
    return cluster_radius(X, n_clusters) / math.sqrt(2 * X.shape[1])


def noise_density(
    X: Floats, n_clusters: int, bound: Bound, ridge: Floats, max_noise: float = 0.5, headroom: float = 0.0
) -> float:
    """log δ, which is at most ``headroom`` above the pilot's edge."""
    lowest, highest = _edge_densities(X, n_clusters, bound, ridge, max_noise)
    level = -_log_box_volume(X, SHORTEST_SIDE * round_deviation(X, n_clusters))
    return min(max(level, lowest - SLACK - SLACK_PER_FEATURE * X.shape[1]), highest + headroom)


def _log_box_volume(X: Floats, shortest_side: float) -> float:
    """Of the box that holds all but the stray points."""
    ranked = np.sort(X[fixed_sample(len(X), MOST_ROWS)], axis=0)
    n_tail = int(TAIL * len(ranked))
    low, high = ranked[n_tail], ranked[-1 - n_tail]
    overhang = OVERHANG * (high - low)
    sides = np.minimum(ranked[-1], high + overhang) - np.maximum(ranked[0], low - overhang)
    return float(np.log(np.maximum(MARGIN * sides, shortest_side)).sum())


def _edge_densities(
    X: Floats, n_clusters: int, bound: Bound, ridge: Floats, max_noise: float
) -> tuple[float, float]:
    """The log densities below which a pilot's cluster has ``LEAST_TAIL``, and the outliers' share, of points.

    Each density is weighted by twice its share, since the noise's share multiplies δ and is at most a half.
    """
    (n, p), columns, labels = X.shape, transposed(X), pilot_labels(X, n_clusters, max_noise)
    weights = (labels == np.arange(n_clusters)[:, None]).astype(np.float64)
    ellipsoids, sizes = Ellipsoids.at(X[:n_clusters]), weights.sum(axis=1)
    refit(ellipsoids, columns, weights, sizes, ridge, False, True)
    counted = sizes >= min(FEWEST_POINTS, sizes.max())
    raw, sizes = ellipsoids.variances[counted], sizes[counted]
    variances = raw.copy()
    bound(variances, sizes)
    peaks = np.log(2 * np.maximum(sizes, 1) / n) - 0.5 * np.log(2 * np.pi * variances).sum(axis=1)
    excess, distances = excess_distances(raw, variances, sizes), np.empty((len(sizes), n))
    mahalanobis(
        Ellipsoids(ellipsoids.centers[counted], ellipsoids.axes[counted], variances), columns, distances
    )
    seen = np.sort((peaks[:, None] - distances / 2)[weights[counted] > 0])

    def level_with(tail: float) -> float:
        """By χ², or by the points themselves if their tails are heavier."""
        return float(min((peaks - excess * chdtri(p, tail) / 2).min(), seen[int(tail * len(seen))]))

    return level_with(LEAST_TAIL), level_with(max(float(np.mean(labels < 0)), LEAST_TAIL))
