"""Which defaults keep a small cluster in clean data, and that a loss is the objective's own choice."""

import numpy as np
import pytest

import algorithms
from sweep.experiment.data.mixtures import unequal
from tests.algorithms.planted import bias


@pytest.mark.parametrize(
    ("name", "remedy"), [("trimmed_kmeans", {"trim": 0.03}), ("noise_clustering", {"delta": 12})]
)
def test_giving_up_the_smallest_cluster_is_the_optimum_until_ignoring_points_costs_more(name, remedy):
    method, truth = getattr(algorithms, name), unequal(rng=0)
    found, from_truth = method(truth.X, 3, rng=0), method(truth.X, 3, init=truth.centers)
    assert bias(from_truth, truth.centers) < 1 < 4 < bias(found, truth.centers)
    assert found.objective < from_truth.objective
    assert bias(method(truth.X, 3, rng=0, **remedy), truth.centers) < 2


def test_m_clustering_mostly_keeps_the_smallest_of_unequal_clusters():
    samples = [unequal(rng=seed) for seed in range(10)]
    assert (
        np.median([bias(algorithms.m_clustering(each.X, 3, rng=0), each.centers) for each in samples]) < 1.5
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [("kmeans", {}), ("svd_kmeans", {}), ("fuzzy_cmeans", {}), ("kernel_kmeans", {"kernel": "linear"})],
)
def test_methods_that_ignore_no_point_find_several_small_far_clusters(name, options):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        far = rng.uniform(40, 200, (4, 2))
        means = np.vstack([[0, 0], far])
        X = np.repeat(means, [100, 10, 10, 10, 10], axis=0) + rng.normal(size=(140, 2))
        method = getattr(algorithms, name)
        assert (
            method(X, 5, rng=seed, **options).objective < 1.01 * method(X, 5, init=means, **options).objective
        )
