"""What a cube holds for each cell: named numbers and arrays."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.engine.config.values import Value, ordered, text
from sweep.errors import SweepError
from sweep.status import PENDING

Columns = dict[str, NDArray[Any]]  # by variable, with one row for each cell

NOT_MEASURED = -1  # the metric_error of a done cell whose new measures are still to be filled in


@dataclass(frozen=True)
class Preview:
    """Marks a variable that is kept for repeat 0 alone, and only while its group stays small."""

    group: str  # variables of one group are kept or left out together
    along: tuple[str, ...] = ("samples",)  # names of axes; "samples" and "settings" stand for all of a side
    most_bytes: int = 32 * 2**20


@dataclass(frozen=True)
class Variable:
    long_name: str
    dtype: str = "<f8"
    dims: tuple[str, ...] = ()  # beyond the cell's own
    fill: Any = field(default=math.nan, compare=False)  # the value of a cell without a result
    maximise: bool = False  # whether more is better
    measure: str = ""  # the measure that makes it, if it can be filled in later
    preview: Preview | None = None


BOOKKEEPING = {
    "status": Variable("status (0 pending, 1 done, 2 failed)", "i1", fill=PENDING),
    "error": Variable("key of the error", "<i4", fill=0),
    "seconds": Variable("seconds to fit", "<f4"),
}
METRIC_ERROR = {"metric_error": Variable("key of a metric's error (-1 not measured yet)", "<i4", fill=0)}


@dataclass(frozen=True)
class Outputs:
    """Variables, and the dimensions that they have beyond the cell's own."""

    variables: dict[str, Variable] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    labels: dict[str, tuple[Value, ...]] = field(default_factory=dict)  # of dimensions that have coordinates

    def row_shape(self, name: str) -> tuple[int, ...]:
        return tuple(self.sizes.get(dim, 1) for dim in self.variables[name].dims)

    def extent(self, dim: str) -> tuple[int | None, tuple[Value, ...] | None]:
        """A dimension's length and coordinates."""
        return self.sizes.get(dim), self.labels.get(dim)

    def row_bytes(self, names: Iterable[str]) -> int:
        return sum(np.dtype(self.variables[n].dtype).itemsize * math.prod(self.row_shape(n)) for n in names)

    def blank(self, names: Iterable[str], n_rows: int) -> Columns:
        variables = {name: self.variables[name] for name in names}
        return {
            name: np.full((n_rows, *self.row_shape(name)), v.fill, v.dtype) for name, v in variables.items()
        }

    def holds(self, other: "Outputs") -> bool:
        """Whether there is a place here for every value of ``other``."""
        return self.merged(other) == self

    def merged(self, other: "Outputs") -> "Outputs":
        """With room for both: a dimension takes the greater length, or the labels of both."""
        for name in self.variables.keys() & other.variables.keys():
            ours, theirs = self.variables[name], other.variables[name]
            if ours.dims != theirs.dims:
                raise SweepError(
                    f"{name!r} has the dimensions {ours.dims} in some cells and {theirs.dims} in others. "
                    "Return the same in all. Where there is no result, leave it out or raise an exception."
                )
        sizes = {dim: max(size, self.sizes.get(dim, 0)) for dim, size in (self.sizes | other.sizes).items()}
        labels = self.labels | other.labels
        for dim in labels.keys() & self.sizes.keys() & other.sizes.keys():
            if dim not in self.labels or dim not in other.labels:
                raise SweepError(f"The dimension {dim!r} has coordinates in some cells and none in others.")
            if self.labels[dim] != other.labels[dim]:
                labels[dim] = ordered([*self.labels[dim], *other.labels[dim]])
                sizes[dim] = len(labels[dim])
        return Outputs(self.variables | other.variables, sizes, labels)

    def put(
        self, name: str, column: NDArray[Any], rows: Any, values: NDArray[Any], source: "Outputs"
    ) -> None:
        """Write ``values``, which are laid out as ``source`` says, into rows of a column of these outputs."""
        dims = self.variables[name].dims
        if all(self.labels.get(dim) == source.labels.get(dim) for dim in dims):
            column[(rows, *map(slice, values.shape[1:]))] = values
            return
        places = [self._places(dim, source, size) for dim, size in zip(dims, values.shape[1:], strict=True)]
        column[np.ix_(rows, *places)] = values

    def _places(self, dim: str, source: "Outputs", size: int) -> list[int]:
        if dim not in source.labels:
            return list(range(size))
        known = {text(label): place for place, label in enumerate(self.labels[dim])}
        return [known[text(label)] for label in source.labels[dim]]
