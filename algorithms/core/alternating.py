"""The alternating loop: reweight the points, refit the prototypes, and repeat until nothing moves.

A method brings its step. Fuzzy c-means, the cluster shapes and the M-estimators differ in nothing else.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from algorithms.core.checks import Rng
from algorithms.core.distances import squared_distances
from algorithms.core.fit import Floats
from algorithms.core.memberships import TINY
from algorithms.core.racing import race
from algorithms.core.seeding import Init, starts

# Takes a state (centres, weights or coefficients), which it may overwrite. Returns the next state, and how
# far that moved in units of the fit's own spread.
Step = Callable[[Floats], tuple[Floats, float]]

# The objective is flat near a minimum, so starts can be ranked long before they settle.
RANKING_TOL = 1e-4


class Descent(NamedTuple):
    state: Floats
    n_iter: int = 0
    change: float = math.inf


def descend(step: Step, begun: Descent, max_iter: int, tol: float) -> Descent:
    state, n_iter, change = begun
    while change > tol and n_iter < max_iter:
        state, change = step(state)
        n_iter += 1
    return Descent(state, n_iter, require_number(change))


def require_number(change: float) -> float:
    if math.isnan(change):
        raise ValueError("the fit overflowed: rescale the data")
    return change


def alternate(
    step: Step, objective: Callable[[Floats], float], states: Iterable[Floats], max_iter: int, tol: float
) -> Descent:
    """Descend from every start, and take the one with the lowest objective on to ``tol``."""
    best, lowest = None, None
    for start in states:
        descent = descend(step, Descent(start), max_iter, max(tol, RANKING_TOL))
        if best is None:  # a lone start needs no objective
            best = descent
            continue
        lowest = objective(best.state) if lowest is None else lowest
        if (value := objective(descent.state)) < lowest:
            best, lowest = descent, value
    assert best is not None
    return descend(step, best, max_iter, tol)


class Ranked(NamedTuple):
    """A descent that has gone far enough to be compared with others."""

    centers: Floats
    objective: float
    descent: Descent


def alternate_centers(
    advance: Callable[[Descent, int, float], Ranked],
    X: Floats,
    n_clusters: int,
    init: Init,
    n_init: int,
    max_iter: int,
    tol: float,
    rng: Rng,
    *,
    bounded: bool,
) -> Ranked:
    """Search for the best centres, and take them on to ``tol``.

    ``advance(begun, max_iter, tol)`` continues a descent, and may be called on threads.
    """

    def stages(centers: Floats, limits: Iterable[int]) -> Iterator[Ranked]:
        descent, enough = Descent(centers), max(tol, RANKING_TOL)
        for limit in limits:
            ranked = advance(descent, limit, enough)
            yield ranked
            descent = ranked.descent
            if descent.change <= enough:
                return

    if isinstance(init, str) and n_init > 1:
        begun = race(stages, X, n_clusters, init, n_init, max_iter, rng, bounded=bounded).descent
    else:
        begun = Descent(starts(X, n_clusters, init, 1, rng, bounded=bounded)[0])
    return advance(begun, max_iter, tol)


def reseed(X: Floats, centers: Floats, mass: Floats) -> None:
    """Move each centre that has no weight to the nearest point that is not a centre, which then is its own.

    The farthest point, the usual choice, would be an outlier.
    """
    for i in np.flatnonzero(mass < TINY):
        distances = squared_distances(centers, X)
        free = np.flatnonzero(distances.min(axis=0) > 0)
        if len(free):
            centers[i] = X[free[distances[i, free].argmin()]]
