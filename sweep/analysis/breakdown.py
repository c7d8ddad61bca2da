"""When a method breaks: in the share of outliers, or in their distance."""

from functools import partial
from typing import Any, Literal

import numpy as np
import xarray as xr

from sweep.analysis.blocks import Array, reduce_blocks
from sweep.analysis.cubes import Cubes, applies, for_each, is_searched, values_along, values_of, variable_of
from sweep.analysis.statistics import counts, failed_as, median, sign_test_count
from sweep.errors import SweepError
from sweep.experiment import criterion
from sweep.status import DONE

SEARCHED_TO = 0.5  # the largest share of outliers that a search tries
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

    Parameters
    ----------
    cubes
        The tree from ``sweep.load``, one cube, a slice of one, or a dict of them. ε may be a list of values
        or have been searched.
    along
        The share of outliers, or their distance.
    tolerance
        The bias at which a fit is broken. By default it is the cube's ``bias_limit``. Where centres do not
        describe the classes, a fit is by default broken when its ARI is under 0.5.
    level
        Of the interval.

    Returns
    -------
    Dataset for a cube, DataTree for several
        Along ``epsilon``: the smallest ``epsilon`` at which the median repeat is broken, within ``low`` to
        ``high``. It is infinite if ``censored`` (never broken), and NaN while pending fits could change it.
        ``holds_to`` is the last ε known to hold, and ``from_start`` marks a method broken at the first.
        ``so_far`` and ``holds_so_far`` are ``epsilon`` and ``holds_to`` by the finished fits alone.

        Along ``distance``: the log-log ``slope`` of the median bias at the far end of the grid, and a
        ``verdict`` of "bounded", "unbounded" or "unknown" ("" where no outlier is placed by distance).

    Examples
    --------
    >>> sweep.breakdown(cubes["kmeans"])[["low", "epsilon", "high"]].to_dataframe()  # doctest: +SKIP
    """
    if along not in ("epsilon", "distance"):
        raise SweepError(f"Breakdown is measured along 'epsilon' or 'distance', not {along!r}.")
    if tolerance is not None and not tolerance > 0:
        raise SweepError(f"tolerance must be a positive bias, not {tolerance!r}.")
    if along == "distance":
        return for_each(cubes, in_distance)
    return for_each(cubes, partial(in_epsilon, tolerance=tolerance, level=level))


def in_epsilon(cube: xr.Dataset, tolerance: float | None, level: float) -> xr.Dataset:
    if is_searched(cube):
        if tolerance is not None:
            raise SweepError(
                'With epsilon = "search" the tolerance is part of the run: set it in the config.'
            )
        n_points = [cube[name] for name in ("n_clean", "n_outliers")]
        arrays = [cube["breakdown"], variable_of(cube, "status"), *n_points]
        result = reduce_blocks(partial(median_point, level=level), arrays, ["repeat"])
    else:
        cube, epsilon = values_along(cube, "epsilon")
        steps = reduce_blocks(partial(state_at, level=level), excess_of(cube, tolerance), ["repeat"])
        scan = partial(first_broken, names=list(map(str, steps)), epsilon=epsilon)
        result = reduce_blocks(scan, list(steps.data_vars.values()), ["epsilon"])
    result["epsilon"].attrs["long_name"] = "breakdown point"
    return result.assign_attrs(level=level)


def excess_of(cube: xr.Dataset, tolerance: float | None) -> list[xr.DataArray]:
    """The status, then the arguments of ``criterion.excess`` that can matter in this cube."""
    limit = variable_of(cube, "bias_limit") if tolerance is None else xr.DataArray(tolerance)
    arrays = [variable_of(cube, "status"), variable_of(cube, "bias"), limit]
    truths = set(values_of(cube, "truth"))
    if tolerance is not None or "ari" not in cube or truths <= {"generator"}:
        return arrays
    if "clean fit" not in truths or "jaccard" not in cube:
        return [*arrays, cube["ari"]]
    worst_match = reduce_blocks(least_match, [cube["jaccard"], cube["status"]], ["cluster"])
    return [*arrays, cube["ari"], worst_match["jaccard"]]


def least_match(jaccard: Array, status: Array) -> dict[str, Array]:
    return {"jaccard": np.fmin.reduce(np.where(status == DONE, jaccard, np.nan), -1)}


def median_point(
    points: Array, status: Array, n_clean: Array, n_outliers: Array, level: float
) -> dict[str, Array]:
    """The median of the repeats' own breakdown points, with the interval that a sign test gives."""
    points = failed_as(0, points, status)
    earliest, latest = (np.sort(values) for values in extremes(points, 0))
    n = points.shape[-1]
    enough = sign_test_count(n, level)
    point = np.where(median(earliest) == median(latest), median(latest), np.nan)
    one_fewer = np.where(np.isinf(points), SEARCHED_TO, (n_outliers - 1) / (n_clean + n_outliers - 1))
    holds_to = np.where(
        np.isinf(median(points)), SEARCHED_TO, median(np.where(points > 0, one_fewer, points))
    )
    return {
        "epsilon": point,
        "low": earliest[..., n - enough] if enough <= n else np.zeros_like(point),
        "high": latest[..., enough - 1] if enough <= n else np.full_like(point, np.inf),
        "holds_to": np.where(median(earliest) > 0, holds_to, np.nan),
        "censored": np.isinf(point),
        "from_start": point == 0,
        "so_far": median(points),
        "holds_so_far": holds_to,
        **counts(status),
    }


def state_at(status: Array, *measures: Array, level: float) -> dict[str, Array]:
    """What the repeats at one ε say: of their median, and by a sign test."""
    excess = failed_as(np.inf, criterion.excess(*measures), status)
    at_best, at_worst = extremes(excess, -np.inf)
    enough = sign_test_count(excess.shape[-1], level)
    return {
        "may_be_broken": median(at_worst) > 0,
        "is_broken": median(at_best) > 0,
        "shown_to_hold": (at_worst <= 0).sum(-1) >= enough,
        "shown_broken": (at_best > 0).sum(-1) >= enough,
        "excess_so_far": median(excess),
        **counts(status),
    }


def first_broken(*arrays: Array, names: list[str], epsilon: Array) -> dict[str, Array]:
    """``arrays`` are the results of ``state_at``, along ε."""
    state, grid = dict(zip(names, arrays, strict=True)), np.append(epsilon, np.inf)

    def first(broken: Array) -> Array:
        return np.where(broken.any(-1), broken.argmax(-1), len(epsilon))

    earliest, latest = first(state["may_be_broken"]), first(state["is_broken"])
    excess = state["excess_so_far"]
    so_far = grid[first(excess > 0)]
    held = (excess <= 0) & (epsilon < so_far[..., None])
    return {
        "epsilon": np.where(earliest == latest, grid[latest], np.nan),
        "low": grid[first(~state["shown_to_hold"])],
        "high": grid[first(state["shown_broken"])],
        "holds_to": np.append(np.nan, epsilon)[earliest],
        "censored": earliest == len(epsilon),
        "from_start": latest == 0,
        "so_far": np.where(np.isnan(excess).all(-1), np.nan, so_far),
        "holds_so_far": np.fmax.reduce(np.where(held, epsilon, np.nan), -1),
        **{name: state[name].sum(-1, np.int32) for name in ("n_done", "n_failed", "n_pending")},
    }


def extremes(values: Array, least: float) -> tuple[Array, Array]:
    """``values`` if every unknown one turns out as well, and as badly, as it can."""
    unknown = np.isnan(values)
    return np.where(unknown, least, values), np.where(unknown, np.inf, values)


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
