"""A cube's layout: its axes, which function gets which value in each cell, and what a cell holds.

A cube is samples × settings. A *sample* is the input that all cubes share, if only the repeat that seeds a
function. A *setting* is one choice of the parameters of the cube's own function.

The functions of a cell form small trees, since a function may take others by name. A cell depends only on the
axes that the functions in its own trees sweep.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from sweep.engine.config.fingerprints import recorded
from sweep.engine.config.values import Value, ordered, text
from sweep.engine.grid.outputs import Outputs, Preview, Variable

SAMPLE = "sample"  # the key of the node that sweeps the axes on which every cell depends
UNKNOWN = "unknown"  # a fingerprint that cannot be compared with today's
MOST_PREVIEWED_SAMPLES = 2000


@dataclass(frozen=True)
class Node:
    """One function, and where each of its parameters comes from."""

    fingerprint: str = ""
    source: dict[str, Any] = field(default_factory=dict)
    swept: tuple[str, ...] = ()
    fixed: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)  # of those that the config leaves alone
    takes: tuple[str, ...] = ()  # parameters whose values are the labels of other nodes
    secrets: str = ""  # changes with the fixed values that a store hides
    idle_at: dict[str, Value] = field(default_factory=dict)  # it takes no part where an axis has this value

    @cached_property
    def in_force(self) -> dict[str, Any]:
        """The recorded value of each parameter that is not swept."""
        return self.defaults | {name: recorded(value, name) for name, value in self.fixed.items()}


@dataclass(frozen=True)
class Roles:
    """Which kinds of function make a sample and which a setting, in the order of their axes."""

    sample: tuple[str, ...] = (SAMPLE,)
    setting: tuple[str, ...] = ("algorithm",)
    inner_axes: tuple[str, ...] = ("repeat",)  # the last of the sample axes


@dataclass(frozen=True)
class MeasureVersion:
    """When it differs, stored cells are measured again. A new fingerprint discards the old values first."""

    fingerprint: str = UNKNOWN
    revision: int = 1
    maximise: bool | None = field(default=None, compare=False)  # if the config says, for all its variables


@dataclass(frozen=True)
class Coordinate:
    """More labels along an axis."""

    long_name: str
    dim: str
    by_value: dict[str, str]


@dataclass(frozen=True)
class Layout:
    algorithm: str
    seed: int
    axes: dict[str, tuple[Value, ...]]
    nodes: dict[str, Node]  # by "role.label"; the roots of a sample have a role alone
    roles: Roles = Roles()
    outputs: Outputs = field(default_factory=Outputs)
    measures: dict[str, MeasureVersion] = field(default_factory=dict)
    unfilled: tuple[str, ...] = ()  # the measures that cells marked NOT_MEASURED lack
    coordinates: dict[str, Coordinate] = field(default_factory=dict)
    long_names: dict[str, str] = field(default_factory=dict)  # of axes
    attributes: dict[str, Any] = field(default_factory=dict)  # of the cube; a dict is stored as JSON

    @cached_property
    def root(self) -> str:
        return f"algorithm.{self.algorithm}"

    @cached_property
    def sample_roots(self) -> tuple[str, ...]:
        return tuple(role for role in self.roles.sample if role in self.nodes)

    def makes_sample(self, key: str) -> bool:
        return role_of(key) in self.roles.sample

    @cached_property
    def sample_axes(self) -> tuple[str, ...]:
        inner = [dim for dim in self.roles.inner_axes if dim in self.axes]
        outer = self._axes_of(role for role in self.roles.sample if role not in self.sample_roots)
        return (*(dim for dim in outer if dim not in inner), *inner)

    @cached_property
    def setting_axes(self) -> tuple[str, ...]:
        return tuple(dim for dim in self._axes_of(self.roles.setting) if dim not in self.sample_axes)

    @property
    def dims(self) -> tuple[str, ...]:
        return (*self.sample_axes, *self.setting_axes)

    @cached_property
    def sample_axes_read(self) -> tuple[str, ...]:
        """The axes of the sample whose values the cube's own functions are told too."""
        own = [node for key, node in self.nodes.items() if not self.makes_sample(key)]
        return tuple(dim for dim in self.sample_axes if any(dim in node.swept for node in own))

    def shape(self, dims: Iterable[str]) -> tuple[int, ...]:
        return tuple(len(self.axes[dim]) for dim in dims)

    @cached_property
    def n_samples(self) -> int:
        return math.prod(self.shape(self.sample_axes))

    @cached_property
    def n_settings(self) -> int:
        return math.prod(self.shape(self.setting_axes))

    @property
    def n_repeats(self) -> int:
        return len(self.axes["repeat"])

    @cached_property
    def cell_variables(self) -> list[str]:
        return [name for name, variable in self.outputs.variables.items() if variable.preview is None]

    @cached_property
    def previews(self) -> dict[Preview, list[str]]:
        """The groups of variables for repeat 0 that are small enough to keep."""
        groups: dict[Preview, list[str]] = {}
        for name, variable in self.outputs.variables.items():
            if variable.preview:
                groups.setdefault(variable.preview, []).append(name)
        return {preview: names for preview, names in groups.items() if self._has_room(preview, names)}

    @cached_property
    def preview_variables(self) -> list[str]:
        return [name for names in self.previews.values() for name in names]

    def preview_axes(self, preview: Preview) -> tuple[str, ...]:
        sides = {"samples": self.sample_axes[:-1], "settings": self.setting_axes}
        wanted = {dim for name in preview.along for dim in sides.get(name, (name,))}
        return tuple(dim for dim in self.dims if dim in wanted)

    def _has_room(self, preview: Preview, names: list[str]) -> bool:
        dims = self.preview_axes(preview)
        n_samples = math.prod(self.shape(dim for dim in dims if dim in self.sample_axes))
        n_bytes = math.prod(self.shape(dims)) * self.outputs.row_bytes(names)
        return n_samples <= MOST_PREVIEWED_SAMPLES and n_bytes <= preview.most_bytes

    def values_at(self, dims: tuple[str, ...], position: int) -> dict[str, Value]:
        """The values at a flat position along ``dims``."""
        values = []
        for dim in reversed(dims):
            position, index = divmod(position, len(self.axes[dim]))
            values.append(self.axes[dim][index])
        return dict(zip(dims, reversed(values), strict=True))

    def children(self, node: Node, role: str) -> dict[str, int | None]:
        """The nodes that ``node`` takes as ``role``, each with its place on that axis if it is swept."""
        if role not in node.swept:
            keys: dict[str, int | None] = {f"{role}.{text(node.in_force[role])}": None}
        else:
            keys = {f"{role}.{text(label)}": index for index, label in enumerate(self.axes[role])}
        return {key: index for key, index in keys.items() if key in self.nodes}  # "none" has no node

    def with_repeats(self, count: int) -> "Layout":
        return replace(self, axes=self.axes | {"repeat": tuple(range(count))})

    def _axes_of(self, roles: Iterable[str]) -> list[str]:
        listed: list[str] = []
        for role in roles:
            if role in self.axes:
                listed.append(role)
            listed += sorted(
                {dim for key, node in self.nodes.items() if role_of(key) == role for dim in node.swept}
            )
        return list(dict.fromkeys(listed))


def role_of(key: str) -> str:
    return key.partition(".")[0]


def label_of(key: str) -> str:
    return key.partition(".")[2]


def to_record(layout: Layout) -> dict[str, Any]:
    """As a store holds it: ready for JSON, and free of credentials."""
    nodes = {
        key: replace(node, fixed=recorded(node.fixed), source=recorded(node.source))
        for key, node in layout.nodes.items()
    }
    record = asdict(replace(layout, axes={}, nodes=nodes))
    for variable in record["outputs"]["variables"].values():
        if isinstance(variable["fill"], float) and math.isnan(variable["fill"]):
            del variable["fill"]  # NaN, which JSON lacks
    axes = {dim: recorded(values) for dim, values in layout.axes.items() if dim != "repeat"}
    return record | {"axes": axes, "repeats": layout.n_repeats}


def from_record(record: Mapping[str, Any]) -> Layout:
    content = _with_tuples(record)
    repeats, outputs = content.pop("repeats"), content["outputs"]
    variables = {name: _variable(each) for name, each in outputs["variables"].items()}
    content |= {
        "axes": {dim: ordered(values) for dim, values in content["axes"].items()},
        "nodes": {key: Node(**_with_tuples(node)) for key, node in content["nodes"].items()},
        "roles": Roles(**_with_tuples(content["roles"])),
        "outputs": Outputs(variables, outputs["sizes"], _with_tuples(outputs["labels"])),
        "measures": {name: MeasureVersion(**each) for name, each in content["measures"].items()},
        "coordinates": {name: Coordinate(**each) for name, each in content["coordinates"].items()},
    }
    return Layout(**content).with_repeats(repeats)


def _variable(record: Mapping[str, Any]) -> Variable:
    fields = _with_tuples(record)
    if fields["preview"]:
        fields["preview"] = Preview(**_with_tuples(fields["preview"]))
    return Variable(**fields)


def _with_tuples(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
