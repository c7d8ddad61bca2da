"""Figures by name, of the cells that a user selects."""

from collections.abc import Callable, Mapping, Sequence
from inspect import signature
from typing import Any

from matplotlib.figure import Figure

from sweep.analysis.cubes import Cubes, free_name
from sweep.analysis.selection import select
from sweep.errors import SweepError, suggestion
from sweep.plot.attacks import worst_outliers
from sweep.plot.boxes import box_plots
from sweep.plot.breakdowns import breakdown_points
from sweep.plot.curves import bias_curves, distance_curves, mean_curves, sensitivity_curves, tuned_curves
from sweep.plot.heat import heatmap
from sweep.plot.maximum import maximum_bias_curves
from sweep.plot.panels import methods_of
from sweep.plot.ranks import critical_difference
from sweep.plot.scatter import fitted_clusters, sample
from sweep.plot.side_by_side import breakdown_side_by_side
from sweep.plot.weights import loss_curves

KINDS: dict[str, Callable[..., Figure]] = {
    "bias": bias_curves,
    "curves": mean_curves,
    "tuned": tuned_curves,
    "boxes": box_plots,
    "ranks": critical_difference,
    "heatmap": heatmap,
    "breakdown": breakdown_points,
    "side_by_side": breakdown_side_by_side,
    "maximum_bias": maximum_bias_curves,
    "worst_outliers": worst_outliers,
    "distance": distance_curves,
    "sensitivity": sensitivity_curves,
    "sample": sample,
    "clusters": fitted_clusters,
    "losses": loss_curves,
}


def draw(
    cubes: Cubes, kind: str, selection: Mapping[str, Sequence[str]] | None = None, **options: Any
) -> Figure:
    """The figure ``kind`` of the cells in ``selection``, whose values are text as typed.

    Beside the axes, ``algorithm`` selects cubes and ``feature`` the columns of a sample. ``options`` go to
    the kind's function, but for those that are None.
    """
    if kind not in KINDS:
        raise SweepError(f"There is no kind of figure {kind!r}. {suggestion(kind, KINDS)}")
    methods = methods_of(cubes)
    typed = {free_name(axis): values for axis, values in (selection or {}).items()}
    options = {name: value for name, value in options.items() if value is not None}
    if "x" in options:
        options["x"] = free_name(options["x"])
    takes = signature(KINDS[kind]).parameters
    if unknown := sorted(options.keys() - takes.keys()):
        able = [name for name, function in KINDS.items() if unknown[0] in signature(function).parameters]
        hint = f"These do: {', '.join(able)}." if able else ""
        raise SweepError(f"The figure {kind!r} takes no choice of {unknown[0]!r}. {hint}")
    if "features" in takes and "feature" in typed:
        options["features"] = typed.pop("feature")
    return KINDS[kind](select(methods, typed), **options)
