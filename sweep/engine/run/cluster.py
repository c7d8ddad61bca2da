"""Workers behind a Dask scheduler."""

import contextlib
import logging
import math
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker
from distributed.utils import silence_logging_cmgr

from sweep.engine.config.credentials import without_credentials
from sweep.engine.grid.outcomes import Outcome
from sweep.engine.run import tasks
from sweep.engine.run.pool import Batch
from sweep.engine.run.scheduling import Lost, News
from sweep.engine.run.supervising import Crash, Job
from sweep.errors import SweepError

ANSWER_SECONDS = 5.0  # for the check of their versions
SILENT_SECONDS = 20.0  # without a heartbeat, which comes at least every five


@contextlib.contextmanager
def connect(scheduler: str) -> Iterator[Client]:
    """To an address, or to the one in a scheduler file."""
    is_file = Path(scheduler).is_file()
    if not is_file and ":" not in scheduler:
        raise SweepError(
            f"--scheduler {scheduler}: neither a scheduler file nor an address such as tcp://host:8786."
        )
    try:
        client = Client(
            **{"scheduler_file" if is_file else "address": scheduler}, timeout=10, set_as_default=False
        )
    except (OSError, ValueError, KeyError) as error:
        raise SweepError(f"Cannot reach the scheduler {without_credentials(scheduler)}: {error}") from error
    with silence_logging_cmgr(logging.CRITICAL), client:  # the driver reports a lost scheduler in one line
        yield client


class DaskWorkers:
    def __init__(self, client: Client, tell: Callable[[str], None], check_supply: Callable[[], None]) -> None:
        """``check_supply`` raises if workers will never come."""
        self.news: News = SimpleQueue()
        self._client, self._tell, self._check_supply = client, tell, check_supply
        self._run = f"sweep-{uuid.uuid4().hex}"
        self._flying: dict[str, Future[Any]] = {}
        self._delivered: tuple[str, Future[Job]] | None = None
        self._workers: dict[str, dict[str, Any]] = {}  # by address, as the scheduler knows them
        self._heard: dict[str, tuple[float, float]] = {}  # each one's last heartbeat, and when we saw it
        self._silent: set[str] = set()
        self._next_census = 0.0
        self._check_versions()
        client.subscribe_topic(self._run, lambda event: self.news.put((event[1][0], event[1][1])))

    @property
    def least_memory(self) -> float:
        """Bytes of the smallest worker that has joined."""
        return min((each["memory_limit"] or math.inf for each in self._workers.values()), default=math.inf)

    def n_slots(self) -> int:
        if time.monotonic() > self._next_census:
            self._check_supply()
            self._take_census(SILENT_SECONDS)
            if not self._answering():
                self._tell("Waiting for workers to join.")
        return sum(self._workers[address]["nthreads"] for address in self._answering())

    def submit(self, key: str, batch: Batch) -> None:
        only = (self._answering() or None) if self._silent else None
        if (
            self._delivered is None
            or self._delivered[0] != batch.job.key
            or self._delivered[1].status == "error"
        ):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")  # a data file has to travel
                delivery = self._client.submit(tasks.deliver, batch.job, pure=False, workers=only)
            self._delivered = batch.job.key, delivery
        arguments = (tasks.installed(), self._run, self._delivered[1], batch.cells, batch.deadline)
        future = self._flying[key] = self._client.submit(tasks.run_batch, *arguments, key=key, workers=only)
        future.add_done_callback(lambda _: self.news.put((key, partial(self._collect, key))))

    def abandon(self) -> None:
        for future in self._flying.values():
            future.release()
        self._flying, self._delivered = {}, None

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the scheduler may be gone; idle runners end by themselves
            self._client.unsubscribe_topic(self._run)
            self._client.run(
                tasks.end_run,
                self._run,
                workers=self._answering() if self._silent else None,
                on_error="ignore",
                callback_timeout=ANSWER_SECONDS,
            )

    def _collect(self, key: str) -> tuple[Outcome, Crash | None] | Lost:
        if (future := self._flying.pop(key, None)) is None:
            return Lost(workers_died=False)
        try:
            result: tuple[Outcome, Crash | None] = future.result()
            return result
        except KilledWorker:
            return Lost(workers_died=True)
        except SweepError:
            raise
        except (CancelledError, OSError) as error:
            raise _scheduler_lost(error) from error
        except Exception as error:
            raise SweepError(
                f"A worker could not run a batch: {type(error).__name__}: {error}. "
                f"Every worker, and the scheduler, needs {tasks.installed()}."
            ) from error
        finally:
            future.release()

    def _answering(self) -> list[str]:
        return [address for address in self._workers if address not in self._silent]

    def _check_versions(self) -> None:
        """Refuse early where all answer in time. Each batch checks its worker again."""
        self._take_census(SILENT_SECONDS)
        try:
            found = self._client.run(
                tasks.installed,
                workers=list(self._workers),
                on_error="return",
                callback_timeout=ANSWER_SECONDS,
            )
        except TimeoutError:
            self._take_census(ANSWER_SECONDS - 1)
            return
        for address, installed in found.items():
            if not isinstance(installed, OSError):  # one that has just left
                tasks.check_version(tasks.installed(), str(self._workers[address]["name"]), installed)

    def _take_census(self, most_silence: float) -> None:
        before, was_silent, now = set(self._workers), self._silent, time.monotonic()
        try:
            scheduler: Any = self._client.scheduler  # scheduler_info would hide that it is gone
            self._workers = self._client.sync(scheduler.identity, n_workers=-1)["workers"]
        except Exception as error:
            raise _scheduler_lost(error) from error
        self._next_census = time.monotonic() + max(1, len(self._workers) / 100)
        self._silent = set()
        for address, worker in self._workers.items():
            beat, seen_at = self._heard.get(address, (None, now))
            if beat != worker["last_seen"]:
                self._heard[address] = worker["last_seen"], now
            elif address in was_silent or now - seen_at > most_silence:
                self._silent.add(address)
                self._tell(f"Worker {worker['name']} does not answer. The run goes on without it.")
        # Batches are stuck on a worker that has gone silent, or were bound to workers that have left.
        if self._silent - was_silent or (was_silent and before != set(self._workers)):
            for key in self._flying:
                self.news.put((key, lambda: Lost(workers_died=False)))
            self.abandon()


def _scheduler_lost(error: BaseException) -> SweepError:
    cause = type(error).__name__
    return SweepError(f"Lost the scheduler ({cause}). Results so far are stored; run again to go on.")
