"""The outliers that give a fit its largest bias.

Bias jumps where a mass wins a centre and falls where a method rejects it, so the search uses no
derivatives. It surveys rays that leave the clean fit, and then lets the best few places compete: each
climbs to the edge of its cliff and turns along it, and the weaker ones drop out.
"""

import contextlib
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from algorithms.core.distances import squared_distances
from algorithms.core.fit import Floats
from sweep.experiment.searches.adversary import (
    POINT_MASS,
    Adversary,
    Attack,
    MethodUnderAttack,
    is_unbounded,
    point_mass,
)
from sweep.experiment.searches.rays import Ray

# Lengths along a ray are in spreads of a cluster, or of a regression's residuals.
FIRST_LENGTHS = (1.0, 2.0, 4.0, 8.0, 32.0, 256.0)
SURVEY_LENGTHS = (1.0, 8.0)
SURVEY_SHARE, GAP_SHARE = 0.4, 0.1  # of the budget
TURN_SIZES = (0.05, 0.8)
# For each round: how many places climb, how often each turns, and how often it then moves along its ray.
ROUNDS = ((8, 0, 2), (5, 1, 1), (3, 2, 1), (2, 2, 1))
LAST_ROUND = (1, 2, 1)  # repeated until the budget is spent
NEARBY_FITS = 32


def worst_outliers(
    target: MethodUnderAttack, adversary: Adversary, count: int, enough: float | None = None
) -> Attack:
    """The ``count`` outliers with the largest bias that the adversary's budget of fits finds.

    The result is a lower bound on the maximum bias. The search ends early at a fit that raises, and at a
    bias above ``enough`` or, if that is None, at one that is unbounded.
    """
    search = _Search(target, adversary, count, enough)
    with contextlib.suppress(_Finished):
        search.run()
    return search.worst


def worst_nearby(
    target: MethodUnderAttack, adversary: Adversary, count: int, start: Attack, enough: float
) -> Attack:
    """As `worst_outliers`, but a short climb from the point mass of an earlier attack."""
    assert start.ray is not None
    search = _Search(target, replace(adversary, budget=min(adversary.budget, NEARBY_FITS)), count, enough)
    with contextlib.suppress(_Finished):
        search.climb_from(start.ray, start.ray.length_to(start.outliers[0]), enough)
    return search.worst


class _Finished(Exception):
    """The budget is spent, or the answer is known."""


@dataclass(frozen=True, eq=False)
class _Probe:
    """A place on a ray, with its bias. ``stride`` is the next change in the log of the length."""

    ray: Ray
    length: float
    bias: float
    stride: float = 0.4


class _Search:
    def __init__(
        self, target: MethodUnderAttack, adversary: Adversary, count: int, enough: float | None
    ) -> None:
        self._target, self._adversary, self._count, self._enough = target, adversary, count, enough
        self._rng = np.random.default_rng(adversary.seed)
        self._fits_left = adversary.budget
        self._places: list[Floats] = []  # of the point masses so far
        self.worst = Attack(POINT_MASS, 0, np.empty((0, 0)), -math.inf)

    def run(self) -> None:
        """Search until ``_Finished`` is raised."""
        for name, draw in self._adversary.models.items():
            if self._adversary.allows(outliers := draw(self._count)):
                self._attack(name, outliers)
        leaders = self._survey()
        for n_leaders, n_turns, n_moves in itertools.chain(ROUNDS, itertools.repeat(LAST_ROUND)):
            leaders = [self._climb(probe, n_turns, n_moves) for probe in _best_first(leaders)[:n_leaders]]

    def climb_from(self, ray: Ray, length: float, enough: float) -> None:
        """Climb while ``enough`` is in sight: after k fits, the bias may lack a k-th of it."""
        step = min(0.07, 2 / self._count)  # fewer outliers pull from less far, so it starts nearer
        probe = replace(self._probe(ray, (1 - step) * length), stride=step / 0.7)
        while self.worst.bias >= (1 - 1 / (self._adversary.budget - self._fits_left)) * enough:
            probe = self._climb(probe, n_turns=1, n_moves=1)

    def _survey(self) -> list[_Probe]:
        """The best place that a few fits find on each of many rays."""
        stop_at = self._fits_left - SURVEY_SHARE * self._adversary.budget
        terrain = self._adversary.terrain
        rays = itertools.chain(terrain.rays(), map(terrain.random_ray, itertools.repeat(self._rng)))
        ends = [self._probe(ray, math.inf) for ray in terrain.open_rays(self._rng)]
        farthest = self._probe(next(rays), math.inf)
        nearer = [self._probe(farthest.ray, length) for length in FIRST_LENGTHS if length < farthest.length]
        leaders = [self._climb(_best_first([farthest, *nearer])[0], n_turns=0, n_moves=2)]
        for end in ends:
            leaders.append(_best_first([end, self._probe(end.ray, self._log_uniform(3, 12))])[0])
        while self._fits_left > stop_at:
            leaders.append(self._sound(next(rays), leaders))
        return leaders + self._fill_gaps(round(GAP_SHARE * self._adversary.budget))

    def _fill_gaps(self, count: int) -> list[_Probe]:
        """Probe where nothing has been tried: each time the random place that is farthest from all others."""
        terrain = self._adversary.terrain
        rays = [terrain.random_ray(self._rng) for _ in range(6 * count)]
        lengths = [min(self._log_uniform(*SURVEY_LENGTHS), self._longest(ray)) for ray in rays]
        probes: list[_Probe] = []
        if not rays:
            return probes
        places = terrain.chart(np.array([ray.at(length) for ray, length in zip(rays, lengths, strict=True)]))
        room = squared_distances(places, terrain.chart(np.array(self._places))).min(axis=1)
        for _ in range(count):
            chosen = room.argmax()
            probes.append(self._probe(rays[chosen], lengths[chosen]))
            room = np.minimum(room, np.square(places - places[chosen]).sum(axis=1))
        return probes

    def _sound(self, ray: Ray, leaders: list[_Probe]) -> _Probe:
        """The better of two places on a new ray: one about as far out as a leader's, and one anywhere."""
        followed = _best_first(leaders)[self._rng.integers(min(len(leaders), 5))]
        # Cliffs are about equally far along all rays, and to fall short costs less than to fall off.
        alike = math.inf if self._is_at_reach(followed) else followed.length * self._rng.lognormal(-0.1, 0.25)
        anywhere = math.inf if len(leaders) % 8 == 3 else self._log_uniform(*SURVEY_LENGTHS)
        return _best_first([self._probe(ray, alike), self._probe(ray, anywhere)])[0]

    def _climb(self, probe: _Probe, n_turns: int, n_moves: int) -> _Probe:
        for _ in range(n_turns):
            probe = self._turn(probe)
        for _ in range(n_moves):
            probe = self._move(probe)
        return probe

    def _move(self, probe: _Probe) -> _Probe:
        """One step along the ray. Failures halve the stride, which closes in on a cliff's edge."""
        stride = -abs(probe.stride) if self._is_at_reach(probe) else probe.stride
        moved = self._probe(probe.ray, probe.length * math.exp(stride))
        if moved.bias > probe.bias:
            return replace(moved, stride=1.3 * stride)
        fell_off = moved.bias < probe.bias * math.exp(-abs(stride))
        outward = fell_off or stride < 0  # a gentle descent outward means that the top lies inward
        return replace(probe, stride=abs(stride) / 2 if outward else -abs(stride) / 2)

    def _turn(self, probe: _Probe) -> _Probe:
        """Try a neighbouring ray, and look once more for its cliff, which may be nearer or farther."""
        size = self._log_uniform(*TURN_SIZES)
        ray = self._adversary.terrain.turned(probe.ray, size, self._rng)
        turned = self._probe(ray, math.inf if self._is_at_reach(probe) else probe.length)
        if turned.bias <= probe.bias and not self._is_at_reach(probe):
            sign = -1 if turned.bias < 0.9 * probe.bias else 1
            turned = self._probe(ray, probe.length * math.exp(sign * size * self._rng.uniform(0.1, 0.6)))
        if turned.bias <= probe.bias:
            return probe
        return replace(turned, stride=max(size / 3, abs(probe.stride)))

    def _probe(self, ray: Ray, length: float) -> _Probe:
        length = min(length, self._longest(ray))
        self._places.append(ray.at(length))
        return _Probe(ray, length, self._attack(POINT_MASS, point_mass(ray.at(length), self._count), ray))

    def _attack(self, model: str, outliers: Floats, ray: Ray | None = None) -> float:
        attack = self._target.attack(model, self._count, outliers)
        self._fits_left -= 1
        if attack.bias > self.worst.bias:
            self.worst = replace(attack, ray=ray)
            if self._settles(attack):
                raise _Finished
        if not self._fits_left:
            raise _Finished
        return attack.bias

    def _settles(self, attack: Attack) -> bool:
        if self._enough is not None:
            return attack.bias > self._enough
        return attack.bias == math.inf or is_unbounded(attack.bias, attack.outliers, self._adversary.terrain)

    def _longest(self, ray: Ray) -> float:
        return self._adversary.terrain.longest(ray)

    def _is_at_reach(self, probe: _Probe) -> bool:
        return probe.length >= self._longest(probe.ray)

    def _log_uniform(self, low: float, high: float) -> float:
        return math.exp(self._rng.uniform(math.log(low), math.log(high)))


def _best_first(probes: list[_Probe]) -> list[_Probe]:
    return sorted(probes, key=lambda probe: -probe.bias)
