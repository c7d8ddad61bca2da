"""The workers of one run, and whether its fits have room on them."""

import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sweep.engine.config.reading import Cluster
from sweep.engine.grid.backlog import Backlog
from sweep.engine.grid.outcomes import Outcome
from sweep.engine.grid.study import Footprint, Study
from sweep.engine.run import pool
from sweep.errors import SweepError

FITTER_BYTES = 250e6  # Python, NumPy, SciPy and numba

Compute = Callable[[Study, Backlog], Generator[Outcome]]


@dataclass(frozen=True)
class Where:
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


@contextmanager
def open_workers(
    where: Where, largest: Footprint, n_fits: int, tell: Callable[[str], None]
) -> Iterator[Compute]:
    run = f"sweep-{uuid.uuid4().hex}"
    is_local = not (where.client or where.scheduler) and (where.workers or not where.cluster)
    with ExitStack() as stack:
        if is_local:
            count = min(local_workers(where.workers, largest), n_fits)
            stack.callback(pool.close_all, run)
            pool.start_ahead(run, count)
        from sweep.engine.run import clusters, scheduling  # slow to import, and not needed if all is stored

        source: AbstractContextManager[Any]
        if is_local:
            source = clusters.local_client(count)
        elif where.client or where.scheduler:
            source = nullcontext(where.client) if where.client else clusters.connect(str(where.scheduler))
        elif where.cluster:
            refuse_unless_room(largest, clusters.queue_memory(where.cluster))
            source = clusters.queue_client(where.cluster)
        client = stack.enter_context(source)
        refuse_unless_room(largest, clusters.client_memory(client))
        stack.enter_context(scheduling.enlisted(client, run, tell))
        yield partial(scheduling.outcomes, client, run, tell)


def local_workers(asked: int | None, largest: Footprint) -> int:
    """As many as were asked for, or else as the cores and the memory allow."""
    from dask.system import CPU_COUNT

    if largest.peak_bytes < FITTER_BYTES:  # spares a small sweep the import below
        return asked or CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    refuse_unless_room(largest, MEMORY_LIMIT)
    room = int(MEMORY_LIMIT // (largest.peak_bytes + FITTER_BYTES))
    if asked:
        refuse_unless_room(replace(largest, advice=f"Use --workers {room}"), MEMORY_LIMIT / asked)
    return asked or min(CPU_COUNT, room)


def refuse_unless_room(largest: Footprint, limit: float) -> None:
    if largest.peak_bytes and largest.peak_bytes + FITTER_BYTES > limit:
        raise SweepError(
            f"One fit of {largest.fit} needs {(largest.peak_bytes + FITTER_BYTES) / 1e9:,.1f} GB, "
            f"and a worker has {limit / 1e9:,.1f} GB. {largest.advice}."
        )
