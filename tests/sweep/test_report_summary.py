"""The sentences and the table that end a run."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweep
from sweep.report.summary import summary
from tests.sweep import synthetic

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::FutureWarning")


def said(result):
    return "\n".join([*result.sentences, *result.notes])


def test_each_method_is_shown_at_its_best_setting():
    result = summary(synthetic.study(noise=0, datasets=["iris"]))
    assert result.table.to_dict("list") == {
        "algorithm": ["symnmf", "kernel_kmeans", "kmeans"],
        "best setting": ["kernel=gaussian, sigma=0.25", "kernel=gaussian, sigma=0.25", ""],
        "mean bias": ["0.175", "0.250", "0.700"],
        "bias ε=0": ["0.100", "0.100", "0.100"],
        "bias ε=0.3": ["0.250", "0.400", "1.30"],
        "breakdown ε": ["> 0.3", "> 0.3", "0.3"],
        "caused by": ["", "", "uniform"],
    }
    assert result.notes == []


def test_a_lead_within_noise_is_not_left_to_the_report():
    cubes = {name: synthetic.cube(name, lambda c: 0.1, noise=0.1) for name in "ab"}
    assert "Within noise of it: b." in said(summary(cubes))


def hurt_at_ten_radii(contaminations=("point", "uniform")):
    """Outliers are rejected when they are far, so the farthest flatter this method."""
    samples = {"contamination": list(contaminations), "distance": [1.0, 10.0, 1e6]}

    def bias(c):
        return 0.1 + 7 * c.epsilon * ((c.distance == 10) & (c.contamination == "point"))

    return synthetic.cube("a", bias, samples=samples, applies={"distance": {"contamination": ["point"]}})


def test_the_breakdown_point_is_the_least_in_the_store_and_names_its_cause():
    cube = hurt_at_ten_radii()
    for result in (summary(cube), summary(cube.sel(contamination=["uniform"]), store=cube)):
        assert result.table[["breakdown ε", "caused by"]].values.tolist() == [["0.2", "point, distance=10"]]
        assert "It breaks down at 20% outliers (point, distance=10), but those may be mild: set" in said(
            result
        )


def test_a_breakdown_point_on_a_grid_does_not_vouch_for_the_shares_below_it():
    coarse = hurt_at_ten_radii().sel(epsilon=[0, 0.3])
    assert "Fewer may break it too: no share between 0% and that was tried." in said(summary(coarse))


def test_a_grown_store_with_holes_still_gives_its_least_breakdown_point():
    cube = synthetic.pending(hurt_at_ten_radii(), lambda c: (c.contamination == "point") & (c.epsilon == 0.1))
    assert summary(cube).table["breakdown ε"].tolist() == ["0.2"]


def test_only_a_search_for_the_worst_lifts_the_warning_about_mild_outliers():
    mild, tested = (
        synthetic.cube("a", lambda c: 0.1, samples={"contamination": [name]}) for name in ("away", "worst")
    )
    assert 'holds up to 30% away outliers, but those may be mild: set contamination = "worst"' in said(
        summary(mild)
    )
    assert "mild" not in said(summary(tested)) and "even under the worst" in said(summary(tested))


def test_a_fit_that_follows_the_worst_outliers_is_called_unbounded():
    def method(name, breaks_at):
        cube = synthetic.cube(
            name, lambda c: 0.1 + 1e6 * (c.epsilon >= breaks_at), samples={"contamination": ["worst"]}
        )
        return cube.assign(unbounded=cube.bias > 1)

    table = summary(synthetic.tree(method("early", 0.1), method("late", 0.3))).table
    assert table[["mean bias", "bias ε=0.2"]].values.tolist() == [["0.100"] * 2, ["unbounded"] * 2]


def test_labelled_data_are_ranked_by_what_the_search_for_the_worst_attacks():
    def method(name, pull, ari, limit=1):
        cube = synthetic.cube(
            name, lambda c: 0.1 + pull * (c.epsilon > 0), samples={"contamination": ["uniform", "worst"]}
        )
        cube = cube.assign(ari=0 * cube.bias + ari, bias_limit=cube.bias_limit * limit)
        return synthetic.with_truth(cube, "class means")

    cubes = synthetic.tree(method("brittle", 1e6, 0.6), method("sturdy", 0.1, 0.55))
    assert said(summary(cubes)).startswith("blobs: sturdy has the least bias")
    assert sweep.tune(cubes.sel(contamination="uniform")).score.item() == "ari"
    assert sweep.tune(method("on rings", 0.1, 0.9, limit=np.inf)).score.item() == "ari"


def test_searched_cubes_are_ranked_by_their_least_breakdown_point():
    def method(name, uniform, worst):
        options = {"samples": {"contamination": ["uniform", "worst"]}}
        return synthetic.searched(
            name, lambda c: xr.where(c.contamination == "worst", worst, uniform), **options
        )

    result = summary(synthetic.tree(method("brittle", np.inf, 0.0625), method("even", 0.25, 0.2)))
    assert result.table[["algorithm", "breakdown ε", "caused by"]].values.tolist() == [
        ["even", "0.2", "worst"],
        ["brittle", "0.0625", "worst"],
    ]
    assert "even has the highest mean breakdown point" in said(result)


def test_a_searched_lead_is_stated_by_the_mean_that_gave_it():
    lucky = synthetic.searched("lucky", lambda c: xr.where(c.repeat < 2, 0.45, 0.1), repeat=5)
    result = summary(synthetic.tree(lucky, synthetic.searched("steady", lambda c: 0.2, repeat=5)))
    assert result.table[["mean breakdown", "breakdown ε"]].values.tolist() == [
        ["0.240", "0.1"],
        ["0.200", "0.2"],
    ]
    assert re.search(r"lucky has the highest mean breakdown point.*: 0\.240\.", said(result))
    assert "steady lasts longer" in said(result) and "the median repeat's" in said(result)


def test_it_is_said_when_bias_and_agreement_name_different_winners():
    near, right = (
        synthetic.cube(name, lambda c, b=b: b, noise=0.1) for name, b in (("near", 0.1), ("right", 0.5))
    )
    near, right = (synthetic.with_truth(cube, "class means") for cube in (near, right))
    assert "different winners" not in said(summary(synthetic.tree(near, right)))
    cubes = synthetic.tree(near.assign(ari=near.ari / 2), right)
    assert re.search(
        r"right has the highest agreement.*different winners: by bias.* near comes",
        said(summary(cubes)),
        re.S,
    )
    assert re.search(
        r"near has the least bias.*different winners: by agreement.* right comes",
        said(summary(cubes, "bias")),
        re.S,
    )
    assert "mean bias" in summary(cubes).table


def test_far_outliers_are_told_bounded_or_unbounded():
    result = summary(synthetic.far_outliers())
    assert result.table["far outliers"].tolist() == ["bounded", "unbounded from ε=0.001"]
    assert result.table["best setting"][0] == "delta=0.2 *" and "edge" in said(result)


def test_the_table_ends_at_the_last_share_that_some_method_withstands():
    cube = synthetic.cube("a", lambda c: 0.5 + (c.epsilon > 0.25) * c.distance, samples={"distance": [1e6]})
    assert summary(cube).table["bias ε=0.2"].tolist() == ["0.500"]


def test_a_bias_that_levels_off_beyond_the_limit_does_not_pass_for_robust():
    cube = synthetic.cube("a", lambda c: 0.1 + 2 * (c.epsilon > 0), samples={"distance": [1e3, 1e6]})
    assert summary(cube).table["far outliers"].tolist() == ["bounded, yet breaks"]


def test_no_winner_leads_where_no_method_works():
    assert said(summary(synthetic.cube("a", lambda c: 2))).startswith("blobs: No method comes near the truth")


def test_data_without_labels_are_ranked_by_cohesion_with_stability_beside_it():
    def method(name, drift, cohesion):
        cube = synthetic.with_truth(synthetic.cube(name, lambda c: drift * c.epsilon / 0.3), "clean fit")
        return cube.assign(cohesion=0 * cube.bias + cohesion, ari=cube.ari * np.nan)

    cubes = synthetic.tree(method("frozen", 0, 0.4), method("right", 0.5, 0.9))
    table = summary(cubes).table[["algorithm", "mean cohesion", "stability"]]
    assert table.values.tolist() == [["right", "0.900", "0.889"], ["frozen", "0.400", "1.000"]]
    assert "stability alone" in said(summary(cubes, "bias"))


def test_under_cohesion_the_first_sentences_speak_of_clusters_and_not_of_centres():
    cube = synthetic.with_truth(synthetic.cube("a", lambda c: 10 * c.epsilon), "clean fit")
    cube = cube.assign(cohesion=0 * cube.bias + 0.9, ari=cube.ari * np.nan)
    for match, verb in ((0.99, "hardly change"), (0.6, "change")):
        (sentences,) = summary(cube.assign(jaccard=0 * cube.jaccard + match)).sentences
        assert f"Its clusters {verb} (stability {match:.2f})" in sentences and "breaks" not in sentences


def test_the_losses_of_a_lone_regression_are_ranked():
    cube = synthetic.regression()["m_regression"].to_dataset().expand_dims(fuzzifier=["polynomial", "power"])
    cube.attrs |= {"setting_axes": ["fuzzifier", "loss"], "applies": '{"fuzzifier": {"loss": ["noise"]}}'}
    table = summary(cube.isel(repeat=0, epsilon=2)).table
    assert table["algorithm"].tolist() == [
        f"m_regression ({x})" for x in ("bisquare", "huber", "least_squares")
    ]
    assert table["breakdown ε"].tolist() == ["> 0.2", "> 0.2", "0.2"]


def test_failed_and_pending_methods_are_shown_as_such():
    fine = synthetic.cube("fine", lambda c: 0.5)
    lost = synthetic.failed(fine.assign_attrs(algorithm="lost"), lambda c: c.repeat < 6)
    late = synthetic.pending(fine.assign_attrs(algorithm="late"), lambda c: c.repeat >= 0)
    table = summary(synthetic.tree(lost, late, fine)).table.set_index("algorithm")
    assert table.index[0] == "fine"
    assert table["breakdown ε"].to_dict() == {"fine": "> 0.3", "lost": "0", "late": "pending"}
    assert table["failed"].to_dict() == {"fine": "", "lost": "6 of 10", "late": ""}


def test_a_long_table_keeps_the_weakest_scenarios_or_turns_to_mean_ranks():
    samples = {"dataset": ["blobs", "iris"], "separation": np.arange(1.0, 60)}
    options = {"samples": samples, "applies": {"separation": {"dataset": ["blobs"]}}, "repeat": 2}
    a = synthetic.cube("a", lambda c: 0.5 + 4 * c.epsilon * (c.separation == 55), **options)
    alone = summary(a).table
    assert len(alone) == 40 and alone[["separation", "breakdown ε"]].values[0].tolist() == ["55", "0.2"]
    ranks = summary(synthetic.tree(a, synthetic.cube("b", lambda c: 0.6, **options))).table
    assert ranks.values.tolist() == [
        ["a", "1.02", "59 of 60", "0.2", "blobs, separation=55", "uniform"],
        ["b", "1.98", "1 of 60", "> 0.3", "", ""],
    ]


def test_scenarios_that_a_method_misses_on_clean_data_are_counted_apart():
    samples = {"dataset": list("pqrs")}
    a = synthetic.cube(
        "a", lambda c: 0.1 + 2 * (c.dataset == "p") + 6 * c.epsilon * (c.dataset == "q"), samples=samples
    )
    text = said(summary(synthetic.tree(a, synthetic.cube("b", lambda c: 5, samples=samples))))
    assert "broken even without outliers in 1 of 4" in text and "on q, where it breaks down at 20%" in text


def shifted(*, mean, low, rng):
    """One normal draw."""
    return {"draw": rng.normal(mean, 0.01) + low}


def test_a_plain_function_has_tables_that_say_nothing_of_outliers(tmp_path):
    config = {"grid": {"algorithm": shifted, "mean": [1, 2], "low": [0, 10], "repeat": 4}}
    cubes = sweep.run(config, tmp_path / "plain.zarr", workers=1, progress=False)
    curve = sweep.bias_curve(cubes["shifted"], "draw")
    assert curve["mean"].sel(mean_=2, low_=10) == pytest.approx(12, abs=0.1)
    (panel,) = sweep.plot.draw(cubes, "curves", {"low": ["10"]}, x="mean").axes
    assert panel.get_xlabel() == "mean_" and panel.lines[0].get_ydata() == pytest.approx([11, 12], abs=0.1)
    result = summary(cubes, "draw")
    assert [round(float(text.split()[0])) for text in result.table["draw"]] == [1, 2, 11, 12]
    for name in ("cells.csv", "table.md", "table.tex"):
        sweep.export(cubes, tmp_path / name)
    sweep.export(cubes, tmp_path / "means.csv", ranking=True)
    sweep.write_report(cubes, tmp_path / "report.html")
    cells, means = (pd.read_csv(tmp_path / name) for name in ("cells.csv", "means.csv"))
    np.testing.assert_allclose(means["draw_se"], cells.groupby(["low", "mean"])["draw"].sem())
    texts = [path.read_text(encoding="utf-8") for path in tmp_path.glob("*.*") if path.is_file()]
    assert len(texts) == 5 and not re.search(r"\bbias|ε|epsilon|outlier", " ".join([*texts, said(result)]))
