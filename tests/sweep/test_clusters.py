"""Sweeps on a real scheduler, on SLURM and into S3 equal the local run."""

import json
import os
import shutil
import subprocess
import time

import pytest
import xarray as xr
from distributed import Client, LocalCluster

import sweep
from sweep import SweepError
from sweep.engine.config.reading import shipped
from sweep.engine.store.folders import open_folder
from sweep.engine.store.locking import locked
from tests.sweep import servers
from tests.sweep.sweeps import assert_same_results, command, config, count_done, start, wait_until

METHOD = """
import os, time
from helpers import pick
def mine(X, n_clusters, *, rng):
    time.sleep(0.05 if os.path.exists(os.environ.get("BRAKE", "")) else 0)
    return pick(X, n_clusters, rng)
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
        refused = command("run", "quickstart", "--scheduler", json.loads(file.read_text())["address"])
    assert refused.returncode == 2
    assert "Worker odd-one has robust-sweep 9.9" in refused.stderr


def test_a_users_own_client_is_used_and_left_open(here):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        cubes = sweep.run(config(), "a.zarr", client)
        assert client.submit(abs, -1).result() == 1
    assert_same_results(cubes, sweep.run(config(), "b.zarr", workers=1))


def test_slurm_replaces_a_cancelled_job_and_reports_a_refused_one(local, here, monkeypatch):
    table = "[cluster]" + shipped()["slurm"].read_text().partition("\n[cluster]")[2]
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
    assert_same_results(sweep.load("runs/a.zarr"), local)


@pytest.fixture
def bucket(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with servers.s3() as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield "s3://sweeps/study.zarr"


def test_a_store_on_s3_fills_grows_locks_and_equals_the_local_one(here, bucket, monkeypatch):
    larger = config(epsilon=[0, 0.05, 0.1], repeat=3)
    first = sweep.run(config(), bucket, workers=1)
    grown = sweep.run(larger, bucket, workers=1)
    assert_same_results(grown, sweep.run(larger, "local.zarr", workers=1))
    xr.testing.assert_equal(
        grown["kmeans"].seconds.sel(dict(first["kmeans"].indexes)), first["kmeans"].seconds
    )
    xr.testing.assert_equal(xr.open_zarr(bucket, group="kmeans").bias, grown["kmeans"].bias)
    assert "kmeans      9     9" in command("status", bucket).stdout
    folder = open_folder(bucket)
    assert b"dummy-secret" not in folder.read("zarr.json")

    with locked(folder), pytest.raises(SweepError, match=f"process {os.getpid()} on"):
        sweep.run(larger, bucket)
    dead = {"pid": 1, "host": "another-host", "since": "noon", "until": time.time() + 1}
    folder.write(".sweep/lease-99", json.dumps(dead).encode())
    time.sleep(1)
    with locked(folder) as confirm:
        folder.write(".sweep/lease-200", json.dumps(dead).encode())
        with pytest.raises(SweepError, match="took over"):
            confirm()


def test_a_scheduler_that_is_not_there_is_named(here):
    refused = command("run", "quickstart", "--scheduler", "scheduler.json")
    assert (refused.returncode, "neither a scheduler file nor an address" in refused.stderr) == (2, True)
    assert not (here / "runs").exists()
