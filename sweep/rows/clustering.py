"""A fit's labels as clusters of the user's rows, in the one numbering that the report and the model share."""

from dataclasses import dataclass

import numpy as np

from algorithms.core.fit import Floats, Labels
from sweep.errors import SweepError
from sweep.experiment.measures.cohesion import without_noise
from sweep.rows.outliers import OutlierRule, fit_outlier_rule, with_background


@dataclass(frozen=True, eq=False)
class Clustering:
    """The rows that a method was fitted to, and what it made of them.

    Attributes
    ----------
    X : (n, n_features) array
        The rows, scaled.
    labels : (n,) array
        The fit's own labels. An outlier, or a row that the fit called noise, has that of the nearest other.
    scores : (n,) array
        Above 1 for an outlier.
    numbers : array
        The cluster's number for each label: 0 for the largest, and so on.
    outlier_rule : OutlierRule
    """

    X: Floats
    labels: Labels
    scores: Floats
    numbers: Labels
    outlier_rule: OutlierRule

    @property
    def clusters(self) -> Labels:
        return self.numbers[self.labels]


def clustering_of(X: Floats, labels: Labels) -> Clustering:
    """``labels`` are a fit's for the rows ``X``, with -1 for noise."""
    if (labels < 0).all():
        raise SweepError("This fit calls every row noise, so it has no clusters. Choose another.")
    rule = with_background(fit_outlier_rule(X, labels), X, labels)
    scores = rule.scores(X)
    is_kept = (labels >= 0) & (scores <= 1)
    filled = without_noise(X, np.where(is_kept, labels, -1) if is_kept.any() else labels)
    used, firsts, sizes = np.unique(filled, return_index=True, return_counts=True)
    numbers = np.full(used.max() + 1, -1)
    numbers[used[np.lexsort([firsts, -sizes])]] = np.arange(len(used))
    return Clustering(X, filled, scores, numbers, rule)
