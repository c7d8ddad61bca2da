"""Starts for thin shapes, which may cross or share a centre, so that points make poor starts.

Many candidates are fitted to a few points each, and sharpened by refits to their closest points. A start is a
set of candidates that between them pass close to the most points.
"""

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import squared_distances
from algorithms.core.fit import Floats, Labels
from algorithms.fuzzy.prototypes import Refit

CAP = 16.0  # a point is missed beyond this multiple of the thinnest candidate's d


def choose_subsets(X: Floats, refit: Refit, minimal: int, n_clusters: int, n_init: int, seed: int) -> Labels:
    """(n_init, n_clusters, size): the rows of X to which each first prototype is fitted."""
    generator = np.random.default_rng(seed)
    size = min(max(len(X) // (2 * n_clusters), minimal + 1), len(X))
    # A larger subset is less often from one cluster, so it takes more tries, as far as their cost allows.
    count = n_clusters * max(min(40 * minimal, 10_000 // minimal**2), 4)

    def distances_of(members: Labels) -> Floats:
        # An algebraic distance would flatter small and narrow shells.
        return refit(indicators(members, len(X))).geometric()

    distances = distances_of(_local_subsets(X, count, minimal + 1, generator))
    for _ in range(min(minimal + 3, 8)):
        members = np.argpartition(distances, size - 1, axis=1)[:, :size]
        distances = distances_of(members)
    thickness = np.partition(distances, size - 1, axis=1)[:, size - 1]
    cap = CAP * thickness.min(where=thickness > 0, initial=thickness.max())
    # Each start after the first sees a random half of the candidates, or all would be alike.
    pools = [generator.permutation(count)[: count // 2 if start else count] for start in range(n_init)]
    return members.take([pool[_cover(distances[pool], n_clusters, cap)] for pool in pools], axis=0)


def indicators(members: Labels, n: int) -> Floats:
    """Weights of 1 for the points that each row of ``members`` lists."""
    weights = np.zeros((len(members), n))
    np.put_along_axis(weights, members, 1.0, axis=1)
    return weights


def _local_subsets(X: Floats, count: int, size: int, generator: np.random.Generator) -> Labels:
    """Points drawn from the neighbours of a random point, in neighbourhoods of every size."""
    anchors = generator.integers(len(X), size=count)
    neighbours = np.argsort(squared_distances(X[anchors], X), axis=1)
    reach = np.geomspace(min(2 * size, len(X)), len(X), count)
    picks = (generator.random((count, size)) * reach[:, None]).astype(np.int64)
    return np.take_along_axis(neighbours, picks, axis=1)


@compiled
def _cover(distances: Floats, n_clusters: int, cap: float) -> Labels:
    """Rows with a low Σ min(cap, least d): chosen greedily, then each once more in view of the others."""
    count, n = distances.shape
    chosen, nearest = np.zeros(n_clusters, np.int64), np.empty(n)
    for turn in range(2 * n_clusters):
        slot, lowest = turn % n_clusters, np.inf
        nearest[:] = cap
        for other in range(min(turn, n_clusters)):
            if other != slot:
                for j in range(n):
                    nearest[j] = min(nearest[j], distances[chosen[other], j])
        for candidate in range(count):
            cost = 0.0
            for j in range(n):
                cost += min(nearest[j], distances[candidate, j])
            if cost < lowest:
                chosen[slot], lowest = candidate, cost
    return chosen
