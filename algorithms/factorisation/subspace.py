"""The leading right singular vectors of a matrix."""

import numpy as np
from scipy.linalg import eigh, qr

from algorithms.core.fit import Floats
from algorithms.core.pairwise import products
from algorithms.core.threads import matmul, over_rows
from algorithms.factorisation.blocks import multiply_block
from algorithms.kernel_methods.small_matrices import inner_products

CHUNK = 64  # rows of X that stay in the cache
SPARE = 8  # directions that the iterative method follows beyond those wanted
MOST_BLOCKS = 10
SETTLED = 0.005  # the share by which a further block must raise the sum of squares
EXACT_UP_TO = 12  # times the directions followed: a smaller matrix is decomposed whole, in about that time


def projection(X: Floats, count: int) -> tuple[Floats, Floats]:
    """Up to ``count`` orthonormal axes along which the rows' squares sum highest, and the rows' coordinates.

    Their shapes are (n_axes, n_features) and (n_points, n_axes). They are exact if X is short or narrow.
    Otherwise they come from a block Krylov space (Musco and Musco, 2015), which finds a direction that stands
    out accurately, and one among many of like size only roughly.
    """
    if min(X.shape) > max(EXACT_UP_TO * (count + SPARE), 200):
        return _by_krylov(np.ascontiguousarray(X), count)
    if len(X) >= X.shape[1]:
        columns = X.T
        axes = _leading_eigenvectors(products(columns, columns), count)
    else:
        axes = _orthonormal(matmul(_leading_eigenvectors(products(X, X), count), X))
    return axes, matmul(X, axes.T)


def _by_krylov(X: Floats, count: int) -> tuple[Floats, Floats]:
    """The best directions in the span of ΩX, ΩX(XᵀX), ΩX(XᵀX)², and so on, for a fixed random Ω."""
    block = np.random.default_rng(0).normal(size=(count + SPARE, len(X)))
    axes, coordinates, captured = np.empty((0, X.shape[1])), np.empty((0, len(X))), 0.0
    for _ in range(MOST_BLOCKS):
        new = _orthonormal(np.vstack([axes, _combinations(block, X)]))[len(axes) :]
        block = inner_products(new, X)
        axes, coordinates = np.vstack([axes, new]), np.vstack([coordinates, block])
        scatter = products(coordinates, coordinates)
        vectors = _leading_eigenvectors(scatter, count)
        before, captured = captured, float(np.vdot(vectors, vectors @ scatter))
        if captured <= (1 + SETTLED) * before:
            break
    return vectors @ axes, matmul(coordinates.T, vectors.T)


def _combinations(weights: Floats, X: Floats) -> Floats:
    """weights · X. With few rows of weights BLAS takes twice as long, since it repacks X."""

    def over(begin: int, end: int) -> Floats:
        total, part = np.zeros((2, len(weights), X.shape[1]))
        for first in range(begin, end, CHUNK):
            rows = slice(first, min(first + CHUNK, end))
            multiply_block(weights[:, rows].copy(), X[rows], part)
            total += part
        return total

    return np.asarray(np.sum(over_rows(over, len(X), len(weights) * X.size / 8), axis=0))


def _leading_eigenvectors(symmetric: Floats, count: int) -> Floats:
    """As rows, the largest first."""
    wanted = max(len(symmetric) - count, 0), len(symmetric) - 1
    return np.ascontiguousarray(eigh(symmetric, subset_by_index=wanted, check_finite=False)[1].T[::-1])


def _orthonormal(rows: Floats) -> Floats:
    return np.ascontiguousarray(qr(rows.T, mode="economic", check_finite=False)[0].T)
