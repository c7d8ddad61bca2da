"""The process in which fits run, so that a crash or a hang takes nothing else with it."""

import faulthandler
import gc
import os
import pickle
import signal
import threading
import time
import traceback
import warnings
from multiprocessing.connection import Connection
from typing import Any

from numba.core import event
from threadpoolctl import threadpool_limits

from sweep.engine.run.clock import Clock
from sweep.engine.run.fitting import Bench


def serve(channel: int, clock_file: int, parent: int) -> None:
    """Answer each request ``(packed study or None, cells, deadline)`` with an Outcome or an error's text."""
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    faulthandler.enable(clock_file, all_threads=False)
    faulthandler.register(signal.SIGUSR1, clock_file, all_threads=False)
    warnings.simplefilter("ignore")  # thousands of fits would repeat them; sweep.replay shows them
    connection, clock = Connection(channel), Clock(clock_file)
    event.register("numba:compiler_lock", _Listener(clock.stop, clock.resume))
    event.register("numba:compile", _Listener(clock.note_compilation, lambda: None))
    try:
        while True:
            packed, cells, deadline = connection.recv()
            if packed is not None:
                try:
                    bench = Bench(pickle.loads(packed), clock)
                except Exception as error:
                    connection.send("".join(traceback.format_exception_only(error)).strip())
                    continue
                threadpool_limits(1)  # the last bits of BLAS results depend on the number of threads
                gc.freeze()
                gc.set_threshold(5000)  # raised for the imports
            connection.send(bench.compute(cells, deadline))
    except (EOFError, ConnectionError):
        os._exit(0)


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os.killpg(
        0, signal.SIGKILL
    )  # this process leads its own group, with whatever a user's function has started


class _Listener(event.Listener):  # type: ignore[misc]
    def __init__(self, on_start: Any, on_end: Any) -> None:
        self._on_start, self._on_end = on_start, on_end

    def on_start(self, _: object) -> None:
        self._on_start()

    def on_end(self, _: object) -> None:
        self._on_end()
