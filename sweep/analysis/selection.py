"""Select cells by values as a user types them, as in ``--sel dataset=iris``."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from sweep.analysis.cubes import Cubes, Methods, by_algorithm, values_of
from sweep.errors import SweepError, suggestion


def parse_selection(cubes: Cubes, selections: Sequence[str]) -> dict[str, list[str]]:
    """The texts for each axis, from options such as ``sigma=0.5,1``. A label may itself hold a comma."""
    methods = by_algorithm(cubes)
    selection: dict[str, list[str]] = {}
    for given in selections:
        axis, equals, text = (part.strip() for part in given.partition("="))
        if not (axis and equals and text):
            raise SweepError(f"--sel {given}: write DIM=VALUE, as in --sel dataset=iris.")
        is_label = text in map(str, choices(methods, axis))
        selection.setdefault(axis, []).extend([text] if is_label else map(str.strip, text.split(",")))
    return selection


def select(cubes: Cubes, selection: Mapping[str, Sequence[str]]) -> Methods:
    """The cells whose coordinates are among the texts in ``selection``. ``algorithm`` selects cubes."""
    methods = by_algorithm(cubes)
    chosen = {axis: [as_stored(methods, axis, text) for text in texts] for axis, texts in selection.items()}
    if not (methods := selected(methods, chosen)):
        raise SweepError(f"No cube has the selected values of all of {', '.join(chosen)}.")
    return methods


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
    listed = ", ".join(f"{value:g}" for value in numbers[:: math.ceil(len(numbers) / 40) or 1])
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
