"""Which method is best at its best setting, and whether a difference is more than noise."""

from functools import partial

import numpy as np
import xarray as xr

from sweep.analysis.blocks import Array, reduce_blocks
from sweep.analysis.cubes import Cubes, Methods, by_algorithm, one_cube, setting_axes, variable_of
from sweep.analysis.settings import choose_settings
from sweep.analysis.statistics import counts, joint_status, mean_of_known, mean_with_error, named, summarise
from sweep.errors import SweepError
from sweep.status import DONE, FAILED, PENDING

# Two routes to the same fit differ by this share in every repeat, which a paired test would call real.
ROUNDING = 1e-9


def tune(
    cubes: Cubes,
    variable: str = "bias",
    *,
    per_epsilon: bool = False,
    up_to: float | xr.DataArray = 1,
    maximise: bool | None = None,
    level: float = 0.95,
) -> xr.Dataset:
    """Rank the algorithms, each at its best setting, by ``variable`` averaged over ε or ``per_epsilon``.

    The average stops at ε = ``up_to``, which may differ by dataset or contamination.

    ``setting`` and ``best_<axis>`` are chosen on all repeats, and ``edge`` names the axes on which the
    choice is an end of the grid. ``mean`` and the other variables of ``bias_curve`` score each repeat at the
    setting that other repeats chose, so more settings bring no gain by luck; a failed fit scores infinitely
    badly. ``place`` ranks them; ``behind`` is the paired gap to the first, and ``tied`` says that it is
    within noise. Less is better, except for ``ari`` or with ``maximise``.
    """
    sign = -1 if (variable == "ari" if maximise is None else maximise) else 1
    found = by_algorithm(cubes)
    if not per_epsilon:
        found = at_common_epsilon(found)
    limit = None if per_epsilon else xr.DataArray(up_to)
    chosen = side_by_side({label: choose_settings(c, variable, sign, limit) for label, c in found.items()})
    scores = [chosen["score"], chosen["status"]]
    summary = reduce_blocks(partial(summarise_scores, level=level), scores, ["repeat"])
    losses = [sign * chosen["score"], sign * summary["mean"].fillna(chosen["in_sample"])]
    places = reduce_blocks(partial(standings, level=level), losses, ["algorithm", "repeat"])
    result = xr.merge([summary, places, chosen.rename(score=variable)], compat="override", join="exact")
    selected = {name: value for name, value in common_selection(found).items() if name not in result.dims}
    return named(result.transpose("algorithm", ...).assign_coords(selected), variable, level)


def common_selection(cubes: Methods) -> dict[str, xr.Variable]:
    """The values on sample axes to which all the cubes were sliced."""
    first = next(iter(cubes.values()))
    axes = [
        axis for axis in first.attrs.get("sample_axes", ()) if axis in first.coords and not first[axis].ndim
    ]
    values = {axis: first[axis].variable for axis in axes}
    return {a: v for a, v in values.items() if all(v.equals(c.variables.get(a)) for c in cubes.values())}


def at_common_epsilon(cubes: Methods) -> Methods:
    """Averages over different values of ε would favour whichever method met the fewest outliers."""
    grids = [set(cube["epsilon"].values) for cube in cubes.values() if "epsilon" in cube.dims]
    if all(grid == grids[0] for grid in grids):
        return cubes
    if not (common := sorted(set.intersection(*grids))):
        raise SweepError("These methods have no value of epsilon in common, so they cannot be ranked.")
    return {label: cube.sel(epsilon=common) for label, cube in cubes.items()}


def comparable(cubes: Methods) -> Methods:
    """All the cubes; but if a store has grown until they share no ε, those that reach the largest."""
    grids = {label: set(np.atleast_1d(cube.coords.get("epsilon", 0))) for label, cube in cubes.items()}
    if set.intersection(*grids.values()):
        return cubes
    largest = max(map(max, grids.values()))
    return {label: cube for label, cube in cubes.items() if largest in grids[label]}


def side_by_side(results: Methods) -> xr.Dataset:
    """Join along ``algorithm``. Where a cube lacks an axis or a value, it is blank and counts as pending."""
    blanks: dict[str, object] = {"status": PENDING, "choice": -1, "provisional": True}
    for result in results.values():
        blanks |= {str(name): "" for name, values in result.items() if values.dtype.kind == "U"}
    # Cubes may differ in coordinates that label no dimension, such as the setting that a slice selected.
    parts = [
        result.reset_coords(drop=True).expand_dims(algorithm=[label]) for label, result in results.items()
    ]
    return xr.concat(parts, "algorithm", data_vars="all", join="outer", fill_value=blanks)


def summarise_scores(scores: Array, status: Array, level: float) -> dict[str, Array]:
    finished = np.minimum(status, DONE)  # failures count, as infinities
    return summarise(scores, finished, level) | counts(status)


def standings(losses: Array, mean: Array, level: float) -> dict[str, Array]:
    """``losses`` is (..., algorithm, repeat), and ``mean`` (..., algorithm, 1)."""
    first = np.nan_to_num(mean, nan=np.inf).argmin(-2, keepdims=True)
    behind, se, margin = mean_with_error(losses - np.take_along_axis(losses, first, -2), level)
    others = np.swapaxes(mean, -1, -2)
    place = 1 + ((others < mean) | (np.isnan(others) & np.isinf(mean))).sum(-1)  # failed comes after unknown
    return {
        "place": np.where(np.isnan(mean[..., 0]), np.nan, place),
        "behind": behind,
        "behind_se": se,
        "tied": behind <= margin + ROUNDING * abs(mean[..., 0]),
    }


def at_best(result: xr.Dataset, tuned: xr.Dataset) -> xr.Dataset:
    """One cube's ``result`` at the settings that ``tuned``, its row of ``tune``, chose."""
    if not setting_axes(result):
        return result
    tuned = tuned.sel({dim: result[dim].values for dim in tuned["choice"].dims if dim in result.dims})
    picked = result.isel(best_positions(result, tuned))
    return picked.where(tuned["choice"].reset_coords(drop=True) >= 0)


def best_positions(cube: xr.Dataset, tuned: xr.Dataset) -> dict[str, xr.DataArray]:
    """Where the chosen values lie on the setting axes. On an axis that the fit ignores, the first will do."""
    positions = {}
    for axis in setting_axes(cube):
        grid = {value: index for index, value in enumerate(cube[axis].values.tolist())}
        best = tuned[f"best_{axis}"].reset_coords(drop=True)
        positions[axis] = best.copy(data=np.reshape([grid.get(v, 0) for v in best.values.flat], best.shape))
    return positions


def compare(a: Cubes, b: Cubes, variable: str = "bias", *, level: float = 0.95) -> xr.Dataset:
    """``a`` minus ``b``, paired by repeat, with the variables of ``bias_curve``.

    Each is a cube, a slice, or one algorithm's row of ``tune``. Axes that both have are matched by value.
    ``significant`` says that the interval excludes 0 and that no pair is lost to a failed fit.
    """
    pair = one_cube(a), one_cube(b)
    arrays = [variable_of(cube, name) for name in (variable, "status") for cube in pair]
    arrays = list(xr.align(*arrays, join="inner", copy=False))
    if empty := [dim for dim, size in arrays[0].sizes.items() if not size]:
        raise SweepError(f"The two cubes have no value of {empty[0]!r} in common.")
    result = reduce_blocks(partial(paired_difference, level=level), arrays, ["repeat"])
    return named(result, f"difference in {variable}", level)


def paired_difference(a: Array, b: Array, *statuses: Array, level: float) -> dict[str, Array]:
    status = joint_status(np.stack(np.broadcast_arrays(*statuses)), 0)
    summary = summarise(a.astype(float) - b, status, level)
    apart = np.maximum(summary["low"], -summary["high"]) > ROUNDING * mean_of_known(abs(a))
    return summary | {"significant": apart & ~(status == FAILED).any(-1)}
