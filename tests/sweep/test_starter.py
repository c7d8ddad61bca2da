"""The config that is written for a data file reads that file, and says what it guessed."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.preprocessing import scale

import sweep
from sweep.errors import SweepError
from sweep.experiment.data.datasets import iris
from sweep.experiment.data.files import read_dataset
from sweep.experiment.data.mixtures import gaussians
from sweep.starter.config import NOTE, config_for_data

IRIS = iris()
MEASURES = pd.DataFrame(IRIS.X, columns=IRIS.feature_names)
SPECIES = np.array(IRIS.class_names)[IRIS.labels]


def start(path, label=None, n_clusters=None):
    """The grid, the dataset that the config reads, and its notes."""
    folder = path.parent / "configs"
    folder.mkdir(exist_ok=True)
    text = config_for_data(path, folder, label=label, n_clusters=n_clusters)
    config = tomllib.loads(text)
    settings = config["dataset"][config["grid"]["dataset"]]
    del settings["scale"]
    notes = " ".join(line for line in text.splitlines() if line.startswith(NOTE))
    return config["grid"], read_dataset(folder / settings.pop("path"), **settings), notes


@pytest.fixture
def saved(tmp_path):
    def saved(frame, name="flowers.csv", index=False, **options):
        frame.to_csv(tmp_path / name, index=index, **options)
        return tmp_path / name

    return saved


@pytest.mark.parametrize(
    ("extra", "header", "label"),
    [
        ({"flower": SPECIES}, True, "flower"),
        ({"Class": IRIS.labels * 10, "site": ["north", "south"] * 75}, True, "Class"),
        ({"code": IRIS.labels + 1}, False, "x5"),
    ],
)
def test_the_label_is_found_and_named(saved, extra, header, label):
    _, data, notes = start(saved(MEASURES.assign(**extra), header=header))
    np.testing.assert_array_equal(data.X, IRIS.X)
    np.testing.assert_array_equal(data.labels, IRIS.labels)
    assert f"{label!r} is taken to hold the true classes" in notes
    assert notes.count("(50)") == 3


def test_each_column_and_row_left_out_is_named(saved):
    frame = MEASURES.assign(species=SPECIES, name=[f"n{i}" for i in range(150)], blank=np.nan)
    frame.iloc[0, 0] = np.nan
    _, data, notes = start(saved(frame, index=True))
    np.testing.assert_array_equal(data.X, IRIS.X[1:])
    for note in ["'x1' looks like a row number", "'name' holds text", "'blank' is empty", "1 of 150 rows"]:
        assert note in notes


def test_gaps_are_named_and_a_column_of_them_costs_no_rows(saved):
    frame = MEASURES.assign(species=SPECIES, weight=[1.5, np.nan, np.nan] * 50)
    frame.iloc[[3, 40], 1] = frame.iloc[7, 4] = np.nan
    _, data, notes = start(saved(frame))
    assert data.X.shape == (147, 4)
    assert "'weight' is mostly empty" in notes and "'sepal width' (2), 'species' (1): rows 5, 9, 42." in notes


def test_the_features_are_listed_and_a_code_among_them_is_queried(saved):
    assert "whole numbers" not in start(saved(MEASURES.assign(species=SPECIES)))[2]
    _, _, notes = start(saved(MEASURES.assign(species=SPECIES, year=[2007, 2008, 2009] * 50)))
    assert "'petal width', 'year'." in notes and "only a few whole numbers occur in 'year'" in notes


@pytest.mark.parametrize(("others", "queried"), [(np.arange(149) / 7, True), (-np.arange(149) * 6.5, False)])
def test_nines_far_from_the_other_values_are_queried(saved, others, queried):
    _, data, notes = start(saved(MEASURES.assign(species=SPECIES, depth=[*others, -999])))
    assert ("'depth' holds -999" in notes) == queried == (len(data.X) == 149)


@pytest.mark.parametrize(
    ("columns", "n_rows"),
    [
        ({"grade": [*np.arange(149) / 50, 99], "pulse": np.arange(150) * 37 % 101}, 150),
        ({"grade": [*np.arange(149) / 50, 99], "pulse": np.arange(150) * 38 % 102}, 150),  # 98 and 100
        ({"grade": [9, 19, 29, 99, 14.5] * 30}, 150),
        ({"grade": [*np.arange(149) / 50, 99], "income": np.arange(150) * 37 % 101 * 500}, 149),
    ],
)
def test_nines_that_may_be_a_measurement_in_any_column_cost_no_rows(saved, columns, n_rows):
    _, data, notes = start(saved(MEASURES.assign(species=SPECIES, **columns)))
    assert len(data.X) == n_rows
    assert ("'grade' holds 99, which is used as a number" in notes) == (n_rows == 150)


def test_ambiguity_names_the_option_that_settles_it(saved):
    path = saved(MEASURES.assign(species=SPECIES, group=["north", "south"] * 75))
    with pytest.raises(SweepError, match=r"'species' or 'group' may hold .* --label"):
        start(path)
    assert start(path, label="GROUP")[1].class_names == ("north", "south")


def test_a_doubtful_layout_says_where_its_setting_goes(saved):
    with pytest.raises(SweepError, match=r"Set header = true .* belongs in \[dataset.NAME\]"):
        start(saved(MEASURES.set_axis([400, 410, 420, 430], axis="columns")), n_clusters=3)


@pytest.mark.parametrize("text", [{}, {"island": SPECIES, "sex": ["f", "m"] * 75}])
def test_without_labels_or_a_count_a_range_of_counts_is_tried(saved, text):
    grid, data, notes = start(saved(MEASURES.assign(**text)))
    assert (grid["n_clusters"], data.labels, data.n_clusters) == (list(range(2, 11)), None, None)
    assert ("If 'island' or 'sex' holds them" in notes) == bool(text)


def test_a_count_means_no_labels_even_if_a_column_has_as_many_classes(saved):
    grid, data, notes = start(
        saved(MEASURES.assign(island=SPECIES, year=[2007, 2008, 2009] * 50)), n_clusters=3
    )
    assert (data.labels, data.n_clusters, "n_clusters" in grid) == (None, 3, False)
    assert data.feature_names == IRIS.feature_names and "'year' looks like a code or a year" in notes


@pytest.mark.parametrize(
    ("name", "values", "is_used"),
    [
        ("Sample Number", np.arange(150) * 37 % 101, False),
        ("PatientID", np.arange(150) * 37 % 101, False),
        ("n", np.arange(150) % 50, False),
        ("n", np.arange(150) // 3, False),
        ("number of leaves", np.arange(150) * 37 % 101, True),
        ("age", np.sort(np.random.default_rng(0).integers(20, 50, 150)), True),
    ],
)
def test_numbered_samples_are_no_feature_but_counts_are(saved, name, values, is_used):
    _, data, _ = start(saved(MEASURES.assign(**{name: values})), n_clusters=3)
    assert (name in data.feature_names) == is_used


def test_a_frame_gets_the_config_of_its_file(saved, monkeypatch, capsys):
    frame = MEASURES.assign(species=["junk"] * 4 + list(SPECIES[4:]), remark=[f"n{i}" for i in range(150)])
    frame.iloc[9, 0] = np.nan
    monkeypatch.chdir(saved(frame, "data.csv").parent)
    from_file, from_frame = (sweep.init(data, "species", noise="junk") for data in ("data.csv", frame))
    assert from_frame["dataset"]["data"].pop("path") is frame
    assert from_file["dataset"]["data"].pop("path") == "data.csv"
    assert from_frame == from_file and from_file["dataset"]["data"]["noise"] == "junk"
    assert "'remark' holds text" in capsys.readouterr().err


@pytest.mark.parametrize(("shape", "most_rows"), [((5000, 3), 2000), ((3000, 64), 1000)])
def test_a_long_or_wide_table_is_studied_on_a_part_of_its_rows(shape, most_rows):
    config = sweep.init(pd.DataFrame(np.random.default_rng(0).normal(size=shape)))
    assert 500 <= config["dataset"]["data"]["rows"] <= most_rows


def test_classes_are_no_feature_when_another_number_of_clusters_is_asked_for(saved):
    _, data, notes = start(saved(MEASURES.assign(cluster=IRIS.labels)), n_clusters=2)
    assert (data.X.shape, data.labels) == ((150, 4), None)
    assert "'cluster' looks like classes" in notes


def test_the_largest_sheet_is_chosen(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as writer:
        pd.DataFrame({"notes": ["measured in May"]}).to_excel(writer, sheet_name="about")
        MEASURES.assign(species=SPECIES).to_excel(writer, sheet_name="data", index=False)
    _, data, notes = start(tmp_path / "book.xlsx")
    np.testing.assert_array_equal(data.X, IRIS.X)
    assert "'data' is the largest" in notes


@pytest.mark.parametrize("name", ["<script>", "=1+1", "$x_1$", "a/b", "Größe", '"]\\ {x} # \x7f\nseed = 1'])
def test_names_stay_text(saved, name):
    frame = MEASURES.assign(**{name: SPECIES, f"{name} 2": [f"n{i}" for i in range(150)]})
    grid, data, _ = start(saved(frame, "my data's [v1.2].csv"))
    assert (grid["dataset"], data.class_names) == ("my data's [v1.2]", IRIS.class_names)


@pytest.mark.parametrize("n_features", [2, 200])
def test_sigma_spans_the_scaled_distances(saved, n_features):
    data = gaussians(n_features=n_features, rng=0)
    grid, _, _ = start(saved(pd.DataFrame(1e6 * data.X).add_prefix("f").assign(label=data.labels)))
    low, high = grid["sigma"]["log2"]
    near, median = np.quantile(pdist(scale(data.X)), [0.05, 0.5])
    assert 2**low < near < median < 2**high < 4 * median
    assert 5 <= high - low + 1 <= 9


@pytest.mark.parametrize(("n_points", "approximate"), [(1000, False), (1001, True)])
def test_only_a_long_file_gets_a_rank(saved, n_points, approximate):
    frame = pd.DataFrame(gaussians(n_points=n_points, rng=0).X).add_prefix("f")
    grid, _, notes = start(saved(frame), n_clusters=3)
    assert ("rank" in grid) == ("approximated" in notes) == approximate
