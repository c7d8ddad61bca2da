"""Kernel methods against NumPy with BLAS, in CPU time on one thread.

The data are three Gaussian clusters in four dimensions, min-max scaled, with 30% uniform outliers, and σ =
¼ unless stated. Both sides compute the Gram matrix, ten starts and the pre-images. The peer is handed our
starts, and our time includes drawing them. SymNMF's peer is timed to its own end (1,000 iterations, or a
change in H of 1e-5), and we are timed at our defaults. Each note gives our objective over the peer's, less
1.

`rank` rows use 10% outliers. Their error is the largest shift of a centre from the exact fit's, in data
that span 0 to 1.
"""

import time
import tracemalloc

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import rbf_kernel

import algorithms
from algorithms.core.seeding import starts
from algorithms.kernel_methods.ellipsoid import LIFT
from algorithms.kernel_methods.gram import feature_radius
from algorithms.kernels import gaussian
from benchmarks.peers import kernel_numpy as peer
from benchmarks.timing import Bound, Ratio, print_table, side_by_side
from sweep.experiment.data.contamination import uniform
from sweep.experiment.data.mixtures import gaussians
from sweep.experiment.data.sample import contaminate, prepare

K, SIGMA = 3, 0.25
LOW_RANK = ("kernel_kmeans", "symnmf", "kernel_fuzzy_cmeans")


def sample(n, epsilon=0.3, n_features=4):
    clean = prepare(gaussians(n_points=round(n * (1 - epsilon)), n_features=n_features, rng=0), "minmax")
    return contaminate(clean, epsilon, lambda X, count: uniform(X, count, rng=1)).X


def gram_row(n, n_features):
    X = sample(n, n_features=n_features)
    times = side_by_side(lambda: gaussian(1.0)(X), lambda: rbf_kernel(X, gamma=0.5), budget=0.3)
    return Ratio(f"Gaussian Gram matrix, {n:,} × {n_features}", "scikit-learn", *times, 2)


def fit_row(work, name, solve, n, sigma, target, **options):
    """``solve(gram, partitions)`` is the peer's best (objective, weights)."""
    X, objectives = sample(n), {}
    seeds = starts(X, K, "robust", 10, 0)

    def ours():
        objectives["ours"] = getattr(algorithms, name)(
            X, K, kernel=gaussian(sigma), rng=0, **options
        ).objective

    def theirs():
        objectives["theirs"], weights = solve(peer.gaussian_gram(X, sigma), peer.nearest_labels(X, seeds))
        peer.preimages(X, weights, sigma)

    times = side_by_side(ours, theirs, budget=0.3)
    return Ratio(work, "NumPy", *times, target, f"{objectives['ours'] / objectives['theirs'] - 1:+.0e}")


def hard(gram, partitions):
    return peer.best(peer.kernel_kmeans(gram, labels, K) for labels in partitions)


def multiplicative(gram, partitions):
    return peer.best(peer.symnmf(gram, labels, K) for labels in partitions)


def fuzzy(gram, partitions):
    """Like ours, it ranks the starts at a loose tolerance and settles only the best."""
    _, weights = peer.best(peer.kernel_fuzzy_cmeans(gram, np.eye(K)[labels], 1e-4) for labels in partitions)
    return peer.kernel_fuzzy_cmeans(gram, weights, 1e-8)


def trimming_row(n):
    X, kernel, objectives = sample(n), gaussian(SIGMA), {}
    unit = feature_radius(X, kernel, K) ** 2

    def ours():
        objectives["ours"] = algorithms.ellipsoidal_trimming(X, K, kernel=kernel, rng=0).objective

    def theirs():
        kept = peer.peel(peer.gaussian_gram(X, SIGMA) + LIFT * unit, int(0.75 * n), 0.25**2 * unit)
        objectives["theirs"] = KMeans(K, n_init=10, tol=0, random_state=0).fit(X[kept]).inertia_

    times = side_by_side(ours, theirs, budget=0.3)
    note = f"{objectives['ours'] / objectives['theirs'] - 1:+.0e}"
    return Ratio(f"ellipsoidal trimming, {n:,} points", "NumPy, then scikit-learn", *times, 2, note)


def rank_rows(name):
    method, X = getattr(algorithms, name), sample(5000, 0.1)
    exact = method(X, K, kernel=gaussian(SIGMA), rng=0)
    for rank in (20, 100):
        fit = method(X, K, kernel=gaussian(SIGMA), rank=rank, rng=0)
        shift = np.linalg.norm(fit.centers[:, None] - exact.centers, axis=2)
        same = np.mean(shift.argmin(axis=1)[fit.labels] == exact.labels)
        work = f"{name}, 5,000 points, error at rank {rank}"
        yield Bound(work, shift.min(axis=1).max(), "", None, note=f"{same:.1%} of labels agree")
    X = sample(100_000, 0.1)
    tracemalloc.start()
    began = time.process_time()
    method(X, K, kernel=gaussian(SIGMA), rank=100, rng=0)
    seconds, peak = time.process_time() - began, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield Bound(
        f"{name}, 100,000 points, rank 100: peak allocated", peak / 1e9, "GB", 2, note=f"{seconds:.1f} s"
    )


def rows():
    for n, n_features in ((2000, 4), (10_000, 4), (2000, 64)):
        yield gram_row(n, n_features)
    for n in (214, 2000):
        yield fit_row(f"kernel k-means, {n:,} points", "kernel_kmeans", hard, n, SIGMA, 10)
    for power in range(-3, 6):
        yield fit_row(f"SymNMF, 214 points, σ = 2^{power}", "symnmf", multiplicative, 214, 2.0**power, 20)
    for n in (214, 2000):
        yield fit_row(
            f"kernel fuzzy c-means, {n:,} points",
            "kernel_fuzzy_cmeans",
            fuzzy,
            n,
            SIGMA,
            2,
            fuzzifier="power",
        )
        yield trimming_row(n)
    for name in LOW_RANK:
        yield from rank_rows(name)


if __name__ == "__main__":
    print_table(rows())
