"""From a start to a local optimum: weigh the points, refit the clusters, bound their eigenvalues, repeat."""

import math

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.eigen import bound_ratio
from algorithms.core.fit import Floats
from algorithms.core.partition import record_changes
from algorithms.gaussian.ellipsoids import refit
from algorithms.gaussian.likelihoods import (
    STUDENT,
    TRIMMED,
    Likelihood,
    Mixture,
    assign_and_trim,
    better_df,
    log_densities,
    posteriors,
)

SHORTEST_LEAP, LONGEST_LEAP = 1.2, 64.0  # in steps
PACE_STEPS, OPTIMISM = 4, 10.0  # a descent may yet go this many times as fast as in its last few steps


@compiled
def descend(
    mixture: Mixture,
    state: Floats,
    objective: float,
    columns: Floats,
    likelihood: Likelihood,
    max_iter: int,
    tol: float,
    move: bool,
    rival: float,
) -> tuple[float, int, bool]:
    """Fit ``mixture`` to ``state``, and improve the two in turn. The centres stay unless ``move``.

    ``state`` holds each cluster's n weights, then the sizes of the clusters and of the noise. Returns the
    new ``objective``, the number of steps, and whether the last one gained at most ``tol`` for each point.
    It gives up once it is too far behind the objective ``rival`` to catch up at its pace.

    EM creeps where clusters overlap, so after every three steps it tries a leap along the path of its
    states (SQUAREM: Varadhan and Roland, 2008). A leap that does not lower the objective is taken back.
    """
    k, n = len(mixture.df), columns.shape[1]
    weights, sizes, distances = state[: k * n].reshape(k, n), state[k * n :], np.empty((k, n))
    hard = likelihood.kind == TRIMMED
    path = np.empty((1 if hard else 3, len(state)))
    record_changes(state, path[0])
    n_iter, n_recorded, leaping, earlier = 0, 0, False, objective
    while n_iter < max_iter:
        _maximise(mixture, weights, sizes, columns, likelihood, move)
        reached = _expect(mixture, weights, sizes, columns, likelihood, distances, leaping)
        if leaping and not reached < objective:
            record_changes(path[2], state)
            leaping = False
            continue
        n_iter += 1
        settled = abs(objective - reached) <= tol * n and not leaping
        unchanged = record_changes(state, path[n_recorded]) == 0 and n_recorded == 0
        if settled or unchanged:
            return reached, n_iter, True
        objective, leaping = reached, False
        if n_iter % PACE_STEPS == 0:
            if objective - OPTIMISM * (earlier - objective) / PACE_STEPS * (max_iter - n_iter) > rival:
                break
            earlier = objective
        if not hard and n_iter < max_iter:
            n_recorded = (n_recorded + 1) % 3
            leaping = n_recorded == 0 and _leap(path, state, k * n)
    return objective, n_iter, False


@compiled(inline="always")
def _maximise(
    mixture: Mixture, weights: Floats, sizes: Floats, columns: Floats, likelihood: Likelihood, move: bool
) -> None:
    refit(mixture.ellipsoids, columns, weights, sizes, np.zeros(len(columns)), likelihood.ratio == 1, move)
    bound_ratio(mixture.ellipsoids.variances, sizes, likelihood.ratio, likelihood.least_variance)
    total = 0.0
    for size in sizes:
        total += size
    for i in range(len(sizes)):
        mixture.log_shares[i] = math.log(sizes[i] / total)


@compiled(inline="always")
def _expect(
    mixture: Mixture,
    weights: Floats,
    sizes: Floats,
    columns: Floats,
    likelihood: Likelihood,
    distances: Floats,
    leaping: bool,
) -> float:
    log_densities(mixture, columns, distances, weights)
    if likelihood.kind == TRIMMED:
        return assign_and_trim(weights, likelihood.n_kept, sizes)
    objective = posteriors(weights, mixture.log_shares, likelihood, sizes)
    if likelihood.kind == STUDENT:
        p, n = columns.shape
        for i in range(len(weights)):
            df = mixture.df[i]
            if likelihood.estimates_df and not leaping:  # taking a leap back must restore everything
                df = mixture.df[i] = better_df(df, p, weights[i], distances[i])
            for j in range(n):
                weights[i, j] *= (df + p) / (df + distances[i, j])
    return objective


@compiled(inline="always")
def _leap(path: Floats, state: Floats, n_weights: int) -> bool:
    """Extrapolate three successive states, unless they are settling quickly by themselves."""
    speed = turn = 0.0
    for j in range(n_weights):
        speed += (path[1, j] - path[0, j]) ** 2
        turn += (path[2, j] - 2 * path[1, j] + path[0, j]) ** 2
    if not speed > SHORTEST_LEAP**2 * turn:
        return False
    length = min(math.sqrt(speed / turn), LONGEST_LEAP)
    for j in range(len(state)):
        step, bend = path[1, j] - path[0, j], path[2, j] - 2 * path[1, j] + path[0, j]
        state[j] = max(path[0, j] + 2 * length * step + length**2 * bend, 1e-3 * path[2, j])
    return True
