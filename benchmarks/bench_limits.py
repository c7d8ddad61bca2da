"""What the machine and the libraries allow, to set beside a missed target.

Arithmetic and memory are timed on one thread. The imports are whole processes that do nothing else, in wall
time: no run that ends with those libraries loaded can be quicker.
"""

import sys

import numpy as np

from benchmarks.processes import wall_seconds
from benchmarks.timing import Bound, side_by_side

SIDE = 2000
IMPORTS = {"`sweep.run`": "xarray, zarr", "`sweep run`": "xarray, zarr, numba, matplotlib.figure"}


def rows():
    square, source = np.random.default_rng(0).random((SIDE, SIDE)), np.ones(50_000_000)
    product, total = side_by_side(lambda: square @ square, lambda: source @ source)
    yield Bound("a large matrix product", SIDE**3 / product / 1e9, "billion multiply-adds a second", None)
    yield Bound("reading from memory", source.nbytes / total / 1e9, "GB/s", None)
    for work, modules in IMPORTS.items():
        seconds = min(wall_seconds(sys.executable, "-c", f"import {modules}") for _ in range(5))
        yield Bound(f"importing what {work} needs", seconds, "s", None, note=modules)
