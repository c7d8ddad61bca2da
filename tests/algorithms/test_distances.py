import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from algorithms.core.distances import (
    assign_nearest,
    cluster_means,
    distances_to,
    nearest_centers,
    squared_distances,
    transposed,
    two_nearest_centers,
)
from algorithms.core.partition import cluster_sizes, keep_closest, reseed_empty
from algorithms.core.selection import order_statistic

quick = settings(derandomize=True, deadline=None, max_examples=60)
tied_values = st.lists(st.sampled_from([-2.0, 0.0, 0.5, 3.0, np.inf]) | st.floats(-9, 9), min_size=1)


@pytest.mark.parametrize("n_features", [1, 7, 8, 19, 300])
@pytest.mark.parametrize(("n", "n_centers"), [(5, 2), (16, 4), (37, 5), (523, 11)])
@pytest.mark.parametrize("shift", [0, 1e8])
def test_distances_agree_with_scipy(n, n_centers, n_features, shift):
    X = np.random.default_rng(0).normal(size=(n, n_features)) + shift
    centers, columns = X[:n_centers], transposed(X)
    expected = cdist(centers, X, "sqeuclidean")
    np.testing.assert_array_equal(columns, X.T)
    np.testing.assert_allclose(squared_distances(centers, X), expected, rtol=1e-14)
    labels, least, second = two_nearest_centers(X, centers)
    np.testing.assert_array_equal(labels, expected.argmin(axis=0))
    np.testing.assert_allclose([least, second], np.sort(expected, axis=0)[:2], rtol=1e-14)
    assigned, distances = np.empty(n, np.int64), np.empty(n)
    assign_nearest(columns, centers, assigned, distances)
    np.testing.assert_array_equal([assigned, distances], [labels, least])
    distances_to(columns, centers[1], distances)
    np.testing.assert_allclose(distances, expected[1], rtol=1e-14)


def test_the_first_of_equally_near_centres_wins():
    assert nearest_centers(np.zeros((1, 1)), np.array([[2.0], [1], [-1], [1], [-1]]))[0] == 1


def test_means_far_from_the_origin_are_right_to_the_last_place():
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(50_000, 2)) + 1e8, rng.integers(-1, 2, 50_000)
    X[0], labels[0] = 1e100, -1
    expected = [(X[labels == i] - 1e8).mean(axis=0) + 1e8 for i in (0, 1)] + [[7, 7]]  # the last is empty
    means = np.full((3, 2), 7.0)
    cluster_means(X, labels, means)
    np.testing.assert_allclose(means, expected, rtol=2e-16)


@quick
@given(tied_values)
def test_order_statistics_are_the_sorted_values(values):
    assert [order_statistic(np.array(values), rank) for rank in range(len(values))] == sorted(values)


@quick
@given(tied_values, st.floats(0, 1))
def test_exactly_the_closest_points_are_kept(values, share):
    labels, n_kept = np.zeros(len(values), np.int64), max(1, int(share * len(values)))
    keep_closest(labels, np.array(values), n_kept)
    assert set(np.flatnonzero(labels == 0)) == set(np.argsort(values, kind="stable")[:n_kept])


def test_an_empty_cluster_takes_neither_a_trimmed_point_nor_a_cluster_of_one():
    labels = np.array([-1, 0, 1, 1, 1])
    reseed_empty(labels, np.array([9.0, 8, 1, 3, 2]), cluster_sizes(labels, 3))
    assert labels.tolist() == [-1, 0, 1, 2, 1]
