"""Where iterative methods start.

The default starts are varied, so that the method's objective decides what is a cluster and what is an
outlier. Each is greedy k-means++ with a cap on d, the squared distance to the nearest centre so far: it draws
candidates with probability ∝ min(d, cap), and keeps the one that lowers Σ min(d, cap) most. Under a low cap
only a large group attracts a centre. Under a high one a small far group does too, and under none a single far
point. The early centres are picked while d is still large, so each is challenged again at the end.
"""

import math
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Rng, Rule, as_points
from algorithms.core.compiled import compiled
from algorithms.core.distances import distances_to, nearest_centers, squared_distance, transposed
from algorithms.core.fit import Floats, Labels
from algorithms.core.pairwise import is_wide, pairwise_distances
from algorithms.core.plusplus import plusplus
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

# The starts take these caps in turn, each a (quantile of d, multiple of it). The high quantile looks past a
# tight majority. A multiple of 0 draws the points uniformly, which finds optima that no greedy start is near.
UNIFORM = (0.0, 0.0)
CAPS = np.array(
    [(0.5, 8), (0.5, np.inf), (0.5, 2), (0.9, 16), UNIFORM, (0.5, 32), (0.5, 4), (0.5, 1), UNIFORM]
)
POOL_PER_CLUSTER = 256  # "robust" looks for groups, and a subsample of this size shows them
VANISHING = 1e-290


def starts(
    X: Floats,
    n_clusters: int,
    init: Init,
    n_init: int,
    rng: Rng,
    *,
    bounded: bool = True,
) -> Floats:
    """(n_starts, n_clusters, n_features) starting centres, the caller's to overwrite.

    ``bounded=False`` is for a method in which a point's cost grows without bound. It must serve every far
    point, so its "robust" starts are plain k-means++.
    """
    require_distinct(X, n_clusters)
    if not isinstance(init, str):
        centers = as_points(init, "init")
        if centers.shape != (wanted := (n_clusters, X.shape[1])):
            raise ValueError(f"init must have shape (n_clusters, n_features) = {wanted}, not {centers.shape}")
        return _set_apart(X, centers.copy())[None]
    name = "kmeans++" if init == "robust" and not bounded else init
    seed = np.random.default_rng(rng).bit_generator.random_raw()

    def draw() -> Floats:
        return _draw(X, int(n_clusters), name, int(n_init), np.random.default_rng(seed))

    return shared(X, ("starts", n_clusters, name, n_init, seed), draw).copy()


def is_robust(init: Init) -> bool:
    """Whether this is the default ``init``, under which methods search beyond their starts."""
    return isinstance(init, str) and init == "robust"


def require_distinct(X: Floats, n_clusters: int, where: str = "") -> None:
    if n_clusters > len(X):
        raise ValueError(f"n_clusters = {n_clusters} is more than the {len(X)} points")
    if (found := _count_distinct(X, int(n_clusters))) < n_clusters:
        raise ValueError(f"n_clusters = {n_clusters} is more than the {found} distinct points{where}")


def pool(X: Floats, n_clusters: int, generator: np.random.Generator) -> Floats:
    """The points among which centres are sought: all, or a sample that has enough distinct ones."""
    size = POOL_PER_CLUSTER * max(n_clusters, 8)
    if len(X) <= size:
        return X
    sample = X[generator.choice(len(X), size, replace=False)]
    return sample if _count_distinct(sample, n_clusters) == n_clusters else X


def _set_apart(X: Floats, centers: Floats) -> Floats:
    """Seed anew each centre that repeats an earlier one: in a fuzzy method the two would never part."""
    if _count_distinct(centers, len(centers)) == len(centers):
        return centers
    nearest, draws = nearest_centers(X, centers)[1], np.linspace(0.02, 0.98, 16)
    for i in range(1, len(centers)):
        if (centers[:i] == centers[i]).all(axis=1).any():
            cap = _cap(nearest, *CAPS[0])
            centers[i] = X[_choose(X, transposed(X), -1, nearest, cap, draws, np.empty((3, len(X))))]
    return centers


def _draw(X: Floats, n_clusters: int, init: str, n_init: int, generator: np.random.Generator) -> Floats:
    if init == "kmeans++":
        return plusplus(X, n_clusters, n_init, generator)
    if init == "random":
        draws = generator.random((n_init, n_clusters, 1))
        return X[_greedy(*_measured(X), n_clusters, draws, np.array([UNIFORM]))]
    sample, n_steps = pool(X, n_clusters, generator), 2 * n_clusters - 1
    draws = generator.random((n_init, n_steps, 2 + int(2 * math.log(n_clusters))))
    centers = sample[_greedy(*_measured(sample), n_clusters, draws, CAPS)]
    if len(sample) < len(X) and n_init > 1:  # the sample may have missed a few far points
        centers[1] = plusplus(X, n_clusters, 1, generator)[0]
    return centers


def _measured(X: Floats) -> tuple[Floats, Floats]:
    """The points and their columns, or for wide data their squared distances and no columns."""
    return (pairwise_distances(X), np.empty((0, len(X)))) if is_wide(X) else (X, transposed(X))


@compiled
def _distances_from(X: Floats, columns: Floats, row: int, out: Floats) -> None:
    """One point's squared distances, from either form that `_measured` gives."""
    if len(columns):
        distances_to(columns, X[row], out)
    else:
        for j in range(len(out)):
            out[j] = X[row, j]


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
def _greedy(X: Floats, columns: Floats, n_clusters: int, draws: Floats, caps: Floats) -> Labels:
    """The rows of each start, from uniform ``draws`` of shape (n_starts, n_steps, n_candidates).

    X and ``columns`` are as `_measured` gives them. Steps beyond the first ``n_clusters``
    challenge the centres in turn.
    """
    nearest, work = np.empty(len(X)), np.empty((3, len(X)))
    chosen = np.full((len(draws), n_clusters), -1, np.int64)
    for start in range(len(draws)):
        rows, turn = chosen[start], start % len(caps)
        rows[0] = _most_central(X, columns, draws[start, 0], nearest)
        for step in range(1, draws.shape[1]):
            i = step % n_clusters
            cap = _cap(nearest, caps[turn, 0], caps[turn, 1])
            if rows[i] >= 0:
                _withdraw(X, columns, rows, i, nearest, work[0])
            rows[i] = _choose(X, columns, rows[i], nearest, cap, draws[start, step], work)
    return chosen


@compiled(inline="always")
def _most_central(X: Floats, columns: Floats, draws: Floats, distances: Floats) -> int:
    """The drawn row with the least median distance to the points. Its ``distances`` are written."""
    chosen, least = 0, np.inf
    for draw in draws:
        row = int(draw * len(X))
        _distances_from(X, columns, row, distances)
        median = order_statistic(distances, len(X) // 2)
        if median <= least:
            chosen, least = row, median
    _distances_from(X, columns, chosen, distances)
    return chosen


@compiled
def _cap(nearest: Floats, quantile: float, multiple: float) -> float:
    if multiple == 0:
        return VANISHING
    typical = order_statistic(nearest, int(quantile * len(nearest)))
    return multiple * typical if typical > 0 else np.inf


@compiled
def _withdraw(X: Floats, columns: Floats, rows: Labels, i: int, nearest: Floats, own: Floats) -> None:
    """Make ``nearest`` what it would be without centre i."""
    _distances_from(X, columns, rows[i], own)
    for j in range(len(X)):
        if own[j] <= nearest[j] * (1 + 1e-9):  # the same distance may have been summed in another order
            nearest[j] = np.inf
            for other in range(len(rows)):
                if other != i:
                    d = squared_distance(X, j, X, rows[other]) if len(columns) else X[j, rows[other]]
                    nearest[j] = min(nearest[j], d)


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
        _distances_from(X, columns, candidate, trial)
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
