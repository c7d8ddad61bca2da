"""Every method works as a scikit-learn estimator."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import algorithms
from algorithms import as_estimator
from tests.algorithms.methods import each_method
from tests.algorithms.planted import blobs

X, CLASSES = blobs(0)[0], np.repeat([0, 1, 2], 50)
FOLDS = KFold(3, shuffle=True, random_state=0)

# docs/methods.md gives the reasons.
CANNOT_APPLY = {
    "nmf": {"check_clustering"},
    "plsa": {"check_clustering"},
    "fuzzy_varieties": {"check_clustering"},
    "quadric_shells": {"check_dtype_object"},
}


@each_method()
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks_pass(method):
    results = check_estimator(as_estimator(method)(), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert set(failed) <= CANNOT_APPLY.get(method.__name__, set()), failed


def test_the_estimator_gives_the_functions_fit_by_either_name_of_the_seed():
    fit = algorithms.trimmed_kmeans(X, 4, trim=0.1, n_init=1, rng=3)
    for seed in ({"rng": 3}, {"random_state": 3}):
        model = as_estimator(algorithms.trimmed_kmeans)(4, trim=0.1, n_init=1, **seed).fit(X)
        np.testing.assert_array_equal(model.cluster_centers_, fit.centers)
        np.testing.assert_array_equal(model.labels_, fit.labels)
        assert model.objective_ == fit.objective


def test_classes_and_fitted_estimators_pickle_into_a_new_process():
    model = clone(as_estimator(algorithms.kmeans)(3, random_state=0)).fit(X)
    assert pickle.loads(pickle.dumps(type(model))) is as_estimator(algorithms.kmeans)
    script = (
        "import pickle, sys, algorithms; algorithms.as_estimator; assert 'sklearn' not in sys.modules;"
        "print(pickle.load(sys.stdin.buffer).predict([[8, 0]])[0])"
    )
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(model), capture_output=True)
    assert int(done.stdout) == model.labels_[50], done.stderr


@pytest.mark.parametrize("y", [None, CLASSES], ids=["silhouette", "classes"])
def test_a_grid_search_over_a_pipeline_finds_the_number_of_clusters(y):
    pipeline = make_pipeline(StandardScaler(), as_estimator(algorithms.spatial_medians)(random_state=0))
    search = GridSearchCV(pipeline, {"spatialmedians__n_clusters": [1, 2, 3, 6]}, cv=FOLDS).fit(X, y)
    assert search.best_params_ == {"spatialmedians__n_clusters": 3}


def test_a_grid_search_prefers_the_robust_loss_among_outliers():
    y = 1 + X @ [2, -3] + 500 * (np.arange(150) % 10 == 0)
    search = GridSearchCV(
        as_estimator(algorithms.m_regression)(),
        {"loss": ["least_squares", "bisquare"]},
        scoring="neg_median_absolute_error",
        cv=FOLDS,
    ).fit(X, y)
    np.testing.assert_allclose([search.best_estimator_.intercept_, *search.best_estimator_.coef_], [1, 2, -3])


def test_a_users_function_may_return_plain_centres():
    def first_rows(X, n_clusters, *, step=1):
        return X[::step][:n_clusters]

    np.testing.assert_array_equal(as_estimator(first_rows)(3, step=50).fit_predict(X), CLASSES)


def test_masked_cells_and_unknown_parameters_are_refused():
    with pytest.raises(ValueError, match="masked cell"):
        as_estimator(algorithms.kmeans)().fit(np.ma.masked_less(X, 0))
    with pytest.raises(TypeError, match="trim"):
        as_estimator(algorithms.kmeans)(trim=0.1)
