"""Losses ρ of M-estimators, which minimise Σρ(e) over residuals e in units of a robust scale.

Each built-in is ½e² near 0, so its largest weight is 1. The default c give 95% efficiency in a regression
with Gaussian errors; that of ``noise`` does so with its default fuzzifier.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Positive, checked
from algorithms.core.fit import Floats
from algorithms.core.noise import with_noise
from algorithms.fuzzifiers import FuzzifierLike, as_fuzzifier

Curve = Callable[[Floats], Floats]

_RESIDUALS, _STEPS = np.geomspace(1e-3, 500, 257), np.linspace(0, 1, 257)


@dataclass(frozen=True)
class Loss:
    """ρ, ψ = ρ′ and the weights w = ψ/e, each for a number or an array."""

    _rho: Curve
    _weights: Curve
    _rejection_point: float | None = None  # searched for, unless known

    def rho(self, e: ArrayLike) -> Floats:
        return self._rho(np.asarray(e, dtype=np.float64))

    def psi(self, e: ArrayLike) -> Floats:
        return np.asarray(e, dtype=np.float64) * self.weights(e)

    def weights(self, e: ArrayLike) -> Floats:
        return self._weights(np.asarray(e, dtype=np.float64))

    def rejection_point(self) -> float:
        """The e from which the weight is 0, to six digits; infinity if it is still above 0 at 500."""
        if self._rejection_point is not None:
            return self._rejection_point
        e = _RESIDUALS
        for _ in range(3):
            accepted = np.flatnonzero(self.weights(e))
            last = accepted[-1] if len(accepted) else 0
            if last == len(e) - 1:
                return math.inf
            e = e[last] + (e[last + 1] - e[last]) * _STEPS
        return float(e[-1])


LossLike = str | Loss | Callable[[Any], Any]


@checked
def least_squares() -> Loss:
    """ρ = ½e²: every point has full weight.

    Returns
    -------
    Loss

    Examples
    --------
    >>> least_squares().weights([0, 1, 4]).round(2)
    array([1., 1., 1.])
    """
    return Loss(lambda e: 0.5 * e * e, np.ones_like)


@checked
def huber(c: Positive = 1.345) -> Loss:
    """Quadratic up to c and linear beyond: an outlier's pull is bounded.

    Parameters
    ----------
    c : float
        The residual, in scales, from which the loss is linear.

    Returns
    -------
    Loss

    Examples
    --------
    >>> huber(c=2).weights([0, 1, 4]).round(2)
    array([1. , 1. , 0.5])
    """

    def rho(e: Floats) -> Floats:
        inner = np.minimum(np.abs(e), c)
        return inner * (np.abs(e) - 0.5 * inner)

    return Loss(rho, lambda e: c / np.maximum(np.abs(e), c))


@checked
def bisquare(c: Positive = 4.685) -> Loss:
    """Tukey's w = (1 − (e/c)²)²: a point beyond c has no pull.

    Parameters
    ----------
    c : float
        The residual, in scales, from which the weight is 0.

    Returns
    -------
    Loss

    Examples
    --------
    >>> bisquare(c=2).weights([0, 1, 4]).round(2)
    array([1.  , 0.56, 0.  ])
    """

    def share(e: Floats) -> Floats:
        """min((e/c)², 1), in one array: this is the default in clustering, where temporaries cost most."""
        t: Floats = np.multiply(e, 1 / c, out=np.empty(e.shape))
        return np.square(t.clip(-1, 1, out=t), out=t)

    def rho(e: Floats) -> Floats:
        t = share(e)
        return ((t - 3) * t + 3) * t * (c * c / 6)  # 1 − (1 − t)³, which keeps its digits near 0

    def weights(e: Floats) -> Floats:
        t = share(e)
        t -= 1
        return np.square(t, out=t)[()]

    return Loss(rho, weights, c)


@checked
def welsch(c: Positive = 2.985) -> Loss:
    """w = exp(−(e/c)²), the weight that a Gaussian kernel's pre-image gives.

    Parameters
    ----------
    c : float
        The residual, in scales, at which the weight has fallen to 0.37.

    Returns
    -------
    Loss

    Examples
    --------
    >>> welsch(c=2).weights([0, 1, 4]).round(2)
    array([1.  , 0.78, 0.02])
    """

    def exponent(e: Floats) -> Floats:
        return -np.square(np.minimum(np.abs(e) / c, 1e100))

    return Loss(lambda e: -c * c / 2 * np.expm1(exponent(e)), lambda e: np.exp(exponent(e)))


@checked
def noise(fuzzifier: FuzzifierLike = "power", c: Positive = 3.787) -> Loss:
    """What noise clustering with one prototype and δ = c minimises: ρ = ½ min[g(u)e² + g(1 − u)c²] over u.

    Parameters
    ----------
    fuzzifier : {"power", "polynomial", "exponential"}, Fuzzifier or function
        The g: see `algorithms.fuzzifiers`.
    c : float
        The residual, in scales, at which a point is half noise.

    Returns
    -------
    Loss

    Examples
    --------
    >>> noise(c=2).weights([0, 1, 4]).round(2)
    array([1.  , 0.64, 0.04])
    """
    g = as_fuzzifier(fuzzifier)

    def weighed(e: Floats) -> tuple[Floats, Floats]:
        distances = with_noise(np.square(np.minimum(np.abs(e), 1e150)).reshape(1, -1), c)
        return g.weigh(distances)[1], distances

    def rho(e: Floats) -> Floats:
        cost: Floats = np.multiply(*weighed(e)).sum(axis=0)
        return 0.5 * cost.reshape(e.shape)

    # At the best u, only the explicit e² contributes to ρ′, so ψ = g(u)·e.
    return Loss(rho, lambda e: weighed(e)[0][0].reshape(e.shape)[()])


BUILT_IN: dict[str, Callable[..., Loss]] = {
    "least_squares": least_squares,
    "huber": huber,
    "bisquare": bisquare,
    "welsch": welsch,
    "noise": noise,
}


def as_loss(loss: LossLike) -> Loss:
    """The loss for a built-in's name, or for a plain function ``rho(e)`` of a number or an array."""
    if isinstance(loss, Loss):
        return loss
    if callable(loss):
        return _differentiated(loss)
    if isinstance(loss, str) and loss in BUILT_IN:
        return BUILT_IN[loss]()
    raise ValueError(f"loss must be one of {tuple(BUILT_IN)} or a function rho(e), not {loss!r}")


def _differentiated(function: Callable[[Any], Any]) -> Loss:
    try:
        takes_arrays = np.shape(function(np.array([-1.0, 1.0]))) == (2,)
    except (TypeError, ValueError):  # how ``math`` and ``if`` refuse an array
        takes_arrays = False
    rho: Curve = function if takes_arrays else np.vectorize(function, otypes=[np.float64])

    def weights(e: Floats) -> Floats:
        e = np.copysign(np.maximum(np.abs(e), 1e-4), e)  # ψ/e has no value at 0
        step = 1e-5 * np.maximum(np.abs(e), 0.1)
        above, below = rho(e + step), rho(e - step)
        rise = (above - below) * np.sign(e)
        if (faults := ~np.isfinite(rise) | (rise < -1e-12 * np.abs(above))).any():  # beyond rounding
            at = np.extract(faults, e)[0]
            raise ValueError(f"a loss rho(e) must be finite and rise away from 0, but fails at e = {at:.3g}")
        return np.maximum(rise, 0) / (2 * step) / np.abs(e)

    return Loss(rho, weights)
