"""k-means on a truncated singular value decomposition (Drineas and others, 2004).

It minimises Σⱼ minᵢ ‖Vᵀ(xⱼ − vᵢ)‖², where V holds the leading principal directions.
"""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from algorithms.centroid.lloyd import kmeans
from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.distances import cluster_means, nearest_centers
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.seeding import Init, require_distinct, starts
from algorithms.core.threads import matmul
from algorithms.factorisation.subspace import projection


@checked
def svd_kmeans(
    X: ArrayLike,
    n_clusters: Count,
    *,
    n_directions: Count | None = None,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 300,
    tol: NonNegative = 0.0,
    rng: Rng = None,
) -> Fit:
    """k-means on the leading singular directions of the centred data.

    Parameters
    ----------
    X : array of shape (n_points, n_features)
    n_clusters : int
    n_directions : int or None
        How many directions are kept. None means ``n_clusters``.
    init, n_init, max_iter, tol, rng
        As in `kmeans`.

    Returns
    -------
    Fit
        Centres are the clusters' means in all features. ``objective`` and ``predict`` are those of k-means on
        the projected points.

    Examples
    --------
    >>> fit = svd_kmeans([[8, 0], [9, 1], [0, 2], [1, 3]], 2, init=[[8, 0], [0, 2]])
    >>> fit.predict([[50, 2], [0, 1]])
    array([0, 1])
    """
    points = as_points(X)
    mean = np.empty((1, points.shape[1]))
    cluster_means(points, np.zeros(len(points), np.int64), mean)
    axes, projected = projection(points - mean, n_directions or n_clusters)
    if isinstance(init, str):
        require_distinct(points, n_clusters)
    else:
        init = (starts(points, n_clusters, init, 1, rng)[0] - mean) @ axes.T
    require_distinct(projected, n_clusters, f" on {len(axes)} singular directions")
    fit = kmeans(projected, n_clusters, init=init, n_init=n_init, max_iter=max_iter, tol=tol, rng=rng)
    centers = mean + fit.centers @ axes
    cluster_means(points, np.asarray(fit.labels), centers)
    rule = partial(_nearest_projected, mean, axes, fit.centers)
    return Fit(centers, fit.labels, None, fit.objective, fit.n_iter, fit.converged, rule=rule)


def _nearest_projected(mean: Floats, axes: Floats, centers: Floats, X: Floats) -> Labels:
    return nearest_centers(matmul(X - mean, axes.T), centers)[0]
