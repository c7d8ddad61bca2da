"""Convex-NMF (Ding, Li and Jordan, 2010): each basis vector is a non-negative mixture of the points.

It minimises ‖Φ − WMΦ‖² over W, M ≥ 0. That depends on the points' images Φ only through their Gram matrix K,
so any F with FFᵀ = K stands for them.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked, needs_memory
from algorithms.core.fit import Fit, Floats
from algorithms.core.seeding import Init, starts
from algorithms.core.sharing import shared
from algorithms.factorisation.clusters import LeastSquaresTerms, as_fit, inverse_lengths, unit_of
from algorithms.factorisation.least_squares import least_squares
from algorithms.factorisation.starts import by_distance, linear_starts
from algorithms.kernel_methods.gram import Factor, expansion_of, gram_of, peak_bytes
from algorithms.kernel_methods.input_space import Preimage, kernel_for
from algorithms.kernels import KernelLike, Linear


def _peak_bytes(n_points: int, n_features: int, n_clusters: int, options: Mapping[str, Any]) -> float:
    """Beside the Gram matrix or its factor there are up to three arrays of its size."""
    return 4 * peak_bytes(n_points, n_features, n_clusters, {"kernel": "linear", **options, "n_init": 1})


@needs_memory(_peak_bytes)
@checked
def convex_nmf(
    X: ArrayLike,
    n_clusters: Count,
    *,
    kernel: KernelLike = "linear",
    preimage: Preimage = "fixed_point",
    rank: Count | None = None,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-5,
    rng: Rng = None,
) -> Fit:
    """Convex-NMF: minimise ‖Φ − WMΦ‖² over W, M ≥ 0, where Φ holds the points' images under the kernel.

    Parameters
    ----------
    X : array of shape (n_points, n_features)
    n_clusters : int
    kernel, preimage, rank
        As in `kernel_kmeans`, but the kernel is linear by default.
    init, n_init, max_iter, rng
        As in `kmeans`. Each start is a partition by the nearest starting centre. By default, under the
        linear kernel, a third of the starts go by direction instead.
    tol : float
        A fit ends when two steps in a row lower the objective by at most this share.

    Returns
    -------
    Fit
        Memberships are the shares of a point's terms ‖wᵢHᵢ‖, with H = MΦ. Centres are the pre-images of
        membership-weighted means. ``predict`` finds a new point's w with H fixed. A point that no term
        explains has the label -1.

    Examples
    --------
    >>> fit = convex_nmf([[1, 0], [9, 1], [0, 2], [1, 8]], 2, init=[[1, 0], [0, 1]])
    >>> fit.predict([[50, 2], [0, 1]])
    array([0, 1])
    """
    points, generator = as_points(X), np.random.default_rng(rng)
    kernel = kernel_for(points, n_clusters, kernel, narrow=True)
    if isinstance(kernel, Linear):
        begun = linear_starts(points, n_clusters, init, n_init, generator)
    else:
        begun = by_distance(points, starts(points, n_clusters, init, n_init, generator))
    gram = gram_of(points, kernel, rank, generator)
    if isinstance(gram, Factor):
        features = gram.features
    else:
        features = shared(points, ("square root", kernel), lambda: _square_root(gram.values))
    unit, (seeds, partitions, _) = unit_of(features), begun
    factors, outcome, start = least_squares(features / unit, begun, None, max_iter, tol)
    scales = inverse_lengths(factors.H)
    basis = factors.H * scales
    vectors = expansion_of(points, kernel, gram, factors.mixture * scales / unit)
    outcome = outcome._replace(objective=outcome.objective * unit**2)
    terms = LeastSquaresTerms(vectors, basis @ basis.T, seeds[start])
    return as_fit(points, terms, outcome, partitions[start], kernel, preimage)


def _square_root(K: Floats) -> Floats:
    """F with FFᵀ = K to rounding, by a pivoted Cholesky factorisation, which stops at the rank of K."""
    from scipy.linalg.lapack import dpstrf

    # At length 1, a far point's large entries do not drown the others.
    lengths = np.sqrt(np.where(K.diagonal() > 0, K.diagonal(), 1.0))
    lower, pivots, rank, _ = dpstrf((K / lengths / lengths[:, None]).T, lower=True, overwrite_a=True)
    features = np.tril(lower[:, : max(rank, 1)])[np.argsort(pivots)] * lengths[:, None]
    if not np.allclose(np.vecdot(features, features), K.diagonal(), rtol=1e-4, atol=0):
        raise ValueError("convex_nmf needs a kernel whose Gram matrix is positive semi-definite")
    features[np.abs(features) < 1e-100 * lengths[:, None]] = 0  # their products would be slow denormals
    return np.ascontiguousarray(features)
