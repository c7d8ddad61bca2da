"""Fuzzy c-means and noise clustering in feature space: minimise Σ g(uᵢⱼ)‖Φ(xⱼ) − Cᵢ‖² with Σᵢuᵢⱼ = 1."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked, needs_memory
from algorithms.core.compiled import compiled
from algorithms.core.fit import Fit, Floats
from algorithms.core.noise import DELTA_IN_RADII, Delta
from algorithms.core.seeding import Init, starts
from algorithms.fuzzifiers import FuzzifierLike, as_fuzzifier
from algorithms.fuzzy.cmeans import fuzzy_cmeans, noise_clustering
from algorithms.fuzzy.prototypes import Prototypes, as_fit, reweigh, settle
from algorithms.kernel_methods.gram import feature_distances, feature_radius, gram_of, peak_bytes
from algorithms.kernel_methods.input_space import Preimage, centers_of, nearest_partitions, one_hot
from algorithms.kernels import KernelLike, Linear, as_kernel


@needs_memory(peak_bytes)
@checked
def kernel_fuzzy_cmeans(
    X: ArrayLike,
    n_clusters: Count,
    *,
    kernel: KernelLike = "gaussian",
    fuzzifier: FuzzifierLike = "power",
    delta: Delta | None = None,
    preimage: Preimage = "fixed_point",
    rank: Count | None = None,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """Fuzzy c-means in feature space, with a noise cluster if `delta` is given.

    It minimises Σ g(u)‖Φ(x) − C‖², and the centres are the pre-images of the centroids C. ``delta`` is a
    distance in feature space, where no two points are more than √2 apart under the Gaussian kernel.
    ``rank`` approximates the Gram matrix by a factor with that many columns.
    """
    points, kernel, g = as_points(X), as_kernel(kernel), as_fuzzifier(fuzzifier)
    if isinstance(kernel, Linear):
        plain = fuzzy_cmeans if delta is None else partial(noise_clustering, delta=delta)
        return plain(
            points, n_clusters, fuzzifier=g, init=init, n_init=n_init, max_iter=max_iter, tol=tol, rng=rng
        )
    generator = np.random.default_rng(rng)
    seeds = starts(points, n_clusters, init, n_init, generator)
    gram = gram_of(points, kernel, rank, generator)
    noise = DELTA_IN_RADII * feature_radius(points, kernel, n_clusters) if delta == "auto" else delta

    def refit(weights: Floats) -> Prototypes:
        distances = _centroid_distances(gram.diagonal, weights, gram.times(weights))
        return Prototypes(distances, lambda: (centers_of(points, weights, kernel, preimage), None))

    def without_noise(members: Floats, centers: Floats) -> Floats:
        """Under an unbounded kernel, one far point in a starting partition would carry its centroid off."""
        weights = members * reweigh(feature_distances(centers, points, kernel), g, noise)
        return np.where(weights.any(axis=1, keepdims=True), weights, members)

    partitions = (one_hot(labels, n_clusters) for labels in nearest_partitions(points, seeds))
    initial = partitions if noise is None else map(without_noise, partitions, seeds)
    return as_fit(refit, settle(refit, initial, g, noise, max_iter, tol), g, noise, tol)


@compiled
def _centroid_distances(diagonal: Floats, weights: Floats, sums: Floats) -> Floats:
    """Turn ``sums`` = weights · K into Kⱼⱼ − 2(γK)ⱼ + γKγᵀ, for each row γ of weights scaled to sum to 1."""
    n_clusters, n = weights.shape
    for i in range(n_clusters):
        mass = norm = 0.0
        for j in range(n):
            mass += weights[i, j]
        share = 1.0 / mass
        for j in range(n):
            sums[i, j] *= share
            norm += weights[i, j] * sums[i, j]
        norm *= share
        for j in range(n):
            sums[i, j] = max(diagonal[j] - 2 * sums[i, j] + norm, 0.0)
    return sums
