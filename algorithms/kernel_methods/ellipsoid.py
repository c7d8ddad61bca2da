"""Kernel ellipsoidal trimming, after Dolia, Harris, Shawe-Taylor and Titterington (2007).

Theirs detects outliers. The k-means on the points that it leaves is our addition.

The ellipsoid {φ: φᵀE⁻¹φ ≤ 1} has the least volume among those that cover every Φ(x) and have no semi-axis
shorter than √c, which keeps it solid in a space of any dimension. By duality E = c(I + Σ αⱼΦⱼΦⱼᵀ), for the
α ≥ 0 that maximise log det(I + Σ αⱼΦⱼΦⱼᵀ) − cΣαⱼ. The points with α > 0 lie on its boundary, and α says how
hard each pushes it outward. A constant added to the kernel lets the centre move off the origin.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorithms.centroid.lloyd import kmeans
from algorithms.centroid.trimmed import count_kept
from algorithms.core.checks import Count, NonNegative, Rng, Share, as_points, checked, needs_memory, number
from algorithms.core.compiled import compiled
from algorithms.core.distances import nearest_centers
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.seeding import Init, require_distinct
from algorithms.kernel_methods.gram import feature_radius
from algorithms.kernel_methods.input_space import distinct_rows, kernel_for
from algorithms.kernels import Kernel, KernelLike, Linear, as_kernel

Mask = NDArray[np.bool_]
Thickness = Annotated[float, number("from 0.001 to 1", lambda v: 1e-3 <= v <= 1)]

LIFT = 1e3  # the constant added to the kernel, in squared cluster radii
SLACK = 0.02  # how far from 1 the φᵀE⁻¹φ of a boundary point may be
BATCH = 128  # the fewest points that may join the working set at a time
DELAY = 48  # steps whose updates are applied together, as one matrix product
FAR = 3.0  # in radii of the ball that holds as many points as are kept
REMOTE = 1e8  # a point whose k(x, x) is this many medians would drown the others in rounding errors


@dataclass(frozen=True, eq=False)
class _Cover:
    """The smallest ellipsoid around the points kept, which is found when a new point is first judged."""

    kernel: Kernel
    c: float
    lift: float
    origin: Floats
    places: Floats
    is_kept: Mask
    centers: Floats

    @cached_property
    def _alpha(self) -> Floats:
        return boundary_weights(self.places[self.is_kept], self.kernel, self.c, self.lift)

    @cached_property
    def _limit(self) -> float:
        """The ellipsoid hugs the points kept. It is enlarged until it meets the first 5% of those trimmed."""
        if self.is_kept.all():
            return np.inf
        trimmed = self._reach(self.places[~self.is_kept])
        return max((1 - SLACK) * float(np.quantile(trimmed, 0.05, method="lower")), 1 + SLACK)

    def _reach(self, X: Floats) -> Floats:
        """φᵀE⁻¹φ of each point."""
        on_boundary = self._alpha > 0
        boundary, alpha = self.places[self.is_kept][on_boundary], self._alpha[on_boundary]
        reach, block = self.kernel.diagonal(X) + self.lift, max(len(self.places), 1024)
        for begin in range(0, len(X), block):
            both = np.vstack([boundary, X[begin : begin + block]])
            explained = _explained(both, self.kernel, self.lift, np.arange(len(alpha)), alpha)
            reach[begin : begin + block] -= np.einsum("ij,ij->j", explained, explained)[len(alpha) :]
        return reach / self.c

    def labels(self, X: Floats) -> Labels:
        """No one ellipsoid parts the points exactly as peeling did, so a training point keeps its verdict."""
        centred = X - self.origin
        place, distance = nearest_centers(centred, self.places)
        is_inside = np.where(distance > 0, self._reach(centred) <= self._limit, self.is_kept[place])
        return np.where(is_inside, nearest_centers(X, self.centers)[0], -1)


def _peak_bytes(n_points: int, n_features: int, n_clusters: int, options: Mapping[str, Any]) -> float:
    """A few rows for each boundary point. Under a narrow kernel, that is nearly every point."""
    is_linear = isinstance(as_kernel(options.get("kernel", "gaussian")), Linear)
    n_boundary = min(n_points, BATCH + (n_features + 2) ** 2) if is_linear else n_points
    return 8.0 * 5 * n_points * (n_boundary + n_features)


@needs_memory(_peak_bytes)
@checked
def ellipsoidal_trimming(
    X: ArrayLike,
    n_clusters: Count,
    *,
    kernel: KernelLike = "gaussian",
    trim: Share = 0.25,
    thickness: Thickness = 0.25,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 300,
    tol: NonNegative = 0.0,
    rng: Rng = None,
) -> Fit:
    """k-means after peeling the share `trim` off the smallest covering ellipsoid in feature space.

    If points far from the bulk of the data survive, it also tries trimming those first, and the lower
    objective decides. So a compact group of outliers takes a centre only if k-means gains by it.

    Parameters
    ----------
    X : array of shape (n_points, n_features)
    n_clusters : int
    kernel : str, Kernel or function
        "gaussian", "linear", "polynomial", a kernel from `algorithms.kernels`, or your own ``kernel(X, Y)``.
    trim : float
        The share of the points to trim. Equal rows stay or go together, so ties can make it less.
    thickness : float
        The ellipsoid's shortest semi-axis, in typical distances within a cluster.
    init, n_init, max_iter, tol, rng
        As in `kmeans`.

    Returns
    -------
    Fit
        Trimmed points have the label -1, and ``objective`` is that of k-means on the others. ``predict``
        gives the nearest centre, or -1 to a point that lies as far outside the kept points' ellipsoid as the
        trimmed ones do.

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1], [9, 9], [9, 8], [8, 9], [8, 8], [50, 0]]
    >>> ellipsoidal_trimming(X, 2, trim=0.1, init=[[0, 0], [9, 9]]).labels
    array([ 0,  0,  0,  0,  1,  1,  1,  1, -1])
    """
    points = as_points(X)
    require_distinct(points, n_clusters)
    kernel, n_kept = kernel_for(points, n_clusters, kernel), count_kept(len(points), trim, n_clusters)
    origin = np.median(points, axis=0) if isinstance(kernel, Linear) else np.zeros(points.shape[1])
    centred = points - origin
    places, place_of, copies = distinct_rows(centred)
    norms = kernel.diagonal(places)
    if norms.min() < 0:
        raise ValueError(f"the kernel must be positive semi-definite, but gives k(x, x) = {norms.min():g}")
    unit = max(feature_radius(centred, kernel, n_clusters) ** 2, 1e-8 * float(np.median(norms)))
    c, lift = thickness**2 * unit, LIFT * unit
    is_usable = norms <= REMOTE * (float(np.median(norms)) + unit)

    def clustered(is_kept: Mask) -> tuple[Fit, Mask]:
        kept = points[is_kept[place_of]]
        require_distinct(kept, n_clusters, " left after trimming")
        fit = kmeans(kept, n_clusters, init=init, n_init=n_init, max_iter=max_iter, tol=tol, rng=rng)
        return fit, is_kept

    trials = [_peel(places, copies, kernel, n_kept, c, lift, is_usable)]
    is_far = _is_far(centred, places, n_kept)
    if (trials[0] & is_far).any():  # peeling takes only the rim off a compact group
        without = _peel(places, copies, kernel, n_kept, c, lift, is_usable & ~is_far)
        if without.sum() >= n_clusters:
            trials.append(without)
    fit, is_kept = min(map(clustered, trials), key=lambda trial: trial[0].objective)
    labels = np.full(len(points), -1)
    labels[is_kept[place_of]] = fit.labels
    cover = _Cover(kernel, c, lift, origin, places, is_kept, fit.centers.copy())
    return replace(fit, labels=labels, memberships=None, rule=cover.labels)


def _is_far(X: Floats, places: Floats, n_kept: int) -> Mask:
    """Which places lie far outside the ball about the median that holds ``n_kept`` of the rows of X."""
    median = np.median(X, axis=0, keepdims=True)
    squared_radius = np.partition(nearest_centers(X, median)[1], n_kept - 1)[n_kept - 1]
    return np.asarray(nearest_centers(places, median)[1] > FAR**2 * squared_radius)


def _peel(
    places: Floats, copies: Labels, kernel: Kernel, n_kept: int, c: float, lift: float, eligible: Mask
) -> Mask:
    """Which places are left after trimming boundary points, round by round and heaviest first.

    Those that are not ``eligible`` go before all others.
    """
    norms, inside = kernel.diagonal(places), eligible.copy()
    rounds, alpha = np.zeros(len(places)), np.where(inside, 0.0, norms)
    while copies[inside].sum() > n_kept:
        rounds += inside
        alpha[inside] = boundary_weights(places[inside], kernel, c, lift)
        inside &= alpha == 0
    order = np.lexsort((alpha, -(rounds + inside)))
    is_kept = np.empty(len(places), np.bool_)
    is_kept[order] = copies[order].cumsum() - copies[order] < n_kept
    return is_kept


def boundary_weights(X: Floats, kernel: Kernel, c: float, lift: float) -> Floats:
    """The α of the covering ellipsoid. Each turn works on the boundary so far and the points farthest out."""
    alpha, norms = np.zeros(len(X)), kernel.diagonal(X) + lift
    boundary, explained = np.flatnonzero(alpha), np.empty((0, len(X)))
    for _ in range(100):
        reach = norms - np.einsum("ij,ij->j", explained, explained)
        outside = np.flatnonzero((reach > (1 + SLACK) * c) & (alpha == 0))
        if not len(outside):
            break
        working = np.concatenate([boundary, outside[np.argsort(-reach[outside])[: BATCH + len(boundary)]]])
        chosen, part = X[working], explained.take(working, axis=1)
        products = kernel.gram(chosen, chosen)
        products += lift
        products -= part.T @ part
        alpha[working] = _ascend(products, alpha[working], c)
        boundary = np.flatnonzero(alpha)
        explained = _explained(X, kernel, lift, boundary, alpha[boundary])
    return alpha


def _explained(X: Floats, kernel: Kernel, lift: float, boundary: Labels, alpha: Floats) -> Floats:
    """Columns Z with cΦᵢᵀE⁻¹Φⱼ = Kᵢⱼ − ZᵢᵀZⱼ, by Woodbury's identity."""
    from scipy.linalg.blas import dtrsm

    rows = kernel.gram(X[boundary], X)
    rows += lift
    lower = np.linalg.cholesky(rows.take(boundary, axis=1) + np.diag(1 / alpha))
    return np.asarray(dtrsm(1.0, lower.T, rows.T, side=1, overwrite_b=True).T)  # lower⁻¹ · rows, in place


def _ascend(products: Floats, alpha: Floats, c: float) -> Floats:
    """Optimise ``alpha`` in place. ``products`` holds cΦᵢᵀE⁻¹Φⱼ, which each step changes by rank one."""
    from scipy.linalg.blas import dgemm

    columns, gains = np.empty((DELAY, len(alpha))), np.empty(DELAY)
    for _ in range(2 * len(alpha)):
        if _take_steps(products, alpha, c, columns, gains):
            break
        dgemm(-1.0, columns.T * gains, columns.T, 1.0, products.T, trans_b=True, overwrite_c=True)
    return alpha


@compiled
def _take_steps(products: Floats, alpha: Floats, c: float, columns: Floats, gains: Floats) -> bool:
    """Exact steps in the α that is furthest from optimal, noting each update. Says whether none is left."""
    m = len(alpha)
    reach = np.empty(m)
    for j in range(m):
        reach[j] = products[j, j]
    for turn in range(len(gains)):
        worst, largest = -1, 0.5 * SLACK * c
        for j in range(m):
            violation = abs(reach[j] - c) if alpha[j] > 0 else reach[j] - c
            if violation > largest:
                worst, largest = j, violation
        if worst < 0:
            return True
        column, own = columns[turn], max(reach[worst], 1e-9 * c)
        for j in range(m):
            column[j] = products[worst, j]
        for earlier in range(turn):
            multiple = gains[earlier] * columns[earlier, worst]
            for j in range(m):
                column[j] -= multiple * columns[earlier, j]
        step = max(1 / c - 1 / own, -alpha[worst])
        alpha[worst] += step
        gains[turn] = gain = step / (1 + step * own)
        for j in range(m):
            reach[j] -= gain * column[j] ** 2
    return False
