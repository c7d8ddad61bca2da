"""From a store to one fit: how many clusters, if any, and which method at which setting."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.cubes import Cubes, Methods, by_algorithm, in_force, setting_axes, with_k_as_case
from sweep.analysis.ranking import best_positions
from sweep.analysis.selection import select
from sweep.analysis.standings import rank_methods
from sweep.errors import SweepError
from sweep.rows.background import STRONG_EVIDENCE
from sweep.rows.stored import stored_labels, stored_rows, tables_in

Case = dict[str, Any]  # the dataset, and a value on each other axis that the ranking keeps apart

NO_CLUSTERS = "These rows are no more clustered than one Gaussian cloud, so no method is named as the winner."


@dataclass(frozen=True)
class Choice:
    """One method in one case. ``setting`` has only the axes that its fit depends on."""

    algorithm: str
    case: Case
    setting: dict[str, Any]

    @property
    def coords(self) -> dict[str, Any]:
        return self.case | self.setting


@dataclass(frozen=True)
class ClusterCount:
    """The verdict on an unlabelled table.

    Attributes
    ----------
    clustered : bool
        False if the rows are no more clustered than one Gaussian.
    n_clusters : int or None
        The recommended number, if several were tried and the rows are clustered.
    sentence : str
        Either verdict in words, or "" if there is neither.
    """

    clustered: bool = True
    n_clusters: int | None = None
    sentence: str = ""


def cluster_counts(cubes: Cubes) -> dict[str, ClusterCount]:
    """By dataset, for each table without labels. On any other axis of the data, the first value is judged."""
    methods = by_algorithm(cubes)
    unlabelled = [dataset for dataset, facts in tables_in(methods).items() if not facts["is_labelled"]]
    if not unlabelled:
        return {}
    ranked = rank_methods(methods)
    return {dataset: count_clusters(methods, ranked, first_case(ranked, dataset)) for dataset in unlabelled}


def first_case(ranked: xr.Dataset, dataset: str) -> Case:
    """Without the number of clusters."""
    return {axis: values[0] for axis, values in _case_values(ranked).items()} | {"dataset": dataset}


def _case_values(ranked: xr.Dataset) -> dict[str, list[Any]]:
    axes = [str(dim) for dim in ranked["place"].dims if dim not in ("algorithm", "n_clusters")]
    return {axis: ranked[axis].values.tolist() for axis in axes}


def counts_tried(ranked: xr.Dataset) -> list[Any]:
    return ranked["n_clusters"].values.tolist() if "n_clusters" in ranked.dims else []


def count_clusters(methods: Methods, ranked: xr.Dataset, case: Case) -> ClusterCount:
    """The most clusters at which the first-placed method leaves a clear gap between every two of them."""
    from sweep.rows import structure  # slow to import, and only a run on a table needs it

    rows = stored_rows(methods, case)
    if rows is None:
        return ClusterCount()
    X, counts = rows.X, counts_tried(ranked)
    is_gaussian = structure.evidence_against_one_gaussian(X) < STRONG_EVIDENCE
    if len(counts) < 2 and not is_gaussian:
        return ClusterCount()
    depths = {}
    for count in counts or [None]:
        first = first_placed(methods, ranked, case if count is None else case | {"n_clusters": count})
        labels = None if first is None else stored_labels(methods[first.algorithm], first.coords)
        if labels is not None:
            depths[count] = structure.shallowest_valley(X, labels, int(count or labels.max() + 1))
    if not depths:
        return ClusterCount()
    if is_gaussian and max(depths.values()) < structure.CERTAIN:
        return ClusterCount(clustered=False, sentence=NO_CLUSTERS)
    return _recommendation(depths) if len(counts) > 1 else ClusterCount()


def _recommendation(depths: dict[Any, float]) -> ClusterCount:
    from sweep.rows.structure import DEEP

    apart = [count for count, depth in depths.items() if depth >= DEEP]
    if not apart:
        count = max(depths, key=depths.__getitem__)
        sentence = (
            f"No number of clusters from {min(depths)} to {max(depths)} leaves a clear gap between all. "
            f"The nearest to that is {count} clusters, which may be slices of one cloud."
        )
        return ClusterCount(True, count, sentence)
    count = max(apart)
    sentence = f"{count} clusters are recommended: that is the most with a clear gap between every two."
    if count == max(depths):
        sentence += " No more were tried, so extend n_clusters."
    return ClusterCount(True, count, sentence)


def first_placed(methods: Methods, ranked: xr.Dataset, case: Case) -> Choice | None:
    """None while no method has finished its fits in this case."""
    row = ranked.sel(case)
    places = row["place"].where(np.isfinite(row["in_sample"])).fillna(math.inf).values
    if math.isinf(places.min()):
        return None
    algorithm = str(row["algorithm"].values[places.argmin()])
    cube = with_k_as_case(methods[algorithm])
    positions = best_positions(cube, row.sel(algorithm=algorithm))
    setting = {axis: cube[axis].values[positions[axis].item()].item() for axis in setting_axes(cube)}
    return Choice(
        algorithm, {axis: v for axis, v in case.items() if axis in cube.dims}, in_force(cube, setting)
    )


def choose(cubes: Cubes, selection: Mapping[str, Sequence[str]], by: str | None = None) -> Choice:
    """The first-placed method among the cells in ``selection``, at the recommended number of clusters."""
    every, methods = by_algorithm(cubes), select(cubes, selection)
    ranked = rank_methods(methods, by)
    for axis, values in _case_values(ranked).items():
        if len(values) > 1:
            raise SweepError(
                f"The store has several values of {axis}: {', '.join(map(str, values[:12]))}. "
                f"Choose one, as in --sel {axis}={values[0]}."
            )
    case = {axis: values[0] for axis, values in _case_values(ranked).items()}
    counts, verdict = counts_tried(ranked), ClusterCount()
    facts = tables_in(every).get(case["dataset"])
    is_settled = "algorithm" in selection and len(counts) < 2
    if facts and not facts["is_labelled"] and not is_settled:
        verdict = count_clusters(every, rank_methods(every) if selection or by else ranked, case)
    if not verdict.clustered:
        options = "--algorithm NAME --sel n_clusters=K" if len(counts) > 1 else "--algorithm NAME"
        raise SweepError(f"{NO_CLUSTERS} To split them all the same, pass {options}.")
    count = counts[0] if len(counts) == 1 else verdict.n_clusters or (facts and facts["n_clusters"])
    if counts and count not in counts:
        raise SweepError(f"Choose the number of clusters, as in --sel n_clusters={counts[0]}.")
    choice = first_placed(methods, ranked, case | {"n_clusters": count} if counts else case)
    if choice is None:
        raise SweepError("No method has finished its fits here. See why with `sweep status`.")
    return choice
