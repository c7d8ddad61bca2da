"""Figures by name: the one that a user asks for, and those that suit a store."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from sweep.analysis.cubes import Cubes, Methods, setting_axes
from sweep.errors import SweepError, suggestion
from sweep.plot.breaking import breakdown_points
from sweep.plot.curves import bias_curves, distance_curves, sensitivity_curves, tuned_curves
from sweep.plot.heat import heatmap, row_axis
from sweep.plot.panels import TooManyPanels, evenly, methods_of, values_of
from sweep.plot.scatter import sample
from sweep.plot.sheet import save
from sweep.plot.weights import loss_curves
from sweep.plot.words import number
from sweep.status import DONE

KINDS: dict[str, Callable[..., Figure]] = {
    "bias": bias_curves,
    "tuned": tuned_curves,
    "heatmap": heatmap,
    "breakdown": breakdown_points,
    "distance": distance_curves,
    "sensitivity": sensitivity_curves,
    "sample": sample,
    "losses": loss_curves,
}
CAPTIONS = {
    "bias": "Mean bias against the share of outliers, for each method and setting.",
    "tuned": "Mean bias against the share of outliers, with each method at its best setting.",
    "heatmap": "Mean bias over the share of outliers and each method's main setting.",
    "breakdown": "The share of outliers at which each method breaks down.",
    "distance": "Mean bias against the outliers' distance. A curve that keeps rising is unbounded.",
    "sensitivity": "How far each outlier moves the estimate, times the size of the sample.",
    "sample": "The first repeat of the contaminated data, with the truth and each method's estimate.",
    "losses": "Each loss ρ, its influence ψ, and the weight w that it gives a residual.",
}
FEW_PANELS = 10
FEW_METHODS = 6
SAMPLE_PANELS = 4  # at the end of a run, where every panel is time that the user waits


def draw(cubes: Cubes, kind: str, selection: Mapping[str, Sequence[str]] | None = None) -> Figure:
    """The figure ``kind`` of the cells in ``selection``, whose values are text as typed.

    Beside the axes, ``algorithm`` selects cubes and ``feature`` the columns of a sample.
    """
    if kind not in KINDS:
        raise SweepError(f"There is no kind of figure {kind!r}. {suggestion(kind, KINDS)}")
    methods, typed = methods_of(cubes), dict(selection or {})
    options = {"features": typed.pop("feature", ())} if kind == "sample" else {}
    chosen = {axis: [as_stored(methods, axis, text) for text in texts] for axis, texts in typed.items()}
    if not (methods := selected(methods, chosen)):
        raise SweepError(f"No cube has the selected values of all of {', '.join(chosen)}.")
    return KINDS[kind](methods, **options)


def choices(methods: Methods, axis: str) -> list[Any]:
    if axis == "algorithm":
        return list(methods)
    return list(dict.fromkeys(value for cube in methods.values() for value in values_of(cube, axis)))


def as_stored(methods: Methods, axis: str, text: str) -> Any:
    """The coordinate that ``text`` names. A number may be rounded to the six digits that figures show."""
    groups = ("sample_axes", "setting_axes")
    axes = {"algorithm", *(name for cube in methods.values() for key in groups for name in cube.attrs[key])}
    if axis not in axes:
        raise SweepError(f"The store has no axis {axis!r}. {suggestion(axis, axes)}")
    known = choices(methods, axis)
    if exact := [value for value in known if str(value) == text]:
        return exact[0]
    numbers = [value for value in known if not isinstance(value, str | bool)]
    with suppress(ValueError):  # the text is no number, or the axis has none
        nearest = min(numbers, key=lambda value: abs(value - float(text)))
        if math.isclose(nearest, float(text), rel_tol=1e-5):
            return nearest
    listed = ", ".join(f"{numbers[index]:g}" for index in evenly(len(numbers), 40))
    hint = f"Choose from: {listed}." if numbers else suggestion(text, known)
    raise SweepError(f"{axis} has no value {text!r}. {hint}")


def selected(methods: Methods, chosen: Mapping[str, Sequence[Any]]) -> Methods:
    """A cube that lacks an axis is kept whole; one that has the axis and none of its values is left out."""
    for axis, values in chosen.items():
        kept, wanted = {}, set(map(str, values))  # one cube may hold as text what another holds as a number
        for label, cube in methods.items():
            own = choices({label: cube}, axis)
            matches = [value in values or str(value) in wanted for value in own]
            if any(matches) or not own:
                kept[label] = cube.isel({axis: matches}) if axis in cube.dims else cube
        methods = kept
    return methods


def overview(cubes: Cubes) -> Iterator[tuple[str, str, Figure]]:
    """(kind, caption, figure) for each kind that has something to show of this store."""
    methods = with_results(cubes)
    for kind in sorted(suitable(methods), key=lambda kind: kind != "tuned"):  # it shows the ranking
        with suppress(SweepError):
            yield kind, *within_bounds(kind, methods, FEW_PANELS)


def write_figures(cubes: Cubes, folder: str | os.PathLike[str]) -> list[Path]:
    """Write the main figures of a store as ``KIND.png``."""
    methods, paths = with_results(cubes), []
    kinds = suitable(methods)
    for options in (["bias", "tuned"], ["distance"], ["heatmap"], ["sample"]):
        for kind in filter(kinds.__contains__, options):
            try:
                _, figure = within_bounds(kind, methods, SAMPLE_PANELS if kind == "sample" else FEW_PANELS)
            except SweepError:
                continue
            paths.append(Path(folder, f"{kind}.png"))
            save(figure, paths[-1])
            break
    return paths


def with_results(cubes: Cubes) -> Methods:
    """All the cubes, or none while no fit is done."""
    with suppress(SweepError):
        methods = methods_of(cubes)
        if any((cube["status"].values == DONE).any() for cube in methods.values()):
            return methods
    return {}


def suitable(methods: Methods) -> list[str]:
    def some(holds: Callable[[xr.Dataset], object]) -> bool:
        return any(map(holds, methods.values()))

    over_epsilon, over_distance = (len(choices(methods, axis)) > 1 for axis in ("epsilon", "distance"))
    suits = {
        "bias": over_epsilon or not over_distance,
        "tuned": len(methods) > 1 and some(setting_axes),
        "heatmap": over_epsilon and some(lambda cube: cube.sizes.get(row_axis(cube, None), 0) > 4),
        "breakdown": over_epsilon,
        "distance": over_distance,
        "sensitivity": over_distance,
        "sample": True,
        "losses": some(lambda cube: "loss" in cube.dims),
    }
    return [kind for kind in KINDS if methods and suits[kind]]


def within_bounds(kind: str, methods: Methods, limit: int) -> tuple[str, Figure]:
    """A caption and a figure, with values dropped from the longest axes until ``limit`` panels do."""
    chosen: dict[str, list[Any]] = {}
    distances = choices(methods, "distance")
    if kind == "sample" and len(distances) > 1:
        chosen["distance"] = [min(distances, key=lambda value: abs(value - 6))]  # far, yet in the frame
    elif kind not in ("distance", "sensitivity") and len(distances) > 3:
        chosen["distance"] = [distances[index] for index in evenly(len(distances), 3)]
    while True:
        try:
            figure = KINDS[kind](selected(methods, chosen), max_panels=limit)
            break
        except TooManyPanels as crowded:
            axis, values = max(crowded.choices.items(), key=lambda item: dispensable(*item))
            # Curves of some methods would pass for a comparison of all, which the tuned curves give.
            if len(values) == 1 or (axis == "algorithm" and kind in ("bias", "tuned", "breakdown")):
                raise
            kept = min(len(values) - 1, FEW_METHODS if axis == "algorithm" else 3)
            positions = range(kept) if isinstance(values[0], str) else evenly(len(values), kept)
            chosen[axis] = [values[index] for index in positions]
    limits = "; ".join(f"{axis} = {', '.join(map(number, values))}" for axis, values in chosen.items())
    return CAPTIONS[kind] + f" Shown only for {limits}." * bool(chosen), figure


def dispensable(axis: str, values: Sequence[Any]) -> tuple[bool, bool, int]:
    """Methods are the last to go, and of other axes the longest is first."""
    return len(values) > 1, axis != "algorithm", len(values) - (axis == "dataset")
