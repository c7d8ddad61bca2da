"""Kill the driver at random moments while it runs and grows a store, and check the store after each kill.

    python -m tests.sweep.killing 200

Half the kills come from outside after a random delay. The others come at a random change to the store's
files, since growth and commits are too brief for a delay to hit often.
"""

import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import xarray as xr

import sweep
from tests.sweep.sweeps import assert_same_results

# The real driver, with small chunks and frequent commits so that there is much to interrupt.
DRIVER = """
import itertools, os, sys
from sweep.engine.grid import backlog
from sweep.engine.store import arrays, writing
arrays.CHUNK_CELLS, writing.COMMIT_SECONDS, backlog.BATCH_SECONDS = 40, 0.01, 0.01
config, store, fatal = sys.argv[1:]
changes = itertools.count(1)

def die_in_time(event, arguments):
    if event in ("os.rename", "os.remove") and store in str(arguments[0]):
        change = next(changes)
        if change == 1:
            print("writing", flush=True)
        if change == int(fatal):
            os.kill(os.getpid(), 9)

sys.addaudithook(die_in_time)
from sweep.driver import Progress, Requests, WorkerChoice, execute, read_config
execute(read_config(config), store, WorkerChoice(workers=1), Requests(), Progress(False))
"""
METHOD = """
import time
def mine(X, n_clusters, *, shift=1, rng):
    time.sleep(0.002)
    return X[rng.choice(len(X), n_clusters)] + shift
"""
# Each stage moves the results of the one before to other places.
STAGES = [
    {"dataset": ["iris"], "algorithm": ["mine"], "epsilon": [0.1, 0.3], "repeat": 6},
    {"epsilon": [0, 0.1, 0.2, 0.3]},
    {"shift": [0, 1], "algorithm": ["mine", "kmeans"]},
    {"dataset": ["gaussians", "iris"], "repeat": 7},
    {"spread": [0.5, 1]},
]
DEFAULTS = {"shift": 1, "spread": 1}


def write_configs(folder):
    (folder / "method.py").write_text(METHOD)
    grid, paths = {}, []
    for number, stage in enumerate(STAGES):
        grid |= stage
        paths.append(folder / f"stage{number}.toml")
        lines = "".join(f"{name} = {values}\n" for name, values in grid.items())
        paths[-1].write_text(f'[grid]\n{lines}[algorithm.mine]\nuse = "method.py:mine"\n')
    return paths


def drive(config, store, fatal_change=0, delay=None):
    """Whether the run was killed."""
    arguments = [sys.executable, "-P", "-c", DRIVER, config, store, fatal_change]
    with subprocess.Popen(list(map(str, arguments)), stdout=subprocess.PIPE) as driver:
        if delay is not None and driver.stdout.readline():
            time.sleep(delay)
            driver.kill()
        driver.wait()
    assert driver.returncode in (0, -signal.SIGKILL)
    return driver.returncode != 0


def done_cells(cube, expected):
    """Where on the final grid the cube's done cells lie, after checking that they hold the right values."""
    cube, expected = cube.drop_vars("seconds").load(), expected.drop_vars("seconds")
    at = dict(cube.indexes) | {dim: DEFAULTS[dim] for dim in set(expected.indexes) - set(cube.indexes)}
    right, is_done = expected.sel(at, drop=True), cube.status == 1
    assert (cube.status != 2).all()
    for name in set(cube.data_vars) - {"sample", "sample_label", "fitted_label"}:
        np.testing.assert_array_equal(cube[name].where(is_done), right[name].where(is_done), name)
    places = xr.zeros_like(expected.status, dtype=bool)
    places.loc[at] = is_done.values
    return places.values


def check(store, expected, committed):
    if not (store / "zarr.json").exists():
        assert not committed
        return
    cubes = xr.open_datatree(store, engine="zarr")
    assert set(committed) <= set(cubes.children)
    for name, cube in cubes.children.items():
        now = done_cells(cube.to_dataset(), expected[name].to_dataset())
        assert not (committed.get(name, False) & ~now).any(), "a committed cell was lost"
        committed[name] = now
        if (store / name / "zarr.json").exists():  # a reader may also go to the cube's own folder
            done_cells(xr.open_zarr(store / name, chunks=None), expected[name].to_dataset())


def survive(n_kills, folder, seed=0):
    """How many kills came in each phase."""
    chance, configs = random.Random(seed), write_configs(folder)
    expected = sweep.run(configs[-1], folder / "whole.zarr", workers=1, progress=False)
    phases = Counter()

    def wants_more():
        """Timing decides where a kill lands, so go on a while if few have hit growth."""
        return phases.total() < (n_kills if phases["growing"] >= 3 else 4 * n_kills)

    while wants_more():
        store, committed = Path(tempfile.mkdtemp(dir=folder)) / "killed.zarr", {}
        for config in configs:
            for _ in range(4):
                moment = {"delay": chance.uniform(0, 0.5)}
                if chance.random() < 0.5:
                    moment = {"fatal_change": round(2 ** chance.uniform(0, 8))}
                was_killed = wants_more() and drive(config, store, **moment)
                check(store, expected, committed)
                if not was_killed:
                    break
                phases[phase_of(store)] += 1
        assert not drive(configs[-1], store)
        assert_same_results(sweep.load(store), expected)
        assert not list(store.rglob("*.partial"))
    return phases


def phase_of(store):
    """Chunks of two generations stand side by side only while a cube grows."""
    for cube in store.glob("*/"):
        if len({path.name.startswith("c.") for path in cube.glob("*/*") if path.name[0] != "z"}) > 1:
            return "growing"
    return "running"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print("The store survived these kills:", dict(survive(int(sys.argv[1]), Path(scratch), seed=1)))
