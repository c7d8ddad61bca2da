"""The ranking that tables and figures share: ``tune``, over the cells that make a fair mean."""

from functools import partial, reduce
from operator import and_, or_

import xarray as xr

from sweep.analysis.blocks import Array, reduce_blocks
from sweep.analysis.breakdown import breakdown
from sweep.analysis.cubes import (
    Cubes,
    Methods,
    applies,
    by_algorithm_with_k_as_case,
    is_searched,
    setting_axes,
    values_of,
)
from sweep.analysis.ranking import pooled_axes, tune_over, where_defined
from sweep.analysis.scores import along_datasets, score_names
from sweep.status import PENDING


def rank_methods(cubes: Cubes, by: str | None = None, *, pooled: bool = True) -> xr.Dataset:
    """``tune`` as the tables do it. Unless ``pooled`` is false, one setting serves every contamination."""
    methods = comparable(cubes)
    scores = score_names(methods, by)
    over = averaged_axes(methods, pooled)
    return tune_over(methods, scores, over, met_by_all(methods, over) & worth_averaging(methods, scores))


def comparable(cubes: Cubes) -> Methods:
    """The cubes that can be ranked together, each with ``n_clusters`` as a case.

    If a store has grown until its cubes share no ε, these are the cubes that reach the largest. Cubes whose ε
    was searched give way to the others only if they are fewer.
    """
    methods = by_algorithm_with_k_as_case(cubes)
    searched = {label: cube for label, cube in methods.items() if is_searched(cube)}
    if 2 * len(searched) >= len(methods):
        return searched
    grids = {
        label: set(values_of(cube, "epsilon") or [0])
        for label, cube in methods.items()
        if label not in searched
    }
    shared = set.intersection(*grids.values()) or {max(map(max, grids.values()))}
    return {label: methods[label] for label, grid in grids.items() if grid & shared}


def averaged_axes(methods: Methods, pooled: bool) -> list[str]:
    axes = pooled_axes(methods) if pooled else []
    return [*axes, "epsilon"] if any("epsilon" in cube.dims for cube in methods.values()) else axes


def met_by_all(methods: Methods, over: list[str]) -> xr.DataArray:
    """Where every method has a finished fit. One that has none anywhere along ``over`` is passed over."""

    def any_finished(status: Array, n_axes: int) -> dict[str, Array]:
        return {"met": (status != PENDING).any(tuple(range(-n_axes, 0)))}

    masks = []
    for cube in methods.values():
        inner = ["repeat", *setting_axes(cube)]
        scan = partial(any_finished, n_axes=len(inner))
        masks.append(reduce_blocks(scan, [cube["status"]], inner)["met"].reset_coords(drop=True))
    masks = list(xr.align(*masks, join="outer", fill_value=False))
    by_all = reduce(and_, (met | ~met.any([axis for axis in over if axis in met.dims]) for met in masks))
    found: xr.DataArray = by_all & reduce(or_, masks)
    return found


def worth_averaging(methods: Methods, scores: dict[str, str]) -> xr.DataArray:
    """The values of ε that a mean of the score should cover, for each dataset and contamination.

    Where outliers lie far away, a broken fit's bias only reflects their distance and would swamp the mean. So
    a mean of the bias stops at the last ε that some setting of some method withstands.
    """
    if not all("epsilon" in cube.dims for cube in methods.values()):
        return xr.DataArray(True)
    defined = where_defined(methods, scores)
    far = {label: lies_far(cube) for label, cube in methods.items()}
    if "bias" not in scores.values() or not any(mask.any() for mask in far.values()):
        return defined
    reach = []
    for label, cube in methods.items():
        point = breakdown(cube)
        holds_to = point["holds_to"].where(point["epsilon"].notnull() & far[label], 1)
        reach.append(holds_to.fillna(-1).max(setting_axes(point)).reset_coords(drop=True))
    furthest = xr.concat(reach, "algorithm", join="outer").max("algorithm")
    is_limited = (furthest >= 0) & (along_datasets(methods, scores) == "bias")
    withstood: xr.DataArray = defined["epsilon"] <= furthest.where(is_limited, 1)
    return defined & withstood


def lies_far(cube: xr.Dataset) -> xr.DataArray:
    """The contaminations whose outliers can be at any distance: those placed by one, and the worst."""
    far = xr.DataArray(cube.coords.get("contamination", "")) == "worst"
    if "distance" in cube.coords:
        placed = applies(cube, "distance")
        far = far | (placed.any("epsilon") if "epsilon" in placed.dims else placed)
    return far.reset_coords(drop=True)
