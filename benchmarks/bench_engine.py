"""The engine, as whole processes on all cores, in wall time. It takes some minutes.

A cheap cell is a user's function that returns three rows of iris; its bias, ARI, Jaccard matches and centres
are measured and stored. The peers (`benchmarks/peers/cheap_cells.py`) make the same measurements in NumPy on
a local Dask cluster, and write them to Zarr at the end. These comparisons call `sweep.run`, which draws no
figures; the rows on large grids use the command.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray as xr

from benchmarks.peers.cheap_cells import EPSILONS, SHIFTS
from benchmarks.processes import SWEEP, wall_seconds
from benchmarks.stores import filled_store
from benchmarks.timing import Bound, Ratio

CHEAP = """
[grid]
dataset = "iris"
algorithm = "trivial"
epsilon = {epsilons}
shift = {shifts}
repeat = {repeats}
[algorithm.trivial]
use = "trivial.py:trivial"
"""
TRIVIAL = "def trivial(X, n_clusters, *, shift):\n    return X[: 50 * n_clusters : 50] + shift\n"
RUN = "import sys, sweep; sweep.run(*sys.argv[1:3], workers=int(sys.argv[3]) or None)"
RUN_PLAIN = (
    "import sys, sweep; from benchmarks.peers.plain_function import AXES, tiny; "
    "sweep.run({'grid': {'algorithm': tiny, **AXES}}, sys.argv[1])"
)
MINUTE_LONG = {
    "3,000 samples": "epsilon = [0, 0.1, 0.2, 0.3]\nsigma = { log2 = [-5, 5] }\nrepeat = 750",
    "one sample of 500": "n_points = 400\nepsilon = 0.2\nsigma = { geomspace = [0.1, 2, 7000] }",
    "one sample of 1,875": "n_points = 1500\nepsilon = 0.2\nsigma = { geomspace = [0.1, 2, 330] }",
}


def cheap_config(folder, n_cells):
    (folder / "trivial.py").write_text(TRIVIAL)
    path, repeats = folder / f"cells{n_cells}.toml", n_cells // (len(EPSILONS) * len(SHIFTS))
    path.write_text(CHEAP.format(epsilons=EPSILONS, shifts=SHIFTS, repeats=repeats))
    return path, repeats


def through_python(config, store, workers=0):
    return wall_seconds(sys.executable, "-c", RUN, config, store, workers)


def cost_per_cell(folder, n_cells=200_000):
    config, repeats = cheap_config(folder, n_cells)
    through_python(config, folder / "warm-up.zarr")
    ours = through_python(config, folder / "ours.zarr")
    cube = xr.open_zarr(folder / "ours.zarr", group="trivial").squeeze("dataset")
    for how, peer, target in (("xyzpy", "xyzpy, batched", 2), ("tasks", "one Dask task per cell", 30)):
        theirs = wall_seconds(sys.executable, "-m", "benchmarks.peers.cheap_cells", how, repeats, folder)
        for name in ("bias", "ari", "jaccard", "centers"):
            np.testing.assert_allclose(cube[name], xr.open_zarr(folder / f"{how}.zarr")[name], atol=1e-9)
        yield Ratio(f"{n_cells:,} cheap cells", peer, ours, theirs, target)


def plain_function(folder):
    ours, theirs = [], []
    for turn in range(2):
        (scratch := folder / str(turn)).mkdir()
        ours.append(wall_seconds(sys.executable, "-c", RUN_PLAIN, scratch / "plain.zarr"))
        theirs.append(wall_seconds(sys.executable, "-m", "benchmarks.peers.plain_function", scratch))
    values = xr.open_zarr(scratch / "plain.zarr", group="tiny").value.squeeze("repeat")
    np.testing.assert_array_equal(values, xr.open_zarr(scratch / "xyzpy-plain.zarr").value)
    yield Ratio("a plain function of 1 µs, 200,000 cells", "xyzpy, batched", min(ours), min(theirs), 3)


def large_grid(folder, n_cells):
    """Seconds in all and until results are first stored, the driver's peak bytes, and a rerun's seconds."""
    command = (SWEEP, "run", cheap_config(folder, n_cells)[0], "--store", folder / f"{n_cells}.zarr")
    began, firsts, peaks = time.perf_counter(), [], []

    def watch(driver):
        peaks.append(driver.memory_info().rss)
        if not firsts and any(command[-1].glob("trivial/status/c*[0-9]")):
            firsts.append(time.perf_counter() - began)

    return wall_seconds(*command, watch=watch), firsts[0], max(peaks), wall_seconds(*command)


def scaling(folder):
    tenth, *_ = large_grid(folder, 10**6)
    seconds, first, peak, rerun = large_grid(folder, 10**7)
    yield Bound("10 million cheap cells: first results stored", first, "s", 10)
    yield Bound("10 million cheap cells: the driver's memory", peak / 1e6, "MB", 500)
    note = f"{seconds:.0f} s and {tenth:.1f} s"
    yield Bound("10 million cheap cells: time against 1 million", seconds / tenth, "times", 11, note=note)
    yield Bound("10 million cheap cells: a rerun with nothing to do", rerun, "s", 2)
    began = time.perf_counter()
    filled_store(folder / "fed.zarr", 4 * 10**6)
    rate = 4e6 / (time.perf_counter() - began)
    yield Bound(
        "the driver, fed ready results", rate, "cells/s", 200_000, at_least=True, note="random values"
    )


def two_workers(folder):
    for name, grid in MINUTE_LONG.items():
        config = folder / f"{name}.toml"
        config.write_text(f'[grid]\ndataset = "gaussians"\nalgorithm = "symnmf"\nscale = "minmax"\n{grid}')
        two, one = (through_python(config, folder / f"{name}{n}.zarr", n) for n in (2, 1))
        fitting = [xr.open_zarr(folder / f"{name}{n}.zarr", group="symnmf").seconds.sum() for n in (2, 1)]
        note = "the fits themselves: {:.0f} s in all, against {:.0f} s".format(*map(float, fitting))
        yield Ratio(f"two workers, SymNMF on {name}", "one worker", two, one, 1.8, note)


def rows():
    for part in (plain_function, cost_per_cell, scaling, two_workers):
        with tempfile.TemporaryDirectory() as folder:
            yield from part(Path(folder))
