"""Computing a few stored cells again, to catch what fingerprints cannot: opened files, upgraded libraries."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.engine.config.values import describe
from sweep.engine.grid.backlog import Backlog, scattered
from sweep.engine.grid.growth import Change, outdated_measures
from sweep.engine.grid.layout import UNKNOWN
from sweep.engine.grid.outcomes import Results
from sweep.engine.grid.outputs import Columns, Outputs
from sweep.engine.grid.placement import Ints
from sweep.engine.grid.study import Study
from sweep.engine.run.workers import Compute
from sweep.engine.store.inspection import is_done
from sweep.engine.store.regridding import find_in
from sweep.engine.store.updating import Target
from sweep.status import DONE

N_CANDIDATES, MOST_CELLS = 24, 6
CHEAP_SECONDS = 0.2
MOST_SECONDS = 60.0  # no cell of a cube is cheap if the cheapest took this long
# Without a fingerprint to compare, this check is all there is.
UNKNOWN_CODE_CELLS, UNKNOWN_CODE_SECONDS = 200, 10.0
# More calls tell a change from a function that is random. One that is mostly 0 takes many to show it.
FEWEST_CALLS, MOST_CALLS, CALLS_SECONDS = 3, 100, 3.0
# Relative. A store that does not say what computed it may come from a CPU on which iterations stop elsewhere.
TOLERANCE, TOLERANCE_FOR_ANY_CPU = 1e-6, 1e-3


@dataclass(frozen=True)
class _Witness:
    """A stored cell."""

    algorithm: str
    values: Columns  # one row
    outputs: Outputs
    cpus: set[str]


def worth_checking(study: Study, targets: Sequence[Target], growing: Sequence[Target]) -> Sequence[Target]:
    """The cubes that gain cells. All share their samples, so if a user's code makes those, all the cubes."""
    makers = (function for key, function in study.functions.items() if study.layouts[0].makes_sample(key))
    is_fixed = all(each.built_in or each.fingerprint.startswith("data ") for each in makers)
    return growing if is_fixed else targets


def find_changes(study: Study, targets: Sequence[Target], compute: Compute) -> dict[str, list[Change]]:
    """By cube, how cells differ now from what the store holds."""
    witnesses = {cell: each for target in targets for cell, each in _witnesses(study, target)}
    first = _computed(study, compute, witnesses, anew=False)
    suspects = [(cell, name) for cell, now in first.items() for name in _differences(witnesses[cell], now)]
    own_calls = {
        cell: _Witness(now.algorithm, now.columns, now.outputs, witnesses[cell].cpus - {UNKNOWN})
        for cell, now in first.items()
    }
    changes: dict[str, list[Change]] = {}
    for cell, name in _repeatable(study, compute, own_calls, suspects):
        cube, at = witnesses[cell].algorithm, describe(study.locate(cell)[1])
        words = f"{cube} now gives another {name} than the store holds, at {at}"
        cause = "perhaps its code, a file that it reads or a library that it calls has changed"
        changes.setdefault(cube, [Change(f"{words}; {cause}", is_code=True)])
    return changes


def _repeatable(
    study: Study, compute: Compute, own_calls: dict[int, _Witness], suspects: list[tuple[int, str]]
) -> list[tuple[int, str]]:
    """Those of the cells and variables whose function gives the same each time that it is called."""
    ends = time.monotonic() + CALLS_SECONDS
    for call in range(MOST_CALLS):
        if not suspects or (call >= FEWEST_CALLS and time.monotonic() > ends):
            break
        cubes = {own_calls[cell].algorithm for cell, _ in suspects}
        again = {cell: each for cell, each in own_calls.items() if each.algorithm in cubes}
        erratic = {
            (now.algorithm, _metric_of(again[cell], name))
            for cell, now in _computed(study, compute, again, anew=call == 0).items()
            for name in _differences(again[cell], now)
        }
        suspects = [
            (cell, name)
            for cell, name in suspects
            if (own_calls[cell].algorithm, None) not in erratic
            and (own_calls[cell].algorithm, _metric_of(own_calls[cell], name)) not in erratic
        ]
    return suspects


def _witnesses(study: Study, target: Target) -> Iterator[tuple[int, _Witness]]:
    """A few cheap cells of the config that are done, by their numbers in the study."""
    if target.old is None or len({*target.old.cube.cpus} - {UNKNOWN}) > 1:
        return
    cube, placement, measures = target.old.cube, target.placement, target.wanted.measures
    nodes = [node for key, node in cube.layout.nodes.items() if key in target.wanted.nodes.keys() - measures]
    is_unknown = any(node.fingerprint == UNKNOWN for node in nodes)
    done = placement.fits_with(is_done(target.status))
    candidates = scattered(done, UNKNOWN_CODE_CELLS if is_unknown else N_CANDIDATES)
    samples, settings = np.divmod(candidates, target.wanted.n_settings)
    fits, cells = placement.cells(samples, settings)
    is_stored = is_done(target.status[cells])
    fits, first = np.unique(fits[is_stored], return_index=True)
    _, positions = find_in(cube.cells, target.cube.cells, cells[is_stored][first])
    seconds = cube.cells.read_cells(positions, ["seconds"])["seconds"]
    chosen = _as_many_as_time_allows(seconds) if is_unknown else _cheap(seconds)
    made_by = {name: cube.layout.outputs.variables[name].measure for name in cube.cells.names}
    current = {"", *measures} - {*outdated_measures(cube.layout, measures)}
    stored = cube.cells.read_cells(positions[chosen], [name for name in made_by if made_by[name] in current])
    numbers = samples * study.width + study.first_column_of(cube.name) + settings
    for row, cell in enumerate(numbers[fits[chosen]].tolist()):
        lacking = cube.layout.unfilled if "metric_error" in stored and stored["metric_error"][row] else ()
        values = {name: stored[name][row : row + 1] for name in stored if made_by[name] not in lacking}
        yield cell, _Witness(cube.name, values, cube.layout.outputs, set(cube.cpus))


def _cheap(seconds: NDArray[Any]) -> Ints:
    """The first few that are cheap, since they come from all over the grid; or else the cheapest."""
    cheap = np.flatnonzero(seconds <= CHEAP_SECONDS)[:MOST_CELLS]
    if len(cheap) or not (seconds < MOST_SECONDS).any():
        return cheap
    return np.array([seconds.argmin()])


def _as_many_as_time_allows(seconds: NDArray[Any]) -> Ints:
    """The cheapest first, and that one whatever it costs."""
    order = np.argsort(seconds, kind="stable")
    return order[: max(1, np.count_nonzero(np.cumsum(seconds[order]) <= UNKNOWN_CODE_SECONDS))]


def _computed(
    study: Study, compute: Compute, witnesses: dict[int, _Witness], *, anew: bool
) -> dict[int, Results]:
    """One row for each cell, but for those computed on another kind of CPU than the stored ones."""
    if not witnesses:
        return {}
    wanted = np.zeros(max(witnesses) + 1, dtype=bool)
    wanted[list(witnesses)] = True
    found = {}
    with closing(compute(study, Backlog(wanted), anew)) as outcomes:
        for outcome in outcomes:
            for each in outcome.results:
                cells = each.samples * study.width + study.first_column_of(each.algorithm) + each.settings
                for row, cell in enumerate(cells.tolist()):
                    if witnesses[cell].cpus - {UNKNOWN} <= {outcome.cpu}:
                        columns = {name: column[row : row + 1] for name, column in each.columns.items()}
                        found[cell] = Results(
                            each.algorithm, each.samples, each.settings, columns, each.outputs
                        )
    return found


def _differences(witness: _Witness, now: Results) -> list[str]:
    """The variables that differ beyond rounding. A cell that fails now shows nothing."""
    if now.columns["status"][0] != DONE:
        return []
    outputs = witness.outputs.merged(now.outputs)
    differing, tolerance = [], TOLERANCE_FOR_ANY_CPU if UNKNOWN in witness.cpus else TOLERANCE
    for name in (name for name in witness.values if name in now.columns):
        variable = outputs.variables[name]
        # Rounding can move the step at which an iteration stops, so counts of steps are not compared.
        if name == "seconds" or variable.preview or np.dtype(variable.dtype).kind != "f":
            continue
        before, after = (outputs.blank([name], 1)[name] for _ in range(2))
        outputs.put(name, before, [0], witness.values[name], witness.outputs)
        outputs.put(name, after, [0], now.columns[name], now.outputs)
        if variable.measure:  # it may have raised, or have been cut to a cube of another size, then or now
            in_both = ~(np.isnan(before) | np.isnan(after))
            before, after = before[in_both], after[in_both]
        scale = np.abs(before[np.isfinite(before)]).max(initial=0)
        if not np.allclose(before, after, rtol=0, atol=tolerance * scale + 1e-12, equal_nan=True):
            differing.append(name)
    return differing


def _metric_of(witness: _Witness, name: str) -> str | None:
    """The user's metric that makes a variable. The others follow from the cube's own function."""
    measure = witness.outputs.variables[name].measure
    return measure if measure.startswith("metric.") else None
