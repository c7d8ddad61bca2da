"""Running batches in a fitter process, and blaming a crash, hang or memory kill on the cell at fault."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path

import numpy as np
import psutil

from sweep.engine.grid.cells import Ints
from sweep.engine.grid.outcomes import Outcome
from sweep.engine.run.clock import HEADER_BYTES, Clock
from sweep.errors import SweepError

_ONE_THREAD = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")] + [
    "VECLIB_MAXIMUM_THREADS"
]
# Not multiprocessing, which would run the user's script again. The user's folders come last on the path.
_START = """import gc, sys
gc.set_threshold(100_000)
channel, clock, parent, home, *paths = sys.argv[1:]
sys.path[:] = [home] * (home not in sys.path) + sys.path + paths
from sweep.engine.run.fitter import serve
serve(int(channel), int(clock), int(parent))"""


@dataclass(frozen=True)
class Job:
    key: str
    packed_study: bytes
    time_limit: float | None = None


@dataclass(frozen=True)
class Loss:
    """A cell that took its process down."""

    cell: int
    message: str
    trace: str = ""
    is_certain: bool = True  # an outside kill may have hit an innocent fit


class Cancelled(Exception):
    pass


class Fitter:
    """A fitter process. It starts at once, and again whenever it has died."""

    def __init__(self) -> None:
        self.peak_bytes = 0
        self._closed = False
        self._start()

    def run(
        self, job: Job, cells: Ints, deadline: float, memory_limit: float, watch: Callable[[Clock], None]
    ) -> tuple[Outcome, Loss | None]:
        """``watch`` is called ten times a second, and may raise Cancelled."""
        result = self._attempt(job, cells, deadline, memory_limit, watch)
        if isinstance(result, Outcome):
            return result, None
        others = cells[cells != result.cell]
        if not result.is_certain:
            result = self._attempt(job, np.array([result.cell]), deadline, memory_limit, watch)
        outcome, loss = (result, None) if isinstance(result, Outcome) else (Outcome(), result)
        outcome.leftover = others
        return outcome, loss

    def close(self) -> None:
        self._closed = True
        self._kill()

    def _start(self) -> None:
        self._job_key: str | None = None
        self._connection, theirs = Pipe()
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (lives as long as the process)
        self._file.write(bytes(HEADER_BYTES))
        self._clock = Clock(self._file.fileno())
        files = (theirs.fileno(), self._file.fileno())
        arguments = (*files, os.getpid(), Path(__file__).parents[3], *filter(None, sys.path))
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", _START, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                env=os.environ | dict.fromkeys(_ONE_THREAD, "1"),
                pass_fds=files,
                start_new_session=True,  # Ctrl-C is the driver's to handle
            )

    def _kill(self) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _attempt(
        self, job: Job, cells: Ints, deadline: float, memory_limit: float, watch: Callable[[Clock], None]
    ) -> Outcome | Loss:
        if self._closed:
            raise Cancelled
        if self._process.poll() is not None:
            self._file.close()
            self._start()
        self._clock.begin(-1)
        cause = None
        try:
            self._connection.send((None if job.key == self._job_key else job.packed_study, cells, deadline))
            while not self._connection.poll(0.1) and not (cause := self._past_limit(job, memory_limit)):
                watch(self._clock)
            if cause is None:
                reply: Outcome | str = self._connection.recv()
                if isinstance(reply, str):
                    raise SweepError(f"cannot load this sweep's functions: {reply}")
                self._job_key = job.key
                self._past_limit(job, memory_limit)
                return reply
            self._process.send_signal(signal.SIGUSR1)  # asks where it is stuck
            time.sleep(0.05)
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
        except BaseException:
            self._kill()
            raise
        self._kill()
        return self._loss(cells, cause)

    def _past_limit(self, job: Job, memory_limit: float) -> str | None:
        used = psutil.Process(self._process.pid).memory_info().rss
        self.peak_bytes = max(self.peak_bytes, used)
        if used > memory_limit:
            return f"MemoryError: the fit used more than a worker's {memory_limit / 1e9:.3g} GB"
        if job.time_limit and self._clock.seconds_in_cell > job.time_limit:
            return f"TimeoutError: the fit ran past the time limit of {job.time_limit:g} s"
        return None

    def _loss(self, cells: Ints, cause: str | None) -> Loss:
        if self._closed:
            raise Cancelled
        code = self._process.returncode
        ending = f"was ended by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
        ending += ", as happens when memory runs out" * (code == -signal.SIGKILL)
        if self._clock.position < 0:
            raise SweepError(f"cannot start fitting: its process {ending}.")
        self._file.seek(HEADER_BYTES)
        stack = self._file.read().decode(errors="replace")
        trace = stack.partition(f'  File "{Path(__file__).parents[2]}/')[0]  # up to the engine's own frames
        message = cause or f"Crash: the fit's process {ending}"
        return Loss(int(cells[self._clock.position]), message, trace, is_certain=cause is not None)
