"""Sweeps on a real scheduler and on SLURM equal the local run, whatever happens to their workers."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Client, LocalCluster

import sweep
from sweep.engine.config.reading import Cluster, shipped
from sweep.engine.run import queues
from tests.sweep import servers
from tests.sweep.sweeps import assert_same_results, command, config, count_done, start, wait_until

pytestmark = pytest.mark.slow

METHOD = """
import os, time
from helpers import pick
def mine(X, n_clusters, *, rng):
    time.sleep(0.05 if os.path.exists(os.environ.get("BRAKE", "")) else 0)
    return pick(X, n_clusters, rng)
"""
HELD = """
import os, time
def held():
    open("holding", "w").close()
    time.sleep(0 if os.path.exists("released") else 600)
    return 1
"""
CONFIG = """
[grid]
dataset = "table"
algorithm = ["mine", "kmeans"]
epsilon = [0, 0.2]
repeat = 1000
n_init = 1
[dataset.table]
path = "table.csv"
label = "kind"
[algorithm.mine]
use = "method.py:mine"
"""


@pytest.fixture
def local(here, monkeypatch):
    """The cubes of project/a.toml from a local run. Until the file ``brake`` goes, other runs are slow."""
    files = {
        "a.toml": CONFIG,
        "method.py": METHOD,
        "helpers.py": "def pick(X, k, rng): return X[rng.choice(len(X), k)]",
        "table.csv": "x,y,kind\n" + "".join(f"{i % 7}.5,{i % 5}.25,{'ab'[i % 2]}\n" for i in range(30)),
    }
    for folder in ("project", "elsewhere"):
        (here / folder).mkdir()
    for name, content in files.items():
        (here / "project" / name).write_text(content)
    cubes = sweep.run("project/a.toml", "local.zarr", workers=1, progress=False)
    monkeypatch.setenv("BRAKE", str(here / "brake"))
    (here / "brake").touch()
    return cubes


def finish(driver, here):
    (here / "brake").unlink()
    printed = driver.communicate(timeout=120)[0]
    assert driver.returncode == 0, printed


def test_late_workers_without_the_drivers_files_and_one_of_them_killed(local, here):
    with (
        servers.dask_scheduler(here / "elsewhere") as file,
        start("run", "project/a.toml", "--scheduler", file) as driver,
    ):
        while "Waiting for workers" not in (line := driver.stdout.readline()):
            assert line
        shutil.rmtree("project")
        with servers.dask_worker(file, "doomed") as doomed:
            wait_until(lambda: count_done("runs/a.zarr"))
            with (
                servers.dask_worker(file, "late"),
                Client(scheduler_file=file, set_as_default=False) as client,
            ):
                client.wait_for_workers(2, timeout=60)
                doomed.kill()
                assert count_done("runs/a.zarr") < 4000
                finish(driver, here)
    assert_same_results(sweep.load("runs/a.zarr"), local)


def test_a_worker_of_another_version_is_refused_by_name(here):
    other = here / "other/robust_sweep-9.9.dist-info"
    other.mkdir(parents=True)
    (other / "METADATA").write_text("Name: robust-sweep\nVersion: 9.9\n")
    with (
        servers.dask_scheduler(here) as file,
        servers.dask_worker(file, "odd-one", env=os.environ | {"PYTHONPATH": str(other.parent)}),
    ):
        refused = command(
            "run", "quickstart", "--scheduler", json.loads(file.read_text(encoding="utf-8"))["address"]
        )
    assert refused.returncode == 2
    assert "Worker odd-one has robust-sweep 9.9" in refused.stderr


def test_a_users_own_client_is_used_and_left_open(here):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        cubes = sweep.run(config(), "a.zarr", client)
        assert client.submit(abs, -1).result() == 1
    assert_same_results(cubes, sweep.run(config(), "b.zarr", workers=1))


def test_slurm_replaces_a_cancelled_job_and_reports_one_that_is_refused_or_dies(local, here, monkeypatch):
    table = "[cluster]" + shipped()["slurm"].read_text(encoding="utf-8").partition("\n[cluster]")[2]
    for shipped_value, small in {"= 4 ": "= 1 ", "= 8 ": "= 2 ", "16GB": "2GB"}.items():
        table = table.replace(shipped_value, small)
    table += f'scheduler_options = {{ host = "127.0.0.1" }}\nworker_extra_args = {servers.ON_LOOPBACK}\n'
    (here / "project/a.toml").write_text(CONFIG + table)

    def jobs(*options):
        return subprocess.run(
            ["squeue", "-h", "-o", "%i", *options], capture_output=True, text=True
        ).stdout.split()

    with servers.slurm() as conf:
        monkeypatch.setenv("SLURM_CONF", str(conf))
        (here / "project/b.toml").write_text(CONFIG + table + 'queue = "absent"')
        refused = command("run", "project/b.toml", timeout=60)
        assert (refused.returncode, "invalid partition" in refused.stderr) == (2, True), refused.stderr
        assert len(refused.stderr.splitlines()) <= 2, refused.stderr
        with start("run", "project/a.toml") as driver:
            try:
                wait_until(lambda: driver.poll() is not None or count_done("runs/a.zarr"))
                subprocess.run(["scancel", jobs("-t", "running")[0]], check=True)
                assert count_done("runs/a.zarr") < 4000
                finish(driver, here)
            finally:
                driver.terminate()
        wait_until(lambda: not jobs(), seconds=60)
        assert not list(here.glob(".*key*")) + list(here.glob(".dask*"))

        doomed = 'job_script_prologue = ["echo no such module; exit 1"]'
        (here / "project/c.toml").write_text(CONFIG + table + doomed)
        given_up = command("run", "project/c.toml", timeout=120)
        assert given_up.returncode == 2
        assert "3 jobs in a row ended before their workers joined" in given_up.stderr
        assert "\nno such module" in given_up.stderr
    assert_same_results(sweep.load("runs/a.zarr"), local)


def test_a_scheduler_that_is_not_there_is_named(here):
    refused = command("run", "quickstart", "--scheduler", "scheduler.json")
    assert (refused.returncode, "neither a scheduler file nor an address" in refused.stderr) == (2, True)
    assert not (here / "runs").exists()


def test_a_sites_scheduler_options_and_key_folder_are_kept(here):
    site = {
        "jobqueue.slurm.scheduler-options": {"host": "127.0.0.1", "idle_timeout": "1h"},
        "jobqueue.slurm.shared-temp-directory": str(here / "scratch"),
    }
    (here / "scratch").mkdir()
    table = Cluster(kind="slurm", cores=1, memory="1GB", scheduler_options={"idle_timeout": "2h"})
    with dask.config.set(site), ExitStack() as stack:
        options = queues.cluster_options(table, stack)
        assert Path(options["shared_temp_directory"]).parent == here / "scratch"
    assert options["scheduler_options"].items() >= {"host": "127.0.0.1", "idle_timeout": "2h"}.items()
    assert not list((here / "scratch").iterdir())


def test_a_stopped_worker_is_named_and_the_run_goes_on_without_it(here, capsys):
    def doubled(*, x):
        return 2 * x

    with (
        servers.dask_scheduler(here) as file,
        servers.dask_worker(file, "frozen") as frozen,
        servers.dask_worker(file, "healthy"),
        Client(scheduler_file=file, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=60)
        psutil.Process(frozen.pid).suspend()
        cubes = sweep.run({"grid": {"algorithm": doubled, "x": range(20)}}, "a.zarr", client)
    assert cubes["doubled"]["value"].values.ravel().tolist() == list(range(0, 40, 2))
    assert "Worker frozen does not answer" in capsys.readouterr().err


def test_a_cell_whose_workers_are_preempted_one_after_another_is_not_blamed(here):
    (here / "held.py").write_text(HELD)
    (here / "a.toml").write_text('[grid]\nalgorithm = "held"\n[algorithm.held]\nuse = "held.py:held"')
    impatient = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}  # gives up at each death
    with (
        servers.dask_scheduler(here, env=impatient) as file,
        start("run", "a.toml", "--scheduler", file) as driver,
    ):
        for name in ("first", "second"):
            with servers.dask_worker(file, name):
                wait_until((here / "holding").exists)
            (here / "holding").unlink()
        (here / "released").touch()
        with servers.dask_worker(file, "third"):
            printed = driver.communicate(timeout=120)[0]
    assert sweep.load("runs/a.zarr")["held"].status.item() == 1, printed
