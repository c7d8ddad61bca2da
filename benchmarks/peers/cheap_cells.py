"""A trivial function over a grid, measured and stored without our engine.

python -m benchmarks.peers.cheap_cells xyzpy|tasks N_REPEATS FOLDER
"""

import sys
import time
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from sweep.experiment.data.contamination import uniform
from sweep.experiment.data.datasets import iris
from sweep.experiment.data.sample import count_outliers, prepare

EPSILONS = [round(0.05 * step, 2) for step in range(10)]
SHIFTS = [round(0.0101 * step + 0.00037, 5) for step in range(100)]  # no flower is midway between centres
NAMES = ["bias", "ari", "seconds", "n_outliers", "jaccard", "centers", "true_centers"]
DIMS = {"jaccard": ["cluster"], "centers": ["cluster", "feature"], "true_centers": ["cluster", "feature"]}


def trivial(X, n_clusters, *, shift):
    return X[: 50 * n_clusters : 50] + shift


@cache
def clean():
    return prepare(iris())


@lru_cache(64)
def sample(epsilon, repeat):
    X = clean().X
    return np.vstack([X, uniform(X, count_outliers(len(X), epsilon), rng=np.random.default_rng(repeat))])


def cell(epsilon, repeat, shift):
    X, truth = sample(epsilon, repeat), clean()
    began = time.perf_counter()
    centers = trivial(X.copy(), 3, shift=shift)
    seconds = time.perf_counter() - began
    costs = cdist(truth.centers, centers, "sqeuclidean")
    rows, columns = linear_sum_assignment(costs)
    labels = cdist(truth.X, centers, "sqeuclidean").argmin(axis=1)
    table = np.bincount(truth.labels * 3 + labels, minlength=9).reshape(3, 3)
    classes, clusters, n = table.sum(axis=1), table.sum(axis=0), len(labels)
    both, same_class, same_cluster = np.vdot(table, table) - n, classes @ classes - n, clusters @ clusters - n
    chance = same_class * same_cluster / (n * (n - 1))
    ari = (both - chance) / ((same_class + same_cluster) / 2 - chance)
    jaccard = (table / (classes[:, None] + clusters - table)).max(axis=1)
    return (
        costs[rows, columns].sum() ** 0.5,
        ari,
        seconds,
        len(X) - n,
        jaccard,
        centers[columns],
        truth.centers,
    )


def with_xyzpy(client, combos, folder):
    import xyzpy

    crop = xyzpy.Runner(cell, NAMES, var_dims=DIMS).Crop("cells", parent_dir=folder, batchsize=2000)
    crop.sow_combos(combos, verbosity=0)
    client.gather(client.map(xyzpy.grow, range(1, crop.num_batches + 1), crop=crop, verbosity=0))
    return crop.reap()


def with_one_task_each(client, combos, folder):
    import xarray as xr

    rows, shape = [], [len(values) for values in combos.values()]
    grid = [axis.ravel().tolist() for axis in np.meshgrid(*combos.values(), indexing="ij")]
    for start in range(0, len(grid[0]), 5000):  # the scheduler slows down with more at once
        rows += client.gather(client.map(cell, *(axis[start : start + 5000] for axis in grid), pure=False))
    columns = {name: np.array(column) for name, column in zip(NAMES, zip(*rows, strict=True), strict=True)}
    arrays = {k: ([*combos, *DIMS.get(k, ())], v.reshape(*shape, *v.shape[1:])) for k, v in columns.items()}
    return xr.Dataset(arrays, coords=combos)


def main(how, n_repeats, folder):
    from distributed import Client, LocalCluster

    combos = {"epsilon": EPSILONS, "repeat": list(range(int(n_repeats))), "shift": SHIFTS}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        cells = {"xyzpy": with_xyzpy, "tasks": with_one_task_each}[how](client, combos, folder)
    cells.to_zarr(Path(folder, f"{how}.zarr"))


if __name__ == "__main__":
    from benchmarks.peers import cheap_cells  # so that workers import the functions, and keep their caches

    cheap_cells.main(*sys.argv[1:])
