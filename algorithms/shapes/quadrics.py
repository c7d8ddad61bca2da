"""Quadric shells: d = Q(x)² for Q(x) = xᵀAx + 2bᵀx + c, with ‖A‖_F = 1.

That constraint, Σpᵢᵢ² + ½Σpᵢⱼ² = 1 in the polynomial's coefficients, follows translation and rotation.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked, needs_memory
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.noise import Delta
from algorithms.core.seeding import Init
from algorithms.fuzzifiers import FuzzifierLike
from algorithms.fuzzy.prototypes import Prototypes, Refit
from algorithms.shapes.fitting import Projection, Shape, fit_shape, require_plane
from algorithms.shapes.moments import least_polynomials, moments, squared_projections, typical_variances

FLAT = 1e-6  # a quadric with an eigenvalue of A below this has no centre


@dataclass(frozen=True, eq=False)
class Quadrics:
    """The zeros of yᵀAy + 2bᵀy + c in y = x − origin, with a cluster along the first axis of A, b and c."""

    origin: Floats
    A: Floats
    b: Floats
    c: Floats

    def squared_distances(self, points: Floats) -> Floats:
        """Exact, as the maximum over t of the concave dual, min ‖y − x‖² + t·Q(y), found by bisection."""
        eigenvalues, frames = np.linalg.eigh(self.A)
        y = points - self.origin
        half_gradient = y @ self.A + self.b[:, None]
        value = np.vecdot(half_gradient + self.b[:, None], y) + self.c[:, None]
        slopes = np.square(half_gradient @ frames)
        # Sign Q so that it is positive at the point. Then t = s/(1 + s·shift) covers its range as s > 0 does.
        curvatures = np.sign(value)[..., None] * eigenvalues[:, None]
        value, shift = np.abs(value), np.maximum(-curvatures.min(axis=2, keepdims=True), 0)
        s = np.ones(shift.shape)
        for halving in range(40):
            reach = s / (1 + s * (curvatures + shift))
            short = value > np.vecdot(slopes, reach * (2 - reach * curvatures))
            s *= np.exp(np.where(short, 32.0, -32.0) / 2**halving)[..., None]
        reach = s / (1 + s * (curvatures + shift))
        dual: Floats = (s / (1 + s * shift))[..., 0] * (value - np.vecdot(slopes, reach))
        return np.maximum(dual, 0).T

    def conics(self) -> Floats:
        require_plane(self.b)
        b = self.b - self.A @ self.origin
        c = self.c - (b + self.b) @ self.origin
        return np.column_stack([self.A[:, 0, 0], 2 * self.A[:, 0, 1], self.A[:, 1, 1], 2 * b, c])


def _n_monomials(n_features: int) -> int:
    return n_features * (n_features + 3) // 2


@needs_memory(lambda n, d, k, _: 8.0 * (20 * k * _n_monomials(d) ** 2 + n * (3 * _n_monomials(d) + 6 * k)))
@checked
def quadric_shells(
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
    """Fuzzy clustering into ellipses, hyperbolas, parabolas and their kin in any dimension.

    It minimises Σ g(u)Q(x)². Since |Q(x)| grows with the size of a shell, narrow quadrics can have a lower
    objective than the true ones. So the start that wins is the one that ends closest to the points in
    Euclidean distance.

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    fuzzifier : {"auto", "power", "polynomial", "exponential"}, Fuzzifier or function
        The g of the objective: see `algorithms.fuzzifiers`.
    delta : float, "auto", "mean" or None
        The distance of a noise cluster, or None to have none. "auto" measures it on a first fit.
        It is compared with |Q(x)|.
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
        Its ``centers`` are the quadrics' centres, or weighted means where they have none.

    Examples
    --------
    >>> ellipse = np.column_stack([5 + 3 * np.cos(np.arange(30)), 2 + np.sin(np.arange(30))])
    >>> quadric_shells(ellipse, 1, rng=0).centers.round(3)
    array([[5., 2.]])
    """
    X = as_points(X)
    if len(X) < (minimal := _n_monomials(X.shape[1])):
        raise ValueError(f"a quadric in {X.shape[1]} dimensions takes {minimal} points, but X has {len(X)}")
    shape = Shape(_refit_on, codimension=1, degree=2, minimal=minimal, ranks_by_geometry=True)
    return fit_shape(shape, X, n_clusters, fuzzifier, delta, init, n_init, max_iter, tol, rng)


def _quadratic_terms(n_features: int) -> tuple[Labels, Labels, Floats]:
    """The two factors of each term, and the unit that gives its coefficients the norm of A."""
    first, second = np.nonzero(np.tri(n_features))
    return first, second, np.where(first == second, 1, math.sqrt(2))


def _monomials(columns: Floats) -> Floats:
    first, second, units = _quadratic_terms(len(columns))
    return np.vstack([columns, units[:, None] * columns[first] * columns[second]])


def _refit_on(columns: Floats, origin: Floats) -> Refit:
    d, features = len(columns), _monomials(columns)
    first, second, units = _quadratic_terms(d)
    typical = typical_variances(features)

    def refit(weights: Floats) -> Prototypes:
        means, covariances = moments(features, weights)
        axes = least_polynomials(covariances, typical, d)

        def coefficients() -> tuple[Floats, Floats]:
            A, b = np.empty((len(means), d, d)), 0.5 * axes[:, 0, :d]
            A[:, first, second] = A[:, second, first] = axes[:, 0, d:] / units
            return A, b

        def steepness() -> Floats:
            A, b = coefficients()
            squares: Floats = np.square(A @ columns + b[:, :, None]).sum(axis=1)
            return 4 * squares

        def describe() -> tuple[Floats, Quadrics]:
            A, b = coefficients()
            centers, central = means[:, :d].copy(), np.abs(np.linalg.eigvalsh(A)).min(axis=1) > FLAT
            centers[central] = -np.linalg.solve(A[central], b[central, :, None])[:, :, 0]
            return origin + centers, Quadrics(origin, A, b, -np.vecdot(axes[:, 0], means))

        return Prototypes(
            squared_projections(features, means, axes),
            describe,
            steepness,
            lambda: Projection(origin, means, axes, _monomials),
        )

    return refit
