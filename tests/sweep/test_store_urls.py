"""Stores on S3 and at other URLs."""

import json
import os
import time

import fsspec
import pytest
import xarray as xr

import sweep
from sweep import SweepError
from sweep.engine.store.folders import open_folder
from sweep.engine.store.locking import locked
from tests.sweep import servers
from tests.sweep.sweeps import assert_same_results, config

pytestmark = pytest.mark.slow


def scaled_by(factor, x=(1, 2)):
    def times(*, x):
        return factor * x

    return {"grid": {"algorithm": times, "x": list(x)}}


def values_in(store):
    return sweep.load(store)["times"]["value"].values.ravel().tolist()


@pytest.fixture
def bucket(monkeypatch, here):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with servers.s3(here / "no-deletes") as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield "s3://sweeps/study.zarr"


def test_a_store_on_s3_fills_grows_locks_and_equals_the_local_one(run_here, cli, bucket):
    larger = config(epsilon=[0, 0.05, 0.1], repeat=3)
    first = run_here(config(), bucket)
    grown = run_here(larger, bucket)
    assert_same_results(grown, run_here(larger, "local.zarr"))
    xr.testing.assert_equal(
        grown["kmeans"].seconds.sel(dict(first["kmeans"].indexes)), first["kmeans"].seconds
    )
    xr.testing.assert_equal(xr.open_zarr(bucket, group="kmeans").bias, grown["kmeans"].bias)
    assert "kmeans      9     9" in cli("status", bucket)[1]
    folder = open_folder(bucket)
    assert b"dummy-secret" not in folder.read("zarr.json")

    with locked(folder), pytest.raises(SweepError, match=f"process {os.getpid()} on"):
        run_here(larger, bucket)
    dead = {"pid": 1, "host": "another-host", "since": "noon", "until": time.time() + 1}
    folder.write(".sweep/lease-99", json.dumps(dead).encode())
    time.sleep(1)
    with locked(folder) as confirm:
        folder.write(".sweep/lease-200", json.dumps(dead).encode())
        with pytest.raises(SweepError, match="took over"):
            confirm()


def test_where_deletes_are_denied_old_numbers_never_come_back(run_here, here, bucket, capsys):
    def experiment(level):
        def flat(X, n_clusters):
            return X[:n_clusters] * 0 + level

        return run_here(config(flat), bucket, recompute="flat", progress=True)

    experiment(1)
    (here / "no-deletes").touch()
    experiment(2)
    assert "deleting them was refused" in capsys.readouterr().err
    with pytest.raises(SweepError, match=r"Cannot delete old chunks of flat.*Access Denied"):
        experiment(3)
    assert (sweep.load(bucket)["flat"].centers == 2).all()
    (here / "no-deletes").unlink()
    assert (experiment(3)["flat"].centers == 3).all()


def test_a_name_is_no_pattern_and_a_marker_or_an_uploaded_lock_is_no_obstacle(run_here, bucket):
    files = fsspec.filesystem("s3", skip_instance_cache=True)
    files.call_s3("put_object", Bucket="sweeps", Key="a[1].zarr/", Body=b"")
    run_here(scaled_by(1), "local.zarr")
    files.put("local.zarr", "sweeps/a1.zarr", recursive=True)
    files.pipe_file("sweeps/a1.zarr/.sweep/lock", b"")
    for x in ([1, 2], [1, 2, 3]):
        run_here(scaled_by(5, x), "s3://sweeps/a[1].zarr")
    assert values_in("s3://sweeps/a1.zarr") == [1, 2]
    run_here(scaled_by(1, [1, 2, 3]), "s3://sweeps/a1.zarr")
    assert (values_in("s3://sweeps/a1.zarr"), values_in("s3://sweeps/a[1].zarr")) == ([1, 2, 3], [5, 10, 15])


def test_a_store_in_memory_fills_and_grows(run_here, here):
    store = f"memory://{here.name}/a.zarr"
    for x in ([2], [1, 2]):
        run_here(scaled_by(3, x), store)
    assert values_in(store) == [3, 6]


def test_a_file_url_is_decoded(run_here, here):
    run_here(scaled_by(3), (here / "my runs/a.zarr").as_uri())
    assert values_in("my runs/a.zarr") == [3, 6]
