"""A study: the layouts and functions of a config. It is all that a worker needs to compute any cell."""

import hashlib
import json
import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Protocol

import numpy as np

from sweep.engine.config.functions import Function
from sweep.engine.config.packing import pack
from sweep.engine.config.values import Value
from sweep.engine.grid.layout import Layout
from sweep.engine.grid.outputs import Outputs
from sweep.engine.grid.placement import Ints
from sweep.errors import SweepError

Coordinates = Mapping[str, Value]
Row = dict[str, Any]  # a cell's outputs, by name

MOST_CELLS = 200_000_000
MOST_PER_SIDE = 10_000_000  # samples, or settings of one algorithm


class Timer(Protocol):
    def now(self) -> float:
        """Seconds, without those spent compiling."""

    def restart(self) -> float:
        """Give the cell its whole time limit again, and return ``now()``."""

    def begin_metric(self) -> None:
        """Say that a crash or a hang from here on must not fail the cell. Raises on the attempt after one."""


class Trials(Protocol):
    """What an experiment gives the engine. Each worker process makes one, as ``Trials(study, timer)``."""

    def run(self, sample: int, column: int, row: Row) -> Outputs | None:
        """Put a cell's outputs and its ``seconds`` into ``row``, or raise.

        Returns the declaration of any outputs that the layout lacks, as the same object for like cells.
        An exception under ``row["metric_error"]`` is listed, and the cell stays done.
        """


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
    trials: Callable[["Study", Timer], Trials]
    time_limit: float | None = None
    largest_fit: Footprint = Footprint()
    noun: str = "fit"  # what messages call one call of a cube's function
    precise: tuple[str, ...] = ()  # the variables that target_se is about; by default all numbers
    calls: tuple[int, ...] = ()  # expected in a cell of each sample, leaving out repeats; by default one
    options: dict[str, Any] = field(default_factory=dict)  # for its trials
    notices: tuple[str, ...] = ()  # for the user, before a run

    @cached_property
    def first_columns(self) -> list[int]:
        return list(accumulate((layout.n_settings for layout in self.layouts), initial=0))

    @property
    def width(self) -> int:
        return self.first_columns[-1]

    def first_column_of(self, algorithm: str) -> int:
        return self.first_columns[[layout.algorithm for layout in self.layouts].index(algorithm)]

    def cube_of(self, column: int) -> tuple[Layout, int]:
        """The layout that a column belongs to, and the position among its settings."""
        which = bisect_right(self.first_columns, column) - 1
        return self.layouts[which], column - self.first_columns[which]

    def setting(self, column: int) -> tuple[Layout, dict[str, Value]]:
        layout, position = self.cube_of(column)
        return layout, layout.values_at(layout.setting_axes, position)

    def locate(self, cell: int) -> tuple[Layout, dict[str, Value]]:
        sample, column = divmod(cell, self.width)
        layout, setting = self.setting(column)
        return layout, layout.values_at(layout.sample_axes, sample) | setting

    def count_calls(self, samples: Ints, n_cells: Ints | int = 1) -> int:
        """How many calls to expect from ``n_cells`` cells of each of these samples."""
        each = np.array(self.calls)[samples // self.layouts[0].n_repeats] if self.calls else 1
        return int(np.broadcast_to(each * np.asarray(n_cells), samples.shape).sum())

    def with_repeats(self, count: int) -> "Study":
        return replace(self, layouts=tuple(layout.with_repeats(count) for layout in self.layouts))

    def seed(self, *names: object) -> int:
        """A seed that follows from the config's and from ``names``, and from nothing else."""
        key = json.dumps([self.layouts[0].seed, *names])
        return int.from_bytes(hashlib.sha256(key.encode()).digest()[:16])

    def given(self, layout: Layout, key: str, at: Coordinates) -> dict[str, Any]:
        """The values that the config gives one function in one cell."""
        node = layout.nodes[key]
        return node.fixed | {name: at[name] for name in node.swept}

    @cached_property
    def packed(self) -> bytes:
        """For ``unpack`` in another process."""
        modules = {name: each for f in self.functions.values() for name, each in f.modules.items()}
        try:
            return pack(replace(self), modules)
        except SweepError:
            for key, function in self.functions.items():  # to name the one at fault
                pack(function, {}, key)
            raise


def refuse_too_many(layouts: Sequence[Layout]) -> None:
    cells = sum(math.prod(layout.shape(layout.dims)) for layout in layouts)
    if cells > MOST_CELLS:
        raise SweepError(
            f"The grid has {cells:,} cells, and the limit is {MOST_CELLS:,}. Split it into several stores."
        )
    for layout in layouts:
        sides = {"samples": layout.n_samples, f"settings of {layout.algorithm}": layout.n_settings}
        for what, count in sides.items():
            if count > MOST_PER_SIDE:
                raise SweepError(f"The grid has {count:,} {what}, and the limit is {MOST_PER_SIDE:,}.")
