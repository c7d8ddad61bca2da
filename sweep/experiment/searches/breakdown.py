"""The fewest outliers that break a fit: that take its bias above a tolerance, or make it raise.

Both searches take it that the fit to the clean rows holds. They try at most as many outliers as there are
clean rows, which is a half of the sample. They return the attack that breaks the fit, and if none does, the
attack with that half.

More outliers do not always do more harm, and only a fit at every count could rule out a lone break among
counts that hold. What is certain is that the fit breaks at the count returned, holds at one fewer, and
holds at every smaller count that was tried.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sweep.experiment.searches.adversary import (
    POINT_MASS,
    Adversary,
    Attack,
    Draw,
    MethodUnderAttack,
    point_mass,
)
from sweep.experiment.searches.worst import worst_nearby, worst_outliers

# With the clean fit this makes 10: a fifth of a grid from 0 to a half in steps of 0.01.
FITS_ALLOWED = 9


def fewest_outliers(target: MethodUnderAttack, model: str, draw: Draw, half: int, tolerance: float) -> Attack:
    """The breakdown of a fit under one contamination, of which ``half`` outliers are a half of the sample."""
    *_, (_, attack) = _narrowing(target, model, draw, tolerance, holds=0, breaks=half + 1)
    return attack


def most_fits(n_outcomes: int) -> int:
    """How many fits `fewest_outliers` needs at most, to tell so many counts apart."""
    return max(FITS_ALLOWED, (n_outcomes - 1).bit_length())


def fewest_worst_outliers(
    target: MethodUnderAttack, adversary: Adversary, n_clean: int, tolerance: float
) -> Attack:
    """The breakdown of a fit under the worst outliers: never later than under one of the adversary's models.

    To show that a count holds takes a whole budget, but outliers that break the fit are thinned out in a few
    fits. So this works from above: thin out, search again with one outlier fewer, and stop when that fails.
    """
    fewest = _fewest_of_any_model(target, adversary, n_clean, tolerance)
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


def _fewest_of_any_model(
    target: MethodUnderAttack, adversary: Adversary, n_clean: int, tolerance: float
) -> Attack | None:
    """Each model is tried at the same counts as on its own, until it cannot beat the best so far."""
    fewest, to_beat = None, n_clean + 1
    for name, draw in adversary.models.items():
        if to_beat == 1 or not adversary.allows(draw(n_clean)):
            continue
        for holds, attack in _narrowing(target, name, draw, tolerance, 0, n_clean + 1):
            if attack.bias > tolerance and attack.count < to_beat:
                fewest, to_beat = attack, attack.count
            if holds + 1 >= to_beat:
                break
    return fewest


def _pressed(
    target: MethodUnderAttack, adversary: Adversary, attack: Attack, tolerance: float, holds: int
) -> Attack:
    """Thin an attack out and shift it a little, in turns, for as long as it breaks the fit."""
    while True:
        attack = _thinned(target, adversary, attack, tolerance, holds)
        if attack.ray is None or attack.count == holds + 1:
            return attack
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
    # Most attacks are already near their least count, which one fit shows.
    if attack.count == holds + 1:
        return attack
    thinnest = target.attack(attack.model, attack.count - 1, draw(attack.count - 1))
    if thinnest.bias <= tolerance:
        return attack
    for _, thinner in _narrowing(target, attack.model, draw, tolerance, holds, thinnest.count):
        if thinner.bias > tolerance:
            thinnest = thinner
    return replace(thinnest, ray=attack.ray)


def _narrowing(
    target: MethodUnderAttack, model: str, draw: Draw, tolerance: float, holds: int, breaks: int
) -> Iterator[tuple[int, Attack]]:
    """Close the gap between a count that holds and one that breaks, a fit at a time.

    Yields the largest count that holds, with the smallest attack that broke the fit, or else the latest.
    It doubles from one outlier as far as the fits allow, so that an early break is not passed over, and
    bisects otherwise.
    """
    broken = None
    for fits_left in reversed(range(most_fits(breaks - holds))):
        if breaks - holds == 1:
            return
        doubled = min(max(2 * holds, 1), (holds + breaks) // 2)
        count = max(doubled, breaks - 2**fits_left)  # if it holds, the fits left can bisect the rest
        attack = target.attack(model, count, draw(count))
        if attack.bias > tolerance:
            breaks, broken = count, attack
        else:
            holds = count
        yield holds, broken or attack
