"""Symmetric non-negative matrix factorisation of a Gram matrix, read as a clustering."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked, needs_memory
from algorithms.core.distances import nearest_centers
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.seeding import Init, starts
from algorithms.kernel_methods.gram import Expansion, Gram, expansion_of, gram_of, peak_bytes
from algorithms.kernel_methods.input_space import (
    Preimage,
    centers_of,
    nearest_partitions,
    one_hot,
    weighted_means,
)
from algorithms.kernel_methods.nonnegative import nonnegative_coefficients
from algorithms.kernel_methods.symmetric_solvers import accelerated, are_distinct, multiplicative
from algorithms.kernel_methods.widths import fit_at_best_width
from algorithms.kernels import Kernel, KernelLike

BACKGROUND = 0.2  # added to a start's one-hot H, since a multiplicative update never leaves 0
# Partitions are one start if they disagree on fewer pairs than this many times the smallest cluster holds.
# A centre in the wrong group changes 2.5 times as many.
ALIKE = 2.0
NEGLIGIBLE = 1e-6  # of the largest entry of H; the order of smaller entries depends on the solver


@dataclass(frozen=True, eq=False)
class _Columns:
    """The columns of H, in the forms that judge a point."""

    vectors: Expansion  # Σⱼ Hⱼᵢ Φ(xⱼ)
    overlaps: Floats  # HᵀH
    largest_entry: float
    means: Floats

    def memberships(self, X: Floats, products: Floats) -> Floats:
        """(n_clusters, n). A point that no column explains goes to the nearest of the columns' means."""
        rows = nonnegative_coefficients(self.overlaps, products)
        is_unexplained = rows.sum(axis=0) <= NEGLIGIBLE * self.largest_entry
        if is_unexplained.any():
            rows[:, is_unexplained] = one_hot(nearest_centers(X[is_unexplained], self.means)[0], len(rows))
        return np.asarray(rows / rows.sum(axis=0))

    def labels(self, X: Floats) -> Labels:
        return np.asarray(self.memberships(X, self.vectors.products(X)).argmax(axis=0))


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

    Parameters
    ----------
    X : array of shape (n_points, n_features)
    n_clusters : int
    kernel : str, Kernel or function
        "gaussian", "linear", "polynomial", a kernel from `algorithms.kernels`, or your own ``kernel(X, Y)``.
    preimage : "fixed_point" or "mean"
        A centre is the point whose image is nearest to the centroid, or else the weighted mean of the points.
    solver : "accelerated" or "multiplicative"
        Least-squares steps with momentum, or the update of Ding, He and Simon (2005).
    assignment : "soft" or "hard"
        A centroid weights the points by its column of H, or else is the mean of the points with its label.
    rank : int or None
        Approximate the Gram matrix by a factor with this many columns, for a sample too large to hold it.
    init, n_init, max_iter, rng
        As in `kmeans`.
    tol : float
        A start ends when a step changes H by less than this share ("multiplicative"), or would change HHᵀ by
        about this share of the residual ("accelerated").

    Returns
    -------
    Fit
        A point's memberships, and so its label and ``predict``, come from the row h ≥ 0 for which Hh best
        fits its affinities to the data. At an optimum, that is its own row of H.

    Examples
    --------
    >>> fit = symnmf([[0, 0], [0, 1], [1, 0], [9, 9], [9, 8], [8, 9]], 2, init=[[0, 0], [9, 9]])
    >>> fit.predict([[1, 1], [8, 8]])
    array([0, 1])
    """
    points, generator = as_points(X), np.random.default_rng(rng)
    partitions = nearest_partitions(points, starts(points, n_clusters, init, n_init, generator))

    def fit_with(kernel: Kernel, further_starts: list[Labels]) -> Fit:
        gram = gram_of(points, kernel, rank, generator)
        members = one_hot(np.vstack([partitions, *further_starts]), n_clusters)
        if solver == "accelerated":
            kept = are_distinct(members, ALIKE)
            kept[:2] = True  # the solver searches beyond its starts only if it has several
            members = members[kept]
        solve = accelerated if solver == "accelerated" else multiplicative
        H, objective, n_iter, converged = solve(gram, scaled_start(gram, members), int(max_iter), float(tol))

        columns = _Columns(expansion_of(points, kernel, gram, H), H @ H.T, H.max(), weighted_means(points, H))
        memberships = columns.memberships(points, gram.times(H))
        labels = memberships.argmax(axis=0)
        if assignment == "hard":
            memberships = one_hot(labels, n_clusters)
            H = np.where(memberships.any(axis=1, keepdims=True), memberships, H)
        centers = centers_of(points, H, kernel, preimage)
        return Fit(centers, labels, memberships.T, objective, n_iter, converged, rule=columns.labels)

    return fit_at_best_width(fit_with, points, n_clusters, kernel, init, n_init, narrow=True)


def scaled_start(gram: Gram, members: Floats) -> Floats:
    """(n_starts, n_clusters, n): Hᵀ for each one-hot partition, with ‖H‖² = ‖K‖."""
    with np.errstate(over="ignore", invalid="ignore"):
        if not 1e-200 < gram.squared_norm < 1e200:
            raise ValueError("the kernel's values are too large or too small to factorise; scale the data")
    H = members + BACKGROUND
    return H * math.sqrt(math.sqrt(gram.squared_norm) / np.vdot(H[0], H[0]))
