"""The numbers behind every table: each method at its best setting.

A *scenario* is one kind of data, such as a dataset at one sample size, with one number of clusters. A *case*
is a scenario under one contamination.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.bias import bias_curve
from sweep.analysis.cases import as_rows, case_values, in_store_order, own_row
from sweep.analysis.cubes import (
    Cubes,
    Methods,
    applies,
    contamination_axes,
    is_searched,
    sample_axes,
    setting_axes,
)
from sweep.analysis.friedman import ranks_of
from sweep.analysis.ranking import at_best, best_positions, pooled_axes, tune_over
from sweep.analysis.scores import is_maximised, score_names, truths
from sweep.analysis.selection import selected
from sweep.analysis.standings import averaged_axes, comparable, met_by_all, worth_averaging
from sweep.report.limits import breakdown_points, least_breakdown, unbounded_from
from sweep.report.preloading import preloaded
from sweep.report.wording import Row
from sweep.rows.recommendation import ClusterCount, cluster_counts

TUNED = [
    *("mean", "score", "place", "setting", "edge", "se", "low", "high", "in_sample", "behind", "behind_se"),
    *("tied", "provisional", "n_done", "n_failed", "n_pending", "n_undefined"),
]
Columns = dict[str, xr.DataArray]


class Rankings:
    """The rankings of ``cubes`` by the score ``by``, each computed when it is first used.

    If the cubes are a selection, ``store`` is the whole, over which the least breakdown point is taken.
    """

    def __init__(self, cubes: Cubes, by: str | None = None, store: Cubes | None = None) -> None:
        self.methods = preloaded(comparable(cubes))
        self.counts = cluster_counts(self.methods)
        self.store = self.methods if store is None else self.methods | preloaded(store)
        if axis := contested_axis(self.methods):
            ((label, cube),) = self.methods.items()
            values = {f"{label} ({value})": value for value in cube[axis].values}
            self.methods = {name: cube.sel({axis: value}) for name, value in values.items()}
            self.store = {name: self.store[label].sel({axis: value}) for name, value in values.items()}
        self.methods, self.store = (
            {label: with_axes(group[label]) for label in self.methods} for group in (self.methods, self.store)
        )
        self.scores, self.truths = score_names(self.methods, by), truths(self.methods)
        self.cases, self.pooled = case_values(self.methods), pooled_axes(self.methods)
        self.scenario_axes = [axis for axis in self.cases if axis not in self.pooled]
        self.is_searched = any(map(is_searched, self.methods.values()))
        self.has_contaminations = any(len(self.cases[axis]) > 1 for axis in self.pooled)
        self._worth: dict[tuple[str, ...], xr.DataArray] = {}  # by the datasets' scores

    @cached_property
    def overall(self) -> pd.DataFrame:
        """A row for each scenario and method, which has one setting for all contaminations."""
        return self.table(self.tune(self.scores, pooled=True), self.included(self.scores, pooled=True))

    @cached_property
    def by_case(self) -> pd.DataFrame:
        """A row for each case and method."""
        if not self.pooled:
            return self.overall
        return self.table(self.tuned_by_case, self.included(self.scores, pooled=False))

    @cached_property
    def tuned_by_case(self) -> xr.Dataset:
        return self.tune(self.scores, pooled=False)

    @cached_property
    def by_epsilon(self) -> pd.DataFrame:
        """A row for each scenario, ε and method."""
        included = met_by_all(self.methods, self.pooled)
        return self.table(tune_over(self.methods, self.scores, self.pooled, included, beside=self.beside))

    @cached_property
    def second_opinion(self) -> pd.DataFrame | None:
        """The rows of ``overall`` by ARI where the score is bias, and by bias where it is ARI."""
        has_ari = any("ari" in cube for cube in self.methods.values())
        other = {"bias": "ari", "ari": "bias"} if has_ari else {}
        scores = {dataset: other.get(name, name) for dataset, name in self.scores.items()}
        if all(
            name == self.scores[dataset] or self.truths[dataset] == "clean fit"
            for dataset, name in scores.items()
        ):
            return None
        tuned = self.tune(scores, pooled=True)
        return self.sorted([self.rows(tuned, label, {}) for label in self.methods], tuned)

    @cached_property
    def mean_ranks(self) -> xr.Dataset:
        return ranks_of(self.methods, self.tuned_by_case)

    @cached_property
    def beside(self) -> list[str]:
        return [
            name
            for name in ("unbounded", "clean_bias")
            if any(name in cube for cube in self.methods.values())
        ]

    @cached_property
    def epsilon(self) -> list[float]:
        grids = [cube["epsilon"].values for cube in self.methods.values() if "epsilon" in cube.dims]
        return sorted({float(value) for grid in grids for value in grid})

    @cached_property
    def ends(self) -> tuple[float, float]:
        """Where a short table shows the score: at the first ε, and at the last that all means reach."""
        included = self.included(self.scores, pooled=True)
        first, last = averaged_span(included, ["epsilon"])
        start = float(first.min()) if first.notnull().any() else self.epsilon[0]
        return start, float(last.where(last > start, self.epsilon[-1]).min())

    def included(self, scores: dict[str, str], pooled: bool) -> xr.DataArray:
        """The cases and values of ε that a mean covers."""
        key = tuple(scores.values())
        if key not in self._worth:
            self._worth[key] = worth_averaging(self.methods, scores)
        return self._met[pooled] & self._worth[key]

    @cached_property
    def _met(self) -> dict[bool, xr.DataArray]:
        return {
            pooled: met_by_all(self.methods, averaged_axes(self.methods, pooled)) for pooled in (True, False)
        }

    def bias_stops_early(self) -> bool:
        """Whether far outliers break every method at some ε, which the mean of the bias then leaves out."""
        return bool((self._met[True] & ~self.included(dict.fromkeys(self.scores, "bias"), True)).any())

    def left_out(self, row: Row) -> list[float]:
        """The values of ε that the mean in ``row`` lacks because not every method was run there."""
        met = self._met[True]
        if "epsilon" not in met.dims:
            return []
        met = met.sel({axis: row[axis] for axis in self.scenario_axes if pd.notna(row[axis])})
        somewhere = met.any([dim for dim in met.dims if dim != "epsilon"])
        return list(somewhere["epsilon"].values[~somewhere.values].tolist())

    def tune(self, scores: dict[str, str], pooled: bool) -> xr.Dataset:
        over = averaged_axes(self.methods, pooled)
        included, for_bias = (self.included(each, pooled) for each in (scores, dict.fromkeys(scores, "bias")))
        return tune_over(self.methods, scores, over, included, beside=self.beside, bias_cells=for_bias)

    def table(self, tuned: xr.Dataset, included: xr.DataArray | None = None) -> pd.DataFrame:
        """``tuned`` as rows, with what each method does at its setting. ``included`` made its mean."""
        frames = []
        for label, cube in self.methods.items():
            own = own_row(tuned, label, cube)
            columns = limits_at(own, cube, self.store[label])
            if included is not None and not self.is_searched:
                columns |= self.along_epsilon(own, only_chosen(cube, own), included)
            frames.append(self.rows(tuned, label, columns))
        return self.sorted(frames, tuned)

    def along_epsilon(self, own: xr.Dataset, cube: xr.Dataset, included: xr.DataArray) -> Columns:
        """The score at the two ``ends``, each under the contamination that is worst for it, and more."""
        pooled = [axis for axis in contamination_axes(cube) if axis not in own.dims]

        def worst_at(name: str, epsilon: float, sign: int) -> xr.DataArray:
            if name not in cube or epsilon not in cube["epsilon"].values:
                return xr.DataArray(np.nan)
            mean = at_best(bias_curve(cube.sel(epsilon=epsilon, drop=True), name), own)["mean"]
            if "cluster" in mean.dims:
                mean = mean.mean("cluster")
            return sign * (sign * mean).max(pooled)

        columns = dict.fromkeys(["score_first", "score_last"], xr.DataArray(np.nan))
        for name in set(self.scores.values()):
            sign = -1 if is_maximised(self.methods, name) else 1
            for column, epsilon in zip(("score_first", "score_last"), self.ends, strict=True):
                mean = worst_at(name, epsilon, sign)
                columns[column] = mean.where(own["score"] == name, columns[column])
        columns["unbounded_last"] = worst_at("unbounded", self.ends[1], 1)
        if "clean fit" in self.truths.values():
            columns["stability"] = worst_at("jaccard", self.epsilon[-1], -1)
        converged = at_best(bias_curve(cube, "converged"), own)
        columns["n_unconverged"] = (
            ((1 - converged["mean"]) * converged["n_done"]).sum([*pooled, "epsilon"]).round()
        )
        span = averaged_span(included, [dim for dim in included.dims if dim not in own.dims])
        columns["from_epsilon"], columns["up_to"] = (end.reindex_like(own["mean"]) for end in span)
        return columns

    def rows(self, tuned: xr.Dataset, label: str, more: Columns) -> pd.DataFrame:
        own = own_row(tuned, label, self.methods[label])
        columns = {name: own[name] for name in TUNED}
        for name in ("bias", *self.beside):
            columns[name] = own[name].mean("repeat") if "repeat" in own[name].dims else own[name]
        return as_rows(self.methods, label, columns | more)

    def sorted(self, frames: list[pd.DataFrame], tuned: xr.Dataset) -> pd.DataFrame:
        """One table, case by case and the best first. ``attrs["keys"]`` names the columns of a case."""
        keys = [axis for axis in (*self.cases, "epsilon") if axis in tuned.dims]
        table = pd.concat(frames, ignore_index=True)
        first = [*keys, "algorithm", "place"]
        table = table[[*first, *table.columns.difference(first, sort=False)]]
        started = table["in_sample"].notna() | (table["n_done"] + table["n_failed"] > 0)
        if started.any():  # a store that has grown holds many cases that no config asked for
            table = table[started.groupby([table[key] for key in keys], dropna=False).transform("any")]
        table = table.sort_values(
            [*keys, "place"], ignore_index=True, key=lambda c: in_store_order(c, self.cases)
        )
        table.attrs = {"keys": keys}
        return table


def at_recommended_count(methods: Methods, counts: Mapping[str, ClusterCount]) -> Methods:
    """The cubes at the number of clusters that the tables show, if all the datasets share one."""
    recommended = {counts.get(dataset, ClusterCount()).n_clusters for dataset in truths(methods)}
    if len(recommended) > 1 or None in recommended:
        return methods
    return selected(methods, {"n_clusters": list(recommended)})


def contested_axis(methods: Methods) -> str | None:
    """In a store of one algorithm, the axis whose kernels, fuzzifiers or losses are ranked instead."""
    if len(methods) > 1:
        return None
    (cube,) = methods.values()
    components = [axis for axis in setting_axes(cube) if axis in ("kernel", "fuzzifier", "loss")]
    return next((axis for axis in components if cube.sizes[axis] > 1 and applies(cube, axis).all()), None)


def with_axes(cube: xr.Dataset) -> xr.Dataset:
    """A slice with its dataset and ε as dimensions again, which every table has a column for."""
    return cube.expand_dims(
        [axis for axis in ("dataset", "epsilon") if axis in cube.coords and axis not in cube.dims]
    )


def averaged_span(included: xr.DataArray, over: Sequence[object]) -> tuple[xr.DataArray, xr.DataArray]:
    """The least and the largest ε that is ``included`` along the axes ``over``."""
    epsilon = included["epsilon"].where(included)
    return epsilon.min(over), epsilon.max(over)


def only_chosen(cube: xr.Dataset, tuned: xr.Dataset) -> xr.Dataset:
    """The cube without the settings that no case chose, so that most of a large one is not read again."""
    return cube.isel({axis: np.unique(at) for axis, at in best_positions(cube, tuned).items()})


def limits_at(own: xr.Dataset, cube: xr.Dataset, whole: xr.Dataset) -> Columns:
    """Breakdown at the settings in ``own``: the least in the ``whole`` cube, and a single case's own."""
    scenario_axes = set(sample_axes(whole)) - {*contamination_axes(whole), "epsilon", "repeat"}
    whole = only_chosen(whole.sel({a: cube[a].values for a in scenario_axes if a in cube.coords}), own)
    least = at_best(least_breakdown(whole), own)
    columns = {f"least_{name}": values for name, values in least.data_vars.items()}
    columns["worst_tried"] = columns.pop("least_worst_tried")
    is_pooled = any(axis not in own.dims for axis in contamination_axes(cube))
    results = [] if is_pooled else [breakdown_points(only_chosen(cube, own))]
    if (whole.get("distance", xr.DataArray(0)) > 0).sum() > 1 and not is_searched(whole):
        far = unbounded_from(whole)
        results.append(
            far.min([axis for axis in contamination_axes(far) if axis not in own.dims], keep_attrs=True)
        )
    for result in results:
        result = result.sel({dim: own[dim].values for dim in result.dims if dim in own.dims})
        columns |= {str(name): values for name, values in at_best(result, own).data_vars.items()}
    return columns
