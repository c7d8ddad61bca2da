"""What a method returns."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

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
        return np.equal.outer(fit.labels, np.arange(len(fit.centers))).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Fit:
    """A clustering.

    centers: (n_clusters, n_features).
    labels: (n,), the row of each point's centre; -1 for noise or a trimmed point.
    memberships: (n, n_clusters), with one more column, the last, for a noise cluster. One-hot for a hard
        method, where a trimmed point's row is all zeros.
    """

    centers: Floats
    labels: Labels | None = None
    memberships: _Memberships = _Memberships()
    objective: float = math.nan
    n_iter: int = 0
    converged: bool = True
    shapes: Shapes | None = None


@dataclass(frozen=True, eq=False)
class RegressionFit:
    """A linear model.

    coef: (n_features + 1,), intercept first.
    scale: robust standard deviation of the residuals.
    weights: (n,), each point's weight in the last least-squares step.
    """

    coef: Floats
    scale: float = math.nan
    weights: Floats | None = None
    objective: float = math.nan
    n_iter: int = 0
    converged: bool = True
