"""A study: the layouts and functions of a config. It is all that a worker needs to compute any cell."""

import hashlib
import json
import random
from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np

from sweep import catalog
from sweep.engine.config.functions import Function
from sweep.engine.config.values import Value, text
from sweep.engine.grid.layout import OUTLIERS, Layout
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.sample import Sample, contaminate, prepare

Coordinates = Mapping[str, Value]


@dataclass(frozen=True, order=True)
class Footprint:
    """The memory that a fit declares, and what a user can do about it."""

    peak_bytes: float = 0.0
    fit: str = ""
    advice: str = ""


@dataclass(frozen=True)
class Study:
    """All cubes have the same samples. With their settings side by side, a cell's number is
    ``sample * width + column``, so that the fits of one sample are neighbours.
    """

    layouts: tuple[Layout, ...]
    functions: dict[str, Function]
    time_limit: float | None = None
    largest_fit: Footprint = Footprint()

    @cached_property
    def first_columns(self) -> list[int]:
        return list(accumulate((layout.n_settings for layout in self.layouts), initial=0))

    @property
    def width(self) -> int:
        return self.first_columns[-1]

    def setting(self, column: int) -> tuple[Layout, dict[str, Value]]:
        which = bisect_right(self.first_columns, column) - 1
        layout = self.layouts[which]
        return layout, layout.coordinates(layout.setting_axes, column - self.first_columns[which])

    def locate(self, cell: int) -> tuple[Layout, dict[str, Value]]:
        sample, column = divmod(cell, self.width)
        layout, setting = self.setting(column)
        return layout, layout.coordinates(layout.sample_axes, sample) | setting

    def with_repeats(self, count: int) -> "Study":
        return replace(self, layouts=tuple(layout.with_repeats(count) for layout in self.layouts))

    def seed(self, stream: str, at: Coordinates) -> int:
        """No parameter enters a seed, so comparisons are paired, and a new axis changes nothing."""
        key = json.dumps([self.layouts[0].seed, text(at["dataset"]), at["repeat"], stream])
        return int.from_bytes(hashlib.sha256(key.encode()).digest()[:16])

    def arguments(self, layout: Layout, key: str, at: Coordinates) -> dict[str, Any]:
        """The keyword arguments of one function in one cell, with its components built."""
        node, function = layout.nodes[key], self.functions[key]
        given = node.fixed | {name: at[name] for name in node.swept}
        arguments = function.arguments(given)
        for role in node.takes:
            child = f"{role}.{text(given.get(role, node.defaults.get(role)))}"
            if child in layout.nodes:
                component = self._bound(layout, child, at)
                is_factory = self.functions[child].is_factory
                arguments[role] = catalog.as_component(role, component() if is_factory else component)
        return arguments

    def raw_dataset(self, at: Coordinates) -> tuple[object, Any]:
        """What the dataset's function returns, and how to scale it."""
        key = f"dataset.{text(at['dataset'])}"
        function, arguments = self.functions[key], self.arguments(self.layouts[0], key, at)
        scale = "none" if function.scales_itself else arguments.pop("scale", "none")
        return call_seeded(function, self.seed("clean", at), (), arguments), scale

    def dataset(self, at: Coordinates) -> Dataset:
        return prepare(*self.raw_dataset(at))

    def sample(self, clean: Dataset, at: Coordinates) -> Sample:
        layout = self.layouts[0]
        key = f"contamination.{text((layout.nodes[OUTLIERS].defaults | dict(at))['contamination'])}"

        def draw(table: object, n_outliers: int) -> object:
            arguments = self.arguments(layout, key, at)
            return call_seeded(self.functions[key], self.seed("outliers", at), (table, n_outliers), arguments)

        return contaminate(clean, float(at["epsilon"]), draw)

    def _bound(self, layout: Layout, key: str, at: Coordinates) -> Callable[..., Any]:
        return partial(self.functions[key].call, **self.arguments(layout, key, at))


def call_seeded(function: Function, seed: int, positional: tuple[Any, ...], arguments: dict[str, Any]) -> Any:
    if not function.built_in:  # a user's function may draw from a global generator
        np.random.seed(seed % 2**32)
        random.seed(seed)
    if function.takes_rng:
        return function.call(*positional, rng=np.random.default_rng(seed), **arguments)
    return function.call(*positional, **arguments)
