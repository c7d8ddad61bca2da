"""The values of an axis: how a config spells them, and their order."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.errors import SweepError, suggestion

Value = bool | int | float | str

MOST_VALUES = 1_000_000
_RANGES = {"log2": "[first, last]", "linspace": "[first, last, count]", "geomspace": "[first, last, count]"}


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def text(value: object) -> str:
    """A value as a user would type it. Two values are the same if their texts are."""
    if isinstance(value, float):
        return repr(value + 0.0).removesuffix(".0")
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def ordered(values: Iterable[Value]) -> tuple[Value, ...]:
    """Distinct values: numbers ascending, then the rest by their text."""
    distinct = {text(value): value for value in values}.values()
    return tuple(sorted(distinct, key=lambda v: (0, v, "") if is_number(v) else (1, 0, text(v))))


def as_array(values: Sequence[Value]) -> NDArray[Any]:
    """An axis as a store holds it: numbers, booleans, or else text."""
    if all(map(is_number, values)) or all(isinstance(value, bool) for value in values):
        return np.array(values)
    return np.array([text(value) for value in values])  # fixed width: xarray cannot plot along other text


def describe(coordinates: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in coordinates.items())


def as_coordinate(value: object) -> Value:
    """A parameter's recorded value, for the day that the parameter becomes an axis."""
    if value is None:
        return "none"
    return value if isinstance(value, Value) else json.dumps(value)


def is_axis(given: object) -> bool:
    """Whether an entry of a function's table lists values to sweep."""
    return isinstance(given, list | tuple | range | np.ndarray) or (
        isinstance(given, Mapping) and set(given) != {"value"}
    )


def fixed_value(given: Any) -> Any:
    """An entry that is not an axis. ``{ value = ... }`` wraps a list or table that is meant as one value."""
    value = given["value"] if isinstance(given, Mapping) else given
    return value.item() if isinstance(value, np.generic) else value


def axis_values(where: str, given: Any) -> tuple[Value, ...]:
    """The ordered values of a list, a range or a scalar."""
    if isinstance(given, Mapping):
        listed = _expand(where, given)
    elif is_axis(given):
        listed = given
    else:
        listed = [given]
    if not len(listed):
        raise SweepError(f"{where}: the list is empty.")
    if len(listed) > MOST_VALUES:
        raise SweepError(f"{where}: an axis holds at most {MOST_VALUES:,} values.")
    values = [_scalar(where, value) for value in listed]
    repeated, count = Counter(map(text, values)).most_common(1)[0]
    if count > 1:
        raise SweepError(f"{where}: the value {repeated} is repeated.")
    return ordered(values)


def _scalar(where: str, given: object) -> Value:
    if given is None:
        return "none"
    value = given.item() if isinstance(given, np.generic) else given
    if isinstance(value, float):
        value = _as_typed(float(str(given)))
    if not isinstance(value, Value):
        raise SweepError(
            f"{where}: an axis holds numbers, text or booleans, not {value!r:.60}. "
            "To pass a list or table as one fixed value, write { value = ... } in the function's own table."
        )
    if isinstance(value, float) and not math.isfinite(value):
        raise SweepError(f"{where}: {value} is not a finite number.")
    if isinstance(value, int) and abs(value) >= 2**63:
        raise SweepError(f"{where}: {value} is too large for a whole number.")
    if isinstance(value, str) and re.search(r"[\x00-\x1f]", value):
        raise SweepError(f"{where}: {value!r} holds a control character.")
    return value


def _as_typed(value: float) -> float:
    """0.15 for 0.15000000000000002, which is what NumPy makes of 3 × 0.05."""
    short = float(f"{value:.12g}")
    return short if math.isclose(value, short, rel_tol=1e-15) else value


def _expand(where: str, given: Mapping[str, Any]) -> list[float]:
    if len(given) != 1 or not set(given) <= set(_RANGES):
        hint = suggestion(next(iter(given), ""), _RANGES)
        raise SweepError(f"{where}: a range is a table with one key, not {dict(given)!r}. {hint}")
    ((kind, ends),) = given.items()
    usage = f"{where}: write {{ {kind} = {_RANGES[kind]} }}"
    if not isinstance(ends, list | tuple) or len(ends) != _RANGES[kind].count(",") + 1:
        raise SweepError(f"{usage}, not {ends!r}.")
    if not all(is_number(end) and math.isfinite(end) for end in ends):
        raise SweepError(f"{usage} with finite numbers, not {ends!r}.")
    if kind == "log2":
        if any(end % 1 or abs(end) > 1000 for end in ends):
            raise SweepError(f"{usage} with whole exponents from -1000 to 1000, not {ends!r}.")
        values = [2.0**power for power in range(int(min(ends)), int(max(ends)) + 1)]
    else:
        first, last, count = ends
        if count % 1 or not 1 <= count <= MOST_VALUES:
            raise SweepError(f"{usage} with a whole count from 1 to {MOST_VALUES:,}, not {count!r}.")
        if kind == "geomspace" and first * last <= 0:
            raise SweepError(f"{usage} with ends of one sign, neither 0, not {ends!r}.")
        spaced = getattr(np, kind)(first, last, int(count))
        if kind == "linspace":  # rounding leaves 1e-17 where 0 is meant
            spaced[np.abs(spaced) < 1e-13 * max(abs(first), abs(last))] = 0
        values = [float(f"{value:.12g}") for value in spaced]
    whole = all(value.is_integer() and abs(value) < 2**53 for value in values)
    return [int(value) for value in values] if whole else values
