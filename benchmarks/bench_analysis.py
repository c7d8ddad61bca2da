"""Analyses, exports and the report on large stores, each in a new process that reads the store.

Time is the CPU time of the work, without imports, and memory is the process's peak resident set. The sparse
stores have 50 million cells and 157,000 fits. One grew by three configs that each lengthened another axis,
and the other's run was interrupted.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.stores import N_SPARSE_FITS, filled_store, sparse_store, stopped_store
from benchmarks.timing import Bound, Ratio

# Linux carries ru_maxrss over from the parent, while VmHWM starts anew.
CHILD = """
import json, sys, time
from pathlib import Path
import dask.array, scipy.special, xarray as xr
import sweep, sweep.report.exports, sweep.report.page, sweep.report.tidy
store, out = sys.argv[1], Path(sys.argv[1]).parent
began = time.process_time()
cubes = sweep.load(store)
{statement}
kilobytes = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
print(json.dumps([time.process_time() - began, kilobytes * 1024 / 1e6]))
"""
# The numbers of bias_curve, as xarray's own reductions compute them on Dask.
ON_DASK = """
for cube in xr.open_datatree(store, engine="zarr", chunks={}).leaves:
    bias = cube["bias"].where(cube["status"] == 1)
    counts = {f"n_{code}": (cube["status"] == code).sum("repeat") for code in range(3)}
    moments = {"mean": bias.mean("repeat"), "std": bias.std("repeat"), "median": bias.median("repeat")}
    xr.Dataset(moments | counts).compute()
"""
CURVE = "sweep.bias_curve(cubes)"
REPORT = "sweep.write_report(cubes, out / 'report.html')"
EXPORT = "sweep.export(cubes, out / 'fits.parquet')"
ANALYSES = {"breakdown": "sweep.breakdown(cubes)", "tune": "sweep.tune(cubes)", "report": REPORT}


def measure(statement, store):
    """Seconds and peak MB."""
    command = [sys.executable, "-c", CHILD.format(statement=statement), store]
    return json.loads(subprocess.check_output(command))


def against_dask(work, store):
    (ours, our_memory), (theirs, their_memory) = measure(CURVE, store), measure(ON_DASK, store)
    return Ratio(
        work, "xarray on Dask", ours, theirs, 1.5, f"{our_memory:.0f} MB against {their_memory:.0f} MB"
    )


def rows():
    with tempfile.TemporaryDirectory() as folder:
        names = ("full", "small", "grown", "stopped")
        full, small, grown, stopped = (Path(folder, f"{name}.zarr") for name in names)
        filled_store(full, 3 * 10**6)
        yield against_dask("bias_curve, 3 million cells", full)
        for name, statement in ANALYSES.items():
            seconds, megabytes = measure(statement, full)
            yield Bound(f"{name}, 3 million cells", seconds, "s", None, note=f"{megabytes:.0f} MB")
        filled_store(small, N_SPARSE_FITS)
        sparse_store(grown)
        stopped_store(stopped)
        for name, statement in {"report": REPORT, "export to Parquet": EXPORT}.items():
            dense, _ = measure(statement, small)
            for how, store in {"by growth": grown, "by a stop": stopped}.items():
                seconds, megabytes = measure(statement, store)
                note = f"{megabytes:.0f} MB; {dense:.1f} s on a full store with as many results"
                yield Bound(f"{name}, 50 million cells 0.3% full {how}", seconds, "s", None, note=note)
