"""Choosing the workers of a run, and checking that its fits have room on them."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

from sweep.engine.config.reading import Cluster
from sweep.engine.grid.backlog import Backlog
from sweep.engine.grid.outcomes import Outcome
from sweep.engine.grid.study import Footprint, Study
from sweep.engine.run import machine
from sweep.engine.run.local import LocalWorkers
from sweep.engine.run.scheduling import Workers, outcomes
from sweep.errors import SweepError

RUNNER_BYTES = 250e6  # Python, NumPy, SciPy and numba


class Compute(Protocol):
    def __call__(self, study: Study, backlog: Backlog, anew: bool = False) -> Generator[Outcome]: ...


@dataclass(frozen=True)
class WorkerChoice:
    """The first of these that is given decides. With none, each core of this machine gets a worker."""

    client: Any = None
    scheduler: str | None = None
    workers: int | None = None
    cluster: Cluster | None = None

    def __post_init__(self) -> None:
        if sum(choice is not None for choice in (self.client, self.scheduler, self.workers)) > 1:
            raise SweepError("Give only one of workers, scheduler and client.")
        if self.workers is not None and self.workers < 1:
            raise SweepError(f"workers must be at least 1, not {self.workers}.")

    @property
    def is_local(self) -> bool:
        return not (self.client or self.scheduler) and bool(self.workers or not self.cluster)


@contextmanager
def open_workers(choice: WorkerChoice, study: Study, tell: Callable[[str], None]) -> Iterator[Compute]:
    with ExitStack() as stack:
        workers: Workers
        if choice.is_local:
            n_cells = study.layouts[0].n_samples * study.width
            count = min(count_local_workers(choice.workers, study.largest_fit), n_cells)
            local = LocalWorkers(count, study.trials.__module__)
            workers = stack.enter_context(closing(local))
        else:
            workers = _dask_workers(choice, study.largest_fit, tell, stack)
        yield partial(outcomes, workers, tell)


def _dask_workers(
    choice: WorkerChoice, largest: Footprint, tell: Callable[[str], None], stack: ExitStack
) -> Workers:
    from sweep.engine.run import cluster, queues  # Dask is slow to import

    client, check_supply = choice.client, _nothing
    if choice.scheduler:
        client = stack.enter_context(cluster.connect(choice.scheduler))
    elif choice.cluster and not client:
        refuse_unless_room(largest, queues.worker_memory(choice.cluster))
        client, check_supply = stack.enter_context(queues.queue_client(choice.cluster, tell))
    workers = stack.enter_context(closing(cluster.DaskWorkers(client, tell, check_supply)))
    refuse_unless_room(largest, workers.least_memory)
    return workers


def _nothing() -> None:
    pass


def count_local_workers(asked: int | None, largest: Footprint) -> int:
    """As many as were asked for, or else as the cores and the memory allow."""
    if largest.peak_bytes < RUNNER_BYTES:
        return asked or machine.n_cores()
    memory = machine.memory_bytes()
    refuse_unless_room(largest, memory)
    room = int(memory // (largest.peak_bytes + RUNNER_BYTES))
    if asked:
        refuse_unless_room(replace(largest, advice=f"Use --workers {room}"), memory / asked)
    return asked or min(machine.n_cores(), room)


def refuse_unless_room(largest: Footprint, limit: float) -> None:
    if largest.peak_bytes and largest.peak_bytes + RUNNER_BYTES > limit:
        raise SweepError(
            f"One fit of {largest.fit} needs {(largest.peak_bytes + RUNNER_BYTES) / 1e9:,.1f} GB, "
            f"and a worker has {limit / 1e9:,.1f} GB. {largest.advice}."
        )
