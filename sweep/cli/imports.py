"""Imports that a command can do without."""

import sys


def skip_dask_arrays() -> None:
    """Have xarray find that there are no Dask arrays, as there are none in a command.

    xarray imports ``dask.array``, and much of SciPy with it, to learn that one type. That takes as long as
    the import of xarray itself. It asks only once, so the module is hidden for just that moment.
    """
    import xarray as xr

    if "dask.array" in sys.modules:
        return
    sys.modules["dask.array"] = None  # type: ignore[assignment]
    try:
        xr.Variable("x", [0])
    finally:
        del sys.modules["dask.array"]
