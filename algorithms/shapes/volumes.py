"""Adaptive volumes: d = ‖x − v‖²/τˡ, with a size τ for each cluster and the mean of the τ held at 1.

For given weights the best τ is proportional to (Σ weight·‖x − v‖²)^(1/(l + 1)).
"""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Positive, Rng, as_points, checked
from algorithms.core.compiled import compiled
from algorithms.core.fit import Fit, Floats
from algorithms.core.memberships import TINY
from algorithms.core.noise import Delta
from algorithms.core.seeding import Init
from algorithms.fuzzifiers import FuzzifierLike
from algorithms.fuzzy.prototypes import Prototypes, Refit
from algorithms.shapes.fitting import Shape, fit_shape
from algorithms.shapes.moments import BLOCK, means_and_masses


@checked
def adaptive_volumes(
    X: ArrayLike,
    n_clusters: Count,
    *,
    exponent: Positive = 1.0,
    fuzzifier: FuzzifierLike = "power",
    delta: Delta | None = None,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """Fuzzy clustering into round clusters that each find their own size.

    ``exponent`` is l. Near 0 this is fuzzy c-means; the larger it is, the more the sizes matter.
    """
    X = as_points(X)
    shape = Shape(partial(_refit_on, float(exponent)), codimension=X.shape[1], subset_share=0)
    return fit_shape(shape, X, n_clusters, fuzzifier, delta, init, n_init, max_iter, tol, rng)


def _refit_on(exponent: float, columns: Floats, origin: Floats) -> Refit:
    def refit(weights: Floats) -> Prototypes:
        means, distances = _refit(columns, weights, exponent)
        return Prototypes(distances, lambda: (origin + means, None))

    return refit


@compiled
def _refit(columns: Floats, weights: Floats, exponent: float) -> tuple[Floats, Floats]:
    n_clusters, n = weights.shape
    means, _ = means_and_masses(columns, weights)
    distances, sizes = np.empty(weights.shape), np.full(n_clusters, TINY)
    for first in range(0, n, BLOCK):
        for i in range(n_clusters):
            own, weight, cost = distances[i, first : first + BLOCK], weights[i, first:], 0.0
            for f in range(len(columns)):
                x, mean = columns[f, first:], means[i, f]
                for j in range(len(own)):
                    own[j] = (x[j] - mean) ** 2 + (own[j] if f else 0.0)
            for j in range(len(own)):
                cost += weight[j] * own[j]
            sizes[i] += cost
    total = 0.0
    for i in range(n_clusters):
        sizes[i] **= 1 / (exponent + 1)
        total += sizes[i]
    for i in range(n_clusters):
        factor = min((total / (n_clusters * sizes[i])) ** exponent, 1e30)  # a lone point has size 0
        for j in range(n):
            distances[i, j] *= factor
    return means, distances
