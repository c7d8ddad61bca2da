"""The process in which cells are computed, so that a crash or a hang takes nothing else with it."""

import builtins
import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from threadpoolctl import threadpool_limits

from sweep.engine.config.packing import unpack
from sweep.engine.grid.study import Study, Trials
from sweep.engine.run.batches import compute_batch
from sweep.engine.run.clock import Clock
from sweep.engine.run.processes import end_own_family, head_own_family, inherited


def serve(requests: int, replies: int, clock_file: int, preload: str) -> None:
    """Answer a request ``(packed study or None, cells, metrics' fault)`` with an Outcome or an error."""
    head_own_family()
    requests, replies, clock_file = map(inherited, (requests, replies, clock_file))
    waiting: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, waiting), daemon=True).start()
    faulthandler.enable(clock_file, all_threads=False)
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1, clock_file, all_threads=False)
    warnings.simplefilter("ignore")  # thousands of fits would repeat them; sweep.replay shows them
    clock = Clock(clock_file)
    clock.note_process()
    import_module(preload)  # while the driver prepares the store
    with ExitStack() as loaded, os.fdopen(replies, "wb") as channel:
        while True:
            packed, cells, clock.metrics_fault = waiting.get()
            try:
                if packed is not None:
                    loaded.close()
                    study, trials = _load(packed, clock, loaded)
            except Exception as error:
                reply: object = "".join(traceback.format_exception_only(error)).strip()
            else:
                reply = compute_batch(study, trials, clock, cells)
            pickle.dump(reply, channel, pickle.HIGHEST_PROTOCOL)
            channel.flush()


def _listen(requests: int, waiting: "SimpleQueue[Any]") -> None:
    """The pipe closes when the supervisor ends, however that happens."""
    try:
        with os.fdopen(requests, "rb") as channel:
            while True:
                waiting.put(pickle.load(channel))
    finally:
        end_own_family()


def _load(packed: bytes, clock: Clock, loaded: ExitStack) -> tuple[Study, Trials]:
    study, modules = unpack(packed)
    folders = (folder for function in study.functions.values() for folder in function.folders)
    sys.path += [folder for folder in dict.fromkeys(folders) if folder not in sys.path]
    loaded.enter_context(modules.importable())
    # For the child processes of a function from a script or a notebook.
    vars(sys.modules["__main__"]).update(modules.namespaces.get("__main__", {}))
    if "numba" in sys.modules:
        from sweep.engine.run.compiling import clock_stopped_while_compiling

        loaded.enter_context(clock_stopped_while_compiling(clock))
    if study.time_limit:
        loaded.enter_context(_clock_stopped_while_importing(clock))
    trials = study.trials(study, clock)
    threadpool_limits(1)  # the last bits of BLAS results depend on the number of threads
    gc.freeze()
    gc.set_threshold(20_000)  # raised for the imports
    return study, trials


@contextmanager
def _clock_stopped_while_importing(clock: Clock) -> Iterator[None]:
    """Else a slow import in a function's body would pass the time limit in each new process."""
    plain_import = builtins.__import__

    def timeless_import(*arguments: Any, **options: Any) -> Any:
        if threading.current_thread() is not threading.main_thread():
            return plain_import(*arguments, **options)
        clock.stop()
        try:
            return plain_import(*arguments, **options)
        finally:
            clock.resume()

    builtins.__import__ = timeless_import
    try:
        yield
    finally:
        builtins.__import__ = plain_import
