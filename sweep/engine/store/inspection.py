"""What is in a cube: the status of each cell, with damaged chunks found by their checksums."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweep.engine.store.chunks import DamagedChunk, Table, is_intact
from sweep.engine.store.cubes import Cube
from sweep.status import PENDING

Status = NDArray[np.int8]


@dataclass(frozen=True)
class Inspection:
    status: Status  # flat; cells in damaged chunks count as pending
    damaged: list[str]  # keys of chunks that are corrupt, or missing though their cells are done
    discard: list[str]  # what to delete, in order, so that those cells are pending on disk too
    lost_previews: bool


def inspect_cube(cube: Cube) -> Inspection:
    table = cube.cells
    status = np.zeros(table.bounds[-1], np.int8)

    def inspect_chunk(chunk: int) -> list[str]:
        cells = status[table.span(chunk)]
        try:
            cells[:] = table.read(chunk, ["status"])["status"][: len(cells)]
        except DamagedChunk:
            return [table.key("status", chunk)]
        # Without a status, values are left from a commit that was cut short, and the next one replaces them.
        damaged = _damaged(table, chunk, may_be_missing=False) if cells.any() else []
        if damaged:
            cells[:] = PENDING
        return damaged

    with ThreadPoolExecutor(4) as threads:
        by_chunk = list(threads.map(inspect_chunk, table.chunks))
    previews = cube.previews
    lost = (
        [key for c in previews.chunks for key in _damaged(previews, c, may_be_missing=True)]
        if previews
        else []
    )
    damaged = [key for keys in by_chunk for key in keys] + lost
    statuses = [table.key("status", chunk) for chunk, keys in enumerate(by_chunk) if keys]
    return Inspection(status, damaged, statuses + damaged, bool(lost))


def _damaged(table: Table, chunk: int, *, may_be_missing: bool) -> list[str]:
    contents = ((key, table.folder.read(key)) for key in (table.key(name, chunk) for name in table.variables))
    return [
        key for key, content in contents if not (is_intact(content) or (may_be_missing and content is None))
    ]
