"""Kernels, each with its pre-image: the point z whose image Φ(z) is nearest to a centroid Σ γⱼ Φ(xⱼ)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Positive, as_points, checked
from algorithms.core.compiled import compiled
from algorithms.core.distances import (
    distances_to,
    squared_distance,
    transposed,
    weighted_means,
)
from algorithms.core.elementary import exp
from algorithms.core.fit import Floats
from algorithms.core.sharing import shared

FEW_FEATURES = 16  # up to here, differences beat a matrix product and cost about as much as a copy
SHARED_POINTS = 1024  # up to here, distances are worth keeping beside a Gram matrix


class Kernel(ABC):
    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
        """The Gram matrix, (len(X), len(Y)). Y defaults to X."""
        points = as_points(X)
        others = points if Y is None else as_points(Y, "Y")
        if points.shape[1] != others.shape[1]:
            raise ValueError(f"X has {points.shape[1]} features and Y has {others.shape[1]}")
        return self.gram(points, others)

    @abstractmethod
    def gram(self, X: Floats, Y: Floats) -> Floats:
        """The Gram matrix of points that are already checked, the caller's to overwrite."""

    def diagonal(self, X: Floats) -> Floats:
        """k(x, x) of each point."""
        blocks = np.array_split(X, math.ceil(len(X) / 64))
        return np.concatenate([self.gram(block, block).diagonal() for block in blocks])

    def preimages(self, X: Floats, weights: Floats, means: Floats) -> Floats:
        """One pre-image for each row of ``weights``, searched for from that row's weighted mean."""
        rows = zip(weights, means, strict=True)
        return np.array([self._descend(X[w > 0], w[w > 0] / w.sum(), mean) for w, mean in rows])

    def _descend(self, X: Floats, weights: Floats, mean: Floats) -> Floats:
        """Minimise k(z, z) − 2 Σ γⱼ k(z, xⱼ), in units of the cluster's radius, by central differences."""
        from scipy.optimize import minimize

        radius = math.sqrt(weights @ np.square(X - mean).sum(axis=1))
        step, axes = 1e-5, np.eye(len(mean))
        probes = step * np.vstack([np.zeros(len(mean)), axes, -axes])
        size = weights @ np.abs(self.diagonal(X)) or 1.0

        def value_and_gradient(offset: Floats) -> tuple[float, Floats]:
            Z = mean + radius * (offset + probes)
            values = (self.diagonal(Z) - 2 * self.gram(Z, X) @ weights) / size
            ahead, behind = values[1:].reshape(2, -1)
            return values[0], (ahead - behind) / (2 * step)

        options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 200}
        found = minimize(value_and_gradient, probes[0], jac=True, method="L-BFGS-B", options=options)
        return np.asarray(mean + radius * found.x)


@dataclass(frozen=True)
class Linear(Kernel):
    def gram(self, X: Floats, Y: Floats) -> Floats:
        return X @ Y.T

    def preimages(self, X: Floats, weights: Floats, means: Floats) -> Floats:
        return means


@dataclass(frozen=True)
class Polynomial(Kernel):
    degree: int
    coef0: float

    def gram(self, X: Floats, Y: Floats) -> Floats:
        values = X @ Y.T
        if not _raise_to_power(values, self.coef0, self.degree):
            raise ValueError(f"the polynomial kernel of degree {self.degree} overflows; scale the data")
        return values


@dataclass(frozen=True)
class Gaussian(Kernel):
    sigma: float

    @property
    def _rate(self) -> float:
        """1/2σ², kept finite and above 0 so that its product with a distance is never NaN."""
        return 0.5 / min(max(self.sigma, 1e-150), 1e150) ** 2

    def gram(self, X: Floats, Y: Floats) -> Floats:
        if X.shape[1] <= FEW_FEATURES:
            values = np.empty((len(X), len(Y)))  # NumPy asks for huge pages, which are quicker to touch
            _fill_gaussian(X, transposed(Y), self._rate, values)
            return values
        if X is Y and len(X) <= SHARED_POINTS:
            values = shared(X, "pairwise distances", lambda: _distances_by_product(X, X)).copy()
        else:
            values = _distances_by_product(X, Y)
        _decay(values.reshape(-1), self._rate)
        return values

    def diagonal(self, X: Floats) -> Floats:
        return np.ones(len(X))

    def preimages(self, X: Floats, weights: Floats, means: Floats) -> Floats:
        rows = zip(weights, means, strict=True)
        return np.array([_mean_shift(X, w, mean, self._rate) for w, mean in rows])


@dataclass(frozen=True, eq=False)
class Custom(Kernel):
    """A user's ``function(X, Y)``. Its pre-image is found numerically."""

    function: Callable[[Floats, Floats], ArrayLike]

    def gram(self, X: Floats, Y: Floats) -> Floats:
        values = np.array(self.function(X.copy(), Y.copy()), dtype=np.float64, order="C")
        if values.shape != (wanted := (len(X), len(Y))):
            raise ValueError(f"kernel(X, Y) must have shape (len(X), len(Y)) = {wanted}, not {values.shape}")
        if not np.isfinite(values).all():
            raise ValueError("kernel(X, Y) returned NaN or infinity")
        return values


@checked
def linear() -> Kernel:
    """xᵀy."""
    return Linear()


@checked
def polynomial(degree: Count = 2, coef0: NonNegative = 1.0) -> Kernel:
    """(xᵀy + coef0)^degree."""
    return Polynomial(int(degree), float(coef0))


@checked
def gaussian(sigma: Positive = 1.0) -> Kernel:
    """exp(−‖x − y‖²/2σ²)."""
    return Gaussian(float(sigma))


BUILT_IN: dict[str, Callable[..., Kernel]] = {
    "linear": linear,
    "polynomial": polynomial,
    "gaussian": gaussian,
}
KernelLike = str | Kernel | Callable[[Floats, Floats], ArrayLike]


def as_kernel(kernel: KernelLike) -> Kernel:
    """The kernel for a built-in's name, or for a plain function ``kernel(X, Y)`` giving a Gram matrix."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, str) and kernel in BUILT_IN:
        return BUILT_IN[kernel]()
    if callable(kernel):
        return Custom(kernel)
    raise ValueError(f"kernel must be one of {tuple(BUILT_IN)} or a function kernel(X, Y), not {kernel!r}")


def _distances_by_product(X: Floats, Y: Floats) -> Floats:
    origin = np.median(Y[:: len(Y) // 32 + 1], axis=0)
    A = X - origin
    B = A if Y is X else Y - origin
    values = A @ B.T
    _expand(values, np.square(A).sum(axis=1), np.square(B).sum(axis=1), X, Y)
    return values


@compiled(fastmath=False)  # the order of the sum keeps the result symmetric
def _expand(products: Floats, x_norms: Floats, y_norms: Floats, X: Floats, Y: Floats) -> None:
    """Turn xᵀy into ‖x‖² + ‖y‖² − 2xᵀy, and go back to differences where that cancels three digits."""
    for i in range(len(X)):
        row, norm = products[i], x_norms[i]
        for j in range(len(Y)):
            row[j] = (norm + y_norms[j]) - 2 * row[j]
        for j in range(len(Y)):
            if row[j] < 1e-3 * (norm + y_norms[j]):
                row[j] = squared_distance(X, i, Y, j)


@compiled
def _fill_gaussian(X: Floats, columns: Floats, rate: float, out: Floats) -> None:
    for i in range(len(X)):
        distances_to(columns, X[i], out[i])
        _decay(out[i], rate)


@compiled
def _decay(distances: Floats, rate: float) -> None:
    for j in range(len(distances)):
        distances[j] = exp(-rate * distances[j])


@compiled
def _raise_to_power(products: Floats, coef0: float, degree: int) -> bool:
    """In place. Says whether all values are finite."""
    base, overflows = np.empty(products.shape[1]), 0
    for i in range(len(products)):
        row = products[i]
        for j in range(len(row)):
            base[j] = row[j] = row[j] + coef0
        for _ in range(degree - 1):
            for j in range(len(row)):
                row[j] *= base[j]
        for j in range(len(row)):
            overflows += not abs(row[j]) < np.inf
    return overflows == 0


@compiled
def _mean_shift(X: Floats, weights: Floats, mean: Floats, rate: float) -> Floats:
    """Iterate z ← Σ γⱼ k(z, xⱼ) xⱼ / Σ γⱼ k(z, xⱼ), which is the Welsch W-estimator of location."""
    n_features, n = X.shape[1], 0
    offsets, kept = np.empty(X.shape), np.empty(len(X))
    for j in range(len(X)):
        for f in range(n_features):
            offsets[n, f] = X[j, f] - mean[f]
        kept[n] = weights[j]
        n += weights[j] > 0
    columns, pull = transposed(offsets[:n]), np.empty((1, n))
    z, previous, distances = np.zeros((1, n_features)), np.empty((1, n_features)), pull[0]
    for _ in range(1000):
        distances_to(columns, z[0], distances)
        nearest = np.inf
        for j in range(n):
            nearest = min(nearest, distances[j])
        for j in range(n):  # measured from the nearest point, the weights cannot all underflow
            distances[j] = kept[j] * exp(rate * (nearest - distances[j]))
        for f in range(n_features):
            previous[0, f] = z[0, f]
        weighted_means(columns, pull, z)
        if rate * squared_distance(z, 0, previous, 0) <= 1e-18:  # a step of about σ/10⁹
            break
    found = np.empty(n_features)
    for f in range(n_features):
        found[f] = mean[f] + z[0, f]
    return found
