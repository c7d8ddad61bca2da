"""Nesterov's momentum for a step that reweights the points and refits centres or coefficients.

Where clusters overlap or many rows have leverage, the plain steps creep in one direction for hundreds of
turns. So each step begins a little beyond where the last one ended. The momentum is dropped when a step turns
against it (O'Donoghue and Candès, 2015), and a step that raises the objective is taken back.
"""

import math
from collections.abc import Callable

from algorithms.core.alternating import Descent, Ranked, require_number
from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats

ROUNDING = 1e-11  # a smaller share of the objective may be rounding error


def descend_with_momentum(
    step: Callable[[Floats], tuple[float, float]], begun: Descent, max_iter: int, tol: float
) -> Ranked:
    """Repeat ``step``, which moves centres in place and returns the objective and the size of the move."""
    centers, n_iter, change = begun
    ahead, stepped, objective, streak = centers.copy(), centers.copy(), math.inf, 0
    while change > tol and n_iter < max_iter:
        trial, move = step(stepped)
        n_iter += 1
        if streak > 1 and not trial <= objective * (1 + ROUNDING):
            ahead[:], stepped[:], streak = centers, centers, 0
        else:
            objective, change = trial, move
            streak = _leap(centers, ahead, stepped, streak if move < math.inf else 0)
    return Ranked(centers, objective, Descent(centers, n_iter, require_number(change)))


@compiled
def _leap(centers: Floats, ahead: Floats, stepped: Floats, streak: int) -> int:
    """Accept the step from ``ahead`` to ``stepped`` as the new ``centers``, and move both on beyond it.

    ``streak`` counts the steps since the momentum was dropped. Returns the new count.
    """
    n_clusters, n_features = centers.shape
    agreement = 0.0
    for i in range(n_clusters):
        for f in range(n_features):
            agreement += (stepped[i, f] - ahead[i, f]) * (stepped[i, f] - centers[i, f])
    streak = streak if agreement > 0 else 0
    momentum = streak / (streak + 3)
    for i in range(n_clusters):
        for f in range(n_features):
            new = stepped[i, f]
            ahead[i, f] = stepped[i, f] = new + momentum * (new - centers[i, f])
            centers[i, f] = new
    return streak + 1
