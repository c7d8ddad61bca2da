"""Nesterov's extrapolation with restarts, which saves a factorisation most of its steps.

The idea of applying it to NMF is Ang and Gillis's (2019). A step that raises the objective is taken back.
"""

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats

NO_ROWS = np.empty((0, 0))
LEAST_SHARE = 0.9


@compiled
def room_for(blocks: Floats, basis: Floats, mixture: Floats) -> Floats:
    return np.zeros(len(blocks) * len(basis) * blocks.shape[2] + basis.size + mixture.size)


@compiled
def leap(blocks: Floats, basis: Floats, mixture: Floats, saved: Floats, streak: int, positive: bool) -> None:
    """Save the factors and carry them on, the farther the longer the ``streak`` of good steps.

    A streak of 0 brings the saved factors back, and one of 1 only saves. ``positive`` is for multiplicative
    updates, which take very long to revive an entry that was thrown too near to 0.
    """
    at = 0
    for b in range(len(blocks)):
        at += _leap(blocks[b, basis.shape[1] :], saved[at:], streak, positive)
    at += _leap(basis, saved[at:], streak, positive)
    _leap(mixture, saved[at:], streak, positive)


@compiled
def _leap(factor: Floats, saved: Floats, streak: int, positive: bool) -> int:
    values, momentum = factor.reshape(-1), (streak - 1) / (streak + 2)
    for j in range(len(values)):
        now = values[j] if streak else saved[j]
        ahead = now + momentum * (now - saved[j])
        values[j], saved[j] = max(ahead, LEAST_SHARE * now) if positive else ahead, now
    return len(values)
