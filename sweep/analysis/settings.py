"""Choose one cube's best setting, and score the choice on repeats that had no part in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.blocks import Array, reduce_blocks, used_positions
from sweep.analysis.breakdown import SEARCHED_TO
from sweep.analysis.cubes import (
    describe,
    distinct,
    in_force,
    is_searched,
    setting_axes,
    values_of,
    variable_of,
)
from sweep.analysis.statistics import failed_as, joint_status, mean_of_known, mean_with_error
from sweep.status import DONE, FAILED, PENDING

ENOUGH_REPEATS = 0.75  # for a setting to be chosen, as a share of the most that any has


@dataclass(frozen=True)
class Goal:
    """What tuning seeks. ``names`` are the scores, and other variables to report at the chosen setting."""

    names: list[str]
    score: xr.DataArray  # for each dataset, its score's position in ``names``
    sign: xr.DataArray  # for each dataset, -1 if more is better and otherwise 1
    bias_cells: xr.DataArray  # those that the mean of the bias covers, of the ones that the score's does


def choose_settings(cube: xr.Dataset, goal: Goal, over: Sequence[str], included: xr.DataArray) -> xr.Dataset:
    """Choose by the mean over the axes ``over``, of the cells that are ``included``."""
    if over:
        included = on_axes_of(cube, included, False) & distinct(cube, [a for a in over if a in cube.dims])
        # A run that stopped early has met few values of ε, and the others need not be read.
        used = dict(zip(included.dims, used_positions(included.values), strict=True))
        kept = {
            axis: used[axis] for axis in over if axis in cube.dims and 0 < len(used[axis]) < cube.sizes[axis]
        }
        cube, included = cube.isel(kept), included.isel(kept)
    status, axes = variable_of(cube, "status"), setting_axes(cube)
    if is_searched(cube):  # the bias of a fit that has just broken says nothing
        cube = cube.assign(bias=cube["clean_bias"])
    arrays = [cube[name] if name in cube.data_vars else xr.DataArray(np.nan) for name in goal.names]
    capped = [is_searched(cube) and name == "breakdown" for name in goal.names]
    if over:
        for_bias = included & on_axes_of(cube, goal.bias_cells, False)
        masks = [for_bias if name in ("bias", "unbounded") else included for name in goal.names]
        pool = partial(average, n_axes=len(over), capped=capped)
        averaged = reduce_blocks(pool, [status, included, *arrays, *masks], over)
        status, *arrays = averaged.data_vars.values()
    validate = partial(
        cross_validate,
        names=goal.names,
        capped=capped,
        candidates=np.flatnonzero(distinct(cube, axes)),
        n_axes=len(axes),
    )
    aims = [on_axes_of(cube, aim, 0) for aim in (goal.score, goal.sign)]
    result = reduce_blocks(validate, [status, *aims, *arrays], ["repeat", *axes])
    return result.assign(choice_in_words(cube, result["choice"]))


def on_axes_of(cube: xr.Dataset, values: xr.DataArray, missing: object) -> xr.DataArray:
    """``values`` at the cube's coordinates, with ``missing`` at those that it lacks."""
    own = {dim: values_of(cube, str(dim)) for dim in values.dims if dim in cube.coords}
    values = values.reset_coords(drop=True).reindex(own, fill_value=missing)
    return values.squeeze([dim for dim in own if dim not in cube.dims], drop=True)


def average(
    status: Array, included: Array, *arrays: Array, n_axes: int, capped: list[bool]
) -> dict[str, Array]:
    """Means along the last ``n_axes``; but of breakdown points, which are ``capped``, the least.

    ``arrays`` are the variables, and then a mask for each of the cells that count.
    """
    axes = tuple(range(-n_axes, 0))
    joint = joint_status(np.where(included, status, np.int8(DONE)), axes)
    result = {"status": np.where(included.any(axes), joint, np.int8(PENDING))}
    variables, masks = arrays[: len(capped)], arrays[len(capped) :]
    for index, (variable, mask, is_point) in enumerate(zip(variables, masks, capped, strict=True)):
        values, counted = np.broadcast_arrays(variable, mask)
        if is_point:
            result[f"value {index}"] = np.where(counted, values, np.inf).min(axes)
        else:
            result[f"value {index}"] = np.where(counted, values, 0).sum(axes) / counted.sum(axes)
    return result


def cross_validate(
    status: Array,
    score: Array,
    sign: Array,
    *values: Array,
    names: list[str],
    capped: list[bool],
    candidates: Array,
    n_axes: int,
) -> dict[str, Array]:
    """Even repeats choose the setting that odd ones score, and the reverse.

    Two folds, not one per repeat: the more that folds share, the more their scores move together.
    """
    shape, leading = status.shape, status.shape[: status.ndim - n_axes - 1]
    # In a sparse store most candidates have no result. Two stand for them all, so that there is a choice.
    has_result = (status != PENDING).any(tuple(range(len(leading) + 1))).ravel()[candidates]
    candidates = candidates[has_result | (np.cumsum(~has_result) <= 2)]

    def by_candidate(array: Array) -> Array:
        flat = np.broadcast_to(array, shape).reshape(*shape[: len(leading) + 1], -1)
        return np.swapaxes(flat[..., candidates], -1, -2)  # (..., candidate, repeat)

    status, score, sign = by_candidate(status), score.reshape(*leading, 1, 1), sign.reshape(*leading, 1, 1)
    variables = {
        name: by_candidate(np.minimum(array, SEARCHED_TO) if is_point else array).astype(float)
        for name, array, is_point in zip(names, values, capped, strict=True)
    }
    losses = failed_as(np.inf, sign * np.choose(score, list(variables.values())), status)
    bias = np.where(status == DONE, variables.get("bias", 0), np.nan)
    overall, by_even, by_odd = (best_of(losses[..., part], bias[..., part]) for part in np.s_[:, ::2, 1::2])
    scored = np.where(np.arange(losses.shape[-1]) % 2, by_even, by_odd)

    def of(choice: Array, array: Array, unchosen: float) -> Array:
        return np.where(choice < 0, unchosen, np.take_along_axis(array, choice[..., None, :], -2)[..., 0, :])

    held_out, its_status = sign[..., 0] * of(scored, losses, np.nan), of(scored, status, PENDING)
    result = {
        "held_out": held_out,
        "status": its_status,
        "in_sample": sign[..., 0, 0] * mean_of_known(of(overall, losses, np.nan)),
        "choice": np.where(overall < 0, -1, candidates[overall])[..., 0],
        "choice_variance": choice_variance(losses, of(overall, losses, np.nan), of(scored, losses, np.nan)),
        "provisional": (status == PENDING).any((-2, -1)),
    }
    # Where the score is undefined nothing can be chosen, and yet the fits are not pending.
    undefined = np.isnan(losses).all(-2) & (status == DONE).all(-2)
    result["status"] = np.where(undefined, np.int8(DONE), its_status)
    for index, (name, array) in enumerate(variables.items()):
        own = np.where(its_status == FAILED, np.nan, of(scored, failed_as(np.nan, array, status), np.nan))
        result[name] = np.where(score[..., 0] == index, held_out, own)
    return result


def best_of(losses: Array, bias: Array) -> Array:
    """The candidate that fails least often, then has the least mean loss, then the least bias.

    It is -1 while it is too early to say.
    """
    if losses.shape[-2] == 1:
        return np.zeros((*losses.shape[:-2], 1), int)
    n_known = (~np.isnan(losses)).sum(-1)
    failure_rate = np.isposinf(losses).sum(-1) / n_known
    # A setting that was dropped before more repeats were run could win by having met easier samples.
    n_done = np.isfinite(losses).sum(-1, keepdims=True).max(-2)
    failure_rate += np.where(n_known < ENOUGH_REPEATS * n_done, np.inf, 0)
    mean = mean_of_known(np.where(np.isposinf(losses), np.nan, losses))
    best = np.lexsort([mean_of_known(bias), mean, failure_rate])[..., :1]  # NaN sorts last
    # One that fails is no answer while another has no result yet.
    least_rate = np.take_along_axis(failure_rate, best, -1)
    return np.where(np.isnan(failure_rate).any(-1, keepdims=True) & (least_rate != 0), -1, best)


def choice_variance(losses: Array, chosen: Array, held_out: Array) -> Array:
    """What the choice between settings adds to the variance of the held-out mean.

    Each half of the repeats both chooses and scores. So among K equally good settings, the halves' scores
    have the correlation m²/(K − 1), where m is the expected largest of K standard normal values. That holds
    for the noise that settings do not share, which is half the variance of their differences. And a half
    that chose a worse setting shifts the mean, which matters most where the rivals are few. The two terms
    overlap: with half of the first, simulated 95% intervals cover 93% to 98%, whatever the settings' gaps.
    """
    from scipy.special import ndtri

    if losses.shape[-2] == 1:
        return np.zeros(losses.shape[:-2])
    gap, se, margin = mean_with_error(losses - chosen[..., None, :], 0.99)
    is_rival = (gap <= margin) & (se > 0)
    n_rivals = is_rival.sum(-1)
    largest = ndtri((n_rivals + 0.625) / (n_rivals + 1.25))  # Blom's approximation, for K = n_rivals + 1
    among_equals = largest**2 / n_rivals * mean_of_known(np.where(is_rival, se**2 / 2, np.nan))
    shift = mean_of_known(held_out - chosen)
    terms = [among_equals / 2, shift**2 / np.maximum(n_rivals, 1)]
    return np.asarray(np.nan_to_num(terms, posinf=0).sum(0))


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
