"""Bias against the share of outliers: its mean over repeats, and its worst over kinds of contamination."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.blocks import Array, reduce_blocks
from sweep.analysis.cubes import Cubes, distinct, for_each, sample_axes, variable_of
from sweep.analysis.statistics import counts, failed_as, mean_of_known, named, summarise
from sweep.errors import SweepError, suggestion
from sweep.status import DONE, FAILED


def bias_curve(cubes: Cubes, variable: str = "bias", *, level: float = 0.95) -> Any:
    """Summarise ``variable`` over repeats. A cube gives a Dataset, and the tree a tree of them.

    ``mean``, ``median``, ``se`` and the interval ``low`` to ``high`` describe the repeats that are done;
    ``n_done``, ``n_failed`` and ``n_pending`` say how many are missing.
    """

    def curve(cube: xr.Dataset) -> xr.Dataset:
        arrays = [variable_of(cube, variable), variable_of(cube, "status")]
        return named(reduce_blocks(partial(summarise, level=level), arrays, ["repeat"]), variable, level)

    return for_each(cubes, curve)


def maximum_bias(cubes: Cubes, over: str | Sequence[str] | None = None, *, level: float = 0.95) -> Any:
    """The bias curve of the worst contamination at each ε, with ``worst_<axis>`` saying which that is.

    ``over`` defaults to the contamination models and their parameters. A failed fit makes the mean
    infinite, and a contamination with no finished repeat makes it NaN. The counts cover all of ``over``.
    """

    def curve(cube: xr.Dataset) -> xr.Dataset:
        axes = contamination_axes(cube) if over is None else [over] if isinstance(over, str) else list(over)
        if unknown := [axis for axis in axes if axis not in sample_axes(cube)]:
            raise SweepError(f"{unknown[0]!r} is no sample axis. {suggestion(unknown[0], sample_axes(cube))}")
        cases = np.argwhere(distinct(cube, axes).values)
        arrays = [variable_of(cube, "bias"), variable_of(cube, "status")]
        result = reduce_blocks(partial(worst_case, cases=cases, level=level), arrays, [*axes, "repeat"])
        for column, axis in enumerate(axes):
            values = result["case"].copy(data=cube[axis].values[cases[result["case"].values, column]])
            result[f"worst_{axis}"] = values.where(
                result["mean"].notnull(), "" if values.dtype.kind == "U" else np.nan
            )
        return named(result.drop_vars("case"), "maximum bias", level)

    return for_each(cubes, curve)


def contamination_axes(cube: xr.Dataset) -> list[str]:
    """The contamination models and their swept parameters, which the store puts right after them."""
    axes = list(cube.attrs.get("sample_axes", ()))
    own = axes[axes.index("contamination") :] if "contamination" in axes else ["spread", "distance"]
    return [axis for axis in sample_axes(cube) if axis in own and axis not in ("epsilon", "repeat")]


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
