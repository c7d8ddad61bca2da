"""Estimates over repeats, which are the last axis of every array here."""

import numpy as np
import xarray as xr

from sweep.analysis.blocks import Array
from sweep.errors import SweepError
from sweep.status import DONE, FAILED, PENDING


def summarise(values: Array, status: Array, level: float, extra: Array | float = 0) -> dict[str, Array]:
    """Mean, median, standard error and Student's interval of the done repeats, and the counts."""
    values = np.where(status == DONE, values, np.nan)
    mean, se, margin = mean_with_error(values, level, extra)
    interval = {"se": se, "low": mean - margin, "high": mean + margin}
    return {"mean": mean, "median": median(values), **interval, **counts(status)}


def counts(status: Array, axes: int = 1) -> dict[str, Array]:
    """How many cells along the last ``axes`` axes are in each state."""
    codes = {"n_done": DONE, "n_failed": FAILED, "n_pending": PENDING}
    return {name: (status == code).sum(tuple(range(-axes, 0)), np.int32) for name, code in codes.items()}


def mean_of_known(values: Array) -> Array:
    """The mean without the NaNs; NaN, and no warning, if nothing else is left."""
    known = ~np.isnan(values)
    return np.asarray(np.where(known, values, 0).sum(-1) / known.sum(-1))


def mean_with_error(values: Array, level: float, extra: Array | float = 0) -> tuple[Array, Array, Array]:
    """The mean, its standard error and the half-width of its interval, ignoring NaNs.

    ``extra`` is variance of the mean that the spread of the values does not show.
    """
    from scipy.special import stdtrit

    n = (~np.isnan(values)).sum(-1)
    mean = mean_of_known(values)
    variance = mean_of_known((values - mean[..., None]) ** 2) / (n - 1) + extra
    se = np.where(np.isinf(mean), np.nan, np.sqrt(variance))
    sizes, which = np.unique(n, return_inverse=True)
    return mean, se, se * stdtrit(sizes - 1, (1 + checked_level(level)) / 2)[which]


def median(values: Array) -> Array:
    """The median without the NaNs. It allows infinities, and is many times faster than ``np.nanmedian``."""
    n = (~np.isnan(values)).sum(-1, keepdims=True)
    middle = np.concatenate([np.maximum(n - 1, 0) // 2, n // 2], axis=-1)
    return np.asarray(np.take_along_axis(np.sort(values), middle, -1).mean(-1))


def sign_test_count(n: int, level: float) -> int:
    """How many of ``n`` repeats must agree to place their median; ``n + 1`` if even all are too few."""
    from scipy.special import bdtr

    return n + 1 - int((bdtr(np.arange(n), n, 0.5) <= (1 - checked_level(level)) / 2).sum())


def failed_as(worst: float, values: Array, status: Array) -> Array:
    """``values`` with ``worst`` for each failed fit and NaN for each pending one."""
    return np.where(status == DONE, values, np.where(status == FAILED, worst, np.nan))


def joint_status(status: Array, axis: int | tuple[int, ...]) -> Array:
    """The status of a result that needs all the fits along ``axis``."""
    return np.where((status == FAILED).any(axis), np.int8(FAILED), status.min(axis))


def checked_level(level: float) -> float:
    if not 0 < level < 1:
        raise SweepError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return level


def named(result: xr.Dataset, quantity: str, level: float) -> xr.Dataset:
    """Give a summary's variables the long names that label xarray's own plots."""
    names = {
        "mean": f"mean {quantity}",
        "median": f"median {quantity}",
        "se": f"standard error of the mean {quantity}",
        "low": f"lower end of the {level * 100:g}% interval",
        "high": f"upper end of the {level * 100:g}% interval",
    }
    for name in names.keys() & result.data_vars.keys():
        result[name].attrs["long_name"] = names[name]
    return result.assign_attrs(quantity=quantity, level=level)
