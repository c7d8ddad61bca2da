"""Eigenvalues of scatter matrices for compiled code, and the bound on their ratio.

On the few features that are usual, a call to LAPACK takes several times as long as the decomposition itself.
"""

import math
from typing import Annotated

import numpy as np

from algorithms.core.checks import number
from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats

Ratio = Annotated[float, number("from 1 to 1e15", lambda v: 1 <= v <= 1e15)]

ROUNDING = 1e-16  # of the trace


@compiled
def diagonalise(matrix: Floats, values: Floats) -> None:
    """Replace a positive semi-definite matrix by its eigenvectors, one to a row, and write their values."""
    p, unit = len(matrix), 1e-300
    for f in range(p):
        unit += matrix[f, f]
    for f in range(p):
        for g in range(p):
            matrix[f, g] /= unit
    beside = np.empty(p)
    _tridiagonalise(matrix, values, beside)
    _rotate_to_diagonal(matrix, values, beside)
    for f in range(p):
        values[f] = unit * max(values[f], 0.0)


@compiled(inline="always")
def _tridiagonalise(A: Floats, diagonal: Floats, beside: Floats) -> None:
    """Householder's reduction. A becomes the Q for which QAQᵀ has ``beside[f]`` at (f, f + 1)."""
    p = len(A)
    for i in range(p - 1, 0, -1):  # row i is left holding the v of its reflection I − vvᵀ
        square = 0.0
        for g in range(i):
            square += A[i, g] ** 2
        length = math.copysign(math.sqrt(square), A[i, i - 1])
        diagonal[i], beside[i - 1] = A[i, i], -length
        if square <= ROUNDING**2:  # as in most rows, when there are fewer points than features
            A[i, :i], beside[i - 1] = 0.0, 0.0
            continue
        A[i, i - 1] += length
        scale = 1 / math.sqrt(length * A[i, i - 1])
        for g in range(i):
            A[i, g] *= scale
        overlap = 0.0
        for f in range(i):  # w = Av − (vᵀAv/2)v, held in the free part of ``diagonal``
            total = 0.0
            for g in range(i):
                total += A[f, g] * A[i, g]
            diagonal[f] = total
            overlap += total * A[i, f]
        for f in range(i):
            diagonal[f] -= overlap / 2 * A[i, f]
        for f in range(i):
            v, w = A[i, f], diagonal[f]
            for g in range(i):
                A[f, g] -= v * diagonal[g] + w * A[i, g]
    diagonal[0], beside[p - 1] = A[0, 0], 0.0
    for i in range(p):  # multiply the reflections together
        for f in range(i if i and A[i, i - 1] != 0 else 0):
            total = 0.0
            for g in range(i):
                total += A[f, g] * A[i, g]
            for g in range(i):
                A[f, g] -= total * A[i, g]
        for f in range(i):
            A[f, i] = A[i, f] = 0.0
        A[i, i] = 1.0


@compiled(inline="always")
def _rotate_to_diagonal(Q: Floats, diagonal: Floats, beside: Floats) -> None:
    """The QL iteration with Wilkinson's shift, applied to the rows of Q as well."""
    p = len(Q)
    for first in range(p - 1):
        for _ in range(50):
            last = first
            while abs(beside[last]) > ROUNDING:
                last += 1
            if last == first:
                break
            slope = (diagonal[first + 1] - diagonal[first]) / (2 * beside[first])
            shift = diagonal[first] - beside[first] / (slope + math.copysign(math.sqrt(slope**2 + 1), slope))
            lead, sine, cosine, moved = diagonal[last] - shift, 1.0, 1.0, 0.0
            for i in range(last - 1, first - 1, -1):
                bulge, kept = sine * beside[i], cosine * beside[i]
                length = math.sqrt(bulge**2 + lead**2)
                beside[i + 1] = length
                sine, cosine = (bulge / length, lead / length) if length > 0 else (0.0, 1.0)
                rest = diagonal[i + 1] - moved
                mixed = (diagonal[i] - rest) * sine + 2 * cosine * kept
                moved, lead = sine * mixed, cosine * mixed - kept
                diagonal[i + 1] = rest + moved
                upper, lower = Q[i], Q[i + 1]
                for g in range(p):
                    a, b = upper[g], lower[g]
                    upper[g], lower[g] = cosine * a - sine * b, sine * a + cosine * b
            diagonal[first] -= moved
            beside[first], beside[last] = lead, 0.0


@compiled
def bound_ratio(values: Floats, sizes: Floats, ratio: float, least: float) -> None:
    """Clip the eigenvalues, (n_clusters, p), to [m, ratio·m], with the likeliest m that is ``least`` or more.

    That m minimises Σ size·(log λ* + λ/λ*) over the clipped λ* (Fritz, García-Escudero and Mayo-Íscar, 2013).
    It is the weighted mean of the λ below m and the λ/ratio above m, so it is found as a fixed point.
    """
    k, p = values.shape
    low, high = least, least
    for i in range(k):
        for f in range(p):
            high = max(high, values[i, f] / ratio if sizes[i] > 0 else 0.0)
    m = high
    for _ in range(200):
        total = count = 0.0
        for i in range(k):
            for f in range(p):
                if values[i, f] < m:
                    total, count = total + sizes[i] * values[i, f], count + sizes[i]
                elif values[i, f] > ratio * m:
                    total, count = total + sizes[i] * values[i, f] / ratio, count + sizes[i]
        mean = max(total / count, least) if count > 0 else m
        if abs(mean - m) <= 1e-14 * m:
            break
        low, high = (m, high) if mean > m else (low, m)
        m = mean if low < mean < high or mean == least == low else math.sqrt(low) * math.sqrt(high)
    for i in range(k):
        for f in range(p):
            values[i, f] = min(max(values[i, f], m), ratio * m)


@compiled
def bound_each(values: Floats, ratio: float, least: float) -> None:
    """`bound_ratio` on each cluster alone, which limits the clusters' shapes and leaves their sizes free."""
    size = np.ones(1)
    for i in range(len(values)):
        bound_ratio(values[i : i + 1], size, ratio, least)
