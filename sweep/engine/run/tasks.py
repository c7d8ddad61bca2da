"""What runs on a Dask worker."""

import hashlib
import math
import sys
import threading
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path

from distributed import get_worker

from sweep.engine.config.importing import OUR_PACKAGES
from sweep.engine.grid.outcomes import Outcome
from sweep.engine.grid.placement import Ints
from sweep.engine.run.pool import Batch, Pool
from sweep.engine.run.supervising import Crash, Job
from sweep.errors import SweepError

IDLE_SECONDS = 60.0  # frees a shared worker whose driver was killed

_lock = threading.Lock()
_pools: dict[tuple[str, str], Pool] = {}  # by run and worker, since workers may share a process


@cache
def installed() -> str:
    """The version, with a digest of the sources, since two commits can have one version number."""
    home = Path(__file__).parents[3]
    sources = sorted(path for name in OUR_PACKAGES for path in (home / name).rglob("*.py"))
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


def run_batch(
    expected: str, run: str, job: Job, cells: Ints, deadline: float
) -> tuple[Outcome, Crash | None]:
    worker = get_worker()
    key = worker.get_current_task()
    check_version(expected, str(worker.name), installed())

    def is_cancelled() -> bool:
        task = worker.state.tasks.get(key)
        return task is None or task.state == "cancelled"

    pool = _pool_of((run, worker.address), worker.memory_manager.memory_limit or math.inf)
    try:
        return pool.run(
            Batch(job, cells, deadline), lambda news: worker.log_event(run, [key, news]), is_cancelled
        )
    except SweepError as error:
        raise SweepError(f"Worker {worker.name} {error}") from None


def end_run(run: str) -> None:
    with _lock:
        ended = [_pools.pop(key) for key in list(_pools) if key[0] == run]
    for pool in ended:
        pool.close()


def _pool_of(key: tuple[str, str], memory_limit: float) -> Pool:
    with _lock:
        if key not in _pools:
            _pools[key] = Pool("sweep", lambda: memory_limit)
            threading.Thread(target=_close_when_idle, args=(key, _pools[key]), daemon=True).start()
        _pools[key].last_used = time.monotonic()
        return _pools[key]


def _close_when_idle(key: tuple[str, str], pool: Pool) -> None:
    while _pools.get(key) is pool:
        time.sleep(IDLE_SECONDS / 4)
        with _lock:
            if not pool.is_busy and time.monotonic() - pool.last_used > IDLE_SECONDS:
                _pools.pop(key, None)
    pool.close()
