"""Runs with real workers: stopped, killed, resumed, and split in any way."""

import signal
import time

import psutil
import pytest

import sweep
from tests.sweep import killing
from tests.sweep.sweeps import (
    assert_same_results,
    command,
    config,
    count_done,
    is_gone,
    needs_signals,
    start,
    wait_until,
)

pytestmark = pytest.mark.slow

SLOW = """
import pathlib, time
def slow(X, n_clusters, *, rng):
    time.sleep(0.02 if pathlib.Path("slowly").exists() else 0)
    return X[rng.choice(len(X), n_clusters)]
"""


@needs_signals
def test_twenty_kills_during_runs_and_growth_lose_and_falsify_nothing(here):
    phases = killing.survive(20, here)
    assert phases["growing"] >= 3
    assert phases["running"] >= 3


def test_cubes_are_bit_identical_on_one_and_two_workers_and_in_any_order(here):
    grid = {
        "dataset": ["iris", "gaussians"],
        "algorithm": ["kmeans", "kernel_kmeans", "symnmf", "kernel_fuzzy_cmeans", "noise_clustering"],
        "epsilon": [0, 0.15, 0.3],
        "kernel": ["linear", "gaussian"],
        "sigma": [0.25, 1, 16],
    }
    backwards = {name: values[::-1] for name, values in reversed(grid.items())}
    one = sweep.run(config(**grid, scale="minmax"), "one.zarr", workers=1)
    assert_same_results(sweep.run(config(**backwards, scale="minmax"), "two.zarr", workers=2), one)
    cell = {"dataset": "gaussians", "epsilon": 0.3, "repeat": 1, "kernel": "gaussian", "sigma": 16}
    assert sweep.replay("two.zarr", "symnmf", **cell)[1].objective == one["symnmf"].objective.sel(cell)


@needs_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_run_leaves_no_worker_and_resumes(here, name):
    stop = signal.Signals[name]
    (here / "slow.py").write_text(SLOW)
    (here / "slowly").touch()
    (here / "a.toml").write_text(
        '[grid]\ndataset="iris"\nalgorithm="slow"\nrepeat=5000\n[algorithm.slow]\nuse="slow.py:slow"'
    )
    with start("run", "a.toml", "--workers", 2) as driver:
        try:
            n_seen = wait_until(lambda: count_done("runs/a.zarr"))
            family = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
            listening = [c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"]
            if stop == signal.SIGINT:
                second = command("run", "a.toml")
                assert second.returncode == 2
                assert f"process {driver.pid} on" in second.stderr
                assert command("status", "runs/a.zarr").returncode == 0
                assert sweep.bias_curve(sweep.load("runs/a.zarr")["slow"]).n_pending > 0
            time.sleep(0.5)
        finally:
            driver.send_signal(stop)
        printed = driver.communicate(timeout=20)[0]
    assert not listening  # so no other account on the machine can reach the run
    assert len(family) == 3
    wait_until(lambda: all(map(is_gone, family)), seconds=10)
    n_stored = count_done("runs/a.zarr")
    if stop != signal.SIGKILL:
        assert (driver.returncode, "Interrupted" in printed, "Traceback" in printed) == (130, True, False)
        assert n_stored > n_seen
    (here / "slowly").unlink()
    resumed = command("run", "a.toml", "--workers", 1)
    assert f"Computed {5000 - n_stored:,} fits" in resumed.stdout
    assert count_done("runs/a.zarr") == 5000
