import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

import algorithms
from algorithms import kmeans, maximal_density, trimmed_kmeans
from benchmarks.peers import centroid as plain
from tests.algorithms.planted import reference

MEANS = np.array([[0.0, 0, 0], [8, 0, 0], [0, 8, 0]])
ROBUST = [trimmed_kmeans, maximal_density]


def planted(seed, outliers="none"):
    """Three round clusters of 80 points, and 60 outliers: ε = 0.2."""
    rng = np.random.default_rng(seed)
    clean = np.repeat(MEANS, 80, axis=0) + rng.normal(size=(240, 3))
    added = {
        "none": np.empty((0, 3)),
        "scattered": rng.uniform(-30, 38, (60, 3)),
        "far": rng.normal(0, 500, (60, 3)),
    }
    return np.vstack([clean, added[outliers]])


def worst_error(centers, truth):
    distances = cdist(centers, truth)
    return distances[linear_sum_assignment(distances)].max()


@pytest.mark.parametrize("data", ["iris", "iris_out38"])
@pytest.mark.parametrize("method", ["kmeans", "trimmed_kmeans"])
def test_reference_results_are_matched(method, data):
    case = reference(f"{method}__{data}")
    own = {"trim": case["params"]["trim"]} if method == "trimmed_kmeans" else {}
    fit = getattr(algorithms, method)(case["X"], 3, init=case["init_centers"], **own)
    np.testing.assert_allclose(fit.centers, case["centers"], atol=1e-9)
    assert fit.labels.tolist() == case["labels"]
    assert fit.objective == pytest.approx(case["objective"], rel=1e-9)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(100, 1500), st.integers(1, 9), st.integers(1, 8), st.sampled_from([1, 4, 300]))
def test_skipping_points_leaves_lloyds_iterates_unchanged(n, n_features, n_clusters, max_iter):
    X = np.random.default_rng(n).normal(size=(n, n_features))
    theirs = KMeans(n_clusters, init=X[:n_clusters], tol=0, max_iter=max_iter).fit(X)
    for method, own in ((kmeans, {}), (trimmed_kmeans, {"trim": 0})):
        fit = method(X, n_clusters, init=X[:n_clusters], max_iter=max_iter, **own)
        np.testing.assert_allclose(fit.centers, theirs.cluster_centers_, atol=1e-10)
        np.testing.assert_array_equal(fit.labels, theirs.labels_)
        assert fit.objective == pytest.approx(theirs.inertia_)


@pytest.mark.parametrize("distance", [1e12, 1e100])
def test_an_outlier_leaves_no_rounding_error_in_the_other_centres(distance):
    X = np.vstack([planted(0), [[distance, 0, 0]]])
    fit = kmeans(X, 3, init=MEANS)
    means = [X[fit.labels == i].mean(axis=0) for i in range(3)]
    np.testing.assert_allclose(fit.centers, means, atol=1e-12)
    np.testing.assert_array_equal(fit.labels, cdist(X, fit.centers).argmin(axis=1))


def test_kmeans_says_when_it_was_cut_short():
    X = np.random.default_rng(0).random((2000, 2))
    cut, loose, exact = (kmeans(X, 7, init=X[:7], **stop) for stop in ({"max_iter": 2}, {"tol": 0.02}, {}))
    assert (cut.converged, loose.converged, exact.converged) == (False, True, True)
    assert cut.n_iter == 2 < loose.n_iter < exact.n_iter


@pytest.mark.parametrize("method", ROBUST)
def test_defaults_recover_clusters_that_kmeans_loses_to_a_fifth_of_outliers(method):
    for seed in range(10):
        X = planted(seed, "scattered")
        assert worst_error(method(X, 3, rng=seed).centers, MEANS) < 0.8
        assert worst_error(kmeans(X, 3, rng=seed).centers, MEANS) > 2


@pytest.mark.parametrize("method", [trimmed_kmeans, maximal_density])
def test_outliers_are_labelled_as_noise(method):
    labels = method(planted(0, "far"), 3, rng=0).labels
    np.testing.assert_array_equal(labels == -1, np.arange(300) >= 240)


@pytest.mark.parametrize("method", ROBUST)
def test_compiled_loops_agree_with_plain_numpy(method):
    X = planted(1, "scattered")
    centers, objective = getattr(plain, method.__name__)(X, MEANS + 1)
    fit = method(X, 3, init=MEANS + 1)
    np.testing.assert_allclose(fit.centers, centers, atol=1e-8)
    assert fit.objective == pytest.approx(objective)


def test_points_tied_with_the_last_kept_one_are_kept_too():
    X = np.repeat([[0.0], [-1], [1], [9]], [6, 3, 3, 1], axis=0)
    fit = trimmed_kmeans(X, 1, trim=0.5, init=[[0.0]])
    assert fit.labels.tolist() == [0] * 6 + [-1] * 7
    fit = trimmed_kmeans(X[:7], 1, trim=0.5, init=[[0.0]])
    assert fit.labels.tolist() == [0] * 6 + [-1]


def test_a_new_point_is_trimmed_beyond_the_farthest_kept_one_and_never_without_trimming():
    X = np.array([[-2.0], [0], [2], [50]])
    assert trimmed_kmeans(X, 1, trim=0.25, rng=0).predict([[1.99], [-2.01]]).tolist() == [0, -1]
    assert trimmed_kmeans(X, 1, trim=0, rng=0).predict([[1e9]]).tolist() == [0]


def test_the_trimmed_count_survives_rounding_and_too_much_is_refused():
    assert (trimmed_kmeans(planted(0)[:90], 2, trim=0.3, rng=0).labels >= 0).sum() == 63
    with pytest.raises(ValueError, match="keeps 2 of 240 points"):
        trimmed_kmeans(planted(0), 3, trim=0.99)


def test_the_density_of_a_gaussian_cluster_is_as_derived():
    """In four features σ² = 3s², where the mean weight is (3/4)²."""
    X = np.random.default_rng(0).normal(0, 2, (20_000, 4))
    density = -maximal_density(X, 1, n_init=1, rng=0).objective
    assert density == pytest.approx(len(X) * 0.75**2 / np.sqrt(12), rel=0.01)
