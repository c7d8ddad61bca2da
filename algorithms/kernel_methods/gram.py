"""A sample's Gram matrix K, held whole or as a factor F with K ≈ FFᵀ. Methods ask both the same things."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats
from algorithms.core.noise import probes, radius_among
from algorithms.core.sharing import shared
from algorithms.kernels import Custom, Kernel, Linear, as_kernel

FEW_ROWS = 24  # up to here, BLAS spends longer on repacking K than it gains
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
        return _thin_product(rows, self.values) if len(rows) <= FEW_ROWS else rows @ self.values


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
        return shared(X, ("gram", kernel), lambda: _matrix(X, kernel))
    seed = generator.bit_generator.random_raw()
    return shared(X, ("factor", kernel, rank, seed), lambda: _factor(X, kernel, rank, seed))


def _matrix(X: Floats, kernel: Kernel) -> Matrix:
    matrix = Matrix(kernel.gram(X, X))
    _require_contrast(X, matrix.diagonal, matrix.values[0])
    return matrix


def _require_contrast(X: Floats, diagonal: Floats, first_row: Floats) -> None:
    """If all images coincide to within rounding, any clustering of them is arbitrary."""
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
    projection = vectors[:, kept] / np.sqrt(values[kept]) / lengths[:, None]
    features = np.empty((len(X), len(kept)))
    block = max(BLOCK_VALUES // size, 1)
    for begin in range(0, len(X), block):
        features[begin : begin + block] = kernel.gram(X[begin : begin + block], landmarks) @ projection
    return Factor(features, np.maximum(diagonal - np.vecdot(features, features), 0.0))


def feature_radius(X: Floats, kernel: Kernel, n_clusters: int) -> float:
    """The typical distance in feature space between two points of one cluster."""

    def measure() -> float:
        sample = X[probes(len(X), n_clusters)]
        return radius_among(feature_distances(sample, sample, kernel), n_clusters)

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


@compiled
def _thin_product(rows: Floats, K: Floats) -> Floats:
    """rows · K, three rows by four rows of K at a time, whose twelve weights stay in registers."""
    m, n = rows.shape
    out, w = np.zeros((m + 2, n)), np.zeros((m + 2, n + 3))
    for a in range(m):
        for j in range(n):
            w[a, j] = rows[a, j]
    for j in range(0, n, 4):
        p, q, r, s = K[j], K[min(j + 1, n - 1)], K[min(j + 2, n - 1)], K[min(j + 3, n - 1)]
        for a in range(0, m, 3):
            x, y, z = out[a], out[a + 1], out[a + 2]
            xp, xq, xr, xs = w[a, j], w[a, j + 1], w[a, j + 2], w[a, j + 3]
            yp, yq, yr, ys = w[a + 1, j], w[a + 1, j + 1], w[a + 1, j + 2], w[a + 1, j + 3]
            zp, zq, zr, zs = w[a + 2, j], w[a + 2, j + 1], w[a + 2, j + 2], w[a + 2, j + 3]
            for c in range(n):
                pc, qc, rc, sc = p[c], q[c], r[c], s[c]
                x[c] += xp * pc + xq * qc + xr * rc + xs * sc
                y[c] += yp * pc + yq * qc + yr * rc + ys * sc
                z[c] += zp * pc + zq * qc + zr * rc + zs * sc
    return out[:m]
