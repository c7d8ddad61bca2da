"""A clean dataset with its truth."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from algorithms.core.fit import Floats, Labels


@dataclass(frozen=True, eq=False)
class Dataset:
    """Clean points and whatever is known about them.

    Attributes
    ----------
    X : (n, n_features) array
    labels : (n,) array, optional
        The true cluster of each point, counted from 0 in the order of ``centers``. -1 is a known outlier.
    centers : (n_clusters, n_features) array, optional
        The true centres. Without them, the class means are the truth. Without labels either, each
        method's own fit to the clean points is.
    n_clusters : int, optional
        Needed only where neither labels nor centres tell it.
    outlines : (n_clusters, m, n_features) array, optional
        Points along each true line, circle or ellipse.
    y, coef : (n,) and (n_features + 1,) arrays, optional
        The response and the true coefficients, intercept first, of a regression dataset.
    feature_names, class_names : tuple of str, optional
    covariances : (n_clusters, n_features, n_features) array, optional
        The true covariance of each cluster.
    known_outliers : (n_known, n_features) array, optional
        Rows that are in every sample, but no part of the truth. A response is their last column.
        A sweep moves the rows labelled -1 here.
    row_numbers : (n,) array, optional
        Where each point stands in the user's table.

    Examples
    --------
    >>> data = Dataset(np.array([[0.0], [1.0], [9.0], [50.0]]), labels=np.array([0, 0, 1, -1]))
    """

    X: Floats
    labels: Labels | None = None
    centers: Floats | None = None
    n_clusters: int | None = None
    outlines: Floats | None = None
    y: Floats | None = None
    coef: Floats | None = None
    feature_names: tuple[str, ...] = ()
    class_names: tuple[str, ...] = ()
    covariances: Floats | None = None
    known_outliers: Floats | None = None
    row_numbers: Labels | None = None

    def subset(self, rows: Labels | NDArray[np.bool_]) -> "Dataset":
        """Some of the points, with the same truth."""
        by_point = {name: getattr(self, name) for name in ("X", "labels", "y", "row_numbers")}
        return replace(self, **{name: value[rows] for name, value in by_point.items() if value is not None})

    def table(self) -> Floats:
        """A copy of X, with any response as its last column."""
        return self.X.copy() if self.y is None else np.column_stack([self.X, self.y])
