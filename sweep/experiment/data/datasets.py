"""The built-in datasets: three measured tables, a linear model, and the generators of clusters and curves."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from algorithms.core.checks import Count, NonNegative, Rng, checked
from sweep.experiment.data import curves, mixtures
from sweep.experiment.data.dataset import Dataset


def iris() -> Dataset:
    """Anderson's 150 iris flowers: 4 measurements, 3 species."""
    return _labelled("iris")


def wine() -> Dataset:
    """Forina's 178 wines: 13 chemical measurements in unlike units, 3 cultivars."""
    return _labelled("wine")


def faithful() -> Dataset:
    """272 eruptions of Old Faithful: duration and waiting time, unlabelled, 2 clusters."""
    cells = _cells("faithful")
    return Dataset(cells[1:].astype(np.float64), n_clusters=2, feature_names=tuple(cells[0].tolist()))


@checked
def linear_model(
    *, n_points: Count = 100, n_features: Count = 1, noise: NonNegative = 0.3, rng: Rng = None
) -> Dataset:
    """For regression: y = 1 + x₁ + x₂ + ... + Gaussian noise, with standard normal features."""
    rng = np.random.default_rng(rng)
    X = rng.standard_normal((n_points, n_features))
    y = 1 + X.sum(axis=1) + noise * rng.standard_normal(n_points)
    return Dataset(X, y=y, coef=np.ones(n_features + 1))


def _labelled(name: str) -> Dataset:
    cells = _cells(name)
    class_names, labels = np.unique(cells[1:, -1], return_inverse=True)
    return Dataset(
        cells[1:, :-1].astype(np.float64),
        labels,
        feature_names=tuple(cells[0, :-1].tolist()),
        class_names=tuple(class_names.tolist()),
    )


@cache
def _cells(name: str) -> NDArray[np.object_]:
    """A shipped table as text, header first, without its lines of credit."""
    lines = (
        (files("sweep.experiment.data") / "measured" / f"{name}.csv").read_text(encoding="utf-8").splitlines()
    )
    return np.array([line.split(",") for line in lines if not line.startswith("#")], dtype=object)


BUILT_IN: dict[str, Callable[..., Dataset]] = {
    "iris": iris,
    "wine": wine,
    "faithful": faithful,
    "gaussians": mixtures.gaussians,
    "unequal": mixtures.unequal,
    "elongated": mixtures.elongated,
    "overlapping": mixtures.overlapping,
    "lines": curves.lines,
    "circles": curves.circles,
    "ellipses": curves.ellipses,
    "moons": curves.moons,
    "rings": curves.rings,
    "linear_model": linear_model,
}
