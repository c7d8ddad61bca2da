"""Where the least-squares factorisations start: partitions by distance, and a few by direction.

Beside a far group, every partition by distance is the same, and it leaves the other points' directions mixed.
Where many factorisations tie, it makes the better clusters. So one by direction must win by a margin.
"""

from typing import NamedTuple

import numpy as np

from algorithms.core.checks import Rng
from algorithms.core.distances import cluster_means
from algorithms.core.fit import Floats, Labels
from algorithms.core.seeding import Init, is_robust, starts
from algorithms.factorisation.clusters import inverse_lengths, unit_of
from algorithms.kernel_methods.input_space import nearest_partitions

MARGIN = 3e-3  # of the first partition's sum of squares


class Starts(NamedTuple):
    seeds: Floats  # (n_starts, n_clusters, n_features)
    partitions: Labels  # (n_starts, n)
    margins: Floats  # (n_starts,), by which each must win, for the points divided by their `unit_of`


def by_distance(X: Floats, seeds: Floats) -> Starts:
    return Starts(seeds, nearest_partitions(X, seeds), np.zeros(len(seeds)))


def linear_starts(X: Floats, n_clusters: int, init: Init, n_init: int, rng: Rng) -> Starts:
    """With the default ``init``, a third of the starts are k-means++ on the points scaled to length 1."""
    generator = np.random.default_rng(rng)
    count = n_init // 3 if is_robust(init) and n_clusters > 1 else 0
    plain = by_distance(X, starts(X, n_clusters, init, n_init - count, generator, bounded=False))
    if count == 0:
        return plain
    unit = unit_of(X)
    directions = X / unit
    offsets = directions - plain.seeds[0][plain.partitions[0]] / unit
    margin = MARGIN * float(np.vdot(offsets, offsets))
    directions *= inverse_lengths(directions)
    try:
        seeds = starts(directions[directions.any(axis=1)], n_clusters, "kmeans++", count, generator)
    except ValueError:  # there are fewer directions than clusters
        return plain
    partitions = nearest_partitions(directions, seeds)
    means = np.empty((count, *plain.seeds.shape[1:]))
    for partition, centers in zip(partitions, means, strict=True):
        cluster_means(X, partition, centers)
    return Starts(
        np.vstack([plain.seeds, means]),
        np.vstack([plain.partitions, partitions]),
        np.append(plain.margins, [margin] * count),
    )
