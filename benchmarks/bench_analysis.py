"""The report of a million cells, and analyses of ten million, each in a new process that reads a store.

Time is the wall time of that whole process, imports included, and memory its peak resident set.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.stores import filled_store
from benchmarks.timing import Bound

# Linux carries ru_maxrss over from the parent, while VmHWM starts anew.
CHILD = """
import sys, sweep
from pathlib import Path
from sweep.report import tables
cubes, out = sweep.load(sys.argv[1]), Path(sys.argv[1]).parent
{statement}
print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""
REPORT = "from sweep.report.page import write_report; write_report(cubes, out / 'report.html')"
ANALYSES = {
    "bias_curve": "sweep.bias_curve(cubes)",
    "maximum_bias": "sweep.maximum_bias(cubes)",
    "breakdown": "sweep.breakdown(cubes)",
    "dissolution": "sweep.dissolution(cubes)",
    "sensitivity_curve": "sweep.sensitivity_curve(cubes)",
    "tune": "sweep.tune(cubes)",
    "tune per ε": "sweep.tune(cubes, per_epsilon=True)",
    "compare": "sweep.compare(cubes.leaves[0], cubes.leaves[-1])",
    "the table that ends a run": "tables.summary(cubes)",
    "export to Parquet": "tables.export(cubes, out / 'fits.parquet')",
}


def measure(statement, store):
    """Seconds and peak MB."""
    began = time.perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", CHILD.format(statement=statement), store])
    return time.perf_counter() - began, int(kilobytes) * 1024 / 1e6


def rows():
    with tempfile.TemporaryDirectory() as folder:
        million, ten_million = Path(folder, "million.zarr"), Path(folder, "ten_million.zarr")
        filled_store(million, 10**6)
        seconds, megabytes = measure(REPORT, million)
        yield Bound("report on a million cells", seconds, "s", 15)
        yield Bound("report on a million cells: memory", megabytes, "MB", 1000)
        filled_store(ten_million, 10**7)
        for name, statement in ANALYSES.items():
            seconds, megabytes = measure(statement, ten_million)
            yield Bound(f"{name}, 10 million cells: memory", megabytes, "MB", 1000, note=f"{seconds:.1f} s")
