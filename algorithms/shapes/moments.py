"""What the shapes' refits are made of. Each shape's distance is ‖A(φ(x) − mean)‖² for some features φ.

``columns`` holds one feature to a row, and ``weights`` one cluster to a row.
"""

import math

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import weighted_means
from algorithms.core.fit import Floats

BLOCK = 512  # points at a time, so that the inner loops stay in the cache
RIDGE = 1e-11  # of each variance: enough for a flat cluster to have an inverse, too little to move any other


@compiled
def moments(columns: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each cluster's weighted mean (n_clusters, p) and covariance (n_clusters, p, p)."""
    p, n = columns.shape
    means, covariances = np.zeros((len(weights), p)), np.zeros((len(weights), p, p))
    weighted_means(columns, weights, means)
    offsets = np.empty((p, min(n, BLOCK)))
    for i in range(len(weights)):
        mass = 0.0
        for first in range(0, n, BLOCK):
            own = weights[i, first : first + BLOCK]
            _center(columns, first, means, i, offsets)
            for j in range(len(own)):
                mass += own[j]
            for f in range(p):
                for g in range(f + 1):
                    total = 0.0
                    for j in range(len(own)):
                        total += own[j] * offsets[f, j] * offsets[g, j]
                    covariances[i, f, g] += total
        for f in range(p):
            for g in range(f + 1):
                covariances[i, f, g] = covariances[i, g, f] = covariances[i, f, g] / mass
    return means, covariances


@compiled
def squared_projections(columns: Floats, means: Floats, axes: Floats) -> Floats:
    """(n_clusters, n): ‖A(x − mean)‖², with each cluster's A in ``axes``, (n_clusters, n_axes, p)."""
    p, n = columns.shape
    distances = np.zeros((len(means), n))
    offsets, along = np.empty((p, min(n, BLOCK))), np.zeros(min(n, BLOCK))
    for first in range(0, n, BLOCK):
        for i in range(len(means)):
            own = distances[i, first : first + BLOCK]
            _center(columns, first, means, i, offsets)
            for axis in range(axes.shape[1]):
                for f in range(p):
                    entry = axes[i, axis, f]
                    if entry != 0:  # half of a triangular A
                        for j in range(len(own)):
                            along[j] += entry * offsets[f, j]
                for j in range(len(own)):
                    own[j] += along[j] ** 2
                    along[j] = 0.0
    return distances


@compiled(inline="always")
def _center(columns: Floats, first: int, means: Floats, i: int, offsets: Floats) -> None:
    for f in range(len(columns)):
        column, mean = columns[f, first : first + BLOCK], means[i, f]
        for j in range(len(column)):
            offsets[f, j] = column[j] - mean


@compiled
def whitening(covariances: Floats, typical: Floats) -> Floats:
    """For each covariance C the lower triangular W with WᵀW = C⁻¹, scaled so that det W = 1.

    Row f of W is the residual of feature f regressed on the earlier ones. Each variance is first raised by
    ``RIDGE`` times the sum of itself and its ``typical`` value.
    """
    p = len(typical)
    inverses, lower = np.zeros(covariances.shape), np.zeros((p, p))
    for i in range(len(covariances)):
        log_det = 0.0
        for f in range(p):
            ridge = RIDGE * (covariances[i, f, f] + typical[f])
            for g in range(f + 1):
                rest = covariances[i, f, g]
                for h in range(g):
                    rest -= lower[f, h] * lower[g, h]
                lower[f, g] = rest / lower[g, g] if g < f else math.sqrt(max(rest, 0.0) + ridge)
            log_det += math.log(lower[f, f])
        unit = math.exp(log_det / p)
        for f in range(p):
            for g in range(f + 1):
                rest = unit if g == f else 0.0
                for h in range(g, f):
                    rest -= lower[f, h] * inverses[i, h, g]
                inverses[i, f, g] = rest / lower[f, f]
    return inverses


@compiled
def typical_variances(columns: Floats) -> Floats:
    """A size for each feature's variance that no outlier inflates, for centred features; always above 0."""
    typical, largest = np.zeros(len(columns)), 0.0
    for f in range(len(columns)):
        total, count = 0.0, 0
        for j in range(0, columns.shape[1], 1 + columns.shape[1] // 32):
            if columns[f, j] != 0:
                total, count = total + math.log(abs(columns[f, j])), count + 1
        typical[f] = math.exp(2 * total / count) if count else 0.0  # a geometric mean
        largest = max(largest, typical[f])
    for f in range(len(columns)):
        typical[f] = typical[f] or largest or 1.0
    return typical
