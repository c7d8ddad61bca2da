"""The scikit-learn classes behind `as_estimator`. No other module here imports scikit-learn."""

import copyreg
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin, RegressorMixin
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

import algorithms
from algorithms.core.checks import as_numbers
from algorithms.core.distances import nearest_centers
from algorithms.core.fit import Fit, Floats, Labels, RegressionFit

Method = Callable[..., Any]

DEFAULT_N_CLUSTERS = 2
SILHOUETTE_ROWS = 2000


class _Generated(type):
    """The type of the generated classes. No module holds them, so each is pickled as its method."""

    method: Method


class _Estimator(BaseEstimator):  # type: ignore[misc]
    method: ClassVar[Method]

    def _call(self, X: Floats, count_or_y: object) -> Any:
        parameters = self.get_params(deep=False)
        parameters.pop("n_clusters", None)
        if "rng" in parameters:
            seed = parameters.pop("random_state")
            parameters["rng"] = np.random.default_rng(
                seed if parameters["rng"] is None else parameters["rng"]
            )
        return type(self).method(X, count_or_y, **parameters)

    def _keep(self, result: Fit | RegressionFit) -> None:
        self.result_ = result
        self.objective_, self.n_iter_, self.converged_ = result.objective, result.n_iter, result.converged

    def _validated(self, *data: ArrayLike, **options: Any) -> Any:
        for name, values in zip("Xy", data, strict=False):
            if np.ma.isMaskedArray(values):  # scikit-learn would read the masked cells as numbers
                as_numbers(values, name)
        return validate_data(self, *data, dtype=np.float64, **options)

    def predict(self, X: ArrayLike) -> Any:
        """Labels or responses for new points, by the method's own rule."""
        check_is_fitted(self)
        return self.result_.predict(self._validated(X, reset=False))


class _Clusterer(ClusterMixin, _Estimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = type(self).method in (algorithms.nmf, algorithms.plsa)
        return tags

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of X. ``y`` is ignored."""
        points = self._validated(X, ensure_min_samples=2)
        if self.__sklearn_tags__().input_tags.positive_only:
            check_non_negative(points, type(self).__name__)
        returned = self._call(points, self.n_clusters)
        fit = returned if isinstance(returned, Fit) else Fit(as_numbers(returned, "the returned centres"))
        self._keep(fit)
        self.labels_: Labels = fit.predict(points) if fit.labels is None else np.asarray(fit.labels)
        self.cluster_centers_, self.covariances_ = fit.centers, fit.covariances
        return self

    def score(self, X: ArrayLike, y: ArrayLike | None = None) -> float:
        """The adjusted Rand index of the predicted labels against ``y``, or without ``y`` their silhouette.

        For the silhouette, noise goes to the nearest centre, so that a fit gains nothing by rejecting points.
        """
        labels = self.predict(X)
        if y is not None:
            return float(adjusted_rand_score(y, labels))
        points = as_numbers(X)
        if self.cluster_centers_ is not None:
            labels = np.where(labels < 0, nearest_centers(points, self.cluster_centers_)[0], labels)
        rows = np.random.default_rng(0).permutation(len(points))[:SILHOUETTE_ROWS]
        if not 1 < len(np.unique(labels[rows])) < len(rows):
            return 0.0
        return float(silhouette_score(points[rows], labels[rows]))


class _Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the linear model."""
        returned = self._call(*self._validated(X, y, y_numeric=True, ensure_min_samples=2))
        fit = returned if isinstance(returned, RegressionFit) else RegressionFit(as_numbers(returned, "coef"))
        self._keep(fit)
        self.intercept_, self.coef_, self.scale_ = fit.coef[0], fit.coef[1:], fit.scale
        return self


@cache
def estimator_class(method: Method) -> type:
    """See `algorithms.as_estimator`."""
    parameters = list(inspect.signature(method).parameters.values())
    if len(parameters) < 2:
        raise ValueError(f"a method takes (X, n_clusters) or (X, y) first, but {method!r} does not")
    is_regression = parameters[1].name == "y"
    own = [
        p.replace(kind=p.KEYWORD_ONLY, default=None if p.name == "rng" else p.default)
        for p in parameters[2:]
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    if any(p.name == "rng" for p in own):
        own.append(inspect.Parameter("random_state", inspect.Parameter.KEYWORD_ONLY, default=None))
    positional = inspect.Parameter.POSITIONAL_OR_KEYWORD
    if not is_regression:
        own.insert(0, inspect.Parameter("n_clusters", positional, default=DEFAULT_N_CLUSTERS))
    signature = inspect.Signature([inspect.Parameter("self", positional), *own])

    def initialise(self: _Estimator, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        for parameter in own:
            setattr(self, parameter.name, bound.arguments[parameter.name])

    vars(initialise)["__signature__"] = signature
    name = getattr(method, "__name__", "method").title().replace("_", "")
    members = {"__init__": initialise, "__doc__": method.__doc__, "method": staticmethod(method)}
    return _Generated(name, (_Regressor if is_regression else _Clusterer,), members)


copyreg.pickle(_Generated, lambda generated: (estimator_class, (generated.method,)))  # type: ignore[arg-type, return-value]
