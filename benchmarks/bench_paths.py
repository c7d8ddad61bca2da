"""Searches, measures, apply and the report at ten times their usual size, in wall time."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.processes import SWEEP, wall_seconds
from benchmarks.timing import Bound

SEARCH = """[grid]
dataset = "gaussians"
n_points = 1500
algorithm = ["kmeans", "trimmed_kmeans", "noise_clustering"]
contamination = ["uniform", "worst"]
epsilon = "search"
repeat = 2
"""
MEASURED = """[grid]
dataset = "gaussians"
n_points = 1500
algorithm = "kmeans"
epsilon = [0, 0.1]
repeat = 500
"""
METRIC = '[metric.spread]\nuse = "metric.py:spread"\n'


def write_table(path, n_rows, n_columns):
    rng = np.random.default_rng(0)
    centers = 5 * rng.normal(size=(4, n_columns))  # first, so that tables of any length share them
    X = centers[rng.integers(4, size=n_rows)] + rng.normal(size=(n_rows, n_columns))
    pd.DataFrame(X.round(4)).add_prefix("x").to_csv(path, index=False)


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def command(line):
            return wall_seconds(SWEEP, *line.split(), cwd=folder)

        def both(work, line, code):
            in_python = wall_seconds(sys.executable, "-c", f"import pandas, sweep; {code}", cwd=folder)
            return Bound(work, command(line), "s", None, note=f"from Python: {in_python:.1f} s")

        for n_rows, n_columns in ((50_000, 8), (5000, 64)):
            write_table(folder / f"t{n_columns}.csv", n_rows, n_columns)
            steps = ("init --data {}.csv", "run {}.toml", "apply runs/{}.zarr -o out.csv")
            seconds = sum(command(step.format(f"t{n_columns}")) for step in steps)
            (folder / "out.csv").unlink()
            yield Bound(f"`init`, `run` and `apply`, {n_rows:,} × {n_columns}", seconds, "s", 120)
        write_table(folder / "new.csv", 500_000, 8)
        labelling = "sweep.model('runs/t8.zarr').apply(pandas.read_csv('new.csv'))"
        yield both("`apply` to 500,000 new rows", "apply runs/t8.zarr new.csv -o out.csv", labelling)
        reporting = "sweep.write_report(sweep.load('runs/t8.zarr'), 'a.html')"
        yield both("the report on that table", "report runs/t8.zarr", reporting)
        (folder / "search.toml").write_text(SEARCH)
        yield both(
            "12 breakdown searches, 1,500 points", "run search.toml", "sweep.run('search.toml', 's.zarr')"
        )
        (folder / "metric.py").write_text("def spread(sample, fit):\n    return fit.centers.std()\n")
        (folder / "m.toml").write_text(MEASURED)
        yield both("1,000 fits of 1,500 points, measured", "run m.toml", "sweep.run('m.toml', 'm.zarr')")
        (folder / "m.toml").write_text(MEASURED + METRIC)
        yield both("a metric added to those", "run m.toml", "sweep.run('m.toml', 'm.zarr')")
