"""The first run ever, with an empty compile cache, beside the same run again, in wall time."""

import os
import tempfile
from pathlib import Path

from benchmarks.processes import SWEEP, wall_seconds
from benchmarks.timing import Bound


def rows():
    for name, target in (("quickstart", 2.5), ("robust_baselines", 1.5)):
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "cache"))}
            cold, warm = (
                wall_seconds(SWEEP, "run", name, "--store", store, cwd=folder, env=environment)
                for store in ("cold.zarr", "warm.zarr")
            )
        yield Bound(
            f"first run of `{name}`", cold / warm, "times", target, note=f"{cold:.1f} s and {warm:.1f} s"
        )
