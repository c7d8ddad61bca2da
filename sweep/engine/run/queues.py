"""Workers from a job queue. Jobs that end are replaced, until several in a row die before they join."""

import asyncio
import logging
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
from dask.utils import parse_bytes
from distributed import Client, Status

from sweep.engine.config.reading import Cluster
from sweep.errors import SweepError

MOST_EARLY_DEATHS = 3
LOG_LINES = 20
_LIST_JOBS = {
    "slurm": ["squeue", "--me", "-h", "-o", "%i"],
    "pbs": ["qstat"],
    "sge": ["qstat"],
    "lsf": ["bjobs"],
}


@contextmanager
def queue_client(table: Cluster, tell: Callable[[str], None]) -> Iterator[tuple[Client, Callable[[], None]]]:
    """A client, and a check that raises once the queue's jobs have been given up."""
    try:
        import dask_jobqueue
    except ImportError:
        raise SweepError(
            "[cluster] needs dask-jobqueue. Install robust-sweep with its [cluster] extra."
        ) from None
    with ExitStack() as stack:
        echo = logging.getLogger("tornado.application")  # repeats a queue's refusal, with a traceback
        stack.callback(echo.setLevel, echo.level)
        echo.setLevel(logging.CRITICAL)
        try:
            options = cluster_options(table, stack)
            cluster = stack.enter_context(getattr(dask_jobqueue, f"{table.kind.upper()}Cluster")(**options))
            stack.callback(_mark_closing, cluster)
            cluster.sync(_submit, cluster, table.jobs)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            cause = str(error).rpartition("stderr:")[2].strip()
            raise SweepError(f"[cluster]: cannot launch {table.kind} jobs: {cause}") from error
        keeping = _replace_ended(cluster, table, tell)
        keeper = asyncio.run_coroutine_threadsafe(keeping, cluster.loop.asyncio_loop)
        stack.callback(keeper.cancel)
        client = stack.enter_context(Client(cluster, set_as_default=False))
        yield client, lambda: keeper.result() if keeper.done() else None


def worker_memory(table: Cluster) -> float:
    try:
        return parse_bytes(table.memory) / int(getattr(table, "processes", table.cores))
    except ValueError as error:
        raise SweepError(f"cluster.memory: {error}") from error


def _setting(table: Cluster, name: str) -> Any:
    """From [cluster], or else from the site's jobqueue.yaml."""
    section = getattr(table, "config_name", table.kind)
    return getattr(table, name, None) or dask.config.get(f"jobqueue.{section}.{name}", None)


def cluster_options(table: Cluster, stack: ExitStack) -> dict[str, Any]:
    # Whoever reaches a scheduler can run code, and others share the network: hence TLS by default.
    options: dict[str, Any] = {"processes": table.cores, "security": True}
    options |= table.model_dump(exclude={"kind", "jobs"})
    options["security"] = options["security"] or None
    sites = (
        dask.config.get(f"jobqueue.{options.get('config_name', table.kind)}.scheduler-options", None) or {}
    )
    options["scheduler_options"] = (
        {"dashboard_address": "127.0.0.1:0"} | sites | options.get("scheduler_options", {})
    )
    if options["security"]:
        shared = Path(os.path.expandvars(_setting(table, "shared_temp_directory") or ".")).expanduser()
        keys = tempfile.TemporaryDirectory(prefix=".sweep-keys-", dir=shared.absolute())
        options["shared_temp_directory"] = stack.enter_context(keys)
    return options


async def _submit(cluster: Any, jobs: int) -> None:
    """In the cluster's own loop, so that a refusal by the queue is raised and not only logged."""
    cluster.scale(jobs=jobs)
    try:
        await cluster
    finally:
        for job in cluster.workers.values():
            if job.job_id is None:
                job.status = Status.failed


def _mark_closing(cluster: Any) -> None:
    """A cluster refuses to close while a job counts as running, which dask-jobqueue never takes back."""
    for job in list(cluster.workers.values()):
        job.status = Status.closing


async def _replace_ended(cluster: Any, table: Cluster, tell: Callable[[str], None]) -> None:
    """Dask's adaptive scaling notices neither the end of a job with several workers, nor an early death."""
    working: set[str] = set()
    n_deaths, seconds, next_listing = 0, 0, 3
    while True:
        await asyncio.sleep(1)
        seconds += 1
        jobs = {name: job.job_id for name, job in cluster.workers.items()}
        present = {name for name in jobs if any(f"{w}-".startswith(f"{name}-") for w in cluster.observed)}
        refused = {name for name, job_id in jobs.items() if job_id is None}
        ended = working - present | refused
        if present - working:
            n_deaths = 0
        working = present
        awaited = {name: jobs[name] for name in jobs.keys() - present - ended}
        if awaited and seconds >= next_listing:
            next_listing = seconds + min(3 + seconds // 20, 60)  # a queue must not be asked too often
            listed = await asyncio.to_thread(_jobs_in_queue, table.kind)
            for name, job_id in awaited.items():
                if listed is not None and job_id not in listed:
                    tell(f"Job {job_id} ended before its workers joined.")
                    ended.add(name)
                    n_deaths += 1
                    if n_deaths >= MOST_EARLY_DEATHS * table.jobs and not present:
                        raise _given_up(table, job_id, n_deaths)
        if ended:
            if refused:
                await asyncio.sleep(60)
            with suppress(OSError, RuntimeError):  # the queue may be busy
                for name in ended:
                    cluster.worker_spec.pop(name, None)
                await cluster
                await _submit(cluster, table.jobs)


def _jobs_in_queue(kind: str) -> set[str] | None:
    """None if the queue does not say."""
    try:
        listing = subprocess.run(_LIST_JOBS[kind], capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return set(re.findall(r"^\s*(\d+)", listing.stdout, re.M))


def _given_up(table: Cluster, job_id: str, n_deaths: int) -> SweepError:
    folder = Path(_setting(table, "log_directory") or ".")
    logs = [
        path for path in sorted(folder.glob(f"*{job_id}*")) if re.search(rf"(?<!\d){job_id}(\.|$)", path.name)
    ]
    shown = [
        "\n".join([f"{path}:", *path.read_text(errors="replace").splitlines()[-LOG_LINES:]])
        for path in logs
        if path.is_file()
    ]
    told = "\n\n".join(shown) or f"No log of job {job_id} is in {folder.absolute()}."
    return SweepError(f"[cluster]: {n_deaths} jobs in a row ended before their workers joined.\n\n{told}")
