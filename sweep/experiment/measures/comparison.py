"""A fit beside its sample and the truth, with the work that several measures share done once."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import assign_nearest, nearest_centers, squared_distances, transposed
from algorithms.core.fit import Fit, Floats, Labels, RegressionFit
from sweep.experiment.criterion import LEAST_ARI, LEAST_JACCARD
from sweep.experiment.data.contamination import rms_radius
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.regions import whiteners
from sweep.experiment.data.sample import Sample, class_means
from sweep.experiment.measures.agreement import contingency, rand_and_jaccard
from sweep.experiment.measures.matching import match_and_total


@dataclass(frozen=True, eq=False)
class Truth:
    """What fits are compared with. Keep one for all the fits of a dataset, since it caches.

    Attributes
    ----------
    clean : Dataset
        The whole dataset, before any contamination.
    parameters : (n_clusters, n_features) or (n_features + 1,) array
        Centres or coefficients: the dataset's own, or a fit's to the clean points.
    labels : (n_clean,) array or None
        The dataset's own, or that fit's.
    """

    clean: Dataset
    parameters: Floats
    labels: Labels | None

    @cached_property
    def classes(self) -> Labels:
        return nearest_centers(self.clean.X, self.parameters)[0] if self.labels is None else self.labels

    @cached_property
    def radius(self) -> float:
        return rms_radius(self.clean.X)

    @cached_property
    def bias_limit(self) -> float:
        """The bias beyond which a fit counts as broken, unless the user gives another.

        It is infinite where centres do not describe the classes, as on rings.
        """
        outlines = self.clean.outlines
        if self.clean.y is not None:
            return math.hypot(*self.parameters) / 2
        if len(self.parameters) == 1:
            return self.radius
        if not self._centers_describe_classes():
            return math.inf
        if outlines is None:
            gaps = squared_distances(self.parameters, self.parameters)
        else:
            gaps = np.array(
                [[squared_distances(a, b).min(axis=1).mean() for b in outlines] for a in outlines]
            )
        np.fill_diagonal(gaps, np.inf)
        return math.sqrt(gaps.min()) / 2

    @cached_property
    def whiteners(self) -> Floats | None:
        """(n_clusters, n_features, n_features): a W with W S Wᵀ = I for each true covariance S."""
        return None if self.clean.covariances is None else whiteners(self.clean.covariances)

    def _centers_describe_classes(self) -> bool:
        """A generator's do. Class means, or a fit's, must give back the classes as their nearest points."""
        clean, count = self.clean, len(self.parameters)
        if self.labels is None or clean.covariances is not None or clean.outlines is not None:
            return True
        members = self.labels >= 0
        X, labels = clean.X[members], self.labels[members]
        table = contingency(labels, count, nearest_centers(X, self.parameters)[0], count)
        ari, jaccard = rand_and_jaccard(table)
        has_points = table[1:-1].any(axis=1)
        if not (ari < LEAST_ARI or (jaccard[has_points] <= LEAST_JACCARD).any()):
            return True
        if clean.centers is None:  # the truth is a fit's
            return False
        return not (has_points.all() and np.array_equal(clean.centers, class_means(X, labels)))


class Comparison:
    """What a measure is given. Each property is computed when it is first read.

    Attributes
    ----------
    sample : Sample
    fit : Fit or RegressionFit
        A Fit has centres, but perhaps no labels.
    truth : Truth

    Examples
    --------
    >>> from sweep.experiment.data.sample import prepare
    >>> clean = prepare((np.array([[0.0], [10.0]]), [0, 1]))
    >>> truth = Truth(clean, clean.centers, clean.labels)
    >>> Comparison(Sample(clean, clean.X), Fit(np.array([[14.0], [3.0]])), truth).bias
    5.0
    """

    # Cached by hand, because `cached_property` takes a lock that shows in the cost of a cheap cell.
    _matching: tuple[Labels, float] | None = None
    _labels: Labels | None = None
    _table: Floats | None = None

    def __init__(self, sample: Sample, fit: Fit | RegressionFit, truth: Truth) -> None:
        self.sample, self.truth = sample, truth
        self.fit: Any = fit  # the table of measures says which kind of fit each one gets

    @property
    def bias(self) -> float:
        """The distance between the fitted parameters and the true ones."""
        if isinstance(self.fit, RegressionFit):
            return math.dist(self.fit.coef, self.truth.parameters)
        total = (self._matching or self._match())[1]
        if not total < math.inf:
            raise ValueError("the bias is not finite")
        return math.sqrt(total)

    @property
    def matches(self) -> Labels:
        """For each true cluster, the fit's. One that is left without a match takes the nearest."""
        return (self._matching or self._match())[0]

    @property
    def compares_shapes(self) -> bool:
        return self.fit.shapes is not None and self.truth.clean.outlines is not None

    @property
    def labels(self) -> Labels:
        """For each row of the sample, the fit's label, or else the nearest centre."""
        if self._labels is None:
            given = self.fit.labels
            self._labels = _nearest(self.sample.X, self.fit.centers) if given is None else given
        return self._labels

    @property
    def dataset_labels(self) -> Labels:
        """The labels of the rows of ``truth.clean``, in its order. Some may have had cells replaced."""
        labels, rows = self.labels[: len(self.truth.clean.X)], self.sample.dataset_rows
        return labels if rows is None else labels[np.argsort(rows)]

    @property
    def table(self) -> Floats:
        """True classes against labels, as `agreement.contingency` counts them."""
        if self._table is None:
            truth, sample = self.truth, self.sample
            classes = truth.classes
            if sample.dataset_rows is not None:
                classes = classes[sample.dataset_rows[: len(sample.clean.X)]]
            self._table = contingency(classes, len(truth.parameters), self.labels, len(self.fit.centers))
        return self._table

    def _match(self) -> tuple[Labels, float]:
        shapes, outlines = self.fit.shapes, self.truth.clean.outlines
        if shapes is None or outlines is None:
            self._matching = match_and_total(squared_distances(self.truth.parameters, self.fit.centers))
        else:
            # From each true outline to the fitted shape, whatever the sign or scale of its parameters.
            costs = np.array([shapes.squared_distances(line).mean(axis=0) for line in outlines])
            self._matching = match_and_total(costs)
        return self._matching


@compiled
def _nearest(X: Floats, centers: Floats) -> Labels:
    """One compiled call, where `nearest_centers` takes several that show in the cost of a cheap cell."""
    labels = np.empty(len(X), np.int64)
    assign_nearest(transposed(X), centers, labels, np.empty(len(X)))
    return labels
