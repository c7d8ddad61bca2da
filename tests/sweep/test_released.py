"""What a release has promised: its stores keep opening, and numbers move only with a revision.

``python -m tests.sweep.test_released`` records the numbers of built-ins that are new or revised.
"""

import contextlib
import inspect
import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import algorithms
import sweep
from sweep import catalog
from sweep.engine.store.folders import LocalFolder
from sweep.experiment.data.sample import prepare
from sweep.experiment.searches.problem import Problem
from tests.sweep.sweeps import files_of

NUMBERS = Path(__file__).with_name("released") / "numbers.json"
BUILT_INS = [f"{role}.{name}" for role in catalog.ROLES for name in catalog.names(role)]
FORMAT_1 = {
    "grid": {
        "dataset": ["iris", "gaussians"],
        "algorithm": "kernel_kmeans",
        "epsilon": [0, 0.1],
        "repeat": 2,
    },
    "algorithm": {"kernel_kmeans": {"kernel": ["linear", "gaussian"], "sigma": [1, 2]}},
}


def samples():
    """Iris as it is, with scattered outliers, and with a far mass, on which starts and scales decide."""
    X = prepare(catalog.built_in("dataset", "iris")(), "minmax").X
    X += np.random.default_rng(1).uniform(0, 0.01, X.shape)  # no ties, which rounding could break either way
    rng = np.random.default_rng(2)
    return (
        X,
        np.vstack([X, rng.uniform(0, 2, (20, 4))]),
        np.vstack([X, rng.normal([30, 9, 20, 30], 0.05, (60, 4))]),
    )


def numbers_of(key):
    role, name = key.split(".")
    function, rng, (X, *contaminated) = catalog.built_in(role, name), np.random.default_rng(0), samples()
    takes = inspect.signature(function).parameters
    if role == "dataset":
        values = [prepare(function(**{"rng": rng} if "rng" in takes else {})).X]
    elif key == "contamination.worst":  # a search, here against a fit that no revision moves
        problem = Problem(
            prepare((X, np.zeros(150, int))), lambda s: algorithms.Fit(np.median(s.X, axis=0)[None])
        )
        values = [problem.worst(20, budget=30, reach=2).outliers]
    elif role == "contamination":
        truth = {"labels": np.arange(150) // 50, "centers": X.reshape(3, 50, 4).mean(axis=1)}
        values = [function(X, 5, rng=rng, **{name: truth[name] for name in truth.keys() & takes})]
    elif role == "kernel":  # a default that comes from the data shows in the kernel methods' numbers
        values = [function(**dict.fromkeys({"sigma", "coef0"} & takes.keys(), 1.0))(X)]
    elif role == "fuzzifier":
        values = [
            algorithms.fuzzy_cmeans(each, 3, fuzzifier=function(), init=each[::50]).centers
            for each in (X, np.hstack([X, X**2]))
        ]
    elif role == "loss":
        values = [function().rho(np.arange(8.0))]
    elif "y" in takes:
        seeded = {"rng": 0} if "rng" in takes else {}
        values = [function(each[:, 1:], each[:, 0], **seeded).coef for each in (X, *contaminated)]
    else:
        first = 0 if name == "plsa" else 2  # two topics fit two features exactly, in many ways
        values = [function(each[:, first:], 2, rng=0).centers for each in (X, *contaminated)]
        if name != "quadric_shells":  # defaults that follow the number of features
            values.append(function(np.hstack([X, X**2]), 2, rng=0).centers)
    return [float(f"{value:.8g}") for each in values for value in np.quantile(each, [0, 0.3, 0.7, 1])]


@pytest.mark.parametrize("key", BUILT_INS)
def test_a_built_ins_numbers_are_those_of_its_revision(key):
    revision, numbers = json.loads(NUMBERS.read_text(encoding="utf-8"))[key]
    assert revision == catalog.REVISIONS.get(key, 1)
    # Other CPUs round differently, which can move the step at which an iteration stops.
    assert numbers_of(key) == pytest.approx(numbers, rel=2e-3, abs=1e-4)


def unpacked(name):
    shutil.unpack_archive(NUMBERS.with_name(f"{name}.tar.gz"), filter="data")


def test_a_store_of_format_1_opens_whole_and_is_not_mixed_with_revised_methods(run_here):
    unpacked("format-1")
    old = sweep.load("format-1.zarr")["kernel_kmeans"].to_dataset().load()
    xr.testing.assert_equal(old, xr.open_zarr("format-1.zarr", group="kernel_kmeans"))
    assert (old.status == 1).sum() == 32
    assert old.bias.sel(dataset="iris", epsilon=0, kernel="linear").values == pytest.approx(0.37, abs=0.02)
    with pytest.raises(sweep.SweepError, match="it was built-in kernel_kmeans, revision 1"):
        run_here(FORMAT_1, "format-1.zarr")
    more = run_here({"grid": FORMAT_1["grid"] | {"algorithm": "trimmed_kmeans"}}, "format-1.zarr")
    xr.testing.assert_equal(more["kernel_kmeans"].to_dataset(), old)


def test_every_command_reads_a_store_of_format_1_and_changes_nothing(cli):
    unpacked("format-1-project")
    store, before = "project/study.zarr", files_of("project/study.zarr")
    assert "too far" in cli("status", store)[1]
    for arguments in (
        ["report"],
        ["export"],
        ["export", "-o", "a.tex"],
        ["plot", "bias"],
        ["plot", "breakdown"],
    ):
        assert cli(arguments[0], store, *arguments[1:])[0] == 0
    assert cli("plan", "project/study.toml", "--store", store)[0] == 0
    assert len(pd.read_csv("project/study-cells.csv")) == 2 * 3 * 2 * 3  # ε = 0 is one sample
    assert set(sweep.tune(sweep.load(store)).score.values) == {"bias"}
    cell = {"dataset": "iris", "contamination": "point", "epsilon": 0.1, "repeat": 1, "shift": 0.5}
    fit = sweep.replay(store, "drawn", **cell)[1]
    assert np.ptp(fit.centers) == sweep.load(store)["drawn"].spread_of.sel(cell)
    assert files_of(store) == before


class Killed(BaseException):
    pass


@pytest.mark.slow
def test_a_run_carries_format_1_forward_and_a_kill_at_any_write_loses_nothing(run_here, monkeypatch):
    unpacked("format-1-project")
    config = "project/study.toml"
    old = sweep.load("project/study.zarr")["drawn"].to_dataset().load()
    write = LocalFolder.write
    monkeypatch.setattr("os.fsync", lambda _: None)
    for fatal in itertools.count(0, 9):
        store = shutil.copytree("project/study.zarr", f"project/{fatal}.zarr")
        writes = itertools.count()

        def until_killed(*arguments, fatal=fatal, writes=writes, **options):
            if next(writes) >= fatal:
                raise Killed
            write(*arguments, **options)

        with monkeypatch.context() as patch, contextlib.suppress(Killed):
            patch.setattr(LocalFolder, "write", until_killed)
            run_here(config, store)
        for cube in (
            xr.open_zarr(store, group="drawn").load(),
            run_here(config, store)["drawn"].to_dataset(),
        ):
            xr.testing.assert_allclose(cube[list(old.data_vars)], old, rtol=1e-12)
        if next(writes) < fatal:
            break
    fresh = run_here(config, "project/fresh.zarr")["drawn"].to_dataset()
    xr.testing.assert_equal(cube.drop_vars("seconds"), fresh.drop_vars("seconds"))
    assert (fatal > 50, sweep.load(store).attrs["robust_sweep_format"]) == (True, 2)


def test_a_function_that_was_edited_since_format_1_is_noticed(run_here, here):
    unpacked("format-1-project")
    source = here / "project/own.py"
    source.write_text(source.read_text(encoding="utf-8").replace("+ shift", "- shift + 1"))
    with pytest.raises(sweep.SweepError, match="drawn now gives another"):
        run_here("project/study.toml", "project/study.zarr")


if __name__ == "__main__":
    known = json.loads(NUMBERS.read_text(encoding="utf-8")) if NUMBERS.exists() else {}
    for each in BUILT_INS:
        if known.get(each, [0])[0] != catalog.REVISIONS.get(each, 1):
            known[each] = [catalog.REVISIONS.get(each, 1), numbers_of(each)]
    lines = ",\n".join(f'"{key}": {json.dumps(known[key])}' for key in BUILT_INS)
    NUMBERS.write_text(f"{{\n{lines}\n}}\n")
