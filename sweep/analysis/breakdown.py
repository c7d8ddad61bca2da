"""When a method breaks: in the share of outliers, in their distance, or cluster by cluster."""

from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr

from sweep.analysis.blocks import Array, reduce_blocks
from sweep.analysis.cubes import Cubes, Methods, applies, for_each, setting_axes, values_along, variable_of
from sweep.analysis.statistics import counts, failed_as, mean_of_known, median, sign_test_count
from sweep.errors import SweepError
from sweep.status import DONE, FAILED, PENDING

# Nearer than this, in RMS radii, the pull of a few outliers on an unbounded method hides in its clean bias.
FAR = 100


def breakdown(
    cubes: Cubes,
    along: Literal["epsilon", "distance"] = "epsilon",
    *,
    tolerance: float | None = None,
    level: float = 0.95,
) -> Any:
    """Where each method and setting breaks down. A failed fit is broken, and a pending one unknown.

    Along ``epsilon``: the smallest ``epsilon`` at which the median bias passes ``tolerance`` (by default
    the cube's ``bias_limit``), within ``low`` to ``high``. It is infinite if ``censored`` (never passed on
    this grid), and NaN while pending fits could change it. ``holds_to`` is the last ε known to hold, and
    ``from_start`` marks a method that is broken at the first.

    Along ``distance``: the log-log ``slope`` of the median bias at the far end of the grid, and a
    ``verdict`` of "bounded", "unbounded" or "unknown" ("" where no outlier is placed by distance).
    """
    if along not in ("epsilon", "distance"):
        raise SweepError(f"Breakdown is measured along 'epsilon' or 'distance', not {along!r}.")
    if tolerance is not None and not tolerance > 0:
        raise SweepError(f"tolerance must be a positive bias, not {tolerance!r}.")
    if along == "distance":
        return for_each(cubes, in_distance)
    return for_each(cubes, partial(in_epsilon, tolerance=tolerance, level=level))


def in_epsilon(cube: xr.Dataset, tolerance: float | None, level: float) -> xr.Dataset:
    cube, epsilon = values_along(cube, "epsilon")
    limit = variable_of(cube, "bias_limit") if tolerance is None else xr.DataArray(tolerance)
    arrays = [variable_of(cube, "bias"), variable_of(cube, "status"), limit]
    result = reduce_blocks(partial(first_broken, epsilon=epsilon, level=level), arrays, ["epsilon", "repeat"])
    result["epsilon"].attrs["long_name"] = "breakdown point"
    return result.assign_attrs(level=level)


def first_broken(bias: Array, status: Array, limit: Array, epsilon: Array, level: float) -> dict[str, Array]:
    excess = failed_as(np.inf, bias - limit, status)
    at_best, at_worst = extremes(excess, -np.inf)
    n, grid = excess.shape[-1], np.append(epsilon, np.inf)
    enough = sign_test_count(n, level)

    def first(broken: Array) -> Array:
        return np.where(broken.any(-1), broken.argmax(-1), len(epsilon))

    earliest, latest = first(median(at_worst) > 0), first(median(at_best) > 0)
    return {
        "epsilon": np.where(earliest == latest, grid[latest], np.nan),
        "low": grid[first((at_worst <= 0).sum(-1) < enough)],
        "high": grid[first((at_best > 0).sum(-1) >= enough)],
        "holds_to": np.append(np.nan, epsilon)[earliest],
        "censored": earliest == len(epsilon),
        "from_start": latest == 0,
        **counts(status, axes=2),
    }


def extremes(values: Array, least: float) -> tuple[Array, Array]:
    """``values`` if every unknown one turns out as well, and as badly, as it can."""
    unknown = np.isnan(values)
    return np.where(unknown, least, values), np.where(unknown, np.inf, values)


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


def in_distance(cube: xr.Dataset) -> xr.Dataset:
    cube, distance = values_along(cube, "distance")
    if (distance > 0).sum() < 2:
        raise SweepError("Breakdown along 'distance' needs at least two positive distances.")
    # The slope spans the last factor of ten, where the grid has one: over less, noise would decide it.
    near = max(int(np.argmax(distance > 0)), int(np.searchsorted(distance, distance[-1] / 10, "right")) - 1)
    ends = cube.isel(distance=[near, -1])
    judge = partial(growth, distance=distance[[near, -1]])
    arrays = [variable_of(ends, "bias"), variable_of(ends, "status")]
    result = reduce_blocks(judge, arrays, ["distance", "repeat"])
    placed = applies(cube, "distance") & (cube.coords.get("epsilon", 1) > 0)
    return result.assign(slope=result["slope"].where(placed), verdict=result["verdict"].where(placed, ""))


def growth(bias: Array, status: Array, distance: Array) -> dict[str, Array]:
    def slope(near: Array, far: Array) -> Array:
        rise = np.where(np.isinf(far), np.inf, np.where(far == near, 0, np.log(far / near)))
        return np.asarray(rise / np.log(distance[1] / distance[0]))

    bias = failed_as(np.inf, bias, status)
    least, most = (np.moveaxis(median(values), -1, 0) for values in extremes(bias, 0))
    unbounded = slope(most[0], least[1]) > 0.5
    bounded = (slope(least[0], most[1]) <= 0.5) & np.isfinite(least[0]) & (distance[1] >= FAR)
    return {
        "slope": slope(*np.moveaxis(median(bias), -1, 0)),
        "verdict": np.select([unbounded, bounded], ["unbounded", "bounded"], "unknown"),
        **counts(status, axes=2),
    }


def dissolution(cubes: Cubes) -> Any:
    """Hennig's dissolution: a true cluster dissolves when its best Jaccard match is at most ½.

    Gives each cluster's mean ``jaccard``, the share of finished repeats in which it ``dissolved``, and the
    share in which any did, ``any_dissolved``. A failed fit dissolves every cluster.
    """

    def shares(cube: xr.Dataset) -> xr.Dataset:
        arrays = [variable_of(cube, "jaccard"), variable_of(cube, "status")]
        return reduce_blocks(dissolved_shares, arrays, ["cluster", "repeat"])

    return for_each(cubes, shares)


def dissolved_shares(jaccard: Array, status: Array) -> dict[str, Array]:
    padding = ((status == DONE) & np.isnan(jaccard)).any(-1, keepdims=True) & np.isnan(jaccard)
    jaccard = np.where(padding | (status == PENDING), np.nan, np.where(status == FAILED, 0, jaccard))
    dissolved = np.where(np.isnan(jaccard), np.nan, jaccard <= 0.5)
    return {
        "jaccard": mean_of_known(jaccard),
        "dissolved": mean_of_known(dissolved),
        "any_dissolved": mean_of_known(np.fmax.reduce(dissolved, axis=-2)),
        **counts(status, axes=2),
    }
