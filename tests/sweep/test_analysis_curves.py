"""Bias curves, maximum bias and sensitivity curves, and the blockwise reading beneath every analysis."""

import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import sweep
from sweep.analysis import blocks
from sweep.analysis.cubes import combinations, in_force
from tests.sweep import synthetic


@pytest.fixture(scope="module")
def cube():
    return synthetic.half_finished()["symnmf"].to_dataset()


def test_a_bias_curve_agrees_with_scipy():
    cube = synthetic.cube("a", lambda c: 1 + c.epsilon, noise=0.3)
    curve = sweep.bias_curve(cube, level=0.9).sel(dataset="blobs", epsilon=0.2)
    values = cube.bias.sel(dataset="blobs", epsilon=0.2).values
    expected = [values.mean(), np.median(values), stats.sem(values)]
    expected += stats.ttest_1samp(values, 0).confidence_interval(0.9)
    assert [curve[name] for name in ("mean", "median", "se", "low", "high")] == pytest.approx(expected)


def test_missing_fits_are_counted_and_stay_out_of_every_variable(cube):
    curve = sweep.bias_curve(cube, "n_iter").sel(kernel="gaussian", dataset="iris")
    partly = curve.sel(sigma=1, epsilon=0.1)
    assert (partly["mean"], partly.n_done, partly.n_failed, partly.n_pending) == (5, 4, 0, 6)
    assert curve.n_failed.sel(sigma=2**-5, epsilon=0) == 10
    assert curve["mean"].sel(sigma=2**-5).isnull().all()


def test_one_repeat_has_a_mean_and_no_interval(cube):
    cell = cube.sel(dataset="blobs", epsilon=0.1, repeat=3, kernel="linear", sigma=1)
    curve = sweep.bias_curve(cell)
    assert curve["mean"] == cell.bias
    assert np.isnan([curve.se, curve.low, curve.high]).all()


def test_a_tree_a_node_and_a_dict_give_the_cubes_own_result(cube):
    cubes, expected = synthetic.tree(cube), sweep.bias_curve(cube)
    xr.testing.assert_identical(sweep.bias_curve(cubes)["symnmf"].to_dataset(), expected)
    xr.testing.assert_identical(sweep.bias_curve(cubes["symnmf"]), expected)
    xr.testing.assert_equal(sweep.bias_curve({"mine": cube})["mine"].to_dataset(), expected)


ANALYSES = [
    sweep.bias_curve,
    sweep.maximum_bias,
    sweep.breakdown,
    sweep.dissolution,
    sweep.sensitivity_curve,
    sweep.tune,
    lambda cube: sweep.tune(cube, per_epsilon=True),
    lambda cube: sweep.compare(cube.sel(kernel="gaussian"), cube.sel(kernel="linear", sigma=1)),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("analyse", ANALYSES)
def test_results_do_not_depend_on_blocks_or_on_dask(cube, analyse, monkeypatch):
    whole = analyse(cube)
    xr.testing.assert_allclose(analyse(cube.chunk(repeat=5).sel(dataset="iris")), whole.sel(dataset="iris"))
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 70)
    xr.testing.assert_allclose(analyse(cube), whole)


@given(st.lists(st.tuples(st.integers(1, 300), st.integers(1, 60)), min_size=3, max_size=3))
@settings(derandomize=True, deadline=None, max_examples=30)
def test_blocks_cover_each_cell_once_and_stay_small(shape):
    sizes = {dim: size for dim, (size, _) in zip("abc", shape, strict=True)} | {"repeat": 1000}
    array = xr.DataArray(0)
    array.encoding["preferred_chunks"] = {dim: chunk for dim, (_, chunk) in zip("abc", shape, strict=True)}
    visits = np.zeros([size for size, _ in shape], np.int8)
    for region in blocks.regions(array, sizes, list("abc"), blocks.BLOCK_VALUES):
        block = visits[tuple(region.values())]
        block += 1
        assert 1000 * block.size <= 8 * blocks.BLOCK_VALUES
    assert (visits == 1).all()


def test_a_setting_that_a_fit_ignores_is_no_new_setting():
    axes = {"loss": ["huber", "noise"], "fuzzifier": ["polynomial", "power"], "m": [1.5, 2.0]}
    rules = {"fuzzifier": {"loss": ["noise"]}, "m": {"fuzzifier": ["power"]}}
    cube = synthetic.cube("a", lambda c: 1, settings=axes, applies=rules)
    assert [in_force(cube, values) for values in combinations(cube, axes)] == [
        {"loss": "huber"},
        {"loss": "noise", "fuzzifier": "polynomial"},
        {"loss": "noise", "fuzzifier": "power", "m": 1.5},
        {"loss": "noise", "fuzzifier": "power", "m": 2.0},
    ]
    assert len(combinations(cube.sel(loss="huber"), ["fuzzifier", "m"])) == 1


def test_maximum_bias_finds_the_worst_contamination():
    worst = sweep.maximum_bias(synthetic.far_outliers(noise=0)).sel(dataset="blobs", epsilon=0.1)
    assert worst["kmeans"]["mean"].item() == pytest.approx(0.1 + 1e5)
    assert (worst["kmeans"].worst_contamination, worst["kmeans"].worst_distance) == ("point", 1e6)
    assert worst["noise_clustering"]["mean"].values == pytest.approx([0.12, 0.14])
    assert (worst["noise_clustering"].worst_distance == 1).all()


def test_maximum_bias_is_infinite_after_a_failure_and_unknown_while_a_case_is_pending():
    cube = synthetic.far_outliers()["kmeans"].to_dataset()
    cube = synthetic.pending(cube, lambda c: (c.distance == 10) & (c.epsilon > 0))
    cube = synthetic.failed(cube, lambda c: (c.distance == 100) & (c.epsilon == 0.1) & (c.repeat == 0))
    worst = sweep.maximum_bias(cube).sel(dataset="blobs", epsilon=[0.001, 0.1])
    np.testing.assert_equal(worst["mean"].values, [np.nan, np.inf])
    np.testing.assert_equal(worst.worst_distance.values, [np.nan, 100])


def test_the_result_of_maximum_bias_is_a_cube():
    cubes = synthetic.far_outliers()
    worst = sweep.maximum_bias(cubes)
    by_hand = cubes["kmeans"].to_dataset().sel(contamination="point", distance=1e6, drop=True)
    for analyse in (sweep.bias_curve, sweep.breakdown, sweep.dissolution, sweep.sensitivity_curve):
        xr.testing.assert_allclose(analyse(worst)["kmeans"].to_dataset(), analyse(by_hand))
    assert sweep.tune(worst).place.values.ravel().tolist() == [2, 1]
    assert sweep.compare(worst["kmeans"], worst["noise_clustering"]).significant.sel(epsilon=0.1).all()
    for draw in (sweep.plot.bias_curves, sweep.plot.tuned_curves, sweep.plot.breakdown_points):
        assert draw(worst).axes[0].lines


def test_nothing_is_read_where_every_fit_is_pending(monkeypatch):
    cube = synthetic.cube("a", lambda c: 1 + c.knob, settings={"knob": np.arange(300)})
    sparse = synthetic.pending(cube, lambda c: (c.knob != 7) | (c.epsilon > 0))
    read, sizes = blocks.read, []

    def counted(array, *where):
        block = read(array, *where)
        if array.name == "bias":
            sizes.append(block.size)
        return block

    monkeypatch.setattr(blocks, "read", counted)
    curve = sweep.bias_curve(sparse)
    assert sizes == [10] and curve["mean"].sum() == 8 and curve.n_pending.sum() == 11_990


@pytest.mark.parametrize("kind", ["clustering", "regression"])
def test_the_sensitivity_curve_of_a_mean_is_the_outliers_distance(kind):
    samples = {"distance": [1.0, 50.0], "epsilon": [0, 1e-6, 0.25]}
    mean = synthetic.cube("mean", lambda c: 0.1, samples=samples, kind=kind)
    shift = mean.distance * mean.n_outliers / (mean.n_clean + mean.n_outliers)
    cube = synthetic.cube("mean", lambda c: 0.1 + shift, samples=samples, kind=kind)
    cube = synthetic.failed(cube, lambda c: (c.epsilon == 0) & (c.repeat == 0))
    for epsilon, n_outliers in [(None, 1), (0.25, 50)]:
        curve = sweep.sensitivity_curve(cube, epsilon).sel(dataset="blobs")
        assert curve["mean"].values == pytest.approx([1, 50])
        assert (curve.n_outliers == n_outliers).all() and (curve.n_failed == 1).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cube: sweep.bias_curve(cube.bias), "not a DataArray"),
        (lambda cube: sweep.bias_curve("runs/study.zarr"), r"sweep.load\(store\)"),
        (lambda cube: sweep.bias_curve(cube, "bais"), "Did you mean 'bias'"),
        (lambda cube: sweep.bias_curve(cube, level=95), "between 0 and 1"),
        (lambda cube: sweep.bias_curve(cube.sel(epsilon=slice(0.5, 1))), "no value of 'epsilon'"),
        (lambda cube: sweep.bias_curve(cube.rename(sigma="low")), "axis 'low'"),
        (lambda cube: sweep.maximum_bias(cube, "sigma"), "no sample axis"),
        (lambda cube: sweep.breakdown(cube, "distance"), "needs the axis 'distance'"),
        (lambda cube: sweep.breakdown(cube, "sigma"), "'epsilon' or 'distance'"),
        (lambda cube: sweep.breakdown(cube, tolerance=0), "positive"),
        (lambda cube: sweep.sensitivity_curve(cube.sel(epsilon=[0.1, 0.2])), "needs epsilon = 0"),
        (lambda cube: sweep.sensitivity_curve(cube, 0.15), r"one of \[0.1"),
        (lambda cube: sweep.tune(cube, "centers"), "one value per cell"),
        (lambda cube: sweep.compare(synthetic.study(), cube), "Expected one cube"),
        (lambda cube: sweep.compare(cube.sel(sigma=[1]), cube.sel(sigma=[2])), "'sigma' in common"),
    ],
)
def test_bad_input_names_its_cause(cube, call, message):
    with pytest.raises(sweep.SweepError, match=message):
        call(cube)


def test_analyses_import_no_heavy_library():
    code = (
        "import sys, xarray; before = set(sys.modules); import sweep; sweep.tune, sweep.breakdown;"
        "print(*{'dask', 'zarr', 'matplotlib', 'scipy', 'numba'} & (set(sys.modules) - before))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
