import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_circles
from sklearn.metrics import adjusted_rand_score

import algorithms
from algorithms import fuzzifiers, kernel_fuzzy_cmeans, kernel_kmeans, kernels, symnmf
from algorithms.core.sharing import Memo, sharing
from algorithms.kernel_methods.gram import Matrix, gram_of
from algorithms.kernel_methods.input_space import one_hot
from algorithms.kernel_methods.symmetric_nmf import scaled_start
from algorithms.kernel_methods.symmetric_solvers import accelerated, multiplicative

IRIS = (load_iris().data - load_iris().data.min(axis=0)) / np.ptp(load_iris().data, axis=0)
TRUTH = IRIS.reshape(3, 50, 4).mean(axis=1)
QUARTER = kernels.gaussian(0.25)
METHODS = pytest.mark.parametrize("method", [kernel_kmeans, symnmf, kernel_fuzzy_cmeans])


def bias(centers, truth=TRUTH):
    costs = cdist(centers, truth, "sqeuclidean")
    return np.sqrt(costs[linear_sum_assignment(costs)].sum())


def contaminated(seed):
    return np.vstack([IRIS, np.random.default_rng(seed).random((64, 4))])


def feature_map(K):
    values, vectors = np.linalg.eigh(K)
    return vectors * np.sqrt(np.maximum(values, 0))


@pytest.mark.parametrize("name", ["iris", "iris_out38"])
@pytest.mark.parametrize("rank", [None, 200])
def test_kernel_kmeans_matches_the_reference(name, rank):
    case = json.loads(
        (Path(__file__).parent / "reference" / f"kernel_kmeans__{name}.json").read_text(encoding="utf-8")
    )
    kernel = kernels.gaussian(case["params"]["sigma"])
    fit = kernel_kmeans(case["X"], 3, kernel=kernel, init=case["init_centers"], rank=rank, rng=0)
    assert fit.labels.tolist() == case["labels"] and fit.converged
    assert fit.objective == pytest.approx(case["objective"], rel=1e-9)


def test_kernel_kmeans_with_the_linear_kernel_is_kmeans():
    X, init = contaminated(0), IRIS[[0, 60, 120]]
    fit, theirs = kernel_kmeans(X, 3, kernel="linear", init=init), KMeans(3, init=init, tol=0).fit(X)
    np.testing.assert_allclose(fit.centers, theirs.cluster_centers_)
    assert fit.objective == pytest.approx(theirs.inertia_)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 999), st.integers(1, 6), st.sampled_from([QUARTER, kernels.polynomial(3)]))
def test_kernel_kmeans_ends_with_each_point_at_its_nearest_centroid(seed, k, kernel):
    X = np.random.default_rng(seed).random((33, 2))
    fit, features = kernel_kmeans(X, k, kernel=kernel, preimage="mean", rng=seed), feature_map(kernel(X))
    distances = cdist(features, [features[fit.labels == i].mean(axis=0) for i in range(k)], "sqeuclidean")
    np.testing.assert_array_equal(distances.argmin(axis=1), fit.labels)
    assert fit.objective == pytest.approx(distances.min(axis=1).sum())
    np.testing.assert_allclose(fit.centers, [X[fit.labels == i].mean(axis=0) for i in range(k)])


@pytest.mark.parametrize("n_rows", [1, 2, 3, 7, 30])
def test_products_with_the_gram_matrix_are_exact_for_any_shape(n_rows):
    K, rows = QUARTER(IRIS[:41]), np.random.default_rng(0).random((n_rows, 41))
    np.testing.assert_allclose(Matrix(K).times(rows), rows @ K, rtol=1e-13)


# Mean biases over ten repeats, from a separate NumPy implementation with its own outliers and starts.
@pytest.mark.parametrize(
    ("method", "sigma", "clean", "dirty"),
    [
        (kernel_kmeans, None, 0.103, 0.174),
        (kernel_kmeans, 0.25, 0.090, 0.130),
        (kernel_kmeans, 16, 0.103, 0.173),
        (symnmf, None, 0.60, 0.65),
        (symnmf, 0.25, 0.085, 0.084),
        (symnmf, 16, 0.79, 0.80),
    ],
)
def test_bias_on_iris_agrees_with_independent_measurements(method, sigma, clean, dirty):
    kernel = kernels.gaussian(sigma) if sigma else "linear"
    assert bias(method(IRIS, 3, kernel=kernel, rng=0).centers) == pytest.approx(clean, rel=0.02)
    biases = [bias(method(contaminated(seed), 3, kernel=kernel, rng=seed).centers) for seed in range(20)]
    standard_error = np.hypot(0.008, np.std(biases, ddof=1) / np.sqrt(20))
    assert np.mean(biases) == pytest.approx(dirty, abs=3 * standard_error)


def test_the_preimage_makes_kernel_kmeans_robust_and_symnmf_barely_needs_it():
    def mean_bias(method, preimage):
        fits = (method(contaminated(s), 3, kernel=QUARTER, preimage=preimage, rng=s) for s in range(5))
        return np.mean([bias(fit.centers) for fit in fits])

    assert mean_bias(kernel_kmeans, "mean") > 1.5 * mean_bias(kernel_kmeans, "fixed_point")
    assert mean_bias(symnmf, "mean") < 1.2 * mean_bias(symnmf, "fixed_point")


@pytest.mark.parametrize("sigma", [2**-5, 2**-4, 2**-3, 2**-2, 2**-1, 1, 16, None])
def test_symnmf_solvers_agree_and_the_default_gets_lower(sigma):
    options = {"kernel": kernels.gaussian(sigma) if sigma else "linear", "n_init": 3, "rng": 0}
    fast, slow = (symnmf(contaminated(0), 3, solver=s, **options) for s in ("accelerated", "multiplicative"))
    assert fast.converged and fast.objective <= slow.objective * (1 + 1e-8)
    # Under a wide kernel few entries of H are 0, so it can rotate at no cost, and the solvers leave it apart.
    slack = 0.01 if sigma and sigma < 1 else 0.15
    assert bias(fast.centers) == pytest.approx(bias(slow.centers), rel=slack)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(
    st.integers(0, 999),
    st.integers(1, 5),
    st.sampled_from([QUARTER, kernels.linear(), kernels.polynomial(2, 1)]),
)
def test_symnmf_reaches_a_stationary_point_also_with_negative_affinities(seed, k, kernel):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 6)) / 4
    K, gram = kernel(X), gram_of(X, kernel, None, rng)
    H, objective, _, converged = accelerated(
        gram, scaled_start(gram, one_hot(rng.integers(k, size=(2, 30)), k)), 5000, 1e-7
    )
    residual = H.T @ H - K
    assert converged and H.min() >= 0 and objective == pytest.approx(np.sum(residual**2))
    assert np.abs(np.minimum(H, H @ residual)).max() < 1e-4


def test_symnmf_trades_its_weakest_column_for_a_group_that_every_start_missed():
    groups = np.repeat([0, 1, 2], [10, 6, 8])
    gram = Matrix(np.equal.outer(groups, groups).astype(float))
    start = one_hot(groups, 2) + 1e-100
    assert accelerated(gram, np.array([start]), 1000, 1e-5)[1] == pytest.approx(8**2)
    assert accelerated(gram, np.array([start, start]), 1000, 1e-5)[1] == pytest.approx(6**2)


def test_the_multiplicative_solver_is_the_published_update():
    K, H = QUARTER(IRIS), np.random.default_rng(0).random((150, 3))
    ours = multiplicative(Matrix(K), H.T[None].copy(), 5, 0.0)[0]
    for _ in range(5):
        H = H * (0.5 + 0.5 * (K @ H) / (H @ H.T @ H))
    np.testing.assert_allclose(ours.T, H)


@pytest.mark.parametrize("solver", ["accelerated", "multiplicative"])
def test_symnmf_objective_never_rises(solver):
    options = {"kernel": kernels.gaussian(0.5), "solver": solver, "init": IRIS[[0, 60, 120]]}
    fits = [symnmf(IRIS, 3, max_iter=count, **options) for count in range(1, 50, 3)]
    assert np.diff([fit.objective for fit in fits]).max() < 0
    assert (fits[3].n_iter, fits[3].converged) == (10, False)


def test_hard_assignment_takes_the_means_of_the_labels():
    fit = symnmf(IRIS, 3, kernel=QUARTER, assignment="hard", preimage="mean", rng=0)
    np.testing.assert_allclose(fit.centers, [IRIS[fit.labels == i].mean(axis=0) for i in range(3)])
    np.testing.assert_array_equal(fit.memberships, np.eye(3)[fit.labels])


def test_hard_assignment_gives_finite_centres_when_a_cluster_is_empty():
    fit = symnmf([[1.0], [2.0], [4.0], [8.0]], 2, kernel="linear", assignment="hard", rng=0)
    assert len(set(fit.labels)) == 1 and np.isfinite(fit.centers).all()


@pytest.mark.parametrize("delta", [None, 0.4, "auto", "mean"])
@pytest.mark.parametrize("fuzzifier", ["power", "polynomial", "exponential"])
@pytest.mark.parametrize("kernel", ["linear", kernels.polynomial(1, 0)])
def test_kernel_fuzzy_cmeans_with_a_linear_kernel_is_the_plain_method(kernel, fuzzifier, delta):
    options = {"fuzzifier": fuzzifier, "init": TRUTH} | ({} if delta is None else {"delta": delta})
    plain = (algorithms.fuzzy_cmeans if delta is None else algorithms.noise_clustering)(IRIS, 3, **options)
    fit = kernel_fuzzy_cmeans(IRIS, 3, kernel=kernel, **options)
    np.testing.assert_allclose(fit.centers, plain.centers, atol=1e-6)
    np.testing.assert_allclose(fit.memberships, plain.memberships, atol=1e-6)
    assert fit.objective == pytest.approx(plain.objective)


def test_kernel_fuzzy_cmeans_is_fuzzy_cmeans_on_the_feature_map():
    fuzzifier, features = fuzzifiers.power(1.5), feature_map(QUARTER(IRIS))
    fit = kernel_fuzzy_cmeans(IRIS, 3, kernel=QUARTER, fuzzifier=fuzzifier, init=TRUTH)
    plain = algorithms.fuzzy_cmeans(
        features, 3, fuzzifier=fuzzifier, init=features.reshape(3, 50, -1).mean(1)
    )
    np.testing.assert_allclose(fit.memberships, plain.memberships, atol=1e-6)


def test_a_noise_cluster_absorbs_a_far_point_under_an_unbounded_kernel():
    options = {"kernel": kernels.polynomial(), "delta": 1.0, "rng": 0}
    fit = kernel_fuzzy_cmeans(np.vstack([IRIS, np.full(4, 1e3)]), 3, **options)
    assert fit.labels[-1] == -1
    assert bias(fit.centers, kernel_fuzzy_cmeans(IRIS, 3, **options).centers) < 1e-3


@METHODS
def test_a_ring_is_told_from_the_blob_inside_it(method):
    X, classes = make_circles(200, factor=0.15, noise=0.04, random_state=0)
    assert adjusted_rand_score(classes, method(X, 2, kernel=kernels.gaussian(0.4), rng=0).labels) == 1
    assert adjusted_rand_score(classes, algorithms.kmeans(X, 2, rng=0).labels) < 0.3


@METHODS
def test_shifted_data_give_shifted_centres(method):
    near, far = (method(IRIS + shift, 3, kernel=QUARTER, init=TRUTH + shift) for shift in (0, 1e8))
    np.testing.assert_allclose(far.centers - 1e8, near.centers, atol=1e-6)


@METHODS
@pytest.mark.parametrize("sigma", [1e-200, 1e-4, 1e4])
@pytest.mark.parametrize("rank", [None, 10])
def test_any_width_gives_finite_results(method, sigma, rank):
    fit = method(IRIS, 3, kernel=kernels.gaussian(sigma), rank=rank, n_init=2, rng=0)
    assert np.isfinite(fit.centers).all() and np.isfinite(fit.objective)
    np.testing.assert_allclose(fit.memberships.sum(axis=1), 1)


@METHODS
@pytest.mark.parametrize("init", [np.vstack([TRUTH[:2], np.full(4, 99.0)]), TRUTH[[0, 1, 1]]])
def test_a_start_that_leaves_a_cluster_empty_is_reseeded(method, init):
    fit = method(IRIS, 3, kernel=QUARTER, init=init)
    assert fit.converged and set(fit.labels) == {0, 1, 2}


@METHODS
def test_rows_descend_from_the_rows_of_init(method):
    fit = method(IRIS, 3, kernel=QUARTER, init=TRUTH[[2, 0, 1]])
    assert cdist(fit.centers, TRUTH).argmin(axis=1).tolist() == [2, 0, 1]


@METHODS
@pytest.mark.parametrize("rank", [None, 20])
def test_sharing_a_sample_changes_no_bit(method, rank):
    alone = method(IRIS, 3, kernel=QUARTER, rank=rank, rng=1)
    with sharing(Memo(IRIS)):
        for other in (symnmf, kernel_kmeans, kernel_fuzzy_cmeans, method):
            fit = other(IRIS, 3, kernel=QUARTER, rank=rank, rng=1)
    assert fit.objective == alone.objective and (fit.centers == alone.centers).all()


@METHODS
def test_a_modest_rank_comes_close_to_the_exact_fit(method):
    exact, low = (method(contaminated(0), 3, kernel=QUARTER, rank=rank, rng=0) for rank in (None, 40))
    assert bias(low.centers, exact.centers) < 0.02


@pytest.mark.parametrize("kernel", [kernels.gaussian(0.5), kernels.polynomial(2, 1)])
def test_scattered_outliers_do_not_use_up_the_rank(kernel):
    rng = np.random.default_rng(0)
    X = np.vstack([np.repeat(IRIS, 4, axis=0), rng.uniform(-1e3, 1e3, (150, 4))])
    features, K = gram_of(X, kernel, 15, rng).features[:600], kernel(X[:600])
    assert np.linalg.norm(features @ features.T - K) < 0.05 * np.linalg.norm(K)


@METHODS
@pytest.mark.parametrize("options", [{}, {"rank": 30}, {"kernel": "linear"}])
def test_declared_memory_covers_the_peak(method, options):
    X = np.random.default_rng(0).random((1500, 4))
    method(X[:50], 3, **options)  # compiling is not part of the fit
    tracemalloc.start()
    method(X, 3, max_iter=25, rng=0, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= method.peak_bytes(1500, 4, 3, options)
    assert not options or method.peak_bytes(100_000, 4, 3, options) < 2e9


@METHODS
@pytest.mark.parametrize("rank", [None, 10])
def test_a_kernel_too_wide_to_tell_points_apart_is_refused(method, rank):
    with pytest.raises(ValueError, match="cannot tell the points apart"):
        method(IRIS, 3, kernel=kernels.gaussian(1e9), rank=rank)


def test_symnmf_refuses_a_gram_matrix_whose_square_overflows():
    with pytest.raises(ValueError, match="scale the data"):
        symnmf(IRIS * 1e100, 3, kernel="linear")
