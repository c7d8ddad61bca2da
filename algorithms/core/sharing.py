"""Work that several fits of one sample have in common: distances, Gram matrices, starts.

Outside a ``sharing`` block nothing is kept. Shared values must never be written to or handed to a caller.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np

from algorithms.core.fit import Floats

Value = TypeVar("Value")

BUDGET_BYTES = 128 * 2**20


@dataclass
class Memo:
    """What has been computed from one sample, least recently used first."""

    points: Floats
    values: dict[Hashable, Any] = field(default_factory=dict)


_active: ContextVar[Memo | None] = ContextVar("memo", default=None)


@contextmanager
def sharing(memo: Memo) -> Iterator[None]:
    token = _active.set(memo)
    try:
        yield
    finally:
        _active.reset(token)


def sharing_within_call(X: Floats) -> AbstractContextManager[None]:
    """Share work on X among the steps of one fit, unless several fits already do."""
    return sharing(Memo(X)) if _active.get() is None else nullcontext()


def shared(X: Floats, key: Hashable, compute: Callable[[], Value]) -> Value:
    """``compute()``, or its earlier result for the same points and key."""
    memo = _active.get()
    if memo is None or not (X is memo.points or np.array_equal(X, memo.points)):
        return compute()
    values = memo.values
    if key in values:
        values[key] = values.pop(key)
    else:
        # Evict first, so that two large Gram matrices are never alive together.
        while _bytes(tuple(values.values())) > BUDGET_BYTES or len(values) > 256:
            del values[next(iter(values))]
        values[key] = compute()
    return cast(Value, values[key])


def _bytes(value: object) -> int:
    return sum(map(_bytes, value)) if isinstance(value, tuple) else getattr(value, "nbytes", 0)
