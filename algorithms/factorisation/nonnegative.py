"""Minimise ‖X − WH‖² over W ≥ 0, and read the result as a clustering.

NMF (Lee and Seung, 1999) also asks for H ≥ 0. Semi-NMF (Ding, Li and Jordan, 2010) leaves H free: it is
k-means with the one-hot memberships relaxed.
"""

import math

from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.fit import Fit, Floats
from algorithms.core.seeding import Init, starts
from algorithms.factorisation.clusters import factorise, require_non_negative
from algorithms.factorisation.least_squares import descend
from algorithms.factorisation.momentum import NO_ROWS


@checked
def nmf(
    X: ArrayLike,
    n_clusters: Count,
    *,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-6,
    rng: Rng = None,
) -> Fit:
    """NMF: minimise ‖X − WH‖² over W, H ≥ 0. Needs non-negative data.

    Centres are membership-weighted means. A start ends when the objective falls by at most the share ``tol``.
    """
    points = as_points(X)
    require_non_negative(points, "nmf")
    return _fit(points, starts(points, n_clusters, init, n_init, rng), 0.0, max_iter, tol)


@checked
def semi_nmf(
    X: ArrayLike,
    n_clusters: Count,
    *,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-6,
    rng: Rng = None,
) -> Fit:
    """Semi-NMF: minimise ‖X − WH‖² over W ≥ 0, for data of any sign.

    Centres are membership-weighted means. A start ends when the objective falls by at most the share ``tol``.
    """
    points = as_points(X)
    return _fit(points, starts(points, n_clusters, init, n_init, rng), -math.inf, max_iter, tol)


def _fit(X: Floats, seeds: Floats, lowest: float, max_iter: int, tol: float) -> Fit:
    settings = lowest, NO_ROWS, NO_ROWS, int(max_iter), float(tol)
    return factorise(X, seeds, lambda blocks, basis, _: descend(blocks, basis, *settings))
