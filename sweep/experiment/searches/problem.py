"""The searches, for one method on one dataset: samples go in, and fits are compared with the truth."""

import math
from collections.abc import Callable

import numpy as np

from algorithms.core.fit import Fit, Floats, RegressionFit
from sweep.experiment.criterion import LEAST_ARI, excess, is_judged_by_bias
from sweep.experiment.data.contamination import rms_radius
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.sample import Sample, replace_cells, with_outliers
from sweep.experiment.measures.agreement import rand_and_jaccard
from sweep.experiment.measures.comparison import Comparison, Truth
from sweep.experiment.searches.adversary import (
    DEFAULT_BUDGET,
    DEFAULT_REACH,
    Adversary,
    Attack,
    MethodUnderAttack,
)
from sweep.experiment.searches.breakdown import fewest_outliers, fewest_worst_outliers
from sweep.experiment.searches.models import built_in_models
from sweep.experiment.searches.rays import Clusters, Hyperplane, Terrain
from sweep.experiment.searches.worst import worst_outliers


class Problem:
    """A method that is to be broken. Making one fits the clean data, and raises if that fit does.

    Each search returns an `Attack` whose ``fit`` is a `Comparison`.

    Parameters
    ----------
    clean : Dataset
    fit : callable
        Takes a `Sample`, and returns a new fit, the same for the same sample.
    truth : Truth or None
        None stands for the method's own fit to the clean data.
    seed : int
        Of the contaminations and of the search.
    tolerance : float or None
        The bias above which a fit is broken. None stands for the truth's ``bias_limit``.

    Examples
    --------
    >>> from sweep.experiment.data.sample import prepare
    >>> clean = prepare(np.random.default_rng(0).normal(size=(99, 2)))
    >>> mean = Problem(clean, lambda sample: Fit(sample.X.mean(axis=0, keepdims=True)))
    >>> mean.breakdown_under_worst().count
    1
    """

    def __init__(
        self,
        clean: Dataset,
        fit: Callable[[Sample], Fit | RegressionFit],
        truth: Truth | None = None,
        seed: int = 0,
        tolerance: float | None = None,
    ) -> None:
        self._clean, self._fit, self._seed = clean, fit, seed
        self._default_reach = default_reach(clean, tolerance)
        sample = with_outliers(clean, None, 0)
        fitted = self._fit(sample)
        self._fitted = fitted.centers if isinstance(fitted, Fit) else fitted.coef
        if truth is None:
            labels = fitted.labels if isinstance(fitted, Fit) else None
            truth = Truth(clean, self._fitted, None if labels is None else labels[: len(clean.X)])
        self.truth = truth
        self.tolerance = truth.bias_limit if tolerance is None else tolerance
        self._attacks_bias = bool(is_judged_by_bias(self.tolerance))
        self._most_harm = self.tolerance if self._attacks_bias else LEAST_ARI
        comparison = Comparison(sample, fitted, truth)
        self.unharmed = Attack("", 0, clean.table()[:0], self._harm(comparison), comparison)
        self.n_fits = 1

    def worst(self, count: int, budget: int = DEFAULT_BUDGET, reach: float | None = None) -> Attack:
        """The ``count`` outliers that do most harm, within ``reach`` radii of the clean mean."""
        if not count:
            return self.unharmed
        return worst_outliers(self._target(), self._adversary(budget, reach), count)

    def breakdown_under_worst(self, budget: int = DEFAULT_BUDGET, reach: float | None = None) -> Attack:
        """The fewest outliers that break the fit, with ``budget`` fits for each count that is searched."""
        if self.is_broken(self.unharmed):
            return self.unharmed
        adversary = self._adversary(budget, reach)
        return fewest_worst_outliers(self._target(), adversary, len(self._clean.X), self._most_harm)

    def breakdown_under(self, draw: Callable[[Floats, int], object], replaces_cells: bool = False) -> Attack:
        """The fewest outliers from ``draw(table, count)`` that break the fit, or the fewest cells."""
        if self.is_broken(self.unharmed):
            return self.unharmed
        clean = self._clean
        size = clean.table().size
        samples: list[Sample] = []

        # The sample is made outside the attack, so that an error in `draw` does not pass for a broken fit.
        def outliers(count: int) -> Floats:
            if replaces_cells:
                samples[:] = [replace_cells(clean, count / size, draw)]
            else:
                samples[:] = [with_outliers(clean, draw(clean.table(), count), count)]
            return added_rows(samples[0])

        target = MethodUnderAttack(lambda _: self._compare(samples[0]), self._harm)
        half = max(round(size / 2), 1) if replaces_cells else len(clean.X)
        return fewest_outliers(target, "", outliers, half, self._most_harm)

    def is_broken(self, attack: Attack) -> bool:
        return attack.bias > self._most_harm

    def terrain(self, reach: float) -> Terrain:
        kind = Clusters if self._clean.y is None else Hyperplane
        return kind(self._clean.table(), self.truth.parameters, self._fitted, reach)

    def _harm(self, comparison: Comparison) -> float:
        """The bias or, where centres do not describe the clusters, how wrong the partition is."""
        if self._attacks_bias:
            return comparison.bias
        ari, jaccard = rand_and_jaccard(comparison.table)
        known_ari = math.nan if self._clean.labels is None else ari
        return LEAST_ARI + float(excess(comparison.bias, math.inf, known_ari, jaccard.min()))

    def _compare(self, sample: Sample) -> Comparison:
        self.n_fits += 1
        return Comparison(sample, self._fit(sample), self.truth)

    def _target(self) -> MethodUnderAttack:
        return MethodUnderAttack(
            lambda rows: self._compare(with_outliers(self._clean, rows, len(rows))), self._harm
        )

    def _adversary(self, budget: int, reach: float | None) -> Adversary:
        reach = reach or self._default_reach
        models = built_in_models(self._clean, self._seed, reach)
        return Adversary(self.terrain(reach), models, budget - 1, self._seed)  # the clean fit took one


def default_reach(clean: Dataset, tolerance: float | None) -> float:
    """A million radii, or more if one outlier needs more to move a mean or a slope by the tolerance."""
    radius = rms_radius(clean.X) or 1.0
    unit = radius if clean.y is None else (float(clean.y.std()) or 1.0) / radius
    return max(DEFAULT_REACH, 10 * len(clean.X) * (tolerance or 0) / unit)


def added_rows(sample: Sample) -> Floats:
    """The rows that a contamination added or altered, with any response as their last column."""
    table = sample.X if sample.y is None else np.column_stack([sample.X, sample.y])
    known = sample.clean.known_outliers
    n_clean, n_known = len(sample.clean.X), 0 if known is None else len(known)
    return (
        table[n_clean + n_known :] if sample.dataset_rows is None else table[n_clean : len(table) - n_known]
    )
