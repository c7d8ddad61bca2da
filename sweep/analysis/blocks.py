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

    Each block has leading dimensions, then ``over``, with length one wherever its array lacks a dimension of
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
        results = {name: np.full((*shape, *row.shape[1:]), row[0], row.dtype) for name, row in blanks.items()}
        for region, held, blocks in read_blocks(arrays, over, BLOCK_VALUES):
            part: Any = (*region.values(), ...)
            rows = ... if held.all() else held
            for name, values in function(*(block[rows] for block in blocks)).items():
                results[name][part][rows] = values
    return labelled(results, [*outer, *over], arrays)


def read_blocks(
    arrays: Sequence[xr.DataArray], over: Sequence[str], n_values: int
) -> Iterator[tuple[dict[str, slice], Array, list[Array]]]:
    """Regions of about ``n_values`` that are whole along ``over`` and hold some finished fit.

    Each comes with a mask of its positions that hold one, and with every array's block.
    """
    sizes = sizes_of(arrays)
    outer = [dim for dim in sizes if dim not in over]
    for region in regions(arrays[0], sizes, outer, n_values):
        # A running sweep writes values before their status, so a status read first never vouches for a blank.
        statuses = {at: read(a, region, over) for at, a in enumerate(arrays) if a.name == "status"}
        held = np.full([part.stop - part.start for part in region.values()], not statuses)
        for status in statuses.values():
            held |= (status != PENDING).any(tuple(range(len(outer), status.ndim)))
        if not held.any():
            continue
        box = bounding_box(held)
        inner = {
            dim: slice(part.start + own.start, part.start + own.stop)
            for (dim, part), own in zip(region.items(), box, strict=True)
        }
        blocks = [
            statuses[at][box] if at in statuses else read(a, inner, over) for at, a in enumerate(arrays)
        ]
        yield inner, np.asarray(held[box]), list(map(np.asarray, blocks))


def bounding_box(mask: Array) -> tuple[slice, ...]:
    axes = range(mask.ndim)
    along = [np.flatnonzero(mask.any(tuple(other for other in axes if other != axis))) for axis in axes]
    return tuple(slice(int(found[0]), int(found[-1]) + 1) for found in along)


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


def read(array: xr.DataArray, region: Mapping[str, slice], over: Sequence[str]) -> Array:
    block = array.variable.isel(region, missing_dims="ignore").compute()
    shape = {dim: part.stop - part.start for dim, part in region.items()}
    return broadcast(block, shape | {dim: block.sizes.get(dim, 1) for dim in over})


def broadcast(values: xr.Variable, sizes: Mapping[Any, int]) -> Array:
    return np.asarray(values.set_dims(sizes))  # type: ignore[no-untyped-call]
