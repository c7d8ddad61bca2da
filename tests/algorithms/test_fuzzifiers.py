import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from algorithms import fuzzifiers
from algorithms.fuzzifiers import as_fuzzifier
from tests.algorithms.planted import FUZZIFIERS

DISTANCES = np.exp(np.random.default_rng(0).normal(0, 1.5, (5, 200)))


@pytest.mark.parametrize("name", FUZZIFIERS)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.floats(1e-3, 1e3), min_size=1, max_size=8))
def test_memberships_sum_to_one_and_no_transfer_lowers_the_cost(name, distances):
    fuzzifier, g = FUZZIFIERS[name]
    d = np.array(distances)
    u, weights = (values[:, 0] for values in fuzzifier.weigh(d[:, None]))
    assert u.min() >= 0
    assert u.sum() == pytest.approx(1, abs=1e-12)
    np.testing.assert_allclose(weights, g(u), atol=1e-12)
    # The cost is convex and separable, so a point that no transfer between two clusters improves is optimal.
    for giver, taker in np.argwhere(~np.eye(len(d), dtype=bool)):
        moved, amount = u.copy(), min(u[giver], 1e-4)
        moved[giver] -= amount
        moved[taker] += amount
        assert g(moved) @ d >= (g(u) @ d) * (1 - 1e-12)


@pytest.mark.parametrize("name", FUZZIFIERS)
def test_a_plain_function_agrees_with_the_closed_form(name):
    fuzzifier, g = FUZZIFIERS[name]
    np.testing.assert_allclose(as_fuzzifier(g).weigh(DISTANCES), fuzzifier.weigh(DISTANCES), atol=1e-5)


@pytest.mark.parametrize("fuzzifier", [fuzzifiers.polynomial(0), lambda u: u, fuzzifiers.power(1 + 1e-9)])
def test_a_straight_g_gives_hard_memberships(fuzzifier):
    u, _ = as_fuzzifier(fuzzifier).weigh(DISTANCES)
    np.testing.assert_allclose(u, np.equal(DISTANCES, DISTANCES.min(axis=0)), atol=1e-9)


def test_alpha_near_one_approaches_the_power_two():
    for alpha in (1, 1 - 1e-12):
        u, _ = fuzzifiers.polynomial(alpha).weigh(DISTANCES)
        np.testing.assert_allclose(u, 1 / DISTANCES / (1 / DISTANCES).sum(axis=0), atol=1e-9)


@pytest.mark.parametrize(
    "fuzzifier",
    [
        *(f for f, _ in FUZZIFIERS.values()),
        fuzzifiers.polynomial(0),
        fuzzifiers.exponential(500),
        lambda u: u**2,
    ],
)
def test_a_point_on_centres_is_shared_among_them_alone(fuzzifier):
    u, _ = as_fuzzifier(fuzzifier).weigh(np.array([[0.0, 0, 0], [1, 0, 0], [1e200, 3, 0]]))
    np.testing.assert_allclose(u.T, [[1, 0, 0], [0.5, 0.5, 0], [1 / 3] * 3], atol=1e-12)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fuzzifiers.power(1), "m must be a number above 1"),
        (lambda: fuzzifiers.polynomial(1.5), "alpha must be from 0 to 1"),
        (lambda: fuzzifiers.exponential(0), "rate must be"),
        (lambda: as_fuzzifier("powr"), "must be one of"),
        (lambda: as_fuzzifier(math.sqrt), "convex"),
        (lambda: as_fuzzifier(lambda u: 2 * u * u - u), "rising"),
        (lambda: as_fuzzifier(math.exp), r"g\(0\) = 0"),
        (lambda: as_fuzzifier(lambda u: math.nan), "finite"),
    ],
)
def test_a_bad_fuzzifier_is_refused_with_the_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("n_features", [5, 6, 7, 8, 17, 64, 129, 130, 131, 3000])
def test_the_default_power_is_exact_with_and_without_logarithms(n_features):
    distances = DISTANCES ** (3 / n_features)
    u, weights = as_fuzzifier("auto", n_features).weigh(distances)
    closeness = distances ** (1 - n_features / 2)
    np.testing.assert_allclose(u, closeness / closeness.sum(axis=0), rtol=1e-10)
    np.testing.assert_allclose(weights, u ** (n_features / (n_features - 2)), rtol=1e-10)
