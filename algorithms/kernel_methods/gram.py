"""A sample's Gram matrix K, held whole or as a factor F with K ≈ FFᵀ. Methods ask both the same things."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from algorithms.core.fit import Floats, Labels
from algorithms.core.radius import probes, radius_among
from algorithms.core.sharing import shared
from algorithms.core.threads import PIECE_OF_WORK, matmul
from algorithms.kernel_methods.small_matrices import FEW_ROWS, inner_products
from algorithms.kernels import Custom, Kernel, Linear, as_kernel

LANDMARKS_PER_RANK = 4
BLOCK_VALUES = 2**19  # kernel values computed at a time for a factor or for new points


@dataclass(frozen=True, eq=False)
class Expansion:
    """Vectors Σⱼ coefficients[i, j] Φ(anchors[j]) in feature space, such as centroids."""

    kernel: Kernel
    anchors: Floats
    coefficients: Floats

    def products(self, X: Floats) -> Floats:
        """(n_vectors, len(X)): each vector's inner product with each Φ(x)."""
        out, block = np.empty((len(X), len(self.coefficients))), max(BLOCK_VALUES // len(self.anchors), 1)
        for begin in range(0, len(X), block):
            values = self.kernel.gram(X[begin : begin + block], self.anchors)
            out[begin : begin + block] = matmul(values, self.coefficients.T)
        return out.T


@dataclass(frozen=True, eq=False)
class Centroids:
    """Centroids C in feature space, which judge new points."""

    vectors: Expansion
    squared_norms: Floats

    def nearest(self, X: Floats) -> Labels:
        return np.asarray(self._scores(X).argmin(axis=0))

    def squared_distances(self, X: Floats) -> Floats:
        """(n_clusters, len(X)): ‖Φ(x) − C‖² = k(x, x) − 2⟨Φ(x), C⟩ + ‖C‖²."""
        return np.asarray(np.maximum(self.vectors.kernel.diagonal(X) + self._scores(X), 0.0))

    def _scores(self, X: Floats) -> Floats:
        return self.squared_norms[:, None] - 2 * self.vectors.products(X)


@dataclass(frozen=True, eq=False)
class Matrix:
    values: Floats

    @property
    def nbytes(self) -> int:
        return self.values.nbytes

    @cached_property
    def diagonal(self) -> Floats:
        return self.values.diagonal().copy()

    @cached_property
    def squared_norm(self) -> float:
        return float(np.vdot(self.values, self.values))

    def times(self, rows: Floats) -> Floats:
        """rows · K."""
        K = self.values
        return matmul(rows, K) if len(rows) > FEW_ROWS else inner_products(rows, K)  # K is symmetric


@dataclass(frozen=True, eq=False)
class Factor:
    """The images Φ(x) within a subspace."""

    features: Floats  # (n, rank): their coordinates
    residuals: Floats  # (n,): their squared distances from the subspace
    axes: Expansion | None = None  # the subspace's axes, unless they are the data's own

    @property
    def nbytes(self) -> int:
        return self.features.nbytes

    @cached_property
    def diagonal(self) -> Floats:
        return np.asarray(np.vecdot(self.features, self.features) + self.residuals)

    @cached_property
    def squared_norm(self) -> float:
        small = self.features.T @ self.features
        return float(np.vdot(small, small))

    def times(self, rows: Floats) -> Floats:
        """rows · FFᵀ."""
        F = self.features
        return rows @ F @ F.T if len(rows) * F.size < PIECE_OF_WORK else matmul(matmul(rows, F), F.T)

    def expansion(self, vectors: Floats) -> Expansion:
        """The vectors with these coordinates in the subspace."""
        if self.axes is None:
            return Expansion(Linear(), vectors, np.eye(len(vectors)))
        return Expansion(self.axes.kernel, self.axes.anchors, vectors @ self.axes.coefficients)


Gram = Matrix | Factor


def gram_of(X: Floats, kernel: Kernel, rank: int | None, generator: np.random.Generator) -> Gram:
    """Exact unless a ``rank`` is given. The result may be shared, and must not be written to."""
    if isinstance(kernel, Linear):
        return Factor(X, np.zeros(len(X)))
    if rank is None:
        return shared(X, ("gram", kernel), lambda: _matrix(X, kernel))
    seed = generator.bit_generator.random_raw()
    return shared(X, ("factor", kernel, rank, seed), lambda: _factor(X, kernel, rank, seed))


def expansion_of(X: Floats, kernel: Kernel, gram: Gram, weights: Floats) -> Expansion:
    """The vectors Σⱼ weights[i, j] Φ(xⱼ), within a factor's subspace if ``gram`` is one."""
    if isinstance(gram, Matrix):
        return Expansion(kernel, X.copy(), weights)
    return gram.expansion(matmul(weights, gram.features))


def _matrix(X: Floats, kernel: Kernel) -> Matrix:
    matrix = Matrix(kernel.gram(X, X))
    _require_contrast(X, matrix.diagonal, matrix.values[0])
    return matrix


def _require_contrast(X: Floats, diagonal: Floats, first_row: Floats) -> None:
    """Refuse a kernel under which all ‖Φ(x₀) − Φ(xⱼ)‖² = K₀₀ − 2K₀ⱼ + Kⱼⱼ are lost in rounding."""
    if (diagonal - 2 * first_row).max() + diagonal[0] <= 1e-12 * diagonal[0] and np.ptp(X, axis=0).any():
        raise ValueError("the kernel cannot tell the points apart: make it narrower, or rescale the data")


def _factor(X: Floats, kernel: Kernel, rank: int, seed: int) -> Factor:
    """Project on the leading principal directions of a uniform subsample (Nyström's method).

    Pivoting on the largest residual would spend the rank on outliers, one column each. Here every landmark is
    scaled to length 1, so a direction is kept for the number of points that share it, however far they are.
    """
    diagonal = kernel.diagonal(X)
    _require_contrast(X, diagonal, kernel.gram(X[:1], X)[0])
    size = min(len(X), LANDMARKS_PER_RANK * rank)
    landmarks = X[np.random.default_rng(seed).choice(len(X), size, replace=False)]
    lengths = np.sqrt(np.abs(kernel.diagonal(landmarks)))
    lengths[lengths == 0] = 1.0
    values, vectors = np.linalg.eigh(kernel.gram(landmarks, landmarks) / np.outer(lengths, lengths))
    kept = np.flatnonzero(values > 1e-13 * abs(values[-1]))[-rank:]
    if len(kept) == 0:
        raise ValueError("the kernel's Gram matrix has no positive eigenvalue")
    axes = Expansion(kernel, landmarks, (vectors[:, kept] / np.sqrt(values[kept]) / lengths[:, None]).T)
    features = axes.products(X).T
    return Factor(features, np.maximum(diagonal - np.vecdot(features, features), 0.0), axes)


def feature_radius(X: Floats, kernel: Kernel, n_clusters: int) -> float:
    """The typical distance in feature space between two points of one cluster."""

    def measure() -> float:
        sample = X[probes(len(X), n_clusters)]
        return radius_among(feature_distances(sample, sample, kernel), n_clusters, X.shape[1])

    return shared(X, ("feature radius", kernel, n_clusters), measure)


def feature_distances(X: Floats, Y: Floats, kernel: Kernel) -> Floats:
    """‖Φ(x) − Φ(y)‖², (len(X), len(Y)), and 0 where that is lost in rounding."""
    norms = np.add.outer(kernel.diagonal(X), kernel.diagonal(Y))
    distances = norms - 2 * kernel.gram(X, Y)
    return np.where(distances > 1e-15 * norms, distances, 0.0)


def peak_bytes(n_points: int, n_features: int, n_clusters: int, options: Mapping[str, Any]) -> float:
    """The Gram matrix or its factor, and the weights of all starts, which advance together."""
    kernel = as_kernel(options.get("kernel", "gaussian"))
    rank: int | None = options.get("rank")
    floats: int = n_points * (3 * n_features + 8 * n_clusters * options.get("n_init", 10))
    if isinstance(kernel, Linear):
        return 8.0 * floats
    if rank is None:  # allow a user's function two temporaries
        return 8.0 * (floats + n_points**2 * (3 if isinstance(kernel, Custom) else 1))
    landmarks = min(n_points, LANDMARKS_PER_RANK * rank)
    return 8.0 * (floats + n_points * min(rank, n_points) + 5 * landmarks**2 + 3 * BLOCK_VALUES)
