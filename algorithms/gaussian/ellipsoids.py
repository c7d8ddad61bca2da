"""Ellipsoids as the compiled loops hold them: fitted to weighted points, and measured from.

``columns`` holds one feature to a row, and ``weights`` one cluster to a row.
"""

import math
from typing import NamedTuple

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.eigen import diagonalise
from algorithms.core.fit import Floats
from algorithms.core.lanes import TILE, full, load, store
from algorithms.core.products import add_products

BLOCK = 256  # points at a time, so that the inner loops stay in the cache
FARTHEST = 1e290  # squared distances stop here, so that their sums stay finite


class Ellipsoids(NamedTuple):
    centers: Floats  # (k, p)
    axes: Floats  # (k, p, p), an eigenvector of the covariance to a row
    variances: Floats  # (k, p), along the axes

    @classmethod
    def at(cls, centers: Floats) -> "Ellipsoids":
        """Ellipsoids that have yet to be fitted."""
        k, p = centers.shape
        return cls(centers.copy(), np.zeros((k, p, p)), np.zeros((k, p)))

    def covariances(self) -> Floats:
        roots = self.axes * np.sqrt(self.variances)[:, :, None]
        return np.asarray(roots.mT @ roots)


@compiled
def refit(
    ellipsoids: Ellipsoids,
    columns: Floats,
    weights: Floats,
    sizes: Floats,
    ridge: Floats,
    round_: bool,
    move: bool | np.bool_,
) -> None:
    """Write each weighted mean v, if ``move``, and the axes and variances of Σ weight·(x − v)(x − v)ᵀ/size.

    ``ridge`` is added to that matrix's diagonal. If the clusters will be made ``round_``, the rest of it is
    not needed. A cluster with no weight is left as it was.
    """
    p, n = columns.shape
    rows, picked, block = np.empty(n + 1, np.uint64), np.empty(n + 1), np.empty((p + 1, min(n, BLOCK)))
    for i in range(len(weights)):
        center, scatter, own = ellipsoids.centers[i], ellipsoids.axes[i], weights[i]
        count, mass = 0, 0.0
        for j in range(n):
            count, mass = count + (own[j] > 0), mass + own[j]
        if not (mass > 0 and sizes[i] > 0):
            continue
        if move:
            anchor = 0  # sums run from a point that has its share of the weight, so they stay small
            while own[anchor] * count < 0.5 * mass:
                anchor += 1
            for f in range(p):
                origin, offset = columns[f, anchor], 0.0
                for j in range(n):
                    offset += own[j] * (columns[f, j] - origin)
                center[f] = origin + offset / mass
        sparse = count < n * min(0.05 * p, 0.7)  # then it pays to pick out the points that have weight
        if sparse:
            at = np.uint64(0)
            for j in range(n):
                rows[at], picked[at] = j, own[j]
                at += np.uint64(own[j] > 0)
            own = picked[:count]
        scatter[:] = 0.0
        for first in range(0, len(own), BLOCK):
            shares, members, per_size = own[first : first + BLOCK], rows[first:], 1 / sizes[i]
            for f in range(p):
                x, mean = columns[f, first:], center[f]
                if sparse:
                    for r in range(len(shares)):
                        block[f, r] = columns[f, members[r]] - mean
                else:
                    for r in range(len(shares)):
                        block[f, r] = x[r] - mean
                for r in range(len(shares)):
                    block[p, r] = shares[r] * per_size * block[f, r]
                g = f if round_ else 0
                add_products(block[g:], block[p, : len(shares)], scatter[f, g : f + 1])
        for f in range(p):
            scatter[f, f] += ridge[f]
            for g in range(f):
                scatter[g, f] = scatter[f, g]
        diagonalise(scatter, ellipsoids.variances[i])


@compiled
def mahalanobis(ellipsoids: Ellipsoids, columns: Floats, out: Floats) -> None:
    """Write Σ (axis·(x − centre))²/variance, for each cluster and point, to ``out``, (k, n)."""
    p, n = columns.shape
    whitening = np.zeros(((p + 3) // 4 * 4, p))  # four axes at a time share each load of the points
    offsets, sums = np.zeros((p, BLOCK)), np.empty(BLOCK)
    triangular = 8 < p < n / 8  # then the products that this saves repay it
    for i in range(len(out)):
        for a in range(p):
            scale = 1 / math.sqrt(ellipsoids.variances[i, a])
            for f in range(p):
                whitening[a, f] = scale * ellipsoids.axes[i, a, f]
        if triangular:
            _make_triangular(whitening)
        for first in range(0, n, BLOCK):
            own = out[i, first : first + BLOCK]
            for f in range(p):
                x, mean = columns[f, first:], ellipsoids.centers[i, f]
                for j in range(len(own)):
                    offsets[f, j] = x[j] - mean
            for j in range(0, len(own), TILE):
                total = full(TILE, 0.0)
                for a in range(0, p, 4):
                    s = t = u = v = full(TILE, 0.0)
                    for f in range(min(a + 4, p) if triangular else p):
                        offset = load(offsets, (f, j), TILE)
                        s += offset * whitening[a, f]
                        t += offset * whitening[a + 1, f]
                        u += offset * whitening[a + 2, f]
                        v += offset * whitening[a + 3, f]
                    total += s * s + t * t + u * u + v * v
                store(sums, (j,), total)
            for j in range(len(own)):
                own[j] = sums[j] if sums[j] < FARTHEST else FARTHEST


@compiled(inline="always")
def _make_triangular(A: Floats) -> None:
    """Rotate pairs of rows until A is lower triangular (Givens). That changes no ‖Ax‖."""
    for f in range(A.shape[1] - 1, 0, -1):
        for a in range(f):
            length = math.sqrt(A[a, f] ** 2 + A[f, f] ** 2)
            if length > 0:
                sine, cosine = A[a, f] / length, A[f, f] / length
                upper, lower = A[a], A[f]
                for g in range(f + 1):
                    x, y = upper[g], lower[g]
                    upper[g], lower[g] = cosine * x - sine * y, sine * x + cosine * y


@compiled
def excess_distances(raw: Floats, variances: Floats, sizes: Floats) -> Floats:
    """By what factor a cluster's new points lie farther out than χ² says, in squared Mahalanobis distance.

    They do if the bound has narrowed the ``raw`` variances, or if the cluster was fitted to few points. The
    mean for few points is known without a bound, and for a cluster that is really round. The lower holds.
    """
    k, p = raw.shape
    excess = np.empty(k)
    for i in range(k):
        narrowed = spread = precision = 0.0
        for f in range(p):
            narrowed += raw[i, f] / variances[i, f] / p
            spread, precision = spread + raw[i, f] / p, precision + 1 / variances[i, f] / p
        if_unbounded = (sizes[i] + 1) / max(sizes[i] - p - 2, 1e-3)
        excess[i] = max(1.0, narrowed, min(if_unbounded, spread * precision))
    return excess


@compiled
def rounding_distances(ellipsoids: Ellipsoids, ridge: Floats) -> Floats:
    """What rounding, with the variances ``ridge``, adds on average to each cluster's squared distances."""
    k, p = ellipsoids.variances.shape
    added = np.zeros(k)
    for i in range(k):
        for a in range(p):
            for f in range(p):
                added[i] += ridge[f] * ellipsoids.axes[i, a, f] ** 2 / ellipsoids.variances[i, a]
    return added
