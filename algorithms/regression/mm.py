"""MM regression (Yohai, 1987): an S-estimate for its breakdown point, then an M-step for efficiency.

Both use Tukey's bisquare, ρ(u) = 1 − (1 − t)³ with t = min(1, u²/c²), whose weights are (1 − t)².
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Positive, Rng, checked
from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, RegressionFit
from algorithms.regression.design import as_design
from algorithms.regression.least_squares import add_least_squares, fill_residuals, least_scale, magnitude_at
from algorithms.regression.search import Round, best_start

SCALE_C = 1.54764  # makes the mean ρ of Gaussian errors ½, so the scale estimates their standard deviation
ROUNDS, FINAL = [Round(20, 2), Round(2, 12)], Round(2, 8)
RANKING_TOL = 1e-3
FLAT = 1e-14  # an objective that falls by less than this share has reached its rounding error


@checked
def mm_regression(
    X: ArrayLike,
    y: ArrayLike,
    *,
    c: Positive = 4.685061,
    init: ArrayLike | None = None,
    n_init: Count = 500,
    max_iter: Count = 500,
    tol: NonNegative = 1e-7,
    rng: Rng = None,
) -> RegressionFit:
    """MM regression: nearly as precise as least squares, yet up to half of the rows may be outliers.

    The S-step finds the q coefficients with the least scale s, where Σρ(residual/s) = (n − q)/2. The M-step
    goes on from there to a minimum of Σρ(residual/s), with s fixed and the wider threshold ``c``.

    Parameters
    ----------
    X : (n_points, n_features) array, or (n_points,) for one feature
        Without a column of ones. A column that is a combination of earlier ones gets the coefficient 0.
    y : (n_points,) array
    c : float
        A residual beyond this many scales has no weight. The default gives 95% efficiency with Gaussian
        errors, and 3.44 gives 85% with less bias.
    init : (n_features + 1,) array, optional
        Coefficients, intercept first, from which the S-step starts instead of searching.
    n_init : int
        The number of random subsets that the search tries.
    max_iter : int
        The most reweighting steps in each of the two stages.
    tol : float
        A stage ends when the fitted values move by at most this many scales.
    rng : Generator, int or None

    Returns
    -------
    RegressionFit
        ``scale`` is s, and ``objective`` is the M-step's Σρ, where an outlier costs 1.

    Examples
    --------
    >>> mm_regression([0, 1, 2, 3, 4, 90], [1, 3, 5, 7, 9, 0], rng=0).coef.round(6)
    array([1., 2.])
    """
    design = as_design(X, y)
    columns, response = design.columns, design.y
    q, n = columns.shape
    if init is None:
        coef = best_start(design, _improve, (n + q + 1) // 2 / n, ROUNDS, FINAL, n_init, rng)
    else:
        coef = design.in_standard_units(init)
    weights, limits = np.empty(n), (int(max_iter), float(tol))
    scale, s_steps, s_settled = _s_steps(columns, response, coef, weights, *limits)
    objective, m_steps, m_settled = _m_steps(
        columns, response, coef, weights, c * scale, limits[0], tol * scale
    )
    if not weights.any():
        raise ValueError("every point has a weight of 0: raise c")
    scale *= float(design.spreads[-1])
    return RegressionFit(
        design.in_data_units(coef), scale, weights, objective, s_steps + m_steps, s_settled and m_settled
    )


@compiled
def _improve(columns: Floats, y: Floats, fits: Floats, n_steps: int) -> Floats:
    scales, weights = np.empty(len(fits)), np.empty(len(y))
    for i in range(len(fits)):
        scales[i] = _s_steps(columns, y, fits[i], weights, n_steps, np.float64(RANKING_TOL))[0]
    return scales


@compiled
def _s_steps(
    columns: Floats, y: Floats, coef: Floats, weights: Floats, max_iter: int, tol: float
) -> tuple[float, int, bool]:
    """Lower the scale by reweighting. Returns it, the number of steps, and whether they settled."""
    q, n = columns.shape
    residuals = np.empty(n)
    fill_residuals(columns, y, coef, residuals)
    scale = 1.5 * magnitude_at(residuals, (n + q + 1) // 2 - 1)
    n_iter, move, previous = 0, math.inf, math.inf
    while True:
        if scale > least_scale(coef):
            scale = _solve_scale(residuals, 0.5 * (n - q), scale, tol)
        if scale <= least_scale(coef) or n == q:
            return least_scale(coef), n_iter, True
        settled = move <= tol * scale or scale > (1 - FLAT) * previous
        if settled or n_iter == max_iter:
            return scale, n_iter, settled
        mass = _weigh(residuals, SCALE_C * scale, weights)[1]
        move, previous = math.sqrt(add_least_squares(columns, residuals, weights, coef) / mass), scale
        fill_residuals(columns, y, coef, residuals)
        n_iter += 1


@compiled
def _m_steps(
    columns: Floats, y: Floats, coef: Floats, weights: Floats, limit: float, max_iter: int, tol: float
) -> tuple[float, int, bool]:
    """Lower Σρ, where ρ is 1 beyond ``limit``. Returns it, the number of steps, and whether they settled."""
    residuals = np.empty(len(y))
    n_iter, move, previous = 0, math.inf, math.inf
    while True:
        fill_residuals(columns, y, coef, residuals)
        objective, mass = _weigh(residuals, limit, weights)
        settled = move <= tol or objective >= previous
        if settled or n_iter == max_iter:
            return objective, n_iter, settled
        move, previous = math.sqrt(add_least_squares(columns, residuals, weights, coef) / mass), objective
        n_iter += 1


@compiled
def _weigh(residuals: Floats, limit: float, weights: Floats) -> tuple[float, float]:
    """Write the bisquare weights. Returns Σρ and their sum."""
    cost, mass, inverse = 0.0, 0.0, 1 / limit
    for j in range(len(residuals)):
        t = min((residuals[j] * inverse) ** 2, 1.0)
        weights[j] = (1 - t) ** 2
        cost += ((t - 3) * t + 3) * t
        mass += weights[j]
    return cost, mass


@compiled
def _solve_scale(residuals: Floats, target: float, scale: float, tol: float) -> float:
    """The s with Σρ(residual/s) = target, by Newton's method on log s inside a bracket."""
    low, high = 0.0, math.inf
    for _ in range(1000):
        cost, slope, inverse = 0.0, 0.0, 1 / (SCALE_C * scale)
        for j in range(len(residuals)):
            t = min((residuals[j] * inverse) ** 2, 1.0)
            cost += ((t - 3) * t + 3) * t
            slope += 6 * t * (1 - t) ** 2
        if cost == target:
            break
        low, high = (scale, high) if cost > target else (low, scale)
        step = max(min((cost - target) / slope, 2.0), -2.0)
        scale *= math.exp(step)
        if abs(step) <= max(tol, 1e-8):  # the error that remains is about its square
            break
        if not low < scale < high:
            scale = math.sqrt(low) * math.sqrt(high)
    return scale
