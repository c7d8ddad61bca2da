"""Where the workers come from: this machine, a running scheduler, or a job queue."""

import asyncio
import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
from dask.utils import parse_bytes
from distributed import Client, LocalCluster, Status
from distributed.system import MEMORY_LIMIT
from distributed.utils import silence_logging_cmgr

from sweep.engine.config.reading import Cluster
from sweep.engine.config.values import without_credentials
from sweep.errors import SweepError

_LOOPBACK = "127.0.0.1"
_QUIET: dict[str, Any] = {
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.target": False,  # the fits' memory is in other processes
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
}


@contextmanager
def local_client(n_workers: int) -> Iterator[Client]:
    """Each worker is a thread that supervises a fitter process, so Dask itself starts none."""
    with (
        dask.config.set(_QUIET),
        LocalCluster(
            n_workers=1,
            threads_per_worker=n_workers,
            processes=False,
            host=_LOOPBACK,
            protocol="tcp",
            dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=MEMORY_LIMIT,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False, direct_to_workers=True) as client,
    ):
        yield client


@contextmanager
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


@contextmanager
def queue_client(table: Cluster) -> Iterator[Client]:
    try:
        import dask_jobqueue
    except ImportError:
        raise SweepError(
            "[cluster] needs dask-jobqueue. Install robust-sweep with its [cluster] extra."
        ) from None
    # Whoever reaches a scheduler can run code, and others share the network: hence TLS by default.
    options: dict[str, Any] = {"processes": table.cores, "security": True, "shared_temp_directory": "."}
    options |= table.model_dump(exclude={"kind", "jobs"})
    options["security"] = options["security"] or None
    options["scheduler_options"] = {
        "dashboard_address": f"{_LOOPBACK}:0",
        **options.get("scheduler_options", {}),
    }
    with ExitStack() as stack:
        echo = logging.getLogger("tornado.application")  # repeats a queue's refusal, with a traceback
        stack.callback(echo.setLevel, echo.level)
        echo.setLevel(logging.CRITICAL)
        try:
            cluster = stack.enter_context(getattr(dask_jobqueue, f"{table.kind.upper()}Cluster")(**options))
            cluster.sync(_submit, cluster, table.jobs)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            cause = str(error).rpartition("stderr:")[2].strip()
            raise SweepError(f"[cluster]: cannot launch {table.kind} jobs: {cause}") from error
        keeper = asyncio.run_coroutine_threadsafe(
            _replace_ended(cluster, table.jobs), cluster.loop.asyncio_loop
        )
        stack.callback(keeper.cancel)
        yield stack.enter_context(Client(cluster, set_as_default=False))


async def _submit(cluster: Any, jobs: int) -> None:
    """In the cluster's own loop, so that a refusal by the queue is raised and not only logged."""
    cluster.scale(jobs=jobs)
    try:
        await cluster
    finally:
        for job in cluster.workers.values():
            if job.job_id is None:  # else the cluster refuses to close
                job.status = Status.failed


async def _replace_ended(cluster: Any, jobs: int) -> None:
    """Dask's adaptive scaling does not notice the end of a job that has several workers."""
    working: set[str] = set()
    while True:
        await asyncio.sleep(1)
        present = {
            job for job in cluster.workers if any(f"{w}-".startswith(f"{job}-") for w in cluster.observed)
        }
        refused = {name for name, job in cluster.workers.items() if job.job_id is None}
        ended, working = working - present | refused, present
        if ended:
            await asyncio.sleep(60 * bool(refused))
            with suppress(OSError, RuntimeError):  # the queue may be busy
                for name in ended:
                    cluster.worker_spec.pop(name, None)
                await cluster
                await _submit(cluster, jobs)


def queue_memory(table: Cluster) -> float:
    """Bytes for one worker."""
    try:
        return parse_bytes(table.memory) / int(getattr(table, "processes", table.cores))
    except ValueError as error:
        raise SweepError(f"cluster.memory: {error}") from error


def client_memory(client: Client) -> float:
    """Bytes for the smallest worker that has joined."""
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return min((worker["memory_limit"] or math.inf for worker in workers), default=math.inf)
