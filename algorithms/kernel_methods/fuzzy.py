"""Fuzzy c-means and noise clustering in feature space: minimise Σ g(uᵢⱼ)‖Φ(xⱼ) − Cᵢ‖² with Σᵢuᵢⱼ = 1."""

from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked, needs_memory
from algorithms.core.compiled import compiled
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.noise import DELTA_IN_RADII, Delta
from algorithms.core.radius import probes
from algorithms.core.seeding import Init, starts
from algorithms.fuzzifiers import FuzzifierLike, as_fuzzifier, power
from algorithms.fuzzy.cmeans import fuzzy_cmeans, noise_clustering
from algorithms.fuzzy.prototypes import Prototypes, as_fit, reweigh, settle
from algorithms.kernel_methods.gram import (
    Centroids,
    expansion_of,
    feature_distances,
    feature_radius,
    gram_of,
    peak_bytes,
)
from algorithms.kernel_methods.input_space import (
    Preimage,
    centers_of,
    nearest_partitions,
    one_hot,
)
from algorithms.kernel_methods.widths import fit_at_best_width
from algorithms.kernels import Kernel, KernelLike, Linear, as_kernel


@needs_memory(peak_bytes)
@checked
def kernel_fuzzy_cmeans(
    X: ArrayLike,
    n_clusters: Count,
    *,
    kernel: KernelLike = "gaussian",
    fuzzifier: FuzzifierLike = "auto",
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

    It minimises Σ g(u)‖Φ(x) − C‖² over the memberships u and the centroids C.

    Parameters
    ----------
    X : array of shape (n_points, n_features)
    n_clusters : int
    kernel : str, Kernel or function
        "gaussian", "linear", "polynomial", a kernel from `algorithms.kernels`, or your own ``kernel(X, Y)``.
    fuzzifier : str, Fuzzifier or function
        As in `fuzzy_cmeans`. "auto" is uᵐ, with an m so low that the centroids stay apart under this kernel.
    delta : float, "auto", "mean" or None
        As in `noise_clustering`, but a distance in feature space. Under the Gaussian kernel no two points
        are more than √2 apart.
    preimage : "fixed_point" or "mean"
        A centre is the point whose image is nearest to the centroid, or else the weighted mean of the points.
    rank : int or None
        Approximate the Gram matrix by a factor with this many columns, for a sample too large to hold it.
    init, n_init, max_iter, rng
        As in `kmeans`.
    tol : float
        A fit ends when the weights g(u) change by at most this share.

    Returns
    -------
    Fit
        ``predict`` gives a new point the centroid that is nearest to its image, or -1 beyond ``delta``.

    Examples
    --------
    >>> fit = kernel_fuzzy_cmeans([[0, 0], [0, 1], [1, 0], [9, 9], [9, 8], [8, 9]], 2, init=[[0, 0], [9, 9]])
    >>> fit.predict([[1, 1], [8, 8]])
    array([0, 1])
    """
    points = as_points(X)
    if isinstance(as_kernel(kernel), Linear):
        plain = fuzzy_cmeans if delta is None else partial(noise_clustering, delta=delta)
        plain = partial(plain, fuzzifier=fuzzifier)
        return plain(points, n_clusters, init=init, n_init=n_init, max_iter=max_iter, tol=tol, rng=rng)
    generator = np.random.default_rng(rng)
    seeds = starts(points, n_clusters, init, n_init, generator)

    def fit_with(kernel: Kernel, further_starts: list[Labels]) -> Fit:
        gram = gram_of(points, kernel, rank, generator)
        g = as_fuzzifier(fuzzifier)
        if g.follows_dimension:
            g = power(1 + min(1, 2 / _dimension(points, kernel, n_clusters)))
        noise = DELTA_IN_RADII * feature_radius(points, kernel, n_clusters) if delta == "auto" else delta

        def centroids(weights: Floats) -> Centroids:
            shares = weights / weights.sum(axis=1, keepdims=True)
            return Centroids(
                expansion_of(points, kernel, gram, shares), np.vecdot(shares, gram.times(shares))
            )

        def refit(weights: Floats) -> Prototypes:
            distances = _centroid_distances(gram.diagonal, weights, gram.times(weights))
            return Prototypes(
                distances,
                lambda: (centers_of(points, weights, kernel, preimage), None),
                measure=lambda: centroids(weights).squared_distances,
            )

        def without_noise(members: Floats, centers: Floats) -> Floats:
            """Under an unbounded kernel, one far point in a start would carry its centroid off."""
            weights = members * reweigh(feature_distances(centers, points, kernel), g, noise)
            return np.where(weights.any(axis=1, keepdims=True), weights, members)

        partitions = (one_hot(labels, n_clusters) for labels in nearest_partitions(points, seeds))
        initial = partitions if noise is None else map(without_noise, partitions, seeds)
        further = (one_hot(labels, n_clusters) for labels in further_starts)
        return as_fit(refit, settle(refit, chain(initial, further), g, noise, max_iter, tol), g, noise, tol)

    return fit_at_best_width(fit_with, points, n_clusters, kernel, init, n_init)


def _dimension(X: Floats, kernel: Kernel, n_clusters: int) -> float:
    """The number of directions in which the images spread: (Σλ)²/Σλ², over the eigenvalues of their scatter.

    Each image is centred and scaled to length 1. Centroids that have merged part again only if m < 1/(1 − 2λ)
    for the largest such λ, with Σλ = 1 (Yu, Cheng and Huang, 2004). So m = 1 + 2/dimension is safe.
    """
    sample = X[probes(len(X), n_clusters)]
    centred = kernel.gram(sample, sample)
    centred -= centred.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    is_apart = centred.diagonal() > 0
    scales = is_apart / np.sqrt(np.where(is_apart, centred.diagonal(), 1.0))
    centred *= scales * scales[:, None]
    return max(float(is_apart.sum() ** 2 / max(np.vdot(centred, centred), 1.0)), 1.0)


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
