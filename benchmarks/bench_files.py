"""Loading a CSV file of 100,000 rows and 50 columns, beside ``pandas.read_csv``.

We find the layout, check every column and return an array. pandas is told the separator, decimal mark and
encoding, and returns its frame. The aim is at most twice its time, a ratio of 0.5. Times are CPU seconds,
with the file in the page cache.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import Ratio, side_by_side
from sweep.experiment.data.files import read_dataset

N_ROWS, N_COLUMNS = 100_000, 50
GERMAN = {"sep": ";", "decimal": ",", "encoding": "cp1252"}


def rows() -> Iterator[Ratio]:
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.standard_normal((N_ROWS, N_COLUMNS - 1))).add_prefix("x")
    cases = [
        ("17 digits", numbers, ["a", "b", "c"], {}),
        ("3 decimals", numbers.round(3), ["a", "b", "c"], {}),
        ("3 decimals, German Windows", numbers.round(3), ["groß", "mittel", "klein"], GERMAN),
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        for name, frame, classes, dialect in cases:
            frame.assign(label=rng.choice(classes, N_ROWS)).to_csv(path, index=False, **dialect)
            read = partial(read_dataset, path, label="label")
            np.testing.assert_array_equal(read().X, frame.to_numpy())
            ours, theirs = side_by_side(read, partial(pd.read_csv, path, **dialect))
            yield Ratio(f"CSV file, 100,000 × 50, {name}", "pandas.read_csv", ours, theirs, 0.5)
