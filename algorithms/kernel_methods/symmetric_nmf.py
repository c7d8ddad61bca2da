"""Symmetric non-negative matrix factorisation of a Gram matrix, read as a clustering."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked, needs_memory
from algorithms.core.distances import nearest_centers
from algorithms.core.fit import Fit, Floats
from algorithms.core.seeding import Init, starts
from algorithms.kernel_methods.gram import Gram, gram_of, peak_bytes
from algorithms.kernel_methods.input_space import Preimage, centers_of, nearest_partitions, one_hot
from algorithms.kernel_methods.symmetric_solvers import accelerated, multiplicative
from algorithms.kernels import KernelLike, as_kernel

BACKGROUND = 0.2  # added to a start's one-hot H, since a multiplicative update never leaves 0
NEGLIGIBLE = 1e-6  # of the largest entry of H; the order of smaller entries depends on the solver


@needs_memory(peak_bytes)
@checked
def symnmf(
    X: ArrayLike,
    n_clusters: Count,
    *,
    kernel: KernelLike = "gaussian",
    preimage: Preimage = "fixed_point",
    solver: Literal["accelerated", "multiplicative"] = "accelerated",
    assignment: Literal["soft", "hard"] = "soft",
    rank: Count | None = None,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-5,
    rng: Rng = None,
) -> Fit:
    """Symmetric NMF: minimise ‖K − HHᵀ‖² over H ≥ 0, for the Gram matrix K.

    A centroid weights the points by its column of H. With ``assignment="hard"`` it is the mean of the points
    whose largest entry is in that column, if there are any. Memberships are the normalised rows of H.
    ``rank`` replaces K, in the objective too, by a factor with that many columns.
    A start ends when a step changes H by less than the share ``tol`` ("multiplicative"), or would change HHᵀ
    by about that share of the residual ("accelerated").
    """
    points, kernel, generator = as_points(X), as_kernel(kernel), np.random.default_rng(rng)
    partitions = nearest_partitions(points, starts(points, n_clusters, init, n_init, generator))
    gram = gram_of(points, kernel, rank, generator)
    solve = accelerated if solver == "accelerated" else multiplicative
    initial = scaled_start(gram, one_hot(partitions, n_clusters))
    H, objective, n_iter, converged = solve(gram, initial, int(max_iter), float(tol))

    memberships = _memberships(points, H, centers_of(points, H, kernel, "mean"))
    labels = memberships.argmax(axis=0)
    if assignment == "hard":
        memberships = one_hot(labels, n_clusters)
        H = np.where(memberships.any(axis=1, keepdims=True), memberships, H)
    centers = centers_of(points, H, kernel, preimage)
    return Fit(centers, labels, memberships.T, objective, n_iter, converged)


def scaled_start(gram: Gram, members: Floats) -> Floats:
    """(n_starts, n_clusters, n): Hᵀ for each one-hot partition, with ‖H‖² = ‖K‖."""
    with np.errstate(over="ignore", invalid="ignore"):
        if not 1e-200 < gram.squared_norm < 1e200:
            raise ValueError("the kernel's values are too large or too small to factorise; scale the data")
    H = members + BACKGROUND
    return H * math.sqrt(math.sqrt(gram.squared_norm) / np.vdot(H[0], H[0]))


def _memberships(X: Floats, H: Floats, means: Floats) -> Floats:
    """(n_clusters, n). A point that no column explains goes to the nearest of the columns' means."""
    totals = H.sum(axis=0)
    nearest = one_hot(nearest_centers(X, means)[0], len(H))
    return np.where(totals > NEGLIGIBLE * totals.max(), H / totals, nearest)
