"""Argument checks, made once at each public function.

A parameter's annotation is its rule, so a sweep can check a config's values without fitting anything.
"""

import functools
import inspect
import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.fit import Floats
from algorithms.core.threads import own_threads

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])
Rng = np.random.Generator | int | None

LARGEST_VALUE = 1e150  # squares must not overflow


@dataclass(frozen=True)
class Rule:
    wanted: str
    holds: Callable[[Any], bool]


def number(wanted: str, holds: Callable[[Any], bool]) -> Rule:
    """A rule for finite numbers; ``wanted`` completes "x must be ..."."""
    return Rule(
        wanted,
        lambda v: (
            isinstance(v, float | int | Real) and not isinstance(v, bool) and math.isfinite(v) and holds(v)
        ),
    )


def whole_number(least: int) -> Rule:
    return number(
        f"a whole number of at least {least}", lambda v: isinstance(v, int | Integral) and int(v) >= least
    )


Count = Annotated[int, whole_number(1)]
Positive = Annotated[float, number("a number above 0", lambda v: v > 0)]
NonNegative = Annotated[float, number("a number of at least 0", lambda v: v >= 0)]
Share = Annotated[float, number("at least 0 and below 1", lambda v: 0 <= v < 1)]


def rule_of(annotation: object) -> Rule | None:
    """The rule in an ``Annotated`` or ``Literal`` type, or in a union of them and None."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return next((part for part in parts[1:] if isinstance(part, Rule)), None)
    if origin is Literal:
        return Rule(" or ".join(map(repr, parts)), lambda v: np.isscalar(v) and v in parts)
    if annotation is NoneType:
        return Rule("None", lambda v: v is None)
    if origin in (Union, UnionType):
        rules = [rule for part in parts if (rule := rule_of(part))]
        if len(rules) == len(parts):
            return Rule(" or ".join(r.wanted for r in rules), lambda v: any(r.holds(v) for r in rules))
    return None


def checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Hold the arguments of each call to the rules in the function's annotations.

    A function of data ``X`` runs inside `own_threads`, so its result is the same on any number of cores.
    """
    parameters = inspect.signature(function).parameters
    rules = {name: rule for name, p in parameters.items() if (rule := rule_of(p.annotation))}

    @functools.wraps(function)
    def checking(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        for name, value in (*zip(parameters, args, strict=False), *kwargs.items()):
            if name in rules and not rules[name].holds(value):
                raise ValueError(f"{name} must be {rules[name].wanted}, not {value!r}")
        with own_threads() if "X" in parameters else nullcontext():
            return function(*args, **kwargs)

    return checking


def needs_memory(
    estimate: Callable[[int, int, int, Mapping[str, Any]], float],
) -> Callable[[Function], Function]:
    """Declare peak bytes as ``estimate(n_points, n_features, n_clusters, the keyword arguments)``."""

    def declare(function: Function) -> Function:
        vars(function)["peak_bytes"] = estimate
        return function

    return declare


def as_points(X: ArrayLike, name: str = "X") -> Floats:
    """Finite float64 rows, C-ordered and writable so that numba compiles each loop for one array type."""
    points = as_numbers(X, name)
    if points.ndim != 2 or points.size == 0:
        raise ValueError(f"{name} must have shape (n_points, n_features), not {points.shape}")
    if not np.vdot(points, points) < LARGEST_VALUE:  # one fast pass clears all ordinary data
        unusable = np.argwhere(~(np.abs(points) < LARGEST_VALUE))
        if len(unusable):
            row, column = unusable[0]
            raise ValueError(
                f"{name} holds {points[row, column]} at row {row}, column {column}; "
                f"values must be finite and below {LARGEST_VALUE:g}"
            )
    return points if points.flags.writeable else points.copy()


def as_predictors(X: ArrayLike) -> Floats:
    """As `as_points`, but a vector is one feature."""
    values = as_numbers(X)
    return as_points(values[:, None] if values.ndim == 1 else values)


def as_numbers(values: ArrayLike, name: str = "X") -> Floats:
    """A C-ordered float64 array of any shape. Refuses what NumPy would convert to other numbers."""
    if hasattr(values, "nnz"):
        raise ValueError(f"{name} is a sparse matrix, and the methods need a dense one: use {name}.toarray()")
    if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
        values = np.ma.stack(values)
    array = np.asanyarray(values)
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        first = np.argwhere(np.ma.getmaskarray(np.atleast_1d(array)))[0]
        place = ", ".join(f"{axis} {index}" for axis, index in zip(("row", "column"), first, strict=False))
        raise ValueError(f"{name} has a masked cell at {place}; drop or fill the masked cells first")
    if array.dtype.kind == "c":
        raise ValueError(f"{name} holds complex numbers; values must be real")
    if array.dtype.kind in "mM" and np.isnat(array).any():  # NumPy reads a missing time as −2⁶³
        return np.where(np.isnat(array), np.nan, array.astype(np.float64))
    try:
        return np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers: {error}") from None
