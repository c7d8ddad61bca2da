"""A scikit-learn estimator in the form of an algorithm function."""

import copy
import inspect
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from algorithms.core.fit import Fit, Floats, RegressionFit


@dataclass(frozen=True, eq=False)
class EstimatorFit(Fit):
    centers_from_labels: bool = False


@dataclass(frozen=True)
class Estimator:
    prototype: Any  # a class, or an instance whose parameters are the defaults

    @cached_property
    def defaults(self) -> dict[str, Any]:
        is_class = isinstance(self.prototype, type)
        return _class_defaults(self.prototype) if is_class else dict(self.prototype.get_params())

    @cached_property
    def is_regression(self) -> bool:
        response = inspect.signature(self._last_step[1].fit).parameters.get("y")
        return response is not None and response.default is response.empty

    @cached_property
    def count_parameter(self) -> str | None:
        """The parameter that gets the number of clusters, unless there is none or an instance has set it."""
        prefix, model = self._last_step
        own = _class_defaults(model if isinstance(model, type) else type(model))
        name = next((name for name in ("n_clusters", "n_components") if name in own), None)
        return prefix + name if name and self.defaults[prefix + name] == own[name] else None

    @cached_property
    def seed_parameters(self) -> list[str]:
        return [
            name for name, value in self.defaults.items() if name.endswith("random_state") and value is None
        ]

    @property
    def _last_step(self) -> tuple[str, Any]:
        """Of a pipeline, with the prefix of its parameters."""
        steps = getattr(self.prototype, "steps", None)
        return (f"{steps[-1][0]}__", steps[-1][1]) if steps else ("", self.prototype)

    def __call__(
        self, X: Floats, count_or_y: Any, /, *, rng: np.random.Generator, **parameters: Any
    ) -> Fit | RegressionFit:
        for name in self.seed_parameters:
            parameters.setdefault(name, int(rng.integers(2**31)))
        if self.is_regression:
            model = self._build(parameters).fit(X, count_or_y)
            linear = getattr(model, "estimator_", model)
            return RegressionFit(np.append(linear.intercept_, linear.coef_), **_progress(model))
        if self.count_parameter:
            parameters.setdefault(self.count_parameter, count_or_y)
        model = self._build(parameters)
        labels = np.asarray(model.fit_predict(X.copy()))
        centers = getattr(model, "cluster_centers_", getattr(model, "means_", None))
        from_labels = centers is None
        if centers is None:
            found = np.unique(labels[labels >= 0])
            centers = np.array([X[labels == label].mean(axis=0) for label in found]).reshape(-1, X.shape[1])
            labels = np.where(labels < 0, -1, np.searchsorted(found, labels))
        return EstimatorFit(centers, labels, centers_from_labels=from_labels, **_progress(model))

    def _build(self, parameters: dict[str, Any]) -> Any:
        if isinstance(self.prototype, type):
            return self.prototype(**parameters)
        return copy.deepcopy(self.prototype).set_params(**parameters)


def _class_defaults(kind: type) -> dict[str, Any]:
    named = inspect.signature(kind).parameters.values()
    return {p.name: p.default for p in named if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def _progress(model: Any) -> dict[str, Any]:
    n_iter = int(np.max(getattr(model, "n_iter_", None) or 0))
    return {
        "objective": getattr(model, "inertia_", -getattr(model, "lower_bound_", np.nan)),
        "n_iter": n_iter,
        "converged": getattr(model, "converged_", n_iter < (getattr(model, "max_iter", None) or np.inf)),
    }
