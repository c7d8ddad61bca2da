"""Reduce each method to its best setting, for figures that have no room for them all."""

from sweep.analysis.cubes import Methods, setting_axes
from sweep.analysis.ranking import best_positions
from sweep.analysis.standings import comparable, rank_methods

TUNED_NOTE = "Each method is at its best setting, by mean bias."


def at_tuned(results: Methods, methods: Methods) -> Methods:
    """Each result at the settings that the ranking tables choose, which its coordinates then name."""
    together, ranked = rank_methods(methods, "bias"), comparable(methods)
    tuned = {}
    for label, result in results.items():
        own = together if label in ranked else rank_methods({label: methods[label]}, "bias")
        own = own.sel(algorithm=label, drop=True)
        own = own.sel({dim: result[dim].values for dim in own["choice"].dims if dim in result.dims})
        tuned[label] = result.isel(best_positions(result, own)) if setting_axes(result) else result
    return tuned
