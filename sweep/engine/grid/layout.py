"""A cube's layout: its axes, and which function gets which value in each cell.

The functions of a cell form two small trees. ``sample`` takes a dataset and, when ε > 0, ``outliers`` takes a
contamination model. The algorithm takes its kernel, fuzzifier or loss. A cell depends only on the axes that
the functions in its own trees sweep.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from sweep.engine.config.fingerprints import recorded
from sweep.engine.config.values import Value, ordered, text

SAMPLE, OUTLIERS = "sample", "outliers"
SAMPLE_ROLES = (SAMPLE, OUTLIERS, "dataset", "contamination")


@dataclass(frozen=True)
class Node:
    """One function, and where each of its parameters comes from."""

    fingerprint: str = ""
    source: dict[str, Any] = field(default_factory=dict)
    swept: tuple[str, ...] = ()
    fixed: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)  # of those that the config leaves alone
    takes: tuple[str, ...] = ()  # parameters whose values are the labels of other nodes

    @cached_property
    def in_force(self) -> dict[str, Any]:
        """The recorded value of each parameter that is not swept."""
        return self.defaults | {name: recorded(value, name) for name, value in self.fixed.items()}


@dataclass(frozen=True)
class Layout:
    algorithm: str
    kind: str  # "clustering" or "regression"
    seed: int
    axes: dict[str, tuple[Value, ...]]
    nodes: dict[str, Node]  # by "role.label"
    sizes: dict[str, int] = field(default_factory=dict)  # of cluster, feature, term and point
    extras: tuple[str, ...] = ()  # variables that only some cubes have
    datasets: dict[str, dict[str, Any]] = field(default_factory=dict)  # truth and feature names, by label

    @cached_property
    def root(self) -> str:
        return f"algorithm.{self.algorithm}"

    @cached_property
    def sample_axes(self) -> tuple[str, ...]:
        inner = ("epsilon", "repeat")
        return (*(dim for dim in self._axes_of("dataset", "contamination") if dim not in inner), *inner)

    @cached_property
    def setting_axes(self) -> tuple[str, ...]:
        """Kernels vary slowest, so that fits which share a Gram matrix are neighbours."""
        swept = self._axes_of("kernel", "fuzzifier", "loss", "algorithm")
        return tuple(dim for dim in swept if dim not in self.sample_axes)

    @property
    def dims(self) -> tuple[str, ...]:
        return (*self.sample_axes, *self.setting_axes)

    @cached_property
    def sample_axes_read(self) -> tuple[str, ...]:
        """The axes of the data that the method takes too, as when it is told the true ε."""
        methods = [node for key, node in self.nodes.items() if role_of(key) not in SAMPLE_ROLES]
        return tuple(dim for dim in self.sample_axes if any(dim in node.swept for node in methods))

    @cached_property
    def metrics(self) -> list[str]:
        return sorted(label_of(key) for key in self.nodes if role_of(key) == "metric")

    def shape(self, dims: Iterable[str]) -> tuple[int, ...]:
        return tuple(len(self.axes[dim]) for dim in dims)

    @cached_property
    def n_samples(self) -> int:
        return math.prod(self.shape(self.sample_axes))

    @cached_property
    def n_settings(self) -> int:
        return math.prod(self.shape(self.setting_axes))

    def coordinates(self, dims: tuple[str, ...], position: int) -> dict[str, Value]:
        """The values at a flat position along ``dims``."""
        values = []
        for dim in reversed(dims):
            position, index = divmod(position, len(self.axes[dim]))
            values.append(self.axes[dim][index])
        return dict(zip(dims, reversed(values), strict=True))

    def labels(self, node: Node, role: str) -> dict[str, int | None]:
        """The nodes that ``node`` takes as ``role``, each with its place on that axis if it is swept."""
        if role not in node.swept:
            keys: dict[str, int | None] = {f"{role}.{text(node.in_force[role])}": None}
        else:
            keys = {f"{role}.{text(label)}": index for index, label in enumerate(self.axes[role])}
        return {key: index for key, index in keys.items() if key in self.nodes}  # "none" has no node

    def with_repeats(self, count: int) -> "Layout":
        return replace(self, axes=self.axes | {"repeat": tuple(range(count))})

    def _axes_of(self, *roles: str) -> list[str]:
        listed: list[str] = []
        for role in roles:
            swept = {dim for key, node in self.nodes.items() if role_of(key) == role for dim in node.swept}
            listed += [role] * (role in self.axes) + sorted(swept)
        return list(dict.fromkeys(listed))


def role_of(key: str) -> str:
    return key.partition(".")[0]


def label_of(key: str) -> str:
    return key.partition(".")[2]


def to_record(layout: Layout) -> dict[str, Any]:
    """As a store holds it: ready for JSON, and free of credentials."""
    nodes = {
        key: asdict(replace(node, fixed=recorded(node.fixed), source=recorded(node.source)))
        for key, node in layout.nodes.items()
    }
    content = asdict(replace(layout, axes={}, nodes={})) | {"nodes": nodes}
    axes = {dim: recorded(values) for dim, values in layout.axes.items() if dim != "repeat"}
    return content | {"axes": axes, "repeats": len(layout.axes["repeat"])}


def from_record(record: Mapping[str, Any]) -> Layout:
    content = dict(record)
    repeats = content.pop("repeats")
    content["axes"] = {dim: ordered(values) for dim, values in content["axes"].items()}
    content["nodes"] = {key: Node(**_with_tuples(node)) for key, node in content["nodes"].items()}
    return Layout(**_with_tuples(content)).with_repeats(repeats)


def _with_tuples(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
