"""A lazy xarray variable from any function that reads a part of an array."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.core import indexing

from sweep.engine.grid.placement import Ints

# Takes distinct, ascending positions along each dimension, and gives the values at all their combinations.
PartReader = Callable[[list[Ints]], NDArray[Any]]


def lazy_like(variable: xr.Variable, read: PartReader) -> Any:
    """Data for ``variable``, wrapped as xarray's guide to backends says."""
    lazy: Any = indexing.LazilyIndexedArray(_Parts(variable.shape, variable.dtype, read))
    return indexing.CopyOnWriteArray(lazy)


@dataclass(frozen=True)
class _Parts(xr.backends.BackendArray):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: PartReader

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._outer
        )

    def _outer(self, key: tuple[Any, ...]) -> NDArray[Any]:
        """``key`` has a position, a slice or ascending positions for each dimension."""
        wanted = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        shape = [positions.size for positions in wanted if positions.ndim]
        if 0 in shape:
            return np.empty(shape, self.dtype)
        distinct = [
            np.unique(positions) if isinstance(part, np.ndarray) else positions.ravel()
            for part, positions in zip(key, wanted, strict=True)
        ]
        values = self.read(distinct)
        for axis, positions in enumerate(wanted):
            if positions.size > distinct[axis].size:
                values = values.take(distinct[axis].searchsorted(positions), axis)
        return values.reshape(shape)
