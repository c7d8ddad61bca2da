"""Matching a fit's clusters to the true ones, by their centres and by their members."""

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, Labels


@compiled
def best_matches(costs: Floats) -> Labels:
    """For each row a column of its own, at the least total cost. A row left without takes its cheapest.

    The Hungarian method by shortest augmenting paths, here so that measuring is one compiled call.
    """
    n_rows, n_columns = costs.shape
    size = max(
        n_rows, n_columns
    )  # the columns that are lacking cost nothing; column ``size`` starts each path
    owner, previous = np.full(size + 1, -1), np.full(size + 1, -1)
    row_price, price = np.zeros(n_rows), np.zeros(size + 1)
    for row in range(n_rows):
        column, owner[size] = size, row
        slack, reached = np.full(size + 1, np.inf), np.full(size + 1, 0)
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
def agreement(classes: Labels, n_classes: int, labels: Labels, n_found: int) -> tuple[float, Floats]:
    """The adjusted Rand index and each class's best Jaccard match, over the first ``len(classes)`` points."""
    table = np.zeros((n_classes + 1, n_found + 1))  # row and column 0 count the label -1
    class_sizes, cluster_sizes = np.zeros(n_classes + 1), np.zeros(n_found + 1)
    for point in range(len(classes)):
        i, j = classes[point] + 1, labels[point] + 1
        if not (0 <= i <= n_classes and 0 <= j <= n_found):
            raise ValueError("each label must be the row of a centre, or -1 for noise")
        table[i, j] += 1
    both = same_class = same_cluster = 0.0  # ordered pairs of points
    for i in range(n_classes + 1):
        for j in range(n_found + 1):
            class_sizes[i] += table[i, j]
            cluster_sizes[j] += table[i, j]
            both += table[i, j] * (table[i, j] - 1)
        same_class += class_sizes[i] * (class_sizes[i] - 1)
    for j in range(n_found + 1):
        same_cluster += cluster_sizes[j] * (cluster_sizes[j] - 1)
    jaccard = np.zeros(n_classes)
    for i in range(1, n_classes + 1):
        for j in range(1, n_found + 1):
            if table[i, j]:
                either = class_sizes[i] + cluster_sizes[j] - table[i, j]
                jaccard[i - 1] = max(jaccard[i - 1], table[i, j] / either)
    if both == same_class == same_cluster:
        return 1.0, jaccard
    by_chance = same_class * same_cluster / (len(classes) * (len(classes) - 1.0))
    return (both - by_chance) / ((same_class + same_cluster) / 2 - by_chance), jaccard
