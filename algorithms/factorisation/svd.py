"""k-means on a truncated singular value decomposition (Drineas and others, 2004).

It minimises Σⱼ minᵢ ‖Vᵀ(xⱼ − vᵢ)‖², where V holds the leading principal directions.
"""

import numpy as np
from numpy.typing import ArrayLike

from algorithms.centroid.lloyd import kmeans
from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.distances import cluster_means
from algorithms.core.fit import Fit
from algorithms.core.scatter import leading_directions
from algorithms.core.seeding import Init, require_distinct, starts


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

    ``n_directions`` defaults to ``n_clusters``. Centres are the clusters' means in all features, and
    ``objective`` is that of k-means on the projected points.
    """
    points = as_points(X)
    mean = np.empty((1, points.shape[1]))
    cluster_means(points, np.zeros(len(points), np.int64), mean)
    centred = points - mean
    directions = leading_directions(centred, n_directions or n_clusters)
    projected = centred @ directions
    if isinstance(init, str):
        require_distinct(points, n_clusters)
    else:
        init = (starts(points, n_clusters, init, 1, rng)[0] - mean) @ directions
    require_distinct(projected, n_clusters, f" on {directions.shape[1]} singular directions")
    fit = kmeans(projected, n_clusters, init=init, n_init=n_init, max_iter=max_iter, tol=tol, rng=rng)
    centers = mean + fit.centers @ directions.T
    cluster_means(points, np.asarray(fit.labels), centers)
    return Fit(centers, fit.labels, objective=fit.objective, n_iter=fit.n_iter, converged=fit.converged)
