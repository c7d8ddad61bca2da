"""Where the robust regressions start."""

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, Labels
from algorithms.regression.least_squares import add_least_squares, fill_residuals, least_scale, magnitude_at

SETTLED = 0.02  # a start is near enough when no residual changes by more than this share
DEPENDENT = 1e-9  # a row adds nothing to an exact fit if less than this share of it is new


@compiled
def least_absolute_deviations(columns: Floats, y: Floats, prior: Floats) -> Floats:
    """Roughly minimise Σ prior·|residual|, by reweighting. No far response can carry this fit away."""
    n = len(y)
    coef, residuals, previous, weights = np.zeros(len(columns)), np.empty(n), np.zeros(n), np.empty(n)
    for _ in range(100):
        fill_residuals(columns, y, coef, residuals)
        typical = max(magnitude_at(residuals, min((n + len(coef)) // 2, n - 1)), least_scale(coef))
        moving = 0
        for j in range(n):
            size = abs(residuals[j])
            moving += abs(residuals[j] - previous[j]) > SETTLED * max(size, typical)
            previous[j] = residuals[j]
            weights[j] = prior[j] * typical / max(size, 0.2 * typical)
        if moving == 0:
            break
        add_least_squares(columns, residuals, weights, coef)
    return coef


@compiled
def exact_fits(columns: Floats, y: Floats, order: Labels, draws: Floats) -> Floats:
    """A fit through q rows for each row of ``draws``, (n_fits, q), which picks places in ``order``.

    A row that depends on those already taken gives way to the next in ``order`` (Koller and Stahel, 2017), so
    a rare dummy level is in every subset. Rows are eliminated as they come, each on its largest entry.
    """
    q, n = columns.shape
    fits, rows, pivots = np.zeros(draws.shape), np.empty((q, q + 1)), np.empty(q, np.uint64)
    inverses = np.empty(q)
    for fit in range(len(draws)):
        taken = 0
        place, tries = int(draws[fit, 0] * n), 0
        while taken < q and tries < n:
            j, size = np.uint64(order[place]), 0.0
            for f in range(q):
                rows[taken, f] = columns[f, j]
                size += abs(columns[f, j])
            rows[taken, q] = y[j]
            for earlier in range(taken):
                factor = rows[taken, pivots[earlier]] * inverses[earlier]
                for f in range(q + 1):
                    rows[taken, f] -= factor * rows[earlier, f]
            pivot, largest = 0, 0.0
            for f in range(q):
                entry = abs(rows[taken, f])
                pivot, largest = (f if entry > largest else pivot), max(entry, largest)
            if largest > DEPENDENT * size:
                pivots[taken], inverses[taken] = pivot, 1 / rows[taken, pivot]
                taken += 1
                place, tries = int(draws[fit, min(taken, q - 1)] * n), 0
            else:
                place, tries = (place + 1 if place + 1 < n else 0), tries + 1
        for r in range(taken - 1, -1, -1):
            rest = rows[r, q]
            for later in range(r + 1, taken):
                rest -= rows[r, pivots[later]] * fits[fit, pivots[later]]
            fits[fit, pivots[r]] = rest * inverses[r]
    return fits


@compiled
def closest_fits(columns: Floats, y: Floats, fits: Floats, n_kept: int, count: int) -> Floats:
    """The ``count`` fits whose narrowest band around ``n_kept`` points is narrowest."""
    residuals, widths = np.empty(len(y)), np.full(count, np.inf)
    chosen, widest = np.zeros((count, fits.shape[1])), 0
    for fit in range(len(fits)):
        fill_residuals(columns, y, fits[fit], residuals)
        inside, limit = 0, widths[widest]
        for j in range(len(y)):  # counting is much quicker than selecting, and rules most fits out
            inside += abs(residuals[j]) < limit
        if inside >= n_kept:
            widths[widest] = magnitude_at(residuals, n_kept - 1)
            for f in range(fits.shape[1]):
                chosen[widest, f] = fits[fit, f]
            for other in range(count):
                widest = other if widths[other] > widths[widest] else widest
    return chosen
