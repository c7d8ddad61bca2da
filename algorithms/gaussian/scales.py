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
from algorithms.gaussian.ellipsoids import Ellipsoids, refit
from algorithms.gaussian.starts import round_partitions

N_PROBES = 48
N_PILOTS = 12
LEAST_TAIL = 0.02
FEWEST_POINTS = 5  # a smaller group has no say in δ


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
    """log δ: the density of a pilot's outliers, were they uniform in a box with their quartiles.

    Too low, and a cluster would take the noise. Too high, and noise would take real clusters. So it is held
    between the densities below which a cluster has ``LEAST_TAIL`` of its points and the outliers' share.
    Each density is weighted by twice its share, since the noise's share multiplies δ and is at most a half.
    """
    labels = pilot_labels(X, n_clusters, max_noise)
    outliers = np.sort(X[labels < 0], axis=0)
    share = len(outliers) / len(X)
    lowest, highest = _tail_densities(X, labels, n_clusters, ratio, [LEAST_TAIL, max(share, LEAST_TAIL)])
    if len(outliers) < FEWEST_POINTS:
        return lowest
    widths = 2 * (outliers[3 * len(outliers) // 4] - outliers[len(outliers) // 4])
    level = math.log(2 * share) - float(np.log(np.maximum(widths, 1e-300)).sum())
    return min(max(level, lowest), highest)


def _tail_densities(
    X: Floats, labels: Labels, n_clusters: int, ratio: float, tails: list[float]
) -> list[float]:
    """For each of ``tails``, the least log density below which a cluster has that share of new points."""
    p, columns = X.shape[1], transposed(X)
    weights = (labels == np.arange(n_clusters)[:, None]).astype(np.float64)
    ellipsoids, sizes = Ellipsoids.at(X[:n_clusters]), weights.sum(axis=1)
    refit(ellipsoids, columns, weights, sizes, True)
    unbounded = ellipsoids.variances.copy()
    bound_ratio(ellipsoids.variances, sizes, ratio, local_variance(X, n_clusters) / ratio)
    # New points lie farther out than χ² says, if the bound has narrowed the cluster or it had few points.
    narrowed = (unbounded / ellipsoids.variances).mean(axis=1)
    if_free = (sizes + 1) / np.maximum(sizes - p - 2, 1e-3)
    if_round = (unbounded.mean(axis=1, keepdims=True) / ellipsoids.variances).mean(axis=1)
    excess = np.maximum(narrowed, np.minimum(if_free, if_round)).clip(min=1)
    peaks = np.log(2 * np.maximum(sizes, 1) / len(X)) - 0.5 * np.log(2 * np.pi * ellipsoids.variances).sum(
        axis=1
    )
    counted = sizes >= min(FEWEST_POINTS, sizes.max())
    return [float((peaks - excess * chdtri(p, tail) / 2)[counted].min()) for tail in tails]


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
    best, distances, n_left_out = np.empty(n), np.empty(n), 0
    for j in range(n):
        n_left_out += given[j] < 0
    for j in range(n):
        best[j], labels[j] = noise[j] + math.log(max(n_left_out / n, LEAST_TAIL)), -1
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
    """The noise's log density at each point, with a mass of 1 from r to e·r. It is flat within the median r."""
    p = X.shape[1]
    squares = squared_distances(np.median(X, axis=0)[None], X)[0]
    log_surface = math.log(2) + p / 2 * math.log(math.pi) - math.lgamma(p / 2)
    log_radii = 0.5 * np.log(np.maximum(squares, max(np.median(squares), p * variance)))
    return np.asarray(-p * log_radii - log_surface)
