"""Bias against the share of outliers: its mean over repeats, and its worst over kinds of contamination."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.blocks import Array, reduce_blocks
from sweep.analysis.cubes import (
    Cubes,
    contamination_axes,
    distinct,
    for_each,
    is_function,
    is_searched,
    sample_axes,
    variable_of,
    with_free_axis_names,
)
from sweep.analysis.statistics import counts, failed_as, mean_of_known, named, summarise
from sweep.errors import SweepError, suggestion
from sweep.status import DONE, FAILED


def bias_curve(cubes: Cubes, variable: str | None = None, *, level: float = 0.95) -> Any:
    """Summarise a variable over repeats.

    Parameters
    ----------
    cubes
        The tree from ``sweep.load``, one cube, a slice of one, or a dict of them.
    variable
        By default ``bias``, or ``value`` for a plain function that returns one number.
    level
        Of the interval.

    Returns
    -------
    Dataset for a cube, DataTree for several
        With the cube's axes but ``repeat``. ``mean``, ``median``, ``se`` and the interval ``low`` to ``high``
        describe the repeats that are done. ``n_done``, ``n_failed`` and ``n_pending`` count the repeats.
        A plain function's parameter that has one of these names gets an underscore, as in ``mean_``.

    Examples
    --------
    >>> sweep.bias_curve(cubes["kmeans"], "ari")["mean"].sel(epsilon=0.2)  # doctest: +SKIP
    """

    def curve(cube: xr.Dataset) -> xr.Dataset:
        cube = with_free_axis_names(cube)
        name = variable or ("value" if is_function(cube) else "bias")
        arrays = [variable_of(cube, name), variable_of(cube, "status")]
        return named(reduce_blocks(partial(summarise, level=level), arrays, ["repeat"]), name, level)

    return for_each(cubes, curve)


def maximum_bias(cubes: Cubes, over: str | Sequence[str] | None = None, *, level: float = 0.95) -> Any:
    """The fits under the contamination that has the largest mean bias, at each ε and setting.

    Parameters
    ----------
    cubes
        The tree from ``sweep.load``, one cube, a slice of one, or a dict of them.
    over
        The sample axes to maximise over. By default, the contamination models and their parameters.
    level
        Of the interval.

    Returns
    -------
    Dataset for a cube, DataTree for several
        A cube without the axes ``over``, which every analysis and figure accepts. It also has the variables
        of ``bias_curve``, and ``worst_<axis>`` names the contamination. A failed fit makes the mean infinite,
        and a contamination with no finished repeat makes it NaN. The counts cover all of ``over``.

    Examples
    --------
    >>> worst = sweep.maximum_bias(cubes)  # doctest: +SKIP
    >>> sweep.tune(worst).place  # doctest: +SKIP
    """

    def curve(cube: xr.Dataset) -> xr.Dataset:
        if is_searched(cube):
            raise SweepError('Maximum bias needs a list of values of epsilon, not epsilon = "search".')
        if over is None:
            axes = contamination_axes(cube)
        elif isinstance(over, str):
            axes = [over]
        else:
            axes = list(over)
        if unknown := [axis for axis in axes if axis not in sample_axes(cube)]:
            raise SweepError(f"{unknown[0]!r} is no sample axis. {suggestion(unknown[0], sample_axes(cube))}")
        cases = np.argwhere(distinct(cube, axes).values)
        arrays = [variable_of(cube, "bias"), variable_of(cube, "status")]
        result = reduce_blocks(partial(worst_case, cases=cases, level=level), arrays, [*axes, "repeat"])
        case = result["case"].variable
        positions = {axis: case.copy(data=cases[case.values, column]) for column, axis in enumerate(axes)}
        for axis, at in positions.items():
            values = result["case"].copy(data=cube[axis].values[at.values])
            blank = "" if values.dtype.kind == "U" else np.nan
            result[f"worst_{axis}"] = values.where(result["mean"].notnull(), blank)
        worst = (
            cube.isel(positions).drop_vars(axes).transpose(*cube["status"].dims, ..., missing_dims="ignore")
        )
        worst = worst.assign(result.drop_vars("case").data_vars)
        return named(worst, "maximum bias", level).assign_attrs(score="bias")

    return for_each(cubes, curve)


def worst_case(bias: Array, status: Array, cases: Array, level: float) -> dict[str, Array]:
    """``cases`` holds a row of positions for each distinct contamination."""
    pick = (..., *cases.T, slice(None)) if cases.size else (..., None, slice(None))
    bias, status = failed_as(np.inf, bias[pick], status[pick]), status[pick]
    means = mean_of_known(bias)
    # A failure is the worst that can happen; short of one, a case with no result (NaN) wins the arg max.
    case = np.where(np.isinf(means).any(-1), (status == FAILED).sum(-1).argmax(-1), means.argmax(-1))
    worst, its_status = (np.take_along_axis(a, case[..., None, None], -2)[..., 0, :] for a in (bias, status))
    summary = summarise(worst, np.minimum(its_status, DONE), level)  # failures count, as infinities
    return summary | counts(status, axes=2) | {"case": case}
