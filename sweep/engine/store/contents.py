"""What a store holds, as its root document says.

The root document has a copy of all the others, so replacing it changes a store's form in one step.
"""

import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePath
from typing import Any

from sweep.engine.grid.layout import from_record, to_record
from sweep.engine.store.arrays import Document
from sweep.engine.store.cubes import Cube
from sweep.engine.store.files import DOCUMENT
from sweep.engine.store.folders import PARTIAL, PRIVATE, Folder
from sweep.errors import SweepError

FORMAT = 2
ROOT_COPY = f"{PRIVATE}/root"  # of the root document, whose attributes xarray erases if a user saves there


@dataclass(frozen=True)
class Contents:
    cubes: dict[str, Cube] = field(default_factory=dict)
    attributes: Document = field(default_factory=dict)  # of the root
    foreign: dict[str, Document] = field(default_factory=dict)  # what a user has added, by path
    foreign_attributes: dict[str, Document] = field(default_factory=dict)  # and to the cubes, by name
    discarded: tuple[str, ...] = ()  # paths of our arrays and cubes whose files are still to be deleted

    def cube_attributes(self, name: str) -> Document:
        ours = self.cubes[name].attributes() | {"algorithms": sorted(self.cubes)}
        if "score" in self.attributes:
            ours["score"] = self.attributes["score"]
        return self.foreign_attributes.get(name, {}) | ours

    def members(self, name: str) -> dict[str, Document]:
        """The documents below a cube, by their paths from it."""
        added = {path.partition("/")[2]: d for path, d in self.foreign.items() if path.startswith(f"{name}/")}
        return added | self.cubes[name].documents

    def cube_document(self, name: str) -> Document:
        return _group(self.cube_attributes(name), self.members(name))

    def root_document(self) -> bytes:
        nodes, records = dict(self.foreign), {}
        fingerprints: dict[str, str] = {}
        for name, cube in sorted(self.cubes.items()):
            nodes[name] = _group(self.cube_attributes(name), {})
            nodes |= {f"{name}/{array}": document for array, document in cube.documents.items()}
            records[name] = {
                "layout": to_record(cube.layout),
                "generation": cube.generation,
                "errors": cube.errors,
                "cpus": cube.cpus,
            }
            fingerprints |= {
                key: node.fingerprint for key, node in cube.layout.nodes.items() if node.fingerprint
            }
        own = {"cubes": records, "fingerprints": fingerprints, "discarded": self.discarded}
        attributes = self.attributes | {
            name: json.dumps(value, sort_keys=True) for name, value in own.items()
        }
        return as_bytes(_group(attributes | {"robust_sweep_format": FORMAT}, nodes))


@dataclass(frozen=True)
class Store:
    folder: Folder
    # Turns the root's attributes and the nodes' documents of an earlier format into today's attributes.
    upgrade: Callable[[Document, dict[str, Document]], Document] = lambda attributes, nodes: attributes

    def __str__(self) -> str:
        return str(self.folder)

    def read(self, *, must_exist: bool = True) -> Contents:
        """Without ``must_exist``, a place that is free for a new store holds nothing."""
        folder = self.folder
        document = folder.read(DOCUMENT)
        if document is None and not set(folder.entries()) - {PRIVATE, DOCUMENT + PARTIAL, ".DS_Store"}:
            if must_exist:
                raise SweepError(f"There is no store at {folder}.")
            return Contents()
        try:
            root = json.loads(document or "")
            attributes, nodes = root["attributes"], root["consolidated_metadata"]["metadata"]
            if "robust_sweep_format" not in attributes:
                copy = json.loads(folder.read(ROOT_COPY) or "")
                attributes = copy["attributes"] | attributes
                nodes |= copy["consolidated_metadata"]["metadata"]
            if attributes["robust_sweep_format"] > FORMAT:
                raise SweepError(
                    f"{folder} has format {attributes['robust_sweep_format']}. Upgrade robust-sweep."
                )
            if attributes["robust_sweep_format"] < FORMAT:
                attributes = self.upgrade(attributes, nodes)
            cubes = {
                name: self._cube(name, each, nodes) for name, each in json.loads(attributes["cubes"]).items()
            }
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            advice = "" if must_exist else " It is left alone; choose another path for the store."
            if must_exist and str(folder).endswith(".toml"):
                advice = f" A config's store is by default runs/{PurePath(str(folder)).stem}.zarr."
            raise SweepError(
                f"{folder} is not a robust-sweep store, or its {DOCUMENT} is damaged.{advice}"
            ) from None
        discarded = tuple(json.loads(attributes.get("discarded", "[]")))
        own = {
            *discarded,
            *cubes,
            *(f"{name}/{array}" for name, cube in cubes.items() for array in cube.documents),
        }
        foreign = {
            path: d for path, d in nodes.items() if path not in own and folder.read(f"{path}/{DOCUMENT}")
        }
        return Contents(cubes, attributes, foreign, discarded=discarded)

    def _cube(self, name: str, record: Document, nodes: dict[str, Document]) -> Cube:
        layout = from_record(record["layout"])
        coordinates = [*layout.dims, *layout.outputs.labels, *layout.coordinates]
        arrays = [*coordinates, *layout.cell_variables, *layout.preview_variables]
        documents = {array: nodes[f"{name}/{array}"] for array in arrays}
        return Cube(self.folder, layout, record["generation"], documents, record["errors"], record["cpus"])


def as_bytes(document: Document) -> bytes:
    return json.dumps(document, sort_keys=True).encode()  # a user's attributes may hold NaN


def _group(attributes: Document, members: dict[str, Document]) -> Document:
    empty = _empty_group()
    consolidated = empty["consolidated_metadata"] | {"metadata": members}
    return empty | {"attributes": attributes, "consolidated_metadata": consolidated}


@cache
def _empty_group() -> Document:
    import zarr  # slow to import, so a run starts its workers first
    from zarr.storage import MemoryStore

    files: dict[str, Any] = {}
    zarr.create_group(MemoryStore(files))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that consolidated metadata are not yet in Zarr's specification
        zarr.consolidate_metadata(MemoryStore(files))
    return dict(json.loads(files[DOCUMENT].to_bytes()))
