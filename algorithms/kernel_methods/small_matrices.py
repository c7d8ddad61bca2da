"""Linear algebra for compiled code, on matrices with a row per cluster: too few to repay a call to BLAS."""

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats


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
def multiply_into(A: Floats, B: Floats, out: Floats) -> None:
    """out = AB, for a small A."""
    for a in range(len(A)):
        weight = A[a, 0]
        for j in range(B.shape[1]):
            out[a, j] = weight * B[0, j]
        for b in range(1, len(B)):
            weight = A[a, b]
            for j in range(B.shape[1]):
                out[a, j] += weight * B[b, j]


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
