"""Arrays as Zarr chunks. A chunk is a run of consecutive cells, the same run for every variable."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import google_crc32c
import numpy as np
from numcodecs.zstd import Zstd
from numpy.typing import NDArray

from sweep.engine.grid.cells import Ints
from sweep.engine.grid.layout import Layout
from sweep.engine.grid.variables import Columns, Variable, blank, row_shape
from sweep.engine.store.folders import Folder
from sweep.errors import SweepError

CHUNK_CELLS = 2**15
CHUNK_BYTES = 8 * 2**20
CODECS = [
    {"name": "bytes", "configuration": {"endian": "little"}},
    {"name": "zstd", "configuration": {"level": 1, "checksum": True}},
    {"name": "crc32c"},  # can be checked without decompressing
]
_ZSTD = Zstd(level=1, checksum=True)


class DamagedChunk(SweepError):
    def __init__(self, folder: Folder, key: str) -> None:
        super().__init__(f"The chunk {key} of {folder} is damaged. Run the sweep again to recompute it.")


def encode(array: NDArray[Any]) -> bytes:
    packed = bytes(_ZSTD.encode(np.ascontiguousarray(array).view(np.uint8)))
    return packed + _checksum(packed)


def is_intact(content: bytes | None) -> bool:
    return content is not None and len(content) > 4 and _checksum(content[:-4]) == content[-4:]


def _checksum(content: bytes) -> bytes:
    return int(google_crc32c.value(content)).to_bytes(4, "little")


def key_encoding(generation: int) -> dict[str, Any]:
    """Generations alternate between Zarr's two ways to name chunks, so one can be written beside the last."""
    return {"name": "v2" if generation % 2 else "default", "configuration": {"separator": "."}}


def chunk_name(generation: int, index: Iterable[int]) -> str:
    return ("" if generation % 2 else "c.") + ".".join(map(str, index))


def choose_chunks(shape: tuple[int, ...], bytes_per_cell: int) -> tuple[int, ...]:
    """Whole inner axes, an even share of the next, and one step of the rest."""
    room = max(1, min(CHUNK_CELLS, CHUNK_BYTES // bytes_per_cell))
    lengths = []
    for length in reversed(shape):
        lengths.append(math.ceil(length / math.ceil(length / room)))
        room = room // length if length <= room else 1
    return tuple(reversed(lengths))


@dataclass(frozen=True)
class Table:
    """Variables over the same axes of one cube."""

    folder: Folder
    layout: Layout
    generation: int
    dims: tuple[str, ...]
    variables: dict[str, Variable]
    chunk_shape: tuple[int, ...]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape(self.dims)

    @cached_property
    def _grid(self) -> tuple[int, ...]:
        return tuple(math.ceil(n / step) for n, step in zip(self.shape, self.chunk_shape, strict=True))

    @cached_property
    def bounds(self) -> Ints:
        """The first cell of each chunk, then the number of cells."""
        corners = np.indices(self._grid).reshape(len(self.dims), -1) * np.array(self.chunk_shape)[:, None]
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
        index = [*map(int, np.unravel_index(chunk, self._grid)), *[0] * len(self.variables[name].dims)]
        return f"{self.layout.algorithm}/{name}/{chunk_name(self.generation, index)}"

    def blank(self, names: Iterable[str] | None = None) -> Columns:
        variables = {name: self.variables[name] for name in names or self.variables}
        return blank(variables, self.layout, math.prod(self.chunk_shape))

    def read(self, chunk: int, names: Iterable[str] | None = None) -> Columns:
        """One chunk of each variable. A chunk at the edge is padded to full size."""
        columns = self.blank(names)
        for name, column in columns.items():
            key = self.key(name, chunk)
            if (content := self.folder.read(key)) is not None:
                if not is_intact(content):
                    raise DamagedChunk(self.folder, key)
                _ZSTD.decode(content[:-4], out=column.view(np.uint8))
        return columns

    def read_whole(self, name: str) -> NDArray[Any]:
        variable = self.variables[name]
        whole = np.empty((self.bounds[-1], *row_shape(variable, self.layout)), variable.dtype)
        for chunk in self.chunks:
            part = whole[self.span(chunk)]
            part[:] = self.read(chunk, [name])[name][: len(part)]
        return whole

    def write(self, chunk: int, columns: Columns) -> None:
        """Values first and ``status`` last, so that no cell is ever done without its values."""

        def write_one(name: str) -> None:
            self.folder.write(self.key(name, chunk), encode(columns[name]))

        with ThreadPoolExecutor(8) as threads:
            list(threads.map(write_one, columns.keys() - {"status"}))
        if "status" in columns:
            write_one("status")
