"""Fuzzy clustering around any kind of prototype, with any fuzzifier and an optional noise cluster.

A kind of prototype is one function, ``refit``: from weights (n_clusters, n) to the prototypes that minimise
Σ weight·d, and those d. Every row of the weights that it gets has a positive sum.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from algorithms.core.alternating import Descent, alternate
from algorithms.core.compiled import compiled
from algorithms.core.fit import Fit, Floats, Shapes
from algorithms.core.memberships import TINY, write_partition
from algorithms.core.noise import with_noise
from algorithms.fuzzifiers import Fuzzifier


class Prototypes(NamedTuple):
    """What a refit returns.

    distances: (n_clusters, n), the d of the objective.
    describe: gives the centres and shapes, which only the last refit needs.
    steepness: where d = Q(x)², gives ‖∇Q‖² at each point; d over that is nearly a squared Euclidean distance.
    """

    distances: Floats
    describe: Callable[[], tuple[Floats, Shapes | None]]
    steepness: Callable[[], Floats] | None = None


Refit = Callable[[Floats], Prototypes]


def reweigh(distances: Floats, fuzzifier: Fuzzifier, delta: float | str | None) -> Floats:
    """The weights (n_clusters, n) for the next refit."""
    weights = fuzzifier.weigh(with_noise(distances, delta))[1][: len(distances)]
    _reseed_empty(weights, distances)
    return weights


def settle(
    refit: Refit,
    starts: Iterable[Floats],
    fuzzifier: Fuzzifier,
    delta: float | str | None,
    max_iter: int,
    tol: float,
) -> Descent:
    """The best descent from starting weights. It ends when their relative change is at most ``tol``."""

    def step(weights: Floats) -> tuple[Floats, float]:
        new = reweigh(refit(weights).distances, fuzzifier, delta)
        return new, _relative_change(weights, new)

    def objective(weights: Floats) -> float:
        distances = with_noise(refit(weights).distances, delta)
        return float(np.vdot(fuzzifier.weigh(distances)[1], distances))

    return alternate(step, objective, starts, max_iter, tol)


def as_fit(
    refit: Refit, descent: Descent, fuzzifier: Fuzzifier, delta: float | str | None, tol: float
) -> Fit:
    prototypes = refit(descent.state)
    distances = with_noise(prototypes.distances, delta)
    u, weights = fuzzifier.weigh(distances)
    memberships, labels = np.empty(u.shape[::-1]), np.empty(u.shape[1], np.int64)
    write_partition(u, len(descent.state), memberships, labels)
    centers, shapes = prototypes.describe()
    objective = float(np.vdot(weights, distances))
    return Fit(centers, labels, memberships, objective, descent.n_iter, descent.change <= tol, shapes)


@compiled
def _relative_change(old: Floats, new: Floats) -> float:
    """The norm of the change, with each cluster's weights scaled to norm 1."""
    change = 0.0
    for i in range(len(old)):
        total = moved = 0.0
        for j in range(old.shape[1]):
            total += new[i, j] ** 2
            moved += (new[i, j] - old[i, j]) ** 2
        change += moved / (total + TINY)
    return float(np.sqrt(change))


@compiled
def _reseed_empty(weights: Floats, distances: Floats) -> None:
    """Give an empty cluster the points that the others serve worst, sparing those that count as noise."""
    rows, n = weights.shape
    for i in range(rows):
        total = 0.0
        for j in range(n):
            total += weights[i, j]
        if not total < TINY:
            continue
        for j in range(n):
            cost = TINY
            for other in range(rows):
                cost += weights[other, j] * distances[other, j] if other != i else 0.0
            weights[i, j] = cost
            total += cost
        for j in range(n):
            weights[i, j] /= total
