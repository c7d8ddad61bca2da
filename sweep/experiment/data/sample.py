"""From a dataset to a sample: scale the clean points, settle their truth, and add outliers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from algorithms.core.checks import Share, checked
from algorithms.core.fit import Floats, Labels
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.scaling import Scale, Scaling, fit_scaling, scaled
from sweep.experiment.data.validation import as_dataset, finite_array, validated

Truth = Literal["generator", "class means", "clean fit"]


@dataclass(frozen=True, eq=False)
class Sample:
    """What a method is fitted to: the rows of ``clean``, then the outliers.

    Attributes
    ----------
    clean : Dataset
        The points that are no outliers, with their truth.
    X : (n_points, n_features) array
    y : (n_points,) array or None
        The response of a regression.
    dataset_rows : array or None
        Only where cells were replaced: the dataset's row for each clean row and then each altered one.
    altered_labels : array or None
        Only where cells were replaced: the true classes of the altered rows, which follow the clean ones.
    """

    clean: Dataset
    X: Floats
    y: Floats | None = None
    dataset_rows: Labels | None = None
    altered_labels: Labels | None = None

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
        data = _rescaled(data, fit_scaling(data.X, scale))
    if data.centers is None and data.labels is not None:
        data = replace(data, centers=class_means(data.X, data.labels))
    return data


@checked
def count_outliers(n_clean: int, epsilon: Share) -> int:
    """How many points to add so that they make up the share ``epsilon``; at least one unless that is 0."""
    return max(round(n_clean * epsilon / (1 - epsilon)), int(epsilon > 0))


def count_rows(clean: Dataset, epsilon: float) -> int:
    """The size of the sample that `contaminate` makes. That of `replace_cells` is no larger."""
    n_known = 0 if clean.known_outliers is None else len(clean.known_outliers)
    return len(clean.X) + n_known + count_outliers(len(clean.X), epsilon)


def contaminate(clean: Dataset, epsilon: float, draw: Callable[[Floats, int], object]) -> Sample:
    """Add the rows from ``draw(table, n_outliers)``. The table is a copy of X, followed by any response."""
    n_outliers = count_outliers(len(clean.X), epsilon)
    return with_outliers(clean, draw(clean.table(), n_outliers) if n_outliers else None, n_outliers)


def with_outliers(clean: Dataset, outliers: object, n_outliers: int) -> Sample:
    """The clean rows, the dataset's known outliers, and ``n_outliers`` more from a contamination model."""
    table = clean.table()
    blocks = [table, clean.known_outliers]
    if n_outliers:
        blocks.append(finite_array("a contamination model's result", outliers, (n_outliers, table.shape[1])))
    return _stacked(clean, blocks)


@checked
def replace_cells(clean: Dataset, epsilon: Share, draw: Callable[[Floats, int], object]) -> Sample:
    """Have ``draw(table, n_cells)`` alter the share ``epsilon`` of the cells, and return the whole table.

    The rows that it altered are outliers. So the sample's ``clean`` holds only the others, perhaps none.
    """
    table = clean.table()
    if epsilon == 0:
        return _stacked(clean, [table, clean.known_outliers])
    drawn = draw(table.copy(), max(round(epsilon * table.size), 1))
    altered = finite_array("a contamination model's result", drawn, table.shape)
    is_altered = (altered != table).any(axis=1)
    rows = np.argsort(is_altered, kind="stable")
    sample = _stacked(clean.subset(~is_altered), [altered[rows], clean.known_outliers])
    classes = None if clean.labels is None else clean.labels[is_altered]
    return replace(sample, dataset_rows=rows, altered_labels=classes)


def _stacked(clean: Dataset, blocks: list[Floats | None]) -> Sample:
    table = np.concatenate([block for block in blocks if block is not None])
    if clean.y is None:
        return Sample(clean, table)
    return Sample(clean, table[:, :-1].copy(), table[:, -1].copy())


def _rescaled(data: Dataset, scaling: Scaling) -> Dataset:
    covariances, known = data.covariances, data.known_outliers
    if covariances is not None:
        covariances = covariances / np.outer(scaling.unit, scaling.unit)
    if known is not None:
        n_features = data.X.shape[1]
        known = np.column_stack([scaling.apply(known[:, :n_features]), known[:, n_features:]])
    return replace(scaled(data, scaling), covariances=covariances, known_outliers=known)


def class_means(X: Floats, labels: Labels) -> Floats:
    counts = np.bincount(labels)
    sums = np.add.reduceat(X[np.argsort(labels, kind="stable")], np.cumsum(counts) - counts)
    return sums / counts[:, None]
