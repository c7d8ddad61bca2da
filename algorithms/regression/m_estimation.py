"""Linear M-estimation: minimise Σρ((y − β₀ − xᵀβ)/scale) by iteratively reweighted least squares."""

import math

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.alternating import Descent, descend
from algorithms.core.checks import Count, NonNegative, checked
from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, RegressionFit
from algorithms.core.momentum import descend_with_momentum
from algorithms.losses import Loss, LossLike, as_loss
from algorithms.regression.design import as_design
from algorithms.regression.least_squares import ROUNDING, add_least_squares, fill_residuals, magnitude_at
from algorithms.regression.starts import least_absolute_deviations

NORMAL_QUARTILE = 0.6744897501960817  # Φ⁻¹(0.75)

PLAIN_STEPS = 25  # most fits need no more, and the rest go on with momentum
_PROBES = np.geomspace(0.01, 100, 41)


@checked
def m_regression(
    X: ArrayLike, y: ArrayLike, *, loss: LossLike = "huber", max_iter: Count = 300, tol: NonNegative = 1e-9
) -> RegressionFit:
    """Linear regression that minimises Σρ(residual/scale). It withstands outliers in y, but not in X.

    The scale is median|residual|/Φ⁻¹(0.75), measured anew at each step. A redescending loss starts from
    least absolute deviations, and any other from least squares.

    Parameters
    ----------
    X : (n_points, n_features) array, or (n_points,) for one feature
        Without a column of ones. A column that is a combination of earlier ones gets the coefficient 0.
    y : (n_points,) array
    loss : str, Loss or callable
        The name of a loss in `algorithms.losses`, such a loss, or a function ``rho(e)``.
    max_iter : int
        The most reweighting steps.
    tol : float
        The fit ends when the fitted values move by at most this many scales.

    Returns
    -------
    RegressionFit

    Examples
    --------
    >>> m_regression([0, 1, 2, 3, 4, 5], [1, 3, 5, 70, 9, 11], loss="bisquare").coef.round(6)
    array([1., 2.])
    """
    design, estimator = as_design(X, y), as_loss(loss)
    columns, response = design.columns, design.y
    residuals, weights = np.empty(len(response)), np.ones(len(response))

    def step(coef: Floats) -> tuple[Floats, float]:
        nonlocal weights
        scale, rounding = _measure(columns, response, coef, weights, residuals)
        weights = estimator.weights(residuals / scale)
        if (mass := weights.sum()) == 0:
            raise ValueError("the loss gives every point a weight of 0: raise its c")
        move = math.sqrt(add_least_squares(columns, residuals, weights, coef) / mass)
        return coef, max(move - rounding, 0.0) / scale

    def step_in_place(rows: Floats) -> tuple[float, float]:
        move = step(rows[0])[1]
        return move, move  # the objective changes with the scale, so it is the move that must shrink

    if has_many_minima := _redescends(estimator):
        start = least_absolute_deviations(columns, response, weights)
        fill_residuals(columns, response, start, residuals)
        weights[:] = np.abs(residuals) <= magnitude_at(residuals, len(residuals) // 2)
    else:
        start = np.zeros(len(columns))
        add_least_squares(columns, response, weights, start)
    # Momentum could carry the fit over to another minimum.
    plain = descend(step, Descent(start), max_iter if has_many_minima else min(max_iter, PLAIN_STEPS), tol)
    begun = plain._replace(state=plain.state[None])
    (coef,), n_iter, change = descend_with_momentum(step_in_place, begun, max_iter, tol).descent
    scale, _ = _measure(columns, response, coef, weights, residuals)
    objective = float(estimator.rho(residuals / scale).sum())
    scale *= float(design.spreads[-1])
    return RegressionFit(design.in_data_units(coef), scale, weights, objective, n_iter, change <= tol)


def _redescends(loss: Loss) -> bool:
    """Whether a point's pull falls with its distance. Then the start decides which minimum is found."""
    pull = loss.psi(_PROBES)
    return bool(pull[-1] < 0.99 * pull.max())


@compiled
def _measure(columns: Floats, y: Floats, coef: Floats, weights: Floats, out: Floats) -> tuple[float, float]:
    """Write the residuals. Returns their scale and their rounding error, which is its floor."""
    n, size, mass = len(y), 0.0, 0.0
    fill_residuals(columns, y, coef, out)
    for j in range(n):
        size += weights[j] * abs(y[j])
        mass += weights[j]
    for f in range(len(columns)):
        for j in range(n):
            size += weights[j] * abs(coef[f] * columns[f, j])
    rounding = max(ROUNDING * size / mass, 1e-150)
    upper, lower, below = magnitude_at(out, n // 2), 0.0, 0
    for j in range(n):
        below += abs(out[j]) < upper
        lower = max(lower, abs(out[j]) if abs(out[j]) < upper else 0.0)
    median = 0.5 * (lower + upper) if 2 * below == n else upper
    return max(median / NORMAL_QUARTILE, 4 * rounding), rounding
