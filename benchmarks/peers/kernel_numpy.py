"""The kernel methods in NumPy with BLAS. Each takes a Gram matrix and the labels of its starts."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.blas import dger
from scipy.spatial.distance import cdist


def gaussian_gram(X, sigma):
    norms = np.einsum("ij,ij->i", X, X)
    K = X @ X.T
    K -= 0.5 * norms
    K -= 0.5 * norms[:, None]
    K /= sigma**2
    return np.exp(K, out=K)


def nearest_labels(X, starts):
    return [cdist(X, centers, "sqeuclidean").argmin(axis=1) for centers in starts]


def best(runs):
    """The (objective, weights) with the lowest objective. Weights have shape (n, n_clusters)."""
    return min(runs, key=lambda run: run[0])


def centroid_distances(K, diagonal, weights):
    shares = weights / weights.sum(axis=0)
    products = K @ shares
    return diagonal[:, None] - 2 * products + np.einsum("ji,ji->i", shares, products)


def kernel_kmeans(K, labels, k, max_iter=300):
    diagonal, eye = K.diagonal().copy(), np.eye(k)
    for _ in range(max_iter):
        members = eye[labels]
        distances = centroid_distances(K, diagonal, members)
        previous, labels = labels, distances.argmin(axis=1)
        for empty in np.flatnonzero(np.bincount(labels, minlength=k) == 0):
            labels[distances.min(axis=1).argmax()] = empty
        if np.array_equal(labels, previous):
            break
    return np.vdot(members, distances), members


def symnmf(K, labels, k, max_iter=1000, tol=1e-5):
    """The multiplicative update with β = ½, until H changes by less than the share ``tol``."""
    H = np.eye(k)[labels] + 0.2
    H *= np.sqrt(np.linalg.norm(K) / np.vdot(H, H))
    for _ in range(max_iter):
        new = H * (0.5 + 0.5 * np.maximum(K @ H, 0) / (H @ (H.T @ H)))
        np.maximum(new, 1e-100, out=new)  # denormals would slow it
        change = new - H
        H = new
        if np.vdot(change, change) < tol**2 * np.vdot(H, H):
            break
    residual = K - H @ H.T
    return np.vdot(residual, residual), H


def kernel_fuzzy_cmeans(K, weights, tol, max_iter=1000):
    """With m = 2, until the weights u² change by less than the share ``tol``."""
    diagonal = K.diagonal().copy()
    for _ in range(max_iter):
        distances = np.maximum(centroid_distances(K, diagonal, weights), 1e-300)
        u = 1 / distances
        u /= u.sum(axis=1, keepdims=True)
        previous, weights = weights, u * u
        change = weights - previous
        if (np.einsum("ji,ji->i", change, change) / np.einsum("ji,ji->i", weights, weights)).sum() <= tol**2:
            break
    return np.vdot(weights, distances), weights


def preimages(X, weights, sigma):
    """The Gaussian kernel's fixed point for all centroids at once; with no sigma, the weighted means."""
    Z = weights.T @ X / weights.sum(axis=0)[:, None]
    if sigma is None:
        return Z
    with np.errstate(divide="ignore"):
        logs = np.log(weights.T)
    for _ in range(1000):
        exponents = logs - cdist(Z, X, "sqeuclidean") / (2 * sigma**2)
        pull = np.exp(exponents - exponents.max(axis=1, keepdims=True))
        previous, Z = Z, pull @ X / pull.sum(axis=1, keepdims=True)
        if np.abs(Z - previous).max() < 1e-9 * sigma:
            break
    return Z


def peel(K, n_kept, c, slack=0.02):
    """The rows left after trimming the boundary points of covering ellipsoids; K includes the lift."""
    kept = np.arange(len(K))
    while len(kept) > n_kept:
        alpha = _boundary_weights(K, kept, c, slack)
        n_trimmed = min(np.count_nonzero(alpha), len(kept) - n_kept)
        kept = np.sort(kept[np.argsort(-alpha)[n_trimmed:]])
    return kept


def _boundary_weights(K, rows, c, slack):
    """Coordinate ascent with rank-one updates, on a working set that grows by the points farthest out."""
    alpha, explained = np.zeros(len(rows)), np.empty((0, len(rows)))
    while True:
        reach = K[rows, rows] - np.einsum("ij,ij->j", explained, explained)
        boundary, outside = np.flatnonzero(alpha), np.flatnonzero((reach > (1 + slack) * c) & (alpha == 0))
        if not len(outside):
            return alpha
        working = np.concatenate([boundary, outside[np.argsort(-reach[outside])[: 64 + len(boundary)]]])
        part, weights = explained[:, working], alpha[working]
        products = (K[np.ix_(rows[working], rows[working])] - part.T @ part).T
        while True:
            excess = products.diagonal() - c
            violation = np.where(weights > 0, np.abs(excess), excess)
            j = violation.argmax()
            if violation[j] <= 0.5 * slack * c:
                break
            column = products[:, j].copy()
            step = max(1 / c - 1 / column[j], -weights[j])
            weights[j] += step
            dger(-step / (1 + step * column[j]), column, column, a=products, overwrite_a=True)
        alpha[working] = weights
        boundary = np.flatnonzero(alpha)
        block = K[np.ix_(rows[boundary], rows)]
        lower = np.linalg.cholesky(block[:, boundary] + np.diag(1 / alpha[boundary]))
        explained = solve_triangular(lower, block, lower=True, check_finite=False)
