"""Minimise ‖X − WH‖² over W ≥ 0, and read the result as a clustering.

NMF (Lee and Seung, 1999) also asks for H ≥ 0. Semi-NMF (Ding, Li and Jordan, 2010) leaves H free: it is
k-means with the one-hot memberships relaxed.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.fit import Fit, Floats
from algorithms.core.seeding import Init
from algorithms.factorisation.clusters import (
    LeastSquaresTerms,
    as_fit,
    inverse_lengths,
    require_non_negative,
    unit_of,
)
from algorithms.factorisation.least_squares import least_squares
from algorithms.factorisation.starts import Starts, linear_starts
from algorithms.kernel_methods.gram import Expansion
from algorithms.kernels import Linear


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
    """NMF: minimise ‖X − WH‖² over W, H ≥ 0.

    Parameters
    ----------
    X : array of shape (n_points, n_features)
        No value may be negative.
    n_clusters : int
    init, n_init, max_iter, rng
        As in `kmeans`. Each start is a partition by the nearest starting centre. By default a third of
        the starts go by direction instead.
    tol : float
        A fit ends when two steps in a row lower the objective by at most this share.

    Returns
    -------
    Fit
        Memberships are the shares of a point's terms ‖wᵢHᵢ‖, and centres are membership-weighted means.
        ``predict`` finds a new point's w with H fixed. A point that no term explains has the label -1.

    Examples
    --------
    >>> fit = nmf([[1, 0], [9, 1], [0, 2], [1, 8]], 2, init=[[1, 0], [0, 1]])
    >>> fit.predict([[50, 2], [0, 1]])
    array([0, 1])
    """
    points = as_points(X)
    require_non_negative(points, "nmf")
    return _fit(points, linear_starts(points, n_clusters, init, n_init, rng), 0.0, max_iter, tol)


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

    Parameters
    ----------
    X : array of shape (n_points, n_features)
    n_clusters : int
    init, n_init, max_iter, rng
        As in `kmeans`. Each start is a partition by the nearest starting centre. By default a third of
        the starts go by direction instead.
    tol : float
        A fit ends when two steps in a row lower the objective by at most this share.

    Returns
    -------
    Fit
        Memberships are the shares of a point's terms ‖wᵢHᵢ‖, and centres are membership-weighted means.
        ``predict`` finds a new point's w with H fixed. A point that no term explains has the label -1.

    Examples
    --------
    >>> fit = semi_nmf([[1, 0], [9, 1], [0, 2], [1, 8]], 2, init=[[1, 0], [0, 1]])
    >>> fit.predict([[50, 2], [0, 1]])
    array([0, 1])
    """
    points = as_points(X)
    return _fit(points, linear_starts(points, n_clusters, init, n_init, rng), -math.inf, max_iter, tol)


def _fit(X: Floats, starts: Starts, lowest: float, max_iter: int, tol: float) -> Fit:
    unit, (seeds, partitions, _) = unit_of(X), starts
    factors, outcome, start = least_squares(X / unit, starts, lowest, max_iter, tol)
    basis = factors.H * inverse_lengths(factors.H)
    terms = LeastSquaresTerms(Expansion(Linear(), basis, np.eye(len(basis))), basis @ basis.T, seeds[start])
    return as_fit(
        X, terms, outcome._replace(objective=outcome.objective * unit**2), partitions[start], Linear(), "mean"
    )
