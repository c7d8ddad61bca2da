"""Reduce each method to its best setting, for figures that have no room for them all."""

from functools import cache, partial

import xarray as xr

from sweep.analysis.cubes import Methods, setting_axes
from sweep.analysis.ranking import best_positions
from sweep.analysis.scores import score_names
from sweep.analysis.standings import comparable, rank_methods


def sharing_best_settings(methods: Methods, by: str | None) -> Methods:
    """The cubes, marked so that all figures of them or of their slices use one ranking, made when needed."""
    shared = cache(partial(own_best_settings, methods, by))
    return {label: cube.assign_attrs(best_settings=shared) for label, cube in methods.items()}


def best_settings(methods: Methods, by: str | None) -> Methods:
    """For each method that has settings, its row of the ranking that the tables show."""
    shared = next(iter(methods.values())).attrs.get("best_settings")
    if shared is None:
        return own_best_settings(methods, by)
    return {label: shared()[label] for label, cube in methods.items() if setting_axes(cube)}


def own_best_settings(methods: Methods, by: str | None) -> Methods:
    """The same by these cells alone, whatever they are a slice of."""
    labels = [label for label, cube in methods.items() if setting_axes(cube)]
    if not labels:
        return {}
    together, ranked = rank_methods(methods, by), comparable(methods)
    return {
        label: (together if label in ranked else rank_methods({label: methods[label]}, by)).sel(
            algorithm=label, drop=True
        )
        for label in labels
    }


def at_best_setting(result: xr.Dataset, best: xr.Dataset | None) -> xr.Dataset:
    """One method's result at the settings in ``best``, which its coordinates then name."""
    if best is None or not setting_axes(result):
        return result
    best = best.sel(
        {dim: result[dim].values for dim in best["choice"].dims if dim in result.coords}, drop=True
    )
    # The other methods may have been run at several numbers of clusters.
    best = best.isel({dim: 0 for dim in best["choice"].dims if dim not in result.dims}, drop=True)
    return result.isel(best_positions(result, best))


def at_tuned(results: Methods, best: Methods) -> Methods:
    return {label: at_best_setting(result, best.get(label)) for label, result in results.items()}


def tuned_note(methods: Methods, by: str | None = None) -> str:
    scores = " or ".join(dict.fromkeys(score_names(methods, by).values()))
    return f"Each method is at its best setting, by mean {scores}."
