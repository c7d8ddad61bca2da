"""A fitter's clock, in memory that its supervisor can read, even after a crash.

It tells which cell is being computed and for how long. It stands still while numba compiles or loads code.
"""

import mmap
import time

HEADER_BYTES = 64  # the rest of the file takes a crashing fitter's traceback
_POSITION, _BEGAN, _STOPPED_AT, _STOPPED_FOR, _COMPILATIONS = range(5)


class Clock:
    def __init__(self, file: int) -> None:
        self._shared = memoryview(mmap.mmap(file, HEADER_BYTES)).cast("d")
        self._stops = 0

    def now(self) -> float:
        return (self._shared[_STOPPED_AT] or time.monotonic()) - self._shared[_STOPPED_FOR]

    def begin(self, position: int) -> float:
        now = self._shared[_BEGAN] = self.now()
        self._shared[_POSITION] = float(position)
        return now

    def stop(self) -> None:
        if not self._stops:
            self._shared[_STOPPED_AT] = time.monotonic()
        self._stops += 1

    def resume(self) -> None:
        self._stops -= 1
        if not self._stops:
            self._shared[_STOPPED_FOR] += time.monotonic() - self._shared[_STOPPED_AT]
            self._shared[_STOPPED_AT] = 0.0

    def note_compilation(self) -> None:
        self._shared[_COMPILATIONS] += 1

    @property
    def has_compiled(self) -> bool:
        return self._shared[_COMPILATIONS] > 0

    @property
    def position(self) -> int:
        """Of the current cell in its batch; -1 before the first."""
        return int(self._shared[_POSITION])

    @property
    def seconds_in_cell(self) -> float:
        return self.now() - self._shared[_BEGAN] if self.position >= 0 else 0.0
