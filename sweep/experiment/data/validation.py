"""Checks on what a dataset's function returns, which may be a user's."""

from dataclasses import replace
from typing import Any

import numpy as np

from algorithms.core.checks import LARGEST_VALUE, as_numbers, whole_number
from algorithms.core.fit import Floats, Labels
from sweep.errors import SweepError
from sweep.experiment.data.dataset import Dataset

EXPECTED = "a dataset must be an array X, a tuple (X, labels) or a sweep.Dataset"


def as_dataset(raw: Any) -> Dataset:
    """The same fields in a Dataset, not yet checked."""
    if isinstance(raw, Dataset):
        return raw
    if isinstance(raw, tuple) and len(raw) == 2:
        return Dataset(*raw)
    if isinstance(raw, list) or hasattr(raw, "__array__") or hasattr(raw, "nnz"):  # sparse is refused later
        return Dataset(raw)
    found = f"a tuple of {len(raw)}" if isinstance(raw, tuple) else type(raw).__name__
    raise SweepError(f"{EXPECTED}, not {found}.")


def validated(data: Dataset) -> Dataset:
    """A copy with finite float arrays that fit each other, labels counted from 0, and names for all.

    The rows labelled -1 leave X for ``known_outliers``.
    """
    X = finite_array("X", data.X, ("n_points", "n_features"))
    n_points, n_features = X.shape

    def optional(name: str, *shape: int | str) -> Floats | None:
        value = getattr(data, name)
        return None if value is None else finite_array(name, value, shape)

    centers = optional("centers", "n_clusters", n_features)
    outlines = optional("outlines", "n_clusters" if centers is None else len(centers), "m", n_features)
    if centers is None and outlines is not None:
        centers = outlines.mean(axis=1)
    y, coef = optional("y", n_points), optional("coef", n_features + 1)
    if coef is not None and y is None:
        raise SweepError("a dataset with coef needs the response y too.")
    labels, class_names = _classes(data, n_points, centers)
    n_clusters = count_clusters(data.n_clusters, len(class_names), n_points)
    feature_names = _names("feature_names", data.feature_names, getattr(data.X, "columns", None), n_features)
    covariances = optional("covariances", len(class_names), n_features, n_features) if class_names else None
    if data.covariances is not None:
        _check_covariances(covariances)
    known = optional("known_outliers", "n_known", n_features + (y is not None))
    rows = None if data.row_numbers is None else np.array(data.row_numbers)
    checked = Dataset(
        X,
        labels,
        centers,
        n_clusters,
        outlines,
        y,
        coef,
        feature_names,
        class_names,
        covariances,
        known,
        rows,
    )
    return _without_known_outliers(checked)


def _without_known_outliers(data: Dataset) -> Dataset:
    if data.labels is None or data.labels.min() >= 0:
        return data
    is_outlier = data.labels < 0
    known = data.table()[is_outlier]
    if data.known_outliers is not None:
        known = np.concatenate([known, data.known_outliers])
    return replace(data.subset(~is_outlier), known_outliers=known)


def _check_covariances(covariances: Floats | None) -> None:
    if covariances is None:
        raise SweepError("a dataset with covariances needs labels or centers too.")
    try:
        np.linalg.cholesky(covariances)
    except np.linalg.LinAlgError:
        raise SweepError("covariances must be positive definite.") from None
    if np.abs(covariances - covariances.mT).max() > 1e-6 * covariances.max():
        raise SweepError("covariances must be symmetric.")


def _refuse_sparse_or_masked(name: str, value: Any) -> None:
    """NumPy would read a masked cell as the number under the mask."""
    has_masked_rows = isinstance(value, list | tuple) and any(map(np.ma.isMaskedArray, value))
    if hasattr(value, "nnz") or np.ma.is_masked(value) or has_masked_rows:
        try:
            as_numbers(value, name)
        except ValueError as error:
            raise SweepError(f"{error}.") from None


def finite_array(name: str, value: Any, shape: tuple[int | str, ...]) -> Floats:
    """A float copy of ``value``. In ``shape``, a name stands for any length but 0."""
    _refuse_sparse_or_masked(name, value)
    try:
        array = np.asarray(value)
        array = array.astype(
            np.float64, order="C", casting="unsafe" if array.dtype == object else "same_kind"
        )
    except (TypeError, ValueError) as error:
        raise SweepError(f"{_wanted(name, shape)}: {error}") from error
    if array.ndim != len(shape) or not all(
        length > 0 if isinstance(needed, str) else length == needed
        for length, needed in zip(array.shape, shape, strict=True)
    ):
        raise SweepError(f"{_wanted(name, shape)}, not {'None' if value is None else array.shape}.")
    if not (fine := np.abs(array) < LARGEST_VALUE).all():
        index = np.argwhere(~fine)[0].tolist()
        place = "row {}, column {}".format(*index) if array.ndim == 2 else f"index {index}"
        raise SweepError(
            f"{name} holds {array[tuple(index)]} at {place}; "
            f"values must be finite and below {LARGEST_VALUE:g}."
        )
    return array


def _classes(data: Dataset, n_points: int, centers: Floats | None) -> tuple[Labels | None, tuple[str, ...]]:
    """Labels counted from 0, with -1 for a known outlier, and a name for each class or centre."""
    labels, values = None, None
    if data.labels is not None:
        _refuse_sparse_or_masked("labels", data.labels)
        labels = np.asarray(data.labels)
        if labels.shape != (n_points,):
            raise SweepError(
                f"labels must have shape ({n_points},), one for each row of X, not {labels.shape}."
            )
        if centers is None:
            values, labels = _with_outliers(data, *_encoded(labels))
        elif labels.dtype.kind not in "iu" or labels.min() < -1 or labels.max() >= len(centers):
            raise SweepError(
                f"labels must be rows of centers: whole numbers from 0 to {len(centers) - 1}, "
                "or -1 for an outlier."
            )
        labels = labels.astype(np.int64)
        if labels.max() < 0:
            raise SweepError("every label is -1, which marks an outlier, so no clean point is left.")
    if values is None:
        values = list(range(0 if centers is None else len(centers)))
    return labels, _names("class_names", data.class_names, values, len(values))


def _encoded(labels: Any) -> tuple[list[Any], Labels]:
    if labels.dtype.kind in "fO":
        for row, label in enumerate(labels.tolist()):
            if not isinstance(label, str) and str(label) in ("nan", "None", "<NA>"):
                raise SweepError(f"labels holds {label} at row {row}; every point needs a class.")
    if labels.dtype == object:  # which may mix types that cannot be sorted
        labels = labels.astype(str)
    values, codes = np.unique(labels, return_inverse=True)
    if labels.dtype.kind == "f" and 2 * len(values) > len(labels) and (values % 1).any():
        raise SweepError(
            f"labels holds {len(values)} different fractional numbers, so it looks like a response. "
            "For a regression, return sweep.Dataset(X, y=y, coef=coef)."
        )
    return values.tolist(), codes


def _with_outliers(data: Dataset, values: list[Any], codes: Labels) -> tuple[list[Any], Labels]:
    """The classes and the codes without the value -1, whose rows get the code -1."""
    position = next((i for i, value in enumerate(values) if value in (-1, "-1", "-1.0")), None)
    if position is None:
        return values, codes
    classes = values[:position] + values[position + 1 :]
    if classes in ([1], ["1"], ["1.0"]):
        n_classes = data.n_clusters or len(data.class_names)
        if n_classes == 2:
            return values, codes
        if not n_classes:
            raise SweepError(
                "the labels are -1 and 1, which may be two classes, or outliers and one class. "
                "Use 0 and 1 for two classes, or -1 and 0 for outliers and one class."
            )
    return classes, np.where(codes == position, -1, codes - (codes > position))


def count_clusters(given: int | None, known: int, n_points: int) -> int | None:
    """``known`` counts the classes or true centres, and is 0 without them."""
    if given is None:
        return known or None
    if not whole_number(1).holds(given) or given > n_points:
        raise SweepError(
            f"n_clusters must be a whole number from 1 to {n_points} (the points), not {given!r}."
        )
    if known and given != known:
        raise SweepError(f"n_clusters is {given}, but the data have {known} classes. Leave n_clusters out.")
    return int(given)


def _names(field: str, given: Any, found: Any, count: int) -> tuple[str, ...]:
    if len(given) not in (0, count):
        raise SweepError(f"{field} must hold {count} names, not {len(given)}.")
    if len(given) == 0:
        given = [f"x{i + 1}" for i in range(count)] if found is None else found
    return tuple(map(str, given))


def _wanted(name: str, shape: tuple[int | str, ...]) -> str:
    return f"{name} must be real numbers of shape " + str(shape).replace("'", "")
