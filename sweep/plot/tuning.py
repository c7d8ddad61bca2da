"""Reduce a method to its best setting, for figures that have no room for them all."""

import xarray as xr

from sweep.analysis.cubes import setting_axes
from sweep.analysis.ranking import at_best, tune

TUNED_NOTE = "Each method is at the setting with the least mean bias over ε."


def at_tuned(result: xr.Dataset, cube: xr.Dataset) -> xr.Dataset:
    """``result`` at the setting that is best for each kind of sample in ``cube``, which its coordinates name.

    Until some setting has met every ε, none is best, and the first stands in.
    """
    if not setting_axes(cube):
        return result
    tuned = tune(cube).isel(algorithm=0, drop=True)
    return at_best(result, tuned.assign(choice=tuned["choice"].clip(min=0)))
