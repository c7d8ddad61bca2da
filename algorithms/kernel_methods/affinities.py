"""The loops that fill a Gram matrix."""

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import distances_to, squared_distance, transposed
from algorithms.core.elementary import exp
from algorithms.core.fit import Floats
from algorithms.core.sharing import shared
from algorithms.core.threads import in_parallel, matmul, over_rows

FEW_FEATURES = 16  # up to here, differences beat a matrix product and cost about as much as a copy
SHARED_POINTS = 1024  # up to here, distances are worth keeping beside a Gram matrix
BAND = 512  # rows of a symmetric product that are computed at a time
EXP_WORK = 12  # multiply-adds in one exponential


def gaussian_gram(X: Floats, Y: Floats, rate: float) -> Floats:
    """exp(−rate·‖x − y‖²), (len(X), len(Y))."""
    if X.shape[1] <= FEW_FEATURES:
        values, columns = np.empty((len(X), len(Y))), transposed(Y)
        work = values.size * (X.shape[1] + EXP_WORK)
        over_rows(lambda a, b: _fill_gaussian(X[a:b], columns, rate, values[a:b]), len(X), work)
        return values
    if X is Y and len(X) <= SHARED_POINTS:
        values = shared(X, "pairwise distances", lambda: _distances_by_product(X, X)).copy()
    else:
        values = _distances_by_product(X, Y)
    over_rows(lambda a, b: _decay(values[a:b].reshape(-1), rate), len(X), values.size * EXP_WORK)
    return values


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


def _distances_by_product(X: Floats, Y: Floats) -> Floats:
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


@compiled
def _fill_gaussian(X: Floats, columns: Floats, rate: float, out: Floats) -> None:
    for i in range(len(X)):
        distances_to(columns, X[i], out[i])
        _decay(out[i], rate)


@compiled(inline="always")
def _decay(distances: Floats, rate: float) -> None:
    for j in range(len(distances)):
        distances[j] = exp(-rate * distances[j])


@compiled
def raise_to_power(values: Floats, coef0: float, degree: int) -> bool:
    """Turn each v into (v + coef0)^degree. Says whether all values are finite."""
    base, overflows = np.empty(values.shape[1]), 0
    for i in range(len(values)):
        row = values[i]
        for j in range(len(row)):
            base[j] = row[j] = row[j] + coef0
        for _ in range(degree - 1):
            for j in range(len(row)):
                row[j] *= base[j]
        for j in range(len(row)):
            overflows += not abs(row[j]) < np.inf
    return overflows == 0
