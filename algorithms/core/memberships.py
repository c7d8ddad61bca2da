"""The memberships u that minimise Σᵢ g(uᵢ)dᵢ with Σᵢuᵢ = 1, for each point and any squared distances d.

Arrays are (n_clusters, n), so loops vectorise across the points. The solvers take the closeness r = min(d)/d,
which lies in [0, 1]: nothing overflows, and a point on several centres is shared among them equally.
"""

import math

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.elementary import exp, log
from algorithms.core.fit import Floats

POWER, POLYNOMIAL, EXPONENTIAL, TABULATED = range(4)
TINY = 1e-300
POWER_BITS = 7  # exponents below 64 are taken by repeated squaring


@compiled
def fill_memberships(distances: Floats, kind: int, parameters: Floats, u: Floats, weights: Floats) -> None:
    """Write the memberships u and the weights g(u). ``kind`` and ``parameters`` are a Fuzzifier's."""
    work = np.empty(distances.shape[1])
    if parameters.ndim == 2:  # known when compiling, so the table's solver is compiled only where it is used
        _closeness(distances, u, work)
        _tabulated(u, weights, parameters)
    elif kind == POWER and parameters[0] == 2:
        _inverse_squares(distances, u, weights, work)
    else:
        _closeness(distances, u, work)
        if kind == POWER:
            _power(u, weights, parameters[0], work)
        elif kind == POLYNOMIAL:
            _polynomial(u, weights, parameters[0], work)
        else:
            _exponential(u, weights, parameters[0], work)


@compiled
def _closeness(distances: Floats, out: Floats, least: Floats) -> None:
    rows, n = distances.shape
    for j in range(n):
        least[j] = np.inf
    for i in range(rows):
        for j in range(n):
            least[j] = min(least[j], max(distances[i, j], TINY))
    for i in range(rows):
        for j in range(n):
            out[i, j] = least[j] / max(distances[i, j], TINY)


@compiled
def _inverse_squares(distances: Floats, u: Floats, weights: Floats, total: Floats) -> None:
    """The usual m = 2, where u ∝ 1/d cannot overflow and so needs no ratios."""
    rows, n = u.shape
    for j in range(n):
        total[j] = 0.0
    for i in range(rows):
        for j in range(n):
            u[i, j] = value = 1 / max(distances[i, j], TINY)
            total[j] += value
    for j in range(n):
        total[j] = 1 / total[j]
    for i in range(rows):
        for j in range(n):
            value = u[i, j] * total[j]
            u[i, j], weights[i, j] = value, value * value


@compiled
def _power(u: Floats, weights: Floats, m: float, share: Floats) -> None:
    """u ∝ r^(1/(m−1)). Then uᵐ = u·r·max(u)^(m−1), which spares a second power of every entry."""
    rows, n = u.shape
    _raise(u.reshape(-1), 1 / (m - 1), weights.reshape(-1))
    _reciprocal_sums(weights, share)
    factor = np.empty(n)
    _raise(share, m - 1, factor)
    for i in range(rows):
        for j in range(n):
            value = weights[i, j] * share[j]
            u[i, j], weights[i, j] = value, value * u[i, j] * factor[j]


@compiled
def _raise(values: Floats, exponent: float, out: Floats) -> None:
    """Powers of values from 0 to 1. A multiple of ½, as the default m gives, needs no logarithm."""
    halves = int(min(2 * exponent + 0.5, 2**POWER_BITS))
    if halves == 2**POWER_BITS or abs(2 * exponent - halves) > 1e-13 * halves:
        for j in range(len(values)):  # two loops, since each alone keeps its constants in registers
            out[j] = exponent * log(values[j])
        for j in range(len(values)):
            out[j] = exp(out[j])
        return
    least = exp(-700 / exponent)  # below this the power would be denormal, which is slow
    for j in range(len(values)):
        value, power = values[j] if values[j] > least else 0.0, 1.0
        for bit in range(POWER_BITS - 1, 0, -1):
            power *= power * (value if halves >> bit & 1 else 1.0)
        out[j] = power * math.sqrt(value) if halves & 1 else power


@compiled
def _reciprocal_sums(values: Floats, out: Floats) -> None:
    for j in range(len(out)):
        out[j] = 0.0
    for i in range(len(values)):
        for j in range(len(out)):
            out[j] += values[i, j]
    for j in range(len(out)):
        out[j] = 1 / out[j]


@compiled
def _polynomial(u: Floats, weights: Floats, alpha: float, share: Floats) -> None:
    rows, n = u.shape
    for i in range(rows):
        for j in range(n):
            u[i, j] -= 1.0
    odds = max(2 * alpha / (1 - alpha), TINY)  # 1/β − 1, kept above 0 so that the nearest centre stays in
    _keep_excess(u, odds, odds, share)
    for i in range(rows):
        for j in range(n):
            value = u[i, j] * share[j]
            u[i, j], weights[i, j] = value, value * (alpha * value + (1 - alpha))


@compiled
def _exponential(u: Floats, weights: Floats, rate: float, share: Floats) -> None:
    rows, n = u.shape
    for i in range(rows):
        for j in range(n):
            u[i, j] = log(u[i, j])
    _keep_excess(u, rate, 0.0, share)
    unit = 1 / math.expm1(rate)
    for i in range(rows):
        for j in range(n):
            value = u[i, j] * share[j]
            u[i, j], weights[i, j] = value, (exp(rate * value) - 1) * unit


@compiled
def _keep_excess(scores: Floats, offset: float, extra: float, share: Floats) -> None:
    """Replace each score s ≤ 0 by max(0, s − τ), and write the reciprocal of each point's sum to ``share``.

    τ = (Σs − offset)/(c + extra), over the c scores above τ. Dropping scores can only raise τ, so repeating
    the formula finds it with no sorting (Michelot's projection onto a simplex).
    """
    rows, n = scores.shape
    level, total, count = np.empty(n), np.empty(n), np.empty(n)
    for j in range(n):
        level[j] = -offset / (1 + extra)
    for _ in range(rows):
        for j in range(n):
            total[j], count[j] = -offset, extra
        for i in range(rows):
            for j in range(n):
                score = scores[i, j]
                total[j] += score if score > level[j] else 0.0
                count[j] += 1.0 if score > level[j] else 0.0
        risen = 0
        for j in range(n):
            new = total[j] / count[j]
            risen += new > level[j]
            level[j] = max(new, level[j])
        if risen == 0:
            break
    for i in range(rows):
        for j in range(n):
            scores[i, j] = max(scores[i, j] - level[j], 0.0)
    _reciprocal_sums(scores, share)


@compiled
def _tabulated(u: Floats, weights: Floats, table: Floats) -> None:
    """Solve g′(uᵢ) = λrᵢ for λ by a bracketed Newton search. The table's rows are u, g(u) and g′(u)."""
    for j in range(u.shape[1]):
        low, high = 0.0, table[2, -1]
        level, total = high, 1.0
        for _ in range(100):
            total = gradient = 0.0
            for i in range(len(u)):
                weights[i, j], slope = _interpolate(table, 2, 0, level * u[i, j])
                total += weights[i, j]
                gradient += slope * u[i, j]
            low, high = (low, level) if total >= 1 else (level, high)
            if abs(total - 1) < 1e-13 or (total > 0 and high - low < 1e-15 * high):
                break
            level -= (total - 1) / gradient
            level = level if low < level < high else 0.5 * (low + high)
        for i in range(len(u)):
            u[i, j] = weights[i, j] / total
            weights[i, j] = _interpolate(table, 0, 1, u[i, j])[0]


@compiled(inline="always")
def _interpolate(table: Floats, known: int, wanted: int, x: float) -> tuple[float, float]:
    """The value and slope of one ascending row of the table against another."""
    if x <= table[known, 0]:
        return table[wanted, 0], 0.0
    low, high = 0, table.shape[1] - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if table[known, middle] < x else (low, middle)
    slope = (table[wanted, high] - table[wanted, low]) / (table[known, high] - table[known, low])
    return table[wanted, low] + slope * (x - table[known, low]), slope
