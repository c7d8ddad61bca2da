"""Feeding a backlog to Dask, with a bounded window of batches in flight."""

import contextlib
import time
import uuid
import warnings
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker

from sweep.engine.config.importing import pack
from sweep.engine.grid.backlog import Backlog
from sweep.engine.grid.cells import Ints
from sweep.engine.grid.outcomes import Outcome, failure
from sweep.engine.grid.study import Study
from sweep.engine.run import pool, tasks
from sweep.engine.run.supervising import Job, Loss
from sweep.errors import SweepError

_COMPILING = (
    "Compiling the methods for this machine. That takes some seconds, and only their first run needs it."
)


@contextlib.contextmanager
def enlisted(client: Client, run: str, tell: Callable[[str], None]) -> Iterator[None]:
    """Check the workers, pass on their news, and end their fitters afterwards."""
    workers = client.scheduler_info(n_workers=-1)["workers"]
    for address, found in client.run(tasks.installed, workers=list(workers), on_error="return").items():
        tasks.check_version(tasks.installed(), str(workers[address]["name"]), found)
    client.subscribe_topic(run, lambda _: tell(_COMPILING))
    try:
        yield
    finally:
        with contextlib.suppress(Exception):  # the scheduler may be gone; idle fitters end by themselves
            client.unsubscribe_topic(run)
            client.run(pool.close_all, run, on_error="ignore", callback_timeout=5)


def outcomes(
    client: Client, run: str, tell: Callable[[str], None], study: Study, backlog: Backlog
) -> Generator[Outcome]:
    """Outcomes as they arrive, with an empty one each second that none does."""
    key = f"study-{uuid.uuid4().hex}"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # a data file has to travel
        job = client.submit(tasks.deliver, Job(key, pack(study), study.time_limit), key=key)
    flying: dict[Future[Any], Ints] = {}
    landed: SimpleQueue[Future[Any]] = SimpleQueue()
    n_workers, counted_at = 0, 0.0
    try:
        while backlog.left or flying:
            if time.monotonic() - counted_at > 1:
                n_workers, counted_at = _count_workers(client), time.monotonic()
                if not n_workers:
                    tell("Waiting for workers to join.")
            while backlog.left and len(flying) < 2 * max(n_workers, 1):
                cells = backlog.take(max(n_workers, 1))
                name = f"fits-{uuid.uuid4().hex}"
                future = client.submit(tasks.run_batch, tasks.installed(), run, job, cells, key=name)
                flying[future] = cells
                future.add_done_callback(landed.put)
            try:
                future = landed.get(timeout=1)
            except Empty:
                yield Outcome()
                continue
            outcome = _collect(future, flying.pop(future), study, backlog)
            future.release()
            backlog.settle(outcome)
            yield outcome
    finally:
        for future in (*flying, job):
            future.release()


def _count_workers(client: Client) -> int:
    try:
        return sum(client.nthreads().values())
    except Exception as error:
        raise _lost(error) from error


def _collect(future: "Future[Any]", cells: Ints, study: Study, backlog: Backlog) -> Outcome:
    outcome: Outcome
    loss: Loss | None
    try:
        outcome, loss = future.result()
    except KilledWorker:  # whole workers died under this batch, several times
        if len(cells) > 1:
            backlog.retry_alone(cells)
            return Outcome()
        outcome, loss = Outcome(), Loss(int(cells[0]), "Crash: every worker that ran the fit was killed")
    except SweepError:
        raise
    except (CancelledError, OSError) as error:
        raise _lost(error) from error
    except Exception as error:
        raise SweepError(
            f"A worker could not run a batch: {type(error).__name__}: {error}. "
            f"Every worker, and the scheduler, needs {tasks.installed()}."
        ) from error
    if loss:
        leftover, outcome = outcome.leftover, failure(study, loss.cell, loss.message, loss.trace)
        outcome.leftover = leftover
    return outcome


def _lost(error: BaseException) -> SweepError:
    cause = type(error).__name__
    return SweepError(f"Lost the scheduler ({cause}). Results so far are stored; run again to go on.")
