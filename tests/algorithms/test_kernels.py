import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise

from algorithms import kernels
from algorithms.core.sharing import Memo, sharing
from algorithms.kernel_methods.input_space import centers_of

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(37, 5)), RNG.normal(size=(11, 5))
WEIGHTS = RNG.random((2, 37)) * (RNG.random((2, 37)) < 0.7)


@pytest.mark.parametrize(
    ("kernel", "reference"),
    [
        (kernels.linear(), pairwise.linear_kernel),
        (kernels.polynomial(3, 0.5), lambda A, B: pairwise.polynomial_kernel(A, B, 3, 1, 0.5)),
        (kernels.gaussian(2), lambda A, B: pairwise.rbf_kernel(A, B, 1 / 8)),
        (kernels.as_kernel(pairwise.laplacian_kernel), pairwise.laplacian_kernel),
    ],
)
def test_gram_matrices_match_scikit_learn(kernel, reference):
    np.testing.assert_allclose(kernel(X, Y), reference(X, Y), rtol=1e-12)
    np.testing.assert_allclose(kernel(X), reference(X, X), rtol=1e-12)
    np.testing.assert_allclose(kernel.diagonal(np.vstack([X, X])), np.tile(reference(X, X).diagonal(), 2))


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.sampled_from([1, 4, 7, 40]), st.sampled_from([0, 1e8]), st.floats(0.1, 10), st.integers(0, 99))
def test_gaussian_is_exact_far_from_the_origin_and_among_far_outliers(n_features, shift, sigma, seed):
    points = np.random.default_rng(seed).normal(size=(30, n_features)) + shift
    points[:5] += 1e6
    K = kernels.gaussian(sigma)(points)
    np.testing.assert_allclose(K, np.exp(-cdist(points, points, "sqeuclidean") / (2 * sigma**2)), atol=1e-12)
    assert (K == K.T).all() and (K.diagonal() == 1).all()


def test_shared_distances_change_no_gram_matrix():
    points = RNG.normal(size=(20, 40))
    alone = [kernels.gaussian(sigma)(points) for sigma in (3, 9)]
    with sharing(Memo(points)):
        np.testing.assert_array_equal([kernels.gaussian(sigma)(points) for sigma in (3, 9)], alone)


@pytest.mark.parametrize(("sigma", "expected"), [(1e-300, np.eye(37)), (1e300, np.ones((37, 37)))])
def test_extreme_widths_give_the_limits(sigma, expected):
    np.testing.assert_array_equal(kernels.gaussian(sigma)(X), expected)


@pytest.mark.parametrize(
    "kernel", [kernels.linear(), kernels.polynomial(2, 1), kernels.polynomial(3, 1), kernels.gaussian(2)]
)
def test_preimage_is_nearest_to_the_centroid_in_feature_space(kernel):
    points = X + 2
    for z, weights in zip(centers_of(points, WEIGHTS, kernel, "fixed_point"), WEIGHTS, strict=True):

        def distance(z, shares=weights / weights.sum()):  # noqa: B008
            return kernel(z[None]).item() - 2 * kernel(z[None], points)[0] @ shares

        found = minimize(
            distance, points.mean(axis=0), method="Powell", options={"xtol": 1e-9, "ftol": 1e-15}
        )
        np.testing.assert_allclose(z, found.x, atol=1e-5)


def test_a_plain_function_gets_the_same_preimage_numerically():
    custom = kernels.as_kernel(lambda A, B: pairwise.rbf_kernel(A, B, 1 / 8))
    expected = centers_of(X, WEIGHTS, kernels.gaussian(2), "fixed_point")
    np.testing.assert_allclose(centers_of(X, WEIGHTS, custom, "fixed_point"), expected, atol=1e-6)


@pytest.mark.parametrize("sigma", [1e-3, 1e-300])
def test_when_all_affinities_underflow_the_preimage_is_the_member_nearest_to_the_mean(sigma):
    members = X[WEIGHTS[0] > 0]
    nearest = cdist([np.average(X, axis=0, weights=WEIGHTS[0])], members).argmin()
    np.testing.assert_allclose(
        centers_of(X, WEIGHTS, kernels.gaussian(sigma), "fixed_point")[0], members[nearest]
    )


def test_a_plain_function_cannot_alter_the_points():
    def careless(A, B):
        A *= 2
        return A @ B.T

    points = X.copy()
    np.testing.assert_allclose(kernels.as_kernel(careless)(points), 2 * X @ X.T)
    np.testing.assert_array_equal(points, X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernels.gaussian(0), "sigma must be a number above 0"),
        (lambda: kernels.polynomial(1.5), "degree must be a whole number"),
        (lambda: kernels.as_kernel("rbf"), "kernel must be one of"),
        (lambda: kernels.linear()(X, Y[:, :2]), "5 features and Y has 2"),
        (lambda: kernels.polynomial(9)(X * 1e100), "overflows"),
        (lambda: kernels.as_kernel(lambda A, B: A)(X), "must have shape"),
        (lambda: kernels.as_kernel(lambda A, B: A @ B.T * np.nan)(X), "NaN"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("distance", [1e3, 1e12, 1e100])
@pytest.mark.parametrize("plain_function", [False, True])
def test_a_far_point_does_not_lead_the_preimage_to_a_lone_member(distance, plain_function):
    group = np.random.default_rng(0).normal(size=(50, 2))
    points = np.vstack([group, [8, 0], [distance, 0]])
    kernel = kernels.as_kernel(lambda A, B: np.exp(-cdist(A, B, "sqeuclidean") / 2))
    expected = centers_of(group, np.ones((1, 50)), kernels.gaussian(1), "fixed_point")
    found = centers_of(
        points, np.ones((1, 52)), kernel if plain_function else kernels.gaussian(1), "fixed_point"
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)
