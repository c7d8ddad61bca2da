"""Which variable a figure puts on y, and which axis on x."""

from collections.abc import Sequence
from typing import Any

import xarray as xr

from sweep.analysis.cubes import Methods, are_functions, sample_axes, setting_axes
from sweep.analysis.scores import BOOKKEEPING, score_names
from sweep.errors import SweepError, suggestion
from sweep.plot.words import AXIS_LABELS, SYMBOLS

BOUNDED = ("ari", "jaccard", "cohesion", "misclassified", "outliers_found", "false_alarms", "converged")
MOST_OUTPUTS = 6  # of a plain function, in one figure

Variables = str | Sequence[str] | None
ByDataset = dict[str | None, list[str]]  # the key None stands for every dataset


def chosen_variables(methods: Methods, variable: Variables, by: str | None = None) -> ByDataset:
    """Those asked for, or else each dataset's score, or what plain functions returned."""
    if variable is not None:
        return {None: [variable] if isinstance(variable, str) else list(variable)}
    if are_functions(methods):
        return {None: [by] if by else outputs(methods)[:MOST_OUTPUTS]}
    scores = score_names(methods, by)
    if len(set(scores.values())) == 1:
        return {None: [next(iter(scores.values()))]}
    return {dataset: [name] for dataset, name in scores.items()}


def names_in(variables: ByDataset) -> list[str]:
    return list(dict.fromkeys(name for names in variables.values() for name in names))


def outputs(methods: Methods) -> list[str]:
    """The numbers that plain functions returned; failing those, their first vector."""
    extra = {
        str(name): len(inner_dims(cube, str(name)))
        for cube in methods.values()
        for name, array in cube.data_vars.items()
        if name not in (*BOOKKEEPING, "seconds") and array.dtype.kind in "fiub"
    }
    numbers, vectors = ([name for name, count in extra.items() if count == wanted] for wanted in (0, 1))
    if not numbers and not vectors:
        raise SweepError("This figure needs a number or a vector from each call, which no cube holds.")
    return numbers or vectors[:1]


def inner_dims(cube: xr.Dataset, name: str) -> list[str]:
    """The dimensions of a variable within one cell."""
    return [str(dim) for dim in cube[name].dims if dim not in cube["status"].dims]


def holding(methods: Methods, names: Sequence[str], x: str | None) -> Methods:
    """The cubes that hold one of these variables, each of which must have one value per cell and ``x``."""
    for name in names:
        holders = [cube for cube in methods.values() if name in cube.data_vars]
        if not holders:
            known = {str(known) for cube in methods.values() for known in cube.data_vars}
            raise SweepError(f"No selected cube has a variable {name!r}. {suggestion(name, known)}")
        for cube in holders:
            if set(inner_dims(cube, name)) - {x} or not set(cube["status"].dims) <= set(cube[name].dims):
                raise SweepError(f"This figure needs one value per cell, which {name!r} does not have.")
    return {label: cube for label, cube in methods.items() if any(name in cube for name in names)}


def long_name(methods: Methods, name: str) -> str:
    return next(str(cube[name].attrs.get("long_name", name)) for cube in methods.values() if name in cube)


def axis_values(methods: Methods, axis: str) -> list[Any]:
    """Every value that a cube has on ``axis``, ascending if all are numbers."""
    found = (cube[axis].values.ravel().tolist() for cube in methods.values() if has_axis(cube, axis))
    values = list(dict.fromkeys(value for own in found for value in own))
    if any(isinstance(value, str) for value in values):
        return list({str(value): value for value in values}.values())
    return sorted(values)


def has_axis(cube: xr.Dataset, axis: str) -> bool:
    return axis in cube.dims or axis in cube.coords


def are_numbers(values: Sequence[Any]) -> bool:
    return all(not isinstance(value, str | bool) for value in values)


def varied_axis(methods: Methods, names: Sequence[str] = ()) -> str | None:
    """The axis that best suits x: ε, or else the longest axis of the data, or any of a plain function."""
    if are_functions(methods):
        own = [dim for cube in methods.values() for n in names if n in cube for dim in inner_dims(cube, n)]
        axes = own[:1] or [axis for cube in methods.values() for axis in setting_axes(cube)]
    else:
        axes = [axis for cube in methods.values() for axis in sample_axes(cube) if axis != "repeat"]
        if "epsilon" in axes:
            return "epsilon"
        axes = [axis for axis in axes if are_numbers(axis_values(methods, axis))]
    values = {axis: axis_values(methods, axis) for axis in axes}
    return max(values, key=lambda axis: (are_numbers(values[axis]), len(values[axis])), default=None)


def curve_axis(methods: Methods, names: Sequence[str]) -> str | None:
    """As `varied_axis`, but failing that an axis of names, or ε at its one value."""
    if (varied := varied_axis(methods, names)) or are_functions(methods):
        return varied
    axes = [
        axis for cube in methods.values() for axis in sample_axes(cube) if axis not in ("dataset", "repeat")
    ]
    last_resort = "epsilon" if axis_values(methods, "epsilon") else "dataset"
    return max(axes, key=lambda axis: len(axis_values(methods, axis)), default=last_resort)


def against(methods: Methods, x: str, names: Sequence[str] = ()) -> Methods:
    """The cubes with ``x`` as no setting, so that it makes neither lines nor panels."""
    known = {
        *(a for cube in methods.values() for key in ("sample_axes", "setting_axes") for a in cube.attrs[key]),
        *(
            dim
            for cube in methods.values()
            for name in names
            if name in cube
            for dim in inner_dims(cube, name)
        ),
    }
    known = {axis for axis in known - {"repeat"} if any(has_axis(cube, axis) for cube in methods.values())}
    if x not in known:
        raise SweepError(f"No selected cube has an axis {x!r} to plot against. {suggestion(x, known)}")
    return {
        label: cube.assign_attrs(setting_axes=[axis for axis in cube.attrs["setting_axes"] if axis != x])
        for label, cube in methods.items()
    }


def axis_label(methods: Methods, axis: str) -> str:
    """A plain function's axes keep their names, whatever those mean in a study of contamination."""
    return axis if are_functions(methods) else AXIS_LABELS.get(axis, SYMBOLS.get(axis, axis))
