"""The steps of MCD clustering, and its objective.

Points go to the cluster at the least Mahalanobis distance D, and each cluster is refitted on its closest
hᵢ = ⌊(nᵢ + p + 1)/2⌋ points. With one cluster that is the MCD, and each step lowers its objective, log det Σ.

With several clusters the determinants cannot rank the fits: they are lowest when all centres share the
densest cluster and ignore the rest. The objective is then −Σ log max(πᵢφᵢ, δ/2) over all points, in which an
ignored one counts as noise of density δ. A step can raise it.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, chdtri

from algorithms.core.compiled import compiled
from algorithms.core.distances import transposed
from algorithms.core.eigen import bound_each
from algorithms.core.fit import Floats, Labels
from algorithms.core.partition import cluster_sizes, keep_closest, record_changes, reseed_empty
from algorithms.core.radius import fixed_sample
from algorithms.core.selection import order_statistic
from algorithms.gaussian.ellipsoids import Ellipsoids, excess_distances, mahalanobis, refit
from algorithms.gaussian.limits import ShapeLimits, local_variance
from algorithms.gaussian.noise import FEWEST_POINTS, noise_density

LEAST_VARIANCE = 1e-2  # in squared spreads. Without it, tied points have determinant 0.
LONGEST_CYCLE = 12


class Halves(NamedTuple):
    """Where a descent stands."""

    centers: Floats
    objective: float
    ellipsoids: Ellipsoids  # of the halves, on the scaled features
    factor: float  # makes their covariances those of whole Gaussian clusters
    halves: Labels  # for the next step, with -1 for the other points
    inliers: Labels  # -1 for a far point
    n_iter: int
    converged: bool


class Halving:
    """Descents on one sample, whose features are divided by their spreads."""

    def __init__(self, X: Floats, n_clusters: int, limits: ShapeLimits, max_iter: int, tol: float) -> None:
        self.n_clusters, self.limits, self.max_iter, self.tol = n_clusters, limits, max_iter, tol
        sample = X[fixed_sample(len(X), 31)]
        self.origin = np.sort(sample, axis=0)[len(sample) // 2]
        self.scaled = (X - self.origin) / limits.spreads
        self.columns, self.log_unit = transposed(self.scaled), float(np.log(limits.spreads).sum())
        if n_clusters > 1:
            self.log_noise = noise_density(self.scaled, n_clusters, self._bound, limits.ridge) - math.log(2)
            self.least = local_variance(self.scaled, n_clusters)

    def _bound(self, variances: Floats, sizes: Floats) -> None:
        bound_each(variances, self.limits.ratio, LEAST_VARIANCE)

    def descend(self, partition: Labels, n_steps: int) -> Halves:
        (p, n), k, (spreads, ridge, ratio) = self.columns.shape, self.n_clusters, self.limits
        ellipsoids, distances = Ellipsoids.at(self.scaled[:k]), np.empty((k, n))
        halves, inliers = partition.copy(), np.empty(n, np.int64)
        log_det, share, n_iter, converged = _concentrate(
            ellipsoids,
            self.columns,
            halves,
            inliers,
            distances,
            ridge,
            ratio,
            min(n_steps, self.max_iter),
            self.tol,
        )
        factor = share / chdtr(p + 2, chdtri(p, 1 - share))
        if k == 1:
            objective = log_det + 2 * self.log_unit
        else:
            objective = n * self.log_unit - _likelihood(
                ellipsoids.variances, factor, distances, inliers, self.log_noise, self.least
            )
        centers = self.origin + spreads * ellipsoids.centers
        return Halves(centers, objective, ellipsoids, factor, halves, inliers, n_iter, converged)

    def finish(self, run: Halves) -> Halves:
        if run.converged or run.n_iter == self.max_iter:
            return run
        ended = self.descend(run.halves, self.max_iter - run.n_iter)
        return ended._replace(n_iter=run.n_iter + ended.n_iter)


@compiled
def _concentrate(
    ellipsoids: Ellipsoids,
    columns: Floats,
    halves: Labels,
    inliers: Labels,
    distances: Floats,
    ridge: Floats,
    ratio: float,
    max_iter: int,
    tol: float,
) -> tuple[float, float, int, bool]:
    """Fit ``ellipsoids`` to ``halves``, and improve the two in turn.

    Returns the mean log det, the share of the inliers that was fitted, the steps, and whether they settled.
    """
    (p, n), k = columns.shape, len(distances)
    sizes, raw, chosen = np.empty(k), np.empty((k, p)), np.empty(n, np.int64)
    n_iter, earlier = 0, np.inf
    while True:
        weights, n_fitted = distances, 0.0  # the distances are no longer needed
        for i in range(k):
            size = 0.0
            for j in range(n):
                weights[i, j] = halves[j] == i
                size += weights[i, j]
            sizes[i], n_fitted = size, n_fitted + size
        refit(ellipsoids, columns, weights, sizes, ridge, ratio == 1, True)
        variances, total = ellipsoids.variances, 0.0
        for i in range(k):
            for f in range(p):
                raw[i, f] = variances[i, f]
        bound_each(variances, ratio, LEAST_VARIANCE)
        for i in range(k):
            for f in range(p):  # log det, and what the bound costs in likelihood
                total += sizes[i] * (math.log(variances[i, f]) + raw[i, f] / variances[i, f] - 1)
        mahalanobis(ellipsoids, columns, distances)
        n_inliers = _choose_halves(distances, excess_distances(raw, variances, sizes), p, chosen, inliers)
        n_iter += 1
        settled = record_changes(chosen, halves) <= tol * n or total == earlier
        if settled or n_iter == max_iter:
            return total / n_fitted, min(n_fitted / n_inliers, 1.0), n_iter, settled
        if n_iter % LONGEST_CYCLE == 0:
            earlier = total


@compiled
def _choose_halves(distances: Floats, excess: Floats, p: int, halves: Labels, inliers: Labels) -> int:
    """Write the labels of each cluster's closest hᵢ points and of all but the far ones, and count the latter.

    Far points count towards the nᵢ in proportion. Otherwise a group of them would all count for one cluster,
    outnumber it, and enter its closest half.
    """
    k, n = distances.shape
    nearest = np.empty(n)
    nearest[:] = np.inf
    for i in range(k):
        for j in range(n):
            halves[j] = i if distances[i, j] < nearest[j] else halves[j]
            nearest[j] = min(nearest[j], distances[i, j])
    # A Gaussian's D seldom passes this multiple of its median, which is about p unless most rows are tied.
    cutoff = (1 + 24 / p) * max(order_statistic(nearest, max(n // 2, k - 1)), p)
    for j in range(n):
        inliers[j] = halves[j] if nearest[j] <= cutoff * excess[halves[j]] else -1
    sizes, n_inliers = cluster_sizes(inliers, k), 0
    reseed_empty(inliers, nearest, sizes)
    for j in range(n):
        halves[j] = inliers[j] if inliers[j] >= 0 else halves[j]
        n_inliers += inliers[j] >= 0
    rows, own = np.empty(n + 1, np.int64), np.empty(n)
    for i in range(k):
        size = 0
        for j in range(n):
            rows[size] = j
            size += halves[j] == i
        for r in range(size):
            own[r], halves[rows[r]] = nearest[rows[r]], -1
        keep_closest(rows[:size], own[:size], min(size, (sizes[i] * n // n_inliers + p + 1) // 2))
        for row in rows[:size]:
            if row >= 0:
                halves[row] = i
    return n_inliers


@compiled
def _likelihood(
    variances: Floats, factor: float, distances: Floats, inliers: Labels, log_noise: float, least: float
) -> float:
    """Σ log max(πᵢφᵢ, noise), where the covariances are ``factor`` times those that gave the distances.

    A cluster earns nothing by having a handful of points, or by a mean variance below ``least``.
    """
    k, n = distances.shape
    best, sizes, n_inliers = np.empty(n), cluster_sizes(inliers, k), 0
    best[:] = log_noise
    for size in sizes:
        n_inliers += size
    for i in range(k):
        if sizes[i] < min(FEWEST_POINTS, n_inliers // (2 * k)):
            continue
        level, mean = math.log(sizes[i] / n_inliers), 0.0
        for variance in variances[i]:
            mean += variance / len(variances[i])
        scale = max(factor, least / mean)
        for variance in variances[i]:
            level -= 0.5 * math.log(2 * math.pi * scale * variance)
        for j in range(n):
            best[j] = max(best[j], level - distances[i, j] / (2 * scale))
    total = 0.0
    for j in range(n):
        total += best[j]
    return total
