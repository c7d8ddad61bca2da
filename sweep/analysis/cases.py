"""Results as rows, one for each case.

A *case* is one kind of data under one contamination: a value of every sample axis but ``epsilon`` and
``repeat``, and of ``n_clusters``.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.blocks import broadcast
from sweep.analysis.cubes import Methods, applies_along, describe, sample_axes


def case_values(methods: Methods) -> dict[str, list[Any]]:
    """The values of each axis that tells cases apart, in the store's order."""
    cases: dict[str, list[Any]] = {}
    for cube in methods.values():
        for axis in sample_axes(cube):
            cases[axis] = list(dict.fromkeys([*cases.get(axis, []), *cube[axis].values.tolist()]))
    return {axis: values for axis, values in cases.items() if axis not in ("epsilon", "repeat")}


def own_row(tuned: xr.Dataset, label: str, cube: xr.Dataset) -> xr.Dataset:
    """One algorithm's part of a result of ``tune``, in the cases that its cube has."""
    own = {dim: cube[dim].values for dim in tuned["mean"].dims if dim in cube.dims}
    return tuned.sel(algorithm=label, drop=True).sel(own)


def as_rows(methods: Methods, label: str, columns: Mapping[str, xr.DataArray]) -> pd.DataFrame:
    """One algorithm's ``columns``, a row for each distinct case, blank on the axes that the case ignores.

    The first column must have all the dimensions.
    """
    first = next(iter(columns.values()))
    axes = list(map(str, first.dims))

    def flat(values: xr.Variable) -> Any:
        return broadcast(values, first.sizes).ravel()

    labels = {}
    for axis in axes:
        # A method that is not told the number of clusters takes part at each, as the others define them.
        cube = next(cube for cube in (methods[label], *methods.values()) if axis in cube.dims)
        matters = applies_along(cube, axis)
        matters = matters.any([dim for dim in matters.dims if dim not in axes])
        own = xr.DataArray(matters, {dim: cube[dim].values for dim in matters.dims})
        own = own.reindex({dim: first[dim].values for dim in own.dims}, fill_value=False)
        labels[axis] = pd.Series(flat(first[axis].variable)).where(flat(own.variable))
    rows = pd.DataFrame(labels | {name: flat(values.variable) for name, values in columns.items()})
    distinct = rows.drop_duplicates(axes) if axes else rows
    return distinct.assign(algorithm=label)


def in_store_order(column: pd.Series, cases: Mapping[str, list[Any]]) -> pd.Series:
    """A sort key, since an axis of numbers and text would sort as text. A blank comes first."""
    if column.name not in cases:
        return column
    return column.map({value: index for index, value in enumerate(cases[column.name])}).fillna(-np.inf)


def case_title(case: Mapping[str, Any]) -> str:
    """``iris, contamination=point, distance=10``, without the axes that are blank."""
    stated = {axis: value for axis, value in case.items() if not pd.isna(value)}
    return ", ".join(filter(None, [str(stated.pop("dataset", "")), describe(stated)]))
