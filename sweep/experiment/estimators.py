"""A scikit-learn estimator in the form of an algorithm function."""

import copy
import inspect
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from algorithms.core.fit import Fit, Floats, RegressionFit
from sweep.experiment.returns import from_labels

DATASETS = "dataset"  # as a number of clusters: the dataset's own


@dataclass(frozen=True)
class Estimator:
    prototype: Any  # a class, or an instance whose parameters are the defaults

    @cached_property
    def defaults(self) -> dict[str, Any]:
        is_class = isinstance(self.prototype, type)
        return _class_defaults(self.prototype) if is_class else dict(self.prototype.get_params())

    @cached_property
    def is_regression(self) -> bool:
        model = self._last_step[1]
        while True:
            response = inspect.signature(model.fit).parameters.get("y")
            if response is not None and response.default is response.empty:
                return True
            if not hasattr(wrapped := getattr(model, "estimator", None), "fit"):  # as in GridSearchCV
                return False
            model = _last_step(wrapped)[1]

    @cached_property
    def count_parameter(self) -> str | None:
        """The parameter that holds the number of clusters, such as ``kmeans__n_clusters``."""
        prefix, model = self._last_step
        own = _class_defaults(model if isinstance(model, type) else type(model))
        names = [] if self.is_regression else [name for name in ("n_clusters", "n_components") if name in own]
        return prefix + names[0] if names else None

    @cached_property
    def has_default_count(self) -> bool:
        """Python cannot tell ``KMeans(8)`` from ``KMeans()``, so this is true of both."""
        if self.count_parameter is None:
            return False
        prefix, model = self._last_step
        own = _class_defaults(model if isinstance(model, type) else type(model))
        return bool(self.defaults[self.count_parameter] == own[self.count_parameter.removeprefix(prefix)])

    @cached_property
    def follows_dataset(self) -> bool:
        """An instance keeps its own count. A class gets the dataset's, as does a pipeline that sets none."""
        return self.has_default_count and (isinstance(self.prototype, type) or bool(self._last_step[0]))

    @cached_property
    def seed_parameters(self) -> list[str]:
        return [
            name for name, value in self.defaults.items() if name.endswith("random_state") and value is None
        ]

    @cached_property
    def _last_step(self) -> tuple[str, Any]:
        return _last_step(self.prototype)

    def __call__(
        self, X: Floats, count_or_y: Any, /, *, rng: np.random.Generator, **parameters: Any
    ) -> Fit | RegressionFit:
        for name in self.seed_parameters:
            parameters.setdefault(name, int(rng.integers(2**31)))
        if self.is_regression:
            model = self._build(parameters).fit(X.copy(), count_or_y)
            return RegressionFit(_coefficients(model, X), **_progress(model))
        if self.count_parameter:
            own = DATASETS if self.follows_dataset else self.defaults[self.count_parameter]
            count = parameters.get(self.count_parameter, parameters.pop("n_clusters", own))
            parameters[self.count_parameter] = {DATASETS: count_or_y, "none": None}.get(count, count)
        model = self._build(parameters)
        labels = np.asarray(model.fit_predict(X.copy()))
        centers = getattr(model, "cluster_centers_", getattr(model, "means_", None))
        fit = Fit(labels=labels, rule=getattr(model, "predict", None), **_progress(model))
        if centers is None:
            return from_labels(fit, X)
        return replace(
            fit, centers=centers, memberships=None, covariances=_covariances(model, np.shape(centers))
        )

    def _build(self, parameters: dict[str, Any]) -> Any:
        if isinstance(self.prototype, type):
            return self.prototype(**parameters)
        return copy.deepcopy(self.prototype).set_params(**parameters)


def _last_step(model: Any) -> tuple[str, Any]:
    """Of a pipeline, however nested, with the prefix of its parameters."""
    prefix = ""
    while not isinstance(model, type) and getattr(model, "steps", None):
        name, model = model.steps[-1]
        prefix += f"{name}__"
    return prefix, model


def _class_defaults(kind: type) -> dict[str, Any]:
    named = inspect.signature(kind).parameters.values()
    return {p.name: p.default for p in named if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def _coefficients(model: Any, X: Floats) -> Floats:
    """Read from predictions, so that they are in the data's own units whatever scales or centres inside."""
    if hasattr(model, "predict"):
        middle, steps = np.median(X, axis=0), np.ptp(X, axis=0) + (np.ptp(X, axis=0) == 0)
        predicted = np.ravel(model.predict(np.vstack([middle, middle + np.diag(steps), X])))
        level, probed, fitted = np.split(predicted, [1, len(steps) + 1])
        slopes = (probed - level) / steps
        if np.allclose(level + (X - middle) @ slopes, fitted, rtol=0, atol=1e-6 * np.abs(predicted).max()):
            return np.append(level - middle @ slopes, slopes)
    if hasattr(model, "coef_"):  # a generalised linear model
        return np.append(model.intercept_, model.coef_)
    raise ValueError("the regressor's predictions are not linear in the features, so it has no coefficients")


def _covariances(model: Any, shape: tuple[int, ...]) -> Floats | None:
    """A mixture's, as one full matrix for each cluster."""
    found, (n_clusters, n_features) = getattr(model, "covariances_", None), shape
    if found is None:
        return None
    if getattr(model, "covariance_type", None) in ("diag", "spherical"):
        found = np.reshape(found, (n_clusters, -1, 1)) * np.eye(n_features)
    return np.broadcast_to(found, (n_clusters, n_features, n_features)).copy()


def _progress(model: Any) -> dict[str, Any]:
    """Of the innermost model, through pipelines, searches and transformed targets."""
    model = _last_step(model)[1]
    for wrapped in ("best_estimator_", "regressor_"):
        if hasattr(model, wrapped):
            return _progress(getattr(model, wrapped))
    steps = getattr(model, "n_iter_", None)
    n_iter = 0 if steps is None else int(np.max(steps, initial=0))
    most = getattr(model, "max_iter", None) or 0  # support vector machines say -1 for no limit
    return {
        "objective": getattr(
            model, "inertia_", getattr(model, "objective_", -getattr(model, "lower_bound_", np.nan))
        ),
        "n_iter": n_iter,
        "converged": getattr(model, "converged_", most <= 0 or n_iter < most),
    }
