"""Spherical shells: d = (‖x − v‖² − r²)², the squared residual of a linear regression of ‖x‖² on x."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked, needs_memory
from algorithms.core.distances import squared_distances
from algorithms.core.fit import Fit, Floats
from algorithms.core.noise import Delta
from algorithms.core.seeding import Init
from algorithms.fuzzifiers import FuzzifierLike
from algorithms.fuzzy.prototypes import Prototypes, Refit
from algorithms.shapes.fitting import Projection, Shape, fit_shape, require_plane
from algorithms.shapes.moments import least_polynomials, moments, squared_projections, typical_variances


@dataclass(frozen=True, eq=False)
class Spheres:
    centers: Floats
    radii: Floats

    def squared_distances(self, points: Floats) -> Floats:
        reach: Floats = np.linalg.norm(points[:, None] - self.centers, axis=2)
        return np.square(reach - self.radii)

    def conics(self) -> Floats:
        require_plane(self.centers)
        constant = np.vecdot(self.centers, self.centers) - self.radii**2
        return np.column_stack([np.tile([1.0, 0.0, 1.0], (len(constant), 1)), -2 * self.centers, constant])


@needs_memory(lambda n, d, k, _: 8.0 * (16 * k * d * d + n * (3 * d + 6 * k)))
@checked
def spherical_shells(
    X: ArrayLike,
    n_clusters: Count,
    *,
    fuzzifier: FuzzifierLike = "auto",
    delta: Delta | None = None,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """Fuzzy clustering into circles or spheres, which may cross or share a centre.

    It minimises Σ g(u)(‖x − v‖² − r²)² over the centres v, the radii r and the memberships u.

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    fuzzifier : {"auto", "power", "polynomial", "exponential"}, Fuzzifier or function
        The g of the objective: see `algorithms.fuzzifiers`.
    delta : float, "auto", "mean" or None
        The distance of a noise cluster, or None to have none. "auto" measures it on a first fit.
        It is compared with |‖x − v‖² − r²|, which is about 2r times the distance to the shell.
    init : {"robust", "kmeans++", "random"} or (n_clusters, n_features) array
        How the starts are drawn, or the centres of the only one.
    n_init : int
        The number of starts.
    max_iter : int
        The most steps that a start may take.
    tol : float
        A fit ends when the weights g(u) change by at most this share.
    rng : int, numpy.random.Generator or None
        The seed of the starts.

    Returns
    -------
    Fit
        Its ``shapes.radii`` has shape (n_clusters,).

    Examples
    --------
    >>> circle = np.column_stack([np.cos(np.arange(30)), np.sin(np.arange(30))])
    >>> np.sort(spherical_shells(np.vstack([circle, 3 * circle]), 2, rng=0).shapes.radii).round(3)
    array([1., 3.])
    """
    X = as_points(X)
    shape = Shape(_refit_on, codimension=1, degree=2, minimal=X.shape[1] + 1)
    return fit_shape(shape, X, n_clusters, fuzzifier, delta, init, n_init, max_iter, tol, rng)


def _features(columns: Floats) -> Floats:
    return np.vstack([columns, np.square(columns).sum(axis=0)])


def _refit_on(columns: Floats, origin: Floats) -> Refit:
    features = _features(columns)
    typical = typical_variances(features)

    def refit(weights: Floats) -> Prototypes:
        means, covariances = moments(features, weights)
        axes = least_polynomials(covariances, typical, len(columns))  # ±(−2v, 1)

        def describe() -> tuple[Floats, Spheres]:
            centers = _centers(axes)
            variances = np.trace(covariances[:, :-1, :-1], axis1=1, axis2=2)
            radii = np.sqrt(variances + np.square(means[:, :-1] - centers).sum(axis=1))
            return origin + centers, Spheres(origin + centers, radii)

        def steepness() -> Floats:
            return 4 * squared_distances(_centers(axes), columns.T.copy())

        return Prototypes(
            squared_projections(features, means, axes),
            describe,
            steepness,
            lambda: Projection(origin, means, axes, _features),
        )

    return refit


def _centers(axes: Floats) -> Floats:
    return -0.5 * axes[:, 0, :-1] / axes[:, 0, -1:]
