"""Checks on what a dataset's function returns, which may be a user's."""

from typing import Any

import numpy as np

from algorithms.core.checks import LARGEST_VALUE, whole_number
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
    if isinstance(raw, list) or hasattr(raw, "__array__"):
        return Dataset(raw)
    found = f"a tuple of {len(raw)}" if isinstance(raw, tuple) else type(raw).__name__
    raise SweepError(f"{EXPECTED}, not {found}.")


def validated(data: Dataset) -> Dataset:
    """A copy with finite float arrays that fit each other, labels counted from 0, and names for all."""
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
    return Dataset(X, labels, centers, n_clusters, outlines, y, coef, feature_names, class_names)


def finite_array(name: str, value: Any, shape: tuple[int | str, ...]) -> Floats:
    """A float copy of ``value``. In ``shape``, a name stands for any length but 0."""
    wanted = f"{name} must be real numbers of shape {_shown(shape)}"
    try:
        array = np.asarray(value)
        array = array.astype(
            np.float64, order="C", casting="unsafe" if array.dtype == object else "same_kind"
        )
    except (TypeError, ValueError) as error:
        raise SweepError(f"{wanted}: {error}") from error
    if array.ndim != len(shape) or not all(
        length > 0 if isinstance(needed, str) else length == needed
        for length, needed in zip(array.shape, shape, strict=True)
    ):
        raise SweepError(f"{wanted}, not {'None' if value is None else array.shape}.")
    if not (fine := np.abs(array) < LARGEST_VALUE).all():
        index = np.argwhere(~fine)[0].tolist()
        place = "row {}, column {}".format(*index) if array.ndim == 2 else f"index {index}"
        raise SweepError(
            f"{name} holds {array[tuple(index)]} at {place}; "
            f"values must be finite and below {LARGEST_VALUE:g}."
        )
    return array


def _classes(data: Dataset, n_points: int, centers: Floats | None) -> tuple[Labels | None, tuple[str, ...]]:
    """Labels counted from 0, and a name for each class or centre."""
    labels, values = None, None
    if data.labels is not None:
        labels = np.asarray(data.labels)
        if labels.shape != (n_points,):
            raise SweepError(
                f"labels must have shape ({n_points},), one for each row of X, not {labels.shape}."
            )
        if centers is None:
            values, labels = _encoded(labels)
        elif labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() >= len(centers):
            raise SweepError(f"labels must be rows of centers: whole numbers from 0 to {len(centers) - 1}.")
        labels = labels.astype(np.int64)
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


def _shown(shape: tuple[int | str, ...]) -> str:
    return str(shape).replace("'", "")
