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
from algorithms.shapes.fitting import Shape, fit_shape, require_plane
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
    """Fuzzy clustering into circles or spheres; `shapes` holds their radii.

    ``delta`` is compared with |‖x − v‖² − r²|, which is about 2r times the distance to the shell.
    """
    X = as_points(X)
    shape = Shape(_refit_on, codimension=1, degree=2, minimal=X.shape[1] + 1)
    return fit_shape(shape, X, n_clusters, fuzzifier, delta, init, n_init, max_iter, tol, rng)


def _refit_on(columns: Floats, origin: Floats) -> Refit:
    features = np.vstack([columns, np.square(columns).sum(axis=0)])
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

        return Prototypes(squared_projections(features, means, axes), describe, steepness)

    return refit


def _centers(axes: Floats) -> Floats:
    return -0.5 * axes[:, 0, :-1] / axes[:, 0, -1:]
