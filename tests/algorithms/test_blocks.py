import numpy as np
import pytest
from scipy.spatial.distance import cdist

from algorithms import fuzzy_cmeans
from algorithms.core.distances import nearest_centers, squared_distances
from algorithms.kernel_methods.gram import Matrix


def one_step(X, centers):
    """Fuzzy c-means at m = 2, from differences."""
    closeness = 1 / np.maximum(cdist(centers, X, "sqeuclidean"), 1e-300)
    weights = np.square(closeness / closeness.sum(axis=0))
    return np.array([v + w @ (X - v) / w.sum() for v, w in zip(centers, weights, strict=True)])


@pytest.mark.parametrize("n_features", [3, 5, 6, 7, 16])
@pytest.mark.parametrize(
    "offsets",
    [(0, 5, 10), (0, 60, 120), (0, 5, 1e6), (1e8, 1e8 + 5, 1e8 + 10), (-1e8, 0, 1e8)],
    ids=["central", "borderline", "one far", "shifted", "far apart"],
)
@pytest.mark.parametrize("ordered", [True, False])
def test_a_fuzzy_step_keeps_its_digits_wherever_the_clusters_lie(n_features, offsets, ordered):
    rng = np.random.default_rng(0)
    X = np.repeat(offsets, 700)[:, None] + rng.normal(size=(2100, n_features))
    start = X[::700].copy()
    X = X if ordered else rng.permutation(X)
    fit = fuzzy_cmeans(X, 3, fuzzifier="power", init=start, max_iter=1)
    np.testing.assert_allclose(fit.centers, one_step(X, start), rtol=1e-15, atol=1e-11)
    closeness = 1 / cdist(X, fit.centers, "sqeuclidean")
    np.testing.assert_allclose(fit.memberships, closeness / closeness.sum(axis=1, keepdims=True), rtol=1e-10)
    assert fit.objective == pytest.approx((1 / closeness.sum(axis=1)).sum(), rel=1e-11)


@pytest.mark.parametrize("n", [1, 15, 16, 17, 32, 47])
def test_every_point_finds_the_first_of_its_nearest_centres_whatever_their_number(n):
    rng = np.random.default_rng(n)
    X, centers = rng.integers(3, size=(n, 2)).astype(float), rng.integers(3, size=(7, 2)).astype(float)
    expected = cdist(centers, X, "sqeuclidean")
    np.testing.assert_array_equal(squared_distances(centers, X), expected)
    np.testing.assert_array_equal(nearest_centers(X, centers), (expected.argmin(0), expected.min(0)))


@pytest.mark.parametrize("n", [3, 4, 5, 6, 7, 33])
@pytest.mark.parametrize("n_rows", [1, 2, 3, 7])
def test_a_few_rows_times_a_gram_matrix_of_any_size(n, n_rows):
    rng = np.random.default_rng(0)
    features, rows = rng.random((n, 5)), rng.random((n_rows, n))
    K = features @ features.T
    np.testing.assert_allclose(Matrix(K).times(rows), rows @ K, rtol=1e-14)


@pytest.mark.parametrize("copies", [1, 40])
def test_wide_centres_that_lie_on_points_fit_them_exactly(copies):
    points = np.random.default_rng(0).normal(size=(30, 50))
    fit = fuzzy_cmeans(np.repeat(points, copies, axis=0), 30, init=points)
    np.testing.assert_array_equal(fit.centers, points)
    assert (fit.objective, fit.converged) == (0, True)
