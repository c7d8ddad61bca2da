"""Which true clusters a method loses to contamination."""

import warnings
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.blocks import Array, reduce_blocks
from sweep.analysis.cubes import Cubes, for_each, values_of, variable_of
from sweep.analysis.statistics import counts, failed_as, mean_of_known
from sweep.experiment.criterion import LEAST_JACCARD
from sweep.status import DONE


def dissolution(cubes: Cubes) -> Any:
    """Hennig's dissolution: a cluster found on clean data dissolves when its best Jaccard match is at most ½.

    Parameters
    ----------
    cubes
        The tree from ``sweep.load``, one cube, a slice of one, or a dict of them. Keep ε = 0 in a slice: it
        shows which clusters the method finds on clean data.

    Returns
    -------
    Dataset for a cube, DataTree for several
        Along ``cluster``: the mean ``jaccard``, and the shares of finished repeats in which the cluster
        ``dissolved`` or was already ``missed`` on clean data. ``any_dissolved`` is the share in which some
        cluster dissolved. A failed fit matches no cluster.

    Examples
    --------
    >>> sweep.dissolution(cubes["kmeans"]).any_dissolved.sel(epsilon=0.2)  # doctest: +SKIP
    """
    return for_each(cubes, dissolution_of)


def dissolution_of(cube: xr.Dataset) -> xr.Dataset:
    arrays = [variable_of(cube, "jaccard"), variable_of(cube, "status")]
    if 0 not in values_of(cube, "epsilon"):
        if set(values_of(cube, "truth")) != {"clean fit"}:
            message = "Without epsilon = 0, a cluster that the method never finds counts as dissolved."
            warnings.warn(message, stacklevel=4)
        clean = [xr.DataArray(1.0), xr.DataArray(DONE)]
    else:
        at_zero = cube.sel(epsilon=0, drop=True) if "epsilon" in cube.dims else cube
        clean = [at_zero["jaccard"], at_zero["status"]]
    return reduce_blocks(dissolved_shares, [*arrays, *clean], ["cluster", "repeat"])


def dissolved_shares(jaccard: Array, status: Array, clean: Array, clean_status: Array) -> dict[str, Array]:
    """The last axes of each array are cluster and repeat."""
    padding = ((status == DONE) & np.isnan(jaccard)).any(-1, keepdims=True) & np.isnan(jaccard)
    jaccard = np.where(padding, np.nan, failed_as(0, jaccard, status))
    clean = failed_as(0, clean, clean_status)
    unknown = np.isnan(jaccard) | np.isnan(clean)
    dissolved = np.where(unknown, np.nan, (clean > LEAST_JACCARD) & (jaccard <= LEAST_JACCARD))
    return {
        "jaccard": mean_of_known(jaccard),
        "dissolved": mean_of_known(dissolved),
        "missed": mean_of_known(np.where(unknown, np.nan, clean <= LEAST_JACCARD)),
        "any_dissolved": mean_of_known(np.fmax.reduce(dissolved, axis=-2)),
        **counts(status, axes=2),
    }
