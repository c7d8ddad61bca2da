"""The robust relatives of k-means in plain NumPy, from one start.

Each returns its centres and objective. Distances and sums go through BLAS. No empty cluster is reseeded.
"""

import numpy as np

from algorithms.core.radius import cluster_radius


def squared_distances(X, norms, centers):
    distances = X @ (-2 * centers.T)
    distances += np.square(centers).sum(axis=1)
    distances += norms[:, None]
    return distances


def weighted_sums(X, labels, weights, n_clusters):
    members = np.zeros((n_clusters, len(X)))
    members[labels, np.arange(len(X))] = weights
    return members @ X, np.bincount(labels, weights, n_clusters)


def concentrate(X, centers, n_kept, max_iter):
    norms, previous = np.vecdot(X, X), None
    for step in range(max_iter + 1):
        scores = X @ (-2 * centers.T)
        scores += np.square(centers).sum(axis=1)
        labels = scores.argmin(axis=1)
        nearest = scores[np.arange(len(X)), labels] + norms
        kept = nearest <= np.partition(nearest, n_kept - 1)[n_kept - 1]
        state = np.where(kept, labels, -1)
        if step == max_iter or np.array_equal(state, previous):
            break
        sums, sizes = weighted_sums(X, labels, kept, len(centers))
        centers, previous = sums / sizes[:, None], state
    return centers, nearest[kept].sum(), state


def trimmed_kmeans(X, centers, trim=0.2, max_iter=300):
    return concentrate(X, centers, int(len(X) * (1 - trim) + 1e-9), max_iter)[:2]


def spatial_medians(X, centers, max_iter=1000, tol=1e-8):
    """Weiszfeld's steps, which skip a point that lies on its centre."""
    norms, rows, move = np.vecdot(X, X), np.arange(len(X)), np.inf
    for _ in range(max_iter + 1):
        squares = squared_distances(X, norms, centers)
        labels = squares.argmin(axis=1)
        distances = np.sqrt(np.maximum(squares[rows, labels], 0))
        if move <= tol * distances.mean():
            break
        weights = np.divide(1, distances, out=np.zeros(len(X)), where=distances > 1e-5)
        sums, mass = weighted_sums(X, labels, weights, len(centers))
        moved = np.divide(sums, mass[:, None], out=centers.copy(), where=mass[:, None] > 0)
        centers, move = moved, np.linalg.norm(moved - centers, axis=1).max()
    return centers, distances.sum()


def maximal_density(X, centers, max_iter=300, tol=1e-8):
    unit, power = cluster_radius(X, len(centers)) ** 2, min(1, X.shape[1] / 4)
    variances, norms, rows, previous = np.full(len(centers), unit / 2), np.vecdot(X, X), np.arange(len(X)), 0
    for _ in range(max_iter + 1):
        exponents = squared_distances(X, norms, centers)
        exponents *= -0.5 / variances
        exponents -= 0.5 * power * np.log(variances)
        labels = exponents.argmax(axis=1)
        weights = np.exp(exponents[rows, labels])
        density = weights.sum()
        if density - previous <= tol * density:
            break
        sums, mass = weighted_sums(X, labels, weights, len(centers))
        centers, previous = sums / mass[:, None], density
        spread = np.bincount(labels, weights * norms, len(centers)) / mass - np.vecdot(centers, centers)
        variances = np.maximum(spread / power, unit / 3)
    return centers, -density
