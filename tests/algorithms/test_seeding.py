import numpy as np
import pytest
from scipy.spatial.distance import cdist

from algorithms.core.seeding import SEEDINGS, starts

GRID = 10.0 * np.indices((5, 3)).reshape(2, -1).T


def clusters(means, sizes, rng):
    points = np.repeat(means, sizes, axis=0)
    return points + rng.normal(size=points.shape)


def covers(centers, means):
    return cdist(means, centers).min(axis=1).max() < 4


@pytest.mark.parametrize("n_outliers", [0, 190])
def test_fifteen_clusters_are_found(n_outliers):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = np.vstack([clusters(GRID, 50, rng), rng.uniform(-20, 60, (n_outliers, 2))])
        assert any(covers(start, GRID) for start in starts(X, 15, "robust", 10, seed))


@pytest.mark.parametrize("sizes", [(160, 30, 10), (16_000, 3000, 1000)])
def test_small_clusters_are_found_beside_a_large_one(sizes):
    for seed in range(10):
        X = clusters(GRID[[0, 1, 3]], sizes, np.random.default_rng(seed))
        assert any(covers(start, GRID[[0, 1, 3]]) for start in starts(X, 3, "robust", 10, seed))


def test_one_of_three_equal_clusters_is_found_however_far():
    means = np.array([[0, 0], [10, 0], [1e6, 0]])
    X = clusters(means, 50, np.random.default_rng(0))
    assert any(covers(start, means) for start in starts(X, 3, "robust", 10, 0))


@pytest.mark.parametrize(("n_outliers", "width"), [(1, 0), (15, 0), (38, 0), (38, 1), (64, 1e3)])
def test_some_starts_visit_far_points_and_some_shun_them_while_kmeans_plus_plus_always_visits(
    n_outliers, width
):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = np.vstack([clusters(GRID[:3], 50, rng), rng.normal(1e4, width, (n_outliers, 2))])
        visits = starts(X, 3, "robust", 10, seed).max(axis=(1, 2)) > 30
        assert visits.any()
        assert not visits.all()
        assert (starts(X, 3, "kmeans++", 10, seed).max(axis=(1, 2)) > 30).all()


@pytest.mark.parametrize("bounded", [True, False])
def test_several_small_far_groups_are_seeded_together(bounded):
    means = np.array([[0, 0], [10, 0], [300, 0], [300, 80], [-200, 0]])
    for seed in range(10):
        X = clusters(means, [100, 100, 10, 10, 10], np.random.default_rng(seed))
        assert any(covers(start, means) for start in starts(X, 5, "robust", 10, seed, bounded=bounded))


def test_a_far_point_is_visited_though_the_starts_see_only_a_sample():
    X = np.vstack([clusters(GRID[:2], 20_000, np.random.default_rng(0)), [1e9, 0]])
    assert starts(X, 3, "robust", 10, 0).max() == 1e9


def test_a_repeated_centre_is_moved_to_an_unserved_cluster_and_not_to_an_outlier():
    X = np.vstack([clusters(GRID[:3], 50, np.random.default_rng(0)), [1e6, 0]])
    (start,) = starts(X, 3, GRID[[0, 0, 1]], 1, None)
    np.testing.assert_array_equal(start[[0, 2]], GRID[:2])
    assert covers(start, GRID[:3])


def test_random_starts_are_uniform():
    X = np.array([[0.0], [1], [2], [1000]])
    _, counts = np.unique(starts(X, 2, "random", 2000, 0), return_counts=True)
    np.testing.assert_allclose(counts, 1000, rtol=0.1)


@pytest.mark.parametrize("init", SEEDINGS)
def test_starts_are_distinct_points_when_nearly_all_coincide(init):
    X = np.vstack([np.zeros((5000, 1)), [[1.0], [1e9]]])
    for start in starts(X, 3, init, 10, 0):
        assert sorted(start[:, 0]) == [0, 1, 1e9]


@pytest.mark.parametrize("init", SEEDINGS)
def test_more_starts_extend_fewer(init):
    X = clusters(GRID[:3], 50, np.random.default_rng(0))
    np.testing.assert_array_equal(starts(X, 3, init, 10, 0)[:4], starts(X, 3, init, 4, 0))


def test_distances_that_are_looked_up_give_the_starts_of_those_that_are_measured(monkeypatch):
    X = np.random.default_rng(0).normal(size=(90, 300))
    looked_up = starts(X, 20, "kmeans++", 10, 0)
    monkeypatch.setattr("algorithms.core.plusplus.LARGEST_TABLE", 0)
    np.testing.assert_array_equal(starts(X, 20, "kmeans++", 10, 0), looked_up)
