"""Spectral clustering beside scikit-learn's, as whole default calls on one thread.

Both sides join each point to 10 others, and run k-means from 10 starts. The note gives each side's normalised
cut on that graph, where lower is better.
"""

import warnings

import numpy as np
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_moons

import algorithms
from algorithms.graph.cuts import normalised_cuts
from algorithms.graph.spectral import Places
from benchmarks.bench_centroid import sample
from benchmarks.timing import Ratio, print_table, side_by_side


def row(X, n_clusters, kind="clusters"):
    labels = {}

    def ours():
        labels["ours"] = algorithms.spectral_clustering(X, n_clusters, rng=0).labels

    def theirs():  # it counts a point among its own neighbours
        model = SpectralClustering(n_clusters, affinity="nearest_neighbors", n_neighbors=11, random_state=0)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            labels["theirs"] = model.fit_predict(X)

    times = side_by_side(ours, theirs, budget=0.3)
    graph = Places(X, np.ones(len(X), int), 10, 10).graph()
    mine, other = (normalised_cuts(graph, labels[side], n_clusters).sum() for side in ("ours", "theirs"))
    work = f"spectral_clustering, {len(X):,} × {X.shape[1]}, {n_clusters} {kind}"
    return Ratio(work, "scikit-learn", *times, 2, f"cut {mine:.3g} against {other:.3g}")


def rows():
    for n, n_features, n_clusters, spread in (
        (200, 4, 3, 1.5),
        (5000, 2, 3, 3),
        (5000, 4, 3, 1.5),
        (5000, 16, 10, 1),
        (3000, 8, 100, 3),
        (3000, 300, 10, 0.4),
    ):
        yield row(sample(n, n_features, n_clusters, spread=spread), n_clusters)
    yield row(make_moons(100_000, noise=0.05, random_state=0)[0], 2, "moons")
    yield row(sample(100_000, 2, 3), 3)


if __name__ == "__main__":
    print_table(rows())
