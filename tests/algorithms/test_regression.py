"""The regressions that search, and what all regressions promise on awkward data."""

from functools import partial
from itertools import combinations

import numpy as np
import pytest

from algorithms import losses, lts_regression, m_regression, mm_regression
from tests.algorithms.planted import cases, reference

HIGH_BREAKDOWN = {"lts": partial(lts_regression, rng=0), "mm": partial(mm_regression, rng=0)}
REDESCENDING = {loss: partial(m_regression, loss=loss) for loss in ("bisquare", "welsch", "noise")}
ROBUST = {"huber": m_regression} | REDESCENDING | HIGH_BREAKDOWN


def each(methods):
    return pytest.mark.parametrize("method", methods.values(), ids=methods)


def linear_data(seed, n=100, n_features=3, noise=1.0):
    rng = np.random.default_rng(seed)
    X, coef = rng.normal(size=(n, n_features)), rng.uniform(1, 3, n_features + 1)
    return X, coef[0] + X @ coef[1:] + noise * rng.normal(size=n), coef


@pytest.mark.parametrize("case", cases("lts_regression*", "mm_regression*"))
@pytest.mark.parametrize("seed", range(10))
def test_the_default_search_gives_robustbases_best_fit(case, seed):
    expected = reference(case)
    fit = (lts_regression if "lts" in case else mm_regression)(expected["X"], expected["y"], rng=seed)
    assert fit.converged
    assert (fit.objective, fit.scale) == pytest.approx((expected["objective"], expected["scale"]), rel=1e-6)
    np.testing.assert_allclose(fit.coef, expected["coef"], atol=1e-5)
    np.testing.assert_allclose(fit.weights, expected["weights"], atol=1e-5)


@pytest.mark.parametrize("case", cases("lts_regression*"))
def test_lts_stays_at_robustbases_trimmed_fit(case):
    expected = reference(case)
    fit = lts_regression(expected["X"], expected["y"], init=expected["raw_coef"], reweight=False)
    np.testing.assert_allclose(fit.coef, expected["raw_coef"], atol=1e-9)
    assert fit.scale == pytest.approx(expected["raw_scale"])
    assert fit.weights.sum() == expected["params"]["h"]


@pytest.mark.parametrize("case", cases("mm_regression*"))
def test_mm_stays_at_robustbases_s_estimate(case):
    expected = reference(case)
    fit = mm_regression(expected["X"], expected["y"], init=expected["s_coef"], c=1.54764)
    np.testing.assert_allclose(fit.coef, expected["s_coef"], atol=1e-5)
    assert fit.objective == pytest.approx((len(expected["y"]) - len(fit.coef)) / 2)


@pytest.mark.parametrize("seed", range(5))
def test_lts_finds_the_best_of_all_subsets(seed):
    X, y, _ = linear_data(seed, n=11, n_features=2)
    design = np.column_stack([np.ones(11), X])
    least = min(
        np.linalg.lstsq(design[rows], y[rows])[1][0] for rows in map(list, combinations(range(11), 7))
    )
    assert lts_regression(X, y, rng=seed).objective == pytest.approx(least)


def test_without_trimming_or_a_threshold_both_are_least_squares():
    X, y, _ = linear_data(0)
    expected = np.linalg.lstsq(np.column_stack([np.ones(100), X]), y)[0]
    np.testing.assert_allclose(lts_regression(X, y, trim=0, reweight=False, rng=0).coef, expected)
    np.testing.assert_allclose(mm_regression(X, y, c=1e4, rng=0).coef, expected, atol=1e-6)


@each(HIGH_BREAKDOWN)
@pytest.mark.parametrize(("n", "n_features"), [(100, 1), (200, 4), (600, 25), (3000, 3)])
@pytest.mark.parametrize("distance", [1e2, 1e6, 1e30])
@pytest.mark.parametrize("width", [0, 1])
def test_forty_percent_of_far_leverage_points_are_withstood(method, n, n_features, distance, width):
    X, y, coef = linear_data(n, n, n_features, noise=0.1)
    bad = int(0.4 * n)
    X[:bad], y[:bad] = distance + width * X[:bad], width * y[:bad]
    fit = method(X, y)
    if (method.func, n_features, width) == (lts_regression, 1, 0):
        # 40 equal rows and 11 others fit a flat line better than 51 rows fit the true one. The bias stays
        # bounded, and it is the objective's own.
        assert fit.objective < method(X, y, init=coef).objective
        np.testing.assert_allclose(fit.coef, coef, atol=1.1)
    else:
        np.testing.assert_allclose(fit.coef, coef, atol=0.06)
        assert not fit.weights[:bad].any()


@each(REDESCENDING | HIGH_BREAKDOWN)
@pytest.mark.parametrize("distance", [1e2, 1e12])
def test_forty_percent_of_far_responses_on_one_side_do_no_harm(method, distance):
    X, y, coef = linear_data(1, n=300, noise=0.1)
    y[:120] += distance
    np.testing.assert_allclose(method(X, y).coef, coef, atol=0.05)


@each(ROBUST)
@pytest.mark.parametrize("shift", [50, 1e4])
@pytest.mark.parametrize("n", [100, 4000])
def test_one_bad_response_does_not_carry_a_small_groups_coefficient_away(method, shift, n):
    X, y, _ = linear_data(2, n, n_features=1, noise=0.3)
    group = np.arange(n) >= n - 8
    y += 5 * group
    y[-1] += shift
    assert method(np.column_stack([X, group]), y).coef[2] == pytest.approx(5, abs=0.5)


def test_a_users_redescending_loss_gets_the_robust_start_too():
    X, y, coef = linear_data(1, n=300, noise=0.1)
    y[:120] += 100
    np.testing.assert_allclose(
        m_regression(X, y, loss=lambda e: losses.welsch().rho(e)).coef, coef, atol=0.05
    )


@each(ROBUST)
def test_times_in_nanoseconds_are_not_taken_for_the_intercept(method):
    elapsed = 1024.0 * 10 * np.arange(200)
    y = 3 + 1e-5 * elapsed + 0.1 * np.random.default_rng(0).normal(size=200)
    fit, plain = method(1.7e18 + elapsed, y), method(elapsed, y)
    assert fit.coef[1] == pytest.approx(plain.coef[1], rel=1e-9)
    assert fit.coef[1] == pytest.approx(1e-5, rel=0.01)
    np.testing.assert_allclose(fit.predict(1.7e18 + elapsed), plain.predict(elapsed), atol=0.02)


@each(ROBUST)
def test_a_fit_follows_the_units_of_each_column(method):
    X, y, _ = linear_data(3)
    units = np.array([1e-9, 1.0, 1e12])
    plain, fit = method(X, y), method(X * units, 1000 * y)
    np.testing.assert_allclose(fit.coef * [1, *units], 1000 * plain.coef, rtol=1e-6)
    assert fit.scale == pytest.approx(1000 * plain.scale)


@each(ROBUST)
@pytest.mark.parametrize("offset", [0, 1e8])
def test_an_aliased_column_gets_zero_even_when_an_offset_blurs_it(method, offset):
    X, y, _ = linear_data(4)
    fit = method(np.column_stack([X, np.full(100, 0.1), X[:, 0] - X[:, 1]]) + offset, y)
    np.testing.assert_allclose(fit.coef[1:], [*method(X, y).coef[1:], 0, 0], atol=1e-5)


@each(HIGH_BREAKDOWN)
@pytest.mark.parametrize("n_bad", [0, 45])
def test_an_exact_majority_is_fitted_exactly(method, n_bad):
    X, y, coef = linear_data(5, noise=0)
    for response, expected in ((y, coef), (0 * y + 7, [7, 0, 0, 0])):
        response[:n_bad] += np.arange(1, n_bad + 1)
        fit = method(X, response)
        assert fit.converged
        assert fit.scale < 1e-12
        np.testing.assert_allclose(fit.coef, expected, atol=1e-12)
        np.testing.assert_array_equal(fit.weights > 0, np.arange(100) >= n_bad)


@each(ROBUST)
def test_as_many_rows_as_coefficients_are_interpolated(method):
    X, y, _ = linear_data(6, n=4)
    np.testing.assert_allclose(method(X, y).predict(X), y)


@each(HIGH_BREAKDOWN)
def test_the_scale_estimates_the_standard_deviation_of_gaussian_errors(method):
    X, y, _ = linear_data(7, n=20_000, noise=2)
    assert method(X, y).scale == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (lts_regression, {"trim": 0.6}, "trim must be from 0 to 0.5"),
        (lts_regression, {"init": [1, 2]}, "init must be 4 finite coefficients"),
        (mm_regression, {"c": 1e-9}, "raise c"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(method, options, message):
    with pytest.raises(ValueError, match=message):
        method(*linear_data(0)[:2], rng=0, **options)


@pytest.mark.parametrize("n_features", [3, 30, 150])
def test_least_squares_is_numpys_at_any_width(n_features):
    X, y, _ = linear_data(8, 1100, n_features)
    fit = m_regression(X, y, loss="least_squares")
    assert fit.n_iter <= 2
    np.testing.assert_allclose(
        fit.coef, np.linalg.lstsq(np.column_stack([np.ones(1100), X]), y)[0], rtol=1e-11
    )
