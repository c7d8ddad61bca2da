"""The default density δ of the noise, read from a pilot's clusters and outliers."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import chdtri

from algorithms.core.compiled import compiled
from algorithms.core.distances import distances_to, squared_distances, transposed
from algorithms.core.fit import Floats, Labels
from algorithms.core.seeding import starts
from algorithms.core.sharing import shared
from algorithms.gaussian.ellipsoids import Ellipsoids, excess_distances, mahalanobis, refit
from algorithms.gaussian.limits import local_variance
from algorithms.gaussian.starts import round_partitions

N_PILOTS = 12
LEAST_TAIL = 0.02
FEWEST_POINTS = 5  # a smaller group has no say in δ

# Takes eigenvalues, (n_clusters, p), and the clusters' sizes, and bounds the eigenvalues in place.
Bound = Callable[[Floats, Floats], None]


def noise_density(X: Floats, n_clusters: int, bound: Bound, ridge: Floats, max_noise: float = 0.5) -> float:
    """log δ: the density of a pilot's outliers, were they uniform in a box with their quartiles.

    Too low, and a cluster would take the noise. Too high, and noise would take real clusters. So it is held
    between the densities below which a cluster has ``LEAST_TAIL`` of its points and the outliers' share.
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
    peaks -= _gain_without_the_wide(raw, variances, sizes, bound)
    outliers, excess = np.sort(X[labels < 0], axis=0), excess_distances(raw, variances, sizes)
    share = len(outliers) / n
    distances = np.empty((len(sizes), n))
    mahalanobis(
        Ellipsoids(ellipsoids.centers[counted], ellipsoids.axes[counted], variances), columns, distances
    )
    seen = np.sort((peaks[:, None] - distances / 2)[weights[counted] > 0])

    def level_with(tail: float) -> float:
        """By χ², or by the points themselves if their tails are heavier."""
        return float(min((peaks - excess * chdtri(p, tail) / 2).min(), seen[int(tail * len(seen))]))

    lowest, highest = level_with(LEAST_TAIL), level_with(share)
    if len(outliers) < FEWEST_POINTS:
        return lowest
    widths = 2 * (outliers[3 * len(outliers) // 4] - outliers[len(outliers) // 4])
    level = math.log(2 * share) - float(np.log(np.maximum(widths, 1e-300)).sum())
    return max(min(level, highest), lowest)


def _gain_without_the_wide(raw: Floats, variances: Floats, sizes: Floats, bound: Bound) -> float:
    """The bound holds a tight cluster wide. This is what it would gain for each wider point called noise."""
    spreads, gain = raw.sum(axis=1), 0.0
    order = spreads.argsort()
    for last in np.flatnonzero(spreads[order[1:]] > 2 * spreads[order[:-1]]):
        tight = order[: last + 1]
        together, alone = variances[tight], raw[tight]
        bound(alone, sizes[tight])
        gains = 0.5 * (np.log(together / alone) + raw[tight] / together - raw[tight] / alone).sum(axis=1)
        gain = max(gain, float(sizes[tight] @ gains / sizes[order[last + 1 :]].sum()))
    return gain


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
        best[j], labels[j] = noise[j] + math.log(2.5 * max(n_left_out / n, LEAST_TAIL)), -1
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
    """The noise's log density at each point: flat within the median r, then a mass of 1 from r to e·r."""
    p = X.shape[1]
    squares = squared_distances(np.median(X, axis=0)[None], X)[0]
    log_surface = math.log(2) + p / 2 * math.log(math.pi) - math.lgamma(p / 2)
    log_radii = 0.5 * np.log(np.maximum(squares, max(np.median(squares), p * variance)))
    return np.asarray(-p * log_radii - log_surface)
