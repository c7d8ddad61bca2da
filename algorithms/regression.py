"""Linear M-estimation: minimise Σρ((y − β₀ − xᵀβ)/scale) by iteratively reweighted least squares."""

import math

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.alternating import Descent, descend
from algorithms.core.checks import Count, NonNegative, as_numbers, as_points, as_predictors, checked
from algorithms.core.compiled import compiled
from algorithms.core.distances import transposed
from algorithms.core.fit import Floats, RegressionFit
from algorithms.core.selection import order_statistic
from algorithms.losses import LossLike, as_loss

NORMAL_QUARTILE = 0.6744897501960817  # Φ⁻¹(0.75)
ROUNDING = 1e-15  # of a residual, relative to the terms that it sums
ALIASED = 1e-12  # a column is a combination of the earlier ones if less than this share of its norm is new


@checked
def m_regression(
    X: ArrayLike, y: ArrayLike, *, loss: LossLike = "huber", max_iter: Count = 300, tol: NonNegative = 1e-9
) -> RegressionFit:
    """Linear regression that minimises Σρ(residual/scale), starting from least squares.

    X is (n, n_features) or (n,), with no column of ones. The scale is median|residual|/Φ⁻¹(0.75), measured
    anew at each step. The fit ends when the fitted values move by at most ``tol`` scales. A column that is a
    linear combination of the earlier ones gets the coefficient 0.
    """
    columns, response = _checked_data(X, y)
    estimator = as_loss(loss)
    scaled, weights, work = np.empty(len(response)), np.ones(len(response)), np.empty(columns.shape)

    def step(coef: Floats) -> tuple[Floats, float]:
        nonlocal weights
        scale, rounding = _scale_residuals(columns, response, coef, weights, scaled)
        weights = estimator.weights(scaled)
        move = _add_least_squares(columns, scaled, scale, weights, coef, work)
        if move < 0:
            raise ValueError("the loss gives every point a weight of 0: raise its c")
        return coef, max(move - rounding / scale, 0.0)

    start = np.zeros(len(columns) + 1)
    _add_least_squares(columns, response.copy(), 1.0, weights, start, work)
    coef, n_iter, change = descend(step, Descent(start), max_iter, tol)
    scale, _ = _scale_residuals(columns, response, coef, weights, scaled)
    return RegressionFit(coef, scale, weights, float(estimator.rho(scaled).sum()), n_iter, change <= tol)


def _checked_data(X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    points, y = as_predictors(X), as_numbers(y, "y")
    n, n_features = points.shape
    if y.shape not in ((n,), (n, 1)):
        raise ValueError(f"y must have one value for each of the {n} rows of X, not shape {y.shape}")
    if n <= n_features:
        raise ValueError(f"{n} points cannot determine {n_features + 1} coefficients")
    return transposed(points), as_points(y.reshape(n, 1), "y").ravel()


@compiled
def _scale_residuals(
    columns: Floats, y: Floats, coef: Floats, weights: Floats, out: Floats
) -> tuple[float, float]:
    """Write residual/scale. Returns the scale and the residuals' rounding error, which is its floor."""
    n, size, mass = len(y), 0.0, 0.0
    for j in range(n):
        out[j] = y[j] - coef[0]
        size += weights[j] * abs(y[j])
        mass += weights[j]
    for f in range(len(columns)):
        slope = coef[f + 1]
        for j in range(n):
            out[j] -= slope * columns[f, j]
            size += weights[j] * abs(slope * columns[f, j])
    rounding = max(ROUNDING * size / mass, 1e-150)
    scale = max(_median_magnitude(out) / NORMAL_QUARTILE, 4 * rounding)
    for j in range(n):
        out[j] *= 1 / scale
    return scale, rounding


@compiled
def _median_magnitude(values: Floats) -> float:
    n, magnitudes = len(values), np.abs(values)
    upper, lower, below = order_statistic(magnitudes, n // 2), 0.0, 0
    for j in range(n):
        below += magnitudes[j] < upper
        lower = max(lower, magnitudes[j] if magnitudes[j] < upper else 0.0)
    return 0.5 * (lower + upper) if 2 * below == n else upper


@compiled
def _add_least_squares(
    columns: Floats, residuals: Floats, scale: float, weights: Floats, coef: Floats, work: Floats
) -> float:
    """Add ``scale`` times the weighted fit of the residuals, which are overwritten, to ``coef``.

    Returns that fit's weighted RMS, or -1 if no point has weight. Modified Gram-Schmidt keeps the digits that
    the normal equations would lose to a far leverage point, and fitting residuals corrects earlier rounding.
    """
    n_features, n = columns.shape
    mass = level = 0.0
    for j in range(n):
        mass += weights[j]
        level += weights[j] * residuals[j]
    if mass == 0:
        return -1.0
    level /= mass
    for j in range(n):
        residuals[j] -= level
    means, norms, slopes = np.zeros(n_features), np.zeros(n_features), np.zeros(n_features)
    overlaps, explained = np.zeros((n_features, n_features)), mass * level**2
    for f in range(n_features):
        column, total, full_norm = work[f], 0.0, 0.0
        for j in range(n):
            total += weights[j] * columns[f, j]
            full_norm += weights[j] * columns[f, j] ** 2
        means[f] = mean = total / mass
        for j in range(n):
            column[j] = columns[f, j] - mean
        for earlier in range(f):
            overlaps[earlier, f] = _project_out(work[earlier], norms[earlier], weights, column)
        norm = 0.0
        for j in range(n):
            norm += weights[j] * column[j] ** 2
        norms[f] = norm if norm > ALIASED**2 * full_norm else np.inf
        slopes[f] = _project_out(column, norms[f], weights, residuals)
        explained += norm * slopes[f] ** 2
    for f in range(n_features - 1, -1, -1):
        for later in range(f + 1, n_features):
            slopes[f] -= overlaps[f, later] * slopes[later]
        coef[f + 1] += scale * slopes[f]
        level -= means[f] * slopes[f]
    coef[0] += scale * level
    return math.sqrt(explained / mass)


@compiled
def _project_out(basis: Floats, norm: float, weights: Floats, target: Floats) -> float:
    """Subtract from ``target`` its weighted projection on ``basis``, and return the multiple."""
    total = 0.0
    for j in range(len(basis)):
        total += weights[j] * basis[j] * target[j]
    multiple = total / norm
    for j in range(len(basis)):
        target[j] -= multiple * basis[j]
    return multiple
