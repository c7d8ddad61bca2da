"""The cubes that a store holds, as its root document lists them."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sweep.engine.grid.layout import Layout, from_record
from sweep.engine.grid.variables import PREVIEW, Variable, cell_variables, has_previews, row_bytes
from sweep.engine.store.chunks import Table, choose_chunks
from sweep.engine.store.folders import PRIVATE, Folder
from sweep.errors import SweepError

FORMAT = 1
ROOT = "zarr.json"

Errors = dict[str, dict[str, Any]]  # message, traceback and cell, by the key that failed cells hold


@dataclass(frozen=True)
class Cube:
    folder: Folder
    layout: Layout
    generation: int = 0  # rises whenever the arrays are laid out anew
    errors: Errors = field(default_factory=dict)
    stored_chunks: dict[str, list[int]] = field(default_factory=dict)  # by variable; none for a new cube

    @cached_property
    def cells(self) -> Table:
        return self._table(self.layout.dims, cell_variables(self.layout))

    @cached_property
    def previews(self) -> Table | None:
        return self._table(self.layout.sample_axes[:-1], PREVIEW) if has_previews(self.layout) else None

    def _table(self, dims: tuple[str, ...], variables: dict[str, Variable]) -> Table:
        stored = tuple(self.stored_chunks.get(next(iter(variables)), ())[: len(dims)])
        chunks = stored or choose_chunks(self.layout.shape(dims), row_bytes(variables, self.layout))
        return Table(self.folder, self.layout, self.generation, dims, variables, chunks)

    @property
    def array_names(self) -> set[str]:
        return {*self.layout.dims, "truth", "monomial", *(name for t in self.tables for name in t.variables)}

    @property
    def tables(self) -> list[Table]:
        return [table for table in (self.cells, self.previews) if table]


@dataclass(frozen=True)
class Contents:
    cubes: dict[str, Cube] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
    foreign: dict[str, Any] = field(default_factory=dict)  # documents of what a user has added, by path


def read_contents(folder: Folder, *, must_exist: bool = True) -> Contents:
    """What a store holds. Without ``must_exist``, a place that is free for a new store holds nothing."""
    document = folder.read(ROOT)
    if document is None and not set(folder.entries()) - {PRIVATE, f"{ROOT}.partial", ".DS_Store"}:
        if must_exist:
            raise SweepError(f"There is no store at {folder}.")
        return Contents()
    try:
        root = json.loads(document or "")
        attributes = root["attributes"]
        if attributes["robust_sweep_format"] > FORMAT:
            raise SweepError(
                f"{folder} has format {attributes['robust_sweep_format']}. Upgrade robust-sweep."
            )
        nodes = root["consolidated_metadata"]["metadata"]
        cubes = {
            name: _read_cube(folder, name, each, nodes)
            for name, each in json.loads(attributes["cubes"]).items()
        }
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        advice = "" if must_exist else " It is left alone; choose another path for the store."
        raise SweepError(f"{folder} is not a robust-sweep store, or its {ROOT} is damaged.{advice}") from None
    own = {*cubes, *(f"{name}/{array}" for name, cube in cubes.items() for array in cube.array_names)}
    foreign = {
        path: node for path, node in nodes.items() if path not in own and folder.read(f"{path}/{ROOT}")
    }
    return Contents(cubes, attributes, foreign)


def _read_cube(folder: Folder, name: str, record: dict[str, Any], nodes: dict[str, Any]) -> Cube:
    chunks = {
        path.removeprefix(f"{name}/"): node["chunk_grid"]["configuration"]["chunk_shape"]
        for path, node in nodes.items()
        if path.startswith(f"{name}/")
    }
    return Cube(folder, from_record(record["layout"]), record["generation"], record["errors"], chunks)
