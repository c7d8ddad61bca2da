"""From a dataset to a sample: scale the clean points, settle their truth, and add outliers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from algorithms.core.checks import Share, checked
from algorithms.core.fit import Floats, Labels
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.scaling import Scale, fit_scaling, scaled
from sweep.experiment.data.validation import as_dataset, finite_array, validated

Truth = Literal["generator", "class means", "clean fit"]


@dataclass(frozen=True, eq=False)
class Sample:
    """What a method is fitted to: the rows of ``clean``, then the outliers. ``y`` is any response."""

    clean: Dataset
    X: Floats
    y: Floats | None = None

    @property
    def n_outliers(self) -> int:
        return len(self.X) - len(self.clean.X)


def truth_kind(raw: object) -> Truth:
    """What bias is measured from, for a dataset as its function returned it."""
    data = as_dataset(raw)
    if data.y is not None:
        return "clean fit" if data.coef is None else "generator"
    if data.centers is not None or data.outlines is not None:
        return "generator"
    return "clean fit" if data.labels is None else "class means"


@checked
def prepare(raw: object, scale: Scale = "none") -> Dataset:
    """A checked and scaled copy of a Dataset, an array X or a tuple (X, labels), with its true centres."""
    data = validated(as_dataset(raw))
    if scale != "none":
        data = scaled(data, fit_scaling(data.X, scale))
    if data.centers is None and data.labels is not None:
        data = replace(data, centers=_class_means(data.X, data.labels))
    return data


@checked
def count_outliers(n_clean: int, epsilon: Share) -> int:
    """How many points to add so that they make up the share ``epsilon``; at least one unless that is 0."""
    return max(round(n_clean * epsilon / (1 - epsilon)), int(epsilon > 0))


def contaminate(clean: Dataset, epsilon: float, draw: Callable[[Floats, int], object]) -> Sample:
    """Add the rows from ``draw(table, n_outliers)``. The table is a copy of X, followed by any response."""
    table = clean.X.copy() if clean.y is None else np.column_stack([clean.X, clean.y])
    if n_outliers := count_outliers(len(table), epsilon):
        drawn = draw(table.copy(), n_outliers)
        outliers = finite_array("a contamination model's result", drawn, (n_outliers, table.shape[1]))
        table = np.concatenate([table, outliers])
    if clean.y is None:
        return Sample(clean, table)
    return Sample(clean, table[:, :-1].copy(), table[:, -1].copy())


def _class_means(X: Floats, labels: Labels) -> Floats:
    counts = np.bincount(labels)
    sums = np.add.reduceat(X[np.argsort(labels, kind="stable")], np.cumsum(counts) - counts)
    return sums / counts[:, None]
