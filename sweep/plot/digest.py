"""The figures that suit a store: those of its report, and those that a run writes."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from inspect import signature
from pathlib import Path
from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from sweep.analysis.cubes import Cubes, Methods, are_functions, is_searched, sample_axes, setting_axes
from sweep.analysis.scores import score_names
from sweep.analysis.selection import choices, selected
from sweep.errors import SweepError
from sweep.plot.gallery import KINDS
from sweep.plot.heat import row_axis
from sweep.plot.panels import TooManyPanels, evenly, methods_of, n_distinct
from sweep.plot.sheet import save
from sweep.plot.tuning import sharing_best_settings
from sweep.plot.variables import chosen_variables, curve_axis, long_name, names_in, varied_axis
from sweep.plot.words import number
from sweep.status import DONE

CAPTIONS = {
    "bias": "Mean bias against {x}, for each method and setting.",
    "curves": "Mean {y} against {x}, for each setting.",
    "tuned": "Mean {y} against {x}, with each method at its best setting.",
    "boxes": "The spread of {y} over repeats.",
    "ranks": "Each method's mean rank over all cases. A bar joins methods that cannot be told apart.",
    "heatmap": "Mean {y} over the share of outliers and each method's main setting.",
    "breakdown": "The share of outliers at which each method breaks down.",
    "side_by_side": "The share of outliers at which each method breaks down, under each contamination.",
    "maximum_bias": "The bias under the worst outliers that were found, against their share.",
    "worst_outliers": "The outliers that hurt each method most in the first repeat, and their effect.",
    "distance": "Mean bias against the outliers' distance. A curve that keeps rising is unbounded.",
    "sensitivity": "How far each outlier moves the estimate, times the size of the sample.",
    "sample": "The first repeat of the contaminated data, with the truth and each method's estimate.",
    "clusters": "The first repeat of the contaminated data, coloured by each method's clusters.",
    "losses": "Each loss ρ, its influence ψ, and the weight w that it gives a residual.",
}
COMPARISONS = ("bias", "curves", "tuned", "boxes", "breakdown", "side_by_side", "maximum_bias")
FEW_PANELS = 12
FEW_METHODS = 6
FEW_CASES = 3  # beyond this, tables give mean ranks
RUN_PANELS = {"sample": 4, "clusters": 6}  # at the end of a run, every panel is time that the user waits


def overview(cubes: Cubes, by: str | None = None) -> Iterator[tuple[str, str, Figure]]:
    """(kind, caption, figure) for each kind that has something to show. The first shows the ranking."""
    methods = sharing_best_settings(with_results(cubes), by)
    for kind in suitable(methods, by):
        with suppress(SweepError):
            yield kind, *within_bounds(kind, methods, by, FEW_PANELS)


def write_figures(cubes: Cubes, folder: str | os.PathLike[str], by: str | None = None) -> list[Path]:
    """Write the main figures of a store as ``KIND.png``, and give their paths.

    Curves are left out rather than show only some of the cases, where the diagram of ranks shows them all.
    """
    methods, paths = sharing_best_settings(with_results(cubes), by), []
    kinds = suitable(methods, by)
    if not kinds:
        return []
    # From each row, the first kind that can be drawn.
    if "worst_outliers" in kinds or any(map(is_searched, methods.values())):
        rows = [["maximum_bias"], ["ranks"], ["side_by_side"], ["worst_outliers", "sample"]]
    elif by_bias(methods, by):
        rows = [["bias", "tuned"], ["ranks"], ["boxes"], ["distance"], ["heatmap"], ["sample"]]
    else:
        rows = [
            ["tuned", "curves"],
            ["ranks"],
            ["boxes"],
            ["bias"],
            ["distance"],
            ["heatmap"],
            ["clusters", "sample"],
        ]
    for options in rows:
        for kind in filter(kinds.__contains__, options):
            whole = "ranks" in kinds and kind in ("bias", "curves", "tuned", "boxes")
            try:
                _, figure = within_bounds(kind, methods, by, RUN_PANELS.get(kind, FEW_PANELS), whole)
            except SweepError:
                continue
            paths.append(Path(folder, f"{kind}.png"))
            save(figure, paths[-1])
            break
    return paths


def main_kind(cubes: Cubes) -> str:
    """The kind to draw where a user names none: the curves that compare the methods, if there are any."""
    methods = methods_of(cubes)
    if any(map(is_searched, methods.values())):
        return "side_by_side"
    if are_functions(methods):
        return next(iter(suitable(methods, None)), "curves")
    return "tuned" if len(methods) > 1 else "curves"


def with_results(cubes: Cubes) -> Methods:
    """All the cubes, or none while no fit is done."""
    with suppress(SweepError):
        methods = methods_of(cubes)
        if any((cube["status"].values == DONE).any() for cube in methods.values()):
            return methods
    return {}


def by_bias(methods: Methods, by: str | None) -> bool:
    return not are_functions(methods) and set(score_names(methods, by).values()) == {"bias"}


def suitable(methods: Methods, by: str | None) -> list[str]:
    """The kinds that suit these cubes, the most telling first."""

    def some(holds: Callable[[xr.Dataset], object]) -> bool:
        return any(map(holds, methods.values()))

    if not methods:
        return []
    if are_functions(methods):
        with suppress(SweepError):
            return ["curves" if varied_axis(methods, names_in(chosen_variables(methods, None))) else "boxes"]
        return []
    n_cases = max(
        n_distinct(cube, [axis for axis in sample_axes(cube) if axis not in ("epsilon", "repeat")])
        for cube in methods.values()
    )
    over_epsilon, over_distance = (len(choices(methods, axis)) > 1 for axis in ("epsilon", "distance"))
    several, is_bias, searched = len(methods) > 1, by_bias(methods, by), some(is_searched)
    on_grid = not searched  # of values of ε
    has_worst = "worst" in choices(methods, "contamination")
    suits = {
        "maximum_bias": has_worst and over_epsilon,
        "side_by_side": searched or (has_worst and over_epsilon),
        "worst_outliers": has_worst,
        "boxes": on_grid and not varied_axis(methods) and len(choices(methods, "repeat")) >= 5,
        "tuned": on_grid and several and (some(setting_axes) or not is_bias),
        "ranks": several and n_cases > FEW_CASES,
        "curves": on_grid and not is_bias and (some(setting_axes) or not several),
        "bias": on_grid and (over_epsilon or not over_distance),
        "heatmap": over_epsilon and some(lambda cube: cube.sizes.get(row_axis(cube, None), 0) > 4),
        "breakdown": over_epsilon and not has_worst,
        "distance": on_grid and over_distance,
        "sensitivity": on_grid and over_distance,
        "clusters": on_grid and some(lambda cube: "fitted_label" in cube),
        "sample": True,
        "losses": some(lambda cube: "loss" in cube.dims),
    }
    return [kind for kind, holds in suits.items() if holds]


def within_bounds(
    kind: str, methods: Methods, by: str | None, limit: int, whole: bool = False
) -> tuple[str, Figure]:
    """A caption and a figure. Unless it must be ``whole``, the longest axes lose values until it fits."""
    names = names_in(chosen_variables(methods, None, by))
    options: dict[str, Any] = {"by": by} if "by" in signature(KINDS[kind]).parameters else {}
    if kind == "heatmap":
        names = names if len(names) == 1 else ["bias"]
        options["variable"] = names[0]
    x = curve_axis(methods, names)
    chosen = first_choice(kind, methods, x)
    while True:
        try:
            figure = KINDS[kind](selected(methods, chosen), max_panels=limit, **options)
            break
        except TooManyPanels as crowded:
            axis, values = max(crowded.choices.items(), key=lambda item: dispensable(*item))
            # Curves of some methods would pass for a comparison of all, which the tuned curves give.
            compares = kind in COMPARISONS and not are_functions(methods)
            if whole or len(values) == 1 or (axis == "algorithm" and compares):
                raise
            kept = min(len(values) - 1, FEW_METHODS if axis == "algorithm" else 3)
            positions = range(kept) if isinstance(values[0], str) else evenly(len(values), kept)
            chosen[axis] = [values[index] for index in positions]
    is_share = x == "epsilon" and not are_functions(methods)
    y = " and ".join(long_name(methods, name) for name in names)
    caption = CAPTIONS[kind].format(x="the share of outliers" if is_share else x, y=y)
    if chosen:
        limits = "; ".join(f"{axis} = {', '.join(map(number, values))}" for axis, values in chosen.items())
        caption += f" Shown only for {limits}."
    return caption, figure


def first_choice(kind: str, methods: Methods, x: str | None) -> dict[str, list[Any]]:
    """A few of many distances, for the figures that give each its own panel."""
    distances = [] if are_functions(methods) else choices(methods, "distance")
    if kind in ("sample", "clusters") and len(distances) > 1:
        return {"distance": [min(distances, key=lambda value: abs(value - 6))]}  # far, yet in the frame
    if kind not in ("distance", "sensitivity", "ranks") and x != "distance" and len(distances) > 3:
        return {"distance": [distances[index] for index in evenly(len(distances), 3)]}
    return {}


def dispensable(axis: str, values: Sequence[Any]) -> tuple[bool, bool, int]:
    """Methods are the last to go, and of other axes the longest is first."""
    return len(values) > 1, axis != "algorithm", len(values) - (axis == "dataset")
