"""Feeding a backlog to workers, with a bounded window of batches in flight."""

import uuid
from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import Protocol

import numpy as np

from sweep.engine.grid.backlog import Backlog, batch_seconds
from sweep.engine.grid.outcomes import Outcome
from sweep.engine.grid.placement import Ints
from sweep.engine.grid.study import Study
from sweep.engine.run.pool import COMPILING, Batch
from sweep.engine.run.supervising import Crash, Job
from sweep.errors import SweepError
from sweep.progress import counted

MOST_LOSSES = 3  # of its workers, before a cell is left for another run

_COMPILING = (
    "Compiling the methods for this machine. That takes some seconds, and only their first run needs it."
)


@dataclass(frozen=True)
class Lost:
    """A batch that will not come back."""

    workers_died: bool


Finish = Callable[[], tuple[Outcome, Crash | None] | Lost]
# A batch's key, with a pool's report on it or, when it has ended, the way to get its result.
News = SimpleQueue[tuple[str, str | int | Finish]]


class Workers(Protocol):
    news: News

    def n_slots(self) -> int:
        """How many batches can run at once. It is asked often, and raises if workers will never come."""

    def submit(self, key: str, batch: Batch) -> None: ...

    def abandon(self) -> None:
        """Give up the batches in flight."""


def outcomes(
    workers: Workers, tell: Callable[[str], None], study: Study, backlog: Backlog, anew: bool = False
) -> Generator[Outcome]:
    """Outcomes as they arrive, with an empty one each second that none does. ``anew``: in new processes."""
    job = Job(f"study-{uuid.uuid4().hex}", study.packed, study.time_limit, anew)
    flying: dict[str, Ints] = {}
    losses: Counter[int] = Counter()
    try:
        while backlog.left or flying:
            n_slots = max(workers.n_slots(), 1)
            while backlog.left and len(flying) < 2 * n_slots:
                key = f"fits-{uuid.uuid4().hex}"
                flying[key] = backlog.take(n_slots)
                workers.submit(key, Batch(job, flying[key], 2 * batch_seconds(n_slots)))
            try:
                key, news = workers.news.get(timeout=1)
            except Empty:
                yield Outcome()
                continue
            if news == COMPILING:
                tell(_COMPILING)
            elif key in flying and isinstance(news, int):
                backlog.give_back(flying[key][news:])
                flying[key] = flying[key][:news]
            elif key in flying and callable(news):
                outcome = _settled(news(), flying.pop(key), study, losses)
                backlog.settle(outcome)
                yield outcome
    finally:
        workers.abandon()
    if n_left := sum(count >= MOST_LOSSES for count in losses.values()):
        raise SweepError(
            f"Workers kept dying while they held {counted(n_left, study.noun)}. Those stay pending, and the "
            "rest is stored. If the workers were pre-empted, run again; else give them more memory."
        )


def _settled(
    result: tuple[Outcome, Crash | None] | Lost, cells: Ints, study: Study, losses: Counter[int]
) -> Outcome:
    if isinstance(result, Lost):
        # Cells run outside the worker, so its death says little about them: none is stored as failed.
        if result.workers_died and len(cells) == 1:
            losses[int(cells[0])] += 1
            if losses[int(cells[0])] >= MOST_LOSSES:
                return Outcome()
        return Outcome(leftover=cells)
    outcome, crash = result
    if crash:
        outcome.add_failure(study, crash.cell, crash.message, crash.trace)
    if len(outcome.leftover):  # some may have been handed back already
        outcome = replace(outcome, leftover=np.intersect1d(outcome.leftover, cells))
    return outcome
