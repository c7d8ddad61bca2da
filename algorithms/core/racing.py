"""The search for the best optimum, for a method that can descend in stages.

Most of a search's steps go into descents that creep towards a poor optimum. So each is compared with a rival
after 8, 16, 32, ... steps, and given up once it is too far behind to catch up at its pace.
"""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from algorithms.core.checks import Rng
from algorithms.core.fit import Floats
from algorithms.core.search import Cost, Found, relocate, starts_agree
from algorithms.core.seeding import Init, starts
from algorithms.core.threads import in_parallel

TYPICAL_STEPS = 10  # of a descent, to judge whether threads pay
FIRST_STAGE = 4  # steps
OPTIMISM = 5.0  # a descent may yet gain this many times what it gained in its last stage

# From starting centres and a rising series of step counts: yields where the descent stands at each count, and
# ends when it has settled.
Stages = Callable[[Floats, Iterable[int]], Iterator[Found]]


def race(
    stages: Stages[Found],
    X: Floats,
    n_clusters: int,
    init: Init,
    n_init: int,
    max_iter: int,
    rng: Rng,
    *,
    bounded: bool = True,
    cost: Cost | None = None,
) -> Found:
    """The lowest objective from the starts and the moves of `search.relocate`. ``stages`` runs on threads."""
    generator = np.random.default_rng(rng)
    seeds = starts(X, n_clusters, init, n_init, generator, bounded=bounded)
    first = next(stages(seeds[0], [int(max_iter)]))
    lowest = first.objective

    def pursue(centers: Floats) -> Found:
        return _pursue(stages(centers, _doubling(int(max_iter))), lowest)

    def challenge(centers: Floats) -> Found:
        nonlocal lowest
        found = pursue(centers)
        lowest = min(lowest, found.objective)
        return found

    # These all race the first, so that the result does not depend on the order in which threads finish.
    others = in_parallel(pursue, list(seeds[1:]), TYPICAL_STEPS * len(X) * seeds[1:].size)
    best = min([first, *others], key=lambda each: each.objective)
    if not bounded and starts_agree([first, *others]):
        return best
    lowest = best.objective
    return relocate(challenge, X, best, init, n_init, generator, bounded=bounded, cost=cost)


def _doubling(max_iter: int) -> Iterator[int]:
    steps = FIRST_STAGE
    while steps < max_iter:
        yield steps
        steps *= 2
    yield max_iter


def _pursue(descent: Iterator[Found], rival: float) -> Found:
    before = math.inf
    for found in descent:
        if found.objective - OPTIMISM * max(before - found.objective, 0) > rival:
            break
        before = found.objective
    return found
