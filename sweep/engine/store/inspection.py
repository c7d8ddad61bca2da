"""What is in a cube: the status of each cell, with damaged chunks found by their checksums."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweep.engine.grid.outputs import NOT_MEASURED
from sweep.engine.store.arrays import ArraySet
from sweep.engine.store.cubes import Cube
from sweep.engine.store.files import is_intact
from sweep.status import DONE

Status = NDArray[np.int8]

# The driver tells two more states apart. In the store both are DONE, with a metric_error.
UNMEASURED, MEASURE_FAILED = 3, 4


@dataclass(frozen=True)
class Inspection:
    status: Status  # flat; cells in damaged chunks count as pending
    damaged: list[str]  # keys of chunks that are corrupt, or missing though their cells are done
    discard: list[str]  # the status chunks to delete, so that those cells are pending on disk too
    lost_previews: bool


def is_done(status: Status) -> NDArray[np.bool_]:
    return np.asarray((status == DONE) | (status >= UNMEASURED))


def inspect_cube(cube: Cube) -> Inspection:
    arrays = cube.cells
    status = np.zeros(arrays.bounds[-1], np.int8)
    present = set(cube.folder.keys(f"{cube.name}/status"))
    # Without a status, values are left from a commit that was cut short, and the next one replaces them.
    written = [chunk for chunk in arrays.chunks if arrays.key("status", chunk) in present]
    with ThreadPoolExecutor(4) as threads:
        faults = dict(zip(written, threads.map(lambda c: _damaged(arrays, c), written), strict=True))
    for chunk in (chunk for chunk in written if not faults[chunk]):
        columns = arrays.read(chunk, [name for name in ("status", "metric_error") if name in arrays.names])
        cells = status[arrays.span(chunk)]
        cells[:] = columns["status"]
        if "metric_error" in columns:
            cells[(cells == DONE) & (columns["metric_error"] == NOT_MEASURED)] = UNMEASURED
            cells[(cells == DONE) & (columns["metric_error"] > 0)] = MEASURE_FAILED
    previews = [(each, chunk) for each in cube.previews.values() for chunk in each.chunks]
    lost = [key for each, chunk in previews for key in _damaged(each, chunk, may_be_missing=True)]
    damaged = [key for keys in faults.values() for key in keys] + lost
    statuses = [arrays.key("status", chunk) for chunk, keys in faults.items() if keys]
    return Inspection(status, damaged, statuses, bool(lost))


def _damaged(arrays: ArraySet, chunk: int, *, may_be_missing: bool = False) -> list[str]:
    contents = ((key, arrays.folder.read(key)) for key in (arrays.key(name, chunk) for name in arrays.names))
    return [
        key for key, content in contents if not (is_intact(content) or (may_be_missing and content is None))
    ]
