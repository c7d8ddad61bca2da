"""The loops that fill a Gram matrix."""

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import distances_to, transposed
from algorithms.core.elementary import exp
from algorithms.core.fit import Floats
from algorithms.core.pairwise import distances_by_product, is_wide, pairwise_distances
from algorithms.core.threads import over_rows

FEW_FEATURES = 16  # up to here, differences beat a matrix product and cost about as much as a copy
SHARED_POINTS = 1024  # up to here, distances are worth keeping beside a Gram matrix
EXP_WORK = 12  # multiply-adds in one exponential


def gaussian_gram(X: Floats, Y: Floats, rate: float) -> Floats:
    """exp(−rate·‖x − y‖²), (len(X), len(Y))."""
    if X.shape[1] <= FEW_FEATURES:
        values, columns = np.empty((len(X), len(Y))), transposed(Y)
        work = values.size * (X.shape[1] + EXP_WORK)
        over_rows(lambda a, b: _fill_gaussian(X[a:b], columns, rate, values[a:b]), len(X), work)
        return values
    if X is Y and (len(X) <= SHARED_POINTS or is_wide(X)):
        values = pairwise_distances(X).copy()
    else:
        values = distances_by_product(X, Y)
    over_rows(lambda a, b: _decay(values[a:b].reshape(-1), rate), len(X), values.size * EXP_WORK)
    return values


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
