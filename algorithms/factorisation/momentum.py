"""Nesterov's extrapolation with restarts, which saves a factorisation most of its steps.

The idea of applying it to NMF is Ang and Gillis's (2019). A step that raises the objective is taken back.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats

LEAST_SHARE = 0.9


class Factors:
    """The factors of one start, as views of one array, so that they are extrapolated together."""

    def __init__(self, W: Floats, H: Floats, mixture: Floats) -> None:
        self.values = np.concatenate([W, H, mixture], axis=None)
        self.W = self.values[: W.size].reshape(W.shape)  # (n_blocks, n_clusters, width)
        self.H = self.values[W.size : W.size + H.size].reshape(H.shape)  # (n_clusters, n_features)
        self.mixture = self.values[W.size + H.size :].reshape(mixture.shape)  # Convex-NMF's, or empty


class Outcome(NamedTuple):
    objective: float
    n_iter: int
    converged: bool


def descend(
    step: Callable[[bool], float], factors: Factors, max_iter: int, tol: float, noise: float, positive: bool
) -> Outcome:
    """Repeat ``step(bold)``, which improves the factors in place and returns their objective.

    A step that is not ``bold`` must not raise the objective. Changes below ``noise`` cannot be seen.
    ``positive`` is for multiplicative updates, which take very long to revive an entry thrown too near to 0.
    """
    values, saved = factors.values, factors.values.copy()
    objective, streak, was_flat = math.inf, 0, False
    for n_iter in range(1, max_iter + 1):
        if streak > 0:
            _leap(values, saved, (streak - 1) / (streak + 2), positive)
        trial = step(streak > 0)
        flat = abs(objective - trial) <= tol * trial + noise
        if trial <= objective or streak == 0:
            objective, streak = trial, streak + 1
        else:
            values[:], streak = saved, 0
        if flat and was_flat:  # one flat step may only be where the momentum turns uphill
            return Outcome(objective, n_iter, True)
        was_flat = flat
    return Outcome(objective, max_iter, False)


@compiled
def _leap(values: Floats, saved: Floats, momentum: float, positive: bool) -> None:
    """Save the values v, and go on to v + momentum · (v − those saved before)."""
    for j in range(len(values)):
        now = values[j]
        ahead = now + momentum * (now - saved[j])
        values[j], saved[j] = max(ahead, LEAST_SHARE * now) if positive else ahead, now
