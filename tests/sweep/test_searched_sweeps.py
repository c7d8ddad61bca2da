"""Sweeps with ``contamination = "worst"`` and ``epsilon = "search"``."""

import math
import time

import numpy as np
import pytest

import sweep
from sweep.driver import read_config, resolve
from sweep.errors import SweepError
from sweep.experiment.data import contamination
from sweep.experiment.measures.comparison import Comparison
from sweep.experiment.samples import given_truth
from sweep.experiment.searches.findings import MODELS
from tests.sweep.sweeps import assert_same_results, config, count_done, start, wait_until

BLOB = {"dataset": {"blob": {"use": "gaussians", "n_points": 40, "n_features": 2, "n_clusters": 1}}}
QUICK = {"contamination": {"worst": {"budget": 25}}}


def mean(X, n_clusters):
    return X.mean(axis=0, keepdims=True)


def median(X, n_clusters):
    return np.median(X, axis=0, keepdims=True)


def mean_of_lone_points(X, n_clusters):
    points, counts = np.unique(X, axis=0, return_counts=True)
    return points[counts == 1].mean(axis=0, keepdims=True)


def fragile(X, n_clusters):
    if len(X) >= 45:
        raise ArithmeticError("too many rows")
    return median(X, n_clusters)


def on_blob(algorithm, tables=None, **grid):
    return config(algorithm, BLOB | (tables or {}), dataset="blob", **grid)


def cells_of(cube):
    dims = cube.status.dims
    for index in np.ndindex(cube.status.shape):
        cell = cube.isel(dict(zip(dims, index, strict=True)))
        yield cell, {dim: cell[dim].item() for dim in dims}


def test_the_worst_is_at_least_as_bad_as_every_built_in_contamination(run_here):
    others = ["uniform", "point", "cluster", "heavy_tailed", "away", "bridge"]
    cube = run_here(config("trimmed_kmeans", QUICK, contamination=[*others, "worst"], epsilon=[0, 0.03]))
    cube = cube["trimmed_kmeans"].sel(dataset="iris")
    worst = cube.sel(contamination="worst")
    assert (worst.bias >= cube.bias.sel(contamination=others)).all()
    assert (worst.n_fits.values == [[0, 0], [25, 25]]).all()
    assert not cube.n_fits.sel(contamination=others).any()
    assert (worst.outliers.sel(epsilon=0.03).notnull().all("feature").sum("outlier") == 5).all()


def test_every_built_in_that_adds_rows_can_be_recorded_as_the_worst():
    assert contamination.BUILT_IN.keys() - set(MODELS) == {"point", "cellwise"}


def test_breakdown_points_of_the_mean_and_the_median(run_here):
    grid = {"contamination": ["uniform", "worst"], "epsilon": "search"}
    cubes = run_here(on_blob([mean, median], {"tolerance": 1000} | QUICK, **grid))
    for name, expected in (("mean", 1 / 41), ("median", 0.5)):
        cube = cubes[name].to_dataset().sel(dataset="blob")
        assert "epsilon" not in cube.coords
        assert cube.breakdown.values.tolist() == [[math.inf] * 2, [expected] * 2]
        assert (cube.bias_limit == 1000).all()
        assert cube.unbounded.values.tolist() == [[False] * 2, [True] * 2]
        assert sweep.breakdown(cube).epsilon.values.tolist() == [math.inf, expected]


def test_a_search_agrees_with_a_fit_at_every_count(run_here):
    tables = {"contamination": {"point": {"distance": 30}}}
    grid = {"contamination": "point", "repeat": 3}
    searched = run_here(on_blob(median, tables, epsilon="search", tolerance=[0.5, 1], **grid))["median"]
    scanned = run_here(on_blob(median, tables, epsilon=[m / (40 + m) for m in range(41)], **grid))["median"]
    first = (scanned.bias > searched.tolerance).idxmax("epsilon")
    np.testing.assert_allclose(searched.breakdown, first.transpose(*searched.breakdown.dims))
    assert (searched.clean_bias == scanned.bias.sel(epsilon=0)).all()
    assert searched.n_fits.max() <= 10
    assert "tolerance" in searched.attrs["sample_axes"]


@pytest.mark.parametrize(
    "given",
    [
        config("noise_clustering", QUICK, contamination="worst"),
        config("trimmed_kmeans", QUICK, contamination=["cellwise", "uniform", "worst"], epsilon="search"),
        config("mm_regression", QUICK, dataset="linear_model", contamination="worst", epsilon="search"),
        config("kmeans", QUICK, dataset="faithful", contamination="worst", reach=[2, "auto"], repeat=1),
        on_blob(mean_of_lone_points, contamination="worst", epsilon=[0.1, 0.49]),
        on_blob(mean_of_lone_points, {"tolerance": 1e8}, contamination="worst", epsilon="search"),
    ],
    ids=["worst", "breakdown", "regression", "unlabelled", "scattered", "beyond the default reach"],
)
def test_replay_gives_the_stored_bias_in_one_fit(run_here, monkeypatch, given):
    ((name, cube),) = run_here(given, "s.zarr").children.items()
    monkeypatch.delattr("sweep.experiment.searching.SearchedCell.run")
    for cell, coords in cells_of(cube.to_dataset()):
        sample, fit = sweep.replay("s.zarr", name, config=given, **coords)
        assert sample.n_outliers == cell.n_outliers
        if truth := given_truth(sample.clean):
            assert Comparison(sample, fit, truth).bias == cell.bias
        else:
            assert sorted(fit.centers.tolist()) == sorted(cell.centers.values.tolist())


def test_a_searched_store_grows_into_what_one_run_gives_on_any_workers(run_here, monkeypatch):
    small = config("trimmed_kmeans", {"tolerance": 1}, contamination="uniform", epsilon="search", repeat=1)
    grid = {"contamination": ["uniform", "worst"], "epsilon": "search", "tolerance": [1, 2]}
    whole = config(["trimmed_kmeans", "kmeans"], QUICK, **grid)
    run_here(small, "grown.zarr")
    grown = run_here(whole, "grown.zarr")
    monkeypatch.undo()
    assert_same_results(grown, sweep.run(whole, grown.encoding["source"] + "2", workers=2, progress=False))


def test_adding_the_worst_keeps_the_stored_cells(run_here):
    before = run_here(config(contamination="uniform"), "s.zarr")["kmeans"].seconds
    whole = config("kmeans", QUICK, contamination=["uniform", "worst"])
    grown = run_here(whole, "s.zarr")
    assert (grown["kmeans"].seconds.sel(contamination="uniform") == before).all()
    assert_same_results(grown, run_here(whole, "fresh.zarr"))


def test_the_time_limit_is_for_each_fit_of_a_search(here):
    def slow(X, n_clusters):
        time.sleep(0.1)
        return median(X, n_clusters)

    def hanging(X, n_clusters):
        time.sleep(600 if len(X) > 41 else 0)
        return median(X, n_clusters)

    given = on_blob(
        [slow, hanging], {"time_limit": 1.5} | QUICK, contamination="worst", epsilon=0.1, repeat=1
    )
    cubes = sweep.run(given, workers=2, progress=False)
    assert (cubes["slow"].status.item(), cubes["slow"].n_fits.item()) == (1, 25)
    assert cubes["hanging"].status.item() == 2


def test_a_fit_that_raises_fails_a_worst_cell_and_ends_a_breakdown_search(run_here):
    cube = run_here(on_blob(fragile, QUICK, contamination="worst", epsilon=[0.05, 0.2]), "a.zarr")["fragile"]
    assert cube.status.squeeze().values.tolist() == [[1, 1], [2, 2]]
    assert "had put in 10 outliers" in cube.attrs["errors"]

    given = on_blob(fragile, epsilon="search")
    cube = run_here(given, "b.zarr")["fragile"]
    assert ((cube.breakdown == 5 / 45) & (cube.bias == math.inf) & (cube.n_outliers == 5)).all()
    assert "too many rows" in cube.attrs["errors"]
    with pytest.raises(ArithmeticError):
        sweep.replay("b.zarr", "fragile", config=given, repeat=0)


def test_a_method_that_names_epsilon_is_told_each_share_and_keeps_its_own_tolerance(run_here):
    def oracle(X, n_clusters, *, epsilon, tolerance=7):
        assert tolerance == 7
        return X[: round(len(X) * (1 - epsilon))].mean(axis=0, keepdims=True)

    cube = run_here(on_blob(oracle, QUICK, contamination="worst", epsilon="search", tolerance=2))["oracle"]
    assert ((cube.breakdown == math.inf) & (cube.bias == cube.clean_bias)).all()


def test_a_method_may_reuse_its_array(run_here):
    def reusing(X, n_clusters, *, _center=np.zeros((1, 2))):  # noqa: B008
        _center[:] = median(X, n_clusters)
        return _center

    cubes = run_here(on_blob([reusing, median], QUICK, contamination="worst", epsilon=0.2))
    assert (cubes["reusing"].centers == cubes["median"].centers).all()


def test_an_estimator_of_scikit_learn_is_searched(run_here):
    tables = {"algorithm": {"theirs": {"use": "sklearn.cluster:KMeans"}}}
    cube = run_here(config("theirs", tables, contamination="worst", epsilon="search"))["theirs"]
    assert (cube.n_outliers == 1).all()


def test_the_plan_counts_the_fits_of_a_search():
    def calls(**grid):
        return resolve(read_config(config(contamination=["uniform", "worst"], **grid))).calls

    assert calls(budget=40) == (1, 1, 1, 40)
    assert calls(epsilon="search") == (10, 300)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (config(epsilon=["search", 0.1]), "not both"),
        (config(epsilon="serch"), "or 'search', not 'serch'"),
        (config(tolerance=1), 'belongs to epsilon = "search"'),
        (config(tables={"tolerance": 1}), 'belongs to epsilon = "search"'),
        (config(tables={"tolerance": 1}, epsilon="search", tolerance=2), "Keep one"),
        (config(epsilon="search", tolerance=0), "grid.tolerance: must be a number above 0"),
        (config(epsilon="search", budget=10), "no function in this config takes 'budget'"),
        (config(contamination="worst", budget=1), "grid.budget: must be a whole number of at least 2"),
        (config(contamination="worst", reach=0.1), "grid.reach: must be a number of radii"),
        ({"grid": {"dataset": "iris", "algorithm": "kmeans", "contamination": "worst"}}, "epsilon: missing"),
        (config(tables={"score": "bias"}, epsilon="search"), "have just broken"),
        (
            config(tables={"metric": {"n_fits": {"use": median}}}, epsilon="search"),
            "rename your axis or metric",
        ),
        (config(dataset=lambda *, epsilon: np.eye(3), epsilon="search"), "same clean data"),
    ],
)
def test_a_search_that_means_nothing_is_refused(given, message):
    with pytest.raises(SweepError, match=message):
        resolve(read_config(given))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (config(), config(epsilon="search"), "epsilon was not set and is now 'search'"),
        (config(epsilon="search"), config(), "epsilon was 'search'"),
        (config(epsilon="search"), config(tables={"tolerance": 2}, epsilon="search"), "tolerance was 'auto'"),
        (config(contamination="worst"), config("kmeans", QUICK, contamination="worst"), "budget was 150"),
    ],
)
def test_a_store_never_mixes_two_searches(run_here, first, second, message):
    run_here(first, "s.zarr")
    with pytest.raises(SweepError, match=message):
        run_here(second, "s.zarr")


STALLING = """
import pathlib, time
import numpy as np
def median(X, n_clusters, *, rng):
    is_worst = len(X) > 41 and (X[-1] == X[-2]).all()
    time.sleep(0.02 if is_worst and pathlib.Path("slowly").exists() else 0)
    return np.median(X + rng.normal(0, 0.01, X.shape), axis=0, keepdims=True)
"""
KILLED = """
[grid]
dataset = "blob"
algorithm = "median"
contamination = ["uniform", "worst"]
epsilon = "search"
budget = 25
repeat = 30
[dataset.blob]
use = "gaussians"
n_points = 40
n_features = 2
n_clusters = 1
[algorithm.median]
use = "stalling.py:median"
"""


@pytest.mark.slow
def test_a_run_that_is_killed_amid_its_searches_resumes_to_the_same_store(here, run_here):
    (here / "stalling.py").write_text(STALLING)
    (here / "a.toml").write_text(KILLED)
    (here / "slowly").touch()
    with start("run", "a.toml", "--workers", 2) as driver:
        try:
            wait_until(lambda: driver.poll() is not None or count_done("runs/a.zarr"))
        finally:
            driver.kill()
    kept = sweep.load("runs/a.zarr")["median"].to_dataset().load()
    is_done = kept.status == 1
    assert is_done.any() and not is_done.all()
    (here / "slowly").unlink()
    resumed = run_here("a.toml")
    assert (resumed["median"].seconds == kept.seconds).equals(is_done)
    assert_same_results(resumed, run_here("a.toml", "fresh.zarr"))
