"""MCD clustering."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.covariance import MinCovDet
from sklearn.metrics import adjusted_rand_score

from algorithms import kmeans, mcd_clustering
from sweep.experiment.data.mixtures import elongated, unequal
from tests.algorithms.planted import bias, blobs, contaminated, planted, scaled_iris


@pytest.mark.parametrize("seed", range(4))
def test_one_cluster_agrees_with_scikit_learns_raw_estimate(seed):
    """Both search at random, so they may end on slightly different halves."""
    rng = np.random.default_rng(seed)
    shape = np.array([[100, 0, 0], [1, 0.5, 0], [0, 0.01, 0.01]])
    X = np.vstack([rng.normal(size=(240, 3)), rng.normal(6, 1, (60, 3))]) @ shape.T
    theirs, fit = MinCovDet(random_state=0).fit(X), mcd_clustering(X, 1, rng=0)
    assert fit.objective == pytest.approx(np.linalg.slogdet(theirs.raw_covariance_)[1], abs=0.02)
    assert np.linalg.norm(np.linalg.solve(shape, fit.centers[0] - theirs.raw_location_)) < 0.2


def test_long_clusters_that_kmeans_cuts_across_are_separated():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1], 150)
    X = rng.normal(size=(300, 2)) * [4, 0.3] + np.outer(truth, [0, 3])
    assert adjusted_rand_score(truth, mcd_clustering(X, 2, rng=0).labels) > 0.95
    assert adjusted_rand_score(truth, kmeans(X, 2, rng=0).labels) < 0.1


@pytest.mark.parametrize("n_features", [2, 8])
@pytest.mark.parametrize("seed", range(6))
def test_three_long_clusters_side_by_side_are_found(seed, n_features):
    truth = elongated(n_features=n_features, rng=seed)
    assert adjusted_rand_score(truth.labels, mcd_clustering(truth.X, 3, rng=seed).labels) > 0.85


@pytest.mark.parametrize("separation", [20, 1e4])
def test_a_far_quarter_of_the_points_gets_a_centre(separation):
    X, labels = planted((300, 100), separation=separation)
    assert adjusted_rand_score(labels, mcd_clustering(X, 2, rng=0).labels) == 1


@pytest.mark.parametrize("seed", range(5))
def test_one_far_outlier_gets_none(seed):
    X, centers = blobs(seed, 4)
    assert bias(mcd_clustering(np.vstack([X, np.full(4, 1e9)]), 3, rng=seed), centers) < 1.5


def test_nor_does_it_take_the_centre_of_a_small_cluster():
    for seed in range(20):
        X = unequal(rng=seed).X
        assert np.abs(mcd_clustering(np.vstack([X, [1e9, 1e9]]), 3, rng=seed).centers).max() < 100


def test_covariances_are_right_for_large_gaussian_clusters_and_label_new_points():
    rng, covariances = np.random.default_rng(0), np.array([[[4, 1.5], [1.5, 1]], [[0.5, 0], [0, 9]]])
    centers = np.array([[0, 0], [30, 0]])
    X = np.vstack(
        [rng.multivariate_normal(*moments, 20_000) for moments in zip(centers, covariances, strict=True)]
    )
    fit, new = mcd_clustering(X, 2, init=centers), rng.uniform(-20, 50, (200, 2))
    np.testing.assert_allclose(fit.covariances, covariances, rtol=0.08, atol=0.1)
    densities = [
        multivariate_normal(*moments).logpdf(new)
        for moments in zip(fit.centers, fit.covariances, strict=True)
    ]
    np.testing.assert_array_equal(fit.predict(new), np.argmax(densities, axis=0))


def test_among_outliers_no_cluster_of_iris_swallows_its_neighbour():
    X, means = scaled_iris()
    assert (
        np.mean([bias(mcd_clustering(contaminated(X, seed), 3, rng=seed), means) for seed in range(10)])
        < 0.15
    )
