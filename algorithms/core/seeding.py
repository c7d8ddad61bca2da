"""Where iterative methods start.

Every seeding picks data points one at a time. It draws candidates with probability ∝ min(d, cap), where d is
the squared distance to the nearest centre so far, and keeps the one that lowers Σ min(d, cap) most.
With no cap that is greedy k-means++; with a vanishing cap and one candidate, a uniform draw.

"robust" caps d at a multiple of its median, so that a group of points attracts a centre and a stray point
does not. The early centres are picked while that median is still large, so each is challenged again at the
end. A cap cannot tell a far mass of outliers from a cluster, so points far outside the core of the data are
not candidates at all. That fence protects only a method that can ignore a point. One that cannot must serve
far groups anyway, so when there are any, a third of its starts are k-means++ and its objective decides.
"""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorithms.core.checks import Rng, Rule, as_points
from algorithms.core.compiled import compiled
from algorithms.core.distances import distances_to, nearest_centers, squared_distance, transposed
from algorithms.core.fit import Floats, Labels
from algorithms.core.selection import order_statistic
from algorithms.core.sharing import shared

SEEDINGS = ("robust", "random", "kmeans++")
Init = Annotated[
    Literal["robust", "random", "kmeans++"] | ArrayLike,
    Rule(
        f"one of {SEEDINGS} or an array of centres",
        lambda v: v in SEEDINGS if isinstance(v, str) else np.ndim(v) > 0,
    ),
]

# The core is a small ball with this share of the points: it can leave out 30% of outliers, but not one of
# three equal clusters.
CORE_SHARE = 0.68
CORE_TRIALS = 12
FENCE = 8.0  # in radii of the core; any nearer, and the small ones among unequal clusters fall outside
CAPS = (8.0, 32.0, 4.0)  # in medians of d; starts take turns, since small clusters need a bold one
POOL_PER_CLUSTER = 256  # "robust" looks for groups, and a subsample of this size shows them
VANISHING = 1e-290


class Core(NamedTuple):
    middle: Floats  # (1, n_features)
    squared_radius: float


def starts(X: Floats, n_clusters: int, init: Init, n_init: int, rng: Rng, *, fenced: bool = True) -> Floats:
    """(n_starts, n_clusters, n_features) starting centres, the caller's to overwrite.

    ``fenced=False`` is for a method in which a point's cost grows without bound.
    """
    require_distinct(X, n_clusters)
    if not isinstance(init, str):
        centers = as_points(init, "init")
        if centers.shape != (wanted := (n_clusters, X.shape[1])):
            raise ValueError(f"init must have shape (n_clusters, n_features) = {wanted}, not {centers.shape}")
        return _set_apart(X, centers.copy())[None]
    seed = np.random.default_rng(rng).bit_generator.random_raw()

    def draw(name: str, count: int) -> tuple[Floats, Core | None]:
        key = ("starts", n_clusters, name, count, seed)
        return shared(X, key, lambda: _draw(X, int(n_clusters), name, count, np.random.default_rng(seed)))

    centers, core = draw(init, n_init)
    centers = centers.copy()
    if not fenced and core and _any_beyond(X, core.middle, FENCE**2 * core.squared_radius):
        centers[::3] = draw("kmeans++", len(centers[::3]))[0]
    return centers


def require_distinct(X: Floats, n_clusters: int, where: str = "") -> None:
    if n_clusters > len(X):
        raise ValueError(f"n_clusters = {n_clusters} is more than the {len(X)} points")
    if (found := _count_distinct(X, int(n_clusters))) < n_clusters:
        raise ValueError(f"n_clusters = {n_clusters} is more than the {found} distinct points{where}")


def _set_apart(X: Floats, centers: Floats) -> Floats:
    """Seed anew each centre that repeats an earlier one: in a fuzzy method the two would never part."""
    if _count_distinct(centers, len(centers)) == len(centers):
        return centers
    nearest, draws = nearest_centers(X, centers)[1], np.linspace(0.02, 0.98, 16)
    for i in range(1, len(centers)):
        if (centers[:i] == centers[i]).all(axis=1).any():
            cap = _cap(nearest, CAPS[0])
            centers[i] = X[_choose(X, transposed(X), -1, nearest, cap, draws, np.empty((3, len(X))))]
    return centers


def _draw(
    X: Floats, n_clusters: int, init: str, n_init: int, generator: np.random.Generator
) -> tuple[Floats, Core | None]:
    if init == "robust":
        pool, core = _pool(X, n_clusters, generator)
        draws = generator.random((n_init, 2 * n_clusters - 1, 2 + int(2 * math.log(n_clusters))))
        return _greedy(pool, n_clusters, draws, max(core.squared_radius, VANISHING), 0.0), core
    if init == "random":
        return _greedy(X, n_clusters, generator.random((n_init, n_clusters, 1)), VANISHING, VANISHING), None
    draws = generator.random((n_init, n_clusters, 2 + int(math.log(n_clusters))))
    return _greedy(X, n_clusters, draws, VANISHING, np.inf), None


def _pool(X: Floats, n_clusters: int, generator: np.random.Generator) -> tuple[Floats, Core]:
    """The points that may become centres, and the core that they surround."""
    size = POOL_PER_CLUSTER * max(n_clusters, 8)
    sample = X if len(X) <= size else X[generator.choice(len(X), size, replace=False)]
    near, core = within_fence(sample, generator)
    inside = sample.compress(near, axis=0)
    return inside if _count_distinct(inside, n_clusters) == n_clusters else X, core


def within_fence(X: Floats, generator: np.random.Generator) -> tuple[NDArray[np.bool_], Core]:
    """Which points lie near enough to the core to take part in a start, and that core."""
    distances, squared_radius = _core(X, generator.random(CORE_TRIALS))
    return distances <= FENCE**2 * squared_radius, Core(X[distances.argmin(), None].copy(), squared_radius)


@compiled
def _core(X: Floats, draws: Floats) -> tuple[Floats, float]:
    """Squared distances from the drawn point with the smallest core around it, and its squared radius."""
    columns = transposed(X)
    best, trial, core = np.empty(len(X)), np.empty(len(X)), np.inf
    for draw in draws:
        distances_to(columns, X[int(draw * len(X))], trial)
        radius = order_statistic(trial, int(CORE_SHARE * len(X)))
        if radius <= core:
            best, trial, core = trial, best, radius
    return best, core


@compiled
def _any_beyond(X: Floats, middle: Floats, limit: float) -> bool:
    farthest = 0.0
    for j in range(len(X)):
        farthest = max(farthest, squared_distance(X, j, middle, 0))
    return farthest > limit


@compiled
def _count_distinct(X: Floats, enough: int) -> int:
    rows, found = np.empty(enough, np.int64), 0
    for j in range(len(X)):
        i = 0
        while i < found and squared_distance(X, j, X, rows[i]) > 0:
            i += 1
        if i == found:
            rows[found] = j
            found += 1
            if found == enough:
                break
    return found


@compiled
def _greedy(X: Floats, n_clusters: int, draws: Floats, first_cap: float, later_cap: float) -> Floats:
    """Starts from uniform ``draws``, (n_starts, n_steps, n_candidates). A cap of 0 follows the median.

    Steps beyond the first ``n_clusters`` challenge the centres in turn.
    """
    columns, nearest, work = transposed(X), np.empty(len(X)), np.empty((3, len(X)))
    centers, rows = np.empty((len(draws), n_clusters, X.shape[1])), np.empty(n_clusters, np.int64)
    for start in range(len(draws)):
        nearest[:], rows[:] = np.inf, -1
        for step in range(draws.shape[1]):
            i = step % n_clusters
            cap = later_cap if step else first_cap
            if cap == 0:
                cap = _cap(nearest, CAPS[start % len(CAPS)])
            if rows[i] >= 0:
                _withdraw(X, columns, rows, i, nearest, work[0])
            rows[i] = _choose(X, columns, rows[i], nearest, cap, draws[start, step], work)
            for f in range(X.shape[1]):
                centers[start, i, f] = X[rows[i], f]
    return centers


@compiled
def _cap(nearest: Floats, multiple: float) -> float:
    median = order_statistic(nearest, len(nearest) // 2)
    return multiple * median if median > 0 else np.inf


@compiled
def _withdraw(X: Floats, columns: Floats, rows: Labels, i: int, nearest: Floats, own: Floats) -> None:
    """Make ``nearest`` what it would be without centre i."""
    distances_to(columns, X[rows[i]], own)
    for j in range(len(X)):
        if own[j] <= nearest[j] * (1 + 1e-9):  # the same distance may have been summed in another order
            nearest[j] = np.inf
            for other in range(len(rows)):
                if other != i:
                    nearest[j] = min(nearest[j], squared_distance(X, j, X, rows[other]))


@compiled
def _choose(
    X: Floats, columns: Floats, holder: int, nearest: Floats, cap: float, draws: Floats, work: Floats
) -> int:
    """The best of the drawn rows and ``holder``, unless that is -1. ``nearest`` is brought up to date."""
    cumulative, best, trial = work[0], work[1], work[2]
    total = 0.0
    for j in range(len(X)):
        total += min(nearest[j], cap)
        cumulative[j] = total
    chosen, lowest = -1, np.inf
    for r in range(-1 if holder >= 0 else 0, len(draws)):
        candidate = holder if r < 0 else _first_above(cumulative, draws[r] * total)
        distances_to(columns, X[candidate], trial)
        potential = 0.0
        for j in range(len(X)):
            potential += min(trial[j], nearest[j], cap)
        if chosen < 0 or potential < lowest:
            best, trial, chosen, lowest = trial, best, candidate, potential
    for j in range(len(X)):
        nearest[j] = min(nearest[j], best[j])
    return chosen


@compiled(inline="always")
def _first_above(ascending: Floats, value: float) -> int:
    count = 0
    for j in range(len(ascending) - 1):  # a vectorised count beats bisection's mispredicted branches
        count += ascending[j] <= value
    return count
