"""Changing a store's form by steps that a kill cannot leave half done, deleting only files that we wrote.

New arrays are written beside the old, under other chunk names. Replacing the root document then switches all
cubes at once. The other documents and the old chunks are tidied afterwards, by the next run if need be.
"""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import replace

from sweep.engine.store.arrays import Document, chunk_name
from sweep.engine.store.contents import ROOT_COPY, Contents, as_bytes
from sweep.engine.store.cubes import Cube
from sweep.engine.store.files import DOCUMENT, is_intact
from sweep.engine.store.folders import PARTIAL, Folder
from sweep.errors import SweepError

_CHUNK = re.compile(r"(c\.)?\d+(\.\d+)*")


def with_users_additions(folder: Folder, contents: Contents) -> Contents:
    """What a user saves into a cube's own folder is not in the root document yet."""
    foreign, attributes = dict(contents.foreign), {}
    for name, cube in contents.cubes.items():
        for key in folder.keys(name):
            path, _, file = key.rpartition("/")
            is_ours = path == name or path.partition("/")[2] in cube.documents or path in contents.discarded
            if file == DOCUMENT and not is_ours and (document := _read_document(folder, key)):
                foreign[path] = document
        found = (_read_document(folder, f"{name}/{DOCUMENT}") or {}).get("attributes", {})
        ours = {*cube.attributes(), "algorithms", "score"}
        attributes[name] = {key: value for key, value in found.items() if key not in ours}
    return replace(contents, foreign=foreign, foreign_attributes=attributes)


def make_room(cube: Cube) -> None:
    """Start a generation: delete the chunks that a killed run left under its names, and write coordinates."""
    variables = cube.layout.outputs.variables
    stale = [key for key in _our_files(cube.folder, cube.name, variables) if _is_current_chunk(key, cube)]
    try:
        _remove(cube.folder, stale)
    except PermissionError as error:
        raise SweepError(
            f"Cannot delete old chunks of {cube.name} in {cube.folder}: {error}. They would be taken for new "
            "results, so the run stops. Allow deletes there, or choose another --store."
        ) from error
    cube.write_coordinates(cube.coordinate_names)


def refuse_to_spoil(contents: Contents, new: Cube) -> None:
    """A user's array in a cube's folder can stay while the cube keeps its shape, unless we need its name."""
    old, outputs = contents.cubes.get(new.name), new.layout.outputs
    for path, document in contents.foreign.items():
        cube, _, array = path.partition("/")
        if cube != new.name:
            continue
        dims = document.get("dimension_names") or ()
        keeps_shape = (
            old is not None
            and old.layout.axes == new.layout.axes
            and all(old.layout.outputs.extent(dim) == outputs.extent(dim) for dim in dims)
        )
        if not keeps_shape or array in new.documents:
            raise SweepError(
                f"{new.folder}/{path} is not a sweep's, and growth would spoil it. Move it out of the store."
            )


def switch(folder: Folder, before: Contents, after: Contents, tell: Callable[[str], None]) -> Contents:
    """Make ``after`` the store's contents."""
    discarded = (_paths(before) | set(before.discarded)) - _paths(after)
    after = replace(after, discarded=tuple(sorted(discarded)))
    if (document := after.root_document()) != folder.read(DOCUMENT):
        folder.write(DOCUMENT, document)
        return tidy(folder, after, tell)
    return after


def tidy(folder: Folder, contents: Contents, tell: Callable[[str], None]) -> Contents:
    """Bring the files in line with the root document. Safe to repeat, and to cut short."""
    is_clean = True
    _keep_copy(folder, contents)
    for name in sorted({*contents.cubes, *(path.partition("/")[0] for path in contents.discarded)}):
        cube = contents.cubes.get(name)
        gone = [path.partition("/")[2] for path in contents.discarded if path.startswith(f"{name}/")]
        stray = _our_files(folder, name, gone)
        outdated: dict[str, Document] = {}
        if cube:
            current = _our_files(folder, name, cube.documents)
            stray += [key for key in current if not (key.endswith(DOCUMENT) or _is_current_chunk(key, cube))]
            wanted = {f"{name}/{array}/{DOCUMENT}": document for array, document in cube.documents.items()}
            wanted[f"{name}/{DOCUMENT}"] = contents.cube_document(name)  # last, as it has the others' copies
            outdated = {key: each for key, each in wanted.items() if _read_document(folder, key) != each}
        try:
            if stray or not cube:  # no old document may stand beside a new one, or outlast its chunks
                folder.remove([f"{name}/{DOCUMENT}"] if outdated or not cube else [])
                folder.remove(outdated)
            _remove(folder, stray)
        except PermissionError as error:
            is_clean = False
            tell(f"Old chunks of {name} stay in {folder}, since deleting them was refused: {error}.")
        for key, document in outdated.items():
            folder.write(key, as_bytes(document), durable=False)
        if cube:
            first = chunk_name(cube.generation, [0])
            names = cube.coordinate_names
            cube.write_coordinates([n for n in names if not is_intact(folder.read(f"{name}/{n}/{first}"))])
    if contents.discarded and is_clean:
        contents = replace(contents, discarded=())
        folder.write(DOCUMENT, contents.root_document())
        _keep_copy(folder, contents)
    return contents


def _keep_copy(folder: Folder, contents: Contents) -> None:
    if (document := contents.root_document()) != folder.read(ROOT_COPY):
        folder.write(ROOT_COPY, document)


def _paths(contents: Contents) -> set[str]:
    arrays = (f"{name}/{array}" for name, cube in contents.cubes.items() for array in cube.documents)
    return {*contents.cubes, *arrays}


def _our_files(folder: Folder, cube: str, arrays: Collection[str]) -> list[str]:
    """The chunks and documents of these arrays, and nothing that a user may have put beside them."""
    found = []
    for key in folder.keys(cube) if arrays else ():
        _, *within, file = key.split("/")
        file = file.removesuffix(PARTIAL)
        if (len(within) == 1 and within[0] in arrays and (file == DOCUMENT or _CHUNK.fullmatch(file))) or (
            not within and key.endswith(DOCUMENT + PARTIAL)
        ):
            found.append(key)
    return found


def _is_current_chunk(key: str, cube: Cube) -> bool:
    file = key.rpartition("/")[2]
    return bool(_CHUNK.fullmatch(file)) and file.startswith("c.") == (cube.generation % 2 == 0)


def _remove(folder: Folder, keys: list[str]) -> None:
    """Statuses first, so that none outlasts the values that it vouches for."""
    folder.remove([key for key in keys if key.split("/")[1] == "status"])
    folder.remove([key for key in keys if key.split("/")[1] != "status"])


def _read_document(folder: Folder, key: str) -> Document | None:
    try:
        return dict(json.loads(folder.read(key) or ""))
    except ValueError:
        return None
