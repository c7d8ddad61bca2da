"""How far a fit is from the truth."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import assign_nearest, nearest_centers, squared_distances, transposed
from algorithms.core.fit import Fit, Floats, Labels, RegressionFit
from sweep.engine.grid.variables import Columns, put
from sweep.engine.run.matching import agreement, best_matches
from sweep.experiment.data.dataset import Dataset

_NO_LABELS, _NO_COSTS = np.empty(0, np.int64), np.empty((0, 0))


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
        return nearest_centers(self.clean.X, self.parameters)[0] if self.labels is None else self.labels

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


def measure(fit: Fit | RegressionFit, truth: Truth, into: Columns, row: int) -> None:
    """Fill a row of the columns with what can be said of a fit."""
    into["objective"][row], into["n_iter"][row], into["converged"][row] = (
        fit.objective,
        fit.n_iter,
        fit.converged,
    )
    into["bias_limit"][row] = truth.bias_limit
    if isinstance(fit, RegressionFit):
        into["bias"][row] = math.dist(fit.coef, truth.parameters)
        put(into["coef"], row, fit.coef)
        put(into["true_coef"], row, truth.parameters)
        return
    costs = _NO_COSTS
    if fit.shapes is not None and truth.clean.outlines is not None:
        # From each true outline to the fitted shape, whatever the sign or scale of its parameters.
        costs = np.array([fit.shapes.squared_distances(line).mean(axis=0) for line in truth.clean.outlines])
        if fit.centers.shape[1] == 2:
            put(into["conics"], row, fit.shapes.conics()[best_matches(costs)])
    into["bias"][row], ari = _compare(
        (fit.centers, _NO_LABELS if fit.labels is None else fit.labels, costs),
        (truth.parameters, truth.classes, truth.columns),
        (into["centers"], into["true_centers"], into["jaccard"]),
        row,
    )
    into["ari"][row] = math.nan if truth.clean.labels is None else ari
    into["n_found"][row] = len(fit.centers)
    if "centers_from_labels" in into:
        into["centers_from_labels"][row] = getattr(fit, "centers_from_labels", False)


@compiled
def _compare(
    fit: tuple[Floats, Labels, Floats],
    truth: tuple[Floats, Labels, Floats],
    into: tuple[Floats, Floats, Floats],
    row: int,
) -> tuple[float, float]:
    """Bias and ARI; the rest is written in place. Missing labels and costs come from the centres."""
    (found, labels, costs), (true, classes, columns), (centers, true_centers, jaccards) = fit, truth, into
    if not len(labels):
        labels = np.empty(len(classes), np.int64)
        assign_nearest(columns, found, labels, np.empty(len(classes)))
    if not len(costs):
        costs = squared_distances(true, found)
    matches, total = best_matches(costs), 0.0
    ari, jaccard = agreement(classes, len(true), labels, len(found))
    for i in range(len(true)):
        total += costs[i, matches[i]]
        if i < centers.shape[1]:  # a fit to unlabelled points may find more clusters than a cube has room for
            jaccards[row, i] = jaccard[i]
            for f in range(true.shape[1]):
                centers[row, i, f], true_centers[row, i, f] = found[matches[i], f], true[i, f]
    if not total < np.inf:
        raise ValueError("the bias is not finite")
    return math.sqrt(total), ari
