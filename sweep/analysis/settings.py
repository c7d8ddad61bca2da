"""Choose one cube's best setting, and score the choice on repeats that had no part in it."""

import math
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.blocks import Array, reduce_blocks
from sweep.analysis.cubes import describe, distinct, in_force, setting_axes, variable_of
from sweep.analysis.statistics import failed_as, joint_status, mean_of_known
from sweep.errors import SweepError
from sweep.status import DONE, PENDING

ENOUGH_REPEATS = 0.75  # for a setting to be chosen, as a share of the most that any has


def choose_settings(cube: xr.Dataset, variable: str, sign: int, up_to: xr.DataArray | None) -> xr.Dataset:
    """Choose by the mean over ε ``up_to`` a limit, or else at each ε. ``sign`` is -1 if more is better."""
    axes = setting_axes(cube)
    arrays = [variable_of(cube, variable), variable_of(cube, "status")]
    if arrays[0].ndim != arrays[1].ndim:
        raise SweepError(f"Tuning needs one value per cell, and {variable!r} has more.")
    if up_to is not None:
        included = up_to.reindex_like(arrays[1]) >= cube.coords.get("epsilon", 0)
        averaged = reduce_blocks(average, [*arrays, included], ["epsilon"])
        arrays = [averaged["value"], averaged["status"]]
    candidates = np.flatnonzero(distinct(cube, axes))
    validate = partial(cross_validate, candidates=candidates, n_axes=len(axes), sign=sign)
    result = reduce_blocks(validate, arrays, ["repeat", *axes])
    return result.assign(choice_in_words(cube, result["choice"]))


def average(values: Array, status: Array, included: Array) -> dict[str, Array]:
    mean = np.where(included, values, 0).sum(-1) / included.sum(-1)
    return {"value": mean, "status": joint_status(np.where(included, status, np.int8(DONE)), -1)}


def cross_validate(
    values: Array, status: Array, candidates: Array, n_axes: int, sign: int
) -> dict[str, Array]:
    """Even repeats choose the setting that odd ones score, and the reverse.

    Two folds, not one per repeat: the more that folds share, the more their scores move together, and the
    more a standard error understates.
    """
    values, status = (
        np.swapaxes(array.reshape(*array.shape[: array.ndim - n_axes], -1)[..., candidates], -1, -2)
        for array in (values, status)
    )
    losses = failed_as(np.inf, sign * values.astype(float), status)  # (..., candidate, repeat)
    overall, by_even, by_odd = (best_of(losses[..., part]) for part in np.s_[:, ::2, 1::2])
    scored = np.where(np.arange(losses.shape[-1]) % 2, by_even, by_odd)

    def of(choice: Array, array: Array, unchosen: float) -> Array:
        return np.where(choice < 0, unchosen, np.take_along_axis(array, choice[..., None, :], -2)[..., 0, :])

    return {
        "score": sign * of(scored, losses, np.nan),
        "status": of(scored, status, PENDING),
        "in_sample": sign * mean_of_known(of(overall, losses, np.nan)),
        "choice": np.where(overall < 0, -1, candidates[overall])[..., 0],
        "provisional": (status == PENDING).any((-2, -1)),
    }


def best_of(losses: Array) -> Array:
    """The candidate that fails least often, then has the least mean loss; -1 while it is too early to say."""
    if losses.shape[-2] == 1:
        return np.zeros((*losses.shape[:-2], 1), int)
    failure_rate = np.isposinf(losses).sum(-1) / (~np.isnan(losses)).sum(-1)
    # A setting that was dropped before more repeats were run could win by having met easier samples.
    n_done = np.isfinite(losses).sum(-1, keepdims=True).max(-2)
    failure_rate += np.where((~np.isnan(losses)).sum(-1) < ENOUGH_REPEATS * n_done, np.inf, 0)
    least_rate = np.fmin.reduce(failure_rate, -1, keepdims=True)
    mean = np.nan_to_num(mean_of_known(np.where(np.isposinf(losses), np.nan, losses)), nan=np.inf)
    best = np.where(failure_rate == least_rate, mean, np.inf).argmin(-1, keepdims=True)
    # One that fails is no answer while another has no result yet.
    return np.where(np.isnan(failure_rate).any(-1, keepdims=True) & (least_rate != 0), -1, best)


def choice_in_words(cube: xr.Dataset, choice: xr.DataArray) -> dict[str, xr.DataArray]:
    """``setting`` and ``edge`` as text, and ``best_<axis>``, for flat positions on the setting axes."""
    grids = {axis: cube[axis].values for axis in setting_axes(cube)}
    flat, which = np.unique(choice.values, return_inverse=True)
    chosen = [in_force(cube, values_at(grids, index)) if index >= 0 else {} for index in flat]
    columns: dict[str, list[Any]] = {
        "setting": [describe(values) for values in chosen],
        "edge": [", ".join(a for a in values if is_at_edge(values[a], grids[a])) for values in chosen],
    }
    for axis, grid in grids.items():
        blank = "" if grid.dtype.kind == "U" else math.nan
        columns[f"best_{axis}"] = [values.get(axis, blank) for values in chosen]
    return {name: choice.copy(data=np.array(column)[which]) for name, column in columns.items()}


def values_at(grids: dict[str, Array], index: int) -> dict[str, Any]:
    position = np.unravel_index(index, [len(grid) for grid in grids.values()])
    return {axis: grid.tolist()[at] for (axis, grid), at in zip(grids.items(), position, strict=True)}


def is_at_edge(value: object, grid: Array) -> bool:
    """Whether a better number may lie beyond the grid. An axis that mixes numbers and text is text."""
    numbers = {entry: float(entry) for entry in grid.tolist() if str(entry).lstrip("-")[:1].isdigit()}
    return len(numbers) > 1 and numbers.get(value) in (min(numbers.values()), max(numbers.values()))
