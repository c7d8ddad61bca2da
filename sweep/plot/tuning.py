"""Reduce a method to its best setting, for figures that have no room for them all."""

import xarray as xr

from sweep.analysis.cubes import setting_axes
from sweep.analysis.ranking import best_positions, tune

TUNED_NOTE = "Each method is at its best setting, by mean bias."


def at_tuned(result: xr.Dataset, cube: xr.Dataset) -> xr.Dataset:
    """``result`` at the best setting for each kind of sample in ``cube``, which its coordinates then name."""
    if not setting_axes(cube):
        return result
    tuned = tune(cube).isel(algorithm=0, drop=True)
    if (tuned["choice"] < 0).any() and "epsilon" in cube.dims:
        # No setting has met every ε yet, so the largest ε with results decides for now.
        each = tune(cube, per_epsilon=True).isel(algorithm=0, drop=True)
        latest = each.isel(epsilon=(each["choice"] >= 0).cumsum("epsilon").argmax("epsilon"), drop=True)
        tuned = tuned.where(tuned["choice"] >= 0, latest)
    return result.isel(best_positions(result, tuned))
