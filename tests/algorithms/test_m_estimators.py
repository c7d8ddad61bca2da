import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from algorithms import fuzzifiers, kmeans, losses, m_clustering, m_regression, noise_clustering
from algorithms.losses import as_loss
from tests.algorithms.planted import bias, blobs, cases, contaminated, never_rises, reference

LOSSES = {name: make() for name, make in losses.BUILT_IN.items()} | {
    "polynomial noise": losses.noise("polynomial"),
    "exponential noise": losses.noise("exponential", c=2),
    "cauchy": as_loss(lambda e: np.log1p(e * e)),
}
E = np.linspace(-12, 12, 481)


def linear_data(seed, n=100):
    rng = np.random.default_rng(seed)
    X, coef = rng.normal(size=(n, 3)), np.array([1.0, 2, -3, 0.5])
    return X, coef[0] + X @ coef[1:], coef, rng


@pytest.mark.parametrize("name", LOSSES)
def test_psi_is_the_derivative_of_rho(name):
    loss = LOSSES[name]
    np.testing.assert_allclose(loss.psi(E), (loss.rho(E + 1e-6) - loss.rho(E - 1e-6)) / 2e-6, atol=1e-6)
    assert loss.rho(0) == pytest.approx(0, abs=1e-15)
    assert loss.weights(0) == pytest.approx(2 if name == "cauchy" else 1)
    assert loss.weights(E.reshape(13, 37)).shape == (13, 37)


@pytest.mark.parametrize("name", ["huber", "bisquare", "welsch", "noise"])
def test_default_thresholds_give_95_percent_efficiency(name):
    density = np.exp(-E * E / 2) / np.exp(-E * E / 2).sum()
    psi = LOSSES[name].psi(E)
    assert (density @ (E * psi)) ** 2 / (density @ psi**2) == pytest.approx(0.95, abs=5e-4)


def test_noise_weights_have_their_closed_forms():
    t, beta = (E / 2) ** 2, 1 / 3
    for m in (1.5, 2, 3):
        np.testing.assert_allclose(
            losses.noise(fuzzifiers.power(m), 2).weights(E), (1 + t ** (1 / (m - 1))) ** -m
        )
    expected = np.clip(((1 + beta) ** 2 / (1 + t) ** 2 - beta**2) / (1 - beta**2), 0, 1)
    np.testing.assert_allclose(losses.noise("polynomial", 2).weights(E), expected, atol=1e-14)


def test_the_noise_loss_is_what_noise_clustering_minimises():
    x = np.random.default_rng(0).standard_cauchy(50)
    fit, loss = noise_clustering(x[:, None], 1, delta=2, init=[[0]]), losses.noise(c=2)
    assert loss.psi(x - fit.centers[0]).sum() == pytest.approx(0, abs=1e-6)
    assert 2 * loss.rho(x - fit.centers[0]).sum() == pytest.approx(fit.objective)


@pytest.mark.parametrize("case", cases("huber_*", "bisquare_*"))
def test_regression_matches_other_implementations(case):
    expected, tolerance = reference(case), 1e-3 if "mass" in case else 1e-6  # MASS rounds Φ⁻¹(0.75)
    fit = m_regression(expected["X"], expected["y"], loss=case.split("_")[0])
    assert fit.converged
    np.testing.assert_allclose(fit.coef, expected["coef"], rtol=0, atol=tolerance)
    assert fit.scale == pytest.approx(expected["scale"], rel=tolerance)


@pytest.mark.parametrize("name", LOSSES)
@settings(derandomize=True, deadline=None, max_examples=5)
@given(st.integers(0, 1000), st.integers(60, 90))
def test_regression_solves_its_estimating_equations(name, seed, n):
    X, y, _, rng = linear_data(seed, n)
    y += rng.standard_t(2, n)
    fit, design = m_regression(X, y, loss=LOSSES[name]), np.column_stack([np.ones(n), X])
    residuals = y - design @ fit.coef
    assert fit.scale == pytest.approx(np.median(np.abs(residuals)) / 0.67448975)
    np.testing.assert_allclose(design.T @ LOSSES[name].psi(residuals / fit.scale), 0, atol=1e-5)


def test_a_scalar_function_serves_as_loss():
    X, y, _, rng = linear_data(0)
    y += rng.standard_t(2, 100)
    fit = m_regression(
        X, y, loss=lambda e: e * e / 2 if abs(e) < 1.345 else 1.345 * math.fabs(e) - 1.345**2 / 2
    )
    np.testing.assert_allclose(fit.coef, m_regression(X, y).coef, atol=1e-7)


@pytest.mark.parametrize("name", LOSSES)
def test_a_perfect_fit_gives_the_exact_coefficients(name):
    X, y, coef, _ = linear_data(1)
    for response, expected in ((y, coef), (0 * y, 0 * coef), (0 * y + 7, [7, 0, 0, 0])):
        fit = m_regression(X, response, loss=LOSSES[name])
        assert fit.converged
        np.testing.assert_allclose(fit.coef, expected, atol=1e-13)


@pytest.mark.parametrize("name", ["huber", "bisquare", "welsch", "noise", "polynomial noise"])
@pytest.mark.parametrize("distance", [1e2, 1e12])
def test_far_responses_do_not_disturb_an_exact_majority(name, distance):
    X, y, coef, _ = linear_data(2)
    y[:10] += distance
    fit = m_regression(X, y, loss=LOSSES[name])
    assert fit.converged
    np.testing.assert_allclose(fit.coef, coef, atol=1e-10)


def test_regression_keeps_its_digits_on_awkward_designs():
    X, y, _, rng = linear_data(3)
    y += rng.normal(size=100)
    plain, shifted = m_regression(X, y), m_regression(X + 1e8, y + 1e8)
    assert shifted.converged
    np.testing.assert_allclose(shifted.coef[1:], plain.coef[1:], atol=1e-5)
    aliased = m_regression(np.column_stack([X, np.full(100, 0.1), X[:, 0] - X[:, 1]]), y)
    np.testing.assert_allclose(aliased.coef, [*plain.coef, 0, 0], atol=1e-8)
    X[0] = 1e8
    expected = np.linalg.lstsq(np.column_stack([np.ones(100), X]), y)[0]
    np.testing.assert_allclose(m_regression(X, y, loss="least_squares").coef, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("X", "y", "loss", "message"),
    [
        ([1, 2, 3], [1, 2], "huber", "one value for each"),
        ([1, 2, 3], [1, np.nan, 2], "huber", "y holds nan at row 1"),
        ([[1, 2], [3, 5]], [1, 2], "huber", "cannot determine 3"),
        ([1, 2, 3], [1, 5, 2], "hubert", "must be one of"),
        ([1, 2, 3], [1, 5, 2], lambda e: -e * e, "rise away from 0"),
        ([1, 2, 3], [1, 5, 2], losses.bisquare(1e-3), "weight of 0"),
    ],
)
def test_bad_regressions_are_refused_with_the_cause(X, y, loss, message):
    with pytest.raises(ValueError, match=message):
        m_regression(X, y, loss=loss)


def test_clustering_by_least_squares_is_kmeans():
    X, _ = blobs(0)
    fit = m_clustering(X, 3, loss="least_squares", init=X[:3])
    np.testing.assert_allclose(fit.centers, kmeans(X, 3, init=X[:3]).centers)


@pytest.mark.parametrize("name", LOSSES)
def test_the_clustering_objective_never_rises(name):
    X = contaminated(blobs(0)[0], 0)
    fits = [m_clustering(X, 3, loss=LOSSES[name], init=X[:3], max_iter=n) for n in range(1, 12)]
    assert never_rises([fit.objective for fit in fits])


@pytest.mark.parametrize("n_features", [2, 30])
@pytest.mark.parametrize("seed", range(3))
def test_clustering_recovers_what_outliers_hide_from_kmeans(seed, n_features):
    X, centers = blobs(seed, n_features)
    X = contaminated(X, seed, spread=8)
    fit = m_clustering(X, 3, rng=seed)
    assert bias(fit, centers) < 2 * math.sqrt(3 * n_features / 50)  # twice the error of the clean means
    assert (fit.labels[150:] == -1).mean() > 0.8
    assert bias(kmeans(X, 3, rng=seed), centers) > 4


def test_clustering_reseeds_an_empty_cluster_and_follows_a_far_shift():
    X, centers = blobs(0)
    fit = m_clustering(X + 1e8, 3, init=np.array([[0, 0], [8, 0], [-50, 900]]) + 1e8)
    assert fit.converged
    assert bias(fit, centers + 1e8) < 1


@pytest.mark.parametrize("seed", range(20))
def test_hubers_equations_are_solved_where_leverage_makes_reweighting_creep(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 30))
    y = 1 + X.sum(axis=1) + rng.normal(size=200)
    y[:20], X[:10] = rng.uniform(-30, 30, 20), 10 * X[:10]
    fit = m_regression(X, y, max_iter=150)
    pulls = np.clip((y - fit.predict(X)) / fit.scale, -1.345, 1.345)
    assert fit.converged
    np.testing.assert_allclose(pulls @ np.column_stack([np.ones(200), X]), 0, atol=1e-4)
