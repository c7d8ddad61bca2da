"""Opening stores, of every released format."""

from typing import TYPE_CHECKING

from sweep.engine.store.contents import Store
from sweep.engine.store.folders import Location, open_folder
from sweep.experiment import format1

if TYPE_CHECKING:
    import xarray as xr


def open_store(location: Location) -> Store:
    return Store(open_folder(location), format1.upgrade)


def load(store: Location) -> "xr.DataTree":
    """The cubes of a store. Values are read when they are used, also while a run fills the store.

    Parameters
    ----------
    store : path or URL

    Returns
    -------
    xarray.DataTree
        With a child for each algorithm.

    Examples
    --------
    >>> sweep.load("runs/quickstart.zarr")["kmeans"].bias.mean("repeat")  # doctest: +SKIP
    """
    from sweep.engine.store.reading import open_cubes  # xarray is slow to import

    return open_cubes(open_store(store))
