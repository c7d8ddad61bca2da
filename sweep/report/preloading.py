"""Read once what a report would otherwise read from the store many times."""

from functools import partial

import numpy as np
import xarray as xr

from sweep.analysis.blocks import BLOCK_VALUES, Array, read_blocks
from sweep.analysis.cubes import (
    Cubes,
    Methods,
    by_algorithm_with_k_as_case,
    variable_of,
)
from sweep.analysis.near_ties import NEEDED
from sweep.engine.store.lazy import lazy_like

MOST_STATUSES = 1 << 28  # one byte each
MOST_CELLS = 1 << 20
OFTEN_READ = ("bias", "bias_limit", "ari", "cohesion", *NEEDED, "converged", "breakdown", "unbounded")


def preloaded(cubes: Cubes) -> Methods:
    """The cubes with their status in memory, and with few results also the variables that tables use."""
    methods = by_algorithm_with_k_as_case(cubes)
    n_cells = sum(variable_of(cube, "status").size for cube in methods.values())
    if n_cells > MOST_STATUSES:
        return methods
    names = ["status", *OFTEN_READ] if n_cells <= MOST_CELLS else ["status"]
    methods = {label: in_memory(cube, names) for label, cube in methods.items()}
    if 0 < sum(np.count_nonzero(cube["status"].values) for cube in methods.values()) <= MOST_CELLS < n_cells:
        return {label: with_results_in_memory(cube) for label, cube in methods.items()}
    return methods


def in_memory(cube: xr.Dataset, names: list[str]) -> xr.Dataset:
    return cube.assign({name: cube[name].variable.compute() for name in names if name in cube.data_vars})


def with_results_in_memory(cube: xr.Dataset) -> xr.Dataset:
    """A sparse cube that keeps the values of its finished cells alone."""
    status = cube["status"]
    arrays = [cube[name] for name in OFTEN_READ if name in cube.data_vars and cube[name].dims == status.dims]
    arrays = [array for array in arrays if not array.encoding.get("is_preloaded")]
    if not arrays or not (parts := list(read_blocks([status, *arrays], (), BLOCK_VALUES))):
        return cube
    cells = np.concatenate([rows for rows, _ in parts])
    order = np.argsort(cells)
    cells = cells[order]
    places = np.array(np.unravel_index(cells, status.shape))
    kept = {}
    for index, array in enumerate(arrays, 1):
        values = np.concatenate([blocks[index] for _, blocks in parts])[order]
        read = partial(scatter, status.shape, cells, places, values)
        encoding = array.encoding | {"is_preloaded": True}
        kept[array.name] = xr.Variable(array.dims, lazy_like(array.variable, read), array.attrs, encoding)
    return cube.assign(kept)


def scatter(shape: tuple[int, ...], cells: Array, places: Array, values: Array, wanted: list[Array]) -> Array:
    """The ``wanted`` part of an array that is blank but for ``values``.

    Those lie at the ascending flat ``cells``. ``places`` has their positions, a row for each dimension.
    """
    first, last = np.ravel_multi_index([positions[[0, -1]] for positions in wanted], shape)
    near = slice(*cells.searchsorted([first, last + 1]))
    targets = np.empty_like(places[:, near])
    for axis, positions in enumerate(wanted):
        target_of = np.full(shape[axis], -1)
        target_of[positions] = np.arange(len(positions))
        targets[axis] = target_of[places[axis, near]]
    is_wanted = (targets >= 0).all(0)
    part = np.full(list(map(len, wanted)), np.nan if values.dtype.kind == "f" else 0, values.dtype)
    part[tuple(targets[:, is_wanted])] = values[near][is_wanted]
    return part
