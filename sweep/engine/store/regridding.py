"""Copying a cube's results into a grown layout, chunk by chunk."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from sweep.engine.grid.outputs import NOT_MEASURED
from sweep.engine.grid.placement import Ints, Placement, flat, locate
from sweep.engine.store.arrays import ArraySet
from sweep.engine.store.cubes import Cube
from sweep.engine.store.inspection import UNMEASURED, Status, is_done
from sweep.errors import SweepError
from sweep.status import PENDING


def grown_status(old: Cube, status: Status, new: Cube) -> Status:
    """The status that each cell of ``new`` will have."""
    grown, done = np.zeros(new.cells.bounds[-1], np.int8), is_done(status)
    left_behind = done.copy()
    for chunk, rows, sources in _sources(old.cells, new.cells):
        grown[new.cells.span(chunk)][rows] = status[sources]
        left_behind[sources] = False
    fits_with = Placement(old.layout, old.layout).fits_with  # copies along an ignored axis may stay behind
    if (fits_with(left_behind) & ~fits_with(done & ~left_behind)).any():
        raise SweepError(
            f"The new axes of {old.name} have no place for some stored results. Choose another --store."
        )
    return grown


def copy_results(old: Cube, status: Status, new: Cube, names: set[str]) -> None:
    """The variables in ``names``; the others start blank. ``status`` says which cells lack measures."""
    before, after = old.layout.outputs.variables, new.layout.outputs.variables
    # A name that another measure has taken over means something else now.
    names = {name for name in names & after.keys() if before[name].measure == after[name].measure}
    _copy(old.cells, status, new.cells, names)
    for preview, arrays in new.previews.items():
        if preview in old.previews:
            _copy(old.previews[preview], None, arrays, names)


def _copy(old: ArraySet, status: Status | None, new: ArraySet, names: set[str]) -> None:
    copied = [name for name in old.names if name in names and name in new.names]
    read = lru_cache(maxsize=4)(lambda chunk: old.read(chunk, copied))
    for chunk, rows, sources in _sources(old, new) if copied else ():
        if status is not None:
            is_kept = status[sources] != PENDING
            rows, sources = rows[is_kept], sources[is_kept]
        if not len(rows):
            continue
        columns = new.blank(chunk)
        for old_chunk, which, old_rows in old.by_chunk(sources):
            for name, values in read(old_chunk).items():
                new.layout.outputs.put(name, columns[name], rows[which], values[old_rows], old.layout.outputs)
        if status is not None and "metric_error" in columns:
            columns["metric_error"][rows[status[sources] == UNMEASURED]] = NOT_MEASURED
        new.write(chunk, columns)


def _sources(old: ArraySet, new: ArraySet) -> Iterator[tuple[int, Ints, Ints]]:
    """For each chunk of ``new``, the rows that ``old`` has, and their positions there."""
    for chunk in new.chunks:
        yield chunk, *find_in(old, new, np.arange(new.bounds[chunk], new.bounds[chunk + 1]))


def find_in(old: ArraySet, new: ArraySet, cells: Ints) -> tuple[Ints, Ints]:
    """Which of these cells of ``new`` are in ``old`` too, and their positions there."""
    if old.layout.axes == new.layout.axes and old.layout.nodes is new.layout.nodes:
        return np.arange(len(cells)), cells
    index = dict(zip(new.dims, np.unravel_index(cells, new.shape), strict=True))
    old_index, found = locate(new.layout, index, old.layout, (*new.layout.sample_roots, new.layout.root))
    which = np.flatnonzero(np.broadcast_to(found, cells.shape))
    return which, np.broadcast_to(flat(old.layout, old.dims, old_index), cells.shape)[which]
