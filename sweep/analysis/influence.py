"""The finite-sample influence function: what one added point does to the estimate."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.blocks import Array, reduce_blocks
from sweep.analysis.cubes import Cubes, for_each, values_along, variable_of
from sweep.analysis.statistics import joint_status, named, summarise
from sweep.errors import SweepError
from sweep.status import DONE


def sensitivity_curve(cubes: Cubes, epsilon: float | None = None, *, level: float = 0.95) -> Any:
    """(n + 1) times the move of the centres or coefficients when one outlier joins n clean points.

    Each repeat's fit at ``epsilon`` (by default the smallest above 0) is set against its fit at ε = 0. A
    tiny ε adds one point; where ``n_outliers`` is m, the factor is (n + m) / m, the move per point.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Datasets
    epsilon : float, optional
    level : float
        Of the intervals.

    Returns
    -------
    Dataset, or a DataTree for several cubes
        With the variables of `bias_curve`.

    Examples
    --------
    >>> sweep.sensitivity_curve(sweep.load("runs/fuzzifier_breakdown.zarr"))  # doctest: +SKIP
    """
    return for_each(cubes, partial(sensitivity, epsilon=epsilon, level=level))


def sensitivity(cube: xr.Dataset, epsilon: float | None, level: float) -> xr.Dataset:
    cube, grid = values_along(cube, "epsilon")
    if len(grid) < 2 or grid[0] != 0:
        raise SweepError("A sensitivity curve needs epsilon = 0 and a small epsilon, such as [0, 1e-6].")
    if epsilon is not None and epsilon not in grid[1:]:
        raise SweepError(f"epsilon must be one of {grid[1:].tolist()}, not {epsilon!r}.")
    epsilon = float(grid[1]) if epsilon is None else epsilon
    pair = cube.sel(epsilon=[0, epsilon])
    estimate = variable_of(pair, "coef" if "coef" in pair else "centers")
    parts = [dim for dim in ("cluster", "feature", "term") if dim in estimate.dims]
    arrays = [estimate, *(variable_of(pair, name) for name in ("status", "n_clean", "n_outliers"))]
    result = reduce_blocks(
        partial(scaled_move, n_parts=len(parts), level=level), arrays, ["repeat", "epsilon", *parts]
    )
    return named(result.assign_coords(epsilon=epsilon), "sensitivity", level)


def scaled_move(estimate: Array, *cells: Array, n_parts: int, level: float) -> dict[str, Array]:
    """The last axes of each array are repeat, the two values of ε, and ``n_parts`` of the estimate's own."""
    estimate, status, n_clean, n_outliers = (
        values.reshape(*values.shape[: values.ndim - n_parts], -1) for values in (estimate, *cells)
    )
    move = np.sqrt(np.nansum((estimate[..., 1, :] - estimate[..., 0, :]) ** 2, axis=-1))  # NaN is padding
    n, m, status = n_clean[..., 1, 0], n_outliers[..., 1, 0], joint_status(status[..., 0], -1)
    return summarise(move * (n + m) / m, status, level) | {"n_outliers": (m * (status == DONE)).max(-1)}
