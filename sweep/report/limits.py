"""Where a method stops working: its breakdown point in each case, and the least over all contaminations."""

import math
from functools import partial

import numpy as np
import xarray as xr

from sweep.analysis.blocks import Array, reduce_blocks
from sweep.analysis.breakdown import breakdown
from sweep.analysis.cubes import contamination_axes, describe, fixed_values, in_force, values_of
from sweep.analysis.settings import values_at

POINT = ("breakdown", "holds_to", "breakdown_low", "breakdown_high")


def breakdown_points(cube: xr.Dataset) -> xr.Dataset:
    """The variables ``POINT`` for each case and setting, by the fits that are finished."""
    point = breakdown(cube)
    start = float(cube["epsilon"].min()) if "epsilon" in cube.coords else 0
    informative = ((point["low"] > start) | (point["high"] < np.inf)) & (point["n_pending"] == 0)
    values = [
        point["so_far"],
        point["holds_so_far"],
        *(point[end].where(informative) for end in ("low", "high")),
    ]
    return xr.Dataset(dict(zip(POINT, values, strict=True)), attrs=point.attrs)


def least_breakdown(cube: xr.Dataset) -> xr.Dataset:
    """``breakdown_points`` of the contamination that breaks each setting first, which ``cause`` names.

    ``worst_tried`` says whether the search for the worst outliers is among the contaminations.
    """
    points, axes = breakdown_points(cube), contamination_axes(cube)
    is_worst = xr.DataArray(cube.coords.get("contamination", "")) == "worst"
    arrays = [*(points[name] for name in POINT), is_worst]
    least = reduce_blocks(partial(first_to_break, n_axes=len(axes)), arrays, axes)
    grids = {axis: cube[axis].values for axis in axes}
    flat, which = np.unique(least["case"].values, return_inverse=True)
    causes = np.array([contamination_name(cube, values_at(grids, index)) for index in flat])
    return (
        least.assign(cause=least["case"].copy(data=causes[which]))
        .drop_vars("case")
        .assign_attrs(points.attrs)
    )


def first_to_break(*arrays: Array, n_axes: int) -> dict[str, Array]:
    """``arrays`` are those of ``POINT`` and a mask of the worst, with the contaminations as last axes."""
    leading = arrays[0].shape[: arrays[0].ndim - n_axes]
    *values, is_worst = (array.reshape(*leading, -1) for array in np.broadcast_arrays(*arrays))
    point, holds_to = values[:2]
    met_outliers = np.isfinite(point) | (holds_to > 0)
    case = np.lexsort([holds_to, point, ~met_outliers])[..., :1]  # NaN sorts last
    least = {
        name: np.take_along_axis(array, case, -1)[..., 0] for name, array in zip(POINT, values, strict=True)
    }
    return least | {"case": case[..., 0], "worst_tried": (is_worst & met_outliers).any(-1)}


def contamination_name(cube: xr.Dataset, values: dict[str, object]) -> str:
    """``point, distance=10``: the model and the parameters that it takes, with those that a slice fixed."""
    fixed = fixed_values(cube)
    sliced = contamination_axes(
        cube.expand_dims([axis for axis in cube.attrs["sample_axes"] if axis in fixed])
    )
    known = {axis: values.get(axis, fixed.get(axis)) for axis in sliced}
    stated = in_force(cube.drop_vars("epsilon", errors="ignore"), known)
    stated.pop("contamination", None)
    return ", ".join(filter(None, [str(known.get("contamination", models_of(cube)[0])), describe(stated)]))


def models_of(cube: xr.Dataset) -> list[str]:
    """The contamination models of a cube."""
    return list(map(str, values_of(cube, "contamination") or [cube.attrs.get("contamination", "uniform")]))


def unbounded_from(cube: xr.Dataset) -> xr.Dataset:
    """The least ε at which the bias grows with the distance: infinite if it never does, NaN if unknown."""
    verdict = breakdown(cube, "distance")["verdict"]
    bounded = (verdict == "bounded").any("epsilon") & (verdict != "unknown").all("epsilon")
    first = verdict["epsilon"].where(verdict == "unbounded", math.inf).min("epsilon")
    return xr.Dataset({"unbounded_from": first.where(np.isfinite(first) | bounded)}, attrs=cube.attrs)
