"""Kernels k(x, y) = ⟨Φ(x), Φ(y)⟩, each with its way back from a centroid of the images Φ to a point."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Positive, as_points, checked
from algorithms.core.fit import Floats
from algorithms.core.pairwise import products
from algorithms.core.radius import cluster_radius
from algorithms.kernel_methods.affinities import gaussian_gram, raise_to_power
from algorithms.kernel_methods.preimages import gaussian_preimages, numerical_preimage

SIGMA_IN_RADII = 1.5
NARROWEST = 0.5  # in cluster radii: the affinities within a cluster are then about e⁻²


class Kernel(ABC):
    """A kernel. Call it on arrays of points for their Gram matrix."""

    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
        """The Gram matrix, (len(X), len(Y)). Y defaults to X, and sets any parameter that is "auto"."""
        points = as_points(X)
        others = points if Y is None else as_points(Y, "Y")
        if points.shape[1] != others.shape[1]:
            raise ValueError(f"X has {points.shape[1]} features and Y has {others.shape[1]}")
        return self.scaled_to(others, 1).gram(points, others)

    def scaled_to(self, X: Floats, n_clusters: int, *, narrow: bool = False) -> "Kernel":
        """This kernel, with the number that a method would take on X for each parameter that is "auto".

        ``narrow`` is for a factorisation, whose centres any affinity between clusters pulls together. The
        radius grows with the features and the gaps need not, so its σ follows one feature's spread instead.
        """
        return self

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
        parts = ((X[w > 0], w[w > 0] / w.sum(), mean) for w, mean in rows)
        return np.array([numerical_preimage(self.gram, self.diagonal, *part) for part in parts])


@dataclass(frozen=True)
class Linear(Kernel):
    def gram(self, X: Floats, Y: Floats) -> Floats:
        return products(X, Y)

    def diagonal(self, X: Floats) -> Floats:
        return np.asarray(np.vecdot(X, X))

    def preimages(self, X: Floats, weights: Floats, means: Floats) -> Floats:
        return means


@dataclass(frozen=True)
class Polynomial(Kernel):
    degree: int
    coef0: float | Literal["auto"]

    def scaled_to(self, X: Floats, n_clusters: int, *, narrow: bool = False) -> Kernel:
        if self.coef0 != "auto":
            return self
        squares = np.vecdot(X, X) / X.shape[1]
        return Polynomial(self.degree, float(np.median(squares[squares > 0])) if squares.any() else 1.0)

    def gram(self, X: Floats, Y: Floats) -> Floats:
        values = products(X, Y)
        if not raise_to_power(values, float(self.coef0), self.degree):
            raise ValueError(f"the polynomial kernel of degree {self.degree} overflows; scale the data")
        return values


@dataclass(frozen=True)
class Gaussian(Kernel):
    sigma: float | Literal["auto"]

    def scaled_to(self, X: Floats, n_clusters: int, *, narrow: bool = False) -> Kernel:
        if self.sigma != "auto":
            return self
        radii = SIGMA_IN_RADII * math.sqrt(min(2 / X.shape[1], 1)) if narrow else SIGMA_IN_RADII
        return Gaussian(max(radii, NARROWEST) * cluster_radius(X, n_clusters))

    @property
    def _rate(self) -> float:
        """1/2σ², kept finite and above 0 so that its product with a distance is never NaN."""
        return 0.5 / min(max(float(self.sigma), 1e-150), 1e150) ** 2

    def squared_distance_at(self, affinity: float) -> float:
        return -math.log(affinity) / self._rate

    def gram(self, X: Floats, Y: Floats) -> Floats:
        return gaussian_gram(X, Y, self._rate)

    def diagonal(self, X: Floats) -> Floats:
        return np.ones(len(X))

    def preimages(self, X: Floats, weights: Floats, means: Floats) -> Floats:
        return gaussian_preimages(X, weights, means, self._rate)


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
    """The linear kernel xᵀy, under which a kernel method works in the data's own space.

    Returns
    -------
    Kernel

    Examples
    --------
    >>> linear()([[1, 2]], [[3, 4]])
    array([[11.]])
    """
    return Linear()


@checked
def polynomial(degree: Count = 2, coef0: NonNegative | Literal["auto"] = "auto") -> Kernel:
    """The polynomial kernel (xᵀy + coef0)^degree.

    Parameters
    ----------
    degree : int
    coef0 : float or "auto"
        In the data's units, squared. "auto" is the median of ‖x‖²/n_features over the points other than the
        origin, which is near 1 on standardised data.

    Returns
    -------
    Kernel

    Examples
    --------
    >>> polynomial(degree=2, coef0=1)([[1, 2]], [[3, 4]])
    array([[144.]])
    """
    return Polynomial(int(degree), "auto" if coef0 == "auto" else float(coef0))


@checked
def gaussian(sigma: Positive | Literal["auto"] = "auto") -> Kernel:
    """The Gaussian kernel exp(−‖x − y‖²/2σ²).

    Parameters
    ----------
    sigma : float or "auto"
        The width σ, in the data's units. "auto" follows the typical distance between two points of one
        cluster, which each method measures on the data that it is given. Where gaps part the data into curved
        clusters, the methods that cluster by centroids also try narrower ones.

    Returns
    -------
    Kernel

    Examples
    --------
    >>> gaussian(sigma=5)([[0, 0]], [[0, 0], [3, 4]]).round(3)
    array([[1.   , 0.607]])
    """
    return Gaussian("auto" if sigma == "auto" else float(sigma))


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
