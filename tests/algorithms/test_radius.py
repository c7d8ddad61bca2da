import numpy as np
import pytest

from algorithms.core.radius import cluster_radius
from tests.algorithms.planted import contaminated, planted, scaled_iris


@pytest.mark.parametrize(("n_features", "deviations"), [(2, 1.665), (100, 14.1)])
def test_the_radius_is_the_median_distance_within_a_gaussian_cluster(n_features, deviations):
    """That is √2 times the median of the χ distribution."""
    X, _ = planted((1000,) * 3, 3, 300, n_features)
    assert cluster_radius(X, 3) == pytest.approx(3 * deviations, rel=0.1)


@pytest.mark.parametrize("n_features", [2, 100])
@pytest.mark.parametrize(
    ("sizes", "widths"),
    [
        ((240, 80, 80), (0.1, 1, 1)),
        ((320, 40, 40), (1e-6, 1, 1)),
        ((500, 100, 100), (0, 1, 1)),
        ((100, 100, 100), (0.1, 0.1, 1)),
        ((300, 100), (0.01, 1)),
        ((60,) * 30, (0.1,) * 29 + (1,)),
    ],
)
def test_a_tight_majority_leaves_the_radius_of_the_wide_clusters(sizes, widths, n_features):
    for seed in range(3):
        X, labels = planted(sizes, widths, 60, n_features, seed)
        alone = cluster_radius(X[labels == len(sizes) - 1], 1)
        assert cluster_radius(X, len(sizes)) == pytest.approx(alone, rel=0.3)


def test_wide_clusters_ten_deviations_from_a_tight_majority_set_the_radius_in_every_sample():
    for seed in range(100):
        assert cluster_radius(planted((240, 80, 80), (0.1, 1, 1), 10, seed=seed)[0], 3) > 1.2


@pytest.mark.parametrize("width", [0.25, 0.4, 0.6])
def test_whole_numbers_have_a_radius_of_a_step_or_two(width):
    assert 1 <= cluster_radius(np.round(planted((80,) * 3, width, 10)[0]), 3) <= 2


@pytest.mark.parametrize(
    "X",
    [
        np.round(planted((80,) * 3, 0.3, 10)[0]),
        planted((80,) * 3, 0)[0],
        planted((120, 60, 60), (0, 1, 1))[0],
        scaled_iris()[0],
    ],
    ids=["whole numbers", "three places", "half identical", "iris"],
)
def test_moving_one_row_a_little_hardly_moves_the_radius(X):
    radius = cluster_radius(X, 3)
    for row in range(0, len(X), 7):
        moved = X.copy()
        moved[row, 0] += 1e-7
        assert cluster_radius(moved, 3) == pytest.approx(radius, rel=0.05)


@pytest.mark.parametrize("n_features", [1, 2, 100])
@pytest.mark.parametrize("n_clusters", [1, 2, 3, 8])
def test_far_scatter_is_no_wide_cluster_even_where_clusters_are_lacking(n_features, n_clusters):
    for seed in range(10):
        X = np.random.default_rng(seed).normal(size=(120, n_features))
        assert cluster_radius(contaminated(X, seed, 1e6), n_clusters) < 2 * cluster_radius(X, n_clusters)


@pytest.mark.parametrize("width", [0, 1, 1e4])
def test_a_far_group_does_not_blur_the_clusters_that_there_are(width):
    X, _ = scaled_iris()
    far = np.random.default_rng(0).normal(1e6, width, (50, 4))
    assert cluster_radius(np.vstack([X, far]), 3) == pytest.approx(cluster_radius(X, 3), rel=0.4)


@pytest.mark.parametrize("separation", [2, 8])
@pytest.mark.parametrize("count", [8, 20])
def test_huge_errors_in_one_column_are_no_wide_cluster(separation, count):
    for seed in range(10):
        X, _ = planted((100, 100), separation=separation, n_features=6, seed=seed)
        spoilt = X.copy()
        spoilt[:count, 0] = np.random.default_rng(seed).uniform(1e3, 1e4, count)
        assert cluster_radius(spoilt, 2) < 1.5 * cluster_radius(X, 2)


@pytest.mark.parametrize("n_features", [2, 10])
@pytest.mark.parametrize("width", [0.02, 0.3])
def test_a_cluster_too_small_to_show_leaves_a_tight_majority_no_say(width, n_features):
    for seed in range(10):
        X, labels = planted((420, 8, 50, 60, 62), (width, 1, 1, 1, 1), 12, n_features, seed)
        assert cluster_radius(X, 5) > 0.7 * cluster_radius(X[labels == 4], 1)
