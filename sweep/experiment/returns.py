"""Checks on what an algorithm returns, which may be a user's."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from algorithms.core.checks import LARGEST_VALUE
from algorithms.core.fit import Fit, Floats, Labels, RegressionFit


@dataclass(frozen=True, eq=False)
class LabelsFit(Fit):
    """A fit whose method gave no centres, with the means of its clusters in their place."""

    centers_from_labels: bool = True


def as_fit(returned: Any, X: Floats) -> Fit:
    """With float centres of its own, since a function may reuse its arrays in the next call."""
    n_points, n_features = X.shape
    fit = returned if isinstance(returned, Fit) else None
    if fit and fit.centers is None:
        fit = from_labels(fit, X)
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
    labels, covariances = fit.labels, fit.covariances
    if labels is not None:
        labels = _whole_labels(labels, n_points)
        if labels.min() < -1 or labels.max() >= len(centers):
            raise ValueError("each label must be the row of a centre, or -1 for noise")
    if covariances is not None:
        covariances, shape = _numbers(covariances), (len(centers), n_features, n_features)
        if covariances is None or covariances.shape != shape:
            raise ValueError(f"expected covariances of shape {shape}, not {_described(fit.covariances)}")
    checked = copy.copy(fit)  # ``replace`` would build the memberships, which are made only on demand
    vars(checked).update(centers=centers, labels=labels, covariances=covariances)
    return checked


def from_labels(fit: Fit, X: Floats) -> LabelsFit:
    """The clusters are numbered from 0 in the order of their labels. Any negative label is noise."""
    given = _whole_labels(fit.labels, len(X))
    found = np.unique(given[given >= 0])
    labels = np.where(given < 0, -1, np.searchsorted(found, given))
    sums = np.zeros((len(found) + 1, X.shape[1]))  # noise goes to the last row
    np.add.at(sums, labels, X)
    centers = sums[:-1] / np.bincount(labels[labels >= 0], minlength=len(found))[:, None]
    is_numbered = np.array_equal(labels, given)
    rule, covariances = (fit.rule, fit.covariances) if is_numbered else (None, None)
    return LabelsFit(centers, labels, None, fit.objective, fit.n_iter, fit.converged, None, covariances, rule)


def _whole_labels(labels: Any, n_points: int) -> Labels:
    array = np.asarray(labels)
    if array.shape != (n_points,) or array.dtype.kind not in "iu":
        raise ValueError(f"expected whole-number labels of shape ({n_points},), not {_described(array)}")
    return array.astype(np.int64)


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
    return array.astype(np.float64, order="C") if array.dtype.kind in "fiu" else None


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
