"""The one rule for axes, and what a bad config is told."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweep import SweepError
from sweep.driver import read_config, resolve
from sweep.engine.config.reading import shipped
from sweep.engine.config.values import axis_values
from sweep.engine.grid.placement import Placement
from tests.sweep.sweeps import assert_same_results, config

GOOD = """\
seed = 0
[grid]
dataset = ["iris"]
algorithm = ["kmeans", "kernel_kmeans"]
epsilon = [0, 0.1]
kernel = ["linear", "gaussian"]
sigma = [0.5, 1]
repeat = 2
[dataset.iris]
scale = "minmax"
"""


def layouts(source):
    return {layout.algorithm: layout for layout in resolve(read_config(source)).layouts}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("sigma =", "sigam =", ["grid.sigam", "'sigma'"]),
        ("epsilon =", "Epsilon =", ["grid.Epsilon", "'epsilon'"]),
        ("dataset =", "datasets =", ["grid.dataset", "grid.datasets"]),
        ("seed =", "sead =", ["sead", "'seed'"]),
        ("[grid]", "[gird]", ["gird", "'grid'"]),
        ("repeat = 2", "seed = 3", ["grid.seed", "above [grid]"]),
        ('["iris"]', '["iris", "my.csv"]', ['path = "my.csv"']),
        ('"linear"', '"none"', ["kernel_kmeans needs a kernel"]),
        ("seed = 0", "[kernel.linear]\nuse = 3", ["kernel.linear: expected a function"]),
        ("seed = 0", "[algorithm.kmeans]\nuse = 'builtins:max'", ["algorithm.kmeans: expected a function"]),
        ("seed = 0", "[algorithm.kmeans]\nuse = 'sklearn.cluster.KMeans'", ["sklearn.cluster:KMeans"]),
        ("seed = 0", "kernel.gaussian.sigma = 1\nalgorithm.kernel_kmeans.sigma = 2", ["Another table"]),
        ("seed = 0", "repeat = 3", ["repeat", "under [grid]"]),
        ('"kmeans",', '"kmean",', ["algorithm", "'kmean'", "'kmeans'"]),
        ('"gaussian"', '"gausian"', ["kernel", "'gaussian'"]),
        ("[dataset.iris]", "[dataset.irsi]", ["dataset.irsi", "'iris'"]),
        ("scale =", "scael =", ["dataset.iris.scael", "'scale'"]),
        ('"minmax"', '"maxmin"', ["dataset.iris.scale", "'minmax'"]),
        ("[0, 0.1]", "[0, 1]", ["grid.epsilon", "below 1"]),
        ("[0, 0.1]", "[-0.1]", ["grid.epsilon", "at least 0"]),
        ("[0, 0.1]", '["0.1"]', ["grid.epsilon", "'0.1'"]),
        ("[0.5, 1]", "[0, 1]", ["grid.sigma", "above 0"]),
        ("[0.5, 1]", "[nan]", ["grid.sigma", "finite"]),
        ("[0.5, 1]", "[]", ["grid.sigma", "empty"]),
        ("[0.5, 1]", "[1, 1.0]", ["grid.sigma", "1 is repeated"]),
        ("[0.5, 1]", "[[1, 2]]", ["grid.sigma", "numbers, text or booleans"]),
        ("[0.5, 1]", "{ log = [1, 2] }", ["grid.sigma", "'log2'"]),
        ("[0.5, 1]", "{ linspace = [1, 2] }", ["grid.sigma", "[first, last, count]"]),
        ("[0.5, 1]", "{ geomspace = [0, 2, 3] }", ["grid.sigma", "neither 0"]),
        ("[0.5, 1]", "{ linspace = [1, 2, 1e12] }", ["grid.sigma", "1,000,000"]),
        ("[0.5, 1]", "[0.5, 1", ["not valid TOML", "line 8"]),
        ('["iris"]', "[iris]", ["not valid TOML", "dataset = [iris]"]),
        ("repeat = 2", "repeat = [0, 1]", ["grid.repeat", "count"]),
        ("repeat = 2", "repeat = { target = 0.1, max = 9 }", ["grid.repeat.target", "'target_se'"]),
        (
            "repeat = 2",
            "repeat = 1000000\nn_init = { linspace = [1, 99, 99] }",
            ["990,000,000 cells", "limit"],
        ),
        ('"kmeans",', '"m_regression",', ["m_regression is a regression", "dataset.iris"]),
        ("repeat = 2", 'contamination = "leverage"', ["contamination.leverage", "regression"]),
        ('"kmeans",', '"a/b",', ["'a/b' cannot name a cube"]),
        ('"kmeans",', '"kmeans", "KMeans",', ["letter case"]),
        ("seed = 0", "[algorithm.kmeans]\nsigma = 1", ["algorithm.kmeans takes no 'sigma'"]),
        ("seed = 0", "[algorithm.kmeans]\nuse = 'no.py:f'", ["algorithm.kmeans.use", "no file"]),
        ("seed = 0", "[cluster]\nkind = 'slurm'\ncores = 1", ["cluster.memory", "missing"]),
    ],
)
def test_bad_config_exits_2_with_key_and_cause_before_any_work(cli, here, old, new, words):
    assert old in GOOD
    (here / "bad.toml").write_text(GOOD.replace(old, new))
    status, printed = cli("run", "bad.toml")
    assert status == 2
    assert all(word in printed for word in words), printed
    assert len(printed.splitlines()) <= 2
    assert not (here / "runs").exists()


def test_a_data_file_or_a_config_in_the_wrong_place_names_the_right_command(cli, here):
    (here / "survey.csv").write_text("a,b\n1,2\n")
    (here / "survey.toml").write_text("seed = 0\n")
    assert "sweep init --data survey.csv" in cli("run", "survey.csv")[1]
    assert "runs/survey.zarr" in cli("report", "survey.toml")[1]


def test_resaved_config_gives_the_same_cubes_or_names_the_cause(run_here, here):
    (here / "clean.toml").write_text(GOOD)
    (here / "windows.toml").write_text(
        "# Größe\n\n" + GOOD.replace(" = ", "\t=  "), "utf-8-sig", newline="\r\n"
    )
    assert_same_results(run_here("windows.toml"), run_here("clean.toml"))
    for encoding in ("utf-16", "cp1252"):
        (here / "other.toml").write_text("# Größe\n" + GOOD, encoding)
        with pytest.raises(SweepError, match="Save it as UTF-8"):
            run_here("other.toml")


def test_a_function_gets_the_axes_it_names_and_those_of_what_it_takes():
    names = ["kmeans", "kernel_kmeans", "kernel_fuzzy_cmeans", "m_clustering"]
    axes = {
        "kernel": ["linear", "gaussian"],
        "sigma": [1, 2],
        "fuzzifier": ["power"],
        "m": [2, 3],
        "loss": "noise",
    }
    found = layouts(config(names, **axes))
    assert found["kmeans"].dims == ("dataset", "epsilon", "repeat")
    assert found["kernel_kmeans"].setting_axes == ("kernel", "sigma")
    assert found["kernel_fuzzy_cmeans"].setting_axes == ("kernel", "sigma", "fuzzifier", "m")
    assert found["m_clustering"].setting_axes == ("fuzzifier", "m", "loss")


def test_in_a_table_a_list_is_an_axis_and_a_scalar_overrides_the_grid():
    tables = {"algorithm": {"narrow": {"use": "kernel_kmeans", "sigma": 0.1, "n_init": [1, 2]}}}
    found = layouts(config(["narrow", "kernel_kmeans"], tables, sigma=[1, 2]))
    assert found["narrow"].setting_axes == ("n_init",)
    assert found["narrow"].nodes["kernel.gaussian"].fixed == {"sigma": 0.1}
    assert found["kernel_kmeans"].setting_axes == ("sigma",)


def test_two_lists_for_one_axis_are_refused():
    tables = {"contamination": {"point": {"distance": [1, 2]}, "cluster": {"distance": [3]}}}
    with pytest.raises(SweepError, match="different values for one axis"):
        layouts(config(tables=tables, contamination=["point", "cluster"]))


def test_the_study_has_twelve_distinct_kernels_not_twenty_two():
    layout = layouts("kernel_robustness")["symnmf"]
    assert layout.n_samples * layout.n_settings == 2 * 7 * 10 * 2 * 11
    assert Placement(layout, layout).n_fits == 2 * 7 * 10 * 12


@pytest.mark.parametrize("name", shipped())
def test_shipped_configs_resolve(name):
    assert layouts(name)


def test_ranges_give_the_numbers_a_user_would_type():
    assert axis_values("x", {"linspace": [0, 0.3, 7]}) == (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3)
    assert axis_values("x", {"linspace": [-0.1, 0.2, 4]}) == (-0.1, 0, 0.1, 0.2)
    assert axis_values("x", {"geomspace": [0.001, 10, 5]}) == (0.001, 0.01, 0.1, 1, 10)
    assert axis_values("x", np.arange(0, 0.2, 0.05)) == (0, 0.05, 0.1, 0.15)
    assert axis_values("x", np.float32([0.1])) + axis_values("x", 2.0**-30) == (0.1, 2.0**-30)
    assert json.dumps(axis_values("x", {"log2": [0, 2]})) == "[1, 2, 4]"


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.floats(-1e9, 1e9), min_size=1, unique_by=lambda v: f"{v + 0:.11g}"), st.randoms())
def test_axis_values_ascend_whatever_their_order(values, random):
    shuffled = random.sample(values, len(values))
    assert (
        axis_values("x", shuffled)
        == axis_values("x", np.array(values))
        == pytest.approx(sorted(values), rel=1e-15)
    )
