"""Computing a few stored cells again, to catch what fingerprints cannot: opened files, upgraded libraries."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.engine.config.values import describe
from sweep.engine.grid.backlog import Backlog, scattered
from sweep.engine.grid.growth import Change, outdated_measures
from sweep.engine.grid.outcomes import Results
from sweep.engine.grid.outputs import Columns, Outputs
from sweep.engine.grid.placement import Ints
from sweep.engine.grid.study import Study
from sweep.engine.run.workers import Compute
from sweep.engine.store.inspection import UNMEASURED, is_done
from sweep.engine.store.regridding import find_in
from sweep.engine.store.updating import Target
from sweep.status import DONE

N_CANDIDATES, MOST_CELLS = 24, 6
CHEAP_SECONDS = 0.2
MOST_SECONDS = 60.0  # no cell of a cube is cheap if the cheapest took this long
N_MORE_CALLS = 3  # to tell a change from a function that never repeats itself
# Relative. A store that does not say what computed it may come from a CPU on which iterations stop elsewhere.
TOLERANCE, TOLERANCE_FOR_ANY_CPU = 1e-6, 1e-3


@dataclass(frozen=True)
class _Witness:
    """A stored cell."""

    algorithm: str
    values: Columns  # one row
    outputs: Outputs
    cpus: list[str]


def find_changes(study: Study, targets: Sequence[Target], compute: Compute) -> dict[str, list[Change]]:
    """By cube, how cells differ now from what the store holds."""
    witnesses = {cell: each for target in targets for cell, each in _witnesses(study, target)}
    first = _computed(study, compute, witnesses, anew=False)
    suspects = {cell: _differences(witnesses[cell], results) for cell, results in first.items()}
    cubes = {witnesses[cell].algorithm for cell, names in suspects.items() if names}
    again = {cell: witnesses[cell] for cell in first if witnesses[cell].algorithm in cubes}
    erratic: set[tuple[str, str]] = set()  # by cube and measure; "" stands for the function itself
    for call in range(N_MORE_CALLS):
        for cell, results in _computed(study, compute, again, anew=call == 0).items():
            witness = _Witness(results.algorithm, first[cell].columns, first[cell].outputs, ["this one"])
            erratic |= {(witness.algorithm, _maker(witness, name)) for name in _differences(witness, results)}
    changes: dict[str, list[Change]] = {}
    for cell, names in suspects.items():
        witness, cube = witnesses[cell], witnesses[cell].algorithm
        names = [name for name in names if not {(cube, ""), (cube, _maker(witness, name))} & erratic]
        if names and cube not in changes:
            at = describe(study.locate(cell)[1])
            words = f"{cube} now gives another {names[0]} than the store holds, at {at}"
            cause = "perhaps a file that it reads or a library that it calls has changed"
            changes[cube] = [Change(f"{words}; {cause}", is_code=True)]
    return changes


def _witnesses(study: Study, target: Target) -> Iterator[tuple[int, _Witness]]:
    """A few cheap cells of the config that are done, by their numbers in the study."""
    if target.old is None or len(target.old.cube.cpus) > 1:
        return
    cube, placement = target.old.cube, target.placement
    done = placement.fits_with(is_done(target.status))
    samples, settings = np.divmod(scattered(done, N_CANDIDATES), target.wanted.n_settings)
    fits, cells = placement.cells(samples, settings)
    is_stored = is_done(target.status[cells])
    fits, first = np.unique(fits[is_stored], return_index=True)
    _, positions = find_in(cube.cells, target.cube.cells, cells[is_stored][first])
    chosen = _cheap(cube.cells.read_cells(positions, ["seconds"])["seconds"])
    measures = {name: cube.layout.outputs.variables[name].measure for name in cube.cells.names}
    outdated = {*outdated_measures(cube.layout, target.wanted.measures)}
    if (target.old.found.status == UNMEASURED).any():
        outdated.update(cube.layout.unfilled)
    stored = cube.cells.read_cells(positions[chosen], [n for n in measures if measures[n] not in outdated])
    numbers = samples * study.width + study.first_column_of(cube.name) + settings
    for row, cell in enumerate(numbers[fits[chosen]].tolist()):
        values = {name: column[row : row + 1] for name, column in stored.items()}
        yield cell, _Witness(cube.name, values, cube.layout.outputs, cube.cpus)


def _cheap(seconds: NDArray[Any]) -> Ints:
    """The first few that are cheap, since they come from all over the grid; or else the cheapest."""
    cheap = np.flatnonzero(seconds <= CHEAP_SECONDS)[:MOST_CELLS]
    if len(cheap) or not (seconds < MOST_SECONDS).any():
        return cheap
    return np.array([seconds.argmin()])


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
                    if witnesses[cell].cpus in ([], [outcome.cpu]):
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
    differing, tolerance = [], TOLERANCE if witness.cpus else TOLERANCE_FOR_ANY_CPU
    for name in (name for name in witness.values if name in now.columns):
        variable = outputs.variables[name]
        # Rounding can move the step at which an iteration stops, so counts of steps are not compared.
        if name == "seconds" or variable.preview or np.dtype(variable.dtype).kind != "f":
            continue
        before, after = (outputs.blank([name], 1)[name] for _ in range(2))
        outputs.put(name, before, [0], witness.values[name], witness.outputs)
        outputs.put(name, after, [0], now.columns[name], now.outputs)
        if variable.measure and (np.isnan(before).all() or np.isnan(after).all()):  # it raised, then or now
            continue
        scale = np.abs(before[np.isfinite(before)]).max(initial=0)
        if not np.allclose(before, after, rtol=0, atol=tolerance * scale + 1e-12, equal_nan=True):
            differing.append(name)
    return differing


def _maker(witness: _Witness, name: str) -> str:
    measure = witness.outputs.variables[name].measure
    return measure if measure.startswith("metric.") else ""
