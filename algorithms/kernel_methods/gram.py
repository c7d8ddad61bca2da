"""A sample's Gram matrix K, held whole or as a factor F with K ≈ FFᵀ. Methods ask both the same things."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats
from algorithms.core.lanes import full, load, prefetch, total
from algorithms.core.noise import probes, radius_among
from algorithms.core.sharing import shared
from algorithms.kernels import Custom, Kernel, Linear, as_kernel

FEW_ROWS = 36  # up to here, BLAS spends longer on repacking K than it gains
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
        if len(rows) > FEW_ROWS or len(self.values) < 4:
            return rows @ self.values
        out = np.empty(rows.shape)
        _thin_product(rows, self.values, out)
        return out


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
def _thin_product(rows: Floats, K: Floats, out: Floats) -> None:
    """out = rows · K for a symmetric K, as nine inner products at a time, which stay in registers."""
    m, n = rows.shape
    whole, tail = n // 4 * 4, -n % 4
    padded = np.zeros((m + 2, n + tail))
    for a in range(m):
        for j in range(whole):
            padded[a, j] = rows[a, j]
        for j in range(whole, n):  # K's last four columns are read together, with zeros for any seen before
            padded[a, j + tail] = rows[a, j]
    for i in range(0, n, 3):
        j, k = min(i + 1, n - 1), min(i + 2, n - 1)
        for a in range(0, m, 3):
            xi = yi = zi = xj = yj = zj = xk = yk = zk = full(4, 0.0)
            for quad in range(0, n, 4):
                x, y = load(padded, (a, quad), 4), load(padded, (a + 1, quad), 4)
                z = load(padded, (a + 2, quad), 4)
                prefetch(K, (i + 3, 3 * quad * (a == 0)))  # the next three rows
                c = min(quad, n - 4)
                p, q, r = load(K, (i, c), 4), load(K, (j, c), 4), load(K, (k, c), 4)
                xi, yi, zi = xi + x * p, yi + y * p, zi + z * p
                xj, yj, zj = xj + x * q, yj + y * q, zj + z * q
                xk, yk, zk = xk + x * r, yk + y * r, zk + z * r
            b, c = min(a + 1, m - 1), min(a + 2, m - 1)  # rows past the end are overwritten by the last
            out[c, i], out[c, j], out[c, k] = total(zi), total(zj), total(zk)
            out[b, i], out[b, j], out[b, k] = total(yi), total(yj), total(yk)
            out[a, i], out[a, j], out[a, k] = total(xi), total(xj), total(xk)
