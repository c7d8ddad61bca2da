"""Making a store ready for a study. ``compare`` only reads, and ``apply`` grows the cubes."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sweep.engine.config.values import is_number, text
from sweep.engine.grid import growth
from sweep.engine.grid.layout import Layout, to_record
from sweep.engine.grid.placement import Mask, Placement
from sweep.engine.grid.study import refuse_too_many
from sweep.engine.store import switching
from sweep.engine.store.arrays import Document
from sweep.engine.store.contents import Contents, Store
from sweep.engine.store.cubes import Cube, new_cube
from sweep.engine.store.files import DOCUMENT
from sweep.engine.store.inspection import (
    MEASURE_FAILED,
    UNMEASURED,
    Inspection,
    Status,
    inspect_cube,
    is_done,
)
from sweep.engine.store.regridding import copy_results, grown_status
from sweep.errors import SweepError, suggestion
from sweep.shell import quoted
from sweep.status import FAILED, PENDING


@dataclass(frozen=True)
class Requests:
    """What a user says about the results that a store already holds."""

    retry_failed: bool = False
    recompute: Collection[str] = ()  # cubes to discard first
    accept: Collection[str] = ()  # cubes whose code has changed without changing their results


@dataclass(frozen=True)
class Stored:
    """A cube as a run found it."""

    cube: Cube
    found: Inspection
    kept: set[str]  # the variables that still mean what they did


@dataclass
class Target:
    """A cube as it will be, for the layout that a config wants. The writer keeps it up to date."""

    cube: Cube
    wanted: Layout
    status: Status
    old: Stored | None = None  # what it takes its results from

    @cached_property
    def placement(self) -> Placement:
        return Placement(self.cube.layout, self.wanted)

    def fits(self, *states: int) -> Mask:
        """The config's distinct fits that have a cell in one of these states."""
        is_state = np.zeros(8, dtype=bool)
        is_state[list(states)] = True
        return self.placement.fits_with(is_state[self.status])

    def missing(self, retry_failed: bool) -> Mask:
        missing = self.fits(PENDING, UNMEASURED, *((FAILED, MEASURE_FAILED) if retry_failed else ()))
        if self.old and self.old.found.lost_previews:
            samples = self.placement.samples.distinct
            missing[
                np.ix_(samples[samples % self.wanted.n_repeats == 0], self.placement.settings.distinct)
            ] = True
        return missing

    @property
    def has_results(self) -> bool:
        return bool(is_done(self.status).any())


@dataclass(frozen=True)
class Update:
    store: Store
    before: Contents
    targets: list[Target]
    dropped: list[str]
    remeasured: list[Target] = field(default_factory=list)  # cubes outside the config that lose a metric

    def notices(self) -> Iterator[str]:
        for target in self.targets:
            for key in target.old.found.damaged if target.old else ():
                yield f"The chunk {key} is damaged. Its cells are computed again."
            for dim, values in target.wanted.axes.items():
                stored = target.cube.layout.axes[dim]
                if is_number(values[-1]) and not is_number(stored[-1]):
                    example = f"sel({dim}={text(values[0])!r})"
                    yield (
                        f"The store also has {dim} = {stored[-1]!r}, so that axis is text: {example}. "
                        f"To have numbers instead, add --recompute {quoted(target.cube.name)}."
                    )
        for target in self.remeasured:
            yield f"{target.cube.name} is not in the config, so it loses the metrics that have changed."


def compare(store: Store, layouts: Sequence[Layout], requests: Requests) -> Update:
    contents = switching.with_users_additions(store.folder, store.read(must_exist=False))
    wanted = {layout.algorithm: layout for layout in layouts}
    _check_names(store, contents, wanted, requests)
    dropped = [name for name in requests.recompute if name not in wanted]
    kept: dict[str, Inspection] = {}
    conflicts: dict[str, list[growth.Change]] = {}
    for name, cube in contents.cubes.items():
        if name in requests.recompute:
            continue
        if name in wanted:
            changes = list(growth.changes(cube.layout, wanted[name]))
        else:
            changes = [change for layout in layouts for change in growth.shared_changes(cube.layout, layout)]
        changes = [change for change in changes if not (change.is_code and name in requests.accept)]
        if name in wanted or changes:
            found = inspect_cube(cube)
            if not changes:
                kept[name] = found
            elif is_done(found.status).any() or found.damaged:
                conflicts[name] = changes
            elif name not in wanted:  # a cube without results has nothing to protect
                dropped.append(name)
    if conflicts:
        raise another_experiment(store, conflicts, wanted)
    grown = {
        n: growth.merged(contents.cubes[n].layout, new) if n in kept else new for n, new in wanted.items()
    }
    refuse_too_many(list(grown.values()))
    targets = [
        _target(store, grown[name], layout, contents.cubes.get(name), kept.get(name), requests.retry_failed)
        for name, layout in wanted.items()
    ]
    outside = [cube for name, cube in contents.cubes.items() if name not in {*wanted, *dropped}]
    update = Update(store, contents, targets, dropped, list(_losing_metrics(store, outside, layouts[0])))
    _refuse_to_spoil(update)
    return update


def apply(
    update: Update, attributes: Document, accept: Collection[str], tell: Callable[[str], None]
) -> Contents:
    folder, before = update.store.folder, update.before
    if before.attributes:
        before = switching.tidy(folder, before, tell)
    else:  # from here on, the place is known as a store
        folder.write(DOCUMENT, Contents({}, attributes).root_document())
    cubes = {name: cube for name, cube in before.cubes.items() if name not in update.dropped}
    for name in cubes.keys() & set(accept):
        layout = growth.with_accepted_code(cubes[name].layout, [target.wanted for target in update.targets])
        cubes[name] = replace(cubes[name], layout=layout)
    for target in (*update.targets, *update.remeasured):
        cube, old = target.cube, target.old
        cubes[cube.name] = cube
        if old:
            folder.remove(old.found.discard)
            folder.remove(old.found.damaged)
        if old is None or cube.generation != old.cube.generation:
            switching.make_room(cube)
        if old and cube.generation != old.cube.generation:
            copy_results(old.cube, old.found.status, cube, old.kept)
    others = {name: value for name, value in before.attributes.items() if name != "score"}
    return switching.switch(
        folder, before, replace(before, cubes=cubes, attributes=others | attributes), tell
    )


def _target(
    store: Store, layout: Layout, wanted: Layout, stored: Cube | None, found: Inspection | None, retry: bool
) -> Target:
    if stored is None or found is None:
        cube = new_cube(store.folder, layout, stored.generation + 1 if stored else 0)
        return Target(cube, wanted, np.zeros(cube.cells.bounds[-1], np.int8))
    outdated = growth.outdated_measures(stored.layout, wanted.measures)
    unfilled = {*outdated, *(layout.unfilled if (found.status >= UNMEASURED).any() else ())}
    if retry and (found.status == MEASURE_FAILED).any():
        unfilled.update(wanted.measures)
    if outdated:
        found.status[is_done(found.status)] = UNMEASURED
    layout = replace(layout, unfilled=tuple(sorted(unfilled)) or layout.unfilled)
    old = Stored(stored, found, set(growth.kept_outputs(stored.layout, wanted.measures).variables))
    if not outdated and _form(layout) == _form(stored.layout):
        return Target(replace(stored, layout=layout), wanted, found.status, old)
    cube = replace(
        new_cube(store.folder, layout, stored.generation + 1), errors=stored.errors, cpus=stored.cpus
    )
    return Target(cube, wanted, grown_status(stored, found.status, cube), old)


def _losing_metrics(store: Store, cubes: list[Cube], config: Layout) -> Iterator[Target]:
    for cube in cubes:
        layout = growth.without_replaced_measures(cube.layout, config.measures)
        if layout is not cube.layout:
            yield _target(store, layout, layout, cube, inspect_cube(cube), retry=False)


def _form(layout: Layout) -> object:
    """All that decides the arrays, and which result lies in which place."""
    record = to_record(replace(layout, nodes={}, measures={}, unfilled=(), attributes={}))
    return {key: node.swept for key, node in layout.nodes.items()}, json.dumps(record, sort_keys=True)


def _check_names(store: Store, contents: Contents, wanted: Collection[str], requests: Requests) -> None:
    known = {*wanted, *contents.cubes}
    for verb, names in (("recompute", requests.recompute), ("accept", requests.accept)):
        if unknown := [name for name in names if name not in known]:
            raise SweepError(
                f"Cannot {verb} {unknown[0]!r}: no such algorithm. {suggestion(unknown[0], known)}"
            )
    by_lower_case = {name.lower(): name for name in wanted}
    for name in contents.cubes.keys() - {*wanted, *requests.recompute}:
        if twin := by_lower_case.get(name.lower()):
            raise SweepError(f"{store} holds {name!r}, which differs from {twin!r} only in letter case.")


def _refuse_to_spoil(update: Update) -> None:
    before, folder = update.before, update.store.folder
    for target in (*update.targets, *update.remeasured):
        name = target.cube.name
        if name not in before.cubes and name not in before.discarded and folder.read(f"{name}/{DOCUMENT}"):
            raise SweepError(
                f"{folder}/{name} is not a sweep's. Move it, or give the algorithm another label."
            )
        switching.refuse_to_spoil(before, target.cube)
    for path in before.foreign:
        if path.partition("/")[0] in update.dropped:
            raise SweepError(
                f"{folder}/{path} is not a sweep's, but its cube is to go. Move it out of the store."
            )


def another_experiment(
    store: Store, conflicts: dict[str, list[growth.Change]], wanted: Collection[str]
) -> SweepError:
    listed = [change for changes in conflicts.values() for change in changes]
    bullets = "".join(f"\n  - {words}" for words in dict.fromkeys(change.words for change in listed))
    recompute, accept = (
        " ".join(f"{flag} {quoted(n)}" for n in conflicts) for flag in ("--recompute", "--accept")
    )
    verb = "replace" if set(conflicts) <= set(wanted) else "discard"
    advice = f"To {verb} those results, add {recompute}. To keep them, choose another --store."
    if all(change.is_code for change in listed):
        advice += f"\nIf you know that the results are the same as before, add {accept}."
    return SweepError(f"{store} holds results of a different experiment:{bullets}\n{advice}")
