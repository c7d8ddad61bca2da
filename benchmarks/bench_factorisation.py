"""Factorisations of non-negative clustered data, one thread, from the same partition.

scikit-learn runs to its default tolerance, and we take the fewest iterations that reach its objective. The
NumPy peers run until they reach our default fit's objective, or for 100 iterations, and then we are held to
theirs in the same way. Our times include turning the factors into centres. The note gives our objective
less the peer's, relative to the peer's.
"""

import warnings
from bisect import bisect_left
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

import algorithms
from algorithms.core.distances import nearest_centers
from algorithms.core.seeding import starts
from benchmarks.bench_centroid import compare, sample
from benchmarks.peers import factorisation as plain
from benchmarks.timing import print_table

PEER_ITERATIONS = 100


def race(work, ours, name, peer):
    """Time ``ours`` at the fewest iterations that reach the peer's objective."""
    goal, enough = peer(), 1

    def reaches(n_iter):
        return ours(max_iter=n_iter, tol=0).objective <= goal

    while enough < 1024 and not reaches(enough):
        enough *= 2
    candidates = range(enough // 2 + 1, enough + 1)
    n_iter = candidates[min(bisect_left(candidates, True, key=reaches), len(candidates) - 1)]
    return compare(work, partial(ours, max_iter=n_iter, tol=0), {name: peer}, 2)


def scikit_nmf(X, members, background, **options):
    basis = members.T @ X / members.sum(axis=0)[:, None]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = NMF(len(basis), init="custom", **options)
        model.fit(X, W=members + background, H=basis + background * basis.mean(axis=0))
    return model.reconstruction_err_**2 / (2 if options else 1)  # it reports √(2 × divergence)


def scikit_svd_kmeans(X, start):
    projection = PCA(len(start))
    projected = projection.fit_transform(X)
    return KMeans(len(start), init=projection.transform(start), tol=0).fit(projected).inertia_


def problem(n, n_features, n_clusters):
    X = np.abs(sample(n, n_features, n_clusters))
    start = starts(X, n_clusters, "robust", 1, 0)[0]
    members = np.eye(n_clusters)[nearest_centers(X, start)[0]]
    return X, start, members, f"{n:,} × {n_features}, {n_clusters} clusters"


def linear_rows(X, start, members, size):
    def ours(name):
        return partial(getattr(algorithms, name), X, len(start), init=start)

    yield race(f"nmf, {size}", ours("nmf"), "scikit-learn", partial(scikit_nmf, X, members, 0.0))
    peer = partial(scikit_nmf, X, members, 0.05, solver="mu", beta_loss="kullback-leibler")
    yield race(f"plsa, {size}", ours("plsa"), "scikit-learn", peer)
    peer = partial(plain.semi_nmf, X, members, ours("semi_nmf")().objective, PEER_ITERATIONS)
    yield race(f"semi_nmf, {size}", ours("semi_nmf"), "NumPy", peer)
    goal = ours("convex_nmf")(max_iter=100).objective
    peer = partial(plain.convex_nmf, lambda A: X @ (X.T @ A), np.vdot(X, X), members, goal, PEER_ITERATIONS)
    yield race(f"convex_nmf, {size}", ours("convex_nmf"), "NumPy", peer)
    peers = {"scikit-learn": partial(scikit_svd_kmeans, X, start)}
    yield compare(f"svd_kmeans, {size}", ours("svd_kmeans"), peers, 2)


def kernel_row(X, start, members, size):
    ours = partial(algorithms.convex_nmf, X, len(start), kernel=algorithms.kernels.gaussian(2.0), init=start)
    goal = ours().objective

    def peer():
        return plain.convex_nmf(rbf_kernel(X, gamma=1 / 8).dot, len(X), members, goal, PEER_ITERATIONS)

    return race(f"convex_nmf, Gaussian kernel, {size}", ours, "NumPy", peer)


def rows():
    yield from linear_rows(*problem(200, 4, 3))
    yield from linear_rows(*problem(20_000, 16, 10))
    yield from linear_rows(*problem(5000, 500, 10))
    yield kernel_row(*problem(200, 4, 3))
    yield kernel_row(*problem(2000, 4, 3))


if __name__ == "__main__":
    print_table(rows())
