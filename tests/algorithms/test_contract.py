"""What every built-in method promises."""

from contextlib import nullcontext
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import algorithms
from algorithms import fuzzifiers, kernels
from algorithms.core.sharing import Memo, sharing
from tests.algorithms.planted import FROM_THE_ORIGIN, METHODS, each, taking

MEANS = np.array([[8.0, 2, 2], [2, 8, 2], [2, 2, 8]])
# Multiples of 2⁻¹⁰ survive float32 and a shift by 10⁸ unchanged.
X = np.round((np.repeat(MEANS, 30, axis=0) + np.random.default_rng(0).normal(0, 0.5, (90, 3))) * 1024) / 1024
OVERLAPPING = np.random.default_rng(1).gamma(4, 0.5, (90, 4))


def assert_same(fit, other):
    for field in ("centers", "labels", "memberships", "objective", "n_iter", "converged"):
        np.testing.assert_array_equal(getattr(fit, field), getattr(other, field), err_msg=field)


def assert_sound(fit, points, n_clusters):
    n, n_features = np.shape(points)
    assert fit.centers.shape == (n_clusters, n_features)
    assert np.isfinite(fit.centers).all()
    assert np.isfinite(fit.objective)
    assert fit.labels.shape == (n,)
    assert set(fit.labels) <= set(range(-1, n_clusters))
    assert fit.memberships.shape in ((n, n_clusters), (n, n_clusters + 1))
    assert fit.memberships.min() >= 0
    totals = fit.memberships.sum(axis=1)
    assert (np.isclose(totals, 1) | ((totals == 0) & (fit.labels == -1))).all()


@each(METHODS)
@pytest.mark.parametrize("init", ["robust", "random", "kmeans++"])
def test_a_seed_fixes_the_result(method, init):
    fit = method(X, 3, init=init, n_init=2, rng=5)
    assert_sound(fit, X, 3)
    assert_same(fit, method(X, 3, init=init, n_init=2, rng=np.random.default_rng(5)))


@each(METHODS)
def test_inputs_are_neither_changed_nor_handed_back(method):
    points, start = X.copy(), MEANS.copy()
    fit = method(points, 3, init=start, rng=0)
    np.testing.assert_array_equal(points, X)
    np.testing.assert_array_equal(start, MEANS)
    assert not np.shares_memory(fit.centers, start)
    assert not np.shares_memory(fit.centers, points)


def test_sharing_a_sample_between_fits_changes_none_of_them():
    alone = {name: getattr(algorithms, name)(OVERLAPPING, 3, n_init=2, rng=0) for name in METHODS}
    with sharing(Memo(OVERLAPPING)):
        for name in METHODS + METHODS[::-1]:
            fit = getattr(algorithms, name)(OVERLAPPING, 3, n_init=2, rng=0)
            assert_same(fit, alone[name])
            fit.centers[:], fit.labels[:], fit.memberships[:] = np.nan, -7, np.nan


@each(METHODS)
def test_rows_keep_the_order_of_the_start(method):
    order = [2, 0, 1]
    fit, reordered = (method(X, 3, init=start, rng=0) for start in (MEANS, MEANS[order]))
    for result, start in ((fit, MEANS), (reordered, MEANS[order])):
        assert set(result.labels) >= {0, 1, 2}
        means = [X[result.labels == i].mean(axis=0) for i in range(3)]
        assert cdist(means, start).argmin(axis=1).tolist() == [0, 1, 2]


@each(METHODS)
def test_the_objective_never_rises(method):
    k = 1 if method is algorithms.mcd_clustering else 3  # with more clusters, the sizes of its halves change
    fits = [method(OVERLAPPING, k, init=OVERLAPPING[:k], max_iter=n, tol=0, rng=0) for n in range(1, 25)]
    assert all(fit.n_iter <= limit for limit, fit in enumerate(fits, 1))
    assert fits[-1].objective < fits[0].objective
    for before, after in pairwise(fit.objective for fit in fits):
        assert after <= before + 1e-9 * abs(before)


@each(METHODS, but=FROM_THE_ORIGIN)
def test_centres_follow_a_shift_by_1e8(method):
    near, far = (method(X + shift, 3, init=MEANS + shift, rng=0) for shift in (0, 1e8))
    np.testing.assert_allclose(far.centers - 1e8, near.centers, atol=1e-5)


@each(METHODS)
def test_the_type_and_layout_of_the_data_do_not_matter(method):
    whole, frozen = np.round(4 * X), np.round(4 * X)
    frozen.flags.writeable = False
    expected = method(whole, 3, n_init=1, rng=0)
    for form in (
        whole.astype(np.float32),
        whole.astype(int),
        whole.tolist(),
        np.asfortranarray(whole),
        frozen,
    ):
        assert_same(method(form, np.int32(3), n_init=1, rng=0), expected)


@each(METHODS)
def test_a_start_that_leaves_a_cluster_empty_recovers(method):
    fit = method(X, 3, init=[*MEANS[:2], [1e3, 1e3, 1e3]], rng=0)
    assert_sound(fit, X, 3)
    assert fit.converged
    assert set(fit.labels) >= {0, 1, 2}


@each(METHODS)
def test_equal_centres_on_a_point_part_and_leave_memberships_that_sum_to_one(method):
    fit = method(X, 3, init=X[[0, 40, 40]], rng=0)
    assert_sound(fit, X, 3)
    assert set(fit.labels) >= {0, 1, 2}


AWKWARD = {
    "constant column": np.column_stack([X, np.full(90, 3.0)]),
    "collinear": np.outer(X[:, 0], [1, 2, 3]),
    "150 features": np.random.default_rng(2).random((60, 150)),
    "three distinct points": np.repeat(MEANS, [20, 5, 1], axis=0),
    "three points": MEANS,
    "outlier at 1e12": np.vstack([X, [1e12, 0, 1e12]]),
    "tiny": X * 1e-12,
    "huge": X * 1e12,
}
REFUSALS = {
    ("quadric_shells", "150 features"): "takes 11475 points",
    ("quadric_shells", "three points"): "takes 9 points",
    ("trimmed_kmeans", "three points"): "keeps 2 of 3 points",
    ("tclust", "three points"): "keeps 2 of 3 points",
    ("ellipsoidal_trimming", "three points"): "keeps 2 of 3 points",
    ("ellipsoidal_trimming", "three distinct points"): "distinct points left after trimming",
}


@each(METHODS)
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_data_give_finite_results_or_a_reason(method, kind):
    cause = REFUSALS.get((method.__name__, kind))
    with pytest.raises(ValueError, match=cause) if cause else nullcontext():
        assert_sound(method(AWKWARD[kind], 3, n_init=2, max_iter=10, rng=0), AWKWARD[kind], 3)


@each(METHODS)
def test_one_cluster_of_identical_points_is_that_point(method):
    np.testing.assert_allclose(method(np.full((20, 2), 3.0), 1, rng=0).centers, [[3, 3]])


@each(taking("kernel"))
@pytest.mark.parametrize("sigma", [1e-3, 1e-200])
def test_affinities_that_all_underflow_give_finite_centres(method, sigma):
    assert_sound(method(X, 3, kernel=kernels.gaussian(sigma), n_init=2, rng=0), X, 3)


@each(taking("fuzzifier"))
def test_a_nearly_hard_fuzzifier_stays_finite(method):
    fit = method(X, 3, fuzzifier=fuzzifiers.power(1.0001), init=X[::30], rng=0)  # points lie on the centres
    assert_sound(fit, X, 3)
    assert np.median(fit.memberships.max(axis=1)) > 0.999


@each(METHODS)
def test_bad_input_is_refused_with_its_cause(method):
    holed, infinite = X.copy(), X.copy()
    holed[4, 1], infinite[7, 2] = np.nan, np.inf
    for points, n_clusters, options, cause in [
        (holed, 3, {}, "nan at row 4, column 1"),
        (infinite, 3, {}, "inf at row 7, column 2"),
        (X[:, 0], 3, {}, "shape"),
        (X, 91, {}, "more than the 90 points"),
        (X[[0, 1] * 20], 3, {}, "more than the 2 distinct points"),
        (X[[0, 1] * 20], 3, {"init": MEANS}, "more than the 2 distinct points"),
        (X, 0, {}, "n_clusters must be"),
        (X, 3, {"init": MEANS[:2]}, "init must have shape"),
        (X, 3, {"init": "best"}, "init must be"),
        (X, 3, {"n_init": 0}, "n_init must be"),
    ]:
        with pytest.raises(ValueError, match=cause):
            method(points, n_clusters, **options)


@pytest.mark.parametrize("loss", algorithms.losses.BUILT_IN)
def test_regression_keeps_the_same_promises(loss):
    points, y = X.copy(), X @ [2, -1, 0.5] + 3
    np.testing.assert_allclose(algorithms.m_regression(points, y, loss=loss).coef, [3, 2, -1, 0.5])
    np.testing.assert_array_equal(np.column_stack([points, y]), np.column_stack([X, X @ [2, -1, 0.5] + 3]))
    points[4, 1] = np.nan
    with pytest.raises(ValueError, match="nan at row 4, column 1"):
        algorithms.m_regression(points, y, loss=loss)
