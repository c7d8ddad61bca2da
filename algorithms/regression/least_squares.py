"""Weighted least squares, the step of every regression here.

Each step fits the residuals and adds the result to the coefficients. That corrects earlier rounding, and a
coefficient that the weighted rows do not determine stays as it was. ``columns`` has one row for each
coefficient.
"""

import math

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats
from algorithms.core.products import combine
from algorithms.core.selection import order_statistic

ROUNDING = 1e-15  # of a residual, relative to the terms that it sums
ALIASED = 1e-12  # a column is a combination of the earlier ones if less than this share of its norm is new
WELL_POSED = 1e-8  # the normal equations serve while this share of each column's squared norm is new
MANY = 24  # coefficients, from which BLAS multiplies faster than plain loops
PANEL = 64
BLOCK = 512  # rows whose products are summed while they are in the cache


@compiled
def fill_residuals(columns: Floats, y: Floats, coef: Floats, out: Floats) -> None:
    combine(coef, columns, out)
    for j in range(len(y)):
        out[j] = y[j] - out[j]


@compiled
def least_scale(coef: Floats) -> float:
    """The rounding error of a typical residual, in standard units. Below it a fit counts as exact."""
    size = 0.0
    for value in coef:
        size += abs(value)
    return max(4 * ROUNDING * size, 1e-150)


@compiled
def magnitude_at(residuals: Floats, rank: int) -> float:
    """``sorted(abs(residuals))[rank]``."""
    magnitudes = np.empty(len(residuals))
    for j in range(len(residuals)):
        magnitudes[j] = abs(residuals[j])
    return order_statistic(magnitudes, rank)


@compiled
def add_least_squares(columns: Floats, residuals: Floats, weights: Floats, coef: Floats) -> float:
    """Add the weighted fit of the residuals to ``coef``. Returns that fit's weighted sum of squares."""
    q = len(coef)
    triangle = _normal_equations(columns, residuals, weights)
    if not _eliminate(triangle):
        triangle = _gram_schmidt(columns, residuals, weights, np.zeros(q))
    explained = 0.0
    for f in range(q - 1, -1, -1):
        if triangle[f, f] > 0:
            explained += triangle[f, f] * triangle[f, q] ** 2
        for later in range(f + 1, q):
            triangle[f, q] -= triangle[f, later] * triangle[later, q]
        coef[f] += triangle[f, q]
    return explained


@compiled
def independent_columns(columns: Floats, weights: Floats, blur: Floats) -> Floats:
    """1 for each column that differs from every combination of the earlier ones by more than its ``blur``."""
    q, n = columns.shape
    triangle = _normal_equations(columns, np.zeros(n), weights)
    clear = _eliminate(triangle)
    for f in range(q):
        clear &= triangle[f, f] > blur[f] ** 2 * triangle[0, 0]
    if not clear:
        triangle = _gram_schmidt(columns, np.zeros(n), weights, blur)
    independent = np.empty(q)
    for f in range(q):
        independent[f] = triangle[f, f] > 0
    return independent


@compiled
def _normal_equations(columns: Floats, residuals: Floats, weights: Floats) -> Floats:
    """The upper triangle of [XᵀWX, XᵀWr]."""
    q, n = columns.shape
    if q >= MANY:
        return _normal_equations_by_blas(columns, residuals, weights)
    system, weighted = np.zeros((q, q + 1)), np.empty(min(n, BLOCK))
    for begin in range(0, n, BLOCK):
        size, first = min(BLOCK, n - begin), np.uint64(begin)
        for f in range(q):
            total = 0.0
            for j in range(size):
                at = first + np.uint64(j)
                weighted[j] = weights[at] * columns[f, at]
                total += weighted[j] * residuals[at]
            system[f, q] += total
            for other in range(f, q):
                total = 0.0
                for j in range(size):
                    total += weighted[j] * columns[other, first + np.uint64(j)]
                system[f, other] += total
    return system


@compiled
def _normal_equations_by_blas(columns: Floats, residuals: Floats, weights: Floats) -> Floats:
    q, n = columns.shape
    system = np.zeros((q, q + 1))
    for begin in range(0, n, BLOCK):
        size, first = min(BLOCK, n - begin), np.uint64(begin)
        plain, weighted = np.empty((q + 1, size)), np.empty((q, size))
        for j in range(size):
            plain[q, j] = residuals[first + np.uint64(j)]
        for f in range(q):
            for j in range(size):
                plain[f, j] = value = columns[f, first + np.uint64(j)]
                weighted[f, j] = weights[first + np.uint64(j)] * value
        for top in range(0, q, PANEL):  # panels of rows, to leave out most of the lower triangle
            products = np.dot(weighted[top : top + PANEL], plain[top:].T)
            for f in range(len(products)):
                for other in range(q + 1 - top):
                    system[top + f, np.uint64(top + other)] += products[f, other]
    return system


@compiled
def _eliminate(system: Floats) -> bool:
    """Turn the normal equations into what `_gram_schmidt` returns, unless that would lose too many digits."""
    q = len(system)
    for f in range(q):
        full_norm = system[f, f]
        for earlier in range(f):
            factor = system[earlier, f] * system[earlier, earlier]
            for later in range(np.uint64(f), np.uint64(q + 1)):
                system[f, later] -= factor * system[earlier, later]
        if not WELL_POSED * full_norm < system[f, f] < math.inf:
            return False
        for later in range(f + 1, q + 1):
            system[f, later] /= system[f, f]
    return True


@compiled
def _gram_schmidt(columns: Floats, residuals: Floats, weights: Floats, blur: Floats) -> Floats:
    """Modified Gram-Schmidt, which keeps the digits that a far leverage point costs the normal equations.

    Row f of the result holds the squared norm of what is new in column f, then the multiples of that part in
    the later columns and the residuals. It is all 0 for an aliased column.
    """
    q, n = columns.shape
    work, triangle = np.empty((q + 1, n)), np.zeros((q, q + 1))
    for f in range(q + 1):
        source, full_norm = columns[f] if f < q else residuals, 0.0
        for j in range(n):
            work[f, j] = math.sqrt(weights[j]) * source[j]
            full_norm += work[f, j] ** 2
        for earlier in range(f):
            if triangle[earlier, earlier] > 0:
                overlap = 0.0
                for j in range(n):
                    overlap += work[earlier, j] * work[f, j]
                triangle[earlier, f] = multiple = overlap / triangle[earlier, earlier]
                for j in range(n):
                    work[f, j] -= multiple * work[earlier, j]
        if f < q:
            norm = 0.0
            for j in range(n):
                norm += work[f, j] ** 2
            if norm > max(ALIASED**2 * full_norm, blur[f] ** 2 * triangle[0, 0]):
                triangle[f, f] = norm
    return triangle
