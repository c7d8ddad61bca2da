"""The numbers behind every table: each method at its best setting, in each case.

A *case* is one dataset under one contamination: a value of every sample axis but ``epsilon`` and ``repeat``.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.bias import bias_curve
from sweep.analysis.blocks import broadcast
from sweep.analysis.breakdown import breakdown
from sweep.analysis.cubes import Cubes, Methods, applies, by_algorithm, distinct, sample_axes, setting_axes
from sweep.analysis.ranking import at_best, at_common_epsilon, best_positions, tune
from sweep.analysis.standings import comparable

Cases = dict[str, list[Any]]
TUNED = [
    *("place", "setting", "edge", "mean", "se", "low", "high", "in_sample", "up_to"),
    *("behind", "behind_se", "tied", "provisional", "n_done", "n_failed", "n_pending"),
]


def contenders(cubes: Cubes) -> Methods:
    """The algorithms; or, if there is only one, its kernels, fuzzifiers or losses."""
    needed = ["bias", "status", "bias_limit", "converged"]
    methods = {label: with_axes(cube[needed]) for label, cube in by_algorithm(cubes).items()}
    if len(methods) == 1:
        ((label, cube),) = methods.items()
        for axis in setting_axes(cube):
            if axis in ("kernel", "fuzzifier", "loss") and cube.sizes[axis] > 1 and applies(cube, axis).all():
                return {f"{label} ({value})": cube.sel({axis: value}) for value in cube[axis].values}
    return comparable(methods)


def truths(methods: Methods) -> dict[str, str]:
    """What each dataset's bias is measured from."""
    return {
        dataset: truth
        for cube in methods.values()
        if "truth" in cube.coords
        for dataset, truth in cube["truth"].broadcast_like(cube["dataset"]).to_series().items()
    }


def with_axes(cube: xr.Dataset) -> xr.Dataset:
    """A slice with its dataset and ε as dimensions again, which every table has a column for."""
    return cube.expand_dims([axis for axis in ("dataset", "epsilon") if axis not in cube.dims])


def all_cases(methods: Methods) -> Cases:
    cases: Cases = {}
    for cube in methods.values():
        for axis in sample_axes(cube):
            cases[axis] = list(dict.fromkeys([*cases.get(axis, []), *cube[axis].values.tolist()]))
    return {axis: values for axis, values in cases.items() if axis not in ("epsilon", "repeat")}


def main_cases(methods: Methods, limit: int) -> Cases:
    """At most ``limit`` cases. Inner axes give way first and keep their last values; distance keeps one."""
    cases = all_cases(methods)
    for axis in sorted(cases, key=lambda axis: axis == "distance")[::-1]:
        others = math.prod(len(values) for name, values in cases.items() if name != axis)
        room = 1 if axis == "distance" else max(1, limit // others)
        cases[axis] = cases[axis][:room] if axis == "dataset" else cases[axis][-room:]
    return cases


def within(methods: Methods, cases: Cases) -> Methods:
    """The cubes cut down to ``cases``, without any that has none of them."""
    cut = {
        label: cube.isel(
            {
                axis: np.flatnonzero(cube.indexes[axis].isin(values))
                for axis, values in cases.items()
                if axis in cube.dims and not cube.indexes[axis].isin(values).all()
            }
        )
        for label, cube in methods.items()
    }
    return {label: cube for label, cube in cut.items() if cube["status"].size}


def standings(methods: Methods, cases: Cases, *, per_epsilon: bool = False) -> pd.DataFrame:
    """A row for each case, method and (if ``per_epsilon``) ε, the best first.

    ``attrs["cases"]`` names the columns that tell cases apart. ``attrs["epsilon"]`` has the values of ε that
    all methods have met, and ``attrs["ends"]`` those of ``bias_first`` and ``bias_last``.
    """
    shown = within(methods, cases)
    common = at_common_epsilon(shown)
    epsilon = sorted(next(iter(common.values()))["epsilon"].values.tolist())
    up_to = xr.DataArray(epsilon[-1]) if per_epsilon else worth_averaging(common, epsilon[-1])
    reach = float(up_to.max())  # beyond it, every method has the bias of a broken one
    ends = [epsilon[0], reach if reach > epsilon[0] else epsilon[-1]]
    tuned = tune(shown, "bias", per_epsilon=per_epsilon, up_to=up_to).assign(up_to=up_to)
    frames = []
    for label, cube in shown.items():
        own = tuned.sel(algorithm=label, drop=True)
        own = own.sel({dim: cube[dim].values for dim in own["mean"].dims if dim in cube.dims})
        best = only_chosen(cube, own)
        columns = {name: own[name] for name in TUNED}
        columns |= picked(limit_passed(best) if per_epsilon else along_epsilon(best, ends), own)
        if not per_epsilon and methods[label].sizes.get("distance", 0) > 1:
            whole = within({label: methods[label]}, {a: v for a, v in cases.items() if a != "distance"})
            columns |= picked(along_distance(only_chosen(whole[label], own)), own)
        frames.append(as_rows(cube, columns).assign(algorithm=label))
    keys = [*cases, *["epsilon"] * per_epsilon]
    table = pd.concat(frames, ignore_index=True)
    table = table[[*keys, "algorithm", *table.columns.difference([*keys, "algorithm"], sort=False)]]
    table = table.sort_values([*keys, "place"], ignore_index=True, key=lambda c: in_order(c, cases))
    table.attrs = {"cases": list(cases), "epsilon": epsilon, "ends": ends}
    return table


def in_order(column: pd.Series, cases: Cases) -> pd.Series:
    """A sort key that keeps the store's order, since an axis of numbers and text would sort as text."""
    values = cases.get(column.name)
    return column.map({value: index for index, value in enumerate(values)}) if values else column


def only_chosen(cube: xr.Dataset, tuned: xr.Dataset) -> xr.Dataset:
    """The cube without the values that no case chose, so that most of a large one is not read again."""
    return cube.isel({axis: np.unique(at) for axis, at in best_positions(cube, tuned).items()})


def picked(result: xr.Dataset, tuned: xr.Dataset) -> dict[str, xr.DataArray]:
    return {str(name): values for name, values in at_best(result, tuned).data_vars.items()}


def along_epsilon(cube: xr.Dataset, ends: list[float]) -> xr.Dataset:
    point, curve = breakdown(cube), bias_curve(cube)
    first, last = (curve["mean"].reindex(epsilon=[end]).squeeze("epsilon", drop=True) for end in ends)
    converged = bias_curve(cube, "converged")
    informative = (point["low"] > ends[0]) | (point["high"] < np.inf)
    columns = {
        "bias_first": first,
        "bias_last": last,
        "breakdown": point["epsilon"],
        "breakdown_low": point["low"].where(informative),
        "breakdown_high": point["high"].where(informative),
        "holds_to": point["holds_to"],
        "n_unconverged": ((1 - converged["mean"]) * converged["n_done"]).sum("epsilon").round(),
    }
    return xr.Dataset(columns, attrs=point.attrs)


def limit_passed(cube: xr.Dataset) -> xr.Dataset:
    """Whether the median bias passes its limit at each ε, whatever happens at smaller ones."""
    each = [breakdown(cube.isel(epsilon=[at]))["from_start"] for at in range(cube.sizes["epsilon"])]
    return xr.Dataset({"broken": xr.concat(each, cube["epsilon"])}, attrs=cube.attrs)


def along_distance(cube: xr.Dataset) -> xr.Dataset:
    """The smallest ε with unbounded bias: infinite if it is always bounded, NaN if that is unknown."""
    verdict = breakdown(cube, "distance")["verdict"]
    bounded = (verdict == "bounded").any("epsilon") & (verdict != "unknown").all("epsilon")
    first = verdict["epsilon"].where(verdict == "unbounded", np.inf).min("epsilon")
    return xr.Dataset({"unbounded_from": first.where(np.isfinite(first) | bounded)}, attrs=cube.attrs)


def as_rows(cube: xr.Dataset, columns: dict[str, xr.DataArray]) -> pd.DataFrame:
    """One row for each distinct case, blank on the axes that its dataset and contamination ignore."""
    sizes = columns["mean"].sizes
    axes = [axis for axis in sample_axes(cube) if axis in sizes]

    def flat(values: xr.DataArray) -> Any:
        return broadcast(values.variable, sizes).ravel()

    labels = {axis: pd.Series(flat(cube[axis])).where(flat(applies(cube, axis))) for axis in axes}
    rows = pd.DataFrame(labels | {name: flat(values) for name, values in columns.items()})
    return rows[flat(distinct(cube, axes))].drop_duplicates(axes)


def worth_averaging(methods: Methods, largest: float = 1) -> xr.DataArray:
    """The ``up_to`` of ``tune`` that tables use, for each dataset and contamination.

    Where outliers are placed at a distance, a broken fit's bias only reflects that distance and would swamp
    the mean. So the mean stops at the last ε that some setting of some method withstands.
    """
    if not all("distance" in cube.coords for cube in methods.values()):
        return xr.DataArray(largest)
    reach = []
    for cube in methods.values():
        point = breakdown(cube)
        holds_to = point["holds_to"].where(point["epsilon"].notnull() & applies(cube, "distance"), largest)
        reach.append(holds_to.fillna(-1).max(setting_axes(point)).reset_coords(drop=True))
    furthest: xr.DataArray = xr.concat(reach, "algorithm", join="outer").max("algorithm")
    return furthest.where(furthest >= 0, largest)
