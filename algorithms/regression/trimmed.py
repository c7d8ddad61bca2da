"""Least trimmed squares (Rousseeuw, 1984): fit the h rows that can be fitted best, and ignore the others."""

import math
from statistics import NormalDist
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, Rng, checked, number
from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, RegressionFit
from algorithms.regression.design import as_design
from algorithms.regression.least_squares import add_least_squares, fill_residuals, least_scale, magnitude_at
from algorithms.regression.search import Round, best_start

UpToHalf = Annotated[float, number("from 0 to 0.5", lambda v: 0 <= v <= 0.5)]

ROUNDS, FINAL = [Round(50, 2), Round(10, 30)], Round(5, 30)
STRETCH = 4.0
CUTOFF = 2.241402727604947  # Φ⁻¹(0.9875)

# In small samples the scale is too low by a share that Pison, Van Aelst and Willems (2002) simulated at the
# trims ½ and ⅛. The figures are those in R's robustbase. With one feature the share is e^a/n^b. With p
# features it is a/p^b at n = 3p² and at n = 5p², and follows a power of n. Each pair below is such an (a, b).
_SHORTFALL = {
    "raw": (
        (
            (0.630869217887, 0.650789250443),
            (0.746945886715, 0.562649371927),
            (0.535478048925, 0.543323462033),
        ),
        (
            (0.565065391015, 1.030441990125),
            (0.458580153985, 1.122360711044),
            (0.267178168109, 1.102247878115),
        ),
    ),
    "reweighted": (
        (
            (1.586096541996, 1.463401625265),
            (0.773365715932, 2.020139964063),
            (0.337571678987, 2.020374674548),
        ),
        (
            (0.391653958727, 1.031674874833),
            (0.474174840844, 1.396817157050),
            (0.276640353113, 1.425432422877),
        ),
    ),
}


@checked
def lts_regression(
    X: ArrayLike,
    y: ArrayLike,
    *,
    trim: UpToHalf = 0.5,
    reweight: Literal[True, False] = True,
    init: ArrayLike | None = None,
    n_init: Count = 500,
    max_iter: Count = 300,
    rng: Rng = None,
) -> RegressionFit:
    """Least trimmed squares: minimise the sum of the h least squared residuals.

    Parameters
    ----------
    X : (n_points, n_features) array, or (n_points,) for one feature
        Without a column of ones. A column that is a combination of earlier ones gets the coefficient 0.
    y : (n_points,) array
    trim : float
        About this share of the rows may be outliers, in X or in y. With q coefficients, h is
        ⌊(n + q + 1)/2⌋ at 0.5, and rises evenly to n at 0.
    reweight : bool
        Whether to end with least squares on all rows within 2.24 scales of the trimmed fit. That is much
        more precise, and as robust.
    init : (n_features + 1,) array, optional
        Coefficients, intercept first, to start from instead of searching.
    n_init : int
        The number of random subsets that the search tries.
    max_iter : int
        The most steps from the best start.
    rng : Generator, int or None

    Returns
    -------
    RegressionFit
        ``objective`` is the trimmed fit's sum of squares, also after reweighting. ``weights`` is 1 for the
        rows that ``coef`` was fitted to, and 0 for the others.

    Examples
    --------
    >>> fit = lts_regression([0, 1, 2, 3, 4, 90], [1, 3, 5, 7, 9, 0], rng=0)
    >>> fit.coef.round(6), fit.weights
    (array([1., 2.]), array([1., 1., 1., 1., 1., 0.]))
    """
    design = as_design(X, y)
    columns, response = design.columns, design.y
    q, n = columns.shape
    half = (n + q + 1) // 2
    n_kept = math.floor(n - 2 * trim * (n - half) + 1e-9)

    def improve(columns: Floats, y: Floats, fits: Floats, n_steps: int) -> Floats:
        return _improve(columns, y, fits, round(n_kept / n * len(y)), n_steps)

    if init is None:
        coef = best_start(design, improve, n_kept / n, ROUNDS, FINAL, n_init, rng)
    else:
        coef = design.in_standard_units(init)
    residuals, weights = np.empty(n), np.empty(n)
    objective, n_iter, converged = _concentrate(columns, response, coef, weights, n_kept, int(max_iter))
    scale = math.sqrt(objective / n_kept) * _correction("raw", n, q - 1, n_kept, trim)
    if reweight:
        fill_residuals(columns, response, coef, residuals)
        weights[:] = np.abs(residuals) <= CUTOFF * max(scale, 4 * least_scale(coef))
        for _ in range(2):  # the second pass corrects the rounding of the first
            add_least_squares(columns, residuals, weights, coef)
            fill_residuals(columns, response, coef, residuals)
        kept = residuals[weights > 0]
        scale = math.sqrt(kept @ kept / (len(kept) - 1)) * _correction(
            "reweighted", n, q - 1, len(kept), trim
        )
    unit = float(design.spreads[-1])
    return RegressionFit(
        design.in_data_units(coef), scale * unit, weights, objective * unit**2, n_iter, converged
    )


def _correction(stage: str, n: int, n_features: int, n_kept: int, trim: float) -> float:
    """What turns the RMS of the ``n_kept`` least of n Gaussian residuals into their standard deviation."""
    if n_kept == n:
        return 1.0
    edge = NormalDist().inv_cdf((n + n_kept) / (2 * n))
    kept_variance = 1 - 2 * n / n_kept * edge * NormalDist().pdf(edge)
    at_half, at_eighth = (_shortfall(n, n_features, *figures) for figures in _SHORTFALL[stage])
    shortfall = float(np.interp(trim, (0, 0.125, 0.5), (0, at_eighth, at_half)))
    return 1 / (math.sqrt(kept_variance) * max(1 - shortfall, 0.1))


def _shortfall(
    n: int, p: int, single: tuple[float, float], at_3: tuple[float, float], at_5: tuple[float, float]
) -> float:
    if p <= 1:
        return math.exp(single[0]) / math.pow(n, single[1])
    first, second = at_3[0] / math.pow(p, at_3[1]), at_5[0] / math.pow(p, at_5[1])
    return first * math.pow(second / first, math.log(n / (3 * p * p), 5 / 3))


@compiled
def _improve(columns: Floats, y: Floats, fits: Floats, n_kept: int, n_steps: int) -> Floats:
    objectives, weights = np.empty(len(fits)), np.empty(len(y))
    for i in range(len(fits)):
        objectives[i] = _concentrate(columns, y, fits[i], weights, n_kept, n_steps)[0]
    return objectives


@compiled
def _concentrate(
    columns: Floats, y: Floats, coef: Floats, weights: Floats, n_kept: int, max_iter: int
) -> tuple[float, int, bool]:
    """Refit on the closest rows until they stay. Returns the objective, the steps, and whether they did.

    Plain steps are short, and stop in the first shallow minimum. Each is stretched while that pays.
    """
    residuals, step = np.empty(len(y)), np.empty(len(coef))
    fill_residuals(columns, y, coef, residuals)
    objective, limit = _keep_closest(residuals, n_kept, 0.0, weights)
    for n_iter in range(max_iter):
        step[:] = 0.0
        gain = add_least_squares(columns, residuals, weights, step)
        if not gain > 1e-13 * objective or limit <= least_scale(coef):
            return objective, n_iter + 1, True
        for f in range(len(coef)):
            coef[f] += STRETCH * step[f]
        fill_residuals(columns, y, coef, residuals)
        before = objective
        objective, limit = _keep_closest(residuals, n_kept, limit, weights)
        if not objective < before - gain:  # which the plain step is sure to reach
            for f in range(len(coef)):
                coef[f] -= (STRETCH - 1) * step[f]
            fill_residuals(columns, y, coef, residuals)
            objective, limit = _keep_closest(residuals, n_kept, limit, weights)
        if not objective < before:  # the gain was rounding error
            return objective, n_iter + 1, True
    return objective, max_iter, False


@compiled
def _keep_closest(residuals: Floats, n_kept: int, guess: float, weights: Floats) -> tuple[float, float]:
    """Give the ``n_kept`` least residuals the weight 1, the first of equals.

    Returns their sum of squares, and a limit that parts them from the others.
    """
    limit, total, excess = _parting_limit(residuals, n_kept, guess), 0.0, -n_kept
    for j in range(len(residuals)):
        inside = abs(residuals[j]) <= limit
        weights[j] = 1.0 if inside else 0.0
        total += residuals[j] ** 2 if inside else 0.0
        excess += inside
    total -= excess * limit**2
    j = len(residuals)
    while excess > 0:
        j -= 1
        if abs(residuals[j]) == limit:
            weights[j], excess = 0.0, excess - 1
    return total, limit


@compiled
def _parting_limit(residuals: Floats, n_kept: int, guess: float) -> float:
    """From a near guess, a few counts find the limit several times sooner than a selection does."""
    low, high, n_low, n_high = 0.0, math.inf, 0, len(residuals)
    for _ in range(12 if guess > 0 else 0):
        count = 0
        for j in range(len(residuals)):
            count += abs(residuals[j]) <= guess
        if count == n_kept:
            return guess
        if count < n_kept:
            low, n_low = guess, count
        else:
            high, n_high = guess, count
        if high == math.inf:
            guess *= ((n_kept + 1) / (count + 0.5)) ** 2
        else:
            guess = low + (high - low) * (n_kept - n_low) / (n_high - n_low)
    return magnitude_at(residuals, n_kept - 1)
