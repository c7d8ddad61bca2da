"""What a cube holds for each cell, and for each sample."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.engine.grid.layout import Layout
from sweep.status import PENDING

Columns = dict[str, NDArray[Any]]  # by variable, with one row for each cell

PREVIEW_POINTS = 600
MONOMIALS = ("xx", "xy", "yy", "x", "y", "1")


@dataclass(frozen=True)
class Variable:
    long_name: str
    dtype: str = "<f8"
    dims: tuple[str, ...] = ()  # beyond the cell's own
    fill: Any = math.nan


_EVERY_FIT = {
    "status": Variable("status (0 pending, 1 done, 2 failed)", "i1", fill=PENDING),
    "bias": Variable("bias"),
    "bias_limit": Variable("default breakdown tolerance"),
    "objective": Variable("objective"),
    "n_iter": Variable("iterations", "<i4", fill=0),
    "converged": Variable("converged", "?", fill=False),
    "seconds": Variable("seconds to fit", "<f4"),
    "n_clean": Variable("clean points", "<i4", fill=0),
    "n_outliers": Variable("outliers", "<i4", fill=0),
    "error": Variable("key of the error", "<i4", fill=0),
}
_BY_KIND = {
    "clustering": {
        "centers": Variable("estimated centres", dims=("cluster", "feature")),
        "true_centers": Variable("true centres", dims=("cluster", "feature")),
        "n_found": Variable("centres found", "<i4", fill=0),
        "ari": Variable("adjusted Rand index"),
        "jaccard": Variable("best Jaccard match", dims=("cluster",)),
    },
    "regression": {
        "coef": Variable("estimated coefficients", dims=("term",)),
        "true_coef": Variable("true coefficients", dims=("term",)),
    },
}
_EXTRAS = {
    "conics": Variable("coefficients of the fitted shapes", dims=("cluster", "monomial")),
    "centers_from_labels": Variable("centres are the means of the labels", "?", fill=False),
}
PREVIEW = {
    "sample": Variable("contaminated sample, repeat 0", "<f4", ("point", "feature")),
    "sample_label": Variable("true cluster (-1 outlier, -2 padding)", "<i4", ("point",), fill=-2),
}

# No axis or metric can have these names.
RESERVED = {
    *(name for group in (_EVERY_FIT, *_BY_KIND.values(), _EXTRAS, PREVIEW) for name in group),
    *("algorithm", "cluster", "feature", "monomial", "point", "term", "truth"),
    # Analyses put these beside a cube's axes.
    *("mean", "median", "se", "low", "high", "n_done", "n_failed", "n_pending"),
    *("slope", "verdict", "censored", "setting", "edge", "place", "choice"),
    *("score", "tied", "behind", "provisional"),
}


def cell_variables(layout: Layout) -> dict[str, Variable]:
    extras = {name: _EXTRAS[name] for name in layout.extras}
    return _EVERY_FIT | _BY_KIND[layout.kind] | extras | {name: Variable(name) for name in layout.metrics}


def has_previews(layout: Layout) -> bool:
    count = layout.n_samples // len(layout.axes["repeat"])
    return count <= 2000 and count * row_bytes(PREVIEW, layout) <= 32 * 2**20


def row_shape(variable: Variable, layout: Layout) -> tuple[int, ...]:
    return tuple(layout.sizes[dim] for dim in variable.dims)


def row_bytes(variables: dict[str, Variable], layout: Layout) -> int:
    return sum(np.dtype(v.dtype).itemsize * math.prod(row_shape(v, layout)) for v in variables.values())


def blank(variables: dict[str, Variable], layout: Layout, n_rows: int) -> Columns:
    return {name: np.full((n_rows, *row_shape(v, layout)), v.fill, v.dtype) for name, v in variables.items()}


def put(column: NDArray[Any], rows: Any, values: NDArray[Any]) -> None:
    """Write one row, or an array of rows, into a column whose own rows may be larger."""
    column[(rows, *map(slice, values.shape[values.ndim - column.ndim + 1 :]))] = values
