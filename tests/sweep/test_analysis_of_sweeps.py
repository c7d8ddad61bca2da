"""Known robustness results, recovered from real sweeps."""

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.report.exports import export
from sweep.report.summary import summary

ONE_OUTLIER = 1e-6


def mean(X, n_clusters):
    return X.mean(axis=0, keepdims=True)


def median(X, n_clusters):
    return np.median(X, axis=0, keepdims=True)


@pytest.fixture(scope="module")
def far_outlier(tmp_path_factory):
    """Default seeding and default δ, with one outlier out to a million radii."""
    config = {
        "grid": {
            "dataset": "iris",
            "algorithm": ["kmeans", "fuzzy_cmeans", "noise_clustering", "mean_delta", "polynomial"],
            "contamination": "point",
            "distance": [1, 1e2, 1e4, 1e6],
            "epsilon": [0, ONE_OUTLIER],
            "repeat": 6,
        },
        "dataset": {"iris": {"scale": "minmax"}},
        "algorithm": {
            "mean_delta": {"use": "noise_clustering", "delta": "mean"},
            "polynomial": {"use": "noise_clustering", "fuzzifier": "polynomial", "delta": 0.4},
        },
    }
    return sweep.run(config, tmp_path_factory.mktemp("far") / "far.zarr", workers=1, progress=False)


@pytest.fixture(scope="module")
def one_cluster(tmp_path_factory):
    config = {
        "grid": {
            "dataset": "gaussians",
            "algorithm": ["mean", "median"],
            "contamination": "point",
            "distance": [1e2, 1e6],
            "epsilon": [0, ONE_OUTLIER, 0.1, 0.35, 0.45, 0.49, 0.5, 0.6],
            "repeat": 6,
        },
        "dataset": {"gaussians": {"n_clusters": 1}},
        "algorithm": {"mean": {"use": mean}, "median": {"use": median}},
    }
    return sweep.run(config, tmp_path_factory.mktemp("one") / "one.zarr", workers=1, progress=False)


def test_one_far_outlier_breaks_all_but_noise_clustering_with_a_fixed_delta(far_outlier):
    result = sweep.breakdown(far_outlier.sel(epsilon=ONE_OUTLIER), "distance")
    assert far_outlier["kmeans"]["n_outliers"].max() == 1
    for name in ("kmeans", "fuzzy_cmeans", "mean_delta"):
        assert result[name]["verdict"].item() == "unbounded"
        assert result[name]["slope"].item() > 0.95  # steeper than 1 where the outlier first captures a centre
    for name in ("noise_clustering", "polynomial"):
        assert result[name]["verdict"].item() == "bounded"
        assert result[name]["slope"].item() == pytest.approx(0, abs=0.05)


def test_the_polynomial_fuzzifier_gives_a_far_outlier_no_weight_at_all(far_outlier):
    centers = far_outlier["polynomial"]["centers"].sel(epsilon=ONE_OUTLIER)
    np.testing.assert_array_equal(centers.sel(distance=1e4), centers.sel(distance=1e6))


def test_an_outlier_that_captures_a_centre_dissolves_a_cluster(far_outlier):
    result = sweep.dissolution(far_outlier.sel(distance=1e6)).sel(epsilon=ONE_OUTLIER)
    assert result["kmeans"]["any_dissolved"].item() == 1
    assert result["noise_clustering"]["any_dissolved"].item() == 0


def test_the_mean_breaks_down_at_once_and_the_median_at_one_half(one_cluster):
    result = sweep.breakdown(one_cluster.sel(distance=1e6))
    assert [result["mean"][name].item() for name in ("low", "epsilon", "high")] == [ONE_OUTLIER] * 3
    # The median sits at the clean data's quantile 1/(2 − 2ε): one deviation, the default limit, at ε = 0.41.
    assert [result["median"][name].item() for name in ("holds_to", "epsilon")] == [0.35, 0.45]
    lenient = sweep.breakdown(one_cluster.sel(distance=1e6), tolerance=100)
    assert (lenient["mean"]["epsilon"].item(), lenient["median"]["epsilon"].item()) == (ONE_OUTLIER, 0.5)


def test_the_influence_of_an_outlier_grows_with_distance_for_the_mean_alone(one_cluster):
    curves = sweep.sensitivity_curve(one_cluster)
    radius = one_cluster["mean"]["bias_limit"].sel(epsilon=0).mean().item()
    assert curves["mean"]["mean"].values.ravel() == pytest.approx([1e2 * radius, 1e6 * radius])
    near, far = curves["median"]["mean"].values.ravel()
    assert near == pytest.approx(far, rel=0.2) and far < 3 * radius


def test_tables_of_a_real_store_agree_with_its_cubes(one_cluster, tmp_path):
    table = summary(one_cluster).table.set_index("algorithm")
    assert table["far outliers"].to_dict() == {
        "median": "unbounded from ε=0.5",
        "mean": "unbounded from ε=1e-06",
    }
    export(one_cluster, tmp_path / "cells.parquet")
    cells = pd.read_parquet(tmp_path / "cells.parquet").query("algorithm == 'median'")
    stored = one_cluster["median"]["bias"].values.ravel()
    at_zero = 8 * 6  # the clean fits are stored again at the second distance, and exported once
    np.testing.assert_array_equal(cells["bias"], np.delete(stored, np.s_[at_zero : at_zero + 6]))
