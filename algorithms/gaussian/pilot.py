"""A quick partition into round clusters and outliers, from which the noise's default density is read."""

import math

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import distances_to, squared_distances, transposed
from algorithms.core.fit import Floats, Labels
from algorithms.core.seeding import starts
from algorithms.core.sharing import shared
from algorithms.gaussian.limits import local_variance
from algorithms.gaussian.starts import round_partitions

N_PILOTS = 12
LEAST_TAIL = 0.02  # the share of outliers that is assumed at least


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
