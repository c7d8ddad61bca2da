"""The defaults that are measured on the data: the least variance, and the density of RIMLE's noise."""

import math

import numpy as np
from scipy.special import chdtri

from algorithms.core.compiled import compiled
from algorithms.core.distances import distances_to, squared_distances, transposed
from algorithms.core.eigen import bound_ratio
from algorithms.core.fit import Floats, Labels
from algorithms.core.radius import fixed_sample, probes
from algorithms.core.seeding import starts
from algorithms.core.sharing import shared
from algorithms.gaussian.ellipsoids import Ellipsoids, mahalanobis, refit
from algorithms.gaussian.starts import round_partitions

N_PROBES = 48
N_PILOTS = 12
NOISE_PER_E_FOLD = 0.05  # the share of the points that the pilot expects as noise between r and e·r
FEWEST_POINTS = 3  # a smaller half of a cluster has no say in δ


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
            return float(away[away > 0].min() if away.any() else 1.0) / (4 * X.shape[1])
        reach = distances[np.arange(len(distances)), n_tied + (len(neighbours) - n_tied) // (8 * n_clusters)]
        order = reach.argsort()
        n_distinct = np.cumsum(1 / n_tied[order])
        rank = min(int(np.searchsorted(n_distinct, n_distinct[-1] / 4)), len(order) // 2)
        return float(reach[order[rank]]) / (4 * X.shape[1])

    return max(shared(X, ("local variance", n_clusters), measure), 1e-280)


def noise_density(X: Floats, n_clusters: int, ratio: float, max_noise: float) -> float:
    """log δ: the least density that a cluster has where only 1 clean sample in 20 would have a point.

    Each cluster of a pilot is fitted to half of its points and judged on the other half. With many features,
    or under the bound, those lie farther out than the fit expects, and the edge moves out with them.
    """
    (n, p), columns = X.shape, transposed(X)
    labels = pilot_labels(X, n_clusters, max_noise)
    members = labels == np.arange(n_clusters)[:, None]
    held_out = members & (members.cumsum(axis=1) % 2 == 0)
    weights = (members & ~held_out).astype(np.float64)
    ellipsoids, sizes = Ellipsoids.at(X[:n_clusters]), weights.sum(axis=1)
    refit(ellipsoids, columns, weights, sizes, True)
    bound_ratio(ellipsoids.variances, sizes, ratio, local_variance(X, n_clusters) / ratio)
    distances = np.empty(members.shape)
    mahalanobis(ellipsoids, columns, distances)
    excess = (distances * held_out).sum(axis=1) / np.maximum(p * held_out.sum(axis=1), 1)
    edge = np.maximum(excess, 1) * chdtri(p, -math.expm1(math.log(0.95) / n))
    levels = -0.5 * (np.log(2 * np.pi * ellipsoids.variances).sum(axis=1) + edge)
    return float(levels[sizes >= min(FEWEST_POINTS, sizes.max())].min())


def pilot_labels(X: Floats, n_clusters: int, max_noise: float = 0.5) -> Labels:
    """Round clusters of any width, and -1 for outliers. They depend on no seed, so objectives compare.

    It is the likeliest of a few partitions, with a noise that needs no scale: its density is ∝ 1/rᵖ, where
    r is the distance from the data's median.
    """

    def choose() -> Labels:
        seeds = starts(X, n_clusters, "robust", N_PILOTS, 0)
        partitions, least = round_partitions(X, seeds), local_variance(X, n_clusters)
        noise, columns = _background(X, least), transposed(X)
        scores = [_relabel(columns, *start, noise, least) for start in zip(seeds, partitions, strict=True)]
        too_noisy = (partitions < 0).mean(axis=1) > max(max_noise, 0.5)
        return np.asarray(partitions[np.lexsort((scores, too_noisy))[0]])

    return shared(X, ("pilot labels", n_clusters, max_noise), choose)


@compiled
def _relabel(columns: Floats, centers: Floats, labels: Labels, noise: Floats, least: float) -> float:
    """Give each point to its likeliest round cluster or to the noise. Returns the negative log-likelihood."""
    (p, n), given = columns.shape, labels.copy()
    best, distances = noise.copy(), np.empty(n)
    labels[:] = -1
    for i in range(len(centers)):
        distances_to(columns, centers[i], distances)
        size, total = 0, 0.0
        for j in range(n):
            size += given[j] == i
            total += distances[j] if given[j] == i else 0.0
        variance = max(total / (p * max(size, 1)), least)
        level = math.log(size / n) - p / 2 * math.log(2 * math.pi * variance)
        for j in range(n):
            density = level - distances[j] / (2 * variance)
            if density > best[j]:
                best[j], labels[j] = density, i
    total = 0.0
    for j in range(n):
        total -= best[j]
    return total


def _background(X: Floats, variance: float) -> Floats:
    """The noise's log density at each point. It is flat within the median r."""
    p = X.shape[1]
    squares = squared_distances(np.median(X, axis=0)[None], X)[0]
    log_surface = math.log(2) + p / 2 * math.log(math.pi) - math.lgamma(p / 2)
    log_radii = 0.5 * np.log(np.maximum(squares, max(np.median(squares), p * variance)))
    return np.asarray(math.log(NOISE_PER_E_FOLD) - p * log_radii - log_surface)
