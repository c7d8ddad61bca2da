"""Reduce arrays that may not fit in memory, a block of whole stored chunks at a time.

An array named ``status`` is read first, and where it is all pending nothing else is read or computed. So the
time follows what a store holds, and not the size of its grid.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweep.errors import SweepError
from sweep.status import PENDING

Array = NDArray[Any]
BLOCK_VALUES = 1 << 20


def reduce_blocks(
    function: Callable[..., Mapping[str, Array]], arrays: Sequence[xr.DataArray], over: Sequence[str]
) -> xr.Dataset:
    """Gather ``function(*blocks)``, which reduces the dimensions ``over``, into a labelled Dataset.

    Each block has a dimension of rows, then ``over``, with length one wherever its array lacks a dimension of
    ``over``. A result may keep leading dimensions of ``over``. Where every status is pending, the result must
    not depend on the other arrays.
    """
    sizes = sizes_of(arrays)
    outer = [dim for dim in sizes if dim not in over]
    shape = [sizes[dim] for dim in outer]
    nothing = [np.full([1, *(a.sizes.get(dim, 1) for dim in over)], PENDING, a.dtype) for a in arrays]
    # Failed fits are infinite and empty cells divide by zero, by design.
    with np.errstate(all="ignore"):
        blanks = function(*nothing)
        results = {name: row.repeat(math.prod(shape), 0) for name, row in blanks.items()}
        for rows, blocks in read_blocks(arrays, over, BLOCK_VALUES):
            for name, values in function(*blocks).items():
                results[name][rows] = values
    shaped = {name: values.reshape([*shape, *values.shape[1:]]) for name, values in results.items()}
    return labelled(shaped, [*outer, *over], arrays)


def read_blocks(
    arrays: Sequence[xr.DataArray], over: Sequence[str], n_values: int
) -> Iterator[tuple[Array, list[Array]]]:
    """The rows that hold some finished fit, up to about ``n_values`` at a time.

    A row is one position on all the dimensions but ``over``. Yields the rows' flat numbers, and each array's
    block as (row, *over).
    """
    sizes = sizes_of(arrays)
    outer = [dim for dim in sizes if dim not in over]
    for region in regions(arrays[0], sizes, outer, n_values):
        # A running sweep writes values before their status, so a status read first never vouches for a blank.
        shape = [part.stop - part.start for part in region.values()]
        statuses = {at: read(a, region, shape, over) for at, a in enumerate(arrays) if a.name == "status"}
        if statuses and all(status.max() == PENDING for status in statuses.values()):
            continue
        held = np.full(shape, not statuses)
        for status in statuses.values():
            held |= status.max(tuple(range(len(outer), status.ndim))) != PENDING
        # Growth scatters results over a few values of each axis, and only those are read.
        used = used_positions(held)
        inner, rows = held[np.ix_(*used)], np.zeros((), np.intp)
        narrow: dict[str, slice | Array] = {}
        for (dim, part), own in zip(region.items(), used, strict=True):
            narrow[dim] = part if len(own) == part.stop - part.start else part.start + own
            rows = np.add.outer(rows * sizes[dim], part.start + own)
        blocks = [
            statuses[at][held] if at in statuses else read(a, narrow, inner.shape, over)[inner]
            for at, a in enumerate(arrays)
        ]
        yield rows[inner], blocks


def used_positions(mask: Array) -> list[Array]:
    """Along each axis, where ``mask`` has some True."""
    axes = range(mask.ndim)
    return [np.flatnonzero(mask.any(tuple(other for other in axes if other != axis))) for axis in axes]


def sizes_of(arrays: Sequence[xr.DataArray]) -> dict[str, int]:
    sizes = {str(dim): size for array in arrays for dim, size in array.sizes.items()}
    if empty := [dim for dim, size in sizes.items() if not size]:
        raise SweepError(f"The selection holds no value of {empty[0]!r}.")
    return sizes


def labelled(results: Mapping[str, Array], dims: list[str], arrays: Sequence[xr.DataArray]) -> xr.Dataset:
    kept = dims[: max(values.ndim for values in results.values())]
    found = [(name, coord) for array in arrays for name, coord in array.coords.variables.items()]
    coords = {
        name: coord.compute()
        for name, coord in found
        if set(coord.dims) <= set(kept) and (name not in dims or coord.dims == (name,))
    }
    for name, coord in found:  # two slices may have selected different values
        if name in coords and name not in dims and not coord.equals(coords[name]):
            del coords[name]
    if clashes := [name for name in results if name in coords]:
        raise SweepError(f"The axis {clashes[0]!r} has the name of a result. Rename it with cube.rename().")
    return xr.Dataset({name: (dims[: values.ndim], values) for name, values in results.items()}, coords)


def regions(
    array: xr.DataArray, sizes: Mapping[str, int], outer: list[str], n_values: int
) -> Iterator[dict[str, slice]]:
    """Slices of the ``outer`` dimensions: one stored chunk, grown from the last dimension while it fits."""
    stored = array.encoding.get("preferred_chunks", {})
    steps = {dim: min(stored.get(dim, 1), size) if dim in outer else size for dim, size in sizes.items()}
    for dim in outer:  # where one row of chunks is already too much, chunks are read more than once
        excess = math.ceil(math.prod(steps.values()) / (4 * n_values))
        steps[dim] = math.ceil(steps[dim] / excess)
    for dim in reversed(outer):
        steps[dim] = min(sizes[dim], steps[dim] * max(1, n_values // math.prod(steps.values())))
    for corner in product(*(range(0, sizes[dim], steps[dim]) for dim in outer)):
        yield {
            dim: slice(start, min(start + steps[dim], sizes[dim]))
            for dim, start in zip(outer, corner, strict=True)
        }


def read(
    array: xr.DataArray, region: Mapping[str, slice | Array], shape: Sequence[int], over: Sequence[str]
) -> Array:
    block = array.variable.isel(region, missing_dims="ignore").compute()
    sizes = dict(zip(region, shape, strict=True))
    return broadcast(block, sizes | {dim: block.sizes.get(dim, 1) for dim in over})


def broadcast(values: xr.Variable, sizes: Mapping[Any, int]) -> Array:
    return np.asarray(values.set_dims(sizes))  # type: ignore[no-untyped-call]
