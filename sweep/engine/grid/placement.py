"""Where the cells of one layout lie in another, such as a config's in a store that holds more.

An index maps each axis to an array of places on it. The arrays broadcast, so a whole side of a cube, its
samples or its settings, is handled at once, and the product of the two sides is never built.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.engine.config.values import as_array, as_coordinate, text
from sweep.engine.grid.equality import depends_on, rules_of
from sweep.engine.grid.layout import Layout

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Index = dict[str, Any]


def active_nodes(layout: Layout, index: Index, roots: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Each function below ``roots``, with a mask of the cells in which it takes part."""

    def below(key: str, active: Any) -> Iterator[tuple[str, Any]]:
        node = layout.nodes[key]
        for dim in node.idle_at.keys() & index.keys():
            active = active & np.not_equal(layout.axes[dim], node.idle_at[dim])[index[dim]]
        yield key, active
        for role in node.takes:
            for child, place in layout.children(node, role).items():
                yield from below(child, active if place is None else active & (index.get(role, 0) == place))

    for root in roots:
        yield from below(root, np.True_)


def locate(source: Layout, index: Index, target: Layout, roots: Sequence[str]) -> tuple[Index, Any]:
    """The index in ``target`` of the same fits, and a mask of those that it has."""
    places = {dim: _places(source, dim, target.axes.get(dim, ()))[index[dim]] for dim in index}
    found: Any = np.True_
    for key, active in active_nodes(source, index, roots):
        other = target.nodes.get(key)
        if other is None:
            found = found & ~active
            continue
        for dim in index.keys() & source.nodes[key].swept:
            place = (
                places[dim]
                if dim in other.swept
                else _places(source, dim, [as_coordinate(other.in_force[dim])])[index[dim]]
            )
            found = found & (~active | (place >= 0))
    return {dim: np.maximum(places.get(dim, 0), 0) for dim in target.axes}, found


def flat(layout: Layout, dims: Sequence[str], index: Index) -> Any:
    position: Any = np.int64(0)
    for dim in dims:
        position = position * len(layout.axes[dim]) + index[dim]
    return position


def _places(source: Layout, dim: str, values: Sequence[object]) -> Ints:
    """For each value on an axis of ``source``, its place among ``values``, or -1."""
    if dim == "repeat":  # a long axis, but always 0, 1, 2...
        repeats = np.arange(len(source.axes[dim]))
        return np.where(repeats < len(values), repeats, -1)
    known = {text(value): place for place, value in enumerate(values)}
    return np.array([known.get(text(value), -1) for value in source.axes[dim]])


@dataclass(frozen=True)
class Copies:
    """Where each of a config's distinct samples, or settings, is stored.

    One that ignores an axis is stored several times: a linear kernel lies at every σ, for example.
    """

    stored: Ints  # flat positions in the stored cube
    owners: Ints  # for each, the position in the config's cube that is computed for it; ascending

    @cached_property
    def starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.owners, prepend=-1))

    @property
    def distinct(self) -> Ints:
        return self.owners[self.starts]

    def positions(self, owners: Ints) -> tuple[Ints, Ints]:
        """All stored positions of ``owners``: which entry each belongs to, and the position."""
        first = np.searchsorted(self.owners, owners)
        counts = np.searchsorted(self.owners, owners, side="right") - first
        entry = np.repeat(np.arange(len(owners)), counts)
        return entry, self.stored[np.arange(len(entry)) + (first - np.cumsum(counts) + counts)[entry]]


def _copies(
    stored: Layout, dims: Sequence[str], wanted: Layout, wanted_dims: Sequence[str], roots: Sequence[str]
) -> Copies:
    shape = stored.shape(dims)
    index, found = locate(stored, dict(zip(dims, np.indices(shape, sparse=True), strict=True)), wanted, roots)
    rules = rules_of(wanted)
    parents = {parent for dim in wanted_dims for parent in rules.get(dim, ())}
    coords = {dim: np.asarray(as_array(wanted.axes[dim])[index[dim]]) for dim in parents}
    first = {dim: index[dim] * depends_on(dim, coords, rules) for dim in wanted_dims}
    owners = flat(wanted, wanted_dims, first)
    owners = np.broadcast_to(np.where(found, owners, -1), shape).ravel()
    order = np.argsort(owners, kind="stable")[np.count_nonzero(owners < 0) :]
    return Copies(order, owners[order])


@dataclass(frozen=True)
class Placement:
    """Where the distinct fits that a config asks for lie in a stored cube, which may hold more."""

    stored: Layout
    wanted: Layout

    @cached_property
    def samples(self) -> Copies:
        stored, wanted = self.stored, self.wanted
        return _copies(stored, stored.sample_axes, wanted, wanted.sample_axes, stored.sample_roots)

    @cached_property
    def settings(self) -> Copies:
        stored, wanted = self.stored, self.wanted
        return _copies(stored, stored.setting_axes, wanted, wanted.setting_axes, [stored.root])

    @property
    def n_fits(self) -> int:
        return len(self.samples.starts) * len(self.settings.starts)

    def narrowed(self) -> dict[str, list[int]]:
        """For each stored axis with more values than the config uses, the places of those that it does."""
        nodes, narrowed = self.wanted.nodes, {}
        for dim in self.stored.dims:
            pinned = (
                node.in_force[dim]
                for key, node in nodes.items()
                if dim in {*self.stored.nodes[key].swept} - {*node.swept}
            )
            used = (
                _places(self.stored, dim, [*self.wanted.axes.get(dim, ()), *map(as_coordinate, pinned)]) >= 0
            )
            if used.any() and not used.all():
                narrowed[dim] = np.flatnonzero(used).tolist()
        return narrowed

    def cells(self, samples: Ints, settings: Ints) -> tuple[Ints, Ints]:
        """Every stored cell of the given fits: which fit each is, and its flat position."""
        fit, rows = self.samples.positions(samples)
        row, columns = self.settings.positions(settings[fit])
        return fit[row], rows[row] * self.stored.n_settings + columns

    def fits_with(self, cells: Mask) -> Mask:
        """(n_samples, n_settings) of the config: the distinct fits that have one of the stored ``cells``."""
        fits = np.zeros((self.wanted.n_samples, self.wanted.n_settings), dtype=bool)
        if cells.any():
            block = cells.reshape(self.stored.n_samples, -1)
            for axis, side in enumerate((self.samples, self.settings)):
                block = block.take(side.stored, axis)
                if len(side.starts) < len(side.stored):
                    block = np.logical_or.reduceat(block, side.starts, axis)
            fits[np.ix_(self.samples.distinct, self.settings.distinct)] = block
        return fits
