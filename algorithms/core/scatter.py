"""Decompositions of a scatter matrix: its Cholesky factor and its leading directions."""

import math

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats


@compiled
def cholesky(lower: Floats, floors: Floats) -> float:
    """Turn the lower triangle of a covariance C into L with LLᵀ = C, and return log det C.

    L[f, f]² is the variance of feature f given the earlier ones, and is raised to at least ``floors[f]``.
    """
    log_det = 0.0
    for f in range(len(floors)):
        for g in range(f + 1):
            rest = lower[f, g]
            for h in range(g):
                rest -= lower[f, h] * lower[g, h]
            lower[f, g] = rest / lower[g, g] if g < f else math.sqrt(max(rest, floors[f]))
        log_det += 2 * math.log(lower[f, f])
    return log_det


def leading_directions(centred: Floats, count: int) -> Floats:
    """(n_features, at most ``count``), orthonormal."""
    if centred.shape[1] > len(centred):
        return np.linalg.svd(centred, full_matrices=False).Vh[:count].T
    return np.linalg.eigh(centred.T @ centred).eigenvectors[:, -count:]
