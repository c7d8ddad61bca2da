"""Running a sweep: config, plan, workers, writer. Whatever a store already holds is not computed again."""

import json
import os
import platform
import signal
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from sweep.engine.config.fingerprints import digest, recorded
from sweep.engine.config.reading import Config, Precision, Source, read_config
from sweep.engine.grid.backlog import Backlog
from sweep.engine.grid.layout import to_record
from sweep.engine.grid.patience import Patience
from sweep.engine.grid.resolving import precision, repeat_counts, resolve
from sweep.engine.grid.study import Study
from sweep.engine.run.workers import Compute, Where, open_workers
from sweep.engine.store.cubes import read_contents
from sweep.engine.store.folders import Folder, LocalFolder, Location, open_folder
from sweep.engine.store.locking import Confirm, locked
from sweep.engine.store.updating import Target, apply, compare
from sweep.engine.store.writing import Writer
from sweep.errors import SweepError
from sweep.progress import Progress, counted
from sweep.status import FAILED

if TYPE_CHECKING:
    import xarray as xr

SMALL_STORE_BYTES = 64 * 2**20
_LIBRARIES = ("robust-sweep", "numpy", "scipy", "numba", "dask", "distributed", "xarray", "zarr")


@dataclass(frozen=True)
class Tally:
    """Of the distinct fits that a config asks for."""

    folder: Folder
    n_fits: int
    n_computed: int
    n_failed: int
    state: str  # a digest of all the cells' statuses
    places: dict[str, dict[str, list[int]]]  # of its values, by cube, on the axes that hold others too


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
    names = [recompute] if isinstance(recompute, str) else recompute
    shown = Progress(progress)
    tally = execute(read_config(config), store, Where(client, scheduler, workers), retry_failed, names, shown)
    if tally.n_failed:
        shown.tell(f"{counted(tally.n_failed, 'fit')} failed. `sweep status {tally.folder}` shows why.")
    from sweep.loading import load

    cubes = load(tally.folder.location)
    # In memory, the result outlasts the store's growth.
    return cubes.load() if cubes.nbytes < SMALL_STORE_BYTES else cubes


def store_of(config: Config, study: Study, store: Location | None) -> Folder:
    if store is None:
        name = config.name or "sweep-" + digest(recorded([to_record(each) for each in study.layouts]))[:8]
        store = f"runs/{name}.zarr"
    return open_folder(store)


def execute(
    config: Config,
    store: Location | None,
    where: Where,
    retry_failed: bool,
    recompute: Collection[str],
    progress: Progress,
) -> Tally:
    study, goal = resolve(config), precision(config)
    folder = store_of(config, study, store)
    where = replace(where, cluster=config.document.cluster)
    with _terminating_gently(), _explaining_disk_errors(folder), ExitStack() as stack:
        session = _Session(study, folder, _attributes(config, folder), where, progress, stack)
        if not read_contents(folder, must_exist=False).cubes:
            session.workers()  # if they are refused, no empty store is left behind
        confirm_lock = stack.enter_context(locked(folder))
        for count in repeat_counts(config):
            targets = session.fill(count, retry_failed, recompute, confirm_lock)
            recompute = ()
            if goal and _is_precise(targets, goal, count, progress):
                break
    n_fits = sum(target.placement.n_fits for target in targets)
    n_failed = sum(int(target.fits(FAILED).sum()) for target in targets)
    state = digest([target.status for target in targets])
    places = {target.wanted.algorithm: target.placement.narrowed() for target in targets}
    return Tally(folder, n_fits, session.n_computed, n_failed, state, places)


@dataclass
class _Session:
    """Fills a store to a number of repeats, and then perhaps to more, with one set of workers."""

    study: Study
    folder: Folder
    attributes: dict[str, Any]
    where: Where
    progress: Progress
    stack: ExitStack
    n_computed: int = 0
    _repeats_tried: int = 0
    _compute: Compute | None = None

    def workers(self) -> Compute:
        if self._compute is None:
            n_cells = sum(layout.n_samples * layout.n_settings for layout in self.study.layouts)
            opening = open_workers(self.where, self.study.largest_fit, n_cells, self.progress.tell)
            self._compute = self.stack.enter_context(opening)
            import_module("sweep.engine.store.reading")  # needed at the end, and fitters are still starting
        return self._compute

    def fill(
        self, repeats: int, retry_failed: bool, recompute: Collection[str], confirm: Confirm
    ) -> list[Target]:
        study = self.study.with_repeats(repeats)
        update = compare(self.folder, study.layouts, recompute)
        targets = update.targets
        for notice in update.notices():
            self.progress.tell(notice)
        is_empty = not any(target.has_results for target in targets)
        wanted = [target.missing(retry_failed or is_empty) for target in targets]
        is_unproven = not any(t.has_results for t, fits in zip(targets, wanted, strict=True) if fits.any())
        missing = np.hstack(wanted)
        missing.reshape(-1, repeats, study.width)[:, : self._repeats_tried] = False
        backlog, self._repeats_tried = Backlog(study, missing), repeats
        compute = self.workers() if backlog.left else None  # before anything is discarded
        contents = apply(update, self.attributes)
        if compute:
            n_stored = sum(target.placement.n_fits for target in targets) - backlog.left
            stored = f"; {n_stored:,} more are stored already" * bool(n_stored)
            self.progress.tell(f"Computing {counted(backlog.left, 'fit')} into {self.folder}{stored}.")
            self.n_computed += backlog.left
            patience = Patience(backlog, is_unproven)
            with (
                Writer(contents, targets, confirm) as writer,
                self.progress.tracking(backlog.left) as advance,
                closing(compute(study, backlog)) as outcomes,
            ):
                for outcome in outcomes:
                    writer.add(outcome)
                    patience.note(outcome)
                    advance(patience.n_finished, patience.n_failed)
            if is_empty and patience.n_failed == patience.n_finished:
                raise patience.exhausted()
        return targets


def _is_precise(targets: list[Target], goal: Precision, repeats: int, progress: Progress) -> bool:
    errors = np.concatenate([target.standard_errors() for target in targets])
    worst, n_unknown = np.nanmax(errors, initial=0), int(np.isnan(errors).sum())
    progress.tell(
        f"At {repeats} repeats the largest standard error is {worst:.2g}; the target is {goal.target_se:g}."
        + f" That leaves out {counted(n_unknown, 'mean')} whose fits all failed." * bool(n_unknown)
    )
    return bool(worst <= goal.target_se)


def _attributes(config: Config, folder: Folder) -> dict[str, Any]:
    content = {
        name: value for name, value in config.document if name != "cluster" and value not in (None, {})
    }
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    home = str(config.folder)
    if isinstance(folder, LocalFolder):
        home = os.path.relpath(config.folder.resolve(), folder.path.resolve())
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
