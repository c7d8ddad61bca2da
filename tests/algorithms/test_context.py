import numpy as np
import pytest

from algorithms import context_clustering
from algorithms.fuzzy.context import context_weights
from tests.algorithms.planted import bias, blobs, planted


def test_points_of_a_gaussian_cluster_have_full_weight_and_a_far_one_fades_with_the_fourth_power():
    X = np.vstack([blobs(0)[0], [1e3, 0], [1e4, 0]])
    weights = context_weights(X, 3, "density")
    assert (weights[:150] == 1).mean() > 0.98
    assert weights[-2] / weights[-1] == pytest.approx(1e4, rel=0.05)


def test_none_of_many_clusters_is_missed_by_the_sample_that_density_is_measured_on():
    X, labels = planted((100,) * 40 + (60,) * 40, separation=50)
    assert np.bincount(labels, context_weights(X, 80, "density")).min() > 50


@pytest.mark.parametrize("seed", range(3))
def test_a_cluster_of_an_eighth_of_the_points_is_not_taken_for_outliers(seed):
    means = np.array([[0, 0, 0], [8, 0, 0], [0, 8, 0]])
    X = np.repeat(means, [1500, 700, 300], axis=0) + np.random.default_rng(seed).normal(size=(2500, 3))
    assert bias(context_clustering(X, 3, rng=seed), means) < 2
