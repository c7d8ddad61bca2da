"""The leading eigenvectors of a normalised graph, D^(-1/2) W D^(-1/2), where D holds the degrees."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import breadth_first_order
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from algorithms.core.fit import Floats, Labels

DENSE_NODES = 250  # up to here, a dense solver is the quickest
TOLERANCE = 1e-7
SHIFT = 1e-9  # keeps the Laplacian invertible


def embed(graph: csr_array, components: Labels, count: int) -> Floats:
    """(n_nodes, count): each node's entries in the leading eigenvectors, scaled to length 1.

    ``components`` numbers the graph's connected components, of which there are at most ``count``. Each has
    the eigenvalue 1. An iterative solver can miss a repeated eigenvalue, so each is solved alone.
    """
    n_components = int(components.max()) + 1
    if n_components == count:
        return np.eye(count)[components]
    found = []
    for component in range(n_components):
        nodes = np.flatnonzero(components == component)
        own = graph if n_components == 1 else graph[nodes][:, nodes]
        values, vectors = _leading(own, min(count - n_components + 1, len(nodes)))
        values[values.argmax()] = np.inf  # rounding must not cost a component its place
        found += [(value, nodes, vector) for value, vector in zip(values, vectors.T, strict=True)]
    found.sort(key=lambda pair: -pair[0])
    rows = np.zeros((len(components), count))
    for column, (_, nodes, vector) in enumerate(found[:count]):
        rows[nodes, column] = vector
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def _leading(graph: csr_array, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues of a connected graph, and their eigenvectors as columns."""
    n = graph.shape[0]
    if n == 1:
        return np.ones(1), np.ones((1, 1))
    scales, normalised = 1 / np.sqrt(graph.sum(axis=1)), graph.copy()
    normalised.data *= np.repeat(scales, np.diff(graph.indptr)) * scales[graph.indices]
    if n <= max(DENSE_NODES, 6 * count):
        values, vectors = eigh(normalised.toarray(), subset_by_index=(n - count, n - 1), check_finite=False)
        return values, vectors
    options = {"v0": np.random.default_rng(0).uniform(-1, 1, n), "tol": TOLERANCE, "which": "LA"}
    if not _is_thin(graph):
        values, vectors = eigsh(normalised, count, ncv=min(n, 2 * count + 20), **options)
        return values, vectors
    laplacian = (1 + SHIFT) * eye_array(n, format="csr") - normalised
    factors = splu(laplacian.T, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    inverse = LinearOperator((n, n), factors.solve, dtype=np.float64)
    values, vectors = eigsh(inverse, count, ncv=min(n, 2 * count + 6), **options)
    return 1 + SHIFT - 1 / values, vectors


def _is_thin(graph: csr_array) -> bool:
    """Whether the graph is like a curve or a sheet, whose paths are long.

    Lanczos' method then needs many steps, while a factorisation stays sparse. Otherwise it is the reverse.
    """
    far = breadth_first_order(graph, 0, return_predecessors=False)[-1]
    order, predecessors = breadth_first_order(graph, far)
    node, length = order[-1], 0
    while node != far:
        node, length = predecessors[node], length + 1
    return bool(graph.shape[0] < 12 * length**2)
