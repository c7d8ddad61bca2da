"""Which variable ranks the methods, and mean ranks across many cases."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import sweep
from sweep.analysis.friedman import critical_difference
from tests.sweep import synthetic


@pytest.fixture(scope="module")
def specialists():
    """Three datasets with three kinds of truth, and a method that wins by each score."""
    cubes = {}
    for name in ("bias", "ari", "cohesion"):
        cube = synthetic.cube(name, lambda c: 0.5, samples={"dataset": ["drawn", "labelled", "plain"]})
        cube = synthetic.with_truth(cube.assign(cohesion=cube.ari), "generator", "class means", "clean fit")
        cubes[name] = cube.assign({name: cube[name] + (-0.1 if name == "bias" else 0.1)})
    return cubes


def winners(tuned):
    return tuned.place.idxmin("algorithm").values.tolist()


def test_the_score_follows_each_datasets_truth(specialists):
    tuned = sweep.tune(specialists)
    assert tuned.score.values.tolist() == winners(tuned) == ["bias", "ari", "cohesion"]
    assert tuned.bias.mean("repeat").sel(dataset="labelled").values == pytest.approx([0.4, 0.5, 0.5])
    assert (
        sweep.tune({name: cube.sel(dataset="labelled") for name, cube in specialists.items()}).score == "ari"
    )


def test_the_configs_score_goes_before_the_default_and_a_named_one_before_both(specialists):
    configured = {name: cube.assign_attrs(score="ari") for name, cube in specialists.items()}
    assert winners(sweep.tune(configured)) == ["ari", "ari", "cohesion"]  # no ARI without labels
    assert winners(sweep.tune(configured, "bias")) == ["bias"] * 3
    with pytest.raises(sweep.SweepError, match="Did you mean 'cohesion'"):
        sweep.tune(specialists, "cohesoin")


def test_between_equal_scores_the_bias_decides():
    def method(name, offset):
        cube = synthetic.cube(name, lambda c: offset + abs(c.trim - 0.2), settings={"trim": [0.1, 0.2, 0.3]})
        return cube.assign(ari=0 * cube.ari + 1)

    tuned = sweep.tune(synthetic.tree(method("far", 0.2), method("near", 0.1)), "ari").squeeze()
    assert tuned.place.values.tolist() == [2, 1] and tuned.tied.all() and (tuned.best_trim == 0.2).all()


def test_a_metric_has_a_direction_and_ranks_though_undefined_without_outliers():
    def method(name, found):
        cube = synthetic.cube(name, lambda c: 0.1, settings={"trim": [0.1, 0.2]})
        return cube.assign(found=(0 * cube.bias + found(cube)).assign_attrs(maximise=True))

    cubes = {
        "keen": method("keen", lambda c: (0.7 + c.trim).where(c.epsilon > 0)),
        "boastful": method("boastful", lambda c: xr.where(c.epsilon > 0, 0.5, 100)),
        "mute": method("mute", lambda c: np.nan),
        "without": synthetic.cube("without", lambda c: 0.1),
    }
    tuned = sweep.tune(cubes, "found").squeeze()
    np.testing.assert_allclose(tuned["mean"], [0.9, 0.5, np.nan, np.nan])
    np.testing.assert_equal(tuned.place.values, [1, 2, np.nan, np.nan])
    assert tuned.n_undefined.values.tolist() == [0, 0, 10, 10] and not tuned.n_pending.any()


def over_datasets(biases):
    """A cube for each column of ``biases``, whose rows are datasets."""
    samples = {"dataset": [f"d{number}" for number in range(len(biases))]}
    return {
        f"m{at}": synthetic.cube(
            f"m{at}", lambda c, own=own: xr.DataArray(own, dims="dataset"), samples=samples, repeat=2
        )
        for at, own in enumerate(biases.T)
    }


def test_mean_ranks_and_friedmans_test_agree_with_scipy():
    biases = np.random.default_rng(0).integers(1, 6, (14, 4)) / 10 + [0, 0, 0.1, 0.3]  # with ties
    ranks = sweep.mean_ranks(over_datasets(biases))
    test = stats.friedmanchisquare(*biases.round(6).T)
    assert (ranks.statistic, ranks.p_value, ranks.n_cases) == (
        pytest.approx(test.statistic),
        pytest.approx(test.pvalue),
        14,
    )
    expected = stats.rankdata(biases.round(6), axis=1).mean(0)
    np.testing.assert_allclose(ranks.mean_rank.sortby("algorithm"), expected)
    assert (np.diff(ranks.mean_rank) >= 0).all()
    assert (ranks.tied == (ranks.mean_rank <= expected.min() + ranks.critical_difference)).all()


def test_the_critical_difference_is_demsars():
    """Demšar (2006), JMLR 7: 1.25 for four methods on 14 datasets, and 1.12 at the 90% level."""
    assert [round(critical_difference(4, 14, level), 2) for level in (0.95, 0.9)] == [1.25, 1.12]


def test_a_failure_ranks_last_and_an_unfinished_case_is_left_out():
    cubes = over_datasets(np.tile([0.1, 0.2], (3, 1)))
    cubes["m0"] = synthetic.failed(cubes["m0"], lambda c: c.dataset == "d0")
    cubes["m1"] = synthetic.pending(cubes["m1"], lambda c: c.dataset == "d2")
    ranks = sweep.mean_ranks(cubes)["rank"].sel(algorithm="m0")
    assert ranks.to_series().to_dict() == {"d0": 2, "d1": 1}


def test_a_case_counts_once_however_many_cells_hold_it():
    options = {
        "samples": {"contamination": ["point", "uniform"], "distance": [1.0, 2.0, 3.0]},
        "applies": {"distance": {"contamination": ["point"]}},
    }
    cubes = {name: synthetic.cube(name, lambda c: 0.1, **options) for name in "ab"}
    ranks = sweep.mean_ranks(cubes)
    assert (ranks.n_cases, ranks.p_value) == (4, 1)


def test_rings_are_ranked_by_agreement_and_break_by_it(tmp_path):
    grid = {
        "dataset": ["moons", "rings"],
        "algorithm": ["kmeans", "spectral_clustering"],
        "epsilon": [0, 0.02],
        "repeat": 4,
    }
    cubes = sweep.run({"grid": grid}, tmp_path / "shapes.zarr", workers=1, progress=False)
    tuned = sweep.tune(cubes)
    best = xr.concat(
        [cube["ari"].mean(["epsilon", "repeat"]) for cube in cubes.children.values()], "method"
    ).max("method")
    assert (tuned["mean"].where(tuned.place == 1).max("algorithm") > np.maximum(best - 0.05, 0.8)).all()
    points = sweep.breakdown(cubes)
    assert points["kmeans"]["from_start"].all() and points["spectral_clustering"]["censored"].all()
