"""Semi-NMF (Ding, Li and Jordan, 2010): k-means with its one-hot memberships relaxed to W ≥ 0."""

import math

from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.fit import Fit
from algorithms.core.seeding import Init, starts
from algorithms.factorisation.clusters import factorise
from algorithms.factorisation.least_squares import descend
from algorithms.factorisation.momentum import NO_ROWS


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
    return factorise(
        points,
        starts(points, n_clusters, init, n_init, rng),
        lambda blocks, basis, _: descend(
            blocks, basis, -math.inf, NO_ROWS, NO_ROWS, int(max_iter), float(tol)
        ),
    )
