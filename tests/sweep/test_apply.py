"""From a table, through a store, back to its rows."""

import csv
import html
import pickle
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score

import sweep
from sweep.errors import SweepError
from sweep.experiment.data.mixtures import gaussians
from sweep.rows.recommendation import cluster_counts
from tests.sweep.sweeps import workers_in_this_process

PLANTED = gaussians(n_points=120, n_features=3, separation=10, rng=0)
SLIP, GAP, BLANK = 5, 9, 30
TABLE = pd.DataFrame((PLANTED.X * [1, 100, 1] + [50, 0, 0]).round(3), columns=["Länge", "mass", "<b>x</b>"])
TABLE.insert(0, "id", [f"{row:04}" for row in range(120)])
TABLE["note"] = ["=1+1", "#N/A", "a, b", "-", *(f"n{row}" for row in range(116))]
TABLE.loc[SLIP, "Länge"] *= 10
TABLE.loc[GAP, "mass"] = TABLE.loc[BLANK] = np.nan
ORDINARY = ~TABLE.index.isin([SLIP, GAP, BLANK])


@pytest.fixture(scope="module", autouse=True)
def without_worker_processes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sweep.engine.driver.open_workers", workers_in_this_process)
        yield


def study(data, store, algorithm=("kmeans", "trimmed_kmeans"), n_clusters=3, **grid):
    """What `sweep.init` reads of the table, with fewer fits."""
    datasets = sweep.init(data, n_clusters=n_clusters)["dataset"]
    grid = {"dataset": list(datasets), "algorithm": list(algorithm), "repeat": 2} | grid
    if n_clusters is None:
        grid["n_clusters"] = [2, 3, 4, 5]
    return sweep.run({"grid": grid, "dataset": datasets}, store, progress=False)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    TABLE.to_csv(folder / "survey.csv", index=False, sep=";", decimal=",")
    study(folder / "survey.csv", folder / "survey.zarr", epsilon=[0, 0.1], trim=[0.05, 0.2])
    return folder / "survey.zarr"


def cells(path, separator=";"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=separator))


def test_every_cell_comes_back_as_written_with_the_planted_clusters_and_the_slip(store, cli):
    status, printed = cli("apply", str(store), "-o", "out.csv")
    assert status == 0 and "trimmed_kmeans" in printed and "1 cell of text got an apostrophe" in printed
    given = cells(store.with_suffix(".csv"))
    given[1][-1] = "'=1+1"
    assert [row[:-3] for row in cells("out.csv")] == given
    out = pd.read_csv("out.csv", sep=";", decimal=",")
    assert adjusted_rand_score(PLANTED.labels[ORDINARY], out.cluster[ORDINARY]) == 1
    assert out.index[out.outlier.eq(True)].tolist() == out.index[out.outlier_score > 1].tolist() == [SLIP]
    assert out.index[out.cluster.isna()].tolist() == [GAP, BLANK]


def test_excel_and_parquet_get_numbers_as_numbers_and_text_as_text(store, cli):
    assert (
        cli("apply", str(store), "-o", "out.xlsx")[0] == cli("apply", str(store), "-o", "out.parquet")[0] == 0
    )
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[TABLE.columns], TABLE, check_dtype=False)
    rows = list(openpyxl.load_workbook("out.xlsx").active)
    assert [cell.value for cell in rows[1][:5]] == TABLE.iloc[0].tolist()
    assert [row[4].data_type for row in rows[1:3]] == ["s", "s"]
    assert (len(rows), rows[1 + SLIP][6].value, rows[1 + GAP][5].value) == (121, True, None)


@pytest.mark.parametrize("name", ["new.csv", "new.xlsx", "new.parquet"])
def test_new_rows_are_labelled_whatever_their_format_and_order_of_columns(store, cli, name):
    new = TABLE[ORDINARY].iloc[::-7, ::-1].assign(mass=lambda rows: rows.mass + 1, cluster="mine", note="n")
    getattr(new, {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}[name[4:]])(name, index=False)
    assert cli("apply", str(store), name, "-o", "out.parquet")[0] == 0
    out = pd.read_parquet("out.parquet")
    assert out.cluster_2.tolist() == sweep.model(store).predict(TABLE)[new.index].tolist()
    assert (out.cluster == "mine").all() and out.id.tolist() == new.id.tolist()


def test_a_parquet_file_keeps_its_types_and_a_sheet_its_whole_numbers(store, cli):
    new = TABLE.iloc[:3].assign(site=pd.Categorical(list("aba")), key=pd.array([2**60 + 1, None, 3]))
    new.to_parquet("new.parquet")
    new.assign(key=[1, None, 3]).to_excel("new.xlsx", index=False)
    assert cli("apply", store, "new.parquet")[0] == cli("apply", store, "new.xlsx", "-o", "out.csv")[0] == 0
    out = pd.read_parquet("new-clusters.parquet", dtype_backend="numpy_nullable")
    assert (out.site.dtype, out.key[0]) == ("category", 2**60 + 1)
    assert [row[6] for row in cells("out.csv", ",")] == ["key", "1", "", "3"]


def test_a_renamed_column_is_named_and_no_data_are_overwritten(store, cli):
    TABLE.rename(columns={"mass": "mass_g"}).to_csv("new.csv", index=False)
    own = store.with_suffix(".csv")
    before = own.read_bytes(), Path("new.csv").read_bytes()
    for arguments, message in [
        (["new.csv", "-o", "out.csv"], "no column 'mass'. Did you mean 'mass_g'"),
        (["new.csv", "-o", "./new.csv"], "is your data"),
        (["new.csv", "-o", str(own)], "is your data"),
        (["-o", "out.txt"], ".xlsx"),
        (["--algorithm", "kmaens"], "Did you mean 'kmeans'"),
    ]:
        status, printed = cli("apply", str(store), *arguments)
        assert status == 2 and message in printed
    assert before == (own.read_bytes(), Path("new.csv").read_bytes()) and not Path("out.csv").exists()


def test_the_model_is_the_stored_fit_and_pickles(store):
    model = pickle.loads(pickle.dumps(sweep.model(store, "trimmed_kmeans", trim=0.2)))
    _, fit = sweep.replay(store, "trimmed_kmeans", trim=0.2, epsilon=0, repeat=0)
    np.testing.assert_array_equal(model.fit.centers, fit.centers)
    frame = TABLE.set_axis(["same"] * 120)
    labelled = model.apply(frame)
    pd.testing.assert_frame_equal(labelled[TABLE.columns], frame)
    assert model.predict(TABLE.loc[[BLANK]]).isna().all() and model.predict(TABLE[:0]).empty
    assert labelled.outlier.sum() == 1  # not the fifth that it trims
    assert model.predict(frame).isna().tolist() == TABLE.index.isin([GAP, BLANK]).tolist()


def test_the_report_shows_what_apply_writes(store, tmp_path):
    sweep.write_report(sweep.load(store), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    texts = [html.unescape(cell) for cell in re.findall(r"<td>(.*?)</td>", page)]
    labelled = sweep.model(store).apply(TABLE)
    for cluster, rows in labelled.groupby("cluster"):
        assert texts[texts.index("rows") + 1 + cluster].startswith(f"{len(rows)} (")
        median = texts[texts.index("Länge") + 1 + cluster].split()[0]
        assert float(median) == pytest.approx(rows["Länge"][~rows.outlier].median(), abs=0.01)
    suspect = texts[texts.index("yes") - 2 :]
    assert (suspect[0], suspect[4], float(suspect[5])) == (
        str(SLIP + 2),
        "Länge",
        pytest.approx(TABLE["Länge"][SLIP]),
    )
    assert "<b>x</b>" not in page and "-o survey-clusters.csv" in page


def test_a_frame_of_rings_needs_no_file_and_its_undrawn_rows_are_labelled_too(tmp_path):
    X, labels = make_circles(2400, noise=0.04, factor=0.5, random_state=0)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = sweep.model(study(frame, tmp_path / "rings.zarr", ["kmeans", "spectral_clustering"], 2))
    assert (model.algorithm, len(model.fit.labels)) == ("spectral_clustering", 2000)
    assert adjusted_rand_score(labels, model.predict(frame)) == 1


def test_the_planted_number_of_clusters_is_recommended_and_applied(tmp_path):
    X = gaussians(n_points=240, n_clusters=4, separation=8, rng=1).X
    X = np.vstack([X, np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), (27, 4))])
    cubes = study(pd.DataFrame(X), tmp_path / "four.zarr", n_clusters=None)
    assert cluster_counts(cubes)["data"].n_clusters == 4
    assert sweep.model(cubes).predict(X).nunique() == 4
    assert sweep.model(cubes, n_clusters=2).predict(X).nunique() == 2


def test_one_gaussian_gets_no_winner(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)))
    cubes = study(frame, tmp_path / "cloud.zarr")
    with pytest.raises(SweepError, match="no more clustered than one Gaussian"):
        sweep.model(cubes)
    sweep.write_report(cubes, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "no more clustered than one Gaussian" in page and "sweep.model" not in page
    assert sweep.model(cubes, "kmeans").predict(frame).nunique() == 3


def test_known_outliers_and_a_built_in_dataset_give_the_fits_that_were_stored(tmp_path):
    frame = pd.DataFrame(PLANTED.X).assign(kind=np.where(np.arange(120) % 20, PLANTED.labels, 9))
    datasets = {
        "mine": {"use": frame, "label": "kind", "noise": 9, "scale": "standard"},
        "iris": {"scale": "minmax"},
    }
    config = {"grid": {"dataset": ["mine", "iris"], "algorithm": "kmeans"}, "dataset": datasets}
    cubes = sweep.run(config, tmp_path / "two.zarr", progress=False)
    with pytest.raises(SweepError, match="several values of dataset"):
        sweep.model(cubes)
    for dataset in datasets:
        stored = cubes["kmeans"].objective.sel(dataset=dataset).item()
        assert sweep.model(cubes, dataset=dataset).fit.objective == pytest.approx(stored, rel=1e-12)


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1252", "d’or"), ("cp1252", "año"), ("cp1250", "Győr"), ("mac-roman", "été")]
)
def test_no_guess_of_the_encoding_changes_a_letter(tmp_path, cli, encoding, word):
    table = pd.DataFrame(PLANTED.X, columns=list("abc")).assign(site=[word] + ["x"] * 119)
    table.to_csv("sites.csv", index=False, encoding=encoding)
    study("sites.csv", "sites.zarr", ["kmeans"], repeat=1)
    assert cli("apply", "sites.zarr", "-o", "out.csv")[0] == 0
    assert pd.read_csv("out.csv", encoding=encoding).site[0] == word
    status, printed = cli("apply", "sites.zarr", "-o", "out.parquet")
    assert status == 2 and "pass --encoding" in printed and not Path("out.parquet").exists()
    assert cli("apply", "sites.zarr", "-o", "out.parquet", "--encoding", encoding)[0] == 0
    assert pd.read_parquet("out.parquet").site[0] == word


def test_text_with_quotes_breaks_and_signs_comes_back_as_text(store, cli):
    notes = ['say "a"', "two\nlines", "\u00a0=1", "@x", "-1,234.5", "+44", "-\n1", "a\tb", "-1-1"]
    new = TABLE.iloc[:9].assign(note=notes).rename(columns={"id": "=id, new"})
    new.to_csv("new.csv", index=False)
    new.to_parquet("new.parquet")
    safe = [f"'{note}" if row in (2, 3, 6, 8) else note for row, note in enumerate(notes)]
    for name, output, separator in [("new.csv", "out.tsv", "\t"), ("new.parquet", "out.csv", ",")]:
        assert cli("apply", store, name, "-o", output)[0] == 0
        header, *rows = cells(output, separator)
        assert header[0] == "'=id, new" and [row[4] for row in rows] == safe
        assert [float(row[2]) for row in rows] == new.mass.tolist()


def test_a_list_in_a_cell_comes_back_whole(store, cli):
    lists = [(np.arange(1200) / 7).tolist()] * 9
    TABLE.iloc[:9].assign(note=lists).to_parquet("new.parquet")
    assert cli("apply", store, "new.parquet", "-o", "out.csv")[0] == 0
    assert pd.read_csv("out.csv").note.tolist() == list(map(str, lists))


def test_a_code_for_missing_gets_no_cluster_and_comes_back_as_it_was(cli):
    table = pd.DataFrame(PLANTED.X, columns=list("abc"))
    table.loc[::12, "b"] = -999
    table.to_csv("codes.csv", index=False)
    study("codes.csv", "codes.zarr", ["kmeans"], repeat=1)
    assert cli("apply", "codes.zarr", "-o", "out.parquet")[0] == 0
    out, is_known = pd.read_parquet("out.parquet"), table.b != -999
    assert out.b.tolist() == table.b.tolist() and out.cluster.notna().tolist() == is_known.tolist()
    assert adjusted_rand_score(PLANTED.labels[is_known], out.cluster[is_known]) == 1
