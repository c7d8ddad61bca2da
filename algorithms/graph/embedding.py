"""The leading eigenvectors of a normalised graph, D^(-1/2) W D^(-1/2), where D holds the degrees."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import breadth_first_order
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from algorithms.core.fit import Floats, Labels

DENSE_NODES = 250  # up to here, a dense solver is the quickest
TOLERANCE = 1e-6
ROUGH_TOLERANCE = 1e-3  # for spare eigenvectors; the leading ones converge long before them
SHIFT = 1e-9  # keeps the Laplacian invertible


def embed(graph: csr_array, components: Labels, count: int, spare: int = 0) -> Floats:
    """(n_nodes, count + spare): each node's entries in the leading eigenvectors, scaled to length 1.

    ``components`` numbers the graph's connected components, of which there are at most ``count``. Each has
    the eigenvalue 1, with the roots of its degrees as the eigenvector. An iterative solver can miss a
    repeated eigenvalue, so it looks only for the others.
    """
    n, n_components = len(components), int(components.max()) + 1
    if n_components == count + spare:
        return np.eye(count)[components]
    degrees = np.maximum(graph.sum(axis=1), 1e-300)
    known = np.zeros((n, n_components))
    known[np.arange(n), components] = np.sqrt(degrees / np.bincount(components, degrees)[components])
    scales, normalised = 1 / np.sqrt(degrees), graph.copy()
    normalised.data *= np.repeat(scales, np.diff(graph.indptr)) * scales[graph.indices]
    wanted, tolerance = count + spare - n_components, ROUGH_TOLERANCE if spare else TOLERANCE
    others = _next_eigenvectors(normalised, known, components, wanted, tolerance)
    return unit_rows(np.hstack([known, others[:, ::-1]]))


def unit_rows(rows: Floats) -> Floats:
    return np.asarray(rows / np.sqrt(np.vecdot(rows, rows))[:, None])


def _next_eigenvectors(
    matrix: csr_array, known: Floats, components: Labels, count: int, tol: float
) -> Floats:
    """(n_nodes, count): the leading eigenvectors at right angles to the ``known`` ones, in rising order."""
    n, entries = len(known), known.sum(axis=1)
    if n <= max(DENSE_NODES, 6 * count):
        deflated = matrix.toarray() - 3 * known @ known.T  # no eigenvalue was below −1
        if not matrix.diagonal().any():  # only the loops of tied rows make eigenvalues too close for this
            deflated = deflated.astype(np.float32)
        found = eigh(deflated.T, subset_by_index=(n - count, n - 1), overwrite_a=True, check_finite=False)
        return np.asarray(found[1], np.float64)

    def known_part(vector: Floats) -> Floats:
        return np.asarray(entries * np.bincount(components, entries * vector)[components])

    if is_thin(matrix, components):
        laplacian = (1 + SHIFT) * eye_array(n, format="csr") - matrix
        factors = splu(laplacian.T, "MMD_AT_PLUS_A", 0, 1, 1, {"SymmetricMode": True})  # no pivots or panels
        margin = 6

        def apply(vector: Floats) -> Floats:
            solved = factors.solve(vector - known_part(vector))
            return np.asarray(solved - known_part(solved))
    else:
        margin = 20

        def apply(vector: Floats) -> Floats:
            return np.asarray(matrix @ vector - 2 * known_part(vector))

    operator, start = LinearOperator((n, n), apply, dtype=np.float64), np.random.default_rng(0).random(n)
    found = eigsh(operator, count, which="LA", v0=start, ncv=min(n, 2 * count + margin), tol=tol)
    return np.asarray(found[1])


def is_thin(graph: csr_array, components: Labels) -> bool:
    """Whether the largest component is small, or like a curve or a sheet, whose paths are long.

    Lanczos' method then needs many steps, while a factorisation stays sparse. Otherwise it is the reverse.
    """
    inside = np.argmax(components == np.bincount(components).argmax())
    far = breadth_first_order(graph, inside, return_predecessors=False)[-1]
    order, predecessors = breadth_first_order(graph, far)
    node, length = order[-1], 0
    while node != far:
        node, length = predecessors[node], length + 1
    return len(order) <= DENSE_NODES or (length > 12 and len(order) < 12 * length**2)
