"""Fuzzy c-varieties: d is the squared distance to a line, a plane or a flat of any dimension."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked, needs_memory
from algorithms.core.fit import Fit, Floats
from algorithms.core.noise import Delta
from algorithms.core.seeding import Init
from algorithms.fuzzifiers import FuzzifierLike
from algorithms.fuzzy.prototypes import Prototypes, Refit
from algorithms.shapes.fitting import Projection, Shape, fit_shape, require_plane
from algorithms.shapes.moments import least_axes, moments, squared_projections


@dataclass(frozen=True, eq=False)
class Flats:
    """centers: (n_clusters, n_features). normals: (n_clusters, n_features − dimension, n_features)."""

    centers: Floats
    normals: Floats

    def squared_distances(self, points: Floats) -> Floats:
        across: Floats = (points - self.centers[:, None]) @ self.normals.mT
        return np.asarray(np.vecdot(across, across).T)

    def conics(self) -> Floats:
        require_plane(self.centers)
        normals = self.normals[:, 0]
        return np.column_stack([np.zeros((len(normals), 3)), normals, -np.vecdot(normals, self.centers)])


@needs_memory(lambda n, d, k, _: 8.0 * (16 * k * d * d + n * (3 * d + 6 * k)))
@checked
def fuzzy_varieties(
    X: ArrayLike,
    n_clusters: Count,
    *,
    dimension: Count = 1,
    fuzzifier: FuzzifierLike = "auto",
    delta: Delta | None = None,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """Fuzzy clustering into lines (`dimension` 1), planes (2) or hyperplanes.

    The flats have no ends, so segments of one line are one cluster.

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    dimension : int
        That of the flats, below n_features.
    fuzzifier : {"auto", "power", "polynomial", "exponential"}, Fuzzifier or function
        The g of the objective: see `algorithms.fuzzifiers`.
    delta : float, "auto", "mean" or None
        The distance of a noise cluster, or None to have none. "auto" measures it on a first fit.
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
        Its ``centers`` are the weighted means, and ``shapes`` holds the normals.

    Examples
    --------
    >>> t = np.linspace(0, 9, 20)
    >>> X = np.vstack([np.column_stack([t, 0 * t]), np.column_stack([t, 0 * t + 1])])
    >>> np.sort(fuzzy_varieties(X, 2, rng=0).centers[:, 1]).round().astype(int)
    array([0, 1])
    """
    X = as_points(X)
    if (codimension := X.shape[1] - int(dimension)) < 1:
        raise ValueError(f"dimension must be below n_features = {X.shape[1]}, not {dimension}")
    shape = Shape(partial(_refit_on, int(dimension)), codimension, minimal=dimension + 1, flat=True)
    return fit_shape(shape, X, n_clusters, fuzzifier, delta, init, n_init, max_iter, tol, rng)


def _refit_on(dimension: int, columns: Floats, origin: Floats) -> Refit:
    def refit(weights: Floats) -> Prototypes:
        means, covariances = moments(columns, weights)
        normals = least_axes(covariances, len(columns) - dimension)
        distances = squared_projections(columns, means, normals)
        return Prototypes(
            distances,
            lambda: (origin + means, Flats(origin + means, normals)),
            measure=lambda: Projection(origin, means, normals),
        )

    return refit
