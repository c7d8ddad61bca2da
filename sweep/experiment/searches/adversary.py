"""What a search may try, and what it learns from one fit."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from algorithms.core.fit import Floats
from sweep.experiment.searches.rays import Ray, Terrain

# A contamination, ready to draw: it takes a count and returns that many rows.
Draw = Callable[[int], Floats]

POINT_MASS = "point_mass"

DEFAULT_BUDGET = 150
DEFAULT_REACH = 1e6


@dataclass(frozen=True, eq=False)
class Attack:
    """``count`` outliers from a model, and the fit to the sample that holds them.

    If the fit raised, ``error`` is what it raised and the bias is infinite.
    """

    model: str
    count: int
    outliers: Floats
    bias: float
    fit: Any = None
    error: Exception | None = None
    ray: Ray | None = None  # of a point mass: the ray that it lies on


@dataclass(eq=False)
class MethodUnderAttack:
    """A method on one clean dataset: ``fit`` takes outlier rows, and ``bias`` takes what it returns."""

    fit: Callable[[Floats], Any]
    bias: Callable[[Any], float] = float
    n_fits: int = 0

    def attack(self, model: str, count: int, outliers: Floats) -> Attack:
        self.n_fits += 1
        try:
            fit = self.fit(outliers)
            if math.isnan(bias := self.bias(fit)):
                raise ValueError("the bias is not a number")
        except Exception as error:
            return Attack(model, count, outliers, math.inf, error=error)
        return Attack(model, count, outliers, bias, fit)


@dataclass(frozen=True, eq=False)
class Adversary:
    """The means of a worst-case search.

    Attributes
    ----------
    terrain : Terrain
        Where point masses are worth trying.
    models : mapping of names to draws
        Contaminations that are tried as they are. The first keeps within the reach.
    budget : int
        The most fits for one count of outliers.
    seed : int
    """

    terrain: Terrain
    models: Mapping[str, Draw] = field(default_factory=dict)
    budget: int = DEFAULT_BUDGET
    seed: int = 0

    def allows(self, outliers: Floats) -> bool:
        return bool(self.terrain.distance(outliers).max() <= self.terrain.reach * (1 + 1e-9))


def point_mass(place: Floats, count: int) -> Floats:
    return np.tile(place, (count, 1))


def is_point_mass(outliers: Floats) -> bool:
    return bool((outliers == outliers[:1]).all())


def is_unbounded(bias: float, outliers: Floats, terrain: Terrain) -> bool:
    """Whether the fit has left the clean rows to follow very far outliers.

    Its bias then only says how far away they were put.
    """
    left_the_data = 100 * terrain.bias_unit < bias < math.inf
    return left_the_data and bool(terrain.distance(outliers).max(initial=0) >= 1e4)
