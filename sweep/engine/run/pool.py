"""The fitter processes of one machine, kept between the batches of a run."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sweep.engine.run.supervising import Fitter

IDLE_SECONDS = 60.0  # frees a shared worker whose driver was killed

_lock = threading.Lock()
_idle: dict[Fitter, tuple[str, float]] = {}  # with its run, and since when
_busy: dict[Fitter, str] = {}


def start_ahead(run: str, count: int) -> None:
    """Let fitters do their imports while the driver does its own."""
    for _ in range(count):
        _rest(Fitter(), run)


@contextmanager
def borrowed(run: str) -> Iterator[Fitter]:
    with _lock:
        fitter = (
            next((fitter for fitter, (owner, _) in reversed(_idle.items()) if owner == run), None) or Fitter()
        )
        _idle.pop(fitter, None)
        _busy[fitter] = run
    try:
        yield fitter
    finally:
        _rest(fitter, run)
        with _lock:
            _busy.pop(fitter, None)


def close_all(run: str) -> None:
    with _lock:
        for fitter, owner in [*_busy.items(), *((fitter, owner) for fitter, (owner, _) in _idle.items())]:
            if owner == run:
                _idle.pop(fitter, None)
                fitter.close()


def _rest(fitter: Fitter, run: str) -> None:
    with _lock:
        _idle[fitter] = (run, time.monotonic())
        if not any(thread.name == "sweep-idle-fitters" for thread in threading.enumerate()):
            threading.Thread(target=_close_idle, name="sweep-idle-fitters", daemon=True).start()


def _close_idle() -> None:
    while True:
        time.sleep(IDLE_SECONDS / 4)
        with _lock:
            for fitter, (_, since) in list(_idle.items()):
                if time.monotonic() - since > IDLE_SECONDS:
                    del _idle[fitter]
                    fitter.close()
