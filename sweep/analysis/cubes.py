"""What every analysis accepts (a cube, a slice of one, or the tree) and what a cube's axes mean."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweep.engine.grid.equality import depends_on
from sweep.errors import SweepError, suggestion

Methods = dict[str, xr.Dataset]
Cubes = xr.DataTree | xr.Dataset | Methods
SUMMARY_NAMES = ("mean", "median", "se", "low", "high", "n_done", "n_failed", "n_pending")


def by_algorithm(cubes: Cubes) -> Methods:
    """Each cube (or each result of an analysis) under its algorithm's label, as lazy as it came."""
    if isinstance(cubes, xr.DataTree):
        nodes = [node for node in cubes.leaves if node.has_data]
        if not nodes:
            raise SweepError("The store holds no cubes yet.")
        return {
            str(node.attrs.get("algorithm", node.name)): with_coords_read(node.to_dataset()) for node in nodes
        }
    if isinstance(cubes, xr.Dataset):
        return {str(cubes.attrs.get("algorithm", "cube")): cubes}
    if isinstance(cubes, dict) and cubes:
        return {label: one_cube(cube) for label, cube in cubes.items()}
    raise SweepError(
        f"Expected a cube, a slice of one, or the tree from sweep.load(store), not a {type(cubes).__name__}."
    )


def with_coords_read(cube: xr.Dataset) -> xr.Dataset:
    """A coordinate that is no index would be read from the store again at each comparison."""
    coords = cube.coords.variables
    return cube.assign_coords({name: coords[name].compute() for name in coords if name not in cube.xindexes})


def one_cube(cubes: Cubes) -> xr.Dataset:
    found = by_algorithm(cubes)
    if len(found) > 1:
        raise SweepError(f"Expected one cube, such as cubes[{next(iter(found))!r}], not {len(found)}.")
    return next(iter(found.values()))


def for_each(cubes: Cubes, analyse: Callable[[xr.Dataset], xr.Dataset]) -> Any:
    """The analysis of one cube as a Dataset, or of several as a tree with a node for each."""
    if isinstance(cubes, xr.DataTree) and cubes.children:
        nodes = {node.relative_to(cubes): node.to_dataset() for node in cubes.leaves if node.has_data}
    elif isinstance(cubes, dict):
        nodes = {label: cube.assign_attrs(algorithm=label) for label, cube in by_algorithm(cubes).items()}
    else:
        cube = one_cube(cubes)
        return described_like(analyse(cube), cube)
    return xr.DataTree.from_dict({path: described_like(analyse(cube), cube) for path, cube in nodes.items()})


def described_like(result: xr.Dataset, cube: xr.Dataset) -> xr.Dataset:
    """Results keep the attributes that name their axes, so the functions below work on them too."""
    kept = ("algorithm", "kind", "sample_axes", "setting_axes", "applies")
    inherited = {key: cube.attrs[key] for key in kept if key in cube.attrs}
    renamed = {"setting_axes": list(map(free_name, cube.attrs.get("setting_axes", ())))}
    return result.assign_attrs(inherited | renamed)


def variable_of(cube: xr.Dataset, name: str, *axes: str) -> xr.DataArray:
    """A variable of a cube that must have ``axes``, if only as the value that a slice selected."""
    label = cube.attrs.get("algorithm", "the cube")
    if name not in cube.data_vars:
        raise SweepError(f"{label} has no variable {name!r}. {suggestion(name, cube.data_vars)}")
    for axis in axes:
        if axis not in cube.coords and axis not in cube.dims:
            raise SweepError(f"This analysis needs the axis {axis!r}, which {label} does not have.")
    return cube[name]


def values_of(cube: xr.Dataset, name: str) -> list[Any]:
    """A coordinate's values: one if a slice has fixed it, and none if the cube lacks it."""
    return list(np.ravel(cube.variables[name].values).tolist()) if name in cube.coords else []


def values_along(cube: xr.Dataset, axis: str) -> tuple[xr.Dataset, NDArray[np.float64]]:
    """The cube in ascending order of a numeric axis, and that axis's values."""
    values = np.atleast_1d(variable_of(cube, "status", axis)[axis].values).astype(float)
    return (cube.sortby(axis) if (np.diff(values) < 0).any() else cube), np.sort(values)


def sample_axes(cube: xr.Dataset) -> list[str]:
    """The dimensions that decide the data, ``epsilon`` and ``repeat`` included."""
    return [axis for axis in cube.attrs.get("sample_axes", ()) if axis in cube.dims]


def setting_axes(cube: xr.Dataset) -> list[str]:
    """The dimensions that decide the fit."""
    return [axis for axis in cube.attrs.get("setting_axes", ()) if axis in cube.dims]


def contamination_axes(cube: xr.Dataset) -> list[str]:
    """The contamination models and their swept parameters, which the store puts right after them."""
    axes = list(cube.attrs.get("sample_axes", ()))
    own = axes[axes.index("contamination") :] if "contamination" in axes else ["spread", "distance"]
    others = ("epsilon", "repeat", "tolerance", "n_clusters")
    return [axis for axis in sample_axes(cube) if axis in own and axis not in others]


def with_k_as_case(cube: xr.Dataset) -> xr.Dataset:
    """The cube with ``n_clusters`` among its sample axes, so that no analysis tunes it away."""
    settings = list(cube.attrs.get("setting_axes", ()))
    if "n_clusters" not in settings or is_function(cube):
        return cube
    settings.remove("n_clusters")
    samples = [*cube.attrs.get("sample_axes", ()), "n_clusters"]
    return cube.assign_attrs(sample_axes=samples, setting_axes=settings)


def by_algorithm_with_k_as_case(cubes: Cubes) -> Methods:
    return {label: with_k_as_case(cube) for label, cube in by_algorithm(cubes).items()}


def free_name(axis: str) -> str:
    """``mean_`` for an axis called ``mean``, which could not stand beside a summary's own ``mean``."""
    return f"{axis}_" if axis in SUMMARY_NAMES else axis


def with_free_axis_names(cube: xr.Dataset) -> xr.Dataset:
    """The cube with each setting under its ``free_name``. Only a plain function's can need one."""
    settings = cube.attrs.get("setting_axes", ())
    names = {axis: free_name(axis) for axis in settings if axis in SUMMARY_NAMES and axis in cube.coords}
    if not names:
        return cube
    return cube.rename(names).assign_attrs(setting_axes=list(map(free_name, settings)))


def is_function(cube: xr.Dataset) -> bool:
    """Whether the cube sweeps a plain function, which has no data, outliers or truth."""
    return bool(cube.attrs.get("kind") == "function")


def are_functions(methods: Methods) -> bool:
    return all(map(is_function, methods.values()))


def is_searched(cube: xr.Dataset) -> bool:
    """Whether the cube comes from ``epsilon = "search"``, and so holds each repeat's breakdown point."""
    return "breakdown" in cube.data_vars and "epsilon" not in cube.coords and not is_function(cube)


def applies(cube: xr.Dataset, axis: str) -> xr.DataArray:
    """Where cells depend on ``axis``: for ``sigma``, true along the Gaussian kernel alone."""
    return with_labels(cube, applies_along(cube, axis))


def applies_along(cube: xr.Dataset, axis: str) -> xr.Variable:
    """The same without labels, which cost far more to align than these masks do to compute."""
    mask = depends_on(axis, cube.coords.variables, applies_rules(cube))
    return xr.Variable((), mask) if isinstance(mask, bool) else mask


def applies_rules(cube: xr.Dataset) -> dict[str, dict[str, list[str]]]:
    """For each axis that only some functions take, which: ``{"sigma": {"kernel": ["gaussian"]}}``."""
    return dict(json.loads(cube.attrs.get("applies", "{}")))


def with_labels(cube: xr.Dataset, mask: xr.Variable) -> xr.DataArray:
    return xr.DataArray(mask, {dim: cube.variables[dim] for dim in mask.dims if dim in cube.coords})


def distinct(cube: xr.Dataset, axes: Iterable[str]) -> xr.DataArray:
    """A mask over ``axes`` that keeps one copy of each fit: the linear kernel at the first σ only."""
    axes = list(axes)
    mask = xr.Variable((), True)
    for axis in axes:
        mask = mask & is_needed(cube, axis)
    return with_labels(cube, mask.any([dim for dim in mask.dims if dim not in axes]).transpose(*axes))


def first_copies(cube: xr.Dataset) -> xr.DataArray:
    """``distinct`` over all the cube's axes, but with only the dimensions along which it varies."""
    mask = xr.Variable((), True)
    for axis in applies_rules(cube).keys() & {*sample_axes(cube), *setting_axes(cube)}:
        mask = mask & is_needed(cube, axis)
    return with_labels(cube, mask)


def is_needed(cube: xr.Dataset, axis: str) -> xr.Variable:
    """Where cells depend on ``axis`` or are the first along it."""
    return applies_along(cube, axis) | xr.Variable(axis, np.arange(cube.sizes[axis]) == 0)


def combinations(cube: xr.Dataset, axes: Iterable[str]) -> list[dict[str, Any]]:
    """Each distinct combination of values on ``axes``, ready for ``cube.sel``."""
    values = {axis: cube[axis].values.tolist() for axis in axes}
    return [
        {axis: values[axis][index] for axis, index in zip(values, position, strict=True)}
        for position in np.argwhere(distinct(cube, values).values)
    ]


def in_force(cube: xr.Dataset, values: Mapping[str, Any]) -> dict[str, Any]:
    """``values`` without the axes that their fit ignores."""
    known, rules = fixed_values(cube) | dict(values), applies_rules(cube)
    return {axis: value for axis, value in values.items() if depends_on(axis, known, rules)}


def fixed_values(cube: xr.Dataset) -> dict[str, Any]:
    """The values to which a slice has fixed its axes."""
    return {str(name): coord.values.item() for name, coord in cube.coords.variables.items() if not coord.ndim}


def describe(values: Mapping[str, Any]) -> str:
    """Coordinates as text: ``kernel=gaussian, sigma=0.25``."""
    return ", ".join(
        f"{axis}={value:g}" if isinstance(value, float) else f"{axis}={value}"
        for axis, value in values.items()
    )
