"""k-means and its robust relatives on Gaussian clusters, one thread, to convergence.

Both sides get the same start, except where a row counts the starts: there each seeds itself. The robust
methods' samples hold 20% uniform outliers. The note gives our objective less the peer's, relative to the
peer's.
"""

from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.covariance import fast_mcd

import algorithms
from algorithms.core.seeding import starts
from benchmarks.peers import centroid as plain
from benchmarks.timing import Ratio, print_table, side_by_side


def sample(n, n_features, n_clusters, *, spread=3.0, epsilon=0.0):
    rng = np.random.default_rng(0)
    means = spread * rng.normal(size=(n_clusters, n_features))
    X = means[rng.integers(n_clusters, size=n)] + rng.normal(size=(n, n_features))
    n_outliers = round(n * epsilon)
    X[:n_outliers] = rng.uniform(X.min(axis=0), X.max(axis=0), (n_outliers, n_features))
    return rng.permutation(X)


def compare(work, ours, peers, target):
    """``ours`` returns a fit, and each peer its objective. The row shows the fastest peer."""
    fit, objectives = ours(), {}
    calls = [lambda name=name: objectives.update({name: peers[name]()}) for name in peers]
    mine, *theirs = side_by_side(ours, *calls, budget=0.5)
    name = list(peers)[np.argmin(theirs)]
    objective = objectives[name]
    excess = (fit.objective - objective) / abs(objective)
    return Ratio(work, name, mine, min(theirs), target, f"{fit.n_iter} iterations; objective {excess:+.0e}")


def kmeans_row(work, X, n_clusters, start, target):
    def peer(algorithm):
        seeding = {"n_init": 10, "random_state": 0} if start is None else {"init": start}
        return KMeans(n_clusters, tol=0, algorithm=algorithm, **seeding).fit(X).inertia_

    ours = partial(algorithms.kmeans, X, n_clusters, init="robust" if start is None else start, rng=0)
    peers = {f"scikit-learn ({name})": partial(peer, name) for name in ("lloyd", "elkan")}
    return compare(f"k-means, {work}", ours, peers, target)


def robust_row(name, X, n_clusters):
    start = starts(X, n_clusters, "robust", 1, 0)[0]
    ours = partial(getattr(algorithms, name), X, n_clusters, init=start)
    work = f"{name}, {len(X):,} × {X.shape[1]}, {n_clusters} clusters"
    return compare(work, ours, {"NumPy": lambda: getattr(plain, name)(X, start)[1]}, 2)


def one_cluster_mcd_row(X):
    def peer():
        return np.linalg.slogdet(fast_mcd(X, random_state=0)[1])[1]

    ours = partial(algorithms.mcd_clustering, X, 1, rng=0)
    return compare(f"MCD, {len(X):,} × {X.shape[1]}, 10 starts", ours, {"scikit-learn": peer}, 2)


def rows():
    X = sample(214, 4, 3, spread=1.5, epsilon=0.3)
    yield kmeans_row("214 × 4, 3 clusters", X, 3, X[:3], 20)
    yield kmeans_row("214 × 4, 3 clusters, 10 starts", X, 3, None, 20)
    for kind, spread in (("overlapping", 1.0), ("separate", 3.0)):
        X = sample(200_000, 16, 10, spread=spread)
        yield kmeans_row(f"200,000 × 16, 10 {kind} clusters", X, 10, X[:10], 2)
    X = sample(20_000, 32, 256)
    ours = partial(algorithms.kmeans, X, 256, n_init=1, rng=0)
    peers = {"scikit-learn": lambda: KMeans(256, n_init=1, random_state=0).fit(X).inertia_}
    yield compare("k-means, 20,000 × 32, 256 clusters, 1 start", ours, peers, 2)
    for n, n_features, n_clusters in ((200, 4, 3), (50_000, 16, 10)):
        X = sample(n, n_features, n_clusters, epsilon=0.2)
        for name in ("spatial_medians", "trimmed_kmeans", "maximal_density"):
            yield robust_row(name, X, n_clusters)
    for n in (201, 50_001):  # with n + p odd, both sides fit the same number of points
        yield one_cluster_mcd_row(sample(n, 4, 1, epsilon=0.2))


if __name__ == "__main__":
    print_table(rows())
