"""The one writer. It buffers results and commits them from its own thread every few seconds."""

import threading
import time
from collections.abc import Callable, Sequence
from types import TracebackType

import numpy as np

from sweep.engine.grid.cells import Ints
from sweep.engine.grid.outcomes import Outcome, Results
from sweep.engine.grid.variables import Columns, put
from sweep.engine.store.chunks import Table
from sweep.engine.store.cubes import Contents
from sweep.engine.store.updating import Target, commit
from sweep.status import DONE

COMMIT_SECONDS = 2.0
BUFFER_BYTES = 12 * 2**20
MOST_ERRORS = 100  # kinds of failure kept for each cube


class Writer:
    def __init__(
        self, contents: Contents, targets: Sequence[Target], confirm_lock: Callable[[], None]
    ) -> None:
        self._contents, self._confirm_lock = contents, confirm_lock
        self._targets = {target.wanted.algorithm: target for target in targets}
        self._buffer: list[Outcome] = []
        self._bytes = 0
        self._closing = False
        self._failure: BaseException | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._keep_committing, name="sweep-writer")

    def __enter__(self) -> "Writer":
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        try:
            self._thread.join()
        finally:  # also after an interrupt, the lock must outlast the last commit
            self._thread.join()
        if self._failure and self._failure is not error:
            raise self._failure

    def add(self, outcome: Outcome) -> None:
        """Waits while the buffer is full, so that a slow disk holds back the workers."""
        with self._changed:
            self._changed.wait_for(lambda: self._bytes < BUFFER_BYTES or self._failure)
            if self._failure:
                raise self._failure
            self._buffer.append(outcome)
            self._bytes += outcome.n_bytes
            self._changed.notify_all()

    def _keep_committing(self) -> None:
        pause, closing = COMMIT_SECONDS, False
        try:
            while not closing:
                with self._changed:
                    self._changed.wait_for(lambda: self._closing or self._bytes >= BUFFER_BYTES, pause)
                    outcomes, self._buffer, self._bytes, closing = self._buffer, [], 0, self._closing
                    self._changed.notify_all()
                began = time.monotonic()
                if outcomes:
                    self._commit(outcomes)
                pause = COMMIT_SECONDS * min(max(1, 5 * (time.monotonic() - began)), 4)
        except BaseException as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def _commit(self, outcomes: list[Outcome]) -> None:
        self._confirm_lock()
        self._record_errors(outcomes)
        previews = {sample: row for outcome in outcomes for sample, row in outcome.previews.items()}
        for name, target in self._targets.items():
            if parts := [outcome.results[name] for outcome in outcomes if name in outcome.results]:
                results = Results.joined(parts)
                _write_previews(target, {s: previews[s] for s in previews if s in results.samples})
                fits, cells = target.placement.cells(results.samples, results.settings)
                is_open = target.status[cells] != DONE
                fits, cells = fits[is_open], cells[is_open]
                table = target.cube.cells
                for chunk, which, rows in table.by_chunk(cells):
                    is_new = not target.status[table.span(chunk)].any()
                    columns = table.blank() if is_new else table.read(chunk)
                    _update(table, chunk, columns, rows, results.columns, fits[which])
                    target.status[cells[which]] = columns["status"][rows]

    def _record_errors(self, outcomes: list[Outcome]) -> None:
        changed = None
        for outcome in outcomes:
            for (name, key), example in outcome.errors.items():
                cube = self._targets[name].cube
                if str(key) not in cube.errors and len(cube.errors) < MOST_ERRORS:
                    cube.errors[str(key)] = example
                    changed = cube
        if changed:
            commit(changed.folder, self._contents)


def _write_previews(target: Target, previews: dict[int, Columns]) -> None:
    table = target.cube.previews
    if table and previews:
        entries, samples = target.placement.samples.copies(np.array(list(previews)))
        joined = Results.joined_columns(list(previews.values()))
        for chunk, which, rows in table.by_chunk(samples // len(table.layout.axes["repeat"])):
            _update(table, chunk, table.read(chunk), rows, joined, entries[which])


def _update(table: Table, chunk: int, columns: Columns, rows: Ints, new: Columns, sources: Ints) -> None:
    for name, values in new.items():
        put(columns[name], rows, values[sources])
    table.write(chunk, columns)
