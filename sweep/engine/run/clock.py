"""A runner's clock, in memory that its supervisor can read, even after a crash.

It tells which cell is being computed and for how long. It stands still while code is compiled or imported.
``time.perf_counter`` counts from one origin for all processes, also on Windows and macOS.
"""

import mmap
import os
import time

HEADER_BYTES = 128  # the rest of the file takes a crashing runner's traceback
_POSITION, _BEGAN, _STOPPED_AT, _STOPPED_FOR, _COMPILATIONS, _LAST, _PID, _RESTARTS, _MEASURED = range(9)


class Clock:
    def __init__(self, file: int) -> None:
        self._shared = memoryview(mmap.mmap(file, HEADER_BYTES)).cast("d")
        os.lseek(file, HEADER_BYTES, os.SEEK_SET)  # on Windows, mmap rewinds, and a traceback would land here
        self._stops = 0
        self.metrics_fault = ""  # how a metric ended an earlier attempt at this cell

    def now(self) -> float:
        return (self._shared[_STOPPED_AT] or time.perf_counter()) - self._shared[_STOPPED_FOR]

    def restart(self) -> float:
        now = self._shared[_BEGAN] = self.now()
        self._shared[_RESTARTS] += 1
        return now

    def begin_metric(self) -> None:
        if self.metrics_fault:
            raise RuntimeError(f"not computed, since a metric of this cell ended thus: {self.metrics_fault}")
        self._shared[_BEGAN], self._shared[_MEASURED] = self.now(), self._shared[_POSITION]

    def begin_batch(self) -> None:
        self._shared[_POSITION], self._shared[_LAST] = -1.0, float("inf")
        self._shared[_RESTARTS], self._shared[_MEASURED] = 0.0, -2.0

    def begin(self, position: int) -> bool:
        """Start on a cell of the batch, unless the supervisor has handed it to another worker."""
        shared = self._shared
        if position > shared[_LAST]:
            return False
        shared[_BEGAN] = time.perf_counter() - shared[_STOPPED_FOR]
        shared[_POSITION] = position + 0.0
        return True

    def finish_batch(self) -> None:
        """However long the reply takes to be read, the last cell has ended in time."""
        self._shared[_BEGAN] = float("inf")

    def end_batch_after(self, position: int) -> None:
        self._shared[_LAST] = float(position)

    def stop(self) -> None:
        if not self._stops:
            self._shared[_STOPPED_AT] = time.perf_counter()
        self._stops += 1

    def resume(self) -> None:
        self._stops -= 1
        if not self._stops:
            self._shared[_STOPPED_FOR] += time.perf_counter() - self._shared[_STOPPED_AT]
            self._shared[_STOPPED_AT] = 0.0

    def note_compilation(self) -> None:
        self._shared[_COMPILATIONS] += 1

    def note_process(self) -> None:
        self._shared[_PID] = float(os.getpid())

    @property
    def pid(self) -> int:
        """The runner's own, or 0 while it starts. On Windows, a launcher may stand between it and us."""
        return int(self._shared[_PID])

    @property
    def n_restarts(self) -> int:
        """In this batch: a cell that makes many calls restarts the clock for each."""
        return int(self._shared[_RESTARTS])

    @property
    def is_in_metric(self) -> bool:
        return bool(self._shared[_MEASURED] == self._shared[_POSITION])

    @property
    def has_compiled(self) -> bool:
        return self._shared[_COMPILATIONS] > 0

    @property
    def position(self) -> int:
        """Of the current cell in its batch; -1 before the first."""
        return int(self._shared[_POSITION])

    @property
    def seconds_in_call(self) -> float:
        return max(self.now() - self._shared[_BEGAN], 0.0) if self.position >= 0 else 0.0
