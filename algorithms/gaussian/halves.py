"""The steps of MCD clustering, and its objective.

Each cluster is refitted on its hᵢ = ⌊(nᵢ + p + 1)/2⌋ points of least squared Mahalanobis distance D. With one
cluster that is the MCD, and each step lowers its objective, log det Σ. A point goes to the cluster with the
least D + log det Σ. By D alone, a cluster that grew would win more points, and grow again.

With several clusters the determinants cannot rank the fits: they are lowest when all centres share the
densest cluster and ignore the rest. The objective is then −Σ log max(πᵢφᵢ, δ/2) over all points, in which an
ignored one counts as noise of density δ. φᵢ is fitted to all but the far points. A step can raise it.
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
from algorithms.gaussian.ellipsoids import (
    Ellipsoids,
    excess_distances,
    mahalanobis,
    refit,
    rounding_distances,
)
from algorithms.gaussian.limits import ShapeLimits, local_variance
from algorithms.gaussian.noise import FEWEST_POINTS, noise_density

LEAST_VARIANCE = 1e-2  # in squared spreads. Without it, tied points have determinant 0.
FAR_TAIL = 0.01  # the share of a Gaussian that counts as far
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

    def rank(self) -> tuple[bool, float]:
        """Lower is better. A fit that spends a cluster on a handful of points comes last."""
        sizes = cluster_sizes(self.inliers, len(self.centers))
        return bool(sizes.min() < _handful(sizes)), self.objective


class _Steps(NamedTuple):
    ridge: Floats
    ratio: float
    factor: float  # the `_consistency` of an exact half
    reach: float  # a point is far beyond this multiple of the median D
    tol: float


def _consistency(p: int, share: float) -> float:
    """A Gaussian's covariance over that of its closest ``share``."""
    return float(share / chdtr(p + 2, chdtri(p, 1 - share)))


class Halving:
    """Descents on one sample, whose features are divided by their spreads."""

    def __init__(self, X: Floats, n_clusters: int, limits: ShapeLimits, max_iter: int, tol: float) -> None:
        self.n_clusters, self.limits, self.max_iter, p = n_clusters, limits, max_iter, X.shape[1]
        reach = float(chdtri(p, FAR_TAIL) / chdtri(p, 0.5))
        self.steps = _Steps(limits.ridge, limits.ratio, _consistency(p, 0.5), reach, tol)
        self.whole_steps = self.steps._replace(factor=1.0)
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
        (p, n), k = self.columns.shape, self.n_clusters
        ellipsoids, distances = Ellipsoids.at(self.scaled[:k]), np.empty((k, n))
        halves, inliers = partition.copy(), np.empty(n, np.int64)
        log_det, share, n_iter, converged = _concentrate(
            ellipsoids, self.columns, halves, inliers, distances, self.steps, min(n_steps, self.max_iter)
        )
        objective = log_det + 2 * self.log_unit if k == 1 else self._reweighted_objective(inliers, distances)
        centers = self.origin + self.limits.spreads * ellipsoids.centers
        return Halves(
            centers, objective, ellipsoids, _consistency(p, share), halves, inliers, n_iter, converged
        )

    def _reweighted_objective(self, inliers: Labels, distances: Floats) -> float:
        """Halves are too noisy to judge by, so the densities are fitted to all of each cluster's inliers."""
        whole, labels = Ellipsoids.at(self.scaled[: self.n_clusters]), np.empty_like(inliers)
        _concentrate(whole, self.columns, inliers.copy(), labels, distances, self.whole_steps, 1)
        distances += rounding_distances(whole, self.limits.ridge)[:, None]
        scaled = _likelihood(whole.variances, distances, labels, self.log_noise, self.least)
        return len(labels) * self.log_unit - scaled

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
    steps: _Steps,
    max_iter: int,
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
        refit(ellipsoids, columns, weights, sizes, steps.ridge, steps.ratio == 1, np.bool_(True))
        variances, total = ellipsoids.variances, 0.0
        for i in range(k):
            for f in range(p):
                raw[i, f] = variances[i, f]
        bound_each(variances, steps.ratio, LEAST_VARIANCE)
        for i in range(k):
            for f in range(p):  # log det, and what the bound costs in likelihood
                total += sizes[i] * (math.log(variances[i, f]) + raw[i, f] / variances[i, f] - 1)
        mahalanobis(ellipsoids, columns, distances)
        excess = excess_distances(raw, variances, sizes)
        n_inliers = _choose_halves(distances, variances, excess, steps, chosen, inliers)
        n_iter += 1
        settled = record_changes(chosen, halves) <= steps.tol * n or total == earlier
        if settled or n_iter == max_iter:
            return total / n_fitted, min(n_fitted / n_inliers, 1.0), n_iter, settled
        if n_iter % LONGEST_CYCLE == 0:
            earlier = total


@compiled
def _choose_halves(
    distances: Floats, variances: Floats, excess: Floats, steps: _Steps, halves: Labels, inliers: Labels
) -> int:
    """Write the labels of each cluster's closest hᵢ points and of all but the far ones, and count the latter.

    Far points count towards the nᵢ in proportion. Otherwise a group of them would all count for one cluster,
    outnumber it, and enter its closest half.
    """
    (k, n), p = distances.shape, variances.shape[1]
    nearest, least = np.empty(n), np.empty(n)
    least[:] = np.inf
    for i in range(k):
        level = 0.0
        for f in range(p):
            level += steps.factor * math.log(variances[i, f])
        for j in range(n):
            better = distances[i, j] + level < least[j]
            halves[j] = i if better else halves[j]
            nearest[j] = distances[i, j] if better else nearest[j]
            least[j] = min(least[j], distances[i, j] + level)
    # The median D is p or more, unless most rows are tied.
    cutoff = steps.reach * max(order_statistic(nearest, max(n // 2, k - 1)), p)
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
def _handful(sizes: Labels) -> int:
    """A cluster needs this many points to count."""
    n_points = 0
    for size in sizes:
        n_points += size
    return min(FEWEST_POINTS, n_points // (2 * len(sizes)))


@compiled
def _likelihood(
    variances: Floats, distances: Floats, inliers: Labels, log_noise: float, least: float
) -> float:
    """Σ log max(πᵢφᵢ, noise).

    A cluster earns nothing by having a handful of points, or by a mean variance below ``least``.
    """
    k, n = distances.shape
    best, sizes, n_inliers = np.empty(n), cluster_sizes(inliers, k), 0
    best[:] = log_noise
    for size in sizes:
        n_inliers += size
    for i in range(k):
        if sizes[i] < _handful(sizes):
            continue
        level, mean = math.log(sizes[i] / n_inliers), 0.0
        for variance in variances[i]:
            mean += variance / len(variances[i])
        scale = max(1.0, least / mean)
        for variance in variances[i]:
            level -= 0.5 * math.log(2 * math.pi * scale * variance)
        for j in range(n):
            best[j] = max(best[j], level - distances[i, j] / (2 * scale))
    total = 0.0
    for j in range(n):
        total += best[j]
    return total
