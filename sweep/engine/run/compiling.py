"""Time that numba spends compiling or loading code counts towards no cell."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import entrypoints, event

from sweep.engine.run.clock import Clock


@contextmanager
def clock_stopped_while_compiling(clock: Clock) -> Iterator[None]:
    entrypoints.init_all()  # reads a file of every installed package, which a first cell would be timed for

    depth = 0

    def begin() -> None:
        nonlocal depth
        depth += 1
        clock.stop()
        gc.disable()  # compiling makes many objects and little garbage

    def end() -> None:
        nonlocal depth
        clock.resume()
        depth -= 1
        if not depth:
            clock.stop()
            gc.collect(0)  # else the cell would pay for it
            clock.resume()
            gc.enable()

    with (
        event.install_listener("numba:compiler_lock", _Listener(begin, end)),
        event.install_listener("numba:compile", _Listener(clock.note_compilation, lambda: None)),
    ):
        yield


class _Listener(event.Listener):  # type: ignore[misc]
    def __init__(self, on_start: Callable[[], None], on_end: Callable[[], None]) -> None:
        self._on_start, self._on_end = on_start, on_end

    def on_start(self, _: object) -> None:
        self._on_start()

    def on_end(self, _: object) -> None:
        self._on_end()
