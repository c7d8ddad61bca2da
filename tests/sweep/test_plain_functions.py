"""A config without a dataset sweeps any function, with the same seeds, resume, growth and failures."""

import json

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import sweep
from sweep import SweepError
from tests.sweep.sweeps import assert_same_results, command, count_done, start, wait_until


def grid(function, **axes):
    return {"grid": {"algorithm": function} | axes}


def coverage(*, n, level, rng):
    draws = rng.standard_normal(n)
    half = stats.t.ppf((1 + level) / 2, n - 1) * draws.std(ddof=1) / n**0.5
    return {"covered": abs(draws.mean()) < half, "width": 2 * half}


def test_students_interval_covers_as_often_as_it_says(run_here):
    cube = run_here(grid(coverage, n=[3, 30], level=[0.5, 0.9], repeat=400))["coverage"].to_dataset()
    assert set(cube.data_vars) == {"covered", "width", "status", "error", "seconds"}
    assert set(cube.dims) == {"n", "level", "repeat"}
    assert abs(cube.covered.mean("repeat") - cube["level"]).max() < 3.5 * (0.25 / 400) ** 0.5
    assert (cube.width.sel(level=0.9) > cube.width.sel(level=0.5)).all()  # each pair has the same draws


def test_a_number_is_stored_as_value_and_parameters_have_any_name(run_here):
    def line(mean, slope=2, *, epsilon, repeat):
        return mean + slope * epsilon + 100 * repeat

    cube = run_here(grid(line, mean=[0, 10], epsilon=[-1, 5], repeat=2))["line"]
    xr.testing.assert_equal(cube["value"], (100.0 * cube.repeat + 2 * cube.epsilon + cube["mean"]))


def test_datasets_are_joined_on_their_coordinates_and_padded_without_them(run_here):
    def powers(*, first):
        t = np.arange(first, first + 2)
        return xr.Dataset({"square": ("t", t**2), "ones": ("i", np.ones(first)), "first_t": t[0]}, {"t": t})

    run_here(grid(powers, first=[3]), "a.zarr")
    grown = run_here(grid(powers, first=[1, 2, 3]), "a.zarr")
    cube = grown["powers"].to_dataset().isel(repeat=0)
    nan = np.nan
    np.testing.assert_array_equal(cube.t, [1, 2, 3, 4])
    np.testing.assert_array_equal(cube.square, [[1, 4, nan, nan], [nan, 4, 9, nan], [nan, nan, 9, 16]])
    np.testing.assert_array_equal(cube.ones.sum("i"), cube.first_t)
    assert_same_results(grown, run_here(grid(powers, first=[1, 2, 3]), "fresh.zarr"))


def test_keys_that_only_some_cells_return_are_nan_in_the_others(run_here):
    def some(*, x):
        return {"a": x} | ({"b": -x} if x == 2 else {})

    run_here(grid(some, x=[1]), "a.zarr")
    cube = run_here(grid(some, x=[1, 2, 3]), "a.zarr")["some"]
    np.testing.assert_array_equal([cube.a[0], cube.b[0]], [[1, 2, 3], [np.nan, -2, np.nan]])


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("text", "expected a number or a dict of numbers, not 'text'"),
        ({"a": [1, 2]}, r"\[1, 2\] under 'a'"),
        ({"status": 1}, "a variable 'status' already"),
        ({"x": 1}, "an axis or a variable 'x'"),
        ({"../up": 1}, "cannot name an output"),
        (xr.Dataset({"a": ("t", [1, 2])}, {"t": [0, 0]}), "must be distinct"),
    ],
)
def test_a_result_that_cannot_be_stored_is_told_why(run_here, returned, message):
    def constant(x):
        return returned

    with pytest.raises(SweepError, match=message):
        run_here(grid(constant, x=1))


def test_a_failure_marks_its_cell_alone(run_here):
    def inverse(x):
        return 1 / x

    cube = run_here(grid(inverse, x=[0, 2]))["inverse"]
    assert (cube.status.values.tolist(), cube["value"].sel(x=2).item()) == ([[2, 1]], 0.5)
    assert json.loads(cube.attrs["errors"])[str(cube.error[0, 0].item())]["cell"] == {"repeat": 0, "x": 0}


def test_repeats_double_until_every_returned_mean_is_precise(run_here):
    def noisy(*, rng):
        return {"calm": rng.normal(0, 0.01), "wild": rng.normal()}

    wild = run_here(grid(noisy, repeat={"target_se": 0.1, "max": 1000}))["noisy"].wild
    assert wild.size in (80, 160)
    assert wild.std(ddof=1) / wild.size**0.5 <= 0.1


def test_a_built_in_method_without_a_dataset_is_told_what_is_missing(run_here):
    with pytest.raises(SweepError, match=r"grid\.dataset: missing"):
        run_here(grid("kmeans"))


WALK = """
import os, time
import numpy as np
def walk(*, steps, drift=0, rng):
    time.sleep(0.02 if os.path.exists("slowly") else 0)
    path = np.cumsum(rng.normal(drift, 1, steps))
    return {"end": path[-1], "peak": path.max() + np.random.rand()}
"""


@pytest.mark.slow
def test_a_function_that_is_no_clustering_goes_through_a_kill_and_a_growth(here):
    (here / "walks.py").write_text(WALK)
    tables = '[algorithm.walk]\nuse = "walks.py:walk"\n[grid]\nalgorithm = "walk"\n'
    (here / "a.toml").write_text(tables + "steps = [10, 100]\nrepeat = 1000")
    (here / "slowly").touch()
    with start("run", "a.toml", "--workers", 2) as driver:
        try:
            wait_until(lambda: driver.poll() is not None or count_done("runs/a.zarr"))
        finally:
            driver.kill()
    n_kept = count_done("runs/a.zarr")
    assert 0 < n_kept < 2000
    (here / "slowly").unlink()
    (here / "a.toml").write_text(tables + "steps = [10, 30, 100]\ndrift = [0, 1]\nrepeat = 1000")
    resumed = command("run", "a.toml")
    assert f"Computed {6000 - n_kept:,} calls" in resumed.stdout, resumed.stderr
    assert not any(word in resumed.stdout + resumed.stderr for word in ("bias", "ε", "fit"))
    assert_same_results(sweep.load("runs/a.zarr"), sweep.run("a.toml", "fresh.zarr", workers=1))


def test_an_output_and_a_dimension_never_share_a_name(run_here):
    def echo(*, x, level=0.9):
        return {"level": level} if x else xr.DataArray([1, 2], {"level": [1, 2]})

    run_here(grid(echo, x=1), "a.zarr")
    for more in ({"x": 1, "level": [0.5, 0.9]}, {"x": [0, 1]}):
        with pytest.raises(SweepError, match="'level' would name both an output and a dimension"):
            run_here(grid(echo, **more), "a.zarr")
        assert sweep.load("a.zarr")["echo"]["level"].sel(x=1).item() == 0.9


def test_a_description_that_varies_does_not_lay_the_cube_out_again(run_here):
    def described(*, x):
        return xr.DataArray(x, attrs={"long_name": f"at {x}"})

    run_here(grid(described, x=1), "a.zarr")
    assert run_here(grid(described, x=[1, 2]), "a.zarr")["described"]["value"].long_name == "at 1"


def test_text_under_a_secret_name_is_noticed_when_it_replaces_the_default(run_here):
    def count(*, token="word"):
        return len(token)

    run_here(grid(count), "a.zarr")
    with pytest.raises(SweepError, match="under a name that the store hides"):
        run_here(grid(count) | {"algorithm": {"count": {"token": "letter"}}}, "a.zarr")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"grid": {"datset": "iris"}}, r"grid\.dataset is missing\. Is grid\.datset misspelt"),
        ({}, r"grid\.dataset is missing"),
        ({"metric": {"a": {"use": len}}}, "metric: only a sweep with a dataset"),
        ({"tolerance": 1.0}, "tolerance: only a sweep with a dataset"),
    ],
)
def test_a_config_that_lacks_only_its_dataset_is_told_so(run_here, more, message):
    def mine(X, n_clusters):
        return X

    with pytest.raises(SweepError, match=message):
        run_here(more | grid(mine, **more.get("grid", {})))


LOOKUPS = """
import sys
def double(x): return 2 * x
def in_globals(*, x): return globals()["double"](x)
def in_module(*, x): return getattr(sys.modules[__name__], "double")(x)
def in_text(*, x): return eval("double(x)")
"""


@pytest.mark.parametrize("name", ["in_globals", "in_module", "in_text"])
def test_a_function_can_look_up_a_helper_by_its_name(here, name):
    (here / "lookups.py").write_text(LOOKUPS)
    config = grid("f", x=3) | {"algorithm": {"f": {"use": f"lookups.py:{name}"}}}
    assert sweep.run(config, workers=1)["f"]["value"].item() == 6


def test_a_function_with_kwargs_is_told_where_its_axes_go(run_here):
    def total(**terms):
        return sum(terms.values())

    with pytest.raises(SweepError, match=r"list it under \[algorithm\.total\]"):
        run_here(grid(total, x=[1, 2]))
    cube = run_here(grid(total) | {"algorithm": {"total": {"x": [1, 2], "y": 10}}})["total"]
    assert cube["value"].values.tolist() == [[11, 12]]
