"""The Zarr 3 documents and coordinates that describe a store.

The root document holds a copy of all the others, so replacing it changes a store's form in one step.
"""

import base64
import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.engine.config.values import Value, is_number, text
from sweep.engine.grid.layout import OUTLIERS, SAMPLE, Layout, to_record
from sweep.engine.grid.variables import MONOMIALS, Variable, row_shape
from sweep.engine.store.chunks import CODECS, chunk_name, encode, key_encoding
from sweep.engine.store.cubes import FORMAT, ROOT, Contents, Cube

Document = dict[str, Any]

_LONG_NAMES = {"epsilon": "contamination ε", "truth": "what bias is measured from"}


def root_document(contents: Contents) -> bytes:
    nodes: Document = dict(contents.foreign)
    records = {}
    fingerprints: dict[str, str] = {}
    for name, cube in sorted(contents.cubes.items()):
        nodes[name] = _group(cube_attributes(cube, contents), {})
        nodes |= {f"{name}/{array}": document for array, document in _arrays(cube).items()}
        records[name] = {
            "layout": to_record(cube.layout),
            "generation": cube.generation,
            "errors": cube.errors,
        }
        fingerprints |= {key: n.fingerprint for key, n in cube.layout.nodes.items() if n.fingerprint}
    own = {
        name: json.dumps(v, sort_keys=True)
        for name, v in (("cubes", records), ("fingerprints", fingerprints))
    }
    return _dump(_group(contents.attributes | own | {"robust_sweep_format": FORMAT}, nodes))


def cube_documents(cube: Cube, contents: Contents) -> dict[str, bytes]:
    """By key. The group's own comes last."""
    name, arrays = cube.layout.algorithm, _arrays(cube)
    documents = {f"{name}/{array}/{ROOT}": _dump(document) for array, document in arrays.items()}
    return documents | {f"{name}/{ROOT}": _dump(_group(cube_attributes(cube, contents), arrays))}


def coordinate_chunks(cube: Cube) -> dict[str, bytes]:
    chunk = chunk_name(cube.generation, [0])
    return {f"{cube.layout.algorithm}/{name}/{chunk}": encode(v) for name, _, v in _coordinates(cube.layout)}


def _coordinates(layout: Layout) -> Iterator[tuple[str, str, NDArray[Any]]]:
    """Name, dimension and values."""
    for dim in layout.dims:
        yield dim, dim, _as_array(layout.axes[dim])
    truths = [layout.datasets[text(label)]["truth"] for label in layout.axes["dataset"]]
    yield "truth", "dataset", np.array(truths)
    if "monomial" in layout.sizes:
        yield "monomial", "monomial", np.array(MONOMIALS)


def _as_array(values: tuple[Value, ...]) -> NDArray[Any]:
    if all(map(is_number, values)) or all(isinstance(value, bool) for value in values):
        return np.array(values)
    return np.array([text(value) for value in values])  # fixed width: xarray cannot plot along other text


def _arrays(cube: Cube) -> dict[str, Document]:
    arrays = {}
    for name, dim, values in _coordinates(cube.layout):
        fill = {"U": "", "f": math.nan, "b": False}.get(values.dtype.kind, 0)
        variable = Variable(_LONG_NAMES.get(name, name), values.dtype.str, fill=fill)
        arrays[name] = _array(cube, variable, (dim,), values.shape, values.shape)
    for table in cube.tables:
        for name, variable in table.variables.items():
            arrays[name] = _array(cube, variable, table.dims, table.shape, table.chunk_shape)
            arrays[name]["attributes"]["coordinates"] = "truth"
    return arrays


def _array(
    cube: Cube, variable: Variable, dims: tuple[str, ...], shape: tuple[int, ...], chunks: tuple[int, ...]
) -> Document:
    dtype, row = np.dtype(variable.dtype), row_shape(variable, cube.layout)
    attributes = {"long_name": variable.long_name}
    if dtype.kind == "f":  # xarray's spelling of NaN
        attributes["_FillValue"] = base64.b64encode(np.float64("nan").tobytes()).decode()
    fixed_width = {"name": "fixed_length_utf32", "configuration": {"length_bytes": dtype.itemsize}}
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [*shape, *row],
        "dimension_names": [*dims, *variable.dims],
        "data_type": fixed_width if dtype.kind == "U" else dtype.name,
        "fill_value": "NaN" if dtype.kind == "f" else variable.fill,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [*chunks, *row]}},
        "chunk_key_encoding": key_encoding(cube.generation),
        "codecs": CODECS,
        "attributes": attributes,
    }


def _group(attributes: Document, members: Document) -> Document:
    consolidated = {"kind": "inline", "must_understand": False, "metadata": members}
    return {
        "zarr_format": 3,
        "node_type": "group",
        "attributes": attributes,
        "consolidated_metadata": consolidated,
    }


def cube_attributes(cube: Cube, contents: Contents) -> Document:
    layout = cube.layout
    return {
        "algorithm": layout.algorithm,
        "algorithms": sorted(contents.cubes),
        "kind": layout.kind,
        "sample_axes": list(layout.sample_axes),
        "setting_axes": list(layout.setting_axes),
        "applies": json.dumps(_applies(layout), sort_keys=True),
        "features": json.dumps(
            {label: d["features"] for label, d in layout.datasets.items()}, sort_keys=True
        ),
        "errors": json.dumps(cube.errors, sort_keys=True),
    }


def _applies(layout: Layout) -> dict[str, dict[str, list[str]]]:
    """For each axis that only some functions take, their labels by role."""
    takers: dict[str, set[str | None]] = {}

    def visit(key: str, chosen: str | None) -> None:
        node = layout.nodes[key]
        for dim in node.swept:
            takers.setdefault(dim, set()).add(chosen)
        for role in node.takes:
            for child, place in layout.labels(node, role).items():
                visit(child, chosen if place is None else child)

    for root in (SAMPLE, OUTLIERS, layout.root):
        visit(root, None)
    applies: dict[str, dict[str, list[str]]] = {}
    for dim, keys in takers.items():
        for key in sorted(map(str, keys)) if None not in keys else ():
            role, _, label = key.partition(".")
            applies.setdefault(dim, {}).setdefault(role, []).append(label)
    return applies


def _dump(document: Document) -> bytes:
    return json.dumps(document, sort_keys=True, allow_nan=False).encode()
