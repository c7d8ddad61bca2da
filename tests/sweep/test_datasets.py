"""The built-in datasets are what their credits and docstrings say."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_iris, load_wine, make_moons

from sweep.experiment.data.datasets import BUILT_IN

MIXTURES = ["gaussians", "unequal", "elongated", "overlapping"]
CURVES = ["lines", "circles", "ellipses"]


def clusters_of(data):
    return [data.X[data.labels == cluster] for cluster in range(len(data.centers))]


@pytest.mark.parametrize(("name", "load"), [("iris", load_iris), ("wine", load_wine)])
def test_labelled_tables_equal_scikit_learns(name, load):
    data, theirs = BUILT_IN[name](), load()
    np.testing.assert_array_equal(data.X, theirs.data)
    np.testing.assert_array_equal(data.labels, theirs.target)


def test_faithful_has_the_means_of_rs_copy_and_no_labels():
    data = BUILT_IN["faithful"]()
    assert (data.X.shape, data.labels, data.n_clusters) == ((272, 2), None, 2)
    np.testing.assert_allclose(data.X.mean(axis=0), [3.487783, 70.897059], atol=1e-6)


def test_writing_into_a_table_leaves_the_next_copy_alone():
    BUILT_IN["iris"]().X[:] = 0
    assert BUILT_IN["iris"]().X[0, 0] == 5.1


def test_gaussians_default_to_the_papers_sample():
    data = BUILT_IN["gaussians"](rng=0)
    assert data.X.shape == (150, 4)
    assert np.bincount(data.labels).tolist() == [50, 50, 50]


def test_gaussians_have_their_own_covariances():
    covariances = [np.cov(X.T) for X in clusters_of(BUILT_IN["gaussians"](n_points=30_000, rng=0))]
    assert pdist(np.reshape(covariances, (3, -1))).min() > 0.5
    deviations = np.sqrt(np.linalg.eigvalsh(covariances))
    assert 0.45 < deviations.min() < deviations.max() < 1.55


@pytest.mark.parametrize("name", [*MIXTURES, *CURVES, "moons", "rings", "linear_model"])
def test_a_generator_follows_its_seed(name):
    first, again, other = (BUILT_IN[name](rng=seed).X for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("name", MIXTURES + CURVES)
def test_true_centres_are_the_means_of_a_large_sample_and_ignore_its_size(name):
    data = BUILT_IN[name](n_points=30_000, rng=3)
    for X, center in zip(clusters_of(data), data.centers, strict=True):
        assert (np.abs(X.mean(axis=0) - center) < 4 * X.std(axis=0) / len(X) ** 0.5).all()
    np.testing.assert_array_equal(data.centers, BUILT_IN[name](rng=3).centers)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from(MIXTURES + CURVES), st.integers(2, 12), st.integers(0, 30), st.floats(0.1, 50))
def test_sizes_and_separation_are_as_asked(name, n_clusters, spare, separation):
    data = BUILT_IN[name](n_points=n_clusters + spare, n_clusters=n_clusters, separation=separation, rng=0)
    assert len(data.X) == n_clusters + spare
    assert set(data.labels) == set(range(n_clusters))
    assert pdist(data.centers).min() == pytest.approx(separation)


def test_unequal_clusters_differ_in_count_and_variance():
    large, _, small = clusters_of(BUILT_IN["unequal"](n_points=30_000, imbalance=4, rng=0))
    assert len(large) / len(small) == pytest.approx(4, rel=0.01)
    assert large.var(axis=0) / small.var(axis=0) == pytest.approx(4, rel=0.1)


def test_elongated_clusters_lie_side_by_side():
    data = BUILT_IN["elongated"](n_points=30_000, n_features=3, elongation=5, rng=0)
    variances, axes = np.linalg.eigh(np.cov((data.X - data.centers[data.labels]).T))
    np.testing.assert_allclose(np.sqrt(variances), [1, 1, 5], rtol=0.03)
    np.testing.assert_allclose(data.centers @ axes[:, -1], 0, atol=0.05)


@pytest.mark.parametrize("name", CURVES)
def test_points_without_noise_lie_on_their_outlines(name):
    data = BUILT_IN[name](noise=0, rng=0)
    for X, outline in zip(clusters_of(data), data.outlines, strict=True):
        step = np.linalg.norm(np.diff(outline, axis=0), axis=1).max()
        assert cdist(X, outline).min(axis=1).max() < 0.51 * step


@pytest.mark.parametrize(("name", "half_axes"), [("circles", [1, 1]), ("ellipses", [1, 0.5])])
def test_closed_outlines_have_the_stated_half_axes(name, half_axes):
    data = BUILT_IN[name](rng=0)
    offsets = data.outlines[0] - data.centers[0]
    np.testing.assert_allclose(np.linalg.svdvals(offsets) * (2 / len(offsets)) ** 0.5, half_axes)


def test_least_squares_recovers_the_linear_model():
    data = BUILT_IN["linear_model"](n_points=10_000, n_features=3, noise=0.5, rng=0)
    coef, squares, *_ = np.linalg.lstsq(np.column_stack([np.ones(10_000), data.X]), data.y)
    np.testing.assert_allclose(coef, data.coef, atol=0.02)
    assert (squares[0] / 10_000) ** 0.5 == pytest.approx(0.5, rel=0.03)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("gaussians", {"n_points": 2}), ("elongated", {"n_features": 1}), ("lines", {"noise": -1})],
)
def test_a_bad_parameter_is_named(name, parameters):
    with pytest.raises(ValueError, match=f"{next(iter(parameters))} must be"):
        BUILT_IN[name](**parameters)


def test_what_workers_import_loads_no_heavy_library():
    code = (
        "import sys; from sweep.experiment.data import contamination, datasets, sample; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pandas", "scipy", "numba"} & set(loaded.split())


@pytest.mark.parametrize("name", MIXTURES)
@pytest.mark.parametrize("options", [{}, {"df": 10, "n_noise_features": 2}])
def test_true_covariances_are_those_of_a_large_sample(name, options):
    data = BUILT_IN[name](n_points=100_000, rng=0, **options)
    for X, center, covariance in zip(clusters_of(data), data.centers, data.covariances, strict=True):
        white = np.linalg.solve(np.linalg.cholesky(covariance), (X - center).T)
        np.testing.assert_allclose(white @ white.T / len(X), np.eye(len(center)), atol=0.07)


def test_df_gives_students_t_and_no_covariance_where_there_is_none():
    data = BUILT_IN["unequal"](n_points=3000, n_clusters=1, df=2, rng=0)
    assert stats.kstest(np.square(data.X).sum(axis=1) / 2, stats.f(2, 2).cdf).pvalue > 0.01
    assert data.covariances is None


def test_noise_features_leave_the_others_as_they_were():
    plain, padded = BUILT_IN["gaussians"](rng=0), BUILT_IN["gaussians"](n_noise_features=3, rng=0)
    np.testing.assert_array_equal(padded.X[:, :4], plain.X)
    assert padded.centers[:, 4:].tolist() == [[0] * 3] * 3


@pytest.mark.parametrize("name", ["gaussians", "unequal", "elongated"])
def test_a_thousand_features_and_fifty_clusters_need_little_memory(name):
    tracemalloc.start()
    data = BUILT_IN[name](n_points=500, n_features=1000, n_clusters=50, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.X.shape == (500, 1000)
    assert peak < 80e6


def test_clusters_drawn_without_matrices_still_have_turned_axes_of_the_stated_lengths(monkeypatch):
    monkeypatch.setattr("sweep.experiment.data.mixtures.MOST_COVARIANCE_ENTRIES", 0)
    covariances = [np.cov(X.T) for X in clusters_of(BUILT_IN["gaussians"](n_points=30_000, rng=0))]
    deviations = np.sqrt(np.linalg.eigvalsh(covariances))
    assert 0.45 < deviations.min() < deviations.max() < 1.55
    assert np.abs(np.triu(covariances, 1)).max() > 0.2


def test_moons_are_scikit_learns_and_rings_have_even_radii():
    ours, (X, labels) = BUILT_IN["moons"](noise=0, rng=0), make_moons(4000)
    assert cdist(ours.X, X).min(axis=1).max() < 0.002
    np.testing.assert_array_equal(ours.labels, labels[cdist(ours.X, X).argmin(axis=1)])
    rings = BUILT_IN["rings"](n_clusters=4, noise=0, rng=0)
    np.testing.assert_allclose(np.linalg.norm(rings.X, axis=1), (rings.labels + 1) / 4)
