"""Outliers go where each model says, and neighbouring cells of a sweep share them."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from sweep.experiment.data.contamination import BUILT_IN
from sweep.experiment.data.curves import rings
from sweep.experiment.data.mixtures import gaussians
from sweep.experiment.data.sample import prepare

X = np.random.default_rng(0).normal([5, -3, 100], [1, 2, 3], (200, 3))
X.flags.writeable = False
MEAN = X.mean(axis=0)
RADIUS = np.sqrt(np.mean(np.sum((X - MEAN) ** 2, axis=1)))


@pytest.mark.parametrize("name", sorted(BUILT_IN.keys() - {"cellwise"}))
@settings(derandomize=True, deadline=None, max_examples=10)
@given(fewer=st.integers(1, 40), more=st.integers(0, 40), seed=st.integers(0, 1000))
def test_fewer_outliers_are_a_prefix_of_more(name, fewer, more, seed):
    model = partial(BUILT_IN[name], centers=X[:2]) if name == "bridge" else BUILT_IN[name]
    longer = model(X, fewer + more, rng=seed)
    assert longer.shape == (fewer + more, 3)
    np.testing.assert_array_equal(model(X, fewer, rng=seed), longer[:fewer])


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


def test_away_is_uniform_less_the_clusters_ellipsoids():
    data = gaussians(n_features=2, rng=0)

    def nearest(points):
        pairs = zip(data.centers, np.linalg.inv(data.covariances), strict=True)
        return np.min([cdist(points, [c], "mahalanobis", VI=inverse)[:, 0] ** 2 for c, inverse in pairs], 0)

    limit = stats.chi2(2).ppf(0.99)
    outliers = BUILT_IN["away"](data.X, 2000, centers=data.centers, covariances=data.covariances, rng=0)
    assert limit < nearest(outliers).min() < 1.05 * limit
    everywhere = BUILT_IN["uniform"](data.X, 4000, spread=1.5, rng=1)
    assert stats.ks_2samp(nearest(outliers), nearest(everywhere)[nearest(everywhere) > limit]).pvalue > 0.01


def test_away_estimates_the_clusters_from_labels_and_grows_a_box_that_is_full():
    line = np.r_[np.linspace(0, 1, 50), np.linspace(9, 10, 50)][:, None]
    between = BUILT_IN["away"](line, 200, spread=1, labels=np.repeat([0, 1], 50), rng=0)
    assert 1 < between.min() < between.max() < 9
    assert np.abs(BUILT_IN["away"](line, 200, spread=0.5, rng=0) - 5).min() > 4.99


def test_bridge_spans_the_middle_half_between_the_closest_centres():
    centers = np.array([[0.0, 0, 0], [50, 0, 0], [0, 8, 0]])
    outliers = BUILT_IN["bridge"](centers, 1000, width=0, centers=centers, rng=0)
    assert not outliers[:, [0, 2]].any()
    assert stats.kstest(outliers[:, 1], stats.uniform(2, 4).cdf).pvalue > 0.01
    with pytest.raises(ValueError, match="at least two clusters"):
        BUILT_IN["bridge"](X, 1)


def test_bridge_joins_rings_about_one_centre():
    data = prepare(rings(noise=0, rng=0))
    outliers = BUILT_IN["bridge"](data.X, 500, width=0, labels=data.labels, centers=data.centers, rng=0)
    radii = np.linalg.norm(outliers, axis=1)
    assert (radii.min(), radii.max()) == pytest.approx((0.5, 1), abs=0.01)


def test_cellwise_replaces_so_many_cells_and_fewer_are_among_more():
    fewer, more = (BUILT_IN["cellwise"](X, count, distance=7, rng=0) for count in (10, 60))
    assert ((fewer != X).sum(), (more != X).sum()) == (10, 60)
    np.testing.assert_array_equal(fewer[fewer != X], more[fewer != X])
    assert set(((more - MEAN) / X.std(axis=0))[more != X].round(9)) == {-7, 7}
