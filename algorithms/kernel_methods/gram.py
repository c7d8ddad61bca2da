"""A sample's Gram matrix K, held whole or as a factor F with K ≈ FFᵀ. The methods ask both the same things."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from algorithms.core.fit import Floats
from algorithms.core.sharing import shared
from algorithms.kernels import Custom, Kernel, Linear, as_kernel

LANDMARKS_PER_RANK = 4
BLOCK_VALUES = 2**19  # kernel values computed at a time while a factor is built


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
        return rows @ self.values


@dataclass(frozen=True, eq=False)
class Factor:
    """``features``, (n, rank): each Φ(x) within a subspace. ``residuals``: its squared distance from that."""

    features: Floats
    residuals: Floats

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
        return (rows @ self.features) @ self.features.T


Gram = Matrix | Factor


def gram_of(X: Floats, kernel: Kernel, rank: int | None, generator: np.random.Generator) -> Gram:
    """Exact unless a ``rank`` is given. The result may be shared, and must not be written to."""
    if isinstance(kernel, Linear):
        return Factor(X, np.zeros(len(X)))
    if rank is None:
        return shared(X, ("gram", kernel), lambda: Matrix(kernel.gram(X, X)))
    seed = generator.bit_generator.random_raw()
    return shared(X, ("factor", kernel, rank, seed), lambda: _factor(X, kernel, rank, seed))


def _factor(X: Floats, kernel: Kernel, rank: int, seed: int) -> Factor:
    """Project on the leading principal directions of a uniform subsample (Nyström's method).

    Pivoting on the largest residual would spend the rank on outliers, one column each. Here every landmark is
    scaled to length 1, so a direction is kept for the number of points that share it, however far they are.
    """
    size = min(len(X), LANDMARKS_PER_RANK * rank)
    landmarks = X[np.random.default_rng(seed).choice(len(X), size, replace=False)]
    lengths = np.sqrt(np.abs(kernel.diagonal(landmarks)))
    lengths[lengths == 0] = 1.0
    values, vectors = np.linalg.eigh(kernel.gram(landmarks, landmarks) / np.outer(lengths, lengths))
    kept = np.flatnonzero(values > 1e-13 * abs(values[-1]))[-rank:]
    if len(kept) == 0:
        raise ValueError("the kernel's Gram matrix has no positive eigenvalue")
    projection = vectors[:, kept] / np.sqrt(values[kept]) / lengths[:, None]
    features = np.empty((len(X), len(kept)))
    block = max(BLOCK_VALUES // size, 1)
    for begin in range(0, len(X), block):
        features[begin : begin + block] = kernel.gram(X[begin : begin + block], landmarks) @ projection
    return Factor(features, np.maximum(kernel.diagonal(X) - np.vecdot(features, features), 0.0))


def peak_bytes(n_points: int, n_features: int, n_clusters: int, options: Mapping[str, Any]) -> float:
    """The Gram matrix or its factor, and the weights of all starts, which advance together."""
    kernel, rank = as_kernel(options.get("kernel", "gaussian")), options.get("rank")
    floats = n_points * (3 * n_features + 8 * n_clusters * options.get("n_init", 10))
    if isinstance(kernel, Linear):
        return 8.0 * floats
    if rank is None:  # allow a user's function two temporaries
        return 8.0 * (floats + n_points**2 * (3 if isinstance(kernel, Custom) else 1))
    landmarks = min(n_points, LANDMARKS_PER_RANK * rank)
    return 8.0 * (floats + n_points * min(rank, n_points) + 5 * landmarks**2 + 3 * BLOCK_VALUES)
