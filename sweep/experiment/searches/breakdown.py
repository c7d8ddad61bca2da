"""The fewest outliers that break a fit: that take its bias above a tolerance, or make it raise.

Both searches take it that the fit to the clean rows holds. They try at most as many outliers as there are
clean rows, which is a half of the sample. They return the attack that breaks the fit, and if none does, the
attack with that half.

More outliers do not always do more harm, and only a fit at every count could rule out a lone break among
counts that hold. What is certain is that the fit breaks at the count returned, holds at one fewer, and
holds at every smaller count that was tried. Where a lone break is likely, those are many.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from sweep.experiment.searches.adversary import (
    POINT_MASS,
    Adversary,
    Attack,
    Draw,
    MethodUnderAttack,
    is_point_mass,
    is_unbounded,
    point_mass,
)
from sweep.experiment.searches.worst import worst_nearby, worst_outliers

# With the clean fit this makes 10: a fifth of a grid from 0 to a half in steps of 0.01.
FITS_ALLOWED = 9
NEAR = 0.9  # of the tolerance: a bias this large may pass it by chance
CALM_COUNTS = 15  # in a row, that end the look back
MOST_LOOKED_BACK = 100


def fewest_outliers(
    target: MethodUnderAttack, model: str, draw: Draw, most: int, tolerance: float, holds: int = 0
) -> Attack:
    """The least count above ``holds``, and up to ``most``, at which one contamination breaks a fit.

    It doubles from one outlier as far as the fits allow, so that an early break is not passed over, and
    bisects otherwise.
    """
    floor, breaks = holds, most + 1
    broken, held = None, {}
    for fits_left in reversed(range(max(FITS_ALLOWED, (most - holds).bit_length()))):
        if breaks - holds == 1:
            break
        doubled = min(max(2 * holds, 1), (holds + breaks) // 2)
        count = max(doubled, breaks - 2**fits_left)  # if it holds, the fits left can bisect the rest
        attack = target.attack(model, count, draw(count))
        if attack.bias > tolerance:
            breaks, broken = count, attack
        else:
            holds, held[count] = count, attack.bias
    found = broken or attack
    if max(held.values(), default=0) < NEAR * tolerance or is_point_mass(found.outliers):
        return found
    return _earliest_break(target, model, draw, tolerance, range(holds, floor, -1), held) or found


def _earliest_break(
    target: MethodUnderAttack, model: str, draw: Draw, tolerance: float, counts: range, held: dict[int, float]
) -> Attack | None:
    """Look back over ``counts``, one by one, for a break that bisection passed over.

    Under scattered outliers the bias creeps up to the tolerance, and each one moves it at random. So it may
    pass the tolerance, fall back, and pass it again. The look ends where the bias has long stayed below the
    tolerance by more than its largest move. ``held`` has the biases that are known already.
    """
    broken, biases = None, []
    for count in counts[:MOST_LOOKED_BACK]:
        if count in held:
            biases.append(held[count])
        else:
            attack = target.attack(model, count, draw(count))
            biases.append(min(attack.bias, 2 * tolerance))  # that of a fit that raised is infinite
            if attack.bias > tolerance:
                broken = attack
        largest_move = np.abs(np.diff(biases)).max(initial=0)
        if len(biases) >= CALM_COUNTS and max(biases[-CALM_COUNTS:]) + largest_move < tolerance:
            break
    return broken


def fewest_worst_outliers(
    target: MethodUnderAttack, adversary: Adversary, n_clean: int, tolerance: float
) -> Attack:
    """The breakdown of a fit under the worst outliers.

    To show that a count holds takes a whole budget, but outliers that break the fit are thinned out in a few
    fits. So this works from above: thin out, search again with one outlier fewer, and stop when that fails.
    It starts from the adversary's first model. Each search tries all the others.
    """
    model, draw = next(iter(adversary.models.items()))
    attack = fewest_outliers(target, model, draw, n_clean, tolerance)
    fewest = attack if attack.bias > tolerance else None
    holds, breaks = 0, n_clean + 1 if fewest is None else fewest.count
    n_small_gains = 0
    while breaks - holds > 1:
        # Where search after search gains little, longer leaps keep the number of searches logarithmic.
        leap = 2 ** max(n_small_gains - 2, 0)
        count = max(breaks - leap, (holds + breaks) // 2)
        attack = worst_outliers(target, adversary, count, enough=tolerance)
        if attack.bias > tolerance:
            fewest = _pressed(target, adversary, attack, tolerance, holds)
            breaks = fewest.count
            n_small_gains += 1
        else:
            holds = count
    return attack if fewest is None else fewest


def _pressed(
    target: MethodUnderAttack, adversary: Adversary, attack: Attack, tolerance: float, holds: int
) -> Attack:
    """Thin an attack out and shift it a little, in turns, for as long as it breaks the fit."""
    while True:
        attack = _thinned(target, adversary, attack, tolerance, holds)
        if attack.ray is None or attack.count == holds + 1:
            return attack
        if is_unbounded(attack.bias, attack.outliers, adversary.terrain):
            return attack  # so far out, a shift changes nothing
        shifted = worst_nearby(target, adversary, attack.count - 1, attack, tolerance)
        if shifted.bias <= tolerance:
            return attack
        attack = shifted


def _thinned(
    target: MethodUnderAttack, adversary: Adversary, attack: Attack, tolerance: float, holds: int
) -> Attack:
    """The fewest outliers of the same kind and place that still break the fit."""
    if attack.model == POINT_MASS:
        draw: Draw = partial(point_mass, attack.outliers[0])
    else:
        draw = adversary.models[attack.model]
    if attack.count == holds + 1:
        return attack
    # Most attacks are already near their least count, which one fit shows.
    thinnest = target.attack(attack.model, attack.count - 1, draw(attack.count - 1))
    if thinnest.bias <= tolerance:
        return attack
    if thinnest.count > holds + 1:
        thinner = fewest_outliers(target, attack.model, draw, thinnest.count - 1, tolerance, holds)
        thinnest = thinner if thinner.bias > tolerance else thinnest
    return replace(thinnest, ray=attack.ray)
