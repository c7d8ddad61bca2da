"""Watching one runner process, and pinning a crash, a hang or too much memory on the cell that it was in."""

import codecs
import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import IO, Any

import psutil

from sweep.engine.grid.outcomes import Outcome
from sweep.engine.grid.placement import Ints
from sweep.engine.run import processes
from sweep.engine.run.batches import OUR_FOLDER
from sweep.engine.run.clock import HEADER_BYTES, Clock
from sweep.errors import SweepError

WATCH_SECONDS = 0.05


@dataclass(frozen=True)
class Job:
    """A study, as workers get it."""

    key: str
    packed_study: bytes
    time_limit: float | None = None
    needs_new_process: bool = False
    metrics_fault: str = ""  # if there is one, the users' metrics are not called


@dataclass(frozen=True)
class Crash:
    """A cell in which its process ended, or was stopped."""

    cell: int
    message: str
    trace: str = ""
    is_in_metric: bool = False

    @property
    def is_timeout(self) -> bool:
        return self.message.startswith("TimeoutError")

    @property
    def is_memory(self) -> bool:
        return self.message.startswith("MemoryError")


class Cancelled(Exception):
    pass


class Supervisor:
    """Its runner starts at once, and again whenever it has died."""

    clock: Clock
    _process: "subprocess.Popen[bytes]"
    _requests: IO[bytes]
    _job: str | None  # the key of the one that the runner has loaded

    def __init__(self, preload: str) -> None:
        self.peak_bytes = self.private_bytes = 0
        self._preload, self._closed = preload, False
        self._start()

    def run(self, job: Job, cells: Ints, watch: Callable[["Supervisor"], str | None]) -> Outcome | Crash:
        """``watch`` is called meanwhile. It may raise Cancelled, or say why the cell must stop."""
        if self._closed:
            raise Cancelled
        if self._process.poll() is not None or (job.needs_new_process and self._job not in (None, job.key)):
            self.restart()
        self.clock.begin_batch()
        try:
            with contextlib.suppress(OSError):  # the runner has died, as the wait will show
                pickle.dump(
                    (None if job.key == self._job else job.packed_study, cells, job.metrics_fault),
                    self._requests,
                )
                self._requests.flush()
            reply, cause = self._wait(job, watch)
        except BaseException:
            self._kill()
            raise
        if isinstance(reply, str):
            raise SweepError(f"cannot load this sweep's functions: {reply}")
        if reply is None:
            return self._crash(cells, cause)
        self._job = job.key
        return reply

    def restart(self) -> None:
        self._kill()
        self._release_files()
        self._start()

    def close(self) -> None:
        self._closed = True
        self._kill()
        for relay in self._relays:  # the last words of a function
            relay.join(0.2)
        self._release_files()

    def measure_memory(self) -> None:
        with contextlib.suppress(psutil.Error):
            memory = psutil.Process(self.clock.pid or self._process.pid).memory_info()
            self.peak_bytes = max(self.peak_bytes, memory.rss)
            self.private_bytes = memory.rss - getattr(memory, "shared", 0)

    def _start(self) -> None:
        self._job = None
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (lives as long as the process)
        self._file.write(bytes(HEADER_BYTES))
        self.clock = Clock(self._file.fileno())
        (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
        self._requests = os.fdopen(requests, "wb")
        try:
            files = (their_requests, their_replies, self._file.fileno())
            self._process = processes.start_runner(files, self._preload)
        finally:
            os.close(their_requests)
            os.close(their_replies)
        self._is_killed = False
        self._replies: SimpleQueue[Outcome | str | None] = SimpleQueue()
        _in_background(_receive, os.fdopen(replies, "rb"), self._replies)
        self._relays = [_in_background(_relay, getattr(self._process, s), s) for s in ("stdout", "stderr")]

    def _wait(
        self, job: Job, watch: Callable[["Supervisor"], str | None]
    ) -> tuple[Outcome | str | None, str | None]:
        """The reply. If there is none, why the cell was stopped, or None if its process died by itself."""
        while True:
            with contextlib.suppress(Empty):
                return self._replies.get(timeout=WATCH_SECONDS), None
            if self._process.poll() is not None:  # its children may keep the pipe open
                return None, None
            self.measure_memory()
            cause = watch(self)
            if job.time_limit and self.clock.seconds_in_call > job.time_limit:
                cause = f"TimeoutError: the fit ran past the time limit of {job.time_limit:g} s"
            if cause and self.clock.position >= 0:
                processes.ask_for_stack(self._process.pid)
                time.sleep(0.05)
                return None, cause

    def _crash(self, cells: Ints, cause: str | None) -> Crash:
        if cause is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
        self._kill()
        if self._closed:
            raise Cancelled
        self._file.seek(HEADER_BYTES)
        stack = self._file.read().decode(errors="replace")
        trace = stack.partition(f'  File "{OUR_FOLDER}{os.sep}')[0]  # up to our own frames
        message = cause or f"Crash: the fit's process {processes.describe_ending(self._process.returncode)}"
        return Crash(
            int(cells[self.clock.position]) if self.clock.position >= 0 else -1,
            message,
            trace,
            self.clock.is_in_metric,
        )

    def _kill(self) -> None:
        if not self._is_killed:  # only once, since its number may be given to another process
            self._is_killed = True
            processes.end_family(self._process.pid)
        self._process.wait()
        self.private_bytes = 0

    def _release_files(self) -> None:
        for file in (self._requests, self._file):
            with contextlib.suppress(OSError):
                file.close()


def _in_background(work: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _receive(channel: IO[bytes], replies: "SimpleQueue[Outcome | str | None]") -> None:
    with channel, contextlib.suppress(Exception):  # a reply that was cut short fails in many ways
        while True:
            replies.put(pickle.load(channel))
    replies.put(None)


def _relay(pipe: Any, stream: str) -> None:
    """Pass on what a function prints. If nobody reads it any more, that is no fault of the function's."""
    decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode
    with pipe:
        while printed := pipe.read1():
            with contextlib.suppress(OSError, ValueError, AttributeError):
                getattr(sys, stream).write(decode(printed))
                getattr(sys, stream).flush()
