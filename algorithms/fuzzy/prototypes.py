"""Fuzzy clustering around any kind of prototype, with any fuzzifier and an optional noise cluster.

A kind of prototype is one function, ``refit``: from weights (n_clusters, n) to the prototypes that minimise
Σ weight·d, and those d. Every row of the weights that it gets has a positive sum.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from algorithms.core.alternating import Descent, alternate
from algorithms.core.compiled import compiled
from algorithms.core.fit import Fit, Floats, Shapes
from algorithms.core.labelling import Measure, least_within, measured_within
from algorithms.core.memberships import TINY, fill_memberships
from algorithms.core.noise import squared_delta, with_noise
from algorithms.fuzzifiers import Fuzzifier
from algorithms.fuzzy.blocks import block_width, scratch


class Prototypes(NamedTuple):
    """What a refit returns.

    distances: (n_clusters, n), the d of the objective.
    describe: gives the centres and shapes, which only the last refit needs.
    steepness: where d = Q(x)², gives ‖∇Q‖² at each point; d over that is nearly a squared Euclidean distance.
    measure: gives the function that finds d for new points. Without it, they go to the nearest centre.
    covariances: gives them, (n_clusters, n_features, n_features).
    """

    distances: Floats
    describe: Callable[[], tuple[Floats, Shapes | None]]
    steepness: Callable[[], Floats] | None = None
    measure: Callable[[], Measure] | None = None
    covariances: Callable[[], Floats] | None = None

    def geometric(self) -> Floats:
        if self.steepness is None:
            return self.distances
        with np.errstate(over="ignore"):  # at a shell's centre, where it has no slope
            return self.distances / (self.steepness() + TINY)


Refit = Callable[[Floats], Prototypes]


def reweigh(distances: Floats, fuzzifier: Fuzzifier, delta: float | str | None) -> Floats:
    """The weights (n_clusters, n) for the next refit."""
    weights, noise = np.zeros(distances.shape), squared_delta(distances, delta)
    _reweigh(np.ascontiguousarray(distances), noise, fuzzifier.kind, fuzzifier.parameters, weights)
    return weights


@dataclass(frozen=True)
class Problem:
    """The objective Σ g(u)·d for one kind of prototype, as a function of the weights g(u)."""

    refit: Refit
    fuzzifier: Fuzzifier
    delta: float | str | None

    def step(self, weights: Floats) -> tuple[Floats, float]:
        distances = self.refit(weights).distances
        noise = squared_delta(distances, self.delta)
        return weights, _reweigh(distances, noise, self.fuzzifier.kind, self.fuzzifier.parameters, weights)

    def objective(self, weights: Floats) -> float:
        distances = with_noise(self.refit(weights).distances, self.delta)
        return float(np.vdot(self.fuzzifier.weigh(distances)[1], distances))


def settle(
    refit: Refit,
    starts: Iterable[Floats],
    fuzzifier: Fuzzifier,
    delta: float | str | None,
    max_iter: int,
    tol: float,
    score: Callable[[Floats], float] | None = None,
) -> Descent:
    """The best descent from starting weights, which it overwrites. ``tol`` bounds their relative change.

    The best has the lowest objective, or else the lowest ``score`` of its weights.
    """
    problem = Problem(refit, fuzzifier, delta)
    return alternate(problem.step, score or problem.objective, starts, max_iter, tol)


def as_fit(
    refit: Refit, descent: Descent, fuzzifier: Fuzzifier, delta: float | str | None, tol: float
) -> Fit:
    prototypes = refit(descent.state)
    distances = with_noise(prototypes.distances, delta)
    u, weights = fuzzifier.weigh(distances)
    limit = squared_delta(prototypes.distances, delta) or math.inf
    centers, shapes = prototypes.describe()
    return Fit(
        centers,
        least_within(prototypes.distances, limit),
        u.T,
        float(np.vdot(weights, distances)),
        descent.n_iter,
        descent.change <= tol,
        shapes,
        prototypes.covariances() if prototypes.covariances else None,
        partial(measured_within, prototypes.measure(), limit) if prototypes.measure else None,
    )


@compiled
def _reweigh(distances: Floats, noise: float, kind: int, parameters: Floats, weights: Floats) -> float:
    """Overwrite the weights, block by block. Returns the norm of their change, with rows scaled to 1."""
    n_clusters, n = distances.shape
    width = block_width(n)
    block, u, new = scratch(n_clusters, width, noise)
    moved, norms = np.zeros(n_clusters), np.zeros(n_clusters)
    for first in range(0, n, width):
        for i in range(n_clusters):
            given = distances[i, first : first + width]
            for j in range(len(given)):
                block[i, j] = given[j]
        fill_memberships(block, kind, parameters, u, new)
        for i in range(n_clusters):
            own, change, norm = weights[i, first : first + width], 0.0, 0.0
            for j in range(len(own)):
                change += (new[i, j] - own[j]) ** 2
                norm += new[i, j] ** 2
                own[j] = new[i, j]
            moved[i] += change
            norms[i] += norm
    total = 0.0
    for i in range(n_clusters):
        total += moved[i] / (norms[i] + TINY)
        if norms[i] < TINY:
            _reseed(weights, distances, i)
    return math.sqrt(total)


@compiled
def _reseed(weights: Floats, distances: Floats, empty: int) -> None:
    """Give an empty cluster the points that the others serve worst, sparing those that count as noise."""
    total = 0.0
    for j in range(weights.shape[1]):
        cost = TINY
        for i in range(len(weights)):
            cost += weights[i, j] * distances[i, j] if i != empty else 0.0
        weights[empty, j] = cost
        total += cost
    for j in range(weights.shape[1]):
        weights[empty, j] /= total
