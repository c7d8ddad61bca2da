"""Measures that are added or changed are filled in, and one that raises spoils no fit."""

import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from sklearn.svm import SVR

import sweep
from algorithms import Fit
from sweep.engine.grid.outputs import Variable
from sweep.experiment.measures.table import MEASURES, Measure
from tests.sweep.sweeps import assert_same_results, config


def with_metrics(algorithm="kmeans", grid=None, **metrics):
    tables = {name: each if isinstance(each, dict) else {"use": each} for name, each in metrics.items()}
    return config(algorithm, {"metric": tables}, **grid or {})


def n_rows(sample, fit):
    return len(sample.X)


def first_rows(X, n_clusters, *, shift=0):
    return X[:n_clusters] + shift


def cube_of(cubes, name="kmeans"):
    return cubes[name].to_dataset().load()


def test_an_added_metric_is_filled_in_and_nothing_else_changes(run_here):
    before = cube_of(run_here(config(), "a.zarr"))
    after = run_here(with_metrics(size=n_rows), "a.zarr")
    xr.testing.assert_identical(cube_of(after).drop_vars("size"), before)  # with the same seconds
    assert cube_of(after)["size"].values.tolist() == [[[150, 150], [167, 167]]]
    assert_same_results(after, run_here(with_metrics(size=n_rows), "fresh.zarr"))


def test_a_changed_metric_is_replaced_everywhere_and_never_mixed(run_here):
    both = ["kmeans", "trimmed_kmeans"]
    before = cube_of(run_here(with_metrics(both, size=n_rows, kept=n_rows), "a.zarr"))
    changed = with_metrics(grid={"epsilon": [0]}, size=lambda sample, fit: -1, kept=n_rows)
    after = run_here(changed, "a.zarr")
    np.testing.assert_array_equal(after["kmeans"]["size"][0], [[-1, -1], [np.nan, np.nan]])
    assert "size" not in after["trimmed_kmeans"]
    xr.testing.assert_equal(*(cube.drop_vars(["size", "metric_error"]) for cube in (cube_of(after), before)))
    whole = with_metrics(both, size=changed["metric"]["size"], kept=n_rows)
    assert_same_results(run_here(whole, "a.zarr"), run_here(whole, "fresh.zarr"))


def test_a_metric_that_leaves_and_comes_back_catches_up(run_here):
    run_here(with_metrics(size=n_rows), "a.zarr")
    assert run_here(config(repeat=3), "a.zarr")["kmeans"]["size"].count() == 4
    assert run_here(with_metrics(grid={"repeat": 3}, size=n_rows), "a.zarr")["kmeans"]["size"].count() == 6


def test_a_dict_gives_several_variables_whose_direction_can_change_without_a_fit(run_here, capsys):
    def sizes(sample, fit):
        return {"largest": np.bincount(fit.labels).max(), "smallest": np.bincount(fit.labels).min()}

    cube = run_here(with_metrics(sizes={"use": sizes, "maximise": True}), "a.zarr")["kmeans"]
    assert (cube.largest.sel(epsilon=0) == 62).all()  # the k-means optimum on iris has sizes 38, 50 and 62
    assert (cube.smallest.sel(epsilon=0) == 38).all()
    assert cube.smallest.attrs["maximise"]
    cube = run_here(with_metrics(sizes=sizes), "a.zarr", progress=True)["kmeans"]
    assert ("maximise" in cube.smallest.attrs, "Computing" in capsys.readouterr().err) == (False, False)


METRICS = """
import os
def per_outlier(sample, fit):
    return 1 / (sample.n_outliers + os.path.exists("mended"))
def twin(sample, fit):
    return {"bias": 0}
"""


def test_a_metric_that_raises_is_nan_and_listed_and_its_fit_stays_done(cli, here):
    (here / "m.py").write_text(METRICS)
    tables = "".join(f'[metric.{name}]\nuse = "m.py:{name}"\n' for name in ("per_outlier", "twin"))
    (here / "a.toml").write_text(
        f'[grid]\ndataset = "iris"\nalgorithm = "kmeans"\nepsilon = [0, 0.1]\n{tables}'
    )
    status, printed = cli("run", "a.toml")
    assert (status, "A metric raised an error for 2 fits" in printed) == (0, True)
    cube = cube_of(sweep.load("runs/a.zarr")).squeeze()
    np.testing.assert_array_equal([cube.status, cube.per_outlier], [[1, 1], [np.nan, 1 / 17]])
    assert (cube.bias > 0).all()
    listed = cli("status", "runs/a.zarr", "--tracebacks")[1]
    assert all(
        words in listed for words in ("metric.per_outlier: ZeroDivisionError", "'bias' is taken", "m.py")
    )
    (here / "mended").touch()
    cli("run", "a.toml", "--retry-failed", "--accept", "kmeans")
    assert sweep.load("runs/a.zarr")["kmeans"].per_outlier.sel(epsilon=0).item() == 1


def test_a_fit_that_fails_when_it_is_measured_again_keeps_its_results(run_here, here):
    def fickle(X, n_clusters):
        return X[:n_clusters] + len(open("offset").read())  # noqa: PTH123

    (here / "offset").touch()
    before = cube_of(run_here(config(fickle), "a.zarr"), "fickle")
    (here / "offset").unlink()
    after = cube_of(run_here(with_metrics(fickle, size=n_rows), "a.zarr"), "fickle")
    xr.testing.assert_equal(after.drop_vars("metric_error"), before.drop_vars("metric_error"))
    assert (after.metric_error > 0).all()


@pytest.mark.parametrize("name", ["bias", "new"])
def test_a_built_in_measure_is_one_function_and_one_line_and_is_filled_in_alike(run_here, monkeypatch, name):
    before = cube_of(run_here(config(), "a.zarr"))
    measure = Measure(lambda comparison: len(comparison.sample.X), {name: Variable(name)})
    monkeypatch.setitem(MEASURES, name, replace(measure, revision=99))
    after = cube_of(run_here(config(), "a.zarr"))
    assert after[name].values.tolist() == [[[150, 150], [167, 167]]]
    xr.testing.assert_equal(after.drop_vars(name), before.drop_vars(name, errors="ignore"))


def test_a_metric_that_has_left_keeps_its_values_when_another_is_filled_in(run_here):
    run_here(with_metrics(first_rows), "a.zarr")
    run_here(with_metrics(first_rows, {"epsilon": [0]}, size=n_rows), "a.zarr")
    cube = run_here(with_metrics(first_rows, {"epsilon": [0]}, other=n_rows), "a.zarr")["first_rows"]
    assert (cube["size"].sel(epsilon=0) == 150).all()


def test_a_name_that_another_metric_takes_over_is_neither_refused_nor_mixed(run_here):
    run_here(with_metrics(first_rows, old=lambda sample, fit: {"x": 1}), "a.zarr")
    renamed = with_metrics(first_rows, {"epsilon": [0]}, new=lambda sample, fit: {"x": 2})
    np.testing.assert_array_equal(run_here(renamed, "a.zarr")["first_rows"].x[0], [[2, 2], [np.nan, np.nan]])


def test_an_error_is_cleared_only_together_with_the_nan_that_it_left(run_here, here):
    def length(sample, fit):
        return len(Path("notes").read_text())

    run_here(with_metrics(first_rows, length=length), "a.zarr")
    (here / "notes").write_text("abc")
    cube = run_here(with_metrics(first_rows, length=length, size=n_rows), "a.zarr")["first_rows"]
    assert ((cube.length == 3) & (cube.metric_error == 0)).all()


def test_a_metric_cannot_take_the_name_of_an_axis_that_only_the_store_has(run_here):
    run_here(config(first_rows, shift=[0, 1]), "a.zarr")
    with pytest.raises(sweep.SweepError, match="'shift' would name both"):
        run_here(with_metrics(first_rows, shift=n_rows), "a.zarr")
    assert sweep.load("a.zarr")["first_rows"]["shift"].values.tolist() == [0, 1]


def test_a_metric_gets_a_fit_whose_rule_cannot_be_copied(run_here):
    def guarded(X, n_clusters):
        return Fit(X[:n_clusters], rule=partial(lambda lock, rows: np.ones(len(rows), int), threading.Lock()))

    metrics = with_metrics(guarded, mean_label=lambda sample, fit: fit.predict(sample.X).mean())
    assert (run_here(metrics)["guarded"].mean_label == 1).all()


def test_an_estimator_without_a_limit_on_its_iterations_has_converged(run_here):
    assert run_here(config(SVR(kernel="linear"), dataset="linear_model", repeat=1))["SVR"].converged.all()
