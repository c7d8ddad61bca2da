"""Spectral clustering on a sparse neighbour graph (Shi and Malik, 2000; Ng, Jordan and Weiss, 2002).

The graph's nodes are the distinct rows, called places, so that equal rows share a label. A place's other
copies are a loop on it, which makes its degree follow its number of rows.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from algorithms.centroid.lloyd import kmeans
from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.distances import cluster_means
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.seeding import Init, is_robust, require_distinct, starts
from algorithms.core.sharing import shared
from algorithms.graph.cuts import normalised_cuts, refined
from algorithms.graph.neighbours import nearest_neighbours
from algorithms.graph.rounding import spectral_partition
from algorithms.kernel_methods.input_space import distinct_rows, nearest_partition

SMALL = 1 / 3  # of the mean cluster's rows: a cluster below this may be a group of outliers
ROUNDS = 3  # partitions tried, each without the small clusters of the one before


@dataclass(frozen=True, eq=False)
class Places:
    """The distinct rows, (n_places, n_features), and how they are joined."""

    points: Floats
    copies: Labels
    n_neighbors: int
    reach: int  # the rows that an edge may pass at its full weight

    def edge_weights(self, neighbours: Labels) -> Floats:
        """1, but fading once the nearer neighbours' copies pass ``reach``, as only tied or few rows do."""
        copies = self.copies[neighbours]
        return np.asarray(np.minimum(self.reach / (copies.cumsum(axis=1) - copies + 1), 1.0) ** 2)

    def graph(self) -> csr_array:
        """The symmetric weights. An edge that only one of its ends chose counts half."""
        n, count = len(self.points), min(self.n_neighbors + 1, len(self.points))
        neighbours = nearest_neighbours(self.points, self.points, count)[0]  # the first is the place itself
        weights = np.column_stack([(self.copies - 1) * self.reach, self.edge_weights(neighbours[:, 1:])])
        chosen = csr_array((weights.ravel() / 2, neighbours.ravel(), count * np.arange(n + 1)), shape=(n, n))
        return chosen + chosen.T

    def vote(self, labels: Labels, X: Floats) -> Labels:
        """The cluster that holds most of each new point's edges. A point on a place takes its label."""
        neighbours, distances = nearest_neighbours(self.points, X, min(self.n_neighbors, len(self.points)))
        votes = np.zeros((len(X), labels.max() + 1))
        np.add.at(votes, (np.arange(len(X))[:, None], labels[neighbours]), self.edge_weights(neighbours))
        return np.where(distances[:, 0] > 0, votes.argmax(axis=1), labels[neighbours[:, 0]])


@checked
def spectral_clustering(
    X: ArrayLike,
    n_clusters: Count,
    *,
    n_neighbors: Count = 10,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 300,
    tol: NonNegative = 0.0,
    rng: Rng = None,
) -> Fit:
    """Spectral clustering: k-means on the leading eigenvectors of the nearest-neighbour graph.

    It finds clusters of any shape that sparse regions keep apart. Single points then change cluster while
    that lowers the normalised cut. Further eigenvectors give a second partition, which is taken if its cut is
    clearly lower, as between long clusters that touch. A small group that is cut off from the rest takes a
    cluster only if no good cut is left among the others.

    Parameters
    ----------
    X : array of shape (n_points, n_features)
    n_clusters : int
    n_neighbors : int
        How many of its nearest points each point is joined to.
    init : "robust", "kmeans++", "random" or array of shape (n_clusters, n_features)
        How k-means starts. An array holds centres in the data's own space. Only "robust", with more than
        one start, tries the further eigenvectors.
    n_init, max_iter, tol
        As in `kmeans`.
    rng : int, Generator or None
        The seed of the starts.

    Returns
    -------
    Fit
        Every point has a label, and the centres are the labels' means. ``objective`` is that of k-means on
        the leading eigenvectors. ``predict`` gives a new point the label of most of its neighbours.

    Examples
    --------
    >>> angles = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    >>> ring = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> fit = spectral_clustering(np.vstack([ring, 3 * ring]), 2, rng=0)
    >>> len(set(fit.labels[:100])), np.bincount(fit.labels).tolist()
    (1, [100, 100])
    """
    points, generator = as_points(X), np.random.default_rng(rng)
    require_distinct(points, n_clusters)
    distinct, place_of, copies = shared(points, "places", lambda: distinct_rows(points))
    places = Places(distinct, copies, int(n_neighbors), int(min(n_neighbors, len(points) // n_clusters)))
    graph = shared(points, ("neighbour graph", places.n_neighbors, places.reach), places.graph)
    given = None
    if not isinstance(init, str):
        given = nearest_partition(distinct, starts(points, n_clusters, init, 1, generator)[0])

    cluster = partial(kmeans, init=init, n_init=n_init, max_iter=max_iter, tol=tol, rng=generator)
    search = is_robust(init) and n_init > 1
    nodes, toll, tried = np.arange(len(distinct)), float(places.reach), []
    for _ in range(ROUNDS):
        nodes, components = _largest_components(graph, nodes, copies, n_clusters)
        part, start = _subgraph(graph, nodes), None if given is None else given[nodes]
        labels = np.full(len(distinct), -1)
        labels[nodes], fit = spectral_partition(
            part, components, copies[nodes], n_clusters, toll, cluster, start=start, search=search
        )
        joined = labels
        if len(nodes) < len(distinct):
            joined = refined(graph, _join_nearest(distinct, graph, labels), n_clusters)
        costs = normalised_cuts(graph, joined, n_clusters, toll)
        tried.append((costs.sum(), joined, fit))
        # A further cut among the large clusters would cost about as much as their dearest does now.
        is_small = np.bincount(labels + 1, copies, n_clusters + 1)[1:] < SMALL * len(points) / n_clusters
        is_doubtful = is_small & (costs > costs[~is_small].max(initial=0))
        nodes = np.flatnonzero(~is_doubtful[labels] & (labels >= 0))
        if not is_doubtful.any() or len(nodes) < n_clusters:
            break
    _, labels, fit = min(tried, key=lambda trial: trial[0])
    centers = np.empty((n_clusters, points.shape[1]))
    cluster_means(points, labels[place_of], centers)
    rule = partial(places.vote, labels)
    return Fit(centers, labels[place_of], None, fit.objective, fit.n_iter, fit.converged, rule=rule)


def _subgraph(graph: csr_array, nodes: Labels) -> csr_array:
    return graph if len(nodes) == graph.shape[0] else graph[nodes][:, nodes]


def _components(graph: csr_array, nodes: Labels) -> Labels:
    # In a symmetric graph the strong components are the components, and SciPy finds them with no transpose.
    return np.asarray(connected_components(_subgraph(graph, nodes), connection="strong")[1], np.int64)


def _largest_components(graph: csr_array, nodes: Labels, copies: Labels, count: int) -> tuple[Labels, Labels]:
    """The nodes of the ``count`` components with the most rows, and each one's component, from 0 on."""
    components = _components(graph, nodes)
    ranks = np.argsort(-np.bincount(components, copies[nodes]), kind="stable").argsort()[components]
    return nodes[ranks < count], ranks[ranks < count]


def _join_nearest(points: Floats, graph: csr_array, labels: Labels) -> Labels:
    """Give each connected group with the label -1 the label of the cluster that comes closest to it."""
    left, kept = np.flatnonzero(labels < 0), np.flatnonzero(labels >= 0)
    groups = _components(graph, left)
    nearest, distances = nearest_neighbours(points[kept], points[left], 1)
    order = np.argsort(distances[:, 0], kind="stable")
    closest = order[np.unique(groups[order], return_index=True)[1]]
    joined = labels.copy()
    joined[left] = labels[kept[nearest[closest, 0]]][groups]
    return joined
