"""Copying a cube's results into a grown layout, chunk by chunk."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from sweep.engine.grid.cells import SAMPLE_ROOTS, Ints, Placement, flat, locate
from sweep.engine.grid.layout import Layout
from sweep.engine.grid.variables import put
from sweep.engine.store.chunks import Table
from sweep.engine.store.cubes import Cube
from sweep.engine.store.inspection import Status
from sweep.errors import SweepError
from sweep.status import DONE, PENDING


def grown_status(old: Cube, status: Status, new: Cube) -> Status:
    """The status that each cell of ``new`` will have."""
    grown, left_behind = np.zeros(new.cells.bounds[-1], np.int8), status == DONE
    for chunk, rows, sources in _sources(old.cells, new.cells, _all_roots(new.layout)):
        grown[new.cells.span(chunk)][rows] = status[sources]
        left_behind[sources] = False
    fits_with = Placement(old.layout, old.layout).fits_with  # copies along an ignored axis may stay behind
    if (fits_with(left_behind) & ~fits_with((status == DONE) & ~left_behind)).any():
        name = old.layout.algorithm
        raise SweepError(
            f"The new axes of {name} have no place for some stored results. Choose another --store."
        )
    return grown


def copy_results(old: Cube, status: Status, new: Cube) -> None:
    _copy(old.cells, status, new.cells, _all_roots(new.layout))
    if old.previews and new.previews:
        _copy(old.previews, None, new.previews, SAMPLE_ROOTS)


def _copy(old: Table, status: Status | None, new: Table, roots: Sequence[str]) -> None:
    read = lru_cache(maxsize=4)(old.read)
    for chunk, rows, sources in _sources(old, new, roots):
        if status is not None:
            is_kept = status[sources] != PENDING
            rows, sources = rows[is_kept], sources[is_kept]
        if len(rows):
            columns = new.blank()
            for old_chunk, which, old_rows in old.by_chunk(sources):
                for name, values in read(old_chunk).items():
                    put(columns[name], rows[which], values[old_rows])
            new.write(chunk, columns)


def _sources(old: Table, new: Table, roots: Sequence[str]) -> Iterator[tuple[int, Ints, Ints]]:
    """For each chunk of ``new``, the rows that ``old`` has, and their positions there."""
    for chunk in new.chunks:
        cells = np.arange(new.bounds[chunk], new.bounds[chunk + 1])
        index = dict(zip(new.dims, np.unravel_index(cells, new.shape), strict=True))
        old_index, found = locate(new.layout, index, old.layout, roots)
        rows = np.flatnonzero(np.broadcast_to(found, cells.shape))
        yield chunk, rows, flat(old.layout, old.dims, old_index)[rows]


def _all_roots(layout: Layout) -> tuple[str, ...]:
    return (*SAMPLE_ROOTS, layout.root)
