"""The table that ends a run, and exports."""

import codecs

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import sweep
from sweep.report import tidy
from sweep.report.exports import export
from sweep.report.summary import summary
from tests.sweep import synthetic

pytestmark = pytest.mark.filterwarnings("error")


def labelled(*labels):
    """A method and a dataset for each label, the first method best."""
    samples = {"dataset": list(labels)}
    return synthetic.tree(
        *(synthetic.cube(label, lambda c, i=i: 0.1 + i, samples=samples) for i, label in enumerate(labels))
    )


def test_the_summary_gives_each_method_at_its_best_setting():
    table = summary(synthetic.study(noise=0, datasets=["iris"]))
    assert list(table) == ["dataset", "algorithm", "best setting", "bias ε=0", "bias ε=0.3", "breakdown ε"]
    assert table.values.tolist() == [
        ["iris", "symnmf", "kernel=gaussian, sigma=0.25", "0.100", "0.250", "> 0.3"],
        ["iris", "kernel_kmeans", "kernel=gaussian, sigma=0.25", "0.100", "0.400", "> 0.3"],
        ["iris", "kmeans", "", "0.100", "1.30", "0.3"],
    ]
    assert table.attrs["note"] == ""


def test_the_summary_of_far_outliers_shows_the_farthest_and_says_what_it_leaves_out():
    table = summary(synthetic.far_outliers())
    assert set(table["distance"]) == {"1e+06"}
    assert table["far outliers"].tolist() == ["bounded", "unbounded from ε=0.001"] * 2
    assert table["best setting"][0] == "delta=0.2 *"
    assert "edge" in table.attrs["note"] and "more cases" in table.attrs["note"]


def test_the_summary_ends_at_the_last_share_that_some_method_withstands():
    cube = synthetic.cube("a", lambda c: 0.5 + (c.epsilon > 0.25) * c.distance, samples={"distance": [1e6]})
    assert summary(cube)["bias ε=0.2"].tolist() == ["0.500"]


def test_a_bias_that_levels_off_beyond_the_limit_does_not_pass_for_robust():
    cube = synthetic.cube("a", lambda c: 0.1 + 2 * (c.epsilon > 0), samples={"distance": [1e3, 1e6]})
    assert summary(cube)["far outliers"].tolist() == ["bounded, yet breaks"]


def test_the_summary_warns_where_no_method_works():
    assert (
        "No method comes near the truth of blobs" in summary(synthetic.cube("a", lambda c: 2)).attrs["note"]
    )


def test_the_summary_warns_where_there_are_no_labels():
    cube = synthetic.cube("a", lambda c: c.epsilon).assign_coords(truth=("dataset", ["clean fit"]))
    assert "stability alone" in summary(cube).attrs["note"]


def test_the_losses_of_a_lone_regression_are_ranked():
    cube = synthetic.regression()["m_regression"].to_dataset().expand_dims(fuzzifier=["polynomial", "power"])
    cube.attrs |= {"setting_axes": ["fuzzifier", "loss"], "applies": '{"fuzzifier": {"loss": ["noise"]}}'}
    table = summary(cube.isel(repeat=0, epsilon=2))
    assert table["algorithm"].tolist() == [
        f"m_regression ({x})" for x in ("bisquare", "huber", "least_squares")
    ]
    assert table["breakdown ε"].tolist() == ["> 0.2", "> 0.2", "0.2"]


def test_the_summary_shows_failed_and_pending_methods_as_such():
    fine = synthetic.cube("fine", lambda c: 0.5)
    lost = synthetic.failed(fine.assign_attrs(algorithm="lost"), lambda c: c.repeat < 6)
    late = synthetic.pending(fine.assign_attrs(algorithm="late"), lambda c: c.repeat >= 0)
    table = summary(synthetic.tree(lost, late, fine)).set_index("algorithm")
    assert table.index[0] == "fine"
    assert table["breakdown ε"].to_dict() == {"fine": "> 0.3", "lost": "0", "late": "pending"}
    assert table["failed"].to_dict() == {"fine": "", "lost": "6 of 10", "late": ""}


def test_the_summary_stays_short_and_names_a_case_once():
    samples = {"dataset": ["blobs", "iris"], "separation": np.arange(1.0, 40)}
    rules = {"separation": {"dataset": ["blobs"]}}
    table = summary(synthetic.cube("a", lambda c: 0.5, samples=samples, applies=rules, repeat=2))
    assert table["separation"].tolist() == [*map(str, range(28, 40)), ""]


@pytest.mark.parametrize(("suffix", "read"), [(".csv", pd.read_csv), (".parquet", pd.read_parquet)])
def test_a_tidy_export_has_each_distinct_fit_once(tmp_path, monkeypatch, suffix, read):
    monkeypatch.setattr(tidy, "BLOCK_ROWS", 500)
    cubes = synthetic.half_finished()
    export(cubes, tmp_path / f"cells{suffix}")
    table = read(tmp_path / f"cells{suffix}")
    assert table["algorithm"].value_counts().to_dict() == {"kernel_kmeans": 960, "symnmf": 960, "kmeans": 80}
    assert (table["sigma"].notna() == (table["kernel"] == "gaussian")).all()
    assert (table["n_iter"].notna() == (table["status"] == "done")).all()
    assert ((table["error"] == "ValueError: no luck") == (table["status"] == "failed")).all()
    gaussian = table[(table["algorithm"] == "symnmf") & (table["kernel"] == "gaussian")]
    stored = cubes["symnmf"]["bias"].sel(kernel="gaussian")
    np.testing.assert_allclose(gaussian.set_index(list(stored.dims))["bias"].to_xarray(), stored)


def test_an_axis_that_is_text_in_one_cube_is_text_in_the_export(tmp_path):
    grids = {"a": [0.5], "b": ["0.5", "mean"]}
    cubes = {
        name: synthetic.cube(name, lambda c: 1, settings={"delta": grid}) for name, grid in grids.items()
    }
    export(cubes, tmp_path / "cells.parquet")
    assert set(pd.read_parquet(tmp_path / "cells.parquet")["delta"]) == {"0.5", "mean"}


def test_the_ranking_as_csv_holds_the_numbers_of_tune(tmp_path):
    cubes = synthetic.study()
    export(cubes, tmp_path / "ranking.csv", ranking=True)
    table = pd.read_csv(tmp_path / "ranking.csv")
    assert table["place"].tolist() == [1, 2, 3] * 2
    means = table.set_index(["algorithm", "dataset"])["mean"].to_xarray()
    np.testing.assert_allclose(means, sweep.tune(cubes)["mean"])


def test_labels_stay_text_in_markdown_and_parquet(tmp_path):
    cubes = labelled(*synthetic.ODD_LABELS)
    export(cubes, tmp_path / "ranking.md")
    tokens = MarkdownIt().enable("table").parse((tmp_path / "ranking.md").read_text(encoding="utf-8"))
    cells = [child for token in tokens for child in token.children or []]
    assert {cell.type for cell in cells} == {"text"}
    assert {cell.content for cell in cells} >= set(synthetic.ODD_LABELS)
    export(cubes, tmp_path / "cells.parquet")
    table = pd.read_parquet(tmp_path / "cells.parquet")
    assert set(table["algorithm"]) == set(table["dataset"]) == set(synthetic.ODD_LABELS)


def test_labels_stay_text_in_latex(tmp_path):
    export(labelled("$x_1$", r"\input{a}&50%", "<script>"), tmp_path / "ranking.tex")
    text = (tmp_path / "ranking.tex").read_text(encoding="utf-8")
    for escaped in (r"\$x\_1\$", r"\textbackslash{}input\{a\}\&50\%", r"\textless{}script\textgreater{}"):
        assert f"\n{escaped} & " in text and f"itshape {escaped};" in text
    assert text.isascii()


def test_the_latex_table_has_its_notes_as_footnotes(tmp_path):
    export(synthetic.far_outliers(), tmp_path / "ranking.tex")
    body, notes = (tmp_path / "ranking.tex").read_text(encoding="utf-8").split(r"\bottomrule")
    assert r"\textsuperscript{1}delta at the edge of its grid" in notes
    assert r"\textsuperscript{1,2} & delta=0.2 & " in body and "edge" not in body


@pytest.mark.parametrize("ranking", [False, True])
def test_csv_keeps_labels_as_text_or_refuses_them_by_name(tmp_path, ranking):
    path, harmless = tmp_path / "table.csv", [label for label in synthetic.ODD_LABELS if label != "=1+1"]
    export(labelled(*harmless), path, ranking=ranking)
    before = path.read_bytes()
    assert before.startswith(codecs.BOM_UTF8)
    assert set(pd.read_csv(path)["algorithm"]) == set(harmless)
    with pytest.raises(sweep.SweepError, match=r"'=1\+1'.*parquet"):
        export(labelled("=1+1"), path, ranking=ranking)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "ends in .csv"), ("taken.csv", "Cannot write")])
def test_a_bad_path_names_its_cause(tmp_path, name, message):
    (tmp_path / "taken.csv").mkdir()
    with pytest.raises(sweep.SweepError, match=message):
        export(labelled("a"), tmp_path / name)
