"""Use several cores, and get the same bits as on one.

A method takes as many threads as BLAS may, so ``OMP_NUM_THREADS`` and threadpoolctl limit both. BLAS splits
its sums by the number of threads, so it is held to one while a method runs. The work is cut into pieces that
depend on the data alone, and results come back in order. Compiled functions release the GIL.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from algorithms.core.fit import Floats

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is counted roughly, in multiply-adds. This much takes about a millisecond, which repays a thread.
PIECE_OF_WORK = 4e6
MOST_BLOCKS = 64
ROW_MULTIPLE = 64  # blocks of rows begin at whole tiles and cache lines

_allowed: ContextVar[int | None] = ContextVar("threads", default=None)
_limiting = threading.Lock()


def _blas() -> Any:
    """SciPy has a BLAS of its own. It is slow to load, but must be found unless it starts on one thread."""
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        import scipy.linalg  # noqa: F401
    return _loaded_blas("scipy.linalg" in sys.modules)


@cache
def _loaded_blas(_with_scipys: bool) -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def own_threads() -> Iterator[int]:
    """Take over BLAS's threads for `in_parallel`, and give their number. `checked` does so for a method."""
    if (allowed := _allowed.get()) is not None:
        yield allowed
        return
    with ExitStack() as restore:
        with _limiting:  # or a second caller could later restore the first one's limit for good
            blas = _blas()
            counts = [library.num_threads for library in blas.lib_controllers]
            if max(counts, default=1) > 1:
                restore.enter_context(blas.limit(limits=1))
        allowed = 1 if os.environ.get("OMP_NUM_THREADS") == "1" else min(counts or [os.cpu_count() or 1])
        restore.callback(_allowed.reset, _allowed.set(allowed))
        yield allowed


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item], work: float) -> list[Result]:
    """``[function(item) for item in items]``, on several threads if ``work``, the total, repays them.

    Calls must not write to the same memory or draw from the same generator. A call to this function from
    inside ``function`` takes no further threads, unless there is only one item.
    """
    items = list(items)
    if work < 2 * PIECE_OF_WORK:
        return [function(item) for item in items]
    with own_threads() as allowed:
        n_threads = min(allowed, len(items), int(work / PIECE_OF_WORK))
        if n_threads < 2:
            return [function(item) for item in items]
        with ThreadPoolExecutor(n_threads, initializer=_allowed.set, initargs=(1,)) as pool:
            return list(pool.map(function, items))


def over_rows(function: Callable[[int, int], Result], n_rows: int, work: float) -> list[Result]:
    """``function(begin, end)`` for each block of rows, through `in_parallel`. Small work is one block."""
    n_blocks = min(int(work / PIECE_OF_WORK), n_rows // ROW_MULTIPLE, MOST_BLOCKS)
    if n_blocks < 2:
        return [function(0, n_rows)]
    n_blocks = 1 << (n_blocks.bit_length() - 1)  # a power of two shares out evenly
    edges = [n_rows // ROW_MULTIPLE * i // n_blocks * ROW_MULTIPLE for i in range(n_blocks)] + [n_rows]
    return in_parallel(lambda i: function(edges[i], edges[i + 1]), range(n_blocks), work)


def matmul(left: Floats, right: Floats) -> Floats:
    """``left @ right`` for two matrices, cut along the longest of the three dimensions."""
    (n_rows, n_terms), n_columns = left.shape, right.shape[1]
    work = n_rows * n_terms * n_columns / 8  # BLAS does several multiply-adds in the time of a loop's one
    if n_terms > max(n_rows, n_columns) and n_terms > 8 * min(n_rows, n_columns):
        parts = over_rows(lambda begin, end: left[:, begin:end] @ right[begin:end], n_terms, work)
        return sum(parts[1:], parts[0])
    out = np.empty((n_rows, n_columns))
    if n_rows >= n_columns:
        over_rows(lambda begin, end: np.matmul(left[begin:end], right, out=out[begin:end]), n_rows, work)
    else:
        over_rows(
            lambda begin, end: np.matmul(left, right[:, begin:end], out=out[:, begin:end]), n_columns, work
        )
    return out
