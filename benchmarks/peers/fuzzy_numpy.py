"""Plain NumPy versions of the fuzzy shapes (m = 2) and of M-clustering, for a set number of iterations.

Arrays hold a cluster or a feature to a row, which is NumPy's fastest layout here, and products go to BLAS.
"""

import numpy as np

from algorithms.core.radius import cluster_radius


def _weights(distances):
    closeness = 1 / np.maximum(distances, 1e-300)
    closeness /= closeness.sum(axis=0)
    return np.square(closeness, out=closeness)


def _to_centers(columns, centers):
    distances = -2 * centers @ columns
    distances += np.einsum("fj,fj->j", columns, columns)
    distances += np.einsum("if,if->i", centers, centers)[:, None]
    return np.maximum(distances, 0, out=distances)


def _means(features, weights):
    return weights @ features.T / weights.sum(axis=1, keepdims=True)


def _scatter(features, weights):
    offsets = features - _means(features, weights)[:, :, None]
    return offsets, (offsets * weights[:, None]) @ offsets.mT


def _squared_norms(vectors):
    return np.einsum("ifj,ifj->ij", vectors, vectors)


def gustafson_kessel(columns):
    def refit(weights):
        offsets, scatter = _scatter(columns, weights)
        lower = np.linalg.cholesky(scatter)
        unit = lower.diagonal(axis1=1, axis2=2).prod(axis=1) ** (1 / len(columns))
        return _squared_norms((np.linalg.inv(lower) * unit[:, None, None]) @ offsets)

    return refit


def adaptive_volumes(columns):
    def refit(weights):
        distances = _to_centers(columns, _means(columns, weights))
        sizes = np.sqrt(np.vecdot(weights, distances))
        distances *= (sizes.mean() / sizes)[:, None]
        return distances

    return refit


def fuzzy_varieties(columns):
    def refit(weights):
        offsets, scatter = _scatter(columns, weights)
        return _squared_norms(np.linalg.eigh(scatter).eigenvectors.mT[:, :-1] @ offsets)

    return refit


def spherical_shells(columns):
    features = np.vstack([columns, np.ones(columns.shape[1]), np.square(columns).sum(axis=0)])
    p = len(features)
    products = (features[:, None] * features).reshape(p * p, -1).T

    def refit(weights):
        scatter = (weights @ products).reshape(-1, p, p)
        coefficients = np.linalg.solve(scatter[:, :-1, :-1], scatter[:, :-1, -1:])[:, :, 0]
        return np.square(coefficients @ features[:-1] - features[-1])

    return refit


def quadric_shells(columns):
    x, y = columns
    features = np.array([x, y, np.ones(len(x)), x * x, np.sqrt(2) * x * y, y * y])
    products = (features[:, None] * features).reshape(36, -1).T

    def refit(weights):
        scatter = (weights @ products).reshape(-1, 6, 6)
        linear = np.linalg.solve(scatter[:, :3, :3], scatter[:, :3, 3:])
        quadratic = np.linalg.eigh(scatter[:, 3:, 3:] - scatter[:, 3:, :3] @ linear).eigenvectors[:, :, :1]
        return np.square(np.hstack([-linear @ quadratic, quadratic])[:, :, 0] @ features)

    return refit


def shape_objective(shape, X, centers, n_iter):
    """The objective after ``n_iter`` steps, with the test for convergence that any loop needs."""
    columns = X.T.copy()
    refit, weights = shape(columns), _weights(_to_centers(columns, centers))
    for _ in range(n_iter):
        old, weights = weights, _weights(refit(weights))
        if np.linalg.norm(weights - old) == 0:
            break
    distances = refit(weights)
    return np.vdot(_weights(distances), distances)


def context_clustering(X, centers, context, n_iter):
    columns = X.T.copy()
    for _ in range(n_iter):
        old, centers = centers, _means(columns, _weights(_to_centers(columns, centers)) * context)
        if np.linalg.norm(centers - old) == 0:
            break
    return centers


def bisquare_clustering(X, centers, n_iter):
    columns, threshold = X.T.copy(), 4.685 * 2 / 3 * cluster_radius(X, len(centers))
    for _ in range(n_iter):
        distances = _to_centers(columns, centers)
        nearest = distances.min(axis=0)
        weights = np.square(np.maximum(1 - nearest / threshold**2, 0))
        old, centers = centers, _means(columns, (distances == nearest) * weights)
        if np.linalg.norm(centers - old) == 0:
            break
    return centers
