"""From a graph's eigenvectors to partitions with a low normalised cut.

k-means on the k leading eigenvectors is the usual rounding. But along a long, thin cluster a slow wave costs
less than a jump across the gap beside it, so those eigenvectors can miss a gap that is the better cut. Later
ones show it. So k-means on a few more eigenvectors also cuts the graph into pieces, which are then merged.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from algorithms.core.distances import cluster_means
from algorithms.core.fit import Fit, Labels
from algorithms.graph.cuts import contracted, merged, normalised_cuts, refined
from algorithms.graph.embedding import embed, is_thin, unit_rows

SPARE = 8  # further eigenvectors for each set of pieces
LONG, LARGE = 1000, 4000  # nodes. A thin graph has more slow waves as it grows, and gets a set more at each.
# Where clusters overlap, many partitions cut about as much, and chance decides which cuts least. The leading
# eigenvectors' is the steadiest, so another must cut less than this share of what theirs does.
CLEARLY_LESS = 0.8
GROUPS_PER_CLUSTER = 80  # a large, thin graph is solved on groups of nodes, if it has at least so many


def spectral_partition(
    graph: csr_array,
    components: Labels,
    copies: Labels,
    n_clusters: int,
    toll: float,
    kmeans: Callable[..., Fit],
    *,
    start: Labels | None,
    search: bool,
) -> tuple[Labels, Fit]:
    """Each node's cluster, and the k-means fit on the leading eigenvectors.

    The graph has at most ``n_clusters`` components, and each node stands for its ``copies`` rows. k-means
    starts from the partition ``start``, if there is one. ``search`` says whether to try more eigenvectors.
    """
    n, needs_cut = len(copies), components.max() + 1 < n_clusters
    groups, coarse, n_sets = np.arange(n), graph, 1
    if needs_cut and n >= LONG and is_thin(graph, components):
        n_sets = 2 if n < LARGE else 3
    if n_sets == 3:
        members, grouping = _neighbourhoods(graph)
        if len(members) >= GROUPS_PER_CLUSTER * n_clusters:
            groups, coarse, components = grouping, contracted(graph, grouping), components[members]
    spare = min(n_sets * SPARE, (len(components) - n_clusters) // SPARE) if search and needs_cut else 0
    rows = embed(coarse, components, n_clusters, spare)

    def finished(labels: Labels) -> Labels:
        labels = refined(coarse, labels, n_clusters)
        return labels if coarse is graph else refined(graph, labels[groups], n_clusters)

    leading, options = unit_rows(rows[:, :n_clusters]), {}
    if start is not None:
        options["init"] = np.zeros((n_clusters, n_clusters))
        cluster_means(leading[groups], start, options["init"])
    repeats = np.bincount(groups, copies).astype(np.int64) // np.bincount(groups)
    fit = kmeans(leading.repeat(repeats, axis=0), n_clusters, **options)
    usual = finished(np.asarray(fit.labels)[repeats.cumsum() - 1])

    def by_merging(count: int) -> Labels:
        pieces = np.asarray(kmeans(unit_rows(rows[:, :count]), count, n_init=1).labels)
        return finished(merged(coarse, refined(coarse, pieces, count), n_clusters))

    def cut(labels: Labels, toll: float = toll) -> float:
        return float(normalised_cuts(graph, labels, n_clusters, toll).sum())

    rivals = [by_merging(count) for count in range(n_clusters + spare, n_clusters, -SPARE)]
    if not rivals:
        return usual, fit
    limit = CLEARLY_LESS * cut(usual, 0)
    return min([usual, *(labels for labels in rivals if cut(labels, 0) < limit)], key=cut), fit


def _neighbourhoods(graph: csr_array) -> tuple[Labels, Labels]:
    """Small groups, which make a large graph quick to solve: a member of each, and each node's group.

    In a random order, each node follows the first of itself and the neighbours that chose it in return. Few
    edges across a gap are chosen by both ends.
    """
    ranks = np.random.default_rng(0).permutation(graph.shape[0])
    leaders, (sources, targets) = ranks.copy(), (graph > 0.5).nonzero()
    np.minimum.at(leaders, sources, ranks[targets])
    return np.unique(leaders, return_index=True, return_inverse=True)[1:]
