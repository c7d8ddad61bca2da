"""What runs on a Dask worker."""

import hashlib
import math
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

from distributed import get_worker

from sweep.engine.grid.cells import Ints
from sweep.engine.grid.outcomes import Outcome
from sweep.engine.run import pool
from sweep.engine.run.clock import Clock
from sweep.engine.run.supervising import Cancelled, Job, Loss
from sweep.errors import SweepError

DEADLINE_SECONDS = 2.0  # a batch that was misjudged hands back its remaining cells


@cache
def installed() -> str:
    """The version, with a digest of the sources, since two commits can have one version number."""
    home = Path(__file__).parents[3]
    sources = sorted(path for name in ("algorithms", "sweep") for path in (home / name).rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    python = "{}.{}".format(*sys.version_info)  # functions travel as bytecode
    return f"robust-sweep {version('robust-sweep')} (sources {digest[:8]}) on Python {python}"


def check_version(expected: str, name: str, found: object) -> None:
    if found != expected:
        raise SweepError(
            f"Worker {name} has {found}, but the driver has {expected}. Install the same on both."
        )


def deliver(job: Job) -> Job:
    """As a task's result, the job reaches workers that join late, and outlasts those that leave."""
    return job


def run_batch(expected: str, run: str, job: Job, cells: Ints) -> tuple[Outcome, Loss | None]:
    worker = get_worker()
    key = worker.get_current_task()
    check_version(expected, str(worker.name), installed())
    announced = False

    def watch(clock: Clock) -> None:
        nonlocal announced
        if clock.has_compiled and not announced:
            worker.log_event(run, "compiling")
            announced = True
        task = worker.state.tasks.get(key)
        if task is None or task.state == "cancelled":
            raise Cancelled

    with pool.borrowed(run) as fitter:
        try:
            return fitter.run(
                job, cells, DEADLINE_SECONDS, worker.memory_manager.memory_limit or math.inf, watch
            )
        except SweepError as error:
            raise SweepError(f"Worker {worker.name} {error}") from None
        except Cancelled:
            return Outcome(leftover=cells), None
