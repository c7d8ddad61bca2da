"""How far a fit is from the truth."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from algorithms.core.compiled import compiled
from algorithms.core.distances import assign_nearest, squared_distances, transposed
from algorithms.core.fit import Fit, Floats, Labels, RegressionFit
from sweep.data.dataset import Dataset

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Truth:
    """``parameters`` are centres or coefficients: the dataset's own, or a fit's to the clean points."""

    clean: Dataset
    parameters: Floats
    labels: Labels | None

    @cached_property
    def columns(self) -> Floats:
        return transposed(self.clean.X)

    @cached_property
    def classes(self) -> Labels:
        return _labels(self.labels, self.parameters, self.columns)

    @cached_property
    def bias_limit(self) -> float:
        X, outlines = self.clean.X, self.clean.outlines
        if self.clean.y is not None:
            return math.hypot(*self.parameters) / 2
        if len(self.parameters) == 1:
            return math.sqrt(X.var(axis=0).sum())
        if outlines is None:
            gaps = squared_distances(self.parameters, self.parameters)
        else:
            gaps = np.array(
                [[squared_distances(a, b).min(axis=1).mean() for b in outlines] for a in outlines]
            )
        np.fill_diagonal(gaps, np.inf)
        return math.sqrt(gaps.min()) / 2


def measure_regression(fit: RegressionFit, truth: Truth) -> Row:
    return {"bias": math.dist(fit.coef, truth.parameters), "coef": fit.coef, "true_coef": truth.parameters}


def measure_clustering(fit: Fit, truth: Truth) -> Row:
    outlines, row = truth.clean.outlines, {}
    shapes = None if outlines is None else fit.shapes
    if shapes is None or outlines is None:
        costs = squared_distances(truth.parameters, fit.centers)
    else:  # from the true outline to the fitted shape, whatever the sign or scale of its parameters
        costs = np.array([shapes.squared_distances(outline).mean(axis=0) for outline in outlines])
    matches, bias = _complete(costs, *linear_sum_assignment(costs))
    if not math.isfinite(bias):
        raise ValueError("the bias is not finite")
    if shapes is not None and fit.centers.shape[1] == 2:
        row["conics"] = shapes.conics()[matches]
    labels = _labels(fit.labels, fit.centers, truth.columns)
    ari, jaccard = _agreement(truth.classes, len(truth.parameters), labels, len(fit.centers))
    return row | {
        "bias": bias,
        "ari": math.nan if truth.clean.labels is None else ari,
        "jaccard": jaccard,
        "centers": fit.centers.take(matches, axis=0),
        "true_centers": truth.parameters,
        "n_found": len(fit.centers),
    }


def _labels(given: Labels | None, centers: Floats, columns: Floats) -> Labels:
    """Of the clean points; their nearest centres if the method gave none."""
    n_clean = columns.shape[1]
    if given is not None:
        return given[:n_clean]
    labels = np.empty(n_clean, np.int64)
    assign_nearest(columns, centers, labels, np.empty(n_clean))
    return labels


@compiled
def _complete(costs: Floats, true: Labels, found: Labels) -> tuple[Labels, float]:
    """Each true cluster's match, and the root of their total cost. One left without takes the nearest."""
    matches = np.zeros(len(costs), np.int64)
    for i in range(len(costs)):
        for j in range(costs.shape[1]):
            if costs[i, j] < costs[i, matches[i]]:
                matches[i] = j
    for pair in range(len(true)):
        matches[true[pair]] = found[pair]
    total = 0.0
    for i in range(len(costs)):
        total += costs[i, matches[i]]
    return matches, math.sqrt(total)


@compiled
def _agreement(classes: Labels, n_classes: int, labels: Labels, n_found: int) -> tuple[float, Floats]:
    """The adjusted Rand index, and each class's best Jaccard match. Row and column 0 count label -1."""
    table = np.zeros((n_classes + 1, n_found + 1))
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
                jaccard[i - 1] = max(
                    jaccard[i - 1], table[i, j] / (class_sizes[i] + cluster_sizes[j] - table[i, j])
                )
    if both == same_class == same_cluster:
        return 1.0, jaccard
    by_chance = same_class * same_cluster / (len(classes) * (len(classes) - 1.0))
    return (both - by_chance) / ((same_class + same_cluster) / 2 - by_chance), jaccard
