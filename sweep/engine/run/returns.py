"""Checks on what an algorithm returns, which may be a user's."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from algorithms.core.checks import LARGEST_VALUE
from algorithms.core.fit import Fit, Floats, RegressionFit


def as_fit(returned: Any, X: Floats) -> Fit:
    n_points, n_features = X.shape
    fit = returned if isinstance(returned, Fit) else None
    centers = _numbers(fit.centers if fit else returned)
    if centers is None or centers.ndim != 2 or centers.shape[1] != n_features:
        raise ValueError(
            f"expected a Fit or an array of centres of shape (n_clusters, {n_features}), "
            f"but the algorithm returned {_described(fit.centers if fit else returned)}"
        )
    if not len(centers):
        raise ValueError("the algorithm found no cluster")
    _check_finite("centres", centers, fit)
    if fit is None:
        return Fit(centers)
    labels = fit.labels
    if labels is not None:
        labels = np.asarray(labels)
        if labels.shape != (n_points,) or labels.dtype.kind not in "iu":
            raise ValueError(f"expected whole-number labels of shape ({n_points},), not {_described(labels)}")
        labels = np.require(labels, np.int64, ["C", "W"])
    return (
        fit
        if centers is fit.centers and labels is fit.labels
        else replace(fit, centers=centers, labels=labels)
    )


def as_regression_fit(returned: Any, X: Floats) -> RegressionFit:
    fit = returned if isinstance(returned, RegressionFit) else None
    coef = _numbers(fit.coef if fit else returned)
    if coef is None or coef.shape != (X.shape[1] + 1,):
        raise ValueError(
            f"expected a RegressionFit or coefficients of shape ({X.shape[1] + 1},), intercept first, "
            f"but the algorithm returned {_described(fit.coef if fit else returned)}"
        )
    _check_finite("coefficients", coef, fit)
    return replace(fit, coef=coef) if fit else RegressionFit(coef)


def _numbers(value: Any) -> Floats | None:
    try:
        array = np.asarray(value)
    except ValueError:  # ragged
        return None
    if array.dtype.kind not in "fiu":
        return None
    is_ready = array.dtype == np.float64 and array.flags.carray
    return array if is_ready else np.array(array, np.float64, order="C")


def _check_finite(name: str, values: Floats, fit: Fit | RegressionFit | None) -> None:
    if not math.hypot(*values.ravel().tolist()) < LARGEST_VALUE:
        raise ValueError(f"the algorithm returned {name} that are not finite")
    if fit and math.isinf(fit.objective):
        raise ValueError("the algorithm returned an objective that is not finite")


def _described(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return (
        f"a {type(value).__name__} of {len(value)}" if isinstance(value, tuple | list) else f"{value!r:.60}"
    )
