"""Making a store ready for a study, by steps that a kill cannot leave half done.

``compare`` only reads. ``apply`` writes grown cubes beside the old, replaces the root document, and tidies.
"""

import json
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from algorithms.core.fit import Floats
from sweep.engine.config.values import is_number, text
from sweep.engine.grid import growth
from sweep.engine.grid.cells import Mask, Placement
from sweep.engine.grid.layout import Layout, to_record
from sweep.engine.grid.resolving import refuse_too_many
from sweep.engine.store import metadata
from sweep.engine.store.cubes import ROOT, Contents, Cube, read_contents
from sweep.engine.store.folders import Folder
from sweep.engine.store.inspection import Inspection, Status, inspect_cube
from sweep.engine.store.regridding import copy_results, grown_status
from sweep.errors import SweepError, suggestion
from sweep.status import DONE, FAILED, PENDING


@dataclass(frozen=True)
class Target:
    """A cube as it will be, for the layout that a config wants."""

    cube: Cube
    wanted: Layout
    status: Status  # kept up to date by the writer
    old: tuple[Cube, Inspection] | None = None  # what it takes its results from

    @cached_property
    def placement(self) -> Placement:
        return Placement(self.cube.layout, self.wanted)

    def fits(self, status: int) -> Mask:
        """The config's distinct fits that have a cell of this status."""
        return self.placement.fits_with(self.status == status)

    def missing(self, retry_failed: bool) -> Mask:
        missing = self.fits(PENDING) | self.fits(FAILED) if retry_failed else self.fits(PENDING)
        if self.old and self.old[1].lost_previews:  # any one fit of a sample brings its preview back
            samples = self.placement.samples.distinct
            missing[samples[samples % len(self.wanted.axes["repeat"]) == 0], 0] = True
        return missing

    def standard_errors(self) -> Floats:
        """Of the mean biases that the config asks for. Infinite with one repeat done, and NaN with none."""
        stored, placement = self.cube.layout, self.placement
        bias = self.cube.cells.read_whole("bias").reshape(stored.n_samples, -1)
        rows, columns = (side.stored[side.starts] for side in (placement.samples, placement.settings))
        by_repeat = bias[np.ix_(rows, columns)].reshape(-1, len(self.wanted.axes["repeat"]), len(columns))
        done = np.ma.masked_invalid(by_repeat)
        errors = (done.std(axis=1, ddof=1) / np.sqrt(done.count(axis=1))).filled(np.inf)
        return np.where(done.count(axis=1), errors, np.nan).ravel()

    @property
    def has_results(self) -> bool:
        return bool((self.status == DONE).any())


@dataclass(frozen=True)
class Update:
    folder: Folder
    before: Contents
    targets: list[Target]
    dropped: list[str]

    def notices(self) -> Iterator[str]:
        for target in self.targets:
            for key in target.old[1].damaged if target.old else ():
                yield f"The chunk {key} is damaged. Its cells are computed again."
            for dim, values in target.wanted.axes.items():
                stored = target.cube.layout.axes[dim]
                if is_number(values[-1]) and not is_number(stored[-1]):
                    example = f"sel({dim}={text(values[0])!r})"
                    yield f"The store also has {dim} = {stored[-1]!r}, so that axis is text: {example}."


def compare(folder: Folder, layouts: Sequence[Layout], recompute: Collection[str] = ()) -> Update:
    contents = read_contents(folder, must_exist=False)
    wanted = {layout.algorithm: layout for layout in layouts}
    for name in {*recompute} - {*wanted, *contents.cubes}:
        raise SweepError(
            f"Cannot recompute {name!r}: no such algorithm. {suggestion(name, wanted | contents.cubes)}"
        )
    dropped = [name for name in recompute if name not in wanted]
    for name in {*contents.cubes} - {*wanted, *dropped}:
        for twin in (other for other in wanted if other.lower() == name.lower()):
            raise SweepError(f"{folder} holds {name!r}, which differs from {twin!r} only in letter case.")
    for path in (path for path in contents.foreign if path.partition("/")[0] in {*wanted, *contents.cubes}):
        raise SweepError(
            f"{folder}/{path} is not a sweep's, and growth would spoil it. Move it out of the store."
        )
    kept: dict[str, tuple[Cube, Inspection]] = {}
    conflicts: dict[str, list[str]] = {}
    for name, cube in contents.cubes.items():
        if name in recompute:
            continue
        if name in wanted:
            changes = list(growth.changes(cube.layout, wanted[name]))
        else:
            changes = [change for layout in layouts for change in growth.shared_changes(cube.layout, layout)]
        if name in wanted or changes:
            found = inspect_cube(cube)
            if not changes:
                kept[name] = (cube, found)
            elif (found.status == DONE).any() or found.damaged:
                conflicts[name] = changes
            elif name not in wanted:  # a cube without results has nothing to protect
                dropped.append(name)
    if conflicts:
        raise _another_experiment(folder, conflicts, wanted)
    grown = [
        growth.merged(kept[name][0].layout, new) if name in kept else new for name, new in wanted.items()
    ]
    refuse_too_many(grown)
    targets = [
        _target(Cube(folder, layout), wanted[name], contents.cubes.get(name), kept.get(name))
        for name, layout in zip(wanted, grown, strict=True)
    ]
    return Update(folder, contents, targets, dropped)


def apply(update: Update, attributes: dict[str, Any]) -> Contents:
    folder, before = update.folder, update.before
    if before.attributes:
        tidy(folder, before)
    else:  # from here on, the place is known as a store
        folder.write(ROOT, metadata.root_document(Contents({}, attributes)))
    cubes = {name: cube for name, cube in before.cubes.items() if name not in update.dropped}
    for target in update.targets:
        name = target.wanted.algorithm
        cubes[name] = target.cube
        if name not in before.cubes:  # a run that was killed may have left files here
            folder.remove(folder.keys(name))
        if target.old:
            folder.remove(target.old[1].discard)
        if name not in before.cubes or target.cube.generation != before.cubes[name].generation:
            for key, content in metadata.coordinate_chunks(target.cube).items():
                folder.write(key, content)
            if target.old:
                copy_results(target.old[0], target.old[1].status, target.cube)
    after = Contents(cubes, attributes, before.foreign)
    if commit(folder, after):
        for name in update.dropped:
            folder.remove(folder.keys(name))
    return after


def commit(folder: Folder, contents: Contents) -> bool:
    """Make ``contents`` the store's, and say whether that changed anything."""
    document = metadata.root_document(contents)
    if document == folder.read(ROOT):
        return False
    folder.write(ROOT, document)
    tidy(folder, contents)
    return True


def tidy(folder: Folder, contents: Contents) -> None:
    """Bring each cube's files in line with the root document. Safe to repeat, and to cut short."""
    for name, cube in contents.cubes.items():
        documents = metadata.cube_documents(cube, contents)
        derived = metadata.coordinate_chunks(cube) | documents
        outdated = [key for key, content in derived.items() if folder.read(key) != content]
        chunks = {table.key(v, c) for table in cube.tables for v in table.variables for c in table.chunks}
        stray = set(folder.keys(name)) - chunks - derived.keys()
        # Old documents go first, so that none stands beside a new one; then statuses before their values.
        folder.remove(reversed([key for key in outdated if key in documents]))
        folder.remove(sorted(stray, key=lambda key: f"{name}/status/" not in key))
        for key in outdated:
            folder.write(key, derived[key], durable=False)


def _target(cube: Cube, wanted: Layout, stored: Cube | None, kept: tuple[Cube, Inspection] | None) -> Target:
    cube = replace(cube, generation=stored.generation + 1 if stored else 0)
    if kept is None:
        return Target(cube, wanted, np.zeros(cube.cells.bounds[-1], np.int8))
    old, found = kept
    cube = replace(cube, errors=dict(old.errors))
    if _form(cube.layout) == _form(old.layout):
        return Target(replace(old, layout=cube.layout, errors=cube.errors), wanted, found.status, kept)
    return Target(cube, wanted, grown_status(old, found.status, cube), kept)


def _form(layout: Layout) -> object:
    """All that decides which result lies in which place."""
    swept = {key: node.swept for key, node in layout.nodes.items()}
    return swept, layout.dims, json.dumps(to_record(replace(layout, nodes={})), sort_keys=True)


def _another_experiment(
    folder: Folder, conflicts: dict[str, list[str]], wanted: Collection[str]
) -> SweepError:
    changes = "".join(f"\n  - {c}" for c in dict.fromkeys(c for listed in conflicts.values() for c in listed))
    options = " ".join(f"--recompute {shlex.quote(name)}" for name in conflicts)
    verb = "replace" if set(conflicts) <= set(wanted) else "discard"
    return SweepError(
        f"{folder} holds results of a different experiment:{changes}\n"
        f"To {verb} those results, add {options}. To keep them, choose another --store."
    )
