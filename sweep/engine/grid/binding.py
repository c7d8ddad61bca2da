"""The one rule: a function is swept over the axes that its signature names, and those of what it takes."""

import re
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from inspect import Parameter
from pathlib import Path
from typing import Any

from sweep.engine.config.credentials import secrets_in
from sweep.engine.config.fingerprints import recorded
from sweep.engine.config.functions import Function, name_of
from sweep.engine.config.reading import Config
from sweep.engine.config.values import Value, axis_values, fixed_value, is_axis, text
from sweep.engine.grid.layout import Node, label_of, role_of
from sweep.errors import SweepError, suggestion


class MissingValue(SweepError):
    def __init__(self, key: str, parameter: str) -> None:
        super().__init__(f"{key} needs a value for {parameter!r}. Give it one under [{key}] or [grid].")
        self.parameter = parameter


@dataclass(frozen=True)
class Vocabulary:
    """What an experiment tells the binder."""

    roles: tuple[str, ...]  # axes whose values name functions
    # Takes a role, a label, its table, the config's folder, and the names to which the config gives values.
    find: Callable[[str, str, Mapping[str, Any], Path, Collection[str]], Function]
    reserved: Collection[str]  # names that no parameter's axis can have
    check: Callable[[str, Parameter, list[Any]], None] = lambda where, parameter, values: None


@dataclass
class Binding:
    """The axes and functions of one cube, as they are found."""

    axes: dict[str, tuple[Value, ...]] = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)
    listed_at: dict[str, str] = field(default_factory=dict)

    def copy(self) -> "Binding":
        return Binding(dict(self.axes), dict(self.nodes), dict(self.listed_at))

    def add_axis(self, name: str, where: str, values: tuple[Value, ...]) -> None:
        if self.axes.setdefault(name, values) != values:
            raise SweepError(
                f"{where} and {self.listed_at[name]} list different values for one axis of one cube. "
                "Give both the same list, or fix one at a single value."
            )
        self.listed_at.setdefault(name, where)


class Binder:
    """Reads the grid and the tables, and keeps track of the keys that some function uses."""

    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        self._config, self._vocabulary = config, vocabulary
        self.functions: dict[str, Function] = {}
        self.tables = config.document.tables()
        given = {name: values for name, values in config.document.grid.items() if name != "repeat"}
        self.grid = {name: self._axis(f"grid.{name}", name, values) for name, values in given.items()}
        self.grid["repeat"] = tuple(range(config.repeat_counts[-1]))
        self._used = {"grid.algorithm"}

    def required(self, name: str) -> tuple[Value, ...]:
        if name not in self.grid:
            typed = get_close_matches(name, self.grid, n=1)
            raise SweepError(f"grid.{name}: missing." + (f" Is grid.{typed[0]} misspelt?" if typed else ""))
        return self.grid[name]

    def cube_names(self) -> list[str]:
        names = [text(label) for label in self.required("algorithm")]
        for name in names:
            if re.search(r"[/\\]|^[.\s]|^__|\s$|^$|^zarr\.json$", name) or len(name.encode()) > 200:
                raise SweepError(
                    f"grid.algorithm: {name!r} cannot name a cube, which is a folder. A label has no slash, "
                    "does not start with a dot or two underscores, and has no space at either end."
                )
            if sys.platform == "win32" and re.search(r'[<>:"|?*]|\.$', name):
                raise SweepError(
                    f"grid.algorithm: Windows cannot name a folder {name!r}. Give it another label."
                )
            if sum(other.lower() == name.lower() for other in names) > 1:
                raise SweepError(f"grid.algorithm: two labels differ from {name!r} in letter case at most.")
        return names

    def use_axis(self, binding: Binding, name: str) -> None:
        """Give a cube an axis of the grid that belongs to no function's signature."""
        self._used.add(f"grid.{name}")
        binding.add_axis(name, f"grid.{name}", self.grid[name])

    def function(self, key: str) -> Function:
        if key not in self.functions:
            given = {name for table in (self.grid, *self.tables.values()) for name in table}
            table, folder = self.tables.get(key, {}), self._config.folder
            self.functions[key] = self._vocabulary.find(role_of(key), label_of(key), table, folder, given)
        return self.functions[key]

    def bind(self, binding: Binding, key: str, ignoring: Collection[str] = ()) -> None:
        """Add a function and those that it takes. None of them gets the grid's axes in ``ignoring``."""
        before = set(binding.nodes)
        self._bind(binding, key, {"algorithm", *ignoring}, [])
        self._check_table(key, [name for name in binding.nodes if name not in before])

    def refuse_unused(self, own_axes: Collection[str] = ()) -> None:
        """``own_axes`` are offered for a misspelt name, beside the functions' parameters."""
        for key in self.tables:
            if key not in self.functions:
                role, label = role_of(key), label_of(key)
                labels = [label_of(name) for name in self.functions if role_of(name) == role]
                raise SweepError(
                    f"[{key}]: no {role} in use is called {label!r}. {suggestion(label, labels)}"
                )
        parameters = {name for function in self.functions.values() for name in function.parameters}
        for name in self.grid:
            if f"grid.{name}" not in self._used:
                hint = suggestion(name, {*parameters, *own_axes, "repeat"} - {name})
                if name in type(self._config.document).model_fields and name not in self._vocabulary.roles:
                    hint = "It goes above [grid]."
                elif open_ended := [key for key, function in self.functions.items() if function.takes_any]:
                    hint += f" To pass it through **kwargs, list it under [{open_ended[0]}]."
                raise SweepError(f"grid.{name}: no function in this config takes {name!r}. {hint}")

    def _bind(self, binding: Binding, key: str, ignoring: set[str], outer: list[str]) -> None:
        """``outer`` are the keys of the functions that take this one. The first's table reaches it."""
        if key in outer:
            raise SweepError(f"{key} takes itself as its own {role_of(key)}.")
        if key in binding.nodes:
            return
        function = self.function(key)
        node = self._node(binding, key, ignoring, [key, *outer[:1]])
        for role in node.takes:
            for child in binding.axes[role] if role in node.swept else [node.in_force[role]]:
                if text(child) != "none":
                    self._bind(binding, f"{role}.{text(child)}", ignoring, [*outer, key])
                elif function.built_in:
                    raise SweepError(f"{key} needs a {role}, not none.")
        binding.nodes[key] = node
        if outer:
            self._check_table(key, [])

    def _node(self, binding: Binding, key: str, ignoring: set[str], tables: list[str]) -> Node:
        function = self.function(key)
        free = [
            name for name in self.tables.get(key, {}) if function.takes_any and name not in function.source
        ]
        fixed: dict[str, Any] = {}
        swept, defaults = [], {}
        for name in dict.fromkeys([*function.parameters, *free]):
            parameter = function.parameters.get(name) or Parameter("free", Parameter.KEYWORD_ONLY)
            where, given = self._look_up(name, tables, from_grid=name not in ignoring)
            if where is None:
                if parameter.default is Parameter.empty:
                    raise MissingValue(key, name)
                defaults[name] = recorded(parameter.default, name)
                continue
            if is_axis(given):
                values = self.grid[name] if where == f"grid.{name}" else self._axis(where, name, given)
                self._check_axis_name(where, name, values)
                binding.add_axis(name, where, values)
                swept.append(name)
            else:
                values = (fixed.setdefault(name, self._label(name, fixed_value(given))),)
            self._vocabulary.check(where, parameter, [function.argument(name, value) for value in values])
        takes = tuple(
            role
            for role in function.takes_roles
            if role in swept or role in fixed or (role in defaults and function.built_in)
        )
        secrets = " ".join(secrets_in("", fixed))
        return Node(
            function.fingerprint, function.source, tuple(sorted(swept)), fixed, defaults, takes, secrets
        )

    def _look_up(self, name: str, tables: list[str], *, from_grid: bool) -> tuple[str | None, Any]:
        """Where the config gives a parameter, and what it gives."""
        from_grid = from_grid and name in self.grid
        if from_grid:
            self._used.add(f"grid.{name}")
        for key in tables:
            if name in self.tables.get(key, {}) and name != "use":
                self._used.add(f"{key}.{name}")
                return f"{key}.{name}", self.tables[key][name]
        return (f"grid.{name}", self.grid[name]) if from_grid else (None, None)

    def _check_axis_name(self, where: str, name: str, values: tuple[Value, ...]) -> None:
        is_private = any(recorded(value, name) != value for value in values if isinstance(value, str))
        if name in self._vocabulary.reserved or not name.isidentifier() or is_private:
            raise SweepError(
                f"{where}: {name!r} cannot be an axis. Rename it, or give it one value in its table."
            )

    def _check_table(self, key: str, reached: list[str]) -> None:
        function = self.functions[key]
        known = {*function.source, *(name for k in (key, *reached) for name in self.functions[k].parameters)}
        for name in self.tables.get(key, {}):
            if name in function.source or f"{key}.{name}" in self._used:
                continue
            if name in known:
                raise SweepError(
                    f"{key}.{name}: {key} takes no {name!r} from here. Another table gives it already."
                )
            raise SweepError(f"{key}.{name}: {key} takes no {name!r}. {suggestion(name, known)}")

    def _axis(self, where: str, name: str, given: Any) -> tuple[Value, ...]:
        if name in self._vocabulary.roles and not isinstance(given, Mapping):
            listed = given if isinstance(given, list | tuple) else [given]
            given = [self._label(name, item) for item in listed]
        return axis_values(where, given)

    def _label(self, role: str, given: Any) -> Any:
        """A function that is passed as an object gets a table under its own name."""
        if role not in self._vocabulary.roles or given is None or isinstance(given, Value):
            return given
        label = name_of(given)
        table = self.tables[f"{role}.{label}"] = {"use": given} | self.tables.get(f"{role}.{label}", {})
        if table["use"] is not given:
            raise SweepError(
                f"Two {role}s are both called {label!r}. Give each a label: "
                f'{{"grid": {{"{role}": ["a", "b"]}}, "{role}": {{"a": {{"use": f}}, "b": {{"use": g}}}}}}.'
            )
        return label
