"""The one rule: a function is swept over the axes that its signature names, and those of what it takes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from inspect import Parameter
from typing import Any

from algorithms.core.checks import Share, rule_of
from sweep.catalog import COMPONENTS, ROLES
from sweep.engine.config.fingerprints import recorded
from sweep.engine.config.functions import Function, find_function, name_of
from sweep.engine.config.reading import Config
from sweep.engine.config.values import Value, axis_values, fixed_value, is_axis, text
from sweep.engine.grid.layout import OUTLIERS, SAMPLE, SAMPLE_ROLES, Node
from sweep.engine.grid.variables import RESERVED
from sweep.errors import SweepError, suggestion

_OWN_AXES = ("dataset", "contamination", "epsilon", "repeat")


@dataclass
class Binding:
    """The axes and functions of one cube, as they are found."""

    axes: dict[str, tuple[Value, ...]] = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)
    listed_at: dict[str, str] = field(default_factory=dict)

    def add_axis(self, name: str, where: str, values: tuple[Value, ...]) -> None:
        is_private = any(recorded(value, name) != value for value in values if isinstance(value, str))
        if name in (*RESERVED, "dataset", "contamination") or not name.isidentifier() or is_private:
            raise SweepError(
                f"{where}: {name!r} cannot be an axis. Rename it, or give it one value in its table."
            )
        if self.axes.setdefault(name, values) != values:
            raise SweepError(
                f"{where} and {self.listed_at[name]} list different values for one axis of one cube. "
                "Give both the same list, or fix one at a single value."
            )
        self.listed_at.setdefault(name, where)


class Binder:
    """Reads the grid and the tables, and keeps track of the keys that some function uses."""

    def __init__(self, config: Config, repeats: int) -> None:
        document = config.document
        self._document, self.folder = document, config.folder
        self.functions: dict[str, Function] = {}
        self.tables = {
            f"{role}.{label}": table
            for role in (*ROLES, "metric")
            for label, table in getattr(document, role).items()
        }
        given = {"epsilon": 0.0} | {name: v for name, v in document.grid.items() if name != "repeat"}
        self.grid = {name: self._axis(f"grid.{name}", name, values) for name, values in given.items()}
        for name in ("dataset", "algorithm"):
            if name not in self.grid:
                typed = get_close_matches(name, self.grid, n=1)
                raise SweepError(
                    f"grid.{name}: missing." + "".join(f" Is grid.{key} misspelt?" for key in typed)
                )
        _check_values("grid.epsilon", Share, self.grid["epsilon"])
        self.grid["epsilon"] = tuple(map(float, self.grid["epsilon"]))
        self.grid["repeat"] = tuple(range(repeats))
        self._given = {name for table in (self.grid, *self.tables.values()) for name in table}
        self._used = {f"grid.{name}" for name in ("algorithm", *_OWN_AXES)}
        self.samples = self._bind_samples()

    def bind(self, label: str) -> Binding:
        samples, key = self.samples, f"algorithm.{label}"
        binding = Binding(dict(samples.axes), dict(samples.nodes), dict(samples.listed_at))
        self._bind(binding, "algorithm", label, [])
        # An axis of the data that a method reads too is never ignored.
        methods = [node for name, node in binding.nodes.items() if name not in samples.nodes]
        read = {dim for node in methods for dim in node.swept if dim in samples.axes}
        binding.nodes[SAMPLE] = Node(
            swept=tuple(sorted(read | {"dataset", "epsilon", "repeat"})), takes=("dataset",)
        )
        for metric in (name.removeprefix("metric.") for name in self.tables if name.startswith("metric.")):
            self._bind_metric(binding, metric)
        self._check_table(key, [name for name in binding.nodes if name.partition(".")[0] in COMPONENTS])
        return binding

    def refuse_unused(self) -> None:
        for key in self.tables.keys() - self.functions.keys():
            role, _, label = key.partition(".")
            labels = [name.partition(".")[2] for name in self.functions if name.startswith(f"{role}.")]
            raise SweepError(f"[{key}]: no {role} in use is called {label!r}. {suggestion(label, labels)}")
        parameters = {name for function in self.functions.values() for name in function.parameters}
        for name in self.grid:
            if f"grid.{name}" not in self._used:
                hint = suggestion(name, {*parameters, *_OWN_AXES} - {name})
                if name in type(self._document).model_fields and name not in ROLES:
                    hint = "It goes above [grid]."
                raise SweepError(f"grid.{name}: no function in this config takes {name!r}. {hint}")

    def _bind_samples(self) -> Binding:
        binding = Binding()
        for name in _OWN_AXES:
            if name in self.grid:
                binding.axes[name], binding.listed_at[name] = self.grid[name], f"grid.{name}"
        is_listed = "contamination" in self.grid
        binding.nodes[OUTLIERS] = Node(
            swept=("contamination",) * is_listed,
            defaults={} if is_listed else {"contamination": "uniform"},
            takes=("contamination",),
        )
        for role in ("dataset", "contamination"):
            for label in self.grid.get(role, ("uniform",)):
                self._bind(binding, role, text(label), [])
        return binding

    def _bind_metric(self, binding: Binding, label: str) -> None:
        if label in RESERVED or label in binding.axes or not re.fullmatch(r"[^\W_]\w*", label):
            raise SweepError(f"[metric.{label}]: choose another name, of letters, digits and underscores.")
        self._bind(binding, "metric", label, [])
        for name in binding.nodes[f"metric.{label}"].swept:
            raise SweepError(f"metric.{label}.{name}: a metric's parameter takes one value.")

    def _bind(self, binding: Binding, role: str, label: str, outer: list[str]) -> None:
        """Add a function. ``outer`` are the keys of the functions that take it, whose tables reach it too."""
        key = f"{role}.{label}"
        if key in outer:
            raise SweepError(f"{key} takes itself as its own {role}.")
        if key in binding.nodes:
            return
        table = self.tables.get(key, {})
        if key not in self.functions:
            self.functions[key] = find_function(role, label, table, self.folder, self._given)
        function = self.functions[key]
        free = [name for name in table if function.takes_any and name not in function.source]
        fixed: dict[str, Any] = {}
        swept, defaults = [], {}
        for name in dict.fromkeys([*function.parameters, *free]):
            parameter = function.parameters.get(name) or Parameter("free", Parameter.KEYWORD_ONLY)
            where, given = self._look_up(role, function, name, [key, *outer[:1]])
            if where is None:
                if parameter.default is Parameter.empty:
                    raise SweepError(
                        f"{key} needs a value for {name!r}. Give it one under [{key}] or [grid]."
                    )
                defaults[name] = recorded(parameter.default, name)
                continue
            if is_axis(given):
                values = self.grid[name] if where == f"grid.{name}" else self._axis(where, name, given)
                binding.add_axis(name, where, values)
                swept.append(name)
            else:
                values = (fixed.setdefault(name, self._label(name, fixed_value(given))),)
            _check_values(where, parameter.annotation, [function.argument(name, value) for value in values])
        takes = [
            name
            for name in COMPONENTS
            if role not in (*SAMPLE_ROLES, "metric") and not function.is_estimator
            if name in swept or name in fixed or (name in defaults and function.built_in)
        ]
        node = Node(
            function.fingerprint, function.source, tuple(sorted(swept)), fixed, defaults, tuple(takes)
        )
        for name in takes:
            for child in binding.axes[name] if name in swept else [node.in_force[name]]:
                if text(child) != "none":
                    self._bind(binding, name, text(child), [*outer, key])
                elif function.built_in:
                    raise SweepError(f"{key} needs a {name}, not none.")
        binding.nodes[key] = node
        if role != "algorithm":
            self._check_table(key, [])

    def _look_up(self, role: str, function: Function, name: str, keys: list[str]) -> tuple[str | None, Any]:
        """Where the config gives a parameter, and what it gives."""
        from_grid = (
            name in self.grid and name not in ("algorithm", "dataset", "contamination") and role != "metric"
        )
        if role in SAMPLE_ROLES:
            from_grid &= name not in COMPONENTS
        elif name in self.samples.axes:
            # The number of clusters then follows the data, and an estimator's epsilon is not ours.
            from_grid &= name != "n_clusters" and not function.is_estimator
        if from_grid:
            self._used.add(f"grid.{name}")
        for key in keys:
            if name in self.tables.get(key, {}) and name != "use":
                self._used.add(f"{key}.{name}")
                return f"{key}.{name}", self.tables[key][name]
        return (f"grid.{name}", self.grid[name]) if from_grid else (None, None)

    def _check_table(self, key: str, reached: list[str]) -> None:
        function = self.functions[key]
        known = {*function.source, *(name for k in (key, *reached) for name in self.functions[k].parameters)}
        for name in self.tables.get(key, {}):
            if name not in function.source and f"{key}.{name}" not in self._used:
                hint = "Another table gives it already." if name in known else suggestion(name, known)
                raise SweepError(
                    f"{key}.{name}: {key} takes no {name!r}{' from here' * (name in known)}. {hint}"
                )

    def _axis(self, where: str, name: str, given: Any) -> tuple[Value, ...]:
        if name in ROLES and not isinstance(given, Mapping):
            given = [
                self._label(name, item) for item in (given if isinstance(given, list | tuple) else [given])
            ]
        return axis_values(where, given)

    def _label(self, role: str, given: Any) -> Any:
        """A function that is passed as an object gets a table under its own name."""
        if role not in ROLES or given is None or isinstance(given, Value):
            return given
        label = name_of(given)
        table = self.tables[f"{role}.{label}"] = {"use": given} | self.tables.get(f"{role}.{label}", {})
        if table["use"] is not given:
            raise SweepError(
                f"Two {role}s are both called {label!r}. Give each a label: "
                f'{{"grid": {{"{role}": ["a", "b"]}}, "{role}": {{"a": {{"use": f}}, "b": {{"use": g}}}}}}.'
            )
        return label


def _check_values(where: str, annotation: object, values: Any) -> None:
    rule = rule_of(annotation)
    for value in values if rule else ():
        if rule and not rule.holds(value):
            raise SweepError(f"{where}: must be {rule.wanted}, not {value!r}.")
