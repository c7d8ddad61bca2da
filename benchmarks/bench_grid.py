"""Default calls of every method that has a Python peer, over a grid of sizes, on data drawn afresh each run.

A row shows a method's worst cell against the fastest peer there: in CPU time on one thread, and in wall
time on all cores. Peers keep their default tolerances and get as many starts as we take, 10. One that
cannot restart by itself is run once and its time multiplied by 10. Each method's cells go as far as its
peers finish in a few seconds. ``python -m benchmarks.bench_grid kmeans nmf`` prints every cell of the
methods named.
"""

import os
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from unittest import mock

import fcmeans
import numpy as np
import skfuzzy
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.covariance import fast_mcd
from sklearn.decomposition import NMF, PCA
from sklearn.mixture import GaussianMixture
from statsmodels.robust.robust_linear_model import RLM
from studenttmixture import EMStudentMixture
from threadpoolctl import threadpool_limits
from tslearn.clustering import KernelKMeans

import algorithms
from algorithms.fuzzifiers import as_fuzzifier
from benchmarks.bench_regression import PYTHON_PEERS
from benchmarks.bench_regression import sample as line
from benchmarks.timing import Ratio, print_table

N_STARTS = 10
SPREADS = (1.0, 3.0)  # of the clusters' means, in the clusters' standard deviations; cells take turns


def clusters(n, n_features, n_clusters, spread, rng):
    means = spread * rng.normal(size=(n_clusters, n_features))
    return means[np.arange(n) % n_clusters] + rng.normal(size=(n, n_features)), n_clusters


def non_negative(*arguments):
    X, n_clusters = clusters(*arguments)
    return np.abs(X), n_clusters


def regression(n, n_features, n_clusters, spread, rng):
    return line(n, n_features, rng)


@dataclass(frozen=True)
class Family:
    peers: dict[str, Callable]
    cells: list[tuple[int, int, int]]  # points, features, clusters
    draw: Callable = clusters
    peer_runs: int = 1  # what a peer's time is multiplied by
    options: dict = field(default_factory=lambda: {"rng": 0})


def scikit_kmeans(X, k, algorithm="lloyd"):
    KMeans(k, n_init=N_STARTS, algorithm=algorithm).fit(X)


def our_exponent(X):
    return float(as_fuzzifier("auto", X.shape[1]).parameters.item())


def scikit_spectral(X, k, solver):
    SpectralClustering(k, affinity="nearest_neighbors", eigen_solver=solver, n_init=N_STARTS).fit(X)


def student_mixture(X, k):
    EMStudentMixture(k, fixed_df=False, random_state=0).fit(X)


REGRESSION_CELLS = [(200, 2, 0), (1000, 20, 0), (5000, 4, 0)]
FAMILIES = {
    "kmeans": Family(
        {"scikit-learn": scikit_kmeans, "scikit-learn (elkan)": partial(scikit_kmeans, algorithm="elkan")},
        [
            *[(200, 2, 3), (200, 3000, 3), (1000, 16, 256), (600, 3000, 30), (9000, 600, 10)],
            *[(15_000, 48, 200), (20_000, 2, 256), (1_000_000, 2, 3), (20_000, 100, 3), (1_000_000, 16, 10)],
        ],
    ),
    "svd_kmeans": Family(
        {"scikit-learn": lambda X, k: scikit_kmeans(PCA(min(k, X.shape[1])).fit_transform(X), k)},
        [(200, 2, 3), (200, 3000, 3), (3000, 300, 100), (9000, 600, 10), (1_000_000, 8, 3), (2000, 300, 256)],
    ),
    "fuzzy_cmeans": Family(
        {
            "scikit-fuzzy": lambda X, k: skfuzzy.cmeans(X.T, k, our_exponent(X), error=0.005, maxiter=1000),
            "fuzzy-c-means": lambda X, k: fcmeans.FCM(n_clusters=k, m=our_exponent(X)).fit(X),
        },
        [
            *[(200, 2, 3), (200, 3000, 3), (1000, 8, 100), (2000, 200, 10), (5000, 16, 10)],
            *[(200_000, 2, 3), (1000, 16, 256)],
        ],
        peer_runs=N_STARTS,
    ),
    "nmf": Family(
        {"scikit-learn": lambda X, k: NMF(k, init="random").fit(X)},
        [(200, 4, 3), (200, 3000, 3), (1000, 100, 50), (5000, 500, 10), (100_000, 8, 3), (1_000_000, 4, 2)],
        non_negative,
        N_STARTS,
    ),
    "plsa": Family(
        {
            "scikit-learn": lambda X, k: NMF(k, init="random", solver="mu", beta_loss="kullback-leibler").fit(
                X
            )
        },
        [(200, 4, 3), (200, 3000, 3), (1000, 100, 50), (2000, 200, 10), (50_000, 8, 3)],
        non_negative,
        N_STARTS,
    ),
    "spectral_clustering": Family(
        {f"scikit-learn ({name})": partial(scikit_spectral, solver=name) for name in ("arpack", "lobpcg")},
        [
            *[(200, 2, 3), (200, 3000, 3), (2000, 16, 100), (3000, 300, 10), (20_000, 2, 3)],
            *[(1500, 16, 256), (2000, 2, 3)],
        ],
    ),
    # tslearn keeps its own width: at ours, its starts end on an empty cluster and it returns no fit.
    "kernel_kmeans": Family(
        {"tslearn": lambda X, k: KernelKMeans(k, kernel="rbf", n_init=N_STARTS).fit(X)},
        [
            *[(200, 2, 3), (200, 3000, 3), (1000, 16, 30), (2000, 300, 10), (1000, 2, 3)],
            *[(2000, 3000, 3), (2000, 16, 100), (3000, 16, 256)],
        ],
    ),
    "t_mixture": Family(
        {"studenttmixture": student_mixture},
        [(200, 2, 3), (2000, 50, 3), (2000, 4, 30), (50_000, 4, 3)],
        peer_runs=N_STARTS,
    ),
    "rimle": Family(  # without noise, it is a Gaussian mixture
        {"scikit-learn": lambda X, k: GaussianMixture(k, n_init=N_STARTS).fit(X)},
        [
            *[(200, 2, 3), (200, 200, 3), (2000, 50, 3), (2000, 4, 30), (3000, 200, 5), (5000, 2, 100)],
            *[(50_000, 4, 3), (1_000_000, 2, 3)],
        ],
        options={"max_noise": 0, "rng": 0},
    ),
    "mcd_clustering": Family(
        {"scikit-learn": lambda X, k: fast_mcd(X)}, [(200, 2, 1), (1000, 50, 1), (50_000, 4, 1)]
    ),
    "m_regression": Family(
        {"statsmodels": lambda X, y: RLM(y, np.column_stack([np.ones(len(y)), X])).fit()},
        [(200, 2, 0), (2000, 300, 0), (20_000, 50, 0), (1_000_000, 2, 0)],
        regression,
        options={},
    ),
    **{
        method.__name__: Family(peers, REGRESSION_CELLS, regression) for method, peers in PYTHON_PEERS.items()
    },
}


def seconds(call, clock):
    """The least of as many runs as fit in a fifth of a second."""
    times = []
    while sum(times) < 0.2:
        began = clock()
        call()
        times.append(clock() - began)
    return min(times)


def cell_rows(name, n_threads, seed):
    family, method = FAMILIES[name], getattr(algorithms, name)
    clock = time.process_time if n_threads == 1 else time.perf_counter
    for index, (n, n_features, n_clusters) in enumerate(family.cells):
        data = family.draw(
            n, n_features, n_clusters, SPREADS[index % 2], np.random.default_rng([seed, index])
        )
        ours = partial(method, *data, **family.options)
        with threadpool_limits(n_threads), mock.patch.dict(os.environ, OMP_NUM_THREADS=str(n_threads)):
            with warnings.catch_warnings(action="ignore"):
                theirs = {peer: seconds(partial(call, *data), clock) for peer, call in family.peers.items()}
            fastest = min(theirs, key=theirs.get)
            mine, peers = seconds(ours, clock), family.peer_runs * theirs[fastest]
            if peers < 3 * mine:  # the first call may have compiled or loaded code
                mine = min(mine, seconds(ours, clock))
        size = f"{n:,} × {n_features:,}, {n_clusters} clusters" if n_clusters > 1 else f"{n:,} × {n_features}"
        cores = "one thread" if n_threads == 1 else f"{n_threads} cores"
        yield Ratio(f"{name}, {cores}: {size}", fastest, mine, peers, 2)


def rows(names=()):
    seed = np.random.SeedSequence().entropy
    for name in names or FAMILIES:
        for n_threads in sorted({1, os.cpu_count()}):
            cells = list(cell_rows(name, n_threads, seed))
            if names:
                yield from cells
                continue
            ratios = [cell.theirs / cell.ours for cell in cells]
            note = f"the worst of {len(cells)} cells; the median is {np.median(ratios):.1f}×"
            yield replace(cells[np.argmin(ratios)], note=note)


if __name__ == "__main__":
    print_table(rows(sys.argv[1:]))
