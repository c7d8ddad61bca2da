"""Whatever goes wrong in a fit marks that cell, and no other."""

import json

import numpy as np
import pytest

import sweep
from sweep import SweepError
from sweep.errors import EverythingFailed
from tests.sweep.sweeps import command, config, needs_signals

FRAGILE = """
import ctypes, os, resource, sys, time
import numpy as np

def fragile(X, n_clusters, *, mode):
    if os.path.exists("mended") or mode.endswith("fine"):
        return X[:n_clusters]
    if mode == "raise":
        raise ZeroDivisionError("no luck")
    if mode == "segfault":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    if mode == "kill":
        os.kill(os.getpid(), 9)
    if mode == "unlucky" and not os.path.exists("struck"):
        open("struck", "w").close()
        os.kill(os.getpid(), 9)
    if mode == "hang":
        time.sleep(600)
    if mode == "exit":
        sys.exit(3)
    return X[:n_clusters] * (np.nan if mode == "nan" else 1)
"""
FAULTS = {
    "raise": "ZeroDivisionError: no luck",
    "segfault": "SIGSEGV",
    "kill": "as happens when memory runs out",
    "hang": "time limit of 2 s",
    "exit": "SystemExit: 3",
    "nan": "not finite",
}


@needs_signals
@pytest.mark.slow
def test_each_kind_of_failure_marks_only_its_cell_and_can_be_retried(here):
    modes = [*FAULTS, *(f"{mode} is followed by fine" for mode in FAULTS), "unlucky"]
    (here / "fragile.py").write_text(FRAGILE)
    (here / "a.toml").write_text(
        f'time_limit = 2\n[grid]\ndataset="iris"\nalgorithm="fragile"\nmode={modes}\n'
        '[algorithm.fragile]\nuse="fragile.py:fragile"'
    )
    ran = command("run", "a.toml", "--workers", 1)
    assert (ran.returncode, "6 fits failed" in ran.stderr) == (1, True), ran.stderr
    cube = sweep.load("runs/a.zarr")["fragile"].to_dataset().squeeze().load()
    errors = json.loads(cube.attrs["errors"])
    for mode in modes:
        cell = cube.sel(mode=mode)
        assert (cell.status, np.isnan(cell.bias)) == ((2, True) if mode in FAULTS else (1, False))
        if mode in FAULTS:
            error = errors[str(cell.error.item())]
            assert FAULTS[mode] in error["message"]
            assert mode in ("kill", "nan") or "in fragile" in error["traceback"]
    status = command("status", "runs/a.zarr", "--tracebacks")
    assert status.returncode == 1
    assert all(message in status.stdout for message in FAULTS.values())
    assert 'raise ZeroDivisionError("no luck")' in status.stdout
    with pytest.raises(ZeroDivisionError):
        sweep.replay("runs/a.zarr", "fragile", mode="raise")

    (here / "mended").touch()
    again = command("run", "a.toml")
    assert (again.returncode, "Nothing to compute" in again.stdout) == (1, True)
    retried = command("run", "a.toml", "--retry-failed", "--workers", 1)
    assert (retried.returncode, "Computed 6 fits" in retried.stdout) == (0, True)
    assert not sweep.load("runs/a.zarr")["fragile"].error.any()


def test_a_fit_that_outgrows_its_worker_is_stopped(here, monkeypatch):
    def greedy(X, n_clusters, *, megabytes):
        import time

        ballast = np.ones(megabytes * 2**17)
        time.sleep(30 if megabytes > 1 else 0)
        return X[:n_clusters] * ballast[0]

    monkeypatch.setattr("sweep.engine.run.machine.memory_bytes", lambda: 500e6)
    cube = sweep.run(config(greedy, epsilon=0, repeat=1, megabytes=[1, 600]), workers=1)["greedy"]
    assert cube.status.values.ravel().tolist() == [1, 2]
    assert "more than a worker's 0.5 GB" in cube.attrs["errors"]


def test_a_sweep_in_which_everything_fails_stops_early_with_the_first_error(cli, here):
    (here / "m.py").write_text("def f(X, k):\n    return X[:k] + undefined")
    (here / "a.toml").write_text(
        '[grid]\ndataset="iris"\nalgorithm="f"\nrepeat=9000\n[algorithm.f]\nuse="m.py:f"'
    )
    status, printed = cli("run", "a.toml")
    assert status == 1
    assert "name 'undefined' is not defined" in printed
    assert "line 2, in f" in printed
    assert (sweep.load("runs/a.zarr")["f"].status == 2).sum() < 300
    (here / "m.py").write_text("def f(X, k):\n    return X[:k]")
    assert cli("run", "a.toml")[0] == 0


def test_a_first_dataset_that_fails_does_not_stop_the_rest(run_here):
    cube = run_here(config("nmf", dataset=["gaussians", "iris"], epsilon=0, n_init=1, repeat=300))["nmf"]
    assert (cube.status.sel(dataset="gaussians") == 2).all()
    assert (cube.status.sel(dataset="iris") == 1).all()
    assert len(json.loads(cube.attrs["errors"])) <= 2


def test_more_clusters_than_points_names_the_cause(run_here):
    with pytest.raises(EverythingFailed, match="500"):
        run_here(config(n_clusters=500))


def test_a_gram_matrix_that_cannot_fit_is_refused_with_the_figure_and_the_way_out(here):
    with pytest.raises(SweepError, match=r"kernel_kmeans on 1,000,000 points .* needs 8,\d{3}\.\d GB.* rank"):
        sweep.run(config("kernel_kmeans", dataset="gaussians", n_points=10**6, epsilon=0))
    assert not (here / "runs").exists()


def test_a_store_without_results_tries_again_and_shows_this_runs_error(run_here):
    def broken(X, n_clusters):
        raise ValueError(f"{len(X)} points")

    for epsilon, n_points in ((0, 150), (0.5, 300), (0, 150)):
        with pytest.raises(EverythingFailed, match=f"{n_points} points"):
            run_here(config(broken, epsilon=epsilon), "a.zarr")


def test_a_new_algorithm_that_always_fails_stops_early_too(run_here):
    run_here(config(n_init=1, repeat=300), "a.zarr")
    with pytest.raises(EverythingFailed):
        run_here(config(["kmeans", lambda X, k: None], n_init=1, repeat=300), "a.zarr")
    assert (sweep.load("a.zarr")["<lambda>"].status == 0).sum() > 300
