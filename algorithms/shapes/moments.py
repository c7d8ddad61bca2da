"""What the shapes' refits are made of. Each shape's distance is ‖A(φ(x) − mean)‖² for some features φ.

``columns`` holds one feature to a row, and ``weights`` one cluster to a row.
"""

import math

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats
from algorithms.core.scatter import cholesky

BLOCK = 512  # points at a time, so that the inner loops stay in the cache
RIDGE = 1e-11  # of each variance: enough for a flat cluster to have an inverse, too little to move any other


@compiled
def means_and_masses(columns: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each cluster's weighted mean and total weight, in one pass over points that are centred already."""
    means, masses = np.zeros((len(weights), len(columns))), np.zeros(len(weights))
    for first in range(0, columns.shape[1], BLOCK):
        for i in range(len(weights)):
            own, total = weights[i, first : first + BLOCK], 0.0
            for j in range(len(own)):
                total += own[j]
            masses[i] += total
            for f in range(len(columns)):
                x, total = columns[f, first:], 0.0
                for j in range(len(own)):
                    total += own[j] * x[j]
                means[i, f] += total
    for i in range(len(weights)):
        for f in range(len(columns)):
            means[i, f] /= masses[i]
    return means, masses


@compiled
def moments(columns: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each cluster's weighted mean (n_clusters, p) and covariance (n_clusters, p, p)."""
    p, n = columns.shape
    means, masses = means_and_masses(columns, weights)
    covariances = np.zeros((len(weights), p, p))
    for first in range(0, n, BLOCK):
        for i in range(len(weights)):
            own = weights[i, first : first + BLOCK]
            for f in range(p):
                x, x_mean = columns[f, first:], means[i, f]
                for g in range(f + 1):
                    y, y_mean, total = columns[g, first:], means[i, g], 0.0
                    for j in range(len(own)):
                        total += own[j] * (x[j] - x_mean) * (y[j] - y_mean)
                    covariances[i, g, f] = covariances[i, f, g] = covariances[i, f, g] + total / masses[i]
    return means, covariances


@compiled
def squared_projections(columns: Floats, means: Floats, axes: Floats) -> Floats:
    """(n_clusters, n): ‖A(x − mean)‖², with each cluster's A in ``axes``, (n_clusters, n_axes, p)."""
    p, n = columns.shape
    distances, along = np.empty((len(means), n)), np.zeros(min(n, BLOCK))
    for first in range(0, n, BLOCK):
        for i in range(len(means)):
            own = distances[i, first : first + BLOCK]
            for axis in range(axes.shape[1]):
                for f in range(p):
                    x, mean, entry = columns[f, first:], means[i, f], axes[i, axis, f]
                    if entry != 0:  # half of a triangular A
                        for j in range(len(own)):
                            along[j] += entry * (x[j] - mean)
                for j in range(len(own)):
                    own[j] = along[j] ** 2 + (own[j] if axis else 0.0)
                    along[j] = 0.0
    return distances


@compiled
def whitening(covariances: Floats, typical: Floats) -> Floats:
    """For each covariance C the lower triangular W with WᵀW = C⁻¹, scaled so that det W = 1.

    Row f of W is the residual of feature f regressed on the earlier ones. Each variance is first raised by
    ``RIDGE`` times the sum of itself and its ``typical`` value.
    """
    p = len(typical)
    inverses, lower, ridges = np.zeros(covariances.shape), np.zeros((p, p)), np.empty(p)
    for i in range(len(covariances)):
        for f in range(p):
            ridges[f] = RIDGE * (covariances[i, f, f] + typical[f])
            for g in range(f + 1):
                lower[f, g] = covariances[i, f, g]
            lower[f, f] += ridges[f]
        unit = math.exp(cholesky(lower, ridges) / (2 * p))
        for f in range(p):
            for g in range(f + 1):
                rest = unit if g == f else 0.0
                for h in range(g, f):
                    rest -= lower[f, h] * inverses[i, h, g]
                inverses[i, f, g] = rest / lower[f, f]
    return inverses


@compiled
def least_axes(covariances: Floats, count: int) -> Floats:
    """(n_clusters, count, p): the eigenvectors of least variance."""
    p = covariances.shape[1]
    axes = np.empty((len(covariances), count, p))
    for i in range(len(covariances)):
        vectors = np.linalg.eigh(covariances[i])[1]
        for axis in range(count):
            for f in range(p):
                axes[i, axis, f] = vectors[f, axis]
    return axes


@compiled
def least_polynomials(covariances: Floats, typical: Floats, n_linear: int) -> Floats:
    """(n_clusters, 1, p): the coefficients of least variance, those after the first ``n_linear`` of norm 1.

    The last rows of W are the other features with the linear ones regressed out, and of unit variance. The
    best mix of these rows is the unit vector that gives the other features the largest coefficients.
    """
    rows, p = whitening(covariances, typical), len(typical)
    q = p - n_linear
    gains, axes = np.zeros((len(rows), q, q)), np.zeros((len(rows), 1, p))
    for i in range(len(rows)):
        for a in range(q):
            for b in range(q):
                for f in range(n_linear, p):
                    gains[i, a, b] -= rows[i, n_linear + a, f] * rows[i, n_linear + b, f]
    mixes = least_axes(gains, q)
    for i in range(len(rows)):
        norm = 0.0
        for f in range(p):
            for a in range(q):
                axes[i, 0, f] += mixes[i, 0, a] * rows[i, n_linear + a, f]
            norm += axes[i, 0, f] ** 2 if f >= n_linear else 0.0
        for f in range(p):
            axes[i, 0, f] /= math.sqrt(norm)
    return axes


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
