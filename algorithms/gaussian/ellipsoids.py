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
    rows, roots, block = np.empty(n, np.uint64), np.empty(n), np.empty((p, min(n, BLOCK)))
    for i in range(len(weights)):
        center, scatter = ellipsoids.centers[i], ellipsoids.axes[i]
        count, mass = 0, 0.0
        for j in range(n):
            rows[count], roots[count] = j, weights[i, j]
            count += weights[i, j] > 0
        for r in range(count):
            mass += roots[r]
        if not (mass > 0 and sizes[i] > 0):
            continue
        if move:
            anchor = 0  # sums run from a point that has its share of the weight, so they stay small
            while roots[anchor] * count < 0.5 * mass:
                anchor += 1
            for f in range(p):
                origin, offset = columns[f, rows[anchor]], 0.0
                for j in range(n):
                    offset += weights[i, j] * (columns[f, j] - origin)
                center[f] = origin + offset / mass
        for r in range(count):
            roots[r] = math.sqrt(roots[r] / sizes[i])
        scatter[:] = 0.0
        for first in range(0, count, BLOCK):
            own, root = rows[first : min(first + BLOCK, count)], roots[first:]
            for f in range(p):
                mean = center[f]
                for r in range(len(own)):
                    block[f, r] = root[r] * (columns[f, own[r]] - mean)
                g = f if round_ else 0
                add_products(block[g:], block[f, : len(own)], scatter[f, g : f + 1])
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
    for i in range(len(out)):
        for a in range(p):
            scale = 1 / math.sqrt(ellipsoids.variances[i, a])
            for f in range(p):
                whitening[a, f] = scale * ellipsoids.axes[i, a, f]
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
                    for f in range(p):
                        offset = load(offsets, (f, j), TILE)
                        s += offset * whitening[a, f]
                        t += offset * whitening[a + 1, f]
                        u += offset * whitening[a + 2, f]
                        v += offset * whitening[a + 3, f]
                    total += s * s + t * t + u * u + v * v
                store(sums, (j,), total)
            for j in range(len(own)):
                own[j] = sums[j] if sums[j] < FARTHEST else FARTHEST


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
