"""Which method is best at its best setting, and whether a difference is more than noise."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import xarray as xr

from sweep.analysis.blocks import BLOCK_VALUES, Array, read_blocks, reduce_blocks
from sweep.analysis.cubes import (
    Cubes,
    Methods,
    by_algorithm_with_k_as_case,
    contamination_axes,
    one_cube,
    setting_axes,
    variable_of,
)
from sweep.analysis.near_ties import likeliest, tie_breakers
from sweep.analysis.scores import along_datasets, check_variable, datasets_of, is_maximised, score_names
from sweep.analysis.selection import choices
from sweep.analysis.settings import Goal, choose_settings
from sweep.analysis.statistics import counts, joint_status, mean_of_known, mean_with_error, named, summarise
from sweep.errors import SweepError
from sweep.status import DONE, FAILED, PENDING

# Two routes to the same fit differ by this share in every repeat, which a paired test would call real.
ROUNDING = 1e-9


def tune(
    cubes: Cubes,
    variable: str | None = None,
    *,
    per_epsilon: bool = False,
    pooled: bool = False,
    up_to: float | xr.DataArray = 1,
    maximise: bool | None = None,
    level: float = 0.95,
) -> xr.Dataset:
    """Rank the algorithms, each at its best setting.

    Parameters
    ----------
    cubes
        The tree from ``sweep.load``, one cube, a slice of one, or a dict of them.
    variable
        The score. By default it is the config's ``score``, or else follows each dataset's truth: ``bias``
        for a generator's parameters, ``ari`` for class labels, and ``cohesion`` for neither. With
        ``worst`` among the contaminations, class labels are ranked by what that search attacks.
    per_epsilon
        Rank at each ε, and not by the mean over ε.
    pooled
        Choose one setting for all contaminations, and rank by the mean over them.
    up_to
        The ε at which the mean stops. It may differ by dataset or contamination.
    maximise
        Whether more is better. By default the variable says.
    level
        Of the intervals.

    Returns
    -------
    Dataset
        Along ``algorithm``, the sample axes and any ``n_clusters``. The coordinate ``score`` names each
        dataset's score. ``setting`` and ``best_<axis>`` are chosen on all repeats, and ``edge`` names the
        axes on which the choice is an end of the grid. ``mean`` and the other variables of ``bias_curve``
        score each repeat at the setting that other repeats chose, so more settings gain nothing by luck. A
        failed fit scores infinitely badly. ``place`` ranks the methods, ``behind`` is the paired gap to the
        first, and ``tied`` says that the gap is within noise. Among the methods whose cohesion is near
        the highest, the one with the highest ``label_likelihood`` comes first.

    Examples
    --------
    >>> sweep.tune(cubes, "ari")[["place", "setting", "mean", "se"]].to_dataframe()  # doctest: +SKIP
    """
    methods = by_algorithm_with_k_as_case(cubes)
    scores = score_names(methods, variable)
    over = pooled_axes(methods) if pooled else []
    included = xr.DataArray(True)
    if not per_epsilon and any("epsilon" in cube.coords for cube in methods.values()):
        methods, over = at_common_epsilon(methods), [*over, "epsilon"]
        epsilon = next(cube["epsilon"] for cube in methods.values() if "epsilon" in cube.coords)
        included = (epsilon <= xr.DataArray(up_to)) & where_defined(methods, scores)
    return tune_over(methods, scores, over, included, maximise=maximise, level=level)


def tune_over(
    methods: Methods,
    scores: dict[str, str],
    over: Sequence[str],
    included: xr.DataArray,
    *,
    beside: Sequence[str] = (),
    bias_cells: xr.DataArray | None = None,
    maximise: bool | None = None,
    level: float = 0.95,
) -> xr.Dataset:
    """``tune`` by the mean over the axes ``over`` where ``included``.

    It also reports the variables ``beside``, and the bias, whose mean may keep to ``bias_cells``.
    """
    for name in beside:
        check_variable(methods, name)
    has_bias = any("bias" in cube for cube in methods.values())
    breakers = tie_breakers(methods, scores)
    names = list(dict.fromkeys([*scores.values(), *beside, *breakers, *(["bias"] if has_bias else [])]))
    more_is_better = {name: is_maximised(methods, name) if maximise is None else maximise for name in names}
    positions = {dataset: names.index(name) for dataset, name in scores.items()}
    signs = {dataset: -1 if more_is_better[name] else 1 for dataset, name in scores.items()}
    bias_cells = xr.DataArray(True) if bias_cells is None else bias_cells
    goal = Goal(names, along_datasets(methods, positions), along_datasets(methods, signs), bias_cells)
    chosen = side_by_side({label: choose_settings(c, goal, over, included) for label, c in methods.items()})
    arrays = [chosen[name] for name in ("held_out", "status", "choice_variance")]
    summary = reduce_blocks(partial(summarise_scores, level=level), arrays, ["repeat"])
    losses = [
        values * goal.sign for values in (chosen["held_out"], summary["mean"].fillna(chosen["in_sample"]))
    ]
    bias = chosen["bias"] if has_bias else xr.DataArray(0.0)
    favoured = xr.DataArray(False)
    if breakers and maximise is not False:
        arrays = [-losses[1], *(chosen[name] for name in breakers)]
        favoured = reduce_blocks(likeliest, arrays, ["algorithm", "repeat"])["favoured"]
        favoured &= along_datasets(methods, scores) == "cohesion"
    arrays = [*losses, chosen["choice_variance"], bias, favoured]
    places = reduce_blocks(partial(places_of, level=level), arrays, ["algorithm", "repeat"])
    result = xr.merge([summary, places, chosen], compat="override", join="exact").transpose("algorithm", ...)
    result = result.assign_coords(score=along_datasets(methods, scores))
    selected = {name: value for name, value in common_selection(methods).items() if name not in result.dims}
    quantities = set(scores.values())
    return named(result.assign_coords(selected), quantities.pop() if len(quantities) == 1 else "score", level)


def pooled_axes(methods: Methods) -> list[str]:
    return list(dict.fromkeys(axis for cube in methods.values() for axis in contamination_axes(cube)))


def where_defined(methods: Methods, scores: dict[str, str]) -> xr.DataArray:
    """Along dataset and ε: false at ε = 0 where the score needs outliers, as the share of them found does.

    Then ε = 0 is left out for every method, so that all the means cover the same values of ε.
    """
    needs_outliers = dict.fromkeys(scores, 0)
    for cube in methods.values():
        if cube.sizes.get("epsilon", 1) == 1 or 0 not in cube["epsilon"].values:
            continue
        for dataset in datasets_of(cube):
            name = scores[dataset]
            if name == "bias" or name not in cube or needs_outliers[dataset]:
                continue
            own = cube[[name, "status"]].sel({"dataset": dataset} if "dataset" in cube.dims else {})
            if not all(is_defined(own.sel(epsilon=0), name)):
                needs_outliers[dataset] = any(is_defined(own.drop_sel(epsilon=0), name))
    grid = sorted(choices(methods, "epsilon"))
    return (along_datasets(methods, needs_outliers) == 0) | (xr.DataArray(grid, {"epsilon": grid}) > 0)


def is_defined(cube: xr.Dataset, name: str) -> set[bool]:
    """The answers that done cells give to whether ``name`` is a number."""
    found: set[bool] = set()
    for _, (status, values) in read_blocks([cube["status"], cube[name]], (), BLOCK_VALUES):
        found.update(np.unique(~np.isnan(values[status == DONE])).tolist())
    return found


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


def side_by_side(results: Methods) -> xr.Dataset:
    """Join along ``algorithm``. Where a cube lacks an axis or a value, it is blank and counts as pending."""
    blanks: dict[str, object] = {"status": PENDING, "choice": -1, "provisional": True, "choice_variance": 0}
    for result in results.values():
        blanks |= {str(name): "" for name, values in result.items() if values.dtype.kind == "U"}
    # Cubes may differ in coordinates that label no dimension, such as the setting that a slice selected.
    parts = [
        result.reset_coords(drop=True).expand_dims(algorithm=[label]) for label, result in results.items()
    ]
    return xr.concat(parts, "algorithm", data_vars="all", join="outer", fill_value=blanks)


def summarise_scores(scores: Array, status: Array, extra: Array, level: float) -> dict[str, Array]:
    finished = np.minimum(status, DONE)  # failures count, as infinities
    undefined = ((status == DONE) & np.isnan(scores)).sum(-1, np.int32)
    return summarise(scores, finished, level, extra[..., 0]) | counts(status) | {"n_undefined": undefined}


def places_of(
    losses: Array, mean: Array, extra: Array, bias: Array, favoured: Array, level: float
) -> dict[str, Array]:
    """``losses`` and ``bias`` are (..., algorithm, repeat), and the others (..., algorithm, 1).

    Between equal scores, such as two ARIs of 1, the bias decides. The ``favoured`` go before all others.
    """
    mean, extra = mean[..., 0], extra[..., 0]
    bias = np.broadcast_to(mean_of_known(bias), mean.shape)
    order = np.where(favoured[..., 0], mean - 2, mean)  # a cohesion lies between -1 and 1
    first = np.lexsort([bias, order])[..., :1]
    gaps = losses - np.take_along_axis(losses, first[..., None], -2)
    is_first = np.arange(mean.shape[-1]) == first
    behind, se, margin = mean_with_error(
        gaps, level, np.where(is_first, 0, extra + np.take_along_axis(extra, first, -1))
    )
    own, others = order[..., None], order[..., None, :]
    ahead = (others < own) | ((others == own) & np.isfinite(own) & (bias[..., None, :] < bias[..., None]))
    place = 1 + (ahead | (np.isnan(others) & np.isinf(own))).sum(-1)  # failed comes after unknown
    return {
        "place": np.where(np.isnan(mean), np.nan, place),
        "behind": behind,
        "behind_se": se,
        "tied": behind <= margin + ROUNDING * abs(mean),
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
    """``a`` minus ``b``, paired by repeat.

    Parameters
    ----------
    a, b
        Each is a cube, a slice, or one algorithm's row of ``tune``. Axes that both have are matched by value.
    variable
        What to compare. A row of ``tune`` has its score and the bias.
    level
        Of the interval.

    Returns
    -------
    Dataset
        The variables of ``bias_curve``, for the difference. ``significant`` says that the interval excludes 0
        and that no pair is lost to a failed fit.

    Examples
    --------
    >>> sweep.compare(cubes["kmeans"], cubes["tclust"], "ari").significant  # doctest: +SKIP
    """
    pair = one_cube(a), one_cube(b)
    arrays = [variable_of(cube, name) for name in (variable, "status") for cube in pair]
    for cube in pair:
        is_tuned = "choice_variance" in cube.data_vars
        arrays.append(
            cube["choice_variance"].where(cube["score"] == variable, 0) if is_tuned else xr.DataArray(0.0)
        )
    arrays = list(xr.align(*arrays, join="inner", copy=False))
    if empty := [dim for dim, size in arrays[0].sizes.items() if not size]:
        raise SweepError(f"The two cubes have no value of {empty[0]!r} in common.")
    result = reduce_blocks(partial(paired_difference, level=level), arrays, ["repeat"])
    return named(result, f"difference in {variable}", level)


def paired_difference(
    a: Array, b: Array, a_status: Array, b_status: Array, *extra: Array, level: float
) -> dict[str, Array]:
    status = joint_status(np.stack(np.broadcast_arrays(a_status, b_status)), 0)
    summary = summarise(a.astype(float) - b, status, level, (extra[0] + extra[1])[..., 0])
    apart = np.maximum(summary["low"], -summary["high"]) > ROUNDING * mean_of_known(abs(a))
    return summary | {"significant": apart & ~(status == FAILED).any(-1)}
