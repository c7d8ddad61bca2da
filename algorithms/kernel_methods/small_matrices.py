"""Linear algebra on matrices with a row per cluster: too few to repay a call to BLAS."""

from functools import partial

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats
from algorithms.core.products import combine
from algorithms.core.threads import PIECE_OF_WORK, matmul, over_rows

FEW_ROWS = 30  # up to here BLAS, which repacks B for each product, takes 1.5 to 5 times as long as a loop


def inner_products(A: Floats, B: Floats) -> Floats:
    """ABᵀ, on all cores."""
    if len(A) > FEW_ROWS:
        return matmul(A, B.T)
    out, work = np.empty((len(A), len(B))), len(A) * B.size / 4
    if work < PIECE_OF_WORK:  # solvers call this thousands of times on small samples
        fill_inner_products(A, B, out, 0, len(B))
    else:
        over_rows(partial(fill_inner_products, A, B, out), len(B), work)
    return out


@compiled
def fill_overlaps(H: Floats, S: Floats) -> None:
    """S = HHᵀ."""
    for a in range(len(H)):
        for b in range(a + 1):
            total = 0.0
            for j in range(H.shape[1]):
                total += H[a, j] * H[b, j]
            S[a, b] = S[b, a] = total


@compiled
def fill_inner_products(A: Floats, B: Floats, out: Floats, begin: int, end: int) -> None:
    """out[a, i] = Σₜ A[a, t] · B[i, t], for i from ``begin`` to ``end``.

    Three rows of A meet three of B at a time, so that six loads serve nine sums. A short group repeats a row.
    """
    for i in range(begin, end, 3):
        j, k = min(i + 1, end - 1), min(i + 2, end - 1)
        for a in range(0, len(A), 3):
            b, c = min(a + 1, len(A) - 1), min(a + 2, len(A) - 1)
            ai = aj = ak = bi = bj = bk = ci = cj = ck = 0.0
            for t in range(A.shape[1]):
                ai, aj, ak = ai + A[a, t] * B[i, t], aj + A[a, t] * B[j, t], ak + A[a, t] * B[k, t]
                bi, bj, bk = bi + A[b, t] * B[i, t], bj + A[b, t] * B[j, t], bk + A[b, t] * B[k, t]
                ci, cj, ck = ci + A[c, t] * B[i, t], cj + A[c, t] * B[j, t], ck + A[c, t] * B[k, t]
            out[a, i], out[a, j], out[a, k] = ai, aj, ak
            out[b, i], out[b, j], out[b, k] = bi, bj, bk
            out[c, i], out[c, j], out[c, k] = ci, cj, ck


@compiled
def multiply_into(A: Floats, B: Floats, out: Floats) -> None:
    """out = AB, for a small A."""
    for a in range(len(A)):
        combine(A[a], B, out[a])


@compiled
def invert(S: Floats) -> None:
    """Gauss-Jordan in place. A positive definite matrix needs no pivoting."""
    for pivot in range(len(S)):
        scale, S[pivot, pivot] = 1.0 / S[pivot, pivot], 1.0
        for b in range(len(S)):
            S[pivot, b] *= scale
        for a in range(len(S)):
            if a != pivot:
                multiple, S[a, pivot] = S[a, pivot], 0.0
                for b in range(len(S)):
                    S[a, b] -= multiple * S[pivot, b]


@compiled
def inner(A: Floats, B: Floats) -> float:
    total = 0.0
    for i in range(len(A)):
        for j in range(A.shape[1]):
            total += A[i, j] * B[i, j]
    return total


@compiled
def copy_into(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]
