"""Outliers go where each model says, and neighbouring cells of a sweep share them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from sweep.experiment.data.contamination import BUILT_IN

X = np.random.default_rng(0).normal([5, -3, 100], [1, 2, 3], (200, 3))
X.flags.writeable = False
MEAN = X.mean(axis=0)
RADIUS = np.sqrt(np.mean(np.sum((X - MEAN) ** 2, axis=1)))


@pytest.mark.parametrize("name", BUILT_IN)
@settings(derandomize=True, deadline=None, max_examples=10)
@given(fewer=st.integers(1, 40), more=st.integers(0, 40), seed=st.integers(0, 1000))
def test_fewer_outliers_are_a_prefix_of_more(name, fewer, more, seed):
    longer = BUILT_IN[name](X, fewer + more, rng=seed)
    assert longer.shape == (fewer + more, 3)
    np.testing.assert_array_equal(BUILT_IN[name](X, fewer, rng=seed), longer[:fewer])


@pytest.mark.parametrize("name", ["point", "cluster", "vertical", "leverage"])
def test_outliers_move_along_one_line_as_distance_grows(name):
    at_0, at_1, at_1000 = (BUILT_IN[name](X, 5, distance=distance, rng=0) for distance in (0, 1, 1000))
    np.testing.assert_allclose(at_1000 - at_0, 1000 * (at_1 - at_0))


@pytest.mark.parametrize("spread", [1, 3])
def test_uniform_fills_the_enlarged_box(spread):
    outliers = BUILT_IN["uniform"](X, 3000, spread=spread, rng=0)
    low = X.min(axis=0) - (spread - 1) / 2 * np.ptp(X, axis=0)
    shares = (outliers - low) / (spread * np.ptp(X, axis=0))
    assert 0 <= shares.min() < shares.max() <= 1
    assert stats.kstest(shares.ravel(), "uniform").pvalue > 0.01


def test_point_is_one_place_at_the_distance_in_a_direction_from_the_seed():
    outliers = BUILT_IN["point"](X, 4, distance=7, rng=0)
    assert (outliers == outliers[0]).all()
    assert np.linalg.norm(outliers[0] - MEAN) == pytest.approx(7 * RADIUS)
    assert not np.allclose(outliers, BUILT_IN["point"](X, 4, distance=7, rng=1))


def test_cluster_surrounds_the_point_at_its_width():
    offsets = BUILT_IN["cluster"](X, 3000, width=0.2, rng=0) - BUILT_IN["point"](X, 1, rng=0)
    assert np.sqrt(np.mean(np.sum(offsets**2, axis=1))) == pytest.approx(0.2 * RADIUS, rel=0.03)


@pytest.mark.parametrize("df", [1, 4])
def test_heavy_tailed_follows_students_t(df):
    standard = (BUILT_IN["heavy_tailed"](X, 3000, df=df, spread=2, rng=0) - MEAN) / (2 * X.std(axis=0))
    assert stats.kstest(standard[:, 1], stats.t(df).cdf).pvalue > 0.01


@pytest.mark.parametrize(("name", "kept", "moved"), [("vertical", [0, 1], [2]), ("leverage", [2], [0, 1])])
def test_regression_outliers_move_either_the_response_or_the_features(name, kept, moved):
    outliers = BUILT_IN[name](X, 20, distance=6, rng=0)
    originals = X[cdist(outliers[:, kept], X[:, kept]).argmin(axis=1)]
    np.testing.assert_array_equal(outliers[:, kept], originals[:, kept])
    shifts = np.linalg.norm(outliers - originals, axis=1)
    np.testing.assert_allclose(shifts, 6 * np.linalg.norm(X[:, moved].std(axis=0)))


def test_only_regression_models_are_marked_so():
    marked = {name for name, model in BUILT_IN.items() if getattr(model, "regression_only", False)}
    assert marked == {"vertical", "leverage"}
