"""The kernel-robustness study as a whole process on all cores, in wall time. It takes some minutes.

`sweep run kernel_robustness` starts its workers, draws samples and starts, fits, stores and draws its
figures. The script (`benchmarks/peers/study_script.py`) is handed the same samples and starts, and only
fits: ten starts each, and SymNMF by the multiplicative update, to a change in H of 1e-5 or 1,000
iterations. Our fits also challenge their best start, and under the linear kernel our kernel k-means draws its
own starts by k-means++. Ours is the faster of two runs. `sweep.run` does the same without table and figures.
Memory is the peak proportional set size of the process tree, in a run of its own. Compile time is what an
empty cache adds to a run.
"""

import itertools
import os
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

import sweep
from algorithms.core.seeding import starts
from benchmarks.processes import SWEEP, wall_seconds
from benchmarks.timing import Bound, Ratio
from sweep.driver import read_config, resolve
from sweep.experiment.samples import make_dataset, make_sample, seed_of

ALGORITHMS = ("kernel_kmeans", "symnmf")
EQUAL = 1e-6  # objectives that differ by a smaller share count as equal


def jobs(config, cube):
    """What the script needs of each sample, in the order of ``stored``."""
    study, dims = resolve(read_config(config)), ("dataset", "epsilon", "repeat")
    for values in itertools.product(*(cube[dim].values.tolist() for dim in dims)):
        at = dict(zip(dims, values, strict=True))
        sample = make_sample(study, make_dataset(study, at), at)
        truth = sample.clean.centers
        seeds = starts(sample.X, len(truth), "robust", 10, np.random.default_rng(seed_of(study, "fit", at)))
        yield sample.X, seeds, truth, [None, *cube.sigma.values.tolist()]


def stored(variable):
    """(n_samples, n_kernels), the linear kernel first."""
    values = variable.transpose("dataset", "epsilon", "repeat", "sigma", ...)
    linear, gaussian = values.sel(kernel="linear").values[..., :1], values.sel(kernel="gaussian").values
    return np.concatenate([linear, gaussian], axis=-1).reshape(-1, gaussian.shape[-1] + 1)


def comparison(name, cube, theirs):
    excess = stored(cube.objective) / theirs[..., 0] - 1
    gap = np.median(np.abs(stored(cube.bias) - theirs[..., 1]))
    note = (
        f"of {excess.size:,}; {np.sum(excess < -EQUAL):,} are lower; largest excess {excess.max():.0e}; "
        f"median difference in bias {gap:.0e}"
    )
    return Bound(f"{name}: objectives above the script's", np.sum(~(excess <= EQUAL)), "fits", 0, note=note)


def rows(config="kernel_robustness"):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        environment, peaks = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}, []

        def ours(store, watch=None):
            return wall_seconds(SWEEP, "run", config, "--store", folder / store, watch=watch, env=environment)

        def weigh(process):
            peaks.append(sum(each.memory_full_info().pss for each in (process, *process.children(True))))

        first = ours("first.zarr")
        warm = min(ours(store) for store in ("second.zarr", "third.zarr"))
        ours("watched.zarr", weigh)
        program = f"import sys, sweep; sweep.run({config!r}, sys.argv[1])"
        in_python = min(
            wall_seconds(sys.executable, "-c", program, folder / store, env=environment)
            for store in ("fourth.zarr", "fifth.zarr")
        )

        cubes = sweep.load(folder / "second.zarr")
        (folder / "jobs").write_bytes(pickle.dumps(list(jobs(config, cubes["symnmf"]))))
        script = "benchmarks.peers.study_script"
        theirs = wall_seconds(sys.executable, "-m", script, folder / "jobs", folder / "results.npy")
        results = np.load(folder / "results.npy")

        yield Ratio(f"the study, {results[..., 0].size:,} fits", "NumPy + joblib", warm, theirs, 40)
        fitting = sum(stored(cubes[name].seconds).sum() for name in ALGORITHMS)
        note = f"the fits themselves take {fitting:.2f} s in all"
        yield Ratio("the same through `sweep.run`", "NumPy + joblib", in_python, theirs, 40, note)
        yield Bound("peak memory of all processes", max(peaks) / 1e9, "GB", 1.5)
        yield Bound("compiling, on the first run ever", first - warm, "s", 30)
        for column, name in enumerate(ALGORITHMS):
            yield comparison(name, cubes[name], results[:, :, column])
