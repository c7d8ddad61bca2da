"""No method prefers a cluster that is flat or tiny by accident."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics import adjusted_rand_score

from algorithms import adaptive_volumes, gustafson_kessel
from tests.algorithms.planted import each, planted

WITH_COVARIANCES = each(["mcd_clustering", "gustafson_kessel", "tclust", "t_mixture", "rimle"])


def agreement(fit, labels):
    kept = fit.labels >= 0
    assert kept.mean() >= 0.9
    return adjusted_rand_score(labels[kept], fit.labels[kept])


@WITH_COVARIANCES
@pytest.mark.parametrize(("n_clusters", "n_categories"), [(3, 3), (2, 2), (3, 5), (2, 8)])
@pytest.mark.parametrize("size", [100, 600])
def test_an_unrelated_one_hot_category_does_not_become_the_clusters(method, n_clusters, n_categories, size):
    X, labels = planted((size,) * n_clusters, separation=8)
    category = np.eye(n_categories)[np.random.default_rng(1).integers(n_categories, size=len(X))]
    assert agreement(method(np.column_stack([X, category]), n_clusters, rng=0), labels) > 0.95


@WITH_COVARIANCES
@pytest.mark.parametrize("n_features", [10, 30, 100])
def test_clusters_with_few_points_for_their_features_are_found(method, n_features):
    X, labels = planted((30, 30, 30), separation=20, n_features=n_features)
    assert agreement(method(X, 3, rng=0), labels) == 1


@WITH_COVARIANCES
def test_whole_numbers_do_not_flatten_a_cluster_onto_one_value(method):
    X, labels = planted((100, 100, 100), 0.5, separation=8)
    fit = method(np.round(X), 3, rng=0)
    assert agreement(fit, labels) == 1
    assert np.linalg.eigvalsh(fit.covariances).min() >= 1 / 12 - 1e-9


@each(["mcd_clustering", "gustafson_kessel"])
def test_a_ratio_that_is_given_is_obeyed(method):
    X = np.random.default_rng(0).normal(size=(400, 2)) @ [[1, 1], [0.1, -0.1]]
    round_, free = (method(X, 1, ratio=ratio, rng=0).covariances[0] for ratio in (1, 1e6))
    assert round_[0, 1] == pytest.approx(0)
    assert free[0, 1] / np.sqrt(free[0, 0] * free[1, 1]) > 0.95


def test_gustafson_kessels_covariances_are_the_fuzzy_ones():
    X, _ = planted((80, 80), (1, 2), separation=6)
    fit = gustafson_kessel(X * [1, 50], 2, rng=0)
    for u, covariance in zip(fit.memberships.T, fit.covariances, strict=True):
        np.testing.assert_allclose(covariance, np.cov((X * [1, 50]).T, aweights=u**2, ddof=0), rtol=1e-5)


def test_no_adaptive_volume_shrinks_to_a_point_to_enlarge_the_others():
    X, labels = planted((100, 100), separation=8, n_features=30)
    assert agreement(adaptive_volumes(X, 2, rng=0), labels) > 0.95
    lone = [X.mean(axis=0), 5 * X[0]]
    assert adaptive_volumes(X, 2, init=lone).objective >= adaptive_volumes(X, 2, rng=0).objective * (1 - 1e-9)


def test_bounded_volumes_are_the_best_that_the_bound_allows():
    X, _ = planted((90, 50, 20), (2, 1, 0.1), separation=30)
    fit = adaptive_volumes(X, 3, volume_ratio=4, rng=0)
    costs = (fit.memberships**2 * np.square(X[:, None] - fit.centers).sum(axis=2)).sum(axis=0)
    best = minimize(lambda sizes: sizes.mean() * (costs / sizes).sum(), [2, 2, 2], bounds=[(1, 4)] * 3)
    assert fit.objective == pytest.approx(best.fun, rel=1e-6)
