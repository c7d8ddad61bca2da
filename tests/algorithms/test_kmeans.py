"""k-means on data large enough for blocks and ranking, and its k-means++ starts."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import chisquare
from sklearn.cluster import KMeans

from algorithms import kmeans
from algorithms.core.plusplus import plusplus


def sample(n, n_features, n_clusters, spread):
    rng = np.random.default_rng(0)
    means = spread * rng.normal(size=(n_clusters, n_features))
    return means[rng.integers(n_clusters, size=n)] + rng.normal(size=(n, n_features))


@pytest.mark.parametrize("shape", [(40_003, 20, 70), (3001, 900, 11)])
@pytest.mark.parametrize("max_iter", [1, 6])
def test_iterates_in_blocks_are_scikit_learns(shape, max_iter):
    X, k = sample(*shape, spread=0.3), shape[2]
    expected = KMeans(k, init=X[:k], max_iter=max_iter, tol=0).fit(X)
    fit = kmeans(X, k, init=X[:k], max_iter=max_iter)
    np.testing.assert_array_equal(fit.labels, expected.labels_)
    np.testing.assert_allclose(fit.centers, expected.cluster_centers_, atol=1e-12)
    assert fit.objective == pytest.approx(expected.inertia_)


def test_an_empty_cluster_is_filled_in_blocks_too():
    X = sample(3001, 900, 11, spread=1)
    fit = kmeans(X, 11, init=np.vstack([X[:10], np.full(900, 1e30)]))
    assert fit.converged
    np.testing.assert_allclose(fit.centers, [X[fit.labels == i].mean(axis=0) for i in range(11)], atol=1e-12)


def test_the_best_of_roughly_ranked_starts_is_taken_to_a_fixed_point():
    X = sample(20_000, 2, 6, spread=0.5)
    fit = kmeans(X, 6, rng=0)
    assert fit.converged
    np.testing.assert_array_equal(fit.labels, cdist(X, fit.centers).argmin(axis=1))
    np.testing.assert_allclose(fit.centers, [X[fit.labels == i].mean(axis=0) for i in range(6)], atol=1e-13)


def test_the_default_finds_every_one_of_many_separate_clusters():
    rng = np.random.default_rng(0)
    means = 3 * rng.normal(size=(80, 12))
    X = np.repeat(means, 20, axis=0) + rng.normal(size=(1600, 12))
    assert kmeans(X, 80, rng=0).objective <= 1.001 * kmeans(X, 80, init=means).objective


def test_the_second_centre_is_the_better_of_two_drawn_by_squared_distance():
    X = np.random.default_rng(0).normal(size=(19, 1))  # a tile and a part of one
    d = cdist(X, X, "sqeuclidean")
    expected = np.zeros((19, 19))
    for first in range(19):
        chance, potential = d[first] / d[first].sum(), np.minimum(d[first], d).sum(axis=1)
        for a, b in np.ndindex(19, 19):
            expected[first, b if potential[b] < potential[a] else a] += chance[a] * chance[b] / 19
    rows = cdist(plusplus(X, 2, 20_000, np.random.default_rng(1)).reshape(-1, 1), X).argmin(axis=1)
    assert (rows[::2] != rows[1::2]).all()
    assert chisquare(np.bincount(rows[1::2], minlength=19), 20_000 * expected.sum(axis=0)).pvalue > 0.001


def test_starts_never_repeat_a_point_among_ties_and_extremes():
    X = np.repeat([[0.0], [1e-9], [1.0], [1e100]], [50, 1, 30, 2], axis=0)
    assert (np.sort(plusplus(X, 4, 200, np.random.default_rng(0)), axis=1) == np.unique(X)[:, None]).all()
