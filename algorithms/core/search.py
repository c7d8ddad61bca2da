"""The end of the search for a method's best optimum: after the starts, move one centre at a time.

A descent cannot carry a centre from one group of points to another, and with many clusters most starts leave
one in the wrong group. So the best fit is challenged: a centre that does little is moved to a point that is
served badly, the method descends from there, and its objective decides.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from algorithms.core.checks import Rng
from algorithms.core.distances import squared_distances, two_nearest_centers
from algorithms.core.fit import Floats
from algorithms.core.seeding import Init, is_robust, pool
from algorithms.core.selection import order_statistic

# What a point would cost a method at the squared distances d, given all points' d to their nearest centres.
Cost = Callable[[Floats, Floats], Floats]

# For a method that gives no Cost, moves take turns with these caps on d, in medians of it. A high cap moves a
# centre to a far group, and a low one takes it back.
CAPS = (np.inf, 8.0, 2.0, 32.0, 4.0)
CANDIDATES = 24  # points drawn for each move
GAIN = 1e-4  # the share by which a move must lower the objective
AGREEMENT = 0.7  # when this share of k-means++ starts ends at the best objective, no centre needs moving


class Optimum(Protocol):
    """Where a descent ended. A Fit is one."""

    @property
    def centers(self) -> Floats: ...
    @property
    def objective(self) -> float: ...


Found = TypeVar("Found", bound=Optimum)


def starts_agree(found: Sequence[Optimum]) -> bool:
    """Whether most descents ended at the lowest objective."""
    lowest = min(each.objective for each in found)
    return sum(each.objective <= lowest + GAIN * abs(lowest) for each in found) >= AGREEMENT * len(found)


def relocate(
    descend: Callable[[Floats], Found],
    X: Floats,
    best: Found,
    init: Init,
    n_init: int,
    rng: Rng,
    *,
    bounded: bool = True,
    cost: Cost | None = None,
) -> Found:
    """Improve ``best`` until ``n_init // 2`` moves in a row have failed. Only the default ``init`` does."""
    n_clusters, patience = len(best.centers), n_init // 2
    if not is_robust(init) or n_clusters == 1 or patience == 0:
        return best
    generator = np.random.default_rng(rng)
    sample, failures = pool(X, n_clusters, generator), 0
    moves = _Moves(sample, best.centers)
    while failures < patience:
        multiple = CAPS[failures % len(CAPS)] if bounded else np.inf
        centers = moves.propose(cost or partial(_capped, multiple), generator)
        if centers is None:
            break
        moved = descend(centers)
        if moved.objective < best.objective - GAIN * abs(best.objective):
            best, moves, failures = moved, _Moves(sample, moved.centers), 0
        else:
            failures += 1
    return best


def _capped(multiple: float, distances: Floats, nearest: Floats) -> Floats:
    median = order_statistic(nearest, len(nearest) // 2)
    return np.minimum(distances, multiple * median if median > 0 else np.inf)


class _Moves:
    """The moves of one centre into another's cluster, each offered once."""

    def __init__(self, X: Floats, centers: Floats) -> None:
        self.X, self.centers = X, centers
        self.labels, self.nearest, second = two_nearest_centers(X, centers)
        self.two_nearest = np.array([self.nearest, second])
        self.tried = np.eye(len(centers), dtype=bool)  # [centre moved, cluster moved into]

    def propose(self, cost: Cost, generator: np.random.Generator) -> Floats | None:
        """The centres after the untried move that leaves the total cost lowest."""
        n_clusters = len(self.centers)
        nearest, second = cost(self.two_nearest, self.nearest)
        cumulative = nearest.cumsum()
        if not cumulative[-1] > 0:
            return None
        rows = cumulative.searchsorted(cumulative[-1] * generator.random(CANDIDATES), side="right")
        to_rows = cost(squared_distances(self.X[rows], self.X), self.nearest)
        gains = np.maximum(nearest - to_rows, 0).sum(axis=1)
        losses = np.bincount(self.labels, second - nearest, n_clusters)
        changes = np.where(self.tried[:, self.labels[rows]], np.inf, losses[:, None] - gains)
        centre, candidate = np.unravel_index(changes.argmin(), changes.shape)
        self.tried[centre, self.labels[rows[candidate]]] = True
        centers = self.centers.copy()
        centers[centre] = self.X[rows[candidate]]
        return centers
