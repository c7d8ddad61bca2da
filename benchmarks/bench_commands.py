"""Commands as whole processes on all cores, in wall time, with a warm compile cache.

Those that take under ten seconds give the least of three runs.
"""

import shutil
import tempfile
from pathlib import Path

from benchmarks.processes import SWEEP, wall_seconds
from benchmarks.timing import Bound

STUDY = "runs/kernel_robustness.zarr"
SWEEPS = {
    "quickstart": None,
    "full_grid": 60,
    "worst_case": 120,
    "fuzzifier_breakdown": None,
    "robust_regression": None,
    "cluster_shapes": None,
}


def rows():
    with tempfile.TemporaryDirectory() as folder:

        def timed(command, target, note="", afresh=False):
            times = []
            while len(times) < 3 and min(times, default=0) < 10:
                if afresh:
                    shutil.rmtree(Path(folder, "runs"), ignore_errors=True)
                times.append(wall_seconds(SWEEP, *command.split(), cwd=folder))
            return Bound(f"`sweep {command}`", min(times), "s", target, note=note)

        yield timed("--help", 0.3)
        yield timed("plan kernel_robustness", 2, "with its timed fits")
        wall_seconds(SWEEP, "run", "kernel_robustness", cwd=folder)
        yield timed("run kernel_robustness", 2, "with nothing to do")
        yield timed(f"status {STUDY}", 2)
        yield timed(f"report {STUDY}", None)
        for name, target in SWEEPS.items():
            wall_seconds(SWEEP, "plan", name, "--store", "none.zarr", cwd=folder)  # compiles
            yield timed(f"run {name}", target, afresh=True)
