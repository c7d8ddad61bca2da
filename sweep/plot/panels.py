"""Which slice of which cube goes into which panel. Only coordinates are read here, never results."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.cubes import (
    Cubes,
    Methods,
    applies_rules,
    by_algorithm,
    combinations,
    distinct,
    fixed_values,
    in_force,
    is_function,
    sample_axes,
    setting_axes,
    values_of,
    with_free_axis_names,
    with_k_as_case,
)
from sweep.errors import SweepError
from sweep.plot.words import Values, number
from sweep.progress import counted

MAX_PANELS = 24
MOST_COLUMNS = 3


@dataclass(frozen=True)
class Panel:
    """``values`` are what its title states, and ``picks`` select its slice of each method's cube."""

    values: Values
    picks: Mapping[str, Values]
    variable: str = ""  # on y, where a figure may show several

    @property
    def units(self) -> tuple[object, str]:
        """Panels with the same units share a scale."""
        return self.values.get("dataset"), self.variable


class TooManyPanels(SweepError):
    """``choices`` holds the values of each axis that multiplies the panels."""

    def __init__(self, choices: Mapping[str, Sequence[Any]], limit: int) -> None:
        self.choices = choices
        axis, values = max(choices.items(), key=lambda item: (item[0] != "algorithm", len(item[1])))
        counts = ", ".join(f"{name} ({len(options)} values)" for name, options in choices.items())
        in_python = f"cubes[{values[0]!r}]" if axis == "algorithm" else f".sel({axis}={values[0]!r})"
        super().__init__(
            f"This figure needs more than {counted(limit, 'panel')}. Select fewer of {counts}: "
            f"for example --sel {axis}={values[0]}, or {in_python} in Python."
        )


def methods_of(cubes: Cubes) -> Methods:
    """Each cube without its dimensions of one value, and knowing every label in its store.

    Each number of clusters is a case, like a dataset, and no setting.
    """
    found = by_algorithm(cubes)
    labels = {*found, *(label for cube in found.values() for label in cube.attrs.get("algorithms", ()))}
    methods = {}
    for label, stored in found.items():
        if "status" not in stored:
            raise SweepError("Figures are drawn from cubes, as in sweep.load(store), not from an analysis.")
        cube = with_free_axis_names(with_k_as_case(stored))
        axes = [*sample_axes(cube), *setting_axes(cube)]
        if empty := [axis for axis in axes if not cube.sizes[axis]]:
            raise SweepError(f"The selection holds no value of {empty[0]!r}.")
        squeezed = cube.squeeze([axis for axis in axes if cube.sizes[axis] == 1])
        order = sorted(cube.attrs.get("setting_axes", ()), key=partial(lineage, cube))
        methods[label] = squeezed.assign_attrs(algorithm=label, algorithms=sorted(labels), setting_axes=order)
    return methods


def lineage(cube: xr.Dataset, axis: str) -> tuple[int, ...]:
    """A sort key that puts an axis right after the one whose function takes it: σ after the kernel."""
    axes = list(cube.attrs["setting_axes"])
    parents = [name for name in applies_rules(cube).get(axis, ()) if name in axes]
    return (*(lineage(cube, parents[0]) if parents else ()), axes.index(axis))


def having(methods: Methods, suits: Callable[[xr.Dataset], object], needs: str) -> Methods:
    if suitable := {label: cube for label, cube in methods.items() if suits(cube)}:
        return suitable
    raise SweepError(f"This figure needs {needs}, which no selected cube has.")


def along_epsilon(cubes: Cubes) -> Methods:
    """The cubes whose bias can be plotted against ε."""
    return having(experiments(cubes), lambda cube: "epsilon" in cube.coords, "the axis 'epsilon'")


def experiments(cubes: Cubes) -> Methods:
    return having(methods_of(cubes), lambda cube: not is_function(cube), "a dataset")


def evenly(count: int, most: int) -> list[int]:
    """At most ``most`` positions out of ``count``, ends included; the last if there is room for one."""
    return sorted(np.linspace(count - 1, 0, min(count, most)).round().astype(int).tolist())


def n_distinct(cube: xr.Dataset, axes: Sequence[str]) -> int:
    return int(distinct(cube, axes).values.sum()) if axes else 1


def n_settings(methods: Methods) -> int:
    """The distinct settings of all the methods together."""
    return sum(n_distinct(cube, setting_axes(cube)) for cube in methods.values())


def stated(cube: xr.Dataset, group: str, pick: Values) -> dict[str, Any]:
    """The values in force on the axes in the attribute ``group`` that ``pick``, or the user, has fixed."""
    known = {**fixed_values(cube), **pick}
    values = {axis: known[axis] for axis in cube.attrs.get(group, ()) if axis in known}
    return in_force(cube, values) if values else {}


def picks_along(cube: xr.Dataset, axes: Sequence[str], limit: int) -> list[dict[str, Any]]:
    """One selection for each panel that ``axes`` call for."""
    if math.prod(cube.sizes[axis] for axis in axes) > limit and n_distinct(cube, axes) > limit:
        raise TooManyPanels({axis: values_of(cube, axis) for axis in axes}, limit)
    return combinations(cube, axes)


def by_sample(methods: Methods, plotted: Sequence[str], limit: int) -> list[Panel]:
    """A panel for each kind of sample, with all the methods that met it."""
    groups: dict[tuple[tuple[str, Any], ...], dict[str, Values]] = {}
    for label, cube in methods.items():
        axes = [axis for axis in sample_axes(cube) if axis not in (*plotted, "repeat")]
        if len(axes) == 2 and cube.sizes[axes[0]] <= MOST_COLUMNS < cube.sizes[axes[1]]:
            axes.reverse()  # the last axis runs along a row, so it should fit in one
        for pick in picks_along(cube, axes, limit):
            values = stated(cube, "sample_axes", pick)
            key = tuple(item for item in values.items() if item[0] not in plotted)
            groups.setdefault(key, {})[label] = pick
    # A method that is told no number of clusters belongs in the panel of each.
    for key in list(groups):
        narrower = [other for other in groups if set(key) < set(other)]
        for other in narrower:
            joint = groups[other] | groups[key]
            groups[other] = {label: joint[label] for label in methods if label in joint}
        if narrower:
            del groups[key]
    return at_most([Panel(dict(key), picks) for key, picks in groups.items()], limit)


def by_variable(
    panels: list[Panel], methods: Methods, variables: Mapping[str | None, list[str]], limit: int
) -> list[Panel]:
    """Each panel once for each of its dataset's variables, with the methods that hold that one."""
    split = [
        replace(panel, picks=picks, variable=name)
        for panel in panels
        for name in variables.get(None) or variables[panel.values["dataset"]]
        if (picks := {label: pick for label, pick in panel.picks.items() if name in methods[label]})
    ]
    return at_most(split, limit)


def alone(panel: Panel, cube: xr.Dataset, inner: Sequence[str], limit: int) -> list[Panel]:
    """One method's part of ``panel``, as a panel for each value of its setting axes beside ``inner``."""
    label = cube.attrs["algorithm"]
    outer = [axis for axis in setting_axes(cube) if axis not in inner]
    return [
        Panel(
            {**panel.values, "algorithm": label, **stated(cube, "setting_axes", pick)},
            {label: {**panel.picks[label], **pick}},
        )
        for pick in picks_along(cube, outer, limit)
    ]


def at_most(panels: list[Panel], limit: int) -> list[Panel]:
    if len(panels) > limit:
        # A panel that several methods share has no algorithm of its own, but fewer would save one.
        choices = differing(panel.values for panel in panels)
        labels = list(dict.fromkeys(label for panel in panels for label in panel.picks))
        raise TooManyPanels(choices or {"algorithm": labels}, limit)
    return panels


def differing(rows: Iterable[Values]) -> dict[str, list[Any]]:
    """The values of each axis that has several among ``rows``."""
    seen: dict[str, dict[Any, None]] = {}
    for row in rows:
        for axis, value in row.items():
            seen.setdefault(axis, {})[value] = None
    return {axis: list(values) for axis, values in seen.items() if len(values) > 1}


def settings_of(result: xr.Dataset) -> list[tuple[dict[str, Any], xr.Dataset]]:
    """Each distinct setting in force, with its slice."""
    for axis in result.attrs.get("setting_axes", ()):  # tuning may have chosen the same value all along x
        if axis not in result.dims and len(set(chosen := values_of(result, axis))) == 1:
            result = result.assign_coords({axis: chosen[0]})
    picks = combinations(result, setting_axes(result))
    return [(stated(result, "setting_axes", pick), result.sel(pick)) for pick in picks]


def family(cube: xr.Dataset, axis: str) -> list[str]:
    """``axis`` and the setting axes that are tied to it: σ, the kernel that takes it, a kernel's degree."""
    ties = [{child, *parents} for child, parents in applies_rules(cube).items()]
    members = {axis}
    for _ in ties:
        members = members.union(*(tie for tie in ties if tie & members))
    return [name for name in setting_axes(cube) if name in members]


def is_numeric(cube: xr.Dataset, axis: str) -> bool:
    """An axis that mixes numbers and text is stored as text, numbers first."""
    return number(values_of(cube, axis)[0]).lstrip("−-")[:1].isdigit()
