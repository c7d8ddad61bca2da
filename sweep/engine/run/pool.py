"""The runners of one worker, which share its memory. A cell is blamed only after it has failed alone."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from sweep.engine.grid.outcomes import Outcome
from sweep.engine.grid.placement import Ints
from sweep.engine.run.supervising import Cancelled, Crash, Job, Supervisor
from sweep.errors import SweepError

COMPILING = "compiling"
SMALL_BYTES = 250e6  # a runner below this holds little but its libraries, so stopping it would free nothing

# Takes news of a batch while it runs: COMPILING, or how many of its cells it keeps.
Report = Callable[[str | int], None]


@dataclass(frozen=True)
class Batch:
    job: Job
    cells: Ints
    deadline: float  # seconds after which it hands back the cells that it has not begun


class Pool:
    def __init__(self, preload: str, memory_limit: Callable[[], float]) -> None:
        """``preload`` is the module that runners import while they wait for their first batch."""
        self._preload, self._memory_limit = preload, memory_limit
        self._idle: list[Supervisor] = []
        self._busy: list[Supervisor] = []
        self._n_alone = 0  # cells that are running alone, or waiting to
        self._closed = False
        self._changed = threading.Condition()
        self.last_used = time.monotonic()

    def start_ahead(self, count: int) -> None:
        self._idle += [Supervisor(self._preload) for _ in range(count)]

    def run(
        self, batch: Batch, report: Report, is_cancelled: Callable[[], bool]
    ) -> tuple[Outcome, Crash | None]:
        """After a crash, the batch's other cells are left over."""
        try:
            first = self._attempt(batch, report, is_cancelled, alone=False)
            if isinstance(first, Outcome):
                return first, None
            # A kill from outside, a leak in earlier cells or a neighbour's memory may be at fault.
            cell = first.cell if first.cell >= 0 else int(batch.cells[0])
            single = Batch(batch.job, np.array([cell]), batch.deadline)
            last: Outcome | Crash = first
            if not first.is_timeout:
                last = self._attempt(single, report, is_cancelled, alone=first.is_memory, anew=True)
            if isinstance(last, Crash) and last.is_in_metric:  # the fit itself was healthy
                single = replace(single, job=replace(batch.job, metrics_fault=last.message))
                last = self._attempt(single, report, is_cancelled, alone=False)
        except Cancelled:
            return Outcome(leftover=batch.cells), None
        if isinstance(last, Crash) and last.cell < 0:
            raise SweepError(f"cannot start computing. {last.message}.")
        outcome, crash = (Outcome(), last) if isinstance(last, Crash) else (last, None)
        outcome.leftover = batch.cells[batch.cells != cell]
        return outcome, crash

    def close(self) -> None:
        with self._changed:
            self._closed = True
            supervisors, self._idle = [*self._idle, *self._busy], []
            self._changed.notify_all()
        for supervisor in supervisors:
            supervisor.close()

    @property
    def is_busy(self) -> bool:
        return bool(self._busy)

    def _attempt(
        self,
        batch: Batch,
        report: Report,
        is_cancelled: Callable[[], bool],
        *,
        alone: bool,
        anew: bool = False,
    ) -> Outcome | Crash:
        began: float | None = None
        is_cut = has_said_compiling = False

        def watch(supervisor: Supervisor) -> str | None:
            nonlocal began, is_cut, has_said_compiling
            clock = supervisor.clock
            if is_cancelled():
                raise Cancelled
            if clock.has_compiled and not has_said_compiling:
                has_said_compiling = True
                report(COMPILING)
            if (position := clock.position) >= 0 and not is_cut:
                began = began or clock.now()
                if clock.now() - began > batch.deadline and position + 1 < len(batch.cells):
                    is_cut = True
                    clock.end_batch_after(position)
                    report(position + 1)
            return self._memory_fault(supervisor)

        with self._borrowed(alone) as supervisor:
            if anew:
                supervisor.restart()
            return supervisor.run(batch.job, batch.cells, watch)

    def _memory_fault(self, supervisor: Supervisor) -> str | None:
        """When the runners together pass the limit, the largest of those at work gives way."""
        busy = list(self._busy)
        used = sum(each.private_bytes for each in (*busy, *self._idle))
        is_largest = supervisor is max(busy, key=lambda each: each.private_bytes)
        if is_largest and supervisor.private_bytes > SMALL_BYTES and used > self._memory_limit():
            return f"MemoryError: the fit used more than a worker's {self._memory_limit() / 1e9:.3g} GB"
        return None

    @contextmanager
    def _borrowed(self, alone: bool) -> Iterator[Supervisor]:
        with self._changed:
            if alone:
                self._n_alone += 1
            self._changed.wait_for(lambda: self._closed or not (self._busy if alone else self._n_alone))
            if self._closed:
                raise Cancelled
            while alone and self._idle:  # they hold memory too
                self._idle.pop().close()
            supervisor = self._idle.pop() if self._idle else Supervisor(self._preload)
            self._busy.append(supervisor)
        try:
            yield supervisor
        finally:
            with self._changed:
                self._busy.remove(supervisor)
                self._idle.append(supervisor)
                if alone:
                    self._n_alone -= 1
                self.last_used = time.monotonic()
                self._changed.notify_all()
