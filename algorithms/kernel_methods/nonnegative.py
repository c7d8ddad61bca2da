"""Non-negative least squares for many points at once, by the active-set method of Lawson and Hanson (1974).

SciPy's takes one point at a time, and its call alone lasts longer than a solution here.
"""

import math

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, Labels
from algorithms.core.threads import over_rows

RIDGE = 1e-12  # of the diagonal: it keeps dependent vectors solvable
FLAT = 1e-10  # of a point's largest product: a gentler slope counts as 0


def nonnegative_coefficients(overlaps: Floats, products: Floats) -> Floats:
    """(k, n): for each point x, the w ≥ 0 with the least ‖x − Σ wᵢvᵢ‖.

    ``overlaps``, (k, k), holds ⟨vᵢ, vₗ⟩, and ``products``, (k, n), holds ⟨vᵢ, x⟩. Where many w fit equally
    well, the vectors that point most nearly towards x are used.
    """
    lengths = np.sqrt(np.where(overlaps.diagonal() > 0, overlaps.diagonal(), np.inf))
    S, rows = overlaps / lengths / lengths[:, None], np.divide(products.T, lengths, order="C")
    found = np.empty(rows.shape)
    over_rows(lambda a, b: _solve_each(S, rows[a:b], found[a:b]), len(rows), 20 * len(rows) * S.size)
    return np.divide(found.T, lengths[:, None], order="C")


@compiled
def _solve_each(S: Floats, rows: Floats, found: Floats) -> None:
    chosen, work = np.empty(len(S), np.int64), np.empty((len(S) + 2, len(S)))
    for j in range(len(rows)):
        minimise_quadratic(S, rows[j], found[j], chosen, work)


@compiled
def minimise_quadratic(S: Floats, b: Floats, w: Floats, chosen: Labels, work: Floats) -> None:
    """Write the w ≥ 0 with the least ½wᵀSw − bᵀw. ``chosen``, (k,), and ``work``, (k + 2, k), are scratch."""
    k, m, flat = len(b), 0, 0.0
    slopes, z = k, k + 1  # rows of ``work``; its first m hold the Cholesky factor L of the chosen part of S
    for i in range(k):
        w[i], flat = 0.0, max(flat, FLAT * abs(b[i]))
    for _ in range(3 * k):
        # Choose the entry with the steepest slope b − Sw.
        for i in range(k):
            work[slopes, i] = b[i]
        for a in range(m):
            row, weight = chosen[a], w[chosen[a]]
            for i in range(k):
                work[slopes, i] -= weight * S[row, i]
        steepest, slope = -1, flat
        for i in range(k):
            if w[i] == 0 and work[slopes, i] > slope:
                steepest, slope = i, work[slopes, i]
        if steepest < 0:
            return
        chosen[m], stale, m = steepest, m, m + 1
        while stale >= 0:
            for a in range(stale, m):  # L's rows from ``stale`` on
                for c in range(a + 1):
                    rest = S[chosen[a], chosen[c]]
                    for e in range(c):
                        rest -= work[a, e] * work[c, e]
                    least = RIDGE * S[chosen[a], chosen[a]]
                    work[a, c] = rest / work[c, c] if c < a else math.sqrt(max(rest, 0.0) + least)
            for a in range(m):  # solve LLᵀz = b
                rest = b[chosen[a]]
                for c in range(a):
                    rest -= work[a, c] * work[z, c]
                work[z, a] = rest / work[a, a]
            for a in range(m - 1, -1, -1):
                work[z, a] = solved = work[z, a] / work[a, a]
                for c in range(a):
                    work[z, c] -= work[a, c] * solved
            # Move w towards z. An entry that reaches 0 on the way leaves the chosen ones.
            step, stale = 1.0, -1
            for a in range(m):
                if work[z, a] < 0 and w[chosen[a]] <= step * (w[chosen[a]] - work[z, a]):
                    step, stale = w[chosen[a]] / (w[chosen[a]] - work[z, a]), a
            for a in range(m):
                w[chosen[a]] = max(w[chosen[a]] + step * (work[z, a] - w[chosen[a]]), 1e-300)
            if stale >= 0:
                w[chosen[stale]], m = 0.0, m - 1
                for a in range(stale, m):
                    chosen[a] = chosen[a + 1]
