"""The normalised cut of a partition: Σ (the weight that leaves a cluster) / (its total degree)."""

import numpy as np
from scipy.sparse import csr_array

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, Labels

MOST_PASSES = 10


def normalised_cuts(graph: csr_array, labels: Labels, n_clusters: int, toll: float = 0.0) -> Floats:
    """Each cluster's term, with ``toll`` added to the weight that leaves it.

    A group that is cut off has a cut of 0 however small it is. The toll makes it cost more the smaller it is.
    """
    leaving, volumes = _totals(graph, labels, n_clusters)
    return (leaving + toll) / np.maximum(volumes, 1e-200)


def refined(graph: csr_array, labels: Labels, n_clusters: int) -> Labels:
    """The labels after moving single nodes to a neighbour's cluster for as long as that lowers the cut."""
    labels, edges = labels.copy(), (graph.indptr.astype(np.int64), graph.indices.astype(np.int64), graph.data)
    totals = *_totals(graph, labels, n_clusters), np.bincount(labels, minlength=n_clusters)
    for _ in range(MOST_PASSES):
        if _move_nodes(*edges, labels, *totals, np.zeros(n_clusters)) == 0:
            break
    return labels


def contracted(graph: csr_array, groups: Labels) -> csr_array:
    """The graph with one node for each group. Edges within a group become a loop, so all cuts stay."""
    size, sources = groups.max() + 1, groups.repeat(np.diff(graph.indptr))
    return csr_array((graph.data, (sources, groups[graph.indices])), shape=(size, size))


def merged(graph: csr_array, pieces: Labels, n_clusters: int) -> Labels:
    """Each node's cluster, after joining the two pieces with the densest link until ``n_clusters`` are left.

    Whole pieces then change cluster while that lowers the cut.
    """
    coarse = contracted(graph, pieces)
    links, hosts = coarse.toarray(), np.arange(coarse.shape[0])
    volumes = np.maximum(links.sum(axis=1), 1e-100)
    np.fill_diagonal(links, -np.inf)
    for _ in range(len(hosts) - n_clusters):
        host, guest = divmod((links / volumes / volumes[:, None]).argmax(), len(hosts))
        links[host] = links[:, host] = links[host] + links[guest]
        links[guest] = links[:, guest] = -np.inf
        volumes[host] += volumes[guest]
        hosts[hosts == guest] = host
    return refined(coarse, np.unique(hosts, return_inverse=True)[1], n_clusters)[pieces]


def _totals(graph: csr_array, labels: Labels, n_clusters: int) -> tuple[Floats, Floats]:
    """The weight that leaves each cluster, and its volume, which is its total degree."""
    sources = labels.repeat(np.diff(graph.indptr))
    leaving = np.bincount(sources, graph.data * (sources != labels[graph.indices]), n_clusters)
    return leaving.astype(np.float64), np.bincount(sources, graph.data, n_clusters).astype(np.float64)


@compiled
def _move_nodes(
    offsets: Labels,
    targets: Labels,
    weights: Floats,
    labels: Labels,
    leaving: Floats,
    volumes: Floats,
    sizes: Labels,
    links: Floats,
) -> int:
    """One pass, which counts its moves. ``links``, all 0, is scratch for a node's weights by cluster."""
    moved = 0
    for node in range(len(labels)):
        own, edges, is_on_border = labels[node], range(offsets[node], offsets[node + 1]), False
        for edge in edges:
            is_on_border |= labels[targets[edge]] != own
        if not is_on_border or sizes[own] == 1:
            continue
        degree = outward = 0.0  # the second leaves out the node's loop
        for edge in edges:
            degree += weights[edge]
            if targets[edge] != node:
                outward += weights[edge]
                links[labels[targets[edge]]] += weights[edge]
        # Joining cluster c adds outward − 2·links[c] to the weight that leaves c. Quitting takes that off.
        rest = leaving[own] - outward + 2 * links[own]
        best, lowest = own, leaving[own] / volumes[own] - rest / (volumes[own] - degree) - 1e-12
        for edge in edges:
            c = labels[targets[edge]]
            rise = (leaving[c] + outward - 2 * links[c]) / (volumes[c] + degree) - leaving[c] / volumes[c]
            if c != own and rise < lowest:
                best, lowest = c, rise
        if best != own:
            leaving[own], leaving[best] = rest, leaving[best] + outward - 2 * links[best]
            volumes[own], volumes[best] = volumes[own] - degree, volumes[best] + degree
            sizes[own], sizes[best] = sizes[own] - 1, sizes[best] + 1
            labels[node], moved = best, moved + 1
        for edge in edges:
            links[labels[targets[edge]]] = 0.0
    return moved
