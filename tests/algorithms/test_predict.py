"""A fit can be kept, and used on new points."""

import inspect
import pickle

import numpy as np
import pytest

from algorithms import Fit, RegressionFit
from tests.algorithms.methods import each_method
from tests.algorithms.planted import blobs, contaminated

SAMPLES = {
    "clean": blobs(0)[0] + 5,
    "outliers": np.abs(contaminated(blobs(1, 3)[0], 1, spread=3) + 20),
    "no clusters": np.random.default_rng(2).gamma(4, 0.5, (120, 4)),
}


@each_method("n_clusters")
@pytest.mark.parametrize("X", SAMPLES.values(), ids=SAMPLES)
def test_a_pickled_fit_gives_each_training_point_its_label_whatever_comes_with_it(method, X):
    settings = [{}]
    delta = inspect.signature(method).parameters.get("delta")
    if delta and delta.default is None:
        settings.append({"delta": "auto"})
    for options in settings:
        points = X.copy()
        fit = method(points, 3, n_init=2, rng=0, **options)
        points[:] = 0  # a fit must not lean on the caller's array
        fit = pickle.loads(pickle.dumps(fit))
        np.testing.assert_array_equal(fit.predict(X), fit.labels)
        np.testing.assert_array_equal(fit.predict(X[::-7]), fit.labels[::-7])
        np.testing.assert_array_equal(fit.predict(X[-1:]), fit.labels[-1:])


@each_method("y")
def test_a_pickled_regression_predicts_its_line(method):
    X = np.random.default_rng(0).normal(size=(30, 2))
    fit = pickle.loads(pickle.dumps(method(X, 1 + X @ [2, -3])))
    np.testing.assert_allclose(fit.predict([[0, 0], [10, 1]]), [1, 18])


def test_without_a_rule_the_nearest_centre_decides():
    np.testing.assert_array_equal(Fit([[0, 0], [4, 0]]).predict([[1, 9], [3, -9]]), [0, 1])


def test_labels_alone_make_a_fit_that_predicts_only_by_a_rule():
    fit = Fit(labels=np.array([1, -1, 0]))
    assert fit.centers is None
    np.testing.assert_array_equal(fit.memberships, [[0, 1], [0, 0], [1, 0]])
    with pytest.raises(ValueError, match="labels alone"):
        fit.predict([[1.0]])
    ruled = Fit(labels=fit.labels, rule=lambda X: X[:, 0] > 0)
    np.testing.assert_array_equal(ruled.predict([[1.0], [-1.0]]), [1, 0])
    with pytest.raises(ValueError, match="centers, labels or both"):
        Fit()


@pytest.mark.parametrize("fit", [Fit(np.eye(2)), RegressionFit(np.ones(3))])
def test_new_points_are_checked(fit):
    with pytest.raises(ValueError, match="X has 3 features, but the fit was made on 2"):
        fit.predict(np.ones((4, 3)))
    with pytest.raises(ValueError, match="nan at row 0, column 1"):
        fit.predict([[1, np.nan]])
