"""Fuzzifiers: the g of the objective Σ g(u)·d, convex and rising from g(0) = 0 to g(1) = 1.

Where g′(0) > 0, a point has a membership of exactly 0 in every cluster that is far enough from it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from algorithms.core.checks import checked, number
from algorithms.core.fit import Floats
from algorithms.core.memberships import EXPONENTIAL, POLYNOMIAL, POWER, TABULATED, fill_memberships


@dataclass(frozen=True, eq=False)
class Fuzzifier:
    """A fuzzifier in the form that compiled code takes: its one parameter in a vector, or else a table.

    One that ``follows_dimension`` is replaced by `as_fuzzifier` once the number of features is known.
    """

    kind: int
    parameters: Floats
    follows_dimension: bool = False

    def weigh(self, distances: Floats) -> tuple[Floats, Floats]:
        """The best memberships u and their weights g(u), for squared distances of shape (n_clusters, n)."""
        distances = np.ascontiguousarray(distances, dtype=np.float64)
        u, weights = np.empty(distances.shape), np.empty(distances.shape)
        fill_memberships(distances, self.kind, self.parameters, u, weights)
        return u, weights


FuzzifierLike = str | Fuzzifier | Callable[[float], float]
Exponent = Annotated[float, number("a number above 1", lambda v: v > 1)]

FEATURES_AT_TWO = 4  # up to here, m = 2 keeps centres apart


@checked
def auto(m: Exponent | None = None) -> Fuzzifier:
    """g(u) = uᵐ, with an m that falls as the features grow in number, so that centres stay apart.

    In p features, centres that share a round cloud of points merge once m is above 1 + 2/(p − 2) (Yu, Cheng
    and Huang, 2004). Clusters that overlap form such a cloud, so this is the largest m that is safe.

    Parameters
    ----------
    m : float or None
        Above 1. None takes 2 up to four features, and 1 + 2/(n_features − 2) beyond.

    Returns
    -------
    Fuzzifier

    Examples
    --------
    >>> as_fuzzifier(auto(), n_features=6).parameters
    array([1.5])
    """
    return replace(power(), follows_dimension=True) if m is None else power(m)


@checked
def power(m: Exponent = 2.0) -> Fuzzifier:
    """g(u) = uᵐ: every point belongs a little to every cluster.

    Parameters
    ----------
    m : float
        Above 1. Near 1, memberships are nearly 0 or 1.

    Returns
    -------
    Fuzzifier

    Examples
    --------
    >>> power(2).weigh(np.array([[1.0], [4.0]]))[0].ravel().round(2)  # memberships
    array([0.8, 0.2])
    """
    return Fuzzifier(POWER, np.array([m], dtype=np.float64))


@checked
def polynomial(alpha: Annotated[float, number("from 0 to 1", lambda v: 0 <= v <= 1)] = 0.5) -> Fuzzifier:
    """g(u) = αu² + (1 − α)u: hard at α = 0, and the power m = 2 at α = 1.

    Parameters
    ----------
    alpha : float
        From 0 to 1. A point has no share in a cluster whose d is over (1 + α)/(1 − α) times its least.

    Returns
    -------
    Fuzzifier

    Examples
    --------
    >>> polynomial(0.5).weigh(np.array([[1.0], [4.0]]))[0].ravel().round(2)  # memberships
    array([1., 0.])
    """
    return power(2) if alpha == 1 else Fuzzifier(POLYNOMIAL, np.array([alpha], dtype=np.float64))


@checked
def exponential(
    rate: Annotated[float, number("from 1e-6 to 500", lambda v: 1e-6 <= v <= 500)] = 2.0,
) -> Fuzzifier:
    """g(u) = (exp(rate·u) − 1)/(exp(rate) − 1): nearly hard at a small rate.

    Parameters
    ----------
    rate : float
        Above 0. A point has no share in a cluster whose d is over exp(rate) times its least.

    Returns
    -------
    Fuzzifier

    Examples
    --------
    >>> exponential(2).weigh(np.array([[1.0], [4.0]]))[0].ravel().round(2)  # memberships
    array([0.85, 0.15])
    """
    return Fuzzifier(EXPONENTIAL, np.array([rate], dtype=np.float64))


BUILT_IN: dict[str, Callable[..., Fuzzifier]] = {
    "auto": auto,
    "power": power,
    "polynomial": polynomial,
    "exponential": exponential,
}


def as_fuzzifier(fuzzifier: FuzzifierLike, n_features: float | None = None) -> Fuzzifier:
    """The fuzzifier for a built-in's name, or for a plain function ``g(u)``.

    ``n_features`` is the number of directions in which a point can miss its prototype, which "auto" needs.
    """
    if isinstance(fuzzifier, Fuzzifier):
        if fuzzifier.follows_dimension and n_features is not None:
            return power(1 + 2 / (max(n_features, FEATURES_AT_TWO) - 2))
        return fuzzifier
    if callable(fuzzifier):
        return _tabulate(fuzzifier)
    if isinstance(fuzzifier, str) and fuzzifier in BUILT_IN:
        return as_fuzzifier(BUILT_IN[fuzzifier](), n_features)
    raise ValueError(f"fuzzifier must be one of {tuple(BUILT_IN)} or a function g(u), not {fuzzifier!r}")


def _tabulate(g: Callable[[float], float]) -> Fuzzifier:
    """A table lets compiled loops use a Python function. For a smooth g it is good to about 1e-6."""
    u = np.linspace(0, 1, 2049) ** 3  # crowded near 0, where g decides the pull of a far outlier
    values = np.array([g(knot) for knot in u], dtype=np.float64)
    if values.shape != u.shape or not np.isfinite(values).all():
        raise ValueError("a fuzzifier g(u) must return one finite number for each u from 0 to 1")
    if abs(values[0]) > 1e-12 or abs(values[-1] - 1) > 1e-9:
        raise ValueError(f"a fuzzifier needs g(0) = 0 and g(1) = 1, not {values[0]:g} and {values[-1]:g}")
    values -= values[0]
    slopes = np.gradient(values, u)
    rising = np.maximum.accumulate(np.maximum(slopes, 0))
    if (faults := rising - slopes > 1e-6 * rising + 1e-14 / np.gradient(u)).any():  # beyond rounding
        raise ValueError(f"a fuzzifier g(u) must be convex and rising, but is not at u = {u[faults][0]:.3g}")
    invertible = (rising + 1e-200) * np.linspace(1, 1 + 1e-7, len(u))  # also where g is straight
    return Fuzzifier(TABULATED, np.stack([u, np.maximum(values, 0), invertible]))
