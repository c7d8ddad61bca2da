"""One cube of a store: its layout, and the Zarr arrays that hold it."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.engine.config.values import as_array, text
from sweep.engine.grid.equality import rules_of
from sweep.engine.grid.layout import Layout
from sweep.engine.grid.outputs import Preview, Variable
from sweep.engine.store.arrays import ArraySet, Document, array_document, choose_chunks, open_array
from sweep.engine.store.folders import Folder
from sweep.errors import SweepError

Errors = dict[str, dict[str, Any]]  # message, traceback and cell, by the key that cells hold


@dataclass(frozen=True, eq=False)
class Cube:
    folder: Folder
    layout: Layout
    generation: int  # rises whenever the arrays are laid out anew
    documents: dict[str, Document]  # by array
    errors: Errors = field(default_factory=dict)
    cpus: list[str] = field(default_factory=list)  # the kinds that have computed its cells

    @property
    def name(self) -> str:
        return self.layout.algorithm

    @cached_property
    def cells(self) -> ArraySet:
        return self._array_set(self.layout.dims, self.layout.cell_variables)

    @cached_property
    def previews(self) -> dict[Preview, ArraySet]:
        groups = self.layout.previews.items()
        return {each: self._array_set(self.layout.preview_axes(each), names) for each, names in groups}

    def attributes(self) -> Document:
        layout = self.layout
        attributes = layout.attributes | {
            "algorithm": layout.algorithm,
            "sample_axes": list(layout.sample_axes),
            "setting_axes": list(layout.setting_axes),
            "applies": rules_of(layout),
            "errors": self.errors,
        }
        return {k: json.dumps(v, sort_keys=True) if isinstance(v, dict) else v for k, v in attributes.items()}

    @property
    def coordinate_names(self) -> list[str]:
        return [name for name in self.documents if name not in self.layout.outputs.variables]

    def write_coordinates(self, names: list[str]) -> None:
        for name, _, values in _coordinates(self.layout):
            if name in names:
                open_array(self.folder, f"{self.name}/{name}", self.documents[name])[:] = values

    def _array_set(self, dims: tuple[str, ...], names: list[str]) -> ArraySet:
        return ArraySet(
            self.folder, self.layout, self.generation, dims, {n: self.documents[n] for n in names}
        )


def new_cube(folder: Folder, layout: Layout, generation: int) -> Cube:
    """Nothing is written yet."""
    _refuse_shared_names(layout)
    documents, outputs = {}, layout.outputs
    for name, dim, values in _coordinates(layout):
        long_name = layout.coordinates[name].long_name if name in layout.coordinates else name
        fill = {"U": "", "f": math.nan, "b": False}.get(values.dtype.kind, 0)
        variable = Variable(layout.long_names.get(name, long_name), values.dtype.str, fill=fill)
        documents[name] = array_document(variable, {dim: len(values)}, values.shape, generation)
    groups = [(layout.preview_axes(preview), names) for preview, names in layout.previews.items()]
    for dims, names in [(layout.dims, layout.cell_variables), *groups]:
        chunks = choose_chunks(layout.shape(dims), outputs.row_bytes(names))
        labelled_by = " ".join(name for name, each in layout.coordinates.items() if each.dim in dims)
        for name in names:
            variable, row = outputs.variables[name], outputs.row_shape(name)
            sizes = dict(zip((*dims, *variable.dims), (*layout.shape(dims), *row), strict=True))
            documents[name] = array_document(variable, sizes, (*chunks, *row), generation, labelled_by)
    if folder.ignores_case:
        _refuse_twins(layout.algorithm, documents)
    return Cube(folder, layout, generation, documents)


def _refuse_twins(cube: str, names: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (twin := seen.setdefault(name.lower(), name)) != name:
            raise SweepError(
                f"{cube} has both {twin!r} and {name!r}. Each is stored in a folder of that name, and this "
                "file system ignores letter case. Rename one of them."
            )


def _refuse_shared_names(layout: Layout) -> None:
    """Each array is a folder of the cube, so two of one name would write over each other."""
    outputs = layout.outputs
    names = Counter([*layout.axes, *layout.coordinates, *outputs.sizes, *outputs.variables])
    name, count = names.most_common(1)[0]
    if count > 1:
        raise SweepError(
            f"In the cube {layout.algorithm}, {name!r} would name both an output and a dimension. "
            "Give one of them another name, or choose another --store."
        )


def _coordinates(layout: Layout) -> Iterator[tuple[str, str, NDArray[Any]]]:
    """Name, dimension and values."""
    for dim in layout.dims:
        yield dim, dim, as_array(layout.axes[dim])
    for dim, labels in layout.outputs.labels.items():
        yield dim, dim, as_array(labels)
    for name, each in layout.coordinates.items():
        yield name, each.dim, np.array([each.by_value[text(value)] for value in layout.axes[each.dim]])
