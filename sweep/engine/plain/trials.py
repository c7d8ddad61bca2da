"""One call of a plain function, and its result as named outputs."""

import copy
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from sweep.engine.config.functions import alterable
from sweep.engine.config.values import Value, text
from sweep.engine.grid.layout import Layout
from sweep.engine.grid.outputs import BOOKKEEPING, Outputs, Variable
from sweep.engine.grid.study import Row, Study, Timer

_NUMBERS = {float, int, bool, np.float64}


class PlainTrials:
    def __init__(self, study: Study, timer: Timer) -> None:
        self._study, self._now = study, timer.now
        self._seed = lru_cache(1)(lambda repeat: study.seed(repeat, "call"))
        self._declared: dict[tuple[Any, ...], Outputs] = {}
        self._calls = [_Call(study, layout) for layout in study.layouts]

    def run(self, sample: int, column: int, row: Row) -> Outputs:
        which = bisect_right(self._study.first_columns, column) - 1
        call = self._calls[which]
        arguments = call.arguments(column - self._study.first_columns[which], sample)
        began = self._now()
        returned = call.function.seeded_call(self._seed(sample), (), arguments)
        row["seconds"] = self._now() - began
        if hasattr(returned, "coords"):
            values, outputs = _from_xarray(returned, call.layout)
            like = (which, *outputs.variables.items(), *outputs.labels.items())
            row.update(values)
            return self._declared.setdefault(like, outputs)
        values = as_numbers(returned, "value")
        like = (which, *values)
        if like not in self._declared:
            check_names(values, call.layout)
            self._declared[like] = Outputs({name: Variable(name) for name in values})
        row.update(values)
        return self._declared[like]


class _Call:
    """One cube's function, with each axis's values ready as arguments."""

    def __init__(self, study: Study, layout: Layout) -> None:
        self.layout, self.function = layout, study.functions[layout.root]
        node = layout.nodes[layout.root]
        self._fixed = self.function.arguments(node.fixed)
        self._alterable = alterable(self._fixed)
        self._reads_repeat = "repeat" in node.swept
        self._axes = [
            (dim, [self.function.argument(dim, value) for value in layout.axes[dim]])
            for dim in reversed(layout.setting_axes)
        ]

    def arguments(self, position: int, repeat: int) -> dict[str, Any]:
        arguments = self._fixed.copy()
        for name in self._alterable:
            arguments[name] = copy.deepcopy(arguments[name])
        for dim, values in self._axes:
            position, place = divmod(position, len(values))
            arguments[dim] = values[place]
        if self._reads_repeat:
            arguments["repeat"] = repeat
        return arguments


def as_numbers(returned: Any, name: str) -> dict[str, Any]:
    """A number under ``name``, or a dict of numbers as it is."""
    if type(returned) in _NUMBERS:
        return {name: float(returned)}
    given = returned if isinstance(returned, Mapping) else {name: returned}
    numbers = {}
    for key, value in given.items():
        is_scalar = hasattr(value, "dtype") and np.ndim(value) == 0 and np.asarray(value).dtype.kind in "fiub"
        if not (type(value) in _NUMBERS or isinstance(value, Real) or is_scalar):
            what = f"{value!r:.60} under {key!r}" if given is returned else f"{value!r:.60}"
            raise ValueError(f"expected a number or a dict of numbers, not {what}")
        numbers[key] = float(value)
    return numbers


def check_names(names: Iterable[Any], layout: Layout) -> None:
    for name in names:
        if (
            not isinstance(name, str)
            or not re.fullmatch(r"[^\W_][\w .()%+-]*(?<![. ])", name)
            or name == "zarr.json"
        ):
            raise ValueError(f"{name!r} cannot name an output. Use letters, digits and underscores")
        if name in layout.axes or name in BOOKKEEPING or name in ("algorithm", "metric_error"):
            raise ValueError(
                f"the cube has an axis or a variable {name!r} already. Return it under another name"
            )


def _from_xarray(returned: Any, layout: Layout) -> tuple[dict[str, Any], Outputs]:
    dataset = (
        returned if hasattr(returned, "data_vars") else returned.to_dataset(name=returned.name or "value")
    )
    dataset = dataset.drop_vars(
        [name for name in dataset.coords if name in layout.axes and not dataset[name].ndim]
    )
    dataset = dataset.reset_coords()
    check_names([*dataset.data_vars, *dataset.sizes], layout)
    values, variables = {}, {}
    for name, array in dataset.data_vars.items():
        if array.dtype.kind not in "fiub" or not array.size:
            raise ValueError(f"expected numbers in {name!r}, not {array.size} values of {array.dtype}")
        values[name] = np.array(array.values, np.float64)
        variables[name] = Variable(str(array.attrs.get("long_name", name)), dims=tuple(array.dims))
    used = {dim for variable in variables.values() for dim in variable.dims}
    labels = {dim: _labels(dim, index) for dim, index in dataset.indexes.items() if dim in used}
    return values, Outputs(variables, labels=labels)


def _labels(dim: str, index: Any) -> tuple[Value, ...]:
    labels = tuple(each if isinstance(each, Value) else str(each) for each in index.tolist())
    if len(set(map(text, labels))) < len(labels) or any(
        text(each) in ("nan", "inf", "-inf") for each in labels
    ):
        raise ValueError(f"the coordinates of {dim!r} must be distinct and finite")
    return labels
