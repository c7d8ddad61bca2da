"""Matching a fit's clusters to the true ones, one to one."""

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, Labels


@compiled
def best_matches(costs: Floats) -> Labels:
    """For each row a column of its own, at the least total cost. A row left without takes its cheapest.

    The Hungarian method by shortest augmenting paths. Unlike SciPy's, compiled code can call it.
    """
    n_rows, n_columns = costs.shape
    # The columns that are lacking cost nothing, and column ``size`` starts each path.
    size = max(n_rows, n_columns)
    owner, previous, reached = np.full(size + 1, -1), np.full(size + 1, -1), np.full(size + 1, 0)
    row_price, price, slack = np.zeros(n_rows), np.zeros(size + 1), np.zeros(size + 1)
    for row in range(n_rows):
        column, owner[size] = size, row
        for j in range(size + 1):
            slack[j], reached[j] = np.inf, 0
        while owner[column] >= 0:
            reached[column], i, nearest = 1, owner[column], -1
            for j in range(size):
                if not reached[j]:
                    reduced = (costs[i, j] if j < n_columns else 0.0) - row_price[i] - price[j]
                    if not reduced >= slack[j]:
                        slack[j], previous[j] = reduced, column
                    if nearest < 0 or slack[j] < slack[nearest]:
                        nearest = j
            step, column = slack[nearest], nearest
            for j in range(size + 1):
                if reached[j]:
                    row_price[owner[j]] += step
                    price[j] -= step
                else:
                    slack[j] -= step
        while column != size:
            owner[column], column = owner[previous[column]], previous[column]
    matches = np.full(n_rows, 0)
    for i in range(n_rows):
        for j in range(n_columns):
            if costs[i, j] < costs[i, matches[i]]:
                matches[i] = j
    for j in range(n_columns):
        if owner[j] >= 0:
            matches[owner[j]] = j
    return matches


@compiled
def match_and_total(costs: Floats) -> tuple[Labels, float]:
    """``best_matches`` and their total cost, to which each column left over adds its least cost."""
    matches, total = best_matches(costs), 0.0
    is_matched = np.full(costs.shape[1], 0)
    for i in range(len(costs)):
        total += costs[i, matches[i]]
        is_matched[matches[i]] = 1
    for j in range(costs.shape[1]):
        if not is_matched[j]:
            least = np.inf
            for i in range(len(costs)):
                least = min(least, costs[i, j])
            total += least
    return matches, total
