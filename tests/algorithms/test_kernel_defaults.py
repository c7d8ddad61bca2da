"""The kernel methods' defaults follow the data, and their fits judge new points through the kernel."""

import pickle

import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_iris, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.preprocessing import minmax_scale

from algorithms import convex_nmf, ellipsoidal_trimming, kernel_fuzzy_cmeans, kernel_kmeans, kernels, symnmf
from algorithms.core.radius import cluster_radius
from algorithms.kernel_methods.nonnegative import nonnegative_coefficients
from algorithms.kernel_methods.widths import curved_groups
from sweep.experiment.data.contamination import uniform
from sweep.experiment.data.curves import rings
from tests.algorithms.planted import contaminated, planted

CLEAN, CLASSES = planted((50, 40, 30), separation=9)
DIRTY = contaminated(CLEAN, 0, spread=2)
RINGS, RING_OF = make_circles(400, factor=0.15, noise=0.04, random_state=0)
CENTROID_METHODS = [kernel_kmeans, kernel_fuzzy_cmeans, symnmf]


def means_of(X, classes):
    return np.array([X[classes == i].mean(axis=0) for i in range(classes.max() + 1)])


@pytest.mark.parametrize("method", [*CENTROID_METHODS, convex_nmf, ellipsoidal_trimming])
@pytest.mark.parametrize("kernel", ["gaussian", "polynomial"])
def test_default_parameters_follow_the_units_of_the_data(method, kernel):
    fit, scaled = (method(unit * DIRTY, 3, kernel=kernel, init=unit * CLEAN[:3]) for unit in (1, 1024))
    np.testing.assert_allclose(scaled.centers / 1024, fit.centers, atol=1e-4)
    np.testing.assert_array_equal(scaled.labels, fit.labels)


@pytest.mark.parametrize(("sigma", "used"), [("auto", 1.5 * cluster_radius(CLEAN, 3)), (1, 1), (40, 40)])
def test_the_objective_is_that_of_the_sigma_given_or_of_one_and_a_half_radii(sigma, used):
    fit = kernel_kmeans(CLEAN, 3, kernel=kernels.gaussian(sigma), rng=0)
    parts = [np.exp(-cdist(*[CLEAN[fit.labels == i]] * 2, "sqeuclidean") / (2 * used**2)) for i in range(3)]
    assert fit.objective == pytest.approx(sum(len(K) - K.sum() / len(K) for K in parts))


@pytest.mark.parametrize("kernel", [kernels.gaussian(), kernels.polynomial()])
def test_a_default_kernel_called_by_itself_takes_its_scale_from_the_second_argument(kernel):
    np.testing.assert_allclose(kernel(CLEAN[:5], CLEAN), kernel(CLEAN)[:5])


@pytest.mark.parametrize("method", [*CENTROID_METHODS, ellipsoidal_trimming])
@pytest.mark.parametrize("distance", [1e2, 1e6])
def test_one_far_outlier_moves_no_centre(method, distance):
    fit = method(np.vstack([CLEAN, [distance, distance]]), 3, rng=0)
    assert cdist(means_of(CLEAN, CLASSES), fit.centers).min(axis=1).max() < 0.5


@pytest.mark.parametrize("method", CENTROID_METHODS)
@pytest.mark.parametrize("size", [6, 60])
def test_a_far_mass_takes_a_centre_when_the_objective_says_so(method, size):
    mass, means = np.full(2, 1e6), means_of(CLEAN, CLASSES)
    X = np.vstack([CLEAN, np.tile(mass, (size, 1))])
    starts = [means, *(np.vstack([np.delete(means, i, axis=0), mass]) for i in range(3))]
    fit = method(X, 3, rng=0)
    assert fit.objective <= 1.0001 * min(method(X, 3, init=start).objective for start in starts)
    assert (fit.centers.max() > 1e5) == (size == 60)


def test_kernel_kmeans_gives_a_far_mass_to_the_cluster_where_it_costs_least():
    X, kernel = np.vstack([CLEAN, np.full((8, 2), 1e3)]), kernels.gaussian(2.5)

    def objective(host):
        labels = np.append(CLASSES, [host] * 8)
        return sum(len(K) - K.sum() / len(K) for K in (kernel(X[labels == i]) for i in range(3)))

    for corner in ([1, 1], [1, -1], [-1, 1], [-1, -1]):
        X[-8:] = 1e3 * np.array(corner)
        assert kernel_kmeans(X, 3, kernel=kernel, rng=0).objective == pytest.approx(
            min(map(objective, range(3)))
        )


@pytest.mark.parametrize(("n_features", "n_clusters"), [(2, 20), (20, 8), (100, 3), (500, 3)])
def test_fuzzy_centroids_stay_apart_unless_a_named_fuzzifier_merges_them(n_features, n_clusters):
    X, classes = planted((20,) * n_clusters, separation=10 + n_features**0.5, n_features=n_features)
    means = means_of(X, classes)
    fit = kernel_fuzzy_cmeans(X, n_clusters, n_init=3, rng=0)
    assert cdist(means, fit.centers).min(axis=1).max() < 0.1 * pdist(means).min()
    if n_features == 500:
        named = kernel_fuzzy_cmeans(X, n_clusters, fuzzifier="power", n_init=3, rng=0)
        assert pdist(named.centers).max() < 0.01 * pdist(means).min()


@pytest.mark.parametrize("method", [*CENTROID_METHODS, convex_nmf])
@pytest.mark.parametrize("rank", [None, 40])
def test_new_points_of_a_ring_join_it_although_its_centre_does_not_tell(method, rank):
    fit = method(RINGS[:200], 2, kernel=kernels.gaussian(0.3), rank=rank, rng=0)
    labels = pickle.loads(pickle.dumps(fit)).predict(RINGS)
    np.testing.assert_array_equal(labels[:200], fit.labels)
    assert ari(RING_OF, labels) == 1
    assert ari(RING_OF, cdist(RINGS, fit.centers).argmin(axis=1)) < 0.8


@pytest.mark.parametrize("method", [*CENTROID_METHODS, convex_nmf, ellipsoidal_trimming])
@pytest.mark.parametrize("max_iter", [1, 300])
@pytest.mark.parametrize(
    "kernel", ["linear", "polynomial", kernels.gaussian(1e-3), kernels.gaussian(0.7), kernels.gaussian(300)]
)
def test_training_points_get_their_labels_under_any_kernel_and_before_convergence(method, kernel, max_iter):
    X = DIRTY.copy()
    fit = method(X, 4, kernel=kernel, n_init=2, max_iter=max_iter, rng=0)
    X[:] = 0  # the fit must have its own copy
    np.testing.assert_array_equal(fit.predict(DIRTY), fit.labels)


def test_a_new_point_beyond_delta_is_noise():
    fit = kernel_fuzzy_cmeans(CLEAN, 3, delta="auto", rng=0)
    assert fit.predict([*fit.centers, [1e3, 0]]).tolist() == [0, 1, 2, -1]


@pytest.mark.parametrize("kernel", ["gaussian", "linear"])
def test_ellipsoidal_trimming_judges_new_points_like_those_beside_them(kernel):
    fit = ellipsoidal_trimming(DIRTY, 3, kernel=kernel, rng=0)
    assert np.mean(fit.predict(DIRTY + 1e-6) == fit.labels) > 0.95
    assert fit.predict([*fit.centers, [1e3, 0]]).tolist() == [0, 1, 2, -1]


@pytest.mark.parametrize(("n_vectors", "n_features"), [(1, 3), (3, 3), (8, 20), (30, 40), (9, 2)])
@pytest.mark.parametrize("offset", [0, 30], ids=["spread", "nearly parallel"])
def test_nonnegative_coefficients_fit_as_well_as_scipys(n_vectors, n_features, offset):
    rng = np.random.default_rng(0)
    vectors, X = (offset + rng.normal(size=(count, n_features)) for count in (n_vectors, 50))
    vectors *= 10.0 ** rng.integers(-4, 4, (n_vectors, 1))
    W = nonnegative_coefficients(vectors @ vectors.T, vectors @ X.T)
    assert W.min() >= 0
    expected = [nnls(vectors.T, x)[1] for x in X]
    np.testing.assert_allclose(np.linalg.norm(X - W.T @ vectors, axis=1), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_scattered_outliers_are_no_curved_cluster(seed):
    X = minmax_scale(load_iris().data)
    for count in (16, 26, 37, 64):
        assert curved_groups(np.vstack([X, uniform(X, count, rng=seed)]), 3) is None


@pytest.mark.parametrize("method", CENTROID_METHODS)
def test_the_default_sigma_narrows_to_part_moons(method):
    X, classes = make_moons(400, noise=0.05, random_state=0)
    fit = method(X, 2, rng=0)
    assert ari(classes, fit.labels) > 0.95
    np.testing.assert_array_equal(fit.predict(X), fit.labels)


@pytest.mark.parametrize("method", [kernel_kmeans, kernel_fuzzy_cmeans])
@pytest.mark.parametrize("n_outliers", [0, 30])
def test_the_default_sigma_narrows_to_part_rings(method, n_outliers):
    X, classes = make_circles(300, factor=0.3, noise=0.04, random_state=0)
    outliers = np.random.default_rng(0).uniform(-1, 1, (n_outliers, 2))
    assert ari(classes, method(np.vstack([X, outliers]), 2, rng=0).labels[:300]) > 0.95


@pytest.mark.parametrize("mass", [0, 15, 40])
def test_compact_clusters_among_outliers_keep_the_usual_sigma(mass):
    X = np.vstack([DIRTY, 100 + np.random.default_rng(0).normal(size=(mass, 2))])
    assert all(curved_groups(X, n_clusters) is None for n_clusters in range(1, 6))


@pytest.mark.parametrize("sigma", 2.0 ** np.arange(-5, 2))
def test_at_no_sigma_is_the_objective_lowest_on_rings_whose_radii_are_as_one_to_two(sigma):
    data, kernel = rings(rng=0), kernels.gaussian(sigma)
    of_rings = sum(len(K) - K.sum() / len(K) for K in (kernel(data.X[data.labels == i]) for i in range(2)))
    assert kernel_kmeans(data.X, 2, kernel=kernel, n_init=30, rng=0).objective < of_rings
