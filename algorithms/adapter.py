"""The door to scikit-learn, which is imported only when it is used."""

from collections.abc import Callable
from typing import Any


def as_estimator(method: Callable[..., Any]) -> type:
    """A scikit-learn estimator class for a clustering or regression method.

    Parameters
    ----------
    method : callable
        ``method(X, n_clusters, *, ...)`` or ``method(X, y, *, ...)``: a built-in one, or your own.

    Returns
    -------
    type
        Its parameters are the method's, with ``n_clusters = 2`` by default. A method that takes ``rng`` gets
        ``random_state`` too, which seeds it when ``rng`` is None. After ``fit``, ``result_`` is what the
        method returned. A clusterer also has ``labels_``, ``cluster_centers_`` and ``covariances_``, and a
        regressor has ``coef_``, ``intercept_`` and ``scale_``.

    Examples
    --------
    >>> import algorithms
    >>> model = as_estimator(algorithms.kmeans)(n_clusters=2, init=[[0.0], [9.0]])
    >>> model.fit([[0.0], [1.0], [9.0], [10.0]]).predict([[8.0]])
    array([1])
    """
    from algorithms.estimators import estimator_class

    return estimator_class(method)
