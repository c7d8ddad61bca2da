"""Computing a batch of cells in this process, and gathering their outputs into columns."""

import contextlib
import platform
import traceback
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from sweep.engine.grid.layout import Layout
from sweep.engine.grid.outcomes import Outcome, Results
from sweep.engine.grid.outputs import Outputs, Variable
from sweep.engine.grid.placement import Ints
from sweep.engine.grid.study import Row, Study, Trials
from sweep.engine.run.clock import Clock
from sweep.status import DONE, FAILED

OUR_FOLDER = str(Path(__file__).parents[2])


@dataclass
class _LikeCells:
    """Cells of one cube that gave the same outputs."""

    cube: int
    declared: Outputs | None
    cells: list[int] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)


def compute_batch(study: Study, trials: Trials, clock: Clock, cells: Ints) -> Outcome:
    """The cells in order, until the supervisor ends the batch; the rest are left over."""
    outcome = Outcome(cpu=cpu_kind())
    groups: dict[tuple[Any, ...], _LikeCells] = {}
    samples, columns = np.divmod(cells, study.width)
    cubes = np.searchsorted(study.first_columns, columns, side="right") - 1
    began = clock.now()
    # Inside this loop every microsecond shows in the cost of a cheap cell.
    listed = zip(cells.tolist(), samples.tolist(), columns.tolist(), cubes.tolist(), strict=True)
    for position, (cell, sample, column, cube) in enumerate(listed):
        if not clock.begin(position):
            outcome.leftover = cells[position:]
            break
        row: Row = {"status": DONE}
        try:
            declared = trials.run(sample, column, row)
        except (Exception, SystemExit) as error:
            key = outcome.note_error(study, cell, *_described(error))
            row, declared = _previews_in(row, study.layouts[cube]) | {"status": FAILED, "error": key}, None
        if "metric_error" in row:
            row["metric_error"] = outcome.note_error(study, cell, *_described(row["metric_error"]))
        like = (cube, id(declared), *row)
        if like not in groups:
            groups[like] = _LikeCells(cube, declared)
        group = groups[like]
        group.cells.append(cell)
        group.rows.append(row)
    clock.finish_batch()
    outcome.results = [_gathered(study, group) for group in groups.values()]
    outcome.seconds = max(clock.now() - began, 1e-6)
    return outcome


def _gathered(study: Study, group: _LikeCells) -> Results:
    layout = study.layouts[group.cube]
    known = layout.outputs.variables | (group.declared.variables if group.declared else {})
    variables = {name: known[name] for name in group.rows[0]}
    columns, sizes = {}, dict[str, int]()
    for name, variable in variables.items():
        columns[name] = _column([row[name] for row in group.rows], variable)
        for dim, size in zip(variable.dims, columns[name].shape[1:], strict=True):
            sizes[dim] = max(size, sizes.get(dim, 0))
    labels = layout.outputs.labels | (group.declared.labels if group.declared else {})
    sizes |= {dim: len(labels[dim]) for dim in sizes if dim in labels}
    outputs = Outputs(variables, sizes, {dim: labels[dim] for dim in sizes if dim in labels})
    samples, settings = np.divmod(np.array(group.cells), study.width)
    first = study.first_columns[group.cube]
    return Results(layout.algorithm, samples, settings - first, columns, outputs)


def _column(values: list[Any], variable: Variable) -> Any:
    """One row for each value. None is blank, and smaller arrays are padded to the largest."""
    with contextlib.suppress(ValueError, TypeError):
        column = np.array(values, variable.dtype)
        if column.ndim == 1 + len(variable.dims):
            return column
    given = {row: np.asarray(value) for row, value in enumerate(values) if value is not None}
    largest = [
        max((array.shape[axis] for array in given.values()), default=0) for axis in range(len(variable.dims))
    ]
    column = np.full((len(values), *largest), variable.fill, variable.dtype)
    for row, array in given.items():
        corner: Any = (row, *map(slice, array.shape))
        column[corner] = array
    return column


def _previews_in(row: Row, layout: Layout) -> Row:
    """A failed cell may still have made the sample that other cells share."""
    return {name: row[name] for name in layout.preview_variables if name in row}


def _described(error: BaseException) -> tuple[str, str]:
    """The message, and the traceback without our own outer frames."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename.startswith(OUR_FOLDER):
        trace = trace.tb_next
    if isinstance(error, MeasureFailed):
        parts = [(name, *_described(each)) for name, each in error.errors.items()]
        return "; ".join(f"{name}: {message}" for name, message, _ in parts), parts[0][2]
    return f"{type(error).__name__}: {error}", "".join(traceback.format_exception(type(error), error, trace))


class MeasureFailed(Exception):
    """What an experiment puts under ``metric_error``: the error of each measure that raised, by its name."""

    def __init__(self, errors: dict[str, BaseException]) -> None:
        self.errors = errors


@cache
def cpu_kind() -> str:
    """Machines of one kind round alike: they use the same vector instructions and the same BLAS kernels."""
    from threadpoolctl import threadpool_info

    config: Any = np.show_config(mode="dicts")
    kernels = sorted({str(each["architecture"]) for each in threadpool_info() if each.get("architecture")})
    vectors = config.get("SIMD Extensions", {}).get("found") or ["baseline"]
    return " ".join([platform.system(), platform.machine(), vectors[-1], *kernels[:1]])
