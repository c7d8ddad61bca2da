"""The one writer. It buffers results and commits them from its own thread every few seconds."""

import threading
import time
from collections.abc import Callable
from types import TracebackType

from sweep.engine.grid.outcomes import Outcome

COMMIT_SECONDS = 2.0
BUFFER_BYTES = 12 * 2**20


class Writer:
    def __init__(self, commit: Callable[[list[Outcome]], None]) -> None:
        self._commit = commit
        self._buffer: list[Outcome] = []
        self._bytes = 0
        self._closing = False
        self._failure: BaseException | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._keep_committing, name="sweep-writer")

    def __enter__(self) -> "Writer":
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        try:
            self._thread.join()
        finally:  # also after an interrupt, the lock must outlast the last commit
            self._thread.join()
        if self._failure and self._failure is not error:
            raise self._failure

    def add(self, outcome: Outcome) -> None:
        """Waits while the buffer is full, so that a slow disk holds back the workers."""
        with self._changed:
            self._changed.wait_for(lambda: self._bytes < BUFFER_BYTES or self._failure)
            if self._failure:
                raise self._failure
            if outcome.results:
                self._buffer.append(outcome)
            self._bytes += outcome.n_bytes
            self._changed.notify_all()

    def _keep_committing(self) -> None:
        pause, closing = COMMIT_SECONDS, False
        try:
            while not closing:
                with self._changed:
                    self._changed.wait_for(lambda: self._closing or self._bytes >= BUFFER_BYTES, pause)
                    outcomes, self._buffer, self._bytes, closing = self._buffer, [], 0, self._closing
                    self._changed.notify_all()
                began = time.monotonic()
                if outcomes:
                    self._commit(outcomes)
                pause = COMMIT_SECONDS * min(max(1, 5 * (time.monotonic() - began)), 4)
        except BaseException as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()
