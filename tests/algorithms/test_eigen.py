"""The compiled eigenvalues, and the bound on their ratio."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from algorithms.core.eigen import bound_ratio, diagonalise

seeded = settings(derandomize=True, deadline=None, max_examples=150)


@seeded
@given(st.integers(1, 40), st.integers(0, 50), st.sampled_from([1e-140, 1, 1e140]), st.booleans())
def test_the_decomposition_is_lapacks_at_any_rank_and_scale(p, n, unit, whole):
    points = np.random.default_rng([p, n]).normal(size=(n, p)) * np.geomspace(1, 1e-4 if n % 2 else 1, p)
    points = np.round(points) if whole else points
    scatter = points.T @ points
    axes, values = scatter * unit**2, np.empty(p)
    diagonalise(axes, values)
    values, slack = values / unit**2, 1e-13 * np.trace(scatter)
    np.testing.assert_allclose(np.sort(values), np.linalg.eigvalsh(scatter), rtol=0, atol=slack)
    np.testing.assert_allclose(axes @ axes.T, np.eye(p), atol=1e-13)
    np.testing.assert_allclose(axes.T * values @ axes, scatter, rtol=0, atol=slack)


@seeded
@given(st.integers(0, 10**6), st.sampled_from([1.0, 1.5, 12.0, 1e4]), st.sampled_from([1e-12, 0.5]))
def test_no_other_interval_is_likelier_than_the_bounds(seed, ratio, least):
    rng = np.random.default_rng(seed)
    k, p = rng.integers(1, 5, 2)
    raw = rng.lognormal(0, 4, (k, p)) * (rng.random((k, p)) > 0.2)
    sizes, bounded = rng.integers(1, 100, k).astype(float), raw.copy()
    bound_ratio(bounded, sizes, ratio, least)

    def cost(values):
        return sizes @ (np.log(values) + raw / values).sum(axis=1)

    best = minimize_scalar(lambda t: cost(raw.clip(np.exp(t), ratio * np.exp(t))), bounds=(np.log(least), 30))
    assert bounded.min() >= least
    assert bounded.max() <= ratio * bounded.min() * (1 + 1e-12)
    assert cost(bounded) <= best.fun + 1e-7


def test_eigenvalues_within_the_bound_stay_whatever_an_empty_cluster_holds():
    values = np.array([[1.0, 5.0], [2.0, 11.0], [0.0, 1e9]])
    bound_ratio(values, np.array([10.0, 3.0, 0.0]), 12.0, 1e-9)
    assert values[:2].ravel() == pytest.approx([1, 5, 2, 11], rel=1e-15)
