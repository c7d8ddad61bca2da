"""Breakdown in ε and in distance, and dissolution, on cubes with known answers."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import sweep
from tests.sweep import synthetic


def rising(slope, **options):
    return synthetic.cube("a", lambda c: 0.1 + slope * c.epsilon, **options)


def facts(cube, **options):
    result = sweep.breakdown(cube, **options).squeeze()
    return [result[name].item() for name in ("epsilon", "holds_to", "censored", "from_start")]


def test_breakdown_is_the_first_epsilon_past_the_limit():
    assert facts(rising(5)) == [0.2, 0.1, False, False]
    assert facts(rising(5).isel(epsilon=[3, 0, 2, 1])) == [0.2, 0.1, False, False]
    assert facts(rising(5), tolerance=0.5) == [0.1, 0, False, False]
    assert facts(rising(1)) == [np.inf, 0.3, True, False]
    np.testing.assert_equal(facts(rising(1), tolerance=0.05), [0, np.nan, False, True])


def test_a_failed_fit_is_broken():
    assert facts(synthetic.failed(rising(1), lambda c: (c.epsilon == 0.1) & (c.repeat < 6)))[0] == 0.1
    assert facts(synthetic.failed(rising(1), lambda c: (c.epsilon == 0.1) & (c.repeat < 4)))[0] == np.inf


def test_a_pending_fit_is_unknown():
    unfinished = synthetic.pending(rising(1), lambda c: (c.epsilon == 0.2) & (c.repeat > 2))
    np.testing.assert_equal(facts(unfinished), [np.nan, 0.1, False, False])
    assert facts(synthetic.pending(rising(5), lambda c: c.epsilon == 0.3))[0] == 0.2


@given(st.integers(0, 10_000), st.floats(0, 0.6))
@settings(derandomize=True, deadline=None, max_examples=15)
def test_finishing_a_store_never_contradicts_what_was_reported(seed, share):
    cube = rising(4, noise=0.4, seed=seed, samples={"dataset": list("abcdefgh")})
    hidden = cube.bias.copy(data=np.random.default_rng(seed).random(cube.bias.shape) < share)
    early, final = sweep.breakdown(synthetic.pending(cube, lambda c: hidden)), sweep.breakdown(cube)
    assert (early.epsilon.isnull() | (early.epsilon == final.epsilon)).all()
    assert ((early.low <= final.low) & (final.low <= final.epsilon)).all()
    assert ((final.epsilon <= final.high) & (final.high <= early.high)).all()


@pytest.mark.parametrize("repeat", [4, 10, 25])
def test_the_interval_covers_the_true_breakdown_point(repeat):
    samples = {"dataset": [str(i) for i in range(300)], "epsilon": np.arange(20) / 50}
    cube = synthetic.cube("a", lambda c: c.epsilon / 0.199, samples=samples, repeat=repeat, kind="regression")
    luck = np.random.default_rng(0).lognormal(0, 0.4, (300, repeat))  # of median 1, so the truth is 0.2
    result = sweep.breakdown(cube.assign(bias=cube.bias * xr.DataArray(luck, dims=["dataset", "repeat"])))
    assert ((result.low <= 0.2) & (result.high >= 0.2)).mean() >= 0.95
    width = (result.high - result.low).median()
    assert width == np.inf if repeat == 4 else width < 0.7 / np.sqrt(repeat)


def test_the_slope_along_distance_tells_bounded_from_unbounded():
    result = sweep.breakdown(synthetic.far_outliers(), "distance")
    for name, slope, verdict in [("kmeans", 1, "unbounded"), ("noise_clustering", 0, "bounded")]:
        contaminated = result[name].sel(epsilon=[0.001, 0.1])
        np.testing.assert_allclose(contaminated["slope"], slope, atol=0.01)
        assert (contaminated["verdict"] == verdict).all()
        assert (result[name]["verdict"].sel(epsilon=0) == "").all()


def test_bounded_is_never_said_without_evidence():
    cube = synthetic.far_outliers()["noise_clustering"].to_dataset()

    def verdicts(cube):
        return set(sweep.breakdown(cube.sel(epsilon=0.1), "distance").verdict.values.flat)

    assert verdicts(synthetic.failed(cube, lambda c: c.distance == 1e6)) == {"unbounded"}
    assert verdicts(synthetic.failed(cube, lambda c: c.distance == 1e4)) == {"unknown"}
    assert verdicts(synthetic.pending(cube, lambda c: (c.distance == 1e6) & (c.repeat > 3))) == {"unknown"}
    assert verdicts(cube.sel(distance=[1, 10])) == {"unknown"}
    ignored = cube.assign_attrs(applies='{"distance": {"contamination": ["point"]}}')
    assert verdicts(ignored.sel(contamination="cluster")) == {""}


def test_a_cluster_dissolves_at_a_jaccard_match_of_one_half():
    cube = synthetic.cube("a", lambda c: 5 * c.epsilon).pad(cluster=(0, 1))
    cube = synthetic.failed(cube, lambda c: (c.repeat == 0) & (c.epsilon > 0))
    cube = synthetic.pending(cube, lambda c: (c.repeat > 4) | (c.epsilon == 0.3))
    result = sweep.dissolution(cube).sel(dataset="blobs")
    np.testing.assert_allclose(result.dissolved.sel(epsilon=0.1), [0.2, 0.2, 0.2, np.nan])
    np.testing.assert_allclose(result.dissolved.sel(epsilon=0.2), [0.2, 0.2, 1, np.nan])
    np.testing.assert_allclose(result.jaccard.sel(epsilon=0.2), [0.8, 0.8, 0.4, np.nan])
    np.testing.assert_allclose(result.any_dissolved, [0, 0.2, 1, np.nan])


def test_a_cluster_that_was_never_found_has_not_dissolved():
    cube = synthetic.cube("a", lambda c: 2 * (c.repeat < 3) + 5 * c.epsilon)
    result = sweep.dissolution(cube).sel(dataset="blobs", epsilon=0.3)
    np.testing.assert_allclose(result.missed, [0, 0, 0.3])
    np.testing.assert_allclose(result.dissolved, [0, 0, 0.7])
    with pytest.warns(UserWarning, match="Without epsilon = 0"):
        assert sweep.dissolution(cube.sel(epsilon=0.3)).any_dissolved == 1


@pytest.mark.parametrize("truth", ["class means", "clean fit"])
def test_the_partition_decides_where_centres_do_not_describe_the_classes(truth):
    cube = synthetic.with_truth(rising(5), truth)  # the ARI and one Jaccard match pass ½ at ε = 0.2
    cube = cube.assign(bias=cube.bias + 100, bias_limit=cube.bias_limit * np.inf)
    if truth == "clean fit":
        cube["ari"] = cube.ari * np.nan
    assert facts(cube) == [0.2, 0.1, False, False]
    assert facts(cube, tolerance=1)[0] == 0


def test_searched_points_give_their_median_and_a_sign_tests_interval():
    cube = synthetic.searched("a", lambda c: (1 + c.repeat) / (151 + c.repeat), repeat=11)
    result = sweep.breakdown(cube).squeeze()
    interval = stats.quantile_test(cube.breakdown.values.ravel()).confidence_interval()
    assert (result.low, result.epsilon, result.high) == (interval.low, 6 / 156, interval.high)
    assert result.holds_to == 5 / 155
    assert facts(synthetic.searched("a", lambda c: np.inf)) == [np.inf, 0.5, True, False]
    assert facts(synthetic.failed(cube, lambda c: c.repeat > 4))[::3] == [0, True]
    assert np.isnan(facts(synthetic.pending(cube, lambda c: c.repeat > 4))[0])
    with pytest.raises(sweep.SweepError, match="set it in the config"):
        sweep.breakdown(cube, tolerance=2)
