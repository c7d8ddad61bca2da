"""Putting results into their cubes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from sweep.engine.grid.outcomes import Outcome, Results
from sweep.engine.grid.outputs import Columns, Outputs
from sweep.engine.grid.placement import Ints, flat
from sweep.engine.store import switching
from sweep.engine.store.arrays import ArraySet
from sweep.engine.store.contents import Contents
from sweep.engine.store.cubes import new_cube
from sweep.engine.store.inspection import MEASURE_FAILED, UNMEASURED, is_done
from sweep.engine.store.regridding import copy_results
from sweep.engine.store.updating import Target
from sweep.errors import SweepError
from sweep.status import DONE

MOST_ERRORS = 100  # kinds of failure kept for each cube
MOST_CELL_BYTES = 256 * 2**20

# Some of a batch's results, with the positions that they go to and the row of theirs that each gets.
Placed = tuple[Results, Ints, Ints]


class Committer:
    def __init__(
        self,
        contents: Contents,
        targets: Sequence[Target],
        confirm_lock: Callable[[], None],
        tell: Callable[[str], None],
    ) -> None:
        self._contents, self._confirm_lock, self._tell = contents, confirm_lock, tell
        self._targets = {target.cube.name: target for target in targets}

    def __call__(self, outcomes: list[Outcome]) -> None:
        self._confirm_lock()
        by_cube: dict[str, list[Results]] = defaultdict(list)
        for results in (results for outcome in outcomes for results in outcome.results):
            by_cube[results.algorithm].append(results)
        has_news = self._note_errors_and_cpus(outcomes)
        if self._make_room_for(by_cube) or has_news:
            cubes = self._contents.cubes | {name: target.cube for name, target in self._targets.items()}
            folder = next(iter(cubes.values())).folder
            self._contents = switching.switch(
                folder, self._contents, replace(self._contents, cubes=cubes), self._tell
            )
        for name, parts in by_cube.items():
            target = self._targets[name]
            placed = [(each, *target.placement.cells(each.samples, each.settings)[::-1]) for each in parts]
            for arrays in target.cube.previews.values():
                _write_previews(arrays, placed)
            _write_cells(target, placed)

    def _note_errors_and_cpus(self, outcomes: list[Outcome]) -> bool:
        has_news = False
        for outcome in outcomes:
            for (name, key), example in outcome.errors.items():
                errors = self._targets[name].cube.errors
                if str(key) not in errors and len(errors) < MOST_ERRORS:
                    errors[str(key)], has_news = example, True
            for cube in (self._targets[results.algorithm].cube for results in outcome.results):
                if outcome.cpu and outcome.cpu not in cube.cpus:
                    cube.cpus.append(outcome.cpu)
                    has_news = True
        return has_news

    def _make_room_for(self, by_cube: dict[str, list[Results]]) -> bool:
        """What a function returns is known only once it has run, so a cube may have to gain outputs."""
        returned = {
            name: reduce(Outputs.merged, (each.outputs for each in parts)) for name, parts in by_cube.items()
        }
        # A user's metric gets its variables in every cube, also in one whose fits all fail.
        of_metrics = {
            name: variable
            for outputs in returned.values()
            for name, variable in outputs.variables.items()
            if variable.measure and not variable.dims
        }
        has_grown = False
        for name, target in self._targets.items():
            old, layout = target.cube, target.cube.layout
            shared = Outputs({n: v for n, v in of_metrics.items() if v.measure in target.wanted.measures})
            outputs = layout.outputs.merged(shared).merged(returned.get(name, Outputs()))
            # A variable keeps its first description, unless the metric that made it has left the config.
            makers = {"", *target.wanted.measures}
            settled = {n: v for n, v in layout.outputs.variables.items() if v.measure in makers}
            outputs = replace(outputs, variables=outputs.variables | settled)
            if outputs == layout.outputs:
                continue
            if outputs.row_bytes(outputs.variables) > MOST_CELL_BYTES:
                raise SweepError(
                    f"A cell of {name} would hold over {MOST_CELL_BYTES >> 20} MB: {outputs.sizes}."
                )
            grown = new_cube(old.folder, replace(layout, outputs=outputs), old.generation + 1)
            switching.refuse_to_spoil(self._contents, grown)
            target.cube = replace(grown, errors=old.errors, cpus=old.cpus)
            switching.make_room(target.cube)
            copy_results(old, target.status, target.cube, set(layout.outputs.variables))
            has_grown = True
        return has_grown


def _write_cells(target: Target, placed: list[Placed]) -> None:
    arrays, status = target.cube.cells, target.status
    for chunk, parts in _by_chunk(arrays, placed).items():
        states = status[arrays.span(chunk)]
        columns = arrays.read(chunk) if states.any() else arrays.blank(chunk)
        after = states.copy()
        for results, rows, sources in parts:
            is_new, lacks_measures = ~is_done(after[rows]), after[rows] >= UNMEASURED
            _put(arrays, columns, arrays.names, results, rows[is_new], sources[is_new])
            if lacks_measures.any():
                _fill_in(target, columns, results, rows[lacks_measures], sources[lacks_measures])
            after[rows] = columns["status"][rows]
            if "metric_error" in columns:
                after[rows[columns["metric_error"][rows] > 0]] = MEASURE_FAILED
        arrays.write(chunk, columns)
        states[:] = after


def _fill_in(target: Target, columns: Columns, results: Results, rows: Ints, sources: Ints) -> None:
    """A done cell that was fitted again gains the measures that it lacked, and nothing else changes."""
    arrays, is_fitted = target.cube.cells, results.columns["status"][sources] == DONE
    if not is_fitted.all():
        columns["metric_error"][rows[~is_fitted]] = results.columns["error"][sources[~is_fitted]]
    rows, sources = rows[is_fitted], sources[is_fitted]
    _put(arrays, columns, ["metric_error"], results, rows, sources)
    for name in arrays.names:
        variable = arrays.layout.outputs.variables[name]
        if variable.measure not in target.wanted.measures:
            continue
        if variable.measure in arrays.layout.unfilled:
            _put(arrays, columns, [name], results, rows, sources)
        elif not variable.dims:  # it may have raised the last time, and that error has just been cleared
            is_blank = np.isnan(columns[name][rows])
            _put(arrays, columns, [name], results, rows[is_blank], sources[is_blank])


def _write_previews(arrays: ArraySet, placed: list[Placed]) -> None:
    layout, moved = arrays.layout, []
    for results, cells, sources in placed:
        if results.columns.keys() & set(arrays.names):
            index = dict(zip(layout.dims, np.unravel_index(cells, layout.shape(layout.dims)), strict=True))
            moved.append((results, flat(layout, arrays.dims, index), sources))
    for chunk, parts in _by_chunk(arrays, moved).items():
        columns = arrays.read(chunk)
        for results, rows, sources in parts:
            names = [name for name in arrays.names if name in results.columns]
            _put(arrays, columns, names, results, rows, sources)
        arrays.write(chunk, columns)


def _by_chunk(arrays: ArraySet, placed: list[Placed]) -> dict[int, list[Placed]]:
    """The same, with each position as a row of its chunk."""
    found: dict[int, list[Placed]] = defaultdict(list)
    for results, positions, sources in placed:
        for chunk, which, rows in arrays.by_chunk(positions):
            found[chunk].append((results, rows, sources[which]))
    return found


def _put(
    arrays: ArraySet, columns: Columns, names: list[str], results: Results, rows: Ints, sources: Ints
) -> None:
    """An output that the results lack, or have only in part, is blank."""
    outputs = arrays.layout.outputs
    for name in names:
        values = results.columns.get(name)
        if values is None or values.shape[1:] != columns[name].shape[1:]:
            columns[name][rows] = outputs.variables[name].fill
        if values is not None:
            outputs.put(name, columns[name], rows, values[sources], results.outputs)
