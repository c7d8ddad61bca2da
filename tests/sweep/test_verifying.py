"""Before a run adds to a cube, it computes a few stored cells again."""

import os
import time
from pathlib import Path

import numpy as np
import pytest

import sweep
from sweep import SweepError
from tests.sweep.sweeps import config, files_of


def from_file(*, x):
    return x * float(Path("factor").read_text(encoding="utf-8"))


def grid(function, x):
    return {"grid": {"algorithm": function, "x": x}}


@pytest.fixture
def stored(run_here, here):
    (here / "factor").write_text("2")
    run_here(grid(from_file, [1, 2]), "a.zarr")
    return here / "factor"


def test_a_file_that_the_function_opens_is_noticed_before_anything_is_written(run_here, stored):
    before = files_of("a.zarr")
    stored.write_text("3")
    with pytest.raises(SweepError, match=r"(?s)from_file now gives another value.*--accept from_file"):
        run_here(grid(from_file, [1, 2, 3]), "a.zarr")
    assert files_of("a.zarr") == before
    cube = run_here(grid(from_file, [1, 2, 3]), "a.zarr", accept="from_file")["from_file"]
    assert cube["value"].values.tolist() == [[2, 4, 9]]


def test_rounding_stops_no_resume(run_here, stored):
    stored.write_text("2.000000000001")
    assert run_here(grid(from_file, [1, 2, 3]), "a.zarr")["from_file"].status.all()


def test_a_store_from_another_kind_of_cpu_is_passed_over(run_here, stored, monkeypatch):
    stored.write_text("2.01")
    monkeypatch.setattr("sweep.engine.run.batches.cpu_kind", lambda: "another")
    assert run_here(grid(from_file, [1, 2, 3]), "a.zarr")["from_file"].status.all()


def test_a_function_whose_own_calls_differ_is_passed_over_even_if_only_between_processes(here):
    functions = [lambda x: time.time_ns() % 1000003, os_process]
    for x in ([1], [1, 2]):
        cubes = sweep.run(grid(functions, x), "a.zarr", workers=1)
    assert all(cube["status"].all() for cube in cubes.children.values())


def os_process(*, x):
    return os.getpid()


def test_accept_keeps_results_through_a_change_of_code_but_not_of_a_parameter(cli, here):
    def project(body, scale):
        (here / "m.py").write_text(f"def f(*, x, scale): return {body}")
        (here / "a.toml").write_text(
            f'[grid]\nalgorithm="f"\nx=[1, 2]\n[algorithm.f]\nuse="m.py:f"\nscale={scale}'
        )

    project("x * scale", 2)
    cli("run", "a.toml")
    project("scale * x", 2)
    status, printed = cli("run", "a.toml")
    assert (status, "add --accept f." in printed) == (2, True)
    assert "Nothing to compute" in cli("run", "a.toml", "--accept", "f")[1]
    assert "Nothing to compute" in cli("run", "a.toml")[1]
    project("scale * x", 3)
    status, printed = cli("run", "a.toml", "--accept", "f")
    assert (status, "scale was 2 and is now 3" in printed, "--accept" in printed) == (2, True, False)


def test_a_random_function_that_is_mostly_zero_is_passed_over(run_here, monkeypatch):
    monkeypatch.setattr("sweep.engine.verifying.CALLS_SECONDS", 1e9)

    def rare(*, x):
        with Path("calls").open("a") as calls:
            is_event = calls.tell() % 30 == 0
            calls.write(".")
        return is_event

    run_here(grid(rare, [1]), "a.zarr")
    assert run_here(grid(rare, [1, 2]), "a.zarr")["rare"].status.all()


def test_centres_that_were_cut_to_a_smaller_cube_stop_no_growth(run_here):
    def seven(X, n_clusters):
        return X[:7]

    tables = {"dataset": {"two": {"use": sweep.Dataset(np.arange(40.0).reshape(20, 2), n_clusters=2)}}}
    run_here(config(seven, tables, dataset="two"), "a.zarr")
    for repeat in (2, 3):
        grown = run_here(config(seven, tables, dataset=["two", "iris"], repeat=repeat), "a.zarr")
        assert (grown["seven"].status == 1).all()


def test_a_cube_outside_the_config_accepts_a_datasets_new_helper_once(run_here):
    def dataset(helper):
        def ramp(*, step=helper):
            return np.arange(20.0).reshape(10, 2), np.arange(10) // 5

        return ramp

    def head(X, n_clusters):
        return X[:n_clusters]

    def tail(X, n_clusters):
        return X[-n_clusters:]

    run_here(config([head, tail], dataset=dataset(lambda: 1)), "a.zarr")
    edited = config(head, dataset=dataset(lambda: 2))
    run_here(edited, "a.zarr", accept=["head", "tail"])
    assert set(run_here(edited, "a.zarr").children) == {"head", "tail"}


def test_a_new_cube_cannot_get_other_samples_than_the_stored_ones(run_here, stored):
    def data():
        return np.arange(20.0).reshape(10, 2) * from_file(x=1), np.arange(10) // 5

    run_here(config("kmeans", dataset=data), "b.zarr")
    stored.write_text("9")
    with pytest.raises(SweepError, match="kmeans now gives another"):
        run_here(config(["kmeans", "trimmed_kmeans"], dataset=data), "b.zarr")
