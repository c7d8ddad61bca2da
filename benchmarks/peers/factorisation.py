"""Semi-NMF and Convex-NMF in plain NumPy, by the multiplicative updates of Ding, Li and Jordan (2010).

Each starts from one-hot memberships, runs until its objective is at most ``goal``, and returns that
objective.
"""

import numpy as np

TINY = 1e-100


def parts(matrix):
    positive = np.maximum(matrix, 0)
    return positive, positive - matrix


def semi_nmf(X, members, goal, max_iter):
    W, total = members + 0.2, np.vdot(X, X)
    for _ in range(max_iter):
        moments = W.T @ X
        H = np.linalg.solve(W.T @ W, moments)
        if (objective := total - np.vdot(H, moments)) <= goal:
            break
        (gain, loss), (overlap, opposition) = parts(X @ H.T), parts(H @ H.T)
        W *= np.sqrt((gain + W @ opposition + TINY) / (loss + W @ overlap + TINY))
    return objective


def convex_nmf(times_gram, trace, members, goal, max_iter):
    """For a Gram matrix K with no negative entry; ``times_gram(A)`` is KA."""
    W = members + 0.2
    mixture = W / members.sum(axis=0)
    for _ in range(max_iter):
        products = times_gram(mixture)
        overlap = mixture.T @ products
        W *= np.sqrt(products / (W @ overlap + TINY))
        usage = W.T @ W
        if (objective := trace - 2 * np.vdot(W, products) + np.vdot(usage, overlap)) <= goal:
            break
        mixture *= np.sqrt(times_gram(W) / (products @ usage + TINY))
    return objective
