"""Running a sweep: config, plan, workers, writer. Whatever a store already holds is not computed again."""

import json
import os
import platform
import signal
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from sweep.config.fingerprints import digest, recorded
from sweep.config.reading import Config, Source, read_config
from sweep.config.values import describe
from sweep.errors import EverythingFailed, SweepError
from sweep.execution.workers import Compute, Where, open_workers
from sweep.plan.backlog import Backlog
from sweep.plan.layout import to_json
from sweep.plan.resolving import precision, repeat_counts, resolve
from sweep.plan.study import Study
from sweep.plan.variables import DONE, FAILED
from sweep.progress import Progress, counted
from sweep.store.cubes import read_contents
from sweep.store.folders import Folder, LocalFolder, Location, open_folder
from sweep.store.locking import locked
from sweep.store.updating import Target, apply, compare
from sweep.store.writing import Writer

if TYPE_CHECKING:
    import xarray as xr

SMALL_STORE_BYTES = 64 * 2**20
_LIBRARIES = ("robust-sweep", "numpy", "scipy", "numba", "dask", "distributed", "xarray", "zarr")
# If this many fits fail and none succeeds, so many more are tried all over the grid before giving up.
_SURVEY_AFTER, _SURVEY_SIZE = 8, 200


@dataclass(frozen=True)
class Tally:
    """Of the distinct fits that a config asks for."""

    folder: Folder
    n_fits: int
    n_computed: int
    n_failed: int
    state: str  # a digest of all the cells' statuses


def run(
    config: Source,
    store: Location | None = None,
    client: Any = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    retry_failed: bool = False,
    recompute: str | Collection[str] = (),
    progress: bool = True,
) -> "xr.DataTree":
    """Compute what ``store`` lacks, and return all its cubes.

    config: a TOML file, a shipped config's name, or the same structure as a dict.
    store: a path or URL. By default ``runs/<config name>.zarr``; a dict is named by a digest of its content.
    client: any Dask client. Without it or ``scheduler``, ``workers`` processes run on this machine.
    recompute: algorithms whose stored results are discarded first.
    """
    from sweep.store.reading import load

    names = [recompute] if isinstance(recompute, str) else recompute
    shown = Progress(progress)
    tally = execute(read_config(config), store, Where(client, scheduler, workers), retry_failed, names, shown)
    if tally.n_failed:
        shown.tell(f"{counted(tally.n_failed, 'fit')} failed. `sweep status {tally.folder}` shows why.")
    cubes = load(tally.folder.location)
    return (
        cubes.load() if cubes.nbytes < SMALL_STORE_BYTES else cubes
    )  # in memory, it outlasts the store's growth


def store_of(config: Config, study: Study, store: Location | None) -> Folder:
    name = config.name or f"sweep-{digest([to_json(layout) for layout in study.layouts])[:8]}"
    return open_folder(f"runs/{name}.zarr" if store is None else store)


def execute(
    config: Config,
    store: Location | None,
    where: Where,
    retry_failed: bool,
    recompute: Collection[str],
    progress: Progress,
) -> Tally:
    whole = resolve(config)
    folder, goal = store_of(config, whole, store), precision(config)
    where = replace(where, cluster=config.document.cluster)
    attributes = _attributes(config, folder)
    compute: Compute | None = None
    n_computed = n_earlier = 0
    with _terminating_gently(), _explaining_disk_errors(folder), ExitStack() as stack:

        def start_workers() -> Compute:
            n_cells = sum(layout.n_samples * layout.n_settings for layout in whole.layouts)
            return compute or stack.enter_context(
                open_workers(where, whole.largest_fit, n_cells, progress.tell)
            )

        if not read_contents(folder, must_exist=False).cubes:
            compute = start_workers()  # if that is refused, no empty store is left behind
        confirm_lock = stack.enter_context(locked(folder))
        for count in repeat_counts(config):
            study = whole.with_repeats(count)
            update = compare(folder, study.layouts, () if n_earlier else recompute)
            targets = update.targets
            for key in update.damaged:
                progress.tell(f"The chunk {key} is damaged. Its cells are computed again.")
            missing = np.hstack([target.missing(retry_failed) for target in targets])
            missing.reshape(-1, count, study.width)[:, :n_earlier] = False  # just tried
            backlog = Backlog(study, missing)
            if backlog.left:
                compute = start_workers()
            contents = apply(update, attributes)
            n_fits = sum(target.placement.n_fits for target in targets)
            if backlog.left and compute:
                stored = f"; {n_fits - backlog.left:,} more are stored already" * (n_fits > backlog.left)
                progress.tell(f"Computing {counted(backlog.left, 'fit')} into {folder}{stored}.")
                n_computed += backlog.left
                with Writer(contents, targets, confirm_lock) as writer:
                    _work_off(backlog, study, compute, writer, _has_results(targets), progress)
            if not _has_results(targets):
                raise _everything_failed(targets)
            if goal:
                worst = max(target.worst_standard_error() for target in targets)
                verdict = "within" if worst <= goal.target_se else "above"
                progress.tell(
                    f"At {count} repeats the largest standard error is {worst:.2g}, {verdict} the target."
                )
                if worst <= goal.target_se:
                    break
            n_earlier = count
    n_failed = sum(int(target.fits(FAILED).sum()) for target in targets)
    return Tally(folder, n_fits, n_computed, n_failed, digest([target.status for target in targets]))


def _work_off(
    backlog: Backlog, study: Study, compute: Compute, writer: Writer, has_results: bool, progress: Progress
) -> None:
    finished = failed = 0
    surveyed_at = None
    with progress.tracking(backlog.left) as advance, closing(compute(study, backlog)) as outcomes:
        for outcome in outcomes:
            writer.add(outcome)
            finished, failed = finished + outcome.n_fits, failed + outcome.n_failed
            advance(finished, failed)
            if has_results or failed < finished or failed < _SURVEY_AFTER:
                continue
            if surveyed_at is None:  # perhaps only the first dataset or setting is at fault
                surveyed_at = time.monotonic()
                backlog.survey(_SURVEY_SIZE)
            is_slow = failed > 3 * _SURVEY_AFTER and time.monotonic() > surveyed_at + 10
            if backlog.left and (is_slow or not backlog.is_surveying):
                return


def _has_results(targets: Sequence[Target]) -> bool:
    return any((target.status == DONE).any() for target in targets)


def _everything_failed(targets: Sequence[Target]) -> EverythingFailed:
    name, first = next((t.wanted.algorithm, error) for t in targets for error in t.cube.errors.values())
    return EverythingFailed(
        f"Every fit that was tried has failed. The first error, of {name} at {describe(first['cell'])}:\n\n"
        f"{first['traceback'].strip()}\n".lstrip()
        + f"{first['message']}\n" * (first["message"] not in first["traceback"])
        + "\nA changed config or function starts afresh. If the cause lay elsewhere, add --retry-failed."
    )


def _attributes(config: Config, folder: Folder) -> dict[str, Any]:
    content = {
        name: value for name, value in config.document if name != "cluster" and value not in (None, {})
    }
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    home = (
        os.path.relpath(config.folder, folder.path) if isinstance(folder, LocalFolder) else str(config.folder)
    )
    return {"config": json.dumps(recorded(content)), "versions": json.dumps(versions), "config_folder": home}


@contextmanager
def _terminating_gently() -> Iterator[None]:
    """SIGTERM, as from a job queue, acts like Ctrl-C: results in hand are committed first."""
    is_ours = threading.current_thread() is threading.main_thread() and not signal.getsignal(signal.SIGTERM)
    if is_ours:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def _explaining_disk_errors(folder: Folder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SweepError(
            f"Cannot write to {folder}: {error.strerror or error}. "
            "What was committed is safe. Put that right, and the same command goes on from there."
        ) from error
