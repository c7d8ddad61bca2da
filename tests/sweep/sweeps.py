"""What the tests of whole sweeps share."""

import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
import xarray as xr

from sweep.engine.run.batches import compute_batch
from sweep.engine.run.clock import HEADER_BYTES, Clock

SWEEP = [sys.executable, "-P", "-m", "sweep"]

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no POSIX signals")


def config(algorithm="kmeans", tables=None, **grid):
    defaults = {"dataset": "iris", "epsilon": [0, 0.1], "repeat": 2}
    return {"grid": defaults | {"algorithm": algorithm} | grid} | (tables or {})


def command(*arguments, **options):
    return subprocess.run([*SWEEP, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)


def start(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([*SWEEP, *map(str, arguments)], encoding="utf-8", **pipes, **options)


@contextmanager
def workers_in_this_process(*_):
    """Stands in for worker processes where a test is about the plan or the store."""

    def compute(study, backlog, anew=False):
        clock = Clock(file.fileno())
        clock.begin_batch()
        trials = study.trials(study, clock)
        while backlog.left:
            outcome = compute_batch(study, trials, clock, backlog.take(1))
            backlog.settle(outcome)
            yield outcome

    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(bytes(HEADER_BYTES))
        yield compute


def assert_same_results(cubes, expected):
    """Bit for bit, but for the timings."""
    assert set(cubes.children) == set(expected.children)
    for name in expected.children:
        ours, theirs = (tree[name].to_dataset().drop_vars("seconds").load() for tree in (cubes, expected))
        assert (theirs.status == 1).all()
        xr.testing.assert_equal(ours, theirs)


def count_done(store):
    """With plain xarray, as a reader does while a run goes on."""
    if not Path(store, "zarr.json").exists():
        return 0
    cubes = xr.open_datatree(store, engine="zarr")
    return sum(int(np.sum(cube["status"].values == 1)) for cube in cubes.children.values())


def wait_until(condition, seconds=120):
    ends = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < ends, "timed out"
        time.sleep(0.05)
    return result


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def files_of(store):
    paths = (path for path in Path(store).rglob("*") if path.is_file())
    return {str(path.relative_to(store)): path.read_bytes() for path in paths}
