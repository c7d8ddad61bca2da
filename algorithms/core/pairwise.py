"""Squared distances by one matrix product, which in many features is far quicker than differences."""

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import squared_distance
from algorithms.core.fit import Floats
from algorithms.core.sharing import shared
from algorithms.core.threads import in_parallel, matmul, over_rows

BAND = 512  # rows of a symmetric product that are computed at a time


def is_wide(X: Floats) -> bool:
    """Whether all distances by one product cost less than the few hundred rows of them that starts read."""
    return X.shape[1] >= max(len(X), 256) and len(X) <= 2048


def pairwise_distances(X: Floats) -> Floats:
    """(n, n), squared. The result may be shared, and must not be written to."""
    return shared(X, "pairwise distances", lambda: distances_by_product(X, X))


def products(X: Floats, Y: Floats) -> Floats:
    """XYᵀ. If Y is X, half of it is computed and mirrored."""
    if X is not Y:
        return matmul(X, Y.T)
    values = np.empty((len(X), len(X)))

    def fill_band(begin: int) -> None:
        band = slice(begin, begin + BAND)
        np.matmul(X[band], X[band].T, out=values[band, band])
        np.matmul(X[band], X[:begin].T, out=values[band, :begin])
        values[:begin, band] = values[band, :begin].T

    in_parallel(fill_band, range(0, len(X), BAND)[::-1], len(X) * X.size / 16)
    return values


def distances_by_product(X: Floats, Y: Floats) -> Floats:
    origin = np.median(Y[:: len(Y) // 32 + 1], axis=0)
    A = X - origin
    B = A if Y is X else Y - origin
    values, a_norms, b_norms = products(A, B), np.vecdot(A, A), np.vecdot(B, B)
    over_rows(lambda a, b: _expand(values[a:b], a_norms[a:b], b_norms, X[a:b], Y), len(X), 4 * values.size)
    return values


@compiled(fastmath=False)  # the order of the sum keeps the result symmetric
def _expand(values: Floats, x_norms: Floats, y_norms: Floats, X: Floats, Y: Floats) -> None:
    """Turn xᵀy into ‖x‖² + ‖y‖² − 2xᵀy, and go back to differences where that cancels three digits."""
    for i in range(len(X)):
        row, norm = values[i], x_norms[i]
        for j in range(len(Y)):
            row[j] = (norm + y_norms[j]) - 2 * row[j]
        for j in range(len(Y)):
            if row[j] < 1e-3 * (norm + y_norms[j]):
                row[j] = squared_distance(X, i, Y, j)
