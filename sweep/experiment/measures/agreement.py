"""How well a fit's labels agree with the true classes."""

import math

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, Labels
from sweep.experiment.measures.matching import best_matches


@compiled
def contingency(classes: Labels, n_classes: int, labels: Labels, n_found: int) -> Floats:
    """(n_classes + 2, n_found + 1): how many points of each class have each label.

    The first ``len(classes)`` points are clean, and the last row counts the others, the outliers.
    Column 0 counts noise. Row 0 counts the class -1, which a fit to the clean points may give.
    """
    table = np.zeros((n_classes + 2, n_found + 1))
    for point in range(len(labels)):
        if not -1 <= labels[point] < n_found:
            raise ValueError("each label must be the row of a centre, or -1 for noise")
        if point >= len(classes):
            table[n_classes + 1, labels[point] + 1] += 1
        elif -1 <= classes[point] < n_classes:
            table[classes[point] + 1, labels[point] + 1] += 1
        else:
            raise ValueError("each true class must be the row of a centre, or -1 for noise")
    return table


@compiled
def rand_and_jaccard(table: Floats) -> tuple[float, Floats]:
    """On the clean points: the adjusted Rand index, and each class's best Jaccard match.

    Both are NaN where there is no clean point to judge by.
    """
    n_rows, n_columns = table.shape[0] - 1, table.shape[1]
    class_sizes, cluster_sizes = np.zeros(n_rows), np.zeros(n_columns)
    n_points = both = same_class = same_cluster = 0.0  # the last three count ordered pairs of points
    for i in range(n_rows):
        for j in range(n_columns):
            class_sizes[i] += table[i, j]
            cluster_sizes[j] += table[i, j]
            both += table[i, j] * (table[i, j] - 1)
        n_points += class_sizes[i]
        same_class += class_sizes[i] * (class_sizes[i] - 1)
    for j in range(n_columns):
        same_cluster += cluster_sizes[j] * (cluster_sizes[j] - 1)
    jaccard = np.zeros(n_rows - 1)
    if n_points == 0:
        jaccard[:] = math.nan
        return math.nan, jaccard
    for i in range(1, n_rows):
        for j in range(1, n_columns):
            if table[i, j]:
                either = class_sizes[i] + cluster_sizes[j] - table[i, j]
                jaccard[i - 1] = max(jaccard[i - 1], table[i, j] / either)
    if both == same_class == same_cluster:
        return 1.0, jaccard
    by_chance = same_class * same_cluster / (n_points * (n_points - 1))
    return (both - by_chance) / ((same_class + same_cluster) / 2 - by_chance), jaccard


@compiled
def error_rates(table: Floats, has_classes: bool) -> tuple[float, float, float]:
    """The share of all points in the wrong class, of outliers called noise, and of clean points called noise.

    Clusters are matched to classes one to one for the most agreement, and noise to the outliers.
    A share of no points is NaN.
    """
    n_classes, n_found = table.shape[0] - 2, table.shape[1] - 1
    n_clean = n_outliers = false_alarms = 0.0
    for i in range(n_classes + 1):
        false_alarms += table[i, 0]
        for j in range(n_found + 1):
            n_clean += table[i, j]
    for j in range(n_found + 1):
        n_outliers += table[-1, j]
    n_right = math.nan
    if has_classes:
        costs = np.empty((n_classes, n_found))
        for i in range(n_classes):
            for j in range(n_found):
                costs[i, j] = -table[i + 1, j + 1]
        matches, right = best_matches(costs), np.zeros(n_found)
        for i in range(n_classes):  # of the classes that share a cluster, the largest owns it
            right[matches[i]] = max(right[matches[i]], table[i + 1, matches[i] + 1])
        n_right = table[-1, 0]
        for count in right:
            n_right += count
    n_points = n_clean + n_outliers
    return (n_points - n_right) / n_points, table[-1, 0] / n_outliers, false_alarms / n_clean
