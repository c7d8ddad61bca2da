"""A regression's data in standard units, where no offset or unit of a column can cost digits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import LARGEST_VALUE, as_numbers, as_points, as_predictors
from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, Labels
from algorithms.core.selection import order_statistic
from algorithms.regression.least_squares import independent_columns

PROBED_ROWS = 2000  # enough to find a column's middle and spread
DATA_ROUNDING = 4 * np.finfo(np.float64).eps


class Design(NamedTuple):
    """Each variable less its median, over its spread. The last of ``middles`` and ``spreads`` are y's."""

    columns: Floats  # (n_coefficients, n_points): ones, then the features that are not aliased
    y: Floats
    centrality: Floats  # (n_points,): 1 among the bulk of X, and fading fast beyond it
    features: Labels  # which column of X each of ``columns[1:]`` is
    middles: Floats
    spreads: Floats

    def in_data_units(self, coef: Floats) -> Floats:
        """The coefficients of the user's X and y, with 0 for an aliased column."""
        result = np.zeros(len(self.middles))
        result[1 + self.features] = coef[1:] * self.spreads[-1] / self.spreads[self.features]
        result[0] = self.middles[-1] + coef[0] * self.spreads[-1] - result[1:] @ self.middles[:-1]
        return result

    def in_standard_units(self, init: ArrayLike) -> Floats:
        """The reverse, for a start that the user gives."""
        coef = as_numbers(init, "init")
        if coef.shape != self.middles.shape or not np.isfinite(coef).all():
            raise ValueError(f"init must be {len(self.middles)} finite coefficients, intercept first")
        level = coef[0] + coef[1:] @ self.middles[:-1] - self.middles[-1]
        result: Floats = np.append(level, (coef[1:] * self.spreads[:-1])[self.features]) / self.spreads[-1]
        return result


def as_design(X: ArrayLike, y: ArrayLike) -> Design:
    """Check and standardise the data."""
    points, response = as_predictors(X), as_numbers(y, "y")
    n, n_features = points.shape
    if response.shape not in ((n,), (n, 1)):
        raise ValueError(f"y must have one value for each of the {n} rows of X, not shape {response.shape}")
    if n <= n_features:
        raise ValueError(f"{n} points cannot determine {n_features + 1} coefficients")
    variables = np.empty((n_features + 2, n))
    variables[0], variables[1:-1] = 1.0, points.T
    variables[-1] = as_points(response.reshape(n, 1), "y")[:, 0]
    middles, spreads = _standardise(variables[1:])
    centrality = _centrality(variables[1:-1])
    blur = np.append(0.0, DATA_ROUNDING * np.abs(middles[:-1]) / spreads[:-1])
    kept = np.flatnonzero(independent_columns(variables[:-1], centrality, blur))
    columns = variables[:-1] if len(kept) == n_features + 1 else variables[kept]
    return Design(columns, variables[-1], centrality, kept[1:] - 1, middles, spreads)


@compiled
def _standardise(variables: Floats) -> tuple[Floats, Floats]:
    """In place. A spread is the median of the distances from the middle that are not 0."""
    n_variables, n = variables.shape
    middles, spreads = np.empty(n_variables), np.ones(n_variables)
    probe = np.empty(min(n, PROBED_ROWS))
    for f in range(n_variables):
        for r in range(len(probe)):
            probe[r] = variables[f, r * n // len(probe)]
        middles[f] = middle = order_statistic(probe, len(probe) // 2)
        n_tied = 0
        for r in range(len(probe)):
            probe[r] = abs(probe[r] - middle)
            n_tied += probe[r] == 0
        if n_tied < len(probe):
            spreads[f] = order_statistic(probe, (len(probe) + n_tied - 1) // 2)
        else:  # a rare value may lie between the probed rows
            largest = 0.0
            for j in range(n):
                largest = max(largest, abs(variables[f, j] - middle))
            spreads[f] = largest if largest > 0 else 1.0
        spread = spreads[f]
        for j in range(n):
            variables[f, j] = max(min((variables[f, j] - middle) / spread, LARGEST_VALUE), -LARGEST_VALUE)
    return middles, spreads


@compiled
def _centrality(features: Floats) -> Floats:
    """min(1, median d / d)², where d is 1 plus a row's squared distance from the middle."""
    n = features.shape[1]
    distances = np.ones(n)
    for f in range(len(features)):
        for j in range(n):
            distances[j] += features[f, j] ** 2
    typical = order_statistic(distances, n // 2)
    for j in range(n):
        distances[j] = min(1.0, typical / distances[j]) ** 2
    return distances
