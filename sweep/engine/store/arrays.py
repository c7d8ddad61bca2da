"""A cube's Zarr arrays. A chunk is a run of consecutive cells, the same run for every variable."""

import base64
import json
import math
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.engine.grid.layout import Layout
from sweep.engine.grid.outputs import Columns, Variable
from sweep.engine.grid.placement import Ints
from sweep.engine.store.files import DOCUMENT
from sweep.engine.store.folders import Folder

Document = dict[str, Any]

CHUNK_CELLS = 2**15
CHUNK_BYTES = 8 * 2**20
WRITTEN_LAST = ("metric_error", "status")  # in this order, so that neither vouches for a value not yet there

_XARRAYS_NAN = base64.b64encode(np.float64("nan").tobytes()).decode()


def chunk_name(generation: int, index: Iterable[int]) -> str:
    """Generations alternate between Zarr's two ways to name chunks, so one can be written beside the last."""
    return ("" if generation % 2 else "c.") + ".".join(map(str, index))


def choose_chunks(shape: tuple[int, ...], bytes_per_cell: int) -> tuple[int, ...]:
    """Whole inner axes, an even share of the next, and one step of the rest."""
    room = max(1, min(CHUNK_CELLS, CHUNK_BYTES // max(bytes_per_cell, 1)))
    lengths = []
    for length in reversed(shape):
        lengths.append(math.ceil(length / math.ceil(length / room)))
        room = room // length if length <= room else 1
    return tuple(reversed(lengths))


def array_document(
    variable: Variable, sizes: dict[str, int], chunks: tuple[int, ...], generation: int, coordinates: str = ""
) -> Document:
    """The metadata that zarr-python gives a new array. They reach the store when the cube is switched in."""
    import zarr  # slow to import, so a run starts its workers first
    from zarr.codecs import Crc32cCodec, ZstdCodec
    from zarr.storage import MemoryStore

    attributes: Document = {"long_name": variable.long_name}
    if np.dtype(variable.dtype).kind == "f":
        attributes["_FillValue"] = _XARRAYS_NAN
    if variable.maximise:
        attributes["maximise"] = True
    if coordinates:
        attributes["coordinates"] = coordinates
    files: dict[str, Any] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that fixed-width text is not yet in Zarr's specification
        zarr.create_array(
            MemoryStore(files),
            shape=tuple(sizes.values()),
            dimension_names=tuple(sizes),
            dtype=variable.dtype,
            fill_value=variable.fill,
            chunks=chunks,
            compressors=[ZstdCodec(level=1, checksum=True), Crc32cCodec()],
            chunk_key_encoding={"name": "v2" if generation % 2 else "default", "separator": "."},
            attributes=attributes,
        )
    return dict(json.loads(files[DOCUMENT].to_bytes()))


def open_array(folder: Folder, path: str, document: Document) -> Any:
    import zarr
    from zarr.storage import StorePath

    from sweep.engine.store.zarr_store import ZarrFiles

    # With every chunk written, one that is missing though its cells are done is known to be lost.
    with zarr.config.set({"array.write_empty_chunks": True}):
        return zarr.Array.from_dict(StorePath(ZarrFiles(folder), path), document)


@dataclass(frozen=True, eq=False)
class ArraySet:
    """Variables over the same axes of one cube."""

    folder: Folder
    layout: Layout
    generation: int
    dims: tuple[str, ...]
    documents: dict[str, Document]  # by variable

    @cached_property
    def names(self) -> list[str]:
        return list(self.documents)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape(self.dims)

    @cached_property
    def _chunk_shape(self) -> tuple[int, ...]:
        return tuple(
            self.documents[self.names[0]]["chunk_grid"]["configuration"]["chunk_shape"][: len(self.dims)]
        )

    @cached_property
    def _grid(self) -> tuple[int, ...]:
        return tuple(math.ceil(n / step) for n, step in zip(self.shape, self._chunk_shape, strict=True))

    @cached_property
    def bounds(self) -> Ints:
        """The first cell of each chunk, then the number of cells."""
        corners = np.indices(self._grid).reshape(len(self.dims), -1) * np.array(self._chunk_shape)[:, None]
        return np.append(np.ravel_multi_index(tuple(corners), self.shape), math.prod(self.shape))

    @property
    def chunks(self) -> range:
        return range(len(self.bounds) - 1)

    def span(self, chunk: int) -> slice:
        return slice(int(self.bounds[chunk]), int(self.bounds[chunk + 1]))

    def by_chunk(self, cells: Ints) -> Iterator[tuple[int, Ints, Ints]]:
        """Each chunk that holds some of ``cells``, which those are, and their rows in it."""
        order = np.argsort(cells, kind="stable")
        ends = np.searchsorted(cells[order], self.bounds)
        for chunk in np.flatnonzero(np.diff(ends)).tolist():
            which = order[ends[chunk] : ends[chunk + 1]]
            yield chunk, which, cells[which] - self.bounds[chunk]

    def key(self, name: str, chunk: int) -> str:
        index = [*self._index(chunk), *[0] * len(self.layout.outputs.variables[name].dims)]
        return f"{self.layout.algorithm}/{name}/{chunk_name(self.generation, index)}"

    def blank(self, chunk: int) -> Columns:
        return self.layout.outputs.blank(self.names, int(self.bounds[chunk + 1] - self.bounds[chunk]))

    def read(self, chunk: int, names: Iterable[str] | None = None) -> Columns:
        region, outputs = self._region(chunk), self.layout.outputs
        return {
            name: np.ascontiguousarray(self._array(name)[region]).reshape(-1, *outputs.row_shape(name))
            for name in names or self.names
        }

    def read_cells(self, cells: Ints, names: Iterable[str]) -> Columns:
        columns = self.layout.outputs.blank(names, len(cells))
        for chunk, which, rows in self.by_chunk(cells):
            for name, values in self.read(chunk, columns).items():
                columns[name][which] = values[rows]
        return columns

    def write(self, chunk: int, columns: Columns) -> None:
        """Values first and ``status`` last, so that no cell is ever done without its values."""
        region = self._region(chunk)
        shape = [part.stop - part.start for part in region]
        arrays = {name: self._array(name) for name in columns}

        def write_one(name: str) -> None:
            values: NDArray[Any] = columns[name]
            arrays[name][region] = values.reshape(*shape, *values.shape[1:])

        with ThreadPoolExecutor(8) as threads:  # each waits for the disk
            list(threads.map(write_one, columns.keys() - set(WRITTEN_LAST)))
        for name in WRITTEN_LAST:
            if name in columns:
                write_one(name)

    @cached_property
    def _opened(self) -> dict[str, Any]:
        return {}

    def _array(self, name: str) -> Any:
        if name not in self._opened:
            self._opened[name] = open_array(
                self.folder, f"{self.layout.algorithm}/{name}", self.documents[name]
            )
        return self._opened[name]

    def _index(self, chunk: int) -> list[int]:
        return [int(place) for place in np.unravel_index(chunk, self._grid)]

    def _region(self, chunk: int) -> tuple[slice, ...]:
        steps = zip(self._index(chunk), self._chunk_shape, self.shape, strict=True)
        return tuple(slice(place * step, min((place + 1) * step, size)) for place, step, size in steps)
