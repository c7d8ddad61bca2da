"""What a store holds of a user's table: its rows, and each fit's labels on them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from algorithms.core.fit import Floats, Labels
from sweep.analysis.cubes import Methods
from sweep.experiment.data.scaling import Scaling
from sweep.experiment.measures.preview import PADDING

FRAME = "<DataFrame>"  # in place of a path


@dataclass(frozen=True, eq=False)
class StoredRows:
    """The rows that the study used, (n, n_features) in the table's units, and their (n,) row numbers."""

    values: Floats
    numbers: Labels
    columns: tuple[str, ...]
    scaling: Scaling

    @property
    def X(self) -> Floats:
        return self.scaling.apply(self.values)


def tables_in(methods: Methods) -> dict[str, dict[str, Any]]:
    """The datasets that are a file or a frame, with the facts that the cubes record of each."""
    return {
        dataset: facts
        for cube in methods.values()
        if "row_value" in cube and "dataset" in cube.dims
        for dataset, facts in json.loads(cube.attrs.get("tables", "{}")).items()
        if dataset in cube["dataset"].values
    }


def stored_rows(methods: Methods, case: Mapping[str, Any]) -> StoredRows | None:
    """None if the dataset is no table, or none of its fits has finished."""
    if case["dataset"] not in tables_in(methods):
        return None
    for cube in methods.values():
        if "row_value" not in cube or case["dataset"] not in cube["dataset"].values:
            continue
        columns = tuple(json.loads(cube.attrs["features"])[case["dataset"]])
        numbers = _at(cube["row_number"], case)
        origin, unit = (_at(cube[name], case)[: len(columns)] for name in ("scale_origin", "scale_unit"))
        if (is_row := numbers != PADDING).any() and not np.isnan(unit).any():
            values = _at(cube["row_value"], case)[is_row, : len(columns)]
            return StoredRows(values, numbers[is_row], columns, Scaling(origin, unit))
    return None


def stored_labels(cube: xr.Dataset, coords: Mapping[str, Any]) -> Labels | None:
    """The labels of the table's rows in repeat 0 at the least ε, or None if that fit is not done."""
    if "row_label" not in cube:
        return None
    labels = _at(cube["row_label"], coords).astype(np.int64)
    return labels[labels != PADDING] if (labels != PADDING).any() else None


def _at(array: xr.DataArray, coords: Mapping[str, Any]) -> Any:
    """On an axis that ``coords`` leaves open, the first value: for ε, the least."""
    array = array.sel({dim: value for dim, value in coords.items() if dim in array.dims})
    return array.isel({dim: 0 for dim in array.dims if dim not in ("table_row", "feature")}).values
