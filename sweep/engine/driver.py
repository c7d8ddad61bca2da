"""Filling a store: compare it with the study, compute what it lacks, and commit as results arrive."""

import json
import os
import platform
import signal
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from sweep.engine.config.fingerprints import digest, recorded
from sweep.engine.config.reading import Config, Precision
from sweep.engine.grid.backlog import Backlog
from sweep.engine.grid.outputs import BOOKKEEPING
from sweep.engine.grid.placement import Ints, Mask
from sweep.engine.grid.study import Study
from sweep.engine.run.giving_up import FailureCount
from sweep.engine.run.workers import Compute, WorkerChoice, open_workers
from sweep.engine.store.committing import Committer
from sweep.engine.store.contents import Store
from sweep.engine.store.folders import Folder, LocalFolder
from sweep.engine.store.inspection import MEASURE_FAILED, UNMEASURED
from sweep.engine.store.locking import Confirm, locked
from sweep.engine.store.updating import Requests, Target, Update, another_experiment, apply, compare
from sweep.engine.store.writing import Writer
from sweep.engine.verifying import find_changes, worth_checking
from sweep.errors import SweepError
from sweep.progress import Progress, counted
from sweep.status import FAILED

_LIBRARIES = ("robust-sweep", "numpy", "scipy", "numba", "dask", "distributed", "xarray", "zarr")


@dataclass(frozen=True)
class Tally:
    """Of the distinct cells that a config asks for."""

    folder: Folder
    noun: str
    n_fits: int
    n_computed: int
    n_failed: int
    n_measure_failed: int
    state: str  # a digest of all the cells' statuses
    places: dict[str, dict[str, list[int]]]  # of its values, by cube, on the axes that hold others too


class InterruptedAfterDiscarding(KeyboardInterrupt):
    """Ctrl-C, when the results to recompute were gone already."""


def fill_store(
    config: Config, study: Study, store: Store, choice: WorkerChoice, requests: Requests, progress: Progress
) -> Tally:
    choice, goal = replace(choice, cluster=config.document.cluster), config.precision
    for notice in study.notices:
        progress.tell(notice)
    with _terminating_gently(), _explaining_disk_errors(store.folder), ExitStack() as stack:
        run = _Run(study, store, _attributes(config, store.folder), choice, progress, stack)
        if not store.read(must_exist=False).cubes:
            run.workers()  # if they are refused, no empty store is left behind
        confirm_lock = stack.enter_context(locked(store.folder))
        stack.callback(progress.wait_until_prepared)
        try:
            for count in config.repeat_counts:
                targets = run.fill(count, requests, confirm_lock)
                requests = replace(requests, recompute=())
                if goal and _is_precise(study, targets, goal, progress):
                    break
        except KeyboardInterrupt as interrupt:
            raise InterruptedAfterDiscarding if run.has_updated else interrupt from None
    return Tally(
        store.folder,
        "cell" if study.calls else study.noun,
        n_fits=sum(target.placement.n_fits for target in targets),
        n_computed=run.n_computed,
        n_failed=sum(int(target.fits(FAILED).sum()) for target in targets),
        n_measure_failed=sum(int(target.fits(MEASURE_FAILED).sum()) for target in targets),
        state=digest([target.status for target in targets]),
        places={target.wanted.algorithm: target.placement.narrowed() for target in targets},
    )


@dataclass
class _Run:
    """Fills a store to a number of repeats, and then perhaps to more, with one set of workers."""

    study: Study
    store: Store
    attributes: dict[str, Any]
    choice: WorkerChoice
    progress: Progress
    stack: ExitStack
    n_computed: int = 0
    has_updated: bool = False
    _repeats_tried: int = 0
    _is_verified: bool = False
    _compute: Compute | None = None

    def workers(self) -> Compute:
        if self._compute is None:
            self._compute = self.stack.enter_context(
                open_workers(self.choice, self.study, self.progress.tell)
            )
        return self._compute

    def fill(self, repeats: int, requests: Requests, confirm_lock: Confirm) -> list[Target]:
        study, tell = self.study.with_repeats(repeats), self.progress.tell
        update = compare(self.store, study.layouts, requests)
        targets = update.targets
        for notice in update.notices():
            tell(notice)
        is_empty = not any(target.has_results for target in targets)
        wanted = [target.missing(requests.retry_failed or is_empty) for target in targets]
        for cells in wanted:
            cells.reshape(-1, repeats, cells.shape[1])[:, : self._repeats_tried] = False
        growing = [target for target, cells in zip(targets, wanted, strict=True) if cells.any()]
        self._repeats_tried, missing = repeats, np.hstack(wanted)
        firsts = _first_cells_by_family(study, wanted)
        del wanted
        n_calls = study.count_calls(np.arange(len(missing)), missing.sum(axis=1)) if study.calls else None
        backlog = Backlog(missing)
        backlog.lead_with(firsts)
        if backlog.left:
            self.workers()  # before anything is discarded
            checked = worth_checking(study, targets, growing)
            self._verify(study, update, [each for each in checked if each.cube.name not in requests.accept])
        contents = apply(update, self.attributes, requests.accept, tell)
        self.has_updated = True
        if backlog.left:
            self._announce(study, targets, backlog.left, n_calls)
            failures = FailureCount(backlog, study.noun, not any(each.has_results for each in growing))
            n_called = 0
            with (
                Writer(Committer(contents, targets, confirm_lock, tell)) as writer,
                self.progress.tracking(n_calls or backlog.left, study.noun) as advance,
                closing(self.workers()(study, backlog)) as outcomes,
            ):
                self.progress.prepare_ending()
                for outcome in outcomes:
                    writer.add(outcome)
                    failures.note(outcome)
                    n_called += sum(study.count_calls(results.samples) for results in outcome.results)
                    advance(n_called, failures.n_failed)
            if is_empty and failures.n_failed == failures.n_finished:
                raise failures.everything_failed()
        return targets

    def _verify(self, study: Study, update: Update, targets: list[Target]) -> None:
        """Once in a run: later rounds of repeats add to what this one has checked or computed."""
        if not self._is_verified and (changes := find_changes(study, targets, self.workers())):
            raise another_experiment(update.store, changes, changes)
        self._is_verified = True

    def _announce(self, study: Study, targets: list[Target], n_cells: int, n_calls: int | None) -> None:
        self.n_computed += n_cells
        work = counted(n_cells, study.noun)
        if n_calls is not None:
            work = f"{counted(n_cells, 'cell')} (about {counted(n_calls, study.noun)})"
        n_stored = sum(target.placement.n_fits for target in targets) - n_cells
        stored = f"; {n_stored:,} more are stored already" if n_stored else ""
        self.progress.tell(f"Computing {work} into {self.store}{stored}.")
        if n_again := sum(int(target.fits(UNMEASURED).sum()) for target in targets):
            self.progress.tell(f"{n_again:,} of them are stored, and are fitted again only for new measures.")


def _first_cells_by_family(study: Study, missing: list[Mask]) -> list[Ints]:
    """A cell of each cube, so that on a first run the workers compile different methods.

    Functions from one package share compiled code. They get one batch, or several workers would compile it.
    """
    families = defaultdict(list)
    for layout, cells, first_column in zip(study.layouts, missing, study.first_columns, strict=False):
        if cells.any():
            function = study.functions[layout.root]
            family = function.call.__module__.rpartition(".")[0] if function.built_in else layout.algorithm
            sample, setting = divmod(int(cells.argmax()), cells.shape[1])
            families[family].append(sample * study.width + first_column + setting)
    return [np.sort(cells) for cells in families.values()]


def _is_precise(study: Study, targets: list[Target], goal: Precision, progress: Progress) -> bool:
    errors = np.concatenate(
        [np.empty(0), *(e for target in targets for e in _standard_errors(study, target))]
    )
    worst, n_unknown = np.nanmax(errors, initial=0), int(np.isnan(errors).sum())
    repeats = targets[0].wanted.n_repeats
    message = (
        f"At {repeats} repeats the largest standard error is {worst:.2g}; the target is {goal.target_se:g}."
    )
    if n_unknown:
        message += f" That leaves out {counted(n_unknown, 'mean')} whose {study.noun}s all failed."
    progress.tell(message)
    return bool(worst <= goal.target_se)


def _standard_errors(study: Study, target: Target) -> Iterator[Any]:
    """Of the means that the config asks for. Infinite with one repeat done, and NaN with none."""
    stored, placement = target.cube.layout, target.placement
    numbers = [
        n for n in stored.cell_variables if not stored.outputs.variables[n].dims and n not in BOOKKEEPING
    ]
    rows, columns = (side.stored[side.starts] for side in (placement.samples, placement.settings))
    cells = (rows[:, None] * stored.n_settings + columns).ravel()
    for name in study.precise or numbers:
        values = target.cube.cells.read_cells(cells, [name])[name]
        values = values.reshape(-1, target.wanted.n_repeats, len(columns))
        done = np.ma.masked_invalid(values)
        errors = (done.std(axis=1, ddof=1) / np.sqrt(done.count(axis=1))).filled(np.inf)
        without_a_number = np.where(np.isinf(values).any(axis=1), 0, np.nan)  # infinity is exact
        yield np.where(done.count(axis=1), errors, without_a_number).ravel()


def _attributes(config: Config, folder: Folder) -> dict[str, Any]:
    document = config.document
    content = {name: value for name, value in document if name != "cluster" and value not in (None, {})}
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    home = str(config.folder)
    if isinstance(folder, LocalFolder) and folder.path.resolve().drive == config.folder.resolve().drive:
        home = Path(os.path.relpath(config.folder.resolve(), folder.path.resolve())).as_posix()
    attributes = {
        "config": json.dumps(recorded(content)),
        "versions": json.dumps(versions),
        "config_folder": home,
    }
    return attributes | ({"score": document.score} if document.score else {})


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
