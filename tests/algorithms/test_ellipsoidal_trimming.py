import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from algorithms import ellipsoidal_trimming, kernels, kmeans
from algorithms.kernel_methods.ellipsoid import SLACK, boundary_weights

TRUTH = np.array([[0.0, 0.0], [8.0, 0.0], [0.0, 8.0]])
CLEAN = np.repeat(TRUTH, 60, axis=0) + np.random.default_rng(0).normal(size=(180, 2))
SCATTERED = np.vstack([CLEAN, np.random.default_rng(1).uniform(-50, 50, (45, 2))])


def error(fit):
    return cdist(TRUTH, fit.centers).min(axis=1).max()


@pytest.mark.parametrize("X", [SCATTERED, np.vstack([CLEAN, np.full((45, 2), 60.0)])])
@pytest.mark.parametrize("kernel", ["gaussian", "linear", "polynomial"])
def test_it_recovers_clusters_from_a_fifth_of_outliers_that_break_kmeans(X, kernel):
    fit = ellipsoidal_trimming(X, 3, kernel=kernel, rng=0)
    assert error(fit) < 1 and error(kmeans(X, 3, rng=0)) > 3
    assert np.sum(fit.labels == -1) == 57 and np.mean(fit.labels[180:] == -1) > 0.9
    np.testing.assert_array_equal(fit.memberships.sum(axis=1), fit.labels >= 0)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(
    st.integers(0, 999),
    st.floats(0.01, 0.5),
    st.sampled_from([kernels.gaussian(1), kernels.polynomial(2, 1)]),
)
def test_the_ellipsoid_covers_all_points_and_touches_those_with_weight(seed, c, kernel):
    X = np.random.default_rng(seed).normal(size=(150, 2))
    alpha = boundary_weights(X, kernel, c, 10.0)
    values, vectors = np.linalg.eigh(kernel(X) + 10.0)
    features = vectors * np.sqrt(np.maximum(values, 0))
    E = c * (np.eye(150) + (features.T * alpha) @ features)
    reach = np.sum(features.T * np.linalg.solve(E, features.T), axis=0)
    assert alpha.min() >= 0 and reach.max() <= 1 + SLACK and reach[alpha > 0].min() >= 1 - SLACK


def test_the_linear_kernel_trims_the_corners_of_a_triangle_first():
    corners = np.array([[0.0, 0.0], [9.0, 1.0], [2.0, 3.0]])
    X = np.vstack([corners, np.random.default_rng(0).dirichlet([2, 2, 2], 97) @ corners])
    fit = ellipsoidal_trimming(X, 1, kernel="linear", trim=0.03, thickness=0.01)
    assert np.flatnonzero(fit.labels < 0).tolist() == [0, 1, 2]


def test_no_trimming_is_kmeans():
    np.testing.assert_array_equal(
        ellipsoidal_trimming(SCATTERED, 3, trim=0, rng=0).centers, kmeans(SCATTERED, 3, rng=0).centers
    )


@pytest.mark.parametrize("kernel", ["gaussian", "linear"])
def test_shifted_data_give_shifted_centres(kernel):
    X = np.round(SCATTERED * 1024) / 1024  # exact after the shift too
    near, far = (ellipsoidal_trimming(X + s, 3, kernel=kernel, init=TRUTH + s) for s in (0, 1e8))
    np.testing.assert_allclose(far.centers - 1e8, near.centers, atol=1e-6)


@pytest.mark.parametrize("distance", [1e2, 1e4, 1e6, 1e12])
@pytest.mark.parametrize("kernel", ["gaussian", "linear", "polynomial"])
def test_one_outlier_is_trimmed_at_any_distance(kernel, distance):
    fit = ellipsoidal_trimming(np.vstack([CLEAN, [distance, distance]]), 3, kernel=kernel, trim=0.05, rng=0)
    assert fit.labels[-1] == -1 and error(fit) < 0.6


@pytest.mark.parametrize("sigma", [1e-200, 1e-3, 1e4, 1e200])
def test_any_width_gives_finite_centres(sigma):
    assert np.isfinite(ellipsoidal_trimming(CLEAN, 3, kernel=kernels.gaussian(sigma), rng=0).centers).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"trim": 0.99}, "too few for 3"), ({"kernel": lambda A, B: -A @ B.T}, "positive semi-definite")],
)
def test_bad_settings_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        ellipsoidal_trimming(CLEAN, 3, **options)


@pytest.mark.parametrize("kernel", ["gaussian", "linear", "polynomial"])
@pytest.mark.parametrize("distance", [60, 1e6])
@pytest.mark.parametrize("sizes", [[20], [45], [25, 25]])
def test_compact_far_groups_within_the_share_are_trimmed_whole(kernel, distance, sizes):
    places = np.repeat([[distance, 0], [0, -distance]][: len(sizes)], sizes, axis=0)
    X = np.vstack([CLEAN, places + 0.5 * np.random.default_rng(0).normal(size=places.shape)])
    fit = ellipsoidal_trimming(X, 3, kernel=kernel, rng=0)
    assert (fit.labels[180:] == -1).all() and error(fit) < 1
    np.testing.assert_array_equal(fit.predict(X), fit.labels)


def test_a_far_cluster_within_the_share_is_kept_when_a_centre_is_free_for_it():
    X = np.vstack([CLEAN, CLEAN[:45] + 1e3])
    assert cdist([[1e3, 1e3]], ellipsoidal_trimming(X, 4, rng=0).centers).min() < 1
