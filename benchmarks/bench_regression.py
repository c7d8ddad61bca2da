"""LTS and MM regression beside R's robustbase and the Python libraries, at their defaults, on one thread.

There are 4 features, and 10% of the rows are outliers, half of them leverage points. The rows against R are
means over 20 samples, and the note compares what each search minimises: LTS's sum of squares, and MM's scale.
They need ``Rscript`` with robustbase.
"""

import shutil
from functools import partial

import numpy as np

from algorithms import lts_regression, mm_regression
from benchmarks.peers import regression as peers
from benchmarks.timing import Ratio, print_table, side_by_side

N_SAMPLES = 20
PYTHON_PEERS = {
    lts_regression: {"robpy": peers.robpy_lts},
    mm_regression: {"robpy": peers.robpy_mm, "statsmodels": peers.statsmodels_mm},
}


def sample(n, n_features, rng):
    rng = np.random.default_rng(rng)
    X = rng.normal(size=(n, n_features))
    y = 1 + X.sum(axis=1) + rng.normal(size=n)
    y[: n // 10] = rng.uniform(-30, 30, n // 10)
    X[: n // 20] *= 10
    return X, y


def rows_against_r(n, target):
    samples = [sample(n, 4, seed) for seed in range(N_SAMPLES)]
    results = peers.robustbase(samples).transpose(1, 2, 0)
    pairs = (lts_regression, "objective", "ltsReg"), (mm_regression, "scale", "lmrob")
    for (method, minimised, name), (seconds, values) in zip(pairs, results, strict=True):
        calls = [partial(method, X, y, rng=0) for X, y in samples]
        excess = np.array([getattr(call(), minimised) for call in calls]) / values - 1
        lower, higher = sum(excess < -1e-5), sum(excess > 1e-5)
        note = f"{minimised} {excess.mean():+.0e}; lower in {lower}, higher in {higher}"
        ours = np.mean(side_by_side(*calls, budget=0))
        yield Ratio(f"{method.__name__}, {n:,} points", f"R's {name}", ours, seconds.mean(), target, note)


def rows():
    for n, target in ((200, 20), (5000, 5)):
        if shutil.which("Rscript"):
            yield from rows_against_r(n, target)
        X, y = sample(n, 4, 0)
        for method, others in PYTHON_PEERS.items():
            calls = [partial(other, X, y) for other in others.values()]
            ours, *theirs = side_by_side(partial(method, X, y, rng=0), *calls, budget=0)
            yield Ratio(
                f"{method.__name__}, {n:,} points", list(others)[np.argmin(theirs)], ours, min(theirs), 2
            )


if __name__ == "__main__":
    print_table(rows())
