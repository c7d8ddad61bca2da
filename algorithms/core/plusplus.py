"""Greedy k-means++ (Arthur and Vassilvitskii, 2007).

Each step draws a few rows with probability ∝ d, the squared distance to the nearest centre so far, and keeps
the one that lowers Σd most.
"""

import math

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import distances_to, transposed
from algorithms.core.fit import Floats, Labels


def plusplus(X: Floats, n_clusters: int, n_starts: int, generator: np.random.Generator) -> Floats:
    """(n_starts, n_clusters, n_features) rows of X, which must have ``n_clusters`` distinct ones."""
    draws = generator.random((n_starts, n_clusters, 2 + int(math.log(n_clusters))))
    return X[_choose_rows(X, draws)]


@compiled
def _choose_rows(X: Floats, draws: Floats) -> Labels:
    n, columns = len(X), transposed(X)
    rows = np.empty(draws.shape[:2], np.int64)
    nearest, cumulative, best, trial = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for start in range(len(draws)):
        rows[start, 0] = int(draws[start, 0, 0] * n)
        distances_to(columns, X[rows[start, 0]], nearest)
        for i in range(1, draws.shape[1]):
            total, lowest = 0.0, np.inf
            for j in range(n):
                total += nearest[j]
                cumulative[j] = total
            for draw in draws[start, i]:
                candidate, potential = 0, 0.0
                for j in range(n - 1):  # a vectorised count beats bisection's mispredicted branches
                    candidate += cumulative[j] <= draw * total
                distances_to(columns, X[candidate], trial)
                for j in range(n):
                    potential += min(trial[j], nearest[j])
                if potential <= lowest:
                    best, trial, rows[start, i], lowest = trial, best, candidate, potential
            for j in range(n):
                nearest[j] = min(nearest[j], best[j])
    return rows
