"""Reduce each method to its best setting, for figures that have no room for them all."""

import xarray as xr

from sweep.analysis.breakdown import worth_averaging
from sweep.analysis.cubes import Methods, setting_axes
from sweep.analysis.ranking import at_common_epsilon, best_positions, comparable, tune

TUNED_NOTE = "Each method is at its best setting, by mean bias."


def at_tuned(results: Methods, methods: Methods) -> Methods:
    """Each result at the settings that the ranking tables choose, which its coordinates then name."""
    ranked = at_common_epsilon(comparable(methods))
    up_to, methods = worth_averaging(ranked), methods | ranked
    return {
        label: result.isel(best_positions(result, best_settings(methods[label], up_to)))
        if setting_axes(result)
        else result
        for label, result in results.items()
    }


def best_settings(cube: xr.Dataset, up_to: xr.DataArray) -> xr.Dataset:
    own = {dim: cube[dim].values for dim in up_to.dims if dim in cube.coords}
    up_to = up_to.max([dim for dim in up_to.dims if dim not in own]).sel(own, drop=True)
    tuned = tune(cube, up_to=up_to).isel(algorithm=0, drop=True)
    if (tuned["choice"] < 0).any() and "epsilon" in cube.dims:
        # No setting has met every ε yet, so the largest ε with results decides for now.
        each = tune(cube, per_epsilon=True).isel(algorithm=0, drop=True)
        latest = each.isel(epsilon=(each["choice"] >= 0).cumsum("epsilon").argmax("epsilon"), drop=True)
        tuned = tuned.where(tuned["choice"] >= 0, latest)
    return tuned
