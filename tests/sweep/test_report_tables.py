"""Exports: every fit, the ranking, and tables for a paper."""

import codecs
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy import stats

import sweep
from sweep.report import tidy
from sweep.report.exports import export
from tests.sweep import synthetic

pytestmark = pytest.mark.filterwarnings("error")


def labelled(*labels):
    """A method and a dataset for each label, the first method best."""
    samples = {"dataset": list(labels)}
    return synthetic.tree(
        *(synthetic.cube(label, lambda c, i=i: 0.1 + i, samples=samples) for i, label in enumerate(labels))
    )


@pytest.mark.parametrize(("suffix", "read"), [(".csv", pd.read_csv), (".parquet", pd.read_parquet)])
def test_a_tidy_export_has_each_finished_fit_once(tmp_path, monkeypatch, suffix, read):
    monkeypatch.setattr(tidy, "BLOCK_ROWS", 500)
    cubes = synthetic.half_finished()
    export(cubes, tmp_path / f"cells{suffix}")
    table = read(tmp_path / f"cells{suffix}")
    assert table["algorithm"].value_counts().to_dict() == {"kernel_kmeans": 648, "symnmf": 648, "kmeans": 54}
    assert (table["sigma"].notna() == (table["kernel"] == "gaussian")).all()
    assert (table["n_iter"].notna() == (table["status"] == "done")).all()
    assert ((table["error"] == "ValueError: no luck") == (table["status"] == "failed")).all()
    gaussian = table[(table["algorithm"] == "symnmf") & (table["kernel"] == "gaussian")]
    stored = cubes["symnmf"]["bias"].sel(kernel="gaussian")
    np.testing.assert_allclose(gaussian.set_index(list(stored.dims))["bias"].to_xarray(), stored)


def test_a_clean_fit_is_exported_once(tmp_path):
    export(synthetic.far_outliers(), tmp_path / "cells.csv")
    clean = pd.read_csv(tmp_path / "cells.csv").query("algorithm == 'kmeans' and epsilon == 0")
    assert len(clean) == 10 and clean[["contamination", "distance"]].isna().all(axis=None)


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
    assert {cell.type for cell in cells} == {"text", "strong_open", "strong_close"}
    assert {cell.content for cell in cells} >= set(synthetic.ODD_LABELS)
    export(cubes, tmp_path / "cells.parquet")
    table = pd.read_parquet(tmp_path / "cells.parquet")
    assert set(table["algorithm"]) == set(table["dataset"]) == set(synthetic.ODD_LABELS)


def test_labels_stay_text_in_latex(tmp_path):
    export(labelled("$x_1$", r"\input{a}&50%", "<script>"), tmp_path / "ranking.tex")
    text = (tmp_path / "ranking.tex").read_text(encoding="utf-8")
    for escaped in (r"\$x\_1\$", r"\textbackslash{}input\{a\}\&50\%", r"\textless{}script\textgreater{}"):
        assert text.count(f"\n{escaped}") == 4 and f"\n{escaped};" in text
    assert text.isascii()


def test_the_latex_table_has_its_notes_as_footnotes(tmp_path):
    export(synthetic.far_outliers(), tmp_path / "ranking.tex")
    body, _, notes = (tmp_path / "ranking.tex").read_text(encoding="utf-8").rpartition(r"\bottomrule")
    assert "1: delta at the edge of its grid" in notes and "those may be mild" in notes
    assert r"\textsuperscript{1,2} & delta=0.2 & \textbf{" in body and "edge" not in body


def test_every_row_of_the_ranking_has_the_least_breakdown_point_and_its_cause(tmp_path):
    export(synthetic.far_outliers(), tmp_path / "ranking.csv", ranking=True)
    rows = pd.read_csv(tmp_path / "ranking.csv").query("algorithm == 'kmeans'")
    assert set(rows["breakdown"]) == {0.001, 0.1, np.inf}
    assert set(zip(rows["least_breakdown"], rows["caused_by"], strict=True)) == {
        (0.001, "cluster, distance=10000")
    }


def test_a_scenario_table_holds_means_with_their_standard_errors():
    cubes = synthetic.study()
    table = sweep.scenario_table(cubes, "ari").set_index(["dataset", "epsilon", "algorithm"])
    values = cubes["symnmf"]["ari"].sel(dataset="iris", epsilon=0.2, kernel="gaussian", sigma=0.25)
    row = table.loc["iris", 0.2, "symnmf"]
    assert (row["mean"], row["se"]) == pytest.approx((values.mean().item(), stats.sem(values)))
    assert table["best"].loc["iris", 0.2].to_dict() == {
        "symnmf": True,
        "kernel_kmeans": False,
        "kmeans": False,
    }
    assert table["best"].loc["iris", 0].all()  # the three are equal there


def test_a_table_shows_the_best_in_bold_and_never_a_method_that_failed(tmp_path):
    lucky = synthetic.failed(
        synthetic.cube("lucky", lambda c: 0.1), lambda c: (c.epsilon > 0) & (c.repeat == 0)
    )
    export(synthetic.tree(lucky, synthetic.cube("steady", lambda c: 0.2)), tmp_path / "table.md", table=True)
    lines = (tmp_path / "table.md").read_text(encoding="utf-8").splitlines()
    assert (
        "| 0 | **0.100 ± 0.000** | 0.200 ± 0.000 |" in lines
        and "| 0.1 | failed | **0.200 ± 0.000** |" in lines
    )


def crossed(labels, **samples):
    options = {"samples": samples, "noise": 0.1, "repeat": 2, "settings": {"a_long_parameter": [0.125, 0.25]}}
    return {
        label: synthetic.cube(label, lambda c: 0.1 + c.epsilon, seed=at, **options)
        for at, label in enumerate(labels)
    }


def test_latex_compiles_and_fits_the_page(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    design = {
        "n_points": [100, 200, 400],
        "n_features": [2, 5],
        "contamination": ["away", "cellwise", "point"],
    }
    odd = crossed([*synthetic.ODD_LABELS, "W" * 60, "a_very_long_label_" * 4], dataset=["50% & more", "σ"])
    export(crossed("abcd", **design, epsilon=[0.1]), tmp_path / "design.tex", table="ari")
    export(crossed([f"method_number_{at}" for at in range(42)]), tmp_path / "long.tex", table=True)
    export(odd, tmp_path / "odd.tex", table=True)
    export(odd, tmp_path / "ranking.tex")
    assert (tmp_path / "design.tex").read_text(encoding="utf-8").count(r"\toprule") == 1
    inputs = "".join(rf"\input{{{name}}}" for name in ("design", "long", "odd", "ranking"))
    preamble = r"\documentclass[12pt]{article}\usepackage{booktabs,tabularx}"  # the size with the least room
    (tmp_path / "paper.tex").write_text(rf"{preamble}\begin{{document}}{inputs}\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", timeout=120)
    assert log.returncode == 0 and "Overfull" not in log.stdout, log.stdout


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
