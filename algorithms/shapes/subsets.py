"""Starts for shapes that may cross, lie side by side or share a centre, so that points make poor starts.

Many candidates are fitted to a few points each, and sharpened by refits to their closest points. A start is a
set of candidates that between them pass close to the most points.
"""

from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from algorithms.core.compiled import compiled
from algorithms.core.distances import squared_distances
from algorithms.core.fit import Floats, Labels
from algorithms.fuzzy.prototypes import Refit

ROUNDS = 3
CAP = 16.0  # a point is missed beyond this multiple of a thin candidate's d


def choose_subsets(
    X: Floats, refit: Refit, minimal: int, effort: int, n_clusters: int, n_init: int, seed: int
) -> Labels:
    """(n_init, n_clusters, size): the rows of X to which each first prototype is fitted."""
    generator, n = np.random.default_rng(seed), len(X)
    size = min(max(n // (2 * n_clusters), minimal + 1), n)
    # A larger subset is less often from one cluster, so it takes more tries, as far as their cost allows.
    tries = int(max(effort * min(minimal, 250 / minimal**2), 2))
    members, distances = np.empty((0, size), np.int64), np.empty((0, n))
    taken = np.zeros((n_clusters, n), dtype=bool)
    for turn in range(ROUNDS):
        avoided = taken.repeat(tries, axis=0)
        subsets = _local_subsets(X, avoided, minimal + 1, generator)
        for _ in range(min(minimal + 3, 8)):
            order = np.where(avoided, np.inf, _distances(refit, subsets, n)).argpartition(size - 1)
            subsets = order[:, :size]
        members = np.vstack([members, subsets])
        distances = np.vstack([distances, _distances(refit, subsets, n)])
        caps = _caps(members, distances)
        cap = caps[turn % len(caps)]
        # The next round seeks a better candidate for each cluster among the points that the others miss.
        covered = distances[_cover(distances, n_clusters, cap)] < cap
        taken = covered.sum(axis=0) > covered
        taken[(~taken).sum(axis=1) < size] = False
    # Each start after the first sees a random half of the candidates, or all would be alike.
    count = len(members)
    pools = [generator.permutation(count)[: count // 2 if start else count] for start in range(n_init)]
    covers = [pool[_cover(distances[pool], n_clusters, cap)] for pool, cap in zip(pools, cycle(caps))]
    return members.take(covers, axis=0)


def _caps(members: Labels, distances: Floats) -> list[float]:
    """The d beyond which a point is missed: by the thinnest candidate, and by the thinnest elsewhere.

    A tight group of points is thinner than any real shape, so the starts take turns with the two.
    """
    thickness = np.take_along_axis(distances, members, axis=1).max(axis=1)
    thickness[thickness == 0] = thickness.max()
    thinnest = thickness.argmin()
    cap = CAP * thickness[thinnest]
    elsewhere = (distances[thinnest] < cap)[members].mean(axis=1) < 0.5
    return [cap, CAP * thickness[elsewhere].min()] if elsewhere.any() else [cap]


def indicators(members: Labels, n: int) -> Floats:
    """Weights of 1 for the points that each row of ``members`` lists."""
    weights = np.zeros((len(members), n))
    np.put_along_axis(weights, members, 1.0, axis=1)
    return weights


def _distances(refit: Refit, members: Labels, n: int) -> Floats:
    """An algebraic distance would flatter small and narrow shells."""
    return refit(indicators(members, n)).geometric()


def _local_subsets(
    X: Floats, avoided: NDArray[np.bool_], size: int, generator: np.random.Generator
) -> Labels:
    """For each row of ``avoided``, some of the other points, from a random neighbourhood of random size."""
    anchors = np.where(avoided, -1, generator.random(avoided.shape)).argmax(axis=1)
    neighbours = np.where(avoided, np.inf, squared_distances(X[anchors], X)).argsort()
    most = (~avoided).sum(axis=1, keepdims=True)
    reach = most * np.minimum(2 * size / most, 1) ** generator.random(most.shape)
    picks = (generator.random((len(avoided), size)) * reach).astype(np.int64)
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
