"""What a method returns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]


class Shapes(Protocol):
    """Fitted prototypes that are not points: lines, spheres, quadrics."""

    def squared_distances(self, points: Floats) -> Floats:
        """(n, n_clusters): squared Euclidean distance from each point to the nearest point of each shape."""

    def conics(self) -> Floats:
        """(n_clusters, 6): for shapes in the plane, the coefficients of x², xy, y², x, y, 1 that sum to 0."""


class _Memberships:
    """A field that, when left out, is the one-hot form of the labels, built only if somebody asks."""

    def __set__(self, fit: "Fit", value: Floats | None) -> None:
        vars(fit)["_memberships"] = value

    def __get__(self, fit: "Fit | None", owner: type) -> Floats | None:
        if fit is None:
            return None
        given: Floats | None = vars(fit)["_memberships"]
        if given is not None or fit.labels is None:
            return given
        n_clusters = np.max(fit.labels) + 1 if fit.centers is None else len(fit.centers)
        return np.equal.outer(fit.labels, np.arange(n_clusters)).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Fit:
    """A clustering. It needs centres, labels or both.

    Attributes
    ----------
    centers : (n_clusters, n_features) array or None
    labels : (n_points,) array or None
        The row of each point's centre, or -1 for noise or a trimmed point.
    memberships : (n_points, n_clusters) array or None
        A noise cluster adds a last column. If left out, they are the labels in one-hot form, where a
        trimmed point's row is all zeros.
    objective : float
        The value that the method minimised. A likelihood is stored as its negative logarithm.
    n_iter : int
    converged : bool
    shapes : Shapes or None
        The lines, spheres or quadrics, for a method that fits them.
    covariances : (n_clusters, n_features, n_features) array or None
    rule : callable or None
        What `predict` calls: it takes checked (n_points, n_features) points and returns their labels.
        The fit pickles if the rule does. Without a rule, a point goes to the nearest centre.

    Examples
    --------
    >>> Fit(np.array([[0.0], [10.0]])).predict([[1.0], [8.0]])
    array([0, 1])
    """

    centers: Floats = None  # type: ignore[assignment]  # None only in a user's fit that has labels alone
    labels: Labels | None = None
    memberships: _Memberships = _Memberships()
    objective: float = math.nan
    n_iter: int = 0
    converged: bool = True
    shapes: Shapes | None = None
    covariances: Floats | None = None
    rule: Callable[[Floats], Labels] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.centers is None and self.labels is None:
            raise ValueError("a Fit needs centers, labels or both")

    def predict(self, X: ArrayLike) -> Labels:
        """Label new points by the method's own rule.

        Parameters
        ----------
        X : (n_points, n_features) array

        Returns
        -------
        (n_points,) array
            The row of each point's centre, or -1 for noise.
        """
        # Both modules import this one's types, and the second loads numba.
        from algorithms.core.checks import as_points
        from algorithms.core.distances import nearest_centers

        points = as_points(X)
        if self.centers is not None:
            _require_width(points, np.shape(self.centers)[1])
        if self.rule is not None:
            return np.asarray(self.rule(points), dtype=np.int64)
        if self.centers is None:
            raise ValueError("this fit has labels alone: it needs centers or a rule to label new points")
        return nearest_centers(points, as_points(self.centers, "centers"))[0]


@dataclass(frozen=True, eq=False)
class RegressionFit:
    """A linear model.

    Attributes
    ----------
    coef : (n_features + 1,) array
        The intercept, then the slopes.
    scale : float
        A robust standard deviation of the residuals.
    weights : (n_points,) array or None
        Each point's weight in the last least-squares step.
    objective : float
        The value that the method minimised.
    n_iter : int
    converged : bool

    Examples
    --------
    >>> RegressionFit(np.array([1.0, 2.0])).predict([0.0, 3.0])
    array([1., 7.])
    """

    coef: Floats
    scale: float = math.nan
    weights: Floats | None = None
    objective: float = math.nan
    n_iter: int = 0
    converged: bool = True

    def predict(self, X: ArrayLike) -> Floats:
        """The fitted response at new points.

        Parameters
        ----------
        X : (n_points, n_features) array, or (n_points,) for one feature

        Returns
        -------
        (n_points,) array
        """
        from algorithms.core.checks import as_predictors  # it imports this module's types

        points, coef = as_predictors(X), np.asarray(self.coef, dtype=np.float64)
        _require_width(points, len(coef) - 1)
        response: Floats = coef[0] + points @ coef[1:]
        return response


def _require_width(points: Floats, n_features: int) -> None:
    if points.shape[1] != n_features:
        raise ValueError(f"X has {points.shape[1]} features, but the fit was made on {n_features}")
