"""TCLUST, mixtures of t, RIMLE and the MCD beside R's packages and the Python libraries, on one thread.

There are 3 clusters in 4 features, and 10% of the points are uniform outliers. Times are means over several
samples, and the note counts those on which our objective is lower or higher by over 0.01%. Both sides search
as they do by default. studenttmixture takes one start, so it is also set beside our ``n_init = 1``. It lets
df fall below 2, where we stop. The rows against R need ``Rscript`` with tclust, teigen or otrimle.
"""

import shutil
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from robpy.covariance import FastMCD
from studenttmixture import EMStudentMixture

from algorithms import mcd_clustering, rimle, t_mixture, tclust
from benchmarks.timing import Ratio, print_table, side_by_side
from sweep.experiment.data.mixtures import gaussians

# Each as peers/gaussian.R calls it. teigen has no bound on the eigenvalues.
OURS_BESIDE_R = {
    "tclust": partial(tclust, trim=0.1),
    "teigen": partial(t_mixture, ratio=1e4),
    "otrimle": partial(rimle, log_delta=-12),
}


def sample(n, seed):
    X = gaussians(n_points=n - n // 10, rng=seed).X
    low, high = X.min(axis=0), X.max(axis=0)
    return np.vstack([X, np.random.default_rng(seed).uniform(1.5 * low, 1.5 * high, (n // 10, 4))])


def run_in_r(package, samples):
    """(n_samples, 2): the CPU seconds and the objective. It is empty if R or the package is missing."""
    if not shutil.which("Rscript"):
        return np.empty((0, 2))
    table = np.vstack([np.column_stack([np.full(len(X), i), X]) for i, X in enumerate(samples)])
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder, "samples.csv"), table, delimiter=",")
        script = Path(__file__).parent / "peers" / "gaussian.R"
        printed = subprocess.check_output(["Rscript", script, package, path], text=True)
    return np.array(printed.split(), float).reshape(-1, 2)


def run_in_python(peer, samples):
    with warnings.catch_warnings(action="ignore"):
        seconds = side_by_side(*(partial(peer, X) for X in samples), budget=0)
        return np.column_stack([seconds, [peer(X) for X in samples]])


def student_mixture(X, **options):
    model = EMStudentMixture(3, **options)
    model.fit(X)
    return -len(X) * model.score(X)


def raw_mcd(X):
    """robpy's ``fit`` needs an older scikit-learn, so this calls what ``fit`` does after its checks."""
    model = FastMCD(correct_covariance=False, reweighting=False, random_seed=0)
    covariance, h = model.calculate_covariance(X), (len(X) + X.shape[1] + 1) // 2
    return np.linalg.slogdet(covariance * (h - 1) / h)[1]  # it divides by h − 1


def compare(work, ours, peer, results, samples, target):
    calls = [partial(ours, X, rng=0) for X in samples]
    seconds, objectives = results.T
    excess = (np.array([call().objective for call in calls]) - objectives) / np.abs(objectives)
    note = f"lower in {sum(excess < -1e-4)} of {len(samples)}, higher in {sum(excess > 1e-4)}"
    mine = np.mean(side_by_side(*calls, budget=0))
    return Ratio(f"{work}, {len(samples[0]):,} points", peer, mine, seconds.mean(), target, note)


def rows():
    missing = set()
    for n, n_samples, target in ((200, 10, 20), (5000, 3, 5)):
        samples = [sample(n, seed) for seed in range(n_samples)]
        for package, ours in OURS_BESIDE_R.items():
            if len(results := run_in_r(package, samples)):
                call = partial(ours, n_clusters=3)
                yield compare(ours.func.__name__, call, f"R's {package}", results, samples, target)
            else:
                missing.add(package)
        for df in (4, "auto"):
            results = run_in_python(partial(student_mixture, fixed_df=df == 4), samples)
            for n_init in (10, 1):
                ours = partial(t_mixture, n_clusters=3, df=df, ratio=1e4, n_init=n_init)
                work = f"t_mixture, df = {df}, n_init = {n_init}"
                yield compare(work, ours, "studenttmixture", results, samples, 2)
        ours, few = partial(mcd_clustering, n_clusters=1), samples[:2]
        yield compare("MCD", ours, "robpy", run_in_python(raw_mcd, few), few, 2)
    if missing:
        print(f"Not found, so not compared: R's {', '.join(sorted(missing))}.", file=sys.stderr)


if __name__ == "__main__":
    print_table(rows())
