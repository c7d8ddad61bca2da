"""A store grows without recomputing, and never mixes experiments."""

import copy
import os
import tempfile
import threading
import zlib
from collections import Counter

import numpy as np
import pytest
import xarray as xr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import sweep
from sweep import SweepError
from sweep.driver import read_config, resolve
from tests.sweep.sweeps import assert_same_results, config, files_of


def logged(X, n_clusters, rng, *setting):
    """Centres that depend on all that a fit is given. The log is a file: a global would be fingerprinted."""
    fit = repr((setting, zlib.crc32(X.tobytes()), rng.random()))
    with open(os.environ["FITS"], "a") as log:  # noqa: PTH123
        print(fit, file=log)
    return X[:n_clusters] + zlib.crc32(fit.encode()) / 2**32


def plain(X, n_clusters, *, step=1, rng):
    return logged(X, n_clusters, rng, "plain", step)


def kerneled(X, n_clusters, *, kernel, step=2, rng):
    return logged(X, n_clusters, rng, "kerneled", step, kernel(np.eye(2) * 3).tolist())


POOLS = {
    "dataset": ["iris", "gaussians", "unequal"],
    "algorithm": [plain, kerneled],
    "epsilon": [0.1, 0, 0.3, 0.05],
    "kernel": ["gaussian", "linear", "polynomial"],
    # Most of these are not axes at first.
    "contamination": ["uniform", "point"],
    "spread": [1, 2, 0.5],
    "scale": ["none", "minmax"],
    "sigma": [1, 0.5, 4],
    "degree": [3, 2],
    "step": [1, 2, 5, 0],
}
NEEDS = {
    "spread": ("contamination", "uniform"),
    "sigma": ("kernel", "gaussian"),
    "degree": ("kernel", "polynomial"),
}


def usable(grid):
    """Without the axes that nothing takes."""
    grid = {
        name: values for name, values in grid.items() if name != "kernel" or kerneled in grid["algorithm"]
    }
    labels = {"contamination": ["uniform"], "kernel": []} | grid
    return {k: v for k, v in grid.items() if k not in NEEDS or NEEDS[k][1] in labels[NEEDS[k][0]]}


changes = st.one_of(
    st.tuples(st.just("repeat"), st.integers(1, 3)),
    *(
        st.tuples(st.just(name), st.lists(st.sampled_from(pool), min_size=1, max_size=2, unique=True))
        for name, pool in POOLS.items()
    ),
)


@settings(
    derandomize=True,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
@given(steps=st.lists(st.lists(changes, min_size=1, max_size=3), min_size=1, max_size=4))
def test_a_grown_store_equals_a_fresh_run_and_no_fit_runs_twice(run_here, monkeypatch, here, steps):
    folder = here / tempfile.mkdtemp(dir=here)
    monkeypatch.setattr("sweep.engine.store.arrays.CHUNK_CELLS", 24)
    monkeypatch.setattr("os.fsync", lambda _: None)
    monkeypatch.setenv("FITS", str(folder / "grown.log"))
    grid = {
        "dataset": ["iris"],
        "algorithm": [kerneled],
        "epsilon": [0.1],
        "kernel": ["gaussian"],
        "sigma": [1],
        "repeat": 1,
    }
    history = []
    monkeypatch.setattr("sweep.engine.verifying.N_CANDIDATES", 0)  # else a few are run again on purpose
    for step in [[], *steps]:
        grid = grid | dict(step)
        history.append(usable(grid))
        grown = run_here({"grid": history[-1]}, folder / "grown.zarr")
    for earlier in history:  # dropped values have stayed, so these compute nothing
        run_here({"grid": earlier}, folder / "grown.zarr")
    assert max(Counter((folder / "grown.log").read_text(encoding="utf-8").splitlines()).values()) == 1

    monkeypatch.setenv("FITS", str(folder / "fresh.log"))
    layouts = resolve(read_config({"grid": history[-1]})).layouts
    for name, node in run_here({"grid": history[-1]}, folder / "fresh.zarr").children.items():
        fresh, cube = node.to_dataset().drop_vars("seconds"), grown[name].to_dataset()
        nodes = next(each for each in layouts if each.algorithm == name).nodes.values()
        in_force = {key: value for each in nodes for key, value in each.defaults.items()}
        for dim in set(cube.indexes) - set(fresh.indexes):
            cube = (
                cube.sel({dim: in_force[dim]}, drop=True)
                if dim in in_force
                else cube.isel({dim: 0}, drop=True)
            )
        cube = cube.sel(dict(fresh.indexes)).isel({d: slice(fresh.sizes[d]) for d in ("feature", "point")})
        for extra in set(cube.data_vars) - {*fresh.data_vars, "seconds"}:  # those that dropped datasets need
            assert cube[extra].isnull().all()
            cube = cube.drop_vars(extra)
        xr.testing.assert_equal(
            cube.drop_vars("seconds").transpose(*fresh.dims), fresh.transpose(*fresh.dims)
        )
        assert all(grown[name].indexes[dim].is_monotonic_increasing for dim in set(fresh.indexes))


def test_old_results_sit_at_the_value_that_was_in_force(run_here):
    tables = {"algorithm": {"trimmed_kmeans": {"trim": 0.15}}}
    before = run_here(config("trimmed_kmeans", tables), "a.zarr")["trimmed_kmeans"]
    after = run_here(config("trimmed_kmeans", trim=[0.3, 0.1]), "a.zarr")["trimmed_kmeans"]
    assert after["trim"].values.tolist() == [0.1, 0.15, 0.3]
    np.testing.assert_array_equal(after["seconds"].sel(trim=0.15), before["seconds"])


def test_an_axis_of_numbers_can_gain_a_word(run_here):
    before = run_here(config("noise_clustering", delta=[2, 10]), "a.zarr")["noise_clustering"]
    after = run_here(config("noise_clustering", delta=["mean", 2, 10.0]), "a.zarr")["noise_clustering"]
    assert after["delta"].values.tolist() == ["2", "10", "mean"]
    np.testing.assert_array_equal(after["seconds"].sel(delta="10"), before["seconds"].sel(delta=10))


METHOD = """
from helpers import FACTOR
def scaled(X):
    return X * FACTOR
def mine(X, n_clusters, *, offset=0, shift=0):
    "Doc."
    return scaled(X)[:n_clusters] + offset
"""
CONFIG = """seed = 1
[grid]
dataset = "table"
algorithm = ["mine", "kmeans"]
epsilon = [0, 0.1]
[dataset.table]
path = "table.csv"
label = "kind"
scale = "minmax"
[algorithm.mine]
use = "methods.py:mine"
offset = 1
"""


@pytest.fixture
def project(cli, here):
    rows = "".join(f"{i % 7}.5,{i % 5}.25,{'ab'[i % 2]}\n" for i in range(20))
    files = {
        "a.toml": CONFIG,
        "methods.py": METHOD,
        "helpers.py": "FACTOR = 2",
        "table.csv": "x,y,kind\n" + rows,
    }
    for name, content in files.items():
        (here / name).write_text(content)
    assert cli("run", "a.toml")[0] == 0

    def edit(name, old, new):
        assert old in (here / name).read_text(encoding="utf-8")
        (here / name).write_text((here / name).read_text(encoding="utf-8").replace(old, new))

    return edit


@pytest.mark.parametrize(
    ("file", "old", "new", "said", "cubes"),
    [
        ("a.toml", "seed = 1", "seed = 2", "seed was 1 and is now 2", ["kmeans", "mine"]),
        ("a.toml", "offset = 1", "offset = 2", "algorithm.mine.offset was 1 and is now 2", ["mine"]),
        ("a.toml", '"minmax"', '"none"', "dataset.table.scale was 'minmax'", ["kmeans", "mine"]),
        ("table.csv", "6.5,1.25", "6.5,1.26", "dataset.table has changed", ["kmeans", "mine"]),
        ("methods.py", "+ offset", "- offset", "algorithm.mine has changed", ["mine"]),
        ("methods.py", "X * FACTOR", "X / FACTOR", "algorithm.mine has changed", ["mine"]),
        ("helpers.py", "2", "2.5", "algorithm.mine has changed", ["mine"]),
    ],
)
def test_another_experiment_is_refused_with_what_changed(project, cli, file, old, new, said, cubes):
    stored = files_of("runs/a.zarr")
    project(file, old, new)
    status, printed = cli("run", "a.toml")
    options = [word for name in cubes for word in ("--recompute", name)]
    assert status == 2
    assert said in printed
    assert " ".join(options) + "." in printed
    assert files_of("runs/a.zarr") == stored
    assert cli("run", "a.toml", *options)[0] == cli("run", "a.toml", "--store", "fresh.zarr")[0] == 0
    assert_same_results(sweep.load("runs/a.zarr"), sweep.load("fresh.zarr"))


def test_a_new_revision_of_a_built_in_is_refused(project, cli, monkeypatch):
    monkeypatch.setitem(sweep.catalog.REVISIONS, "algorithm.kmeans", 99)
    status, printed = cli("run", "a.toml")
    assert status == 2
    assert "now built-in kmeans, revision 99" in printed


def test_a_cube_that_left_the_config_still_guards_the_samples(project, cli):
    project("a.toml", '["mine", "kmeans"]', '["mine"]')
    project("a.toml", "seed = 1", "seed = 2")
    assert "--recompute kmeans" in cli("run", "a.toml", "--recompute", "mine")[1]
    assert cli("run", "a.toml", "--recompute", "mine", "--recompute", "kmeans")[0] == 0
    assert sorted(os.listdir("runs/a.zarr")) == [".sweep", "mine", "zarr.json"]  # noqa: PTH208


def test_reordering_and_reformatting_are_no_change(project, cli):
    project("a.toml", '["mine", "kmeans"]', '[ "kmeans",\n "mine" ] # both')
    project("a.toml", "[0, 0.1]", "[1e-1, 0.0]")
    project("a.toml", "offset = 1", "shift = 0\noffset = 1.0")
    project("methods.py", "def scaled", "def unrelated(): pass\n\n# A comment.\ndef scaled")
    project("methods.py", '"Doc."', '"Better words."')
    project("table.csv", ",", ";")
    assert "Nothing to compute" in cli("run", "a.toml")[1]


def test_a_closure_over_another_value_is_another_function(run_here):
    def shifted_by(shift):
        return lambda X, n_clusters: X[:n_clusters] + shift

    run_here(config(shifted_by(np.ones(4))), "a.zarr")
    run_here(config(shifted_by(np.ones(4))), "a.zarr")
    with pytest.raises(SweepError, match="has changed"):
        run_here(config(shifted_by(np.zeros(4))), "a.zarr")


def test_one_axis_cannot_take_over_two_different_fixed_values(run_here):
    def mine(X, n_clusters, *, kernel, sigma=3):
        return X[:n_clusters]

    run_here(config(mine, kernel="gaussian"), "a.zarr")
    with pytest.raises(SweepError, match="sigma is one axis for the algorithm and kernel"):
        run_here(config(mine, kernel="gaussian", sigma=[1, 3]), "a.zarr")


def test_repeats_double_until_precise_whatever_the_history(run_here):
    def noisy(X, n_clusters, *, rng):
        return X[::50] + rng.uniform(10, 11)  # the bias has a standard deviation of 1

    source = config(noisy, epsilon=[0], repeat={"target_se": 0.1, "min": 5, "max": 500})
    cubes = run_here(source, "a.zarr")
    bias = cubes["noisy"].bias.values.ravel()

    def error(values):
        return values.std(ddof=1) / len(values) ** 0.5

    assert len(bias) in (80, 160)
    assert error(bias) <= 0.1 < error(bias[: len(bias) // 2])
    capped = copy.deepcopy(source)
    capped["grid"]["repeat"]["max"] = 7
    assert run_here(capped, "b.zarr")["noisy"].sizes["repeat"] == 7
    assert_same_results(run_here(source, "b.zarr"), cubes)
    assert_same_results(run_here(config(noisy, epsilon=[0], repeat=len(bias)), "c.zarr"), cubes)


def test_a_default_that_is_a_list_or_the_datasets_keeps_its_results_and_replays(run_here, capsys):
    def mine(X, n_clusters, *, words=("a", "b")):
        return X[:n_clusters] + len(words)

    before = run_here(config(mine), "a.zarr")["mine"].bias
    larger = config(mine, words=["z"], n_clusters=[2])
    after = run_here(larger, "a.zarr", progress=True)["mine"].bias
    np.testing.assert_array_equal(after.sel(words='["a", "b"]', n_clusters="dataset"), before)
    assert "that axis is text: sel(n_clusters='2')" in capsys.readouterr().err
    cell = {"epsilon": 0, "repeat": 0, "words": "z", "n_clusters": "dataset"}
    assert len(sweep.replay("a.zarr", "mine", config=larger, **cell)[1].centers) == 3


def test_a_method_that_reads_an_axis_of_the_data_can_leave_the_config(run_here):
    def told(X, n_clusters, *, scale):
        return X[:n_clusters]

    run_here(config(["kmeans", told], scale=["none", "minmax"]), "a.zarr")
    assert set(run_here(config(scale=["none", "minmax"]), "a.zarr").children) == {"kmeans", "told"}


def test_a_function_that_cannot_travel_is_named_before_anything_is_discarded(run_here):
    lock = threading.Lock()

    def stuck(X, n_clusters):
        with lock:
            return X[:n_clusters]

    run_here(config(), "a.zarr")
    with pytest.raises(SweepError, match=r"algorithm\.kmeans cannot be sent"):
        run_here(config(tables={"algorithm": {"kmeans": {"use": stuck}}}), "a.zarr", recompute="kmeans")
    assert sweep.load("a.zarr")["kmeans"].status.all()


def test_means_without_any_result_do_not_pass_as_precise(run_here, capsys):
    def picky(X, n_clusters):
        return X[:n_clusters] / (len(X) == 150 or None)

    run_here(config(picky, repeat={"target_se": 1, "max": 20}), progress=True)
    assert "leaves out 1 mean whose fits all failed" in capsys.readouterr().err


def test_a_cube_that_left_the_config_still_guards_a_kernel_that_any_other_takes(run_here, monkeypatch):
    run_here(config("symnmf"), "a.zarr")
    monkeypatch.setitem(sweep.catalog.REVISIONS, "kernel.gaussian", 99)
    with pytest.raises(SweepError, match=r"kernel\.gaussian has changed"):
        run_here(config(["fuzzy_cmeans", "kernel_kmeans"]), "a.zarr")
