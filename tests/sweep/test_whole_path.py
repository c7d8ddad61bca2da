"""Each command in a process of its own, with nothing that only one operating system has."""

import sweep
from tests.sweep.sweeps import command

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
    assert command("run", "a.toml").returncode == 1
    assert sweep.load("runs/a.zarr")["fragile"].status.values.ravel().tolist() == [2, 1, 2]
    listed = command("status", "runs/a.zarr").stdout
    assert ("Crash: " in listed, "time limit of 3 s" in listed) == (True, True)
