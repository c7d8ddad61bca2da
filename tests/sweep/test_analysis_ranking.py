"""Tuning and paired comparison: right choices, honest scores, honest intervals."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import sweep
from sweep.analysis.ranking import at_best
from tests.sweep import synthetic


def over_sigma(bias, **options):
    return synthetic.cube("a", bias, settings=synthetic.KERNELS, applies=synthetic.SIGMA_APPLIES, **options)


def pure_luck(n_settings, trials=2000, gap=0):
    """Every setting has a true mean of 1, and each one ``gap`` standard errors more than the last."""
    luck = np.random.default_rng(n_settings).normal(1, 0.1, (trials, 10, n_settings))
    luck += gap * 0.1 / np.sqrt(10) * np.arange(n_settings)
    dims = ("dataset", "repeat", "knob")
    coords = {dim: np.arange(size) for dim, size in zip(dims, luck.shape, strict=True)}
    variables = {"bias": (dims, luck), "status": (dims, np.ones(luck.shape, "int8"))}
    return xr.Dataset(variables, coords, {"setting_axes": ["knob"]})


def test_tuning_finds_the_planted_settings_and_order():
    tuned = sweep.tune(synthetic.study(noise=0)).sel(dataset="iris")
    assert tuned.algorithm.values.tolist() == ["kernel_kmeans", "kmeans", "symnmf"]
    assert tuned.setting.values.tolist() == ["kernel=gaussian, sigma=0.25", "", "kernel=gaussian, sigma=0.25"]
    assert tuned.best_kernel.values.tolist() == ["gaussian", "", "gaussian"]
    np.testing.assert_equal(tuned.best_sigma.values, [0.25, np.nan, 0.25])
    assert tuned["mean"].values == pytest.approx([0.25, 0.7, 0.175])
    assert tuned.behind.values == pytest.approx([0.075, 0.525, 0])
    assert tuned.place.values.tolist() == [2, 3, 1]
    assert tuned.tied.values.tolist() == [False, False, True]
    assert (tuned.edge == "").all() and not tuned.provisional.any()


def test_more_is_better_for_ari():
    tuned = sweep.tune(synthetic.study(), "ari").sel(dataset="iris")
    assert tuned.place.values.tolist() == [2, 3, 1]
    assert tuned.best_sigma.sel(algorithm="symnmf") == 0.25
    assert (tuned.behind >= 0).all()


def test_each_epsilon_has_its_own_choice_and_edges_are_named():
    cube = over_sigma(
        lambda c: synthetic.kernel_bias(c, best=2.0 ** (2 - 30 * c.epsilon)) + 0.01 * (c.kernel == "gaussian")
    )
    tuned = sweep.tune(cube, per_epsilon=True).squeeze()
    assert tuned.setting.values[0] == "kernel=linear"
    np.testing.assert_equal(tuned.best_sigma.values, [np.nan, 2**-1, 2**-4, 2**-5])
    assert tuned.edge.values.tolist() == ["", "", "", "sigma"]
    assert at_best(sweep.bias_curve(cube), tuned)["mean"].squeeze().values == pytest.approx(
        tuned["mean"].values
    )


@pytest.mark.parametrize(("best", "edge"), [("0.2", "delta"), ("0.4", ""), ("10", "delta"), ("mean", "")])
def test_an_axis_of_numbers_and_text_has_edges_too(best, edge):
    mixed = synthetic.cube(
        "a", lambda c: 1 + (c.delta != best), settings={"delta": ["0.2", "0.4", "10", "mean"]}
    )
    numeric = synthetic.cube("b", lambda c: c.delta, settings={"delta": [1.0, 2.0]})
    tuned = sweep.tune(synthetic.tree(mixed, numeric)).squeeze()
    assert tuned.edge.values.tolist() == [edge, "delta"]
    assert tuned.best_delta.values.tolist() == [best, 1.0]


@pytest.mark.parametrize("n_settings", [1, 2, 5, 50])
def test_more_settings_gain_nothing_by_luck(n_settings):
    tuned = sweep.tune(pure_luck(n_settings))
    assert tuned["mean"].mean().item() == pytest.approx(1, abs=0.003)
    assert n_settings == 1 or tuned.in_sample.mean() < 0.985


@pytest.mark.parametrize("n_settings", [1, 2, 5, 50])
@pytest.mark.parametrize("gap", [0, 1, 3, 10])
def test_the_interval_of_a_tuned_method_covers_its_true_mean(n_settings, gap):
    tuned = sweep.tune(pure_luck(n_settings, gap=gap))
    truth = tuned["mean"].mean()  # over 2,000 studies
    assert 0.935 < ((tuned.low < truth) & (tuned.high > truth)).mean() < 0.975


def test_equal_methods_are_mostly_tied():
    tuned = sweep.tune({"few": pure_luck(1), "many": pure_luck(50)})
    assert (tuned.place.sel(algorithm="many") == 1).mean().item() == pytest.approx(0.5, abs=0.04)
    assert 0.94 < tuned.tied.all("algorithm").mean() < 0.975


def test_a_setting_that_fails_is_avoided_and_a_method_that_fails_is_last():
    cube = over_sigma(lambda c: synthetic.kernel_bias(c, best=0.3))
    flaky = synthetic.failed(cube, lambda c: (c.sigma == 0.25) & (c.epsilon == 0.3) & (c.repeat < 2))
    hopeless = synthetic.failed(cube, lambda c: (c.epsilon == 0.3) & (c.repeat == 0))
    tuned = sweep.tune({"flaky": flaky, "hopeless": hopeless}).squeeze()
    assert tuned.best_sigma.values.tolist() == [0.5, 0.25]
    assert tuned["mean"].values[1] == np.inf
    assert (tuned.place.values.tolist(), tuned.n_failed.values.tolist()) == ([1, 2], [0, 1])
    assert not tuned.tied.values[1]


def test_pending_fits_leave_a_result_provisional_or_unknown():
    tuned = sweep.tune(synthetic.half_finished(), per_epsilon=True).sel(dataset="iris", algorithm="symnmf")
    assert tuned.n_done.values.tolist() == [10, 4, 0, 0]
    assert tuned.provisional.values.tolist() == [False, True, True, True]
    assert tuned.place.isnull().values.tolist() == [False, False, True, True]
    assert tuned.setting.values[-1] == ""


def test_a_failure_is_not_the_best_result_while_others_are_pending():
    cubes = synthetic.half_finished().sel(dataset="iris")
    assert sweep.tune(cubes).place.isnull().all()
    broken = synthetic.failed(cubes["kmeans"].to_dataset(), lambda c: c.epsilon == 0)
    assert sweep.tune({"broken": broken, "waiting": cubes["symnmf"]}).place.sel(algorithm="broken") == 2


def test_one_repeat_can_choose_but_cannot_score_its_choice():
    tuned = sweep.tune(synthetic.study(noise=0).sel(repeat=0, dataset="iris"))
    np.testing.assert_allclose(tuned["mean"], [np.nan, 0.7, np.nan])
    np.testing.assert_allclose(tuned.in_sample, [0.25, 0.7, 0.175])


def test_cubes_with_different_grids_are_ranked_on_what_they_share():
    short = synthetic.cube("short", lambda c: 2 * c.epsilon, samples={"epsilon": [0, 0.1]}, repeat=4)
    long = synthetic.cube("long", lambda c: c.epsilon, samples={"dataset": ["blobs", "iris"]})
    tuned = sweep.tune(synthetic.tree(short, long))
    np.testing.assert_allclose(tuned["mean"], [[0.1, np.nan], [0.05, 0.05]])


def test_a_comparison_is_scipys_paired_test():
    cube = synthetic.study(noise=0.5)["symnmf"].to_dataset().sel(dataset="iris", epsilon=0.1)
    a, b = cube.sel(kernel="gaussian"), cube.sel(kernel="linear", sigma=1)
    result = sweep.compare(a, b)
    assert result.sigma.size == 11 and "kernel" not in result.coords
    test = stats.ttest_rel(a.bias.sel(sigma=0.5), b.bias)
    row = result.sel(sigma=0.5)
    assert [row.low, row.high] == pytest.approx(list(test.confidence_interval()))
    assert row.significant and not sweep.compare(a, a).significant.any()


def test_a_comparison_that_lost_pairs_to_failures_claims_nothing():
    a, b = (synthetic.cube("a", lambda c, bias=bias: bias, noise=0.1) for bias in (1, 2))
    result = sweep.compare(
        synthetic.failed(a, lambda c: c.repeat < 3), synthetic.pending(b, lambda c: c.repeat > 7)
    )
    assert (result.n_done == 5).all() and (result.n_failed == 3).all() and (result.n_pending == 2).all()
    assert (result.high < 0).all() and not result.significant.any()


def test_rounding_is_no_difference():
    a, b = (synthetic.cube("a", lambda c, bias=bias: bias) for bias in (0.3, 0.1 + 0.2))
    assert not sweep.compare(a, b).significant.any() and sweep.tune({"a": a, "b": b}).tied.all()


def test_tuned_methods_can_be_compared():
    tuned = sweep.tune(synthetic.study())
    result = sweep.compare(tuned.sel(algorithm="kmeans"), tuned.sel(algorithm="symnmf"))
    np.testing.assert_allclose(result["mean"], tuned.behind.sel(algorithm="kmeans"))
    np.testing.assert_allclose(result.se, tuned.behind_se.sel(algorithm="kmeans"))


def test_a_setting_that_met_only_the_easy_repeats_is_not_chosen():
    cube = synthetic.cube("a", lambda c: c.trim + (c.repeat >= 4), settings={"trim": [0.1, 0.2]})
    best = sweep.tune(synthetic.pending(cube, lambda c: (c.trim == 0.2) & (c.repeat >= 4)))
    assert (best.best_trim.item(), best.n_done.item()) == (0.1, 10)


def test_one_setting_can_serve_all_contaminations():
    def bias(c):
        return abs(c.trim - xr.where(c.contamination == "point", 0.3, 0.1)) ** 2

    samples = {"contamination": ["point", "uniform"], "epsilon": [0.1]}
    cube = synthetic.cube("a", bias, samples=samples, settings={"trim": [0.1, 0.2, 0.3]})
    assert sweep.tune(cube).best_trim.values.ravel().tolist() == [0.3, 0.1]
    pooled = sweep.tune(cube, pooled=True)
    assert (pooled.best_trim.item(), pooled["mean"].item()) == (0.2, pytest.approx(0.01))


def test_each_number_of_clusters_is_a_case_of_its_own():
    told = synthetic.cube("told", lambda c: 0.1 + abs(c.n_clusters - 3), settings={"n_clusters": [2, 3]})
    tuned = sweep.tune({"told": told, "free": synthetic.cube("free", lambda c: 0.5)}).squeeze()
    assert tuned.place.transpose("n_clusters", ...).values.tolist() == [[2, 1], [1, 2]]
    assert (tuned.setting == "").all()
