"""What a release has promised: its stores keep opening, and numbers move only with a revision.

``python -m tests.sweep.test_released`` records the numbers of built-ins that are new or revised.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import algorithms
import sweep
from sweep import catalog
from sweep.experiment.data.sample import prepare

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


def numbers_of(key):
    role, name = key.split(".")
    function, rng = catalog.built_in(role, name), np.random.default_rng(0)
    X = prepare(catalog.built_in("dataset", "iris")(), "minmax").X
    X += np.random.default_rng(1).uniform(0, 0.01, X.shape)  # no ties, which rounding could break either way
    if role == "dataset":
        values = prepare(function(**{"rng": rng} if name not in ("iris", "wine", "faithful") else {})).X
    elif role == "contamination":
        values = function(X, 5, rng=rng)
    elif role == "kernel":
        values = function()(X)
    elif role == "fuzzifier":
        values = algorithms.fuzzy_cmeans(X, 3, fuzzifier=function(), init=X[::50]).centers
    elif role == "loss":
        values = function().rho(np.arange(8.0))
    elif name == "m_regression":
        values = function(X[:, 1:], X[:, 0]).coef
    else:
        values = function(X[:, 2:], 2, rng=0).centers
    return [float(f"{value:.8g}") for value in np.quantile(values, [0, 0.3, 0.7, 1])]


@pytest.mark.parametrize("key", BUILT_INS)
def test_a_built_ins_numbers_are_those_of_its_revision(key):
    revision, numbers = json.loads(NUMBERS.read_text())[key]
    assert revision == catalog.REVISIONS.get(key, 1)
    # Other CPUs round differently, which can move the step at which an iteration stops.
    assert numbers_of(key) == pytest.approx(numbers, rel=2e-3, abs=1e-4)


def test_a_store_of_format_1_opens_whole_and_grows(run_here):
    shutil.unpack_archive(NUMBERS.with_name("format-1.tar.gz"), filter="data")
    old = sweep.load("format-1.zarr")["kernel_kmeans"].to_dataset().load()
    xr.testing.assert_equal(old, xr.open_zarr("format-1.zarr", group="kernel_kmeans"))
    assert (old.status == 1).sum() == 32
    assert old.bias.sel(dataset="iris", epsilon=0, kernel="linear").values == pytest.approx(0.37, abs=0.02)
    grown = run_here(FORMAT_1 | {"grid": FORMAT_1["grid"] | {"repeat": 3}}, "format-1.zarr")["kernel_kmeans"]
    xr.testing.assert_equal(grown.to_dataset().isel(repeat=[0, 1]), old)


if __name__ == "__main__":
    known = json.loads(NUMBERS.read_text()) if NUMBERS.exists() else {}
    for each in BUILT_INS:
        if known.get(each, [0])[0] != catalog.REVISIONS.get(each, 1):
            known[each] = [catalog.REVISIONS.get(each, 1), numbers_of(each)]
    lines = ",\n".join(f'"{key}": {json.dumps(known[key])}' for key in BUILT_INS)
    NUMBERS.write_text(f"{{\n{lines}\n}}\n")
