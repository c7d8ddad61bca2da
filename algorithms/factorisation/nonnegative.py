"""Non-negative matrix factorisation (Lee and Seung, 1999), read as a clustering."""

from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.fit import Fit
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
    return factorise(
        points,
        starts(points, n_clusters, init, n_init, rng),
        lambda blocks, basis, _: descend(blocks, basis, 0.0, NO_ROWS, NO_ROWS, int(max_iter), float(tol)),
    )
