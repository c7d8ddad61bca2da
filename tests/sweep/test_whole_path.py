"""Each command in a process of its own, with nothing that only one operating system has."""

import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
from sklearn.datasets import load_iris

import sweep
from sweep import SweepError
from sweep.engine.store.folders import LocalFolder
from sweep.shell import quoted
from tests.sweep.sweeps import SWEEP, command, is_gone, start, wait_until

pytestmark = pytest.mark.slow

CRASHING = """
import faulthandler, time
def fragile(X, n_clusters, *, mode):
    if mode == "crash":
        faulthandler._sigsegv()
    time.sleep(600 if mode == "hang" else 0)
    return X[::50][:n_clusters]
"""
CONFIG = """time_limit = 3
[grid]
dataset = "iris"
algorithm = "fragile"
mode = ["crash", "fine", "hang"]
[algorithm.fragile]
use = "méthode.py:fragile"
"""


def succeeds(*arguments):
    ran = command(*arguments)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def test_the_study_runs_and_is_reported(here):
    assert "ε" in succeeds("run", "kernel_robustness")
    store = "runs/kernel_robustness.zarr"
    assert all(cube["status"].all() for cube in sweep.load(store).children.values())
    succeeds("report", store, "-o", "report.html")
    assert "kernel_kmeans" in (here / "report.html").read_text(encoding="utf-8")
    succeeds("export", store, "-o", "ranking.md")
    assert "ε" in (here / "ranking.md").read_text(encoding="utf-8")
    assert "Nothing to compute" in succeeds("plan", "kernel_robustness")


def test_a_crash_and_a_hang_each_mark_one_cell(here):
    (here / "méthode.py").write_text(CRASHING, encoding="utf-8")
    (here / "a.toml").write_text(CONFIG, encoding="utf-8")
    ran = command("run", "a.toml", "--workers", 1)
    assert (ran.returncode, "2 fits failed" in ran.stderr) == (1, True), ran.stderr
    assert sweep.load("runs/a.zarr")["fragile"].status.values.ravel().tolist() == [2, 1, 2]
    listed = command("status", "runs/a.zarr").stdout
    assert ("Crash: " in listed, "time limit of 3 s" in listed) == (True, True)


def test_a_table_goes_through_every_command_and_the_printed_ones_can_be_pasted(here):
    (here / "my data").mkdir()
    table = load_iris(as_frame=True).data.set_axis(["Länge", "σ", "宽", "b"], axis=1)
    table.to_csv(here / "my data/Blüten.csv", index=False)
    succeeds("init", "--data", here / "my data/Blüten.csv")
    assert "my data/Blüten.csv" in (here / "Blüten.toml").read_text(encoding="utf-8")
    dataset = '[dataset.mine]\npath = "my data/Blüten.csv"\nn_clusters = 3\n'
    grid = (
        '[grid]\ndataset = "mine"\nalgorithm = ["kmeans", "trimmed_kmeans"]\nepsilon = [0, 0.1]\nrepeat = 3'
    )
    (here / "R&D (1).toml").write_text(dataset + grid, encoding="utf-8")
    printed = succeeds("run", "R&D (1).toml", "--workers", 1)
    program = " ".join(map(quoted, SWEEP))
    for name in ("report", "apply"):
        arguments = printed.rpartition(f"sweep {name} ")[2].partition("\n")[0]
        pasted = subprocess.run(f"{program} {name} {arguments}", shell=True, capture_output=True)
        assert pasted.returncode == 0, pasted.stderr
    assert "Blüten" in (here / "runs/R&D (1).html").read_text(encoding="utf-8")
    (labelled,) = here.glob("Blüten*.csv")
    pd.testing.assert_frame_equal(pd.read_csv(labelled).iloc[:, :4], table)
    store = "runs/R&D (1).zarr"
    succeeds("plot", store, "-o", "ε.png")
    assert (here / "ε.png").read_bytes().startswith(b"\x89PNG")
    succeeds("export", (here / store).as_uri(), "-o", "cells.csv")
    assert set(pd.read_csv("cells.csv").algorithm) == {"kmeans", "trimmed_kmeans"}
    assert "trimmed_kmeans" in succeeds("list", "algorithm")
    assert command("status", store.replace("1", "[1]")).returncode == 2  # a name is no pattern


PARENT = """
import os, pathlib, subprocess, sys, time
def f(*, how):
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    pathlib.Path(f"{how} {child.pid}.pid").touch()
    if how == "die":
        os._exit(9)
    time.sleep(600)
"""


def test_no_process_outlives_a_fit_that_dies_or_a_run_that_is_killed(here):
    (here / "m.py").write_text(PARENT)
    (here / "a.toml").write_text('[grid]\nalgorithm="f"\nhow=["die", "wait"]\n[algorithm.f]\nuse="m.py:f"')
    with start("run", "a.toml", "--workers", 2) as driver:
        try:
            wait_until(lambda: len(list(here.glob("*.pid"))) == 3)  # a fit that dies is tried twice
            started = {int(file.stem.split()[1]) for file in here.glob("*.pid")}
            family = psutil.Process(driver.pid).children(recursive=True)
            second = command("run", "a.toml")
        finally:
            driver.kill()
    assert (second.returncode, "Another run is writing" in second.stderr) == (2, True)
    family += [process for process in psutil.process_iter() if process.pid in started]
    assert len(set(family)) >= 2  # the waiting fit and its child
    wait_until(lambda: all(map(is_gone, family)), seconds=20)


def test_a_fit_that_ends_while_the_driver_is_held_up_has_kept_its_time_limit(here, monkeypatch):
    def short():
        time.sleep(0.3)
        return 1

    def held_up(supervisor):
        time.sleep(3 if supervisor.clock.position >= 0 else 0)

    monkeypatch.setattr("sweep.engine.run.supervising.Supervisor.measure_memory", held_up)
    cubes = sweep.run({"time_limit": 2, "grid": {"algorithm": short}}, workers=1, progress=False)
    assert cubes["short"].status.item() == 1


def test_processes_read_one_clock():
    before = time.perf_counter()
    theirs = subprocess.check_output([sys.executable, "-c", "import time; print(time.perf_counter())"])
    assert before < float(theirs) < time.perf_counter()


def test_names_that_would_share_a_folder_are_refused(run_here, here, monkeypatch):
    def share(*, n, N):
        return n / N

    (here / "a").touch()
    config = {"grid": {"algorithm": share, "n": [1, 2], "N": [4, 8]}}
    if not (here / "A").exists():
        assert run_here(config, "apart.zarr")["share"]["value"].sel(n=2, N=8) == 0.25
        monkeypatch.setattr(LocalFolder, "ignores_case", True)
    with pytest.raises(SweepError, match=r"both '[nN]' and '[nN]'"):
        run_here(config, "a.zarr")
