"""Opening a store with xarray."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np
import xarray as xr
from numcodecs import Zstd
from numpy.typing import NDArray

from sweep.engine.grid.placement import Ints
from sweep.engine.store.arrays import chunk_name
from sweep.engine.store.contents import Store
from sweep.engine.store.cubes import Cube
from sweep.engine.store.files import CHECKSUM_BYTES, DOCUMENT, DamagedChunk, is_intact
from sweep.engine.store.folders import LocalFolder
from sweep.engine.store.lazy import lazy_like
from sweep.engine.store.zarr_store import ZarrFiles
from sweep.errors import SweepError


def open_cubes(store: Store) -> xr.DataTree:
    """The cubes, by algorithm. Values are read when they are used."""
    files: Any = _CheckedFiles(store)
    contents = files.contents
    tree = xr.open_datatree(files, engine="zarr", consolidated=True, zarr_format=3, chunks=None, cache=False)
    tree.attrs = contents.attributes | tree.attrs
    for name in list(tree.children):
        if name not in contents.cubes:  # a group that a user has added
            del tree[name]
            continue
        # xarray drops a group's attributes when a user saves more into it.
        tree[name].attrs = tree[name].attrs | contents.cube_attributes(name)
        for coordinate in tree[name].coords.variables.values():
            coordinate.load()  # or one that is no index would be read again at each comparison
        for variable, declared in contents.cubes[name].layout.outputs.variables.items():
            if declared.maximise and variable in tree[name].variables:
                tree[name].variables[variable].attrs["maximise"] = True
        if isinstance(store.folder, LocalFolder):  # from afar, zarr-python's concurrent requests gain more
            _decode_directly(tree[name].variables, contents.cubes[name], files)
    tree.encoding |= {"source": str(store.folder), "location": store.folder.location}  # to show, and to open
    return tree


def _decode_directly(variables: Mapping[Hashable, xr.Variable], cube: Cube, files: ZarrFiles) -> None:
    """zarr-python spends some 0.3 ms on a chunk, written or not, which is several times its decompression."""
    for name in cube.layout.outputs.variables.keys() & variables.keys():
        variable, declared = variables[name], cube.layout.outputs.variables[name]
        path, fill = f"{cube.name}/{name}", np.array(declared.fill, variable.dtype)
        read = partial(_read_chunks, files, path, cube.generation, variable.encoding["chunks"], fill)
        variable.data = lazy_like(variable, read)


def _read_chunks(
    files: ZarrFiles, path: str, generation: int, steps: Sequence[int], fill: NDArray[Any], wanted: list[Ints]
) -> NDArray[Any]:
    values = np.zeros(list(map(len, wanted)), fill.dtype)  # which takes no memory until it is written
    if fill:
        values[...] = fill
    for parts in product(*map(_by_chunk, wanted, steps)):
        index, places, selection = zip(*parts, strict=True)
        if (content := files.read(f"{path}/{chunk_name(generation, index)}")) is None:
            continue
        chunk = np.frombuffer(Zstd().decode(content[:-CHECKSUM_BYTES]), fill.dtype).reshape(steps)
        for axis, own in enumerate(selection):
            if len(own) < steps[axis]:
                chunk = chunk.take(own, axis)
        values[places] = chunk
    return values


def _by_chunk(positions: Ints, step: int) -> list[tuple[int, slice, Ints]]:
    """Along one dimension: each chunk that holds some of ``positions``, which those are, and where in it."""
    chunks, within = np.divmod(positions, step)
    bounds = [0, *(np.flatnonzero(chunks[1:] != chunks[:-1]) + 1).tolist(), len(chunks)]
    return [(int(chunks[start]), slice(start, stop), within[start:stop]) for start, stop in pairwise(bounds)]


class _CheckedFiles(ZarrFiles):
    """Refuses a chunk that is damaged or lost, or whose cube has been laid out anew since it was opened."""

    def __init__(self, store: Store) -> None:
        super().__init__(store.folder, read_only=True)
        self._store = store
        self._stamp = self.folder.stamp(DOCUMENT) if self.folder.read(DOCUMENT) else None
        self.contents = store.read()
        self._unchanged = set(self.contents.cubes)

    def read(self, key: str) -> bytes | None:
        content = self.folder.read(key)
        if key.endswith(DOCUMENT) or not self._is_ours(key):
            return content
        is_needed = content is None and self._must_exist(key)
        if is_needed:  # unless a run has committed it just now
            content = self.folder.read(key)
        self._check_generation(key.partition("/")[0])
        if is_needed if content is None else not is_intact(content):
            raise DamagedChunk(self.folder, key)
        return content

    def _is_ours(self, key: str) -> bool:
        return not any(key.startswith(f"{path}/") for path in self.contents.foreign)

    def _check_generation(self, name: str) -> None:
        if (stamp := self.folder.stamp(DOCUMENT)) != self._stamp:
            opened, current = self.contents.cubes, self._store.read().cubes
            self._unchanged = {n for n in opened.keys() & current.keys() if _is_same(opened[n], current[n])}
            self._stamp = stamp
        if name not in self._unchanged:
            raise SweepError(
                f"The cube {name} has grown or been recomputed since {self.folder} was opened. Load it again."
            )

    def _must_exist(self, key: str) -> bool:
        """Coordinates do, and values whose status has been written."""
        name, array, chunk = key.split("/")
        variable = self.contents.cubes[name].layout.outputs.variables.get(array)
        if variable is None or variable.preview:
            return variable is None
        return self.folder.read(f"{name}/status/{chunk.rsplit('.', len(variable.dims))[0]}") is not None


def _is_same(opened: Cube, current: Cube) -> bool:
    """A cube that was discarded and then added again counts its generations from 0 again."""
    forms = [(cube.generation, cube.layout.axes, cube.layout.outputs.labels) for cube in (opened, current)]
    return forms[0] == forms[1]
