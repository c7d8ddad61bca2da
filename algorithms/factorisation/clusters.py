"""From starting centres to a factorisation X ≈ WH, and from that to clusters.

W ≥ 0 holds each point's coefficients, and H one basis vector for each cluster. Scale can pass freely between
the two, so a point's memberships are the shares of its terms ‖Wⱼᵢ Hᵢ‖. Centres are membership-weighted means.
"""

from collections.abc import Callable

import numpy as np

from algorithms.core.distances import cluster_means
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.factorisation.blocks import read_rows, to_blocks, write_rows
from algorithms.kernel_methods.input_space import Preimage, centers_of, nearest_partitions, one_hot
from algorithms.kernels import Kernel, Linear

NEGLIGIBLE = 1e-6  # of a point's own length

# Improves the blocks' W and H in place, given the starting partition: (objective, iterations, converged).
Solver = Callable[[Floats, Floats, Labels], tuple[float, int, bool]]


def require_non_negative(X: Floats, method: str) -> None:
    if X.min() < 0:
        row, column = np.argwhere(X < 0)[0]
        raise ValueError(
            f"{method} needs non-negative data, but X holds {X[row, column]:g} "
            f"at row {row}, column {column}; shift the data, or use semi_nmf"
        )


def unit_of(features: Floats) -> float:
    """Solvers see the features divided by this, so their floors are relative and nothing overflows."""
    return float(max(features.max(), -features.min())) or 1.0


def factorise(
    X: Floats,
    starts: Floats,
    solve: Solver,
    *,
    norm: int = 2,
    features: Floats | None = None,
    kernel: Kernel | None = None,
    preimage: Preimage = "mean",
) -> Fit:
    """The best factorisation of ``features``, by default X. Each start is a partition and its means.

    ``norm`` measures the basis vectors, and is also the power of the data's unit in the objective.
    """
    features = X if features is None else features
    unit = unit_of(features)
    features = features / unit
    n_clusters, n_features = starts.shape[1], features.shape[1]
    blocks = to_blocks(features, n_clusters)

    def run(partition: Labels) -> tuple[tuple[float, int, bool], Floats, Labels]:
        basis = np.empty((n_clusters, n_features))
        cluster_means(features, partition, basis)
        write_rows(blocks[:, n_features:], one_hot(partition, n_clusters))
        outcome = solve(blocks, basis, partition)
        terms = read_rows(blocks[:, n_features:], len(X)) * np.linalg.norm(basis, norm, axis=1)[:, None]
        return outcome, terms, partition

    runs = map(run, nearest_partitions(X, starts))
    (objective, n_iter, converged), terms, partition = min(runs, key=lambda run: run[0][0])
    totals = terms.sum(axis=0)
    lengths = np.sqrt(np.vecdot(features, features))
    explained = (totals > NEGLIGIBLE * lengths) & (lengths > 0)
    memberships = terms / np.where(explained, totals, np.inf)
    labels = np.where(explained, memberships.argmax(axis=0), -1)
    # A basis vector that no point uses keeps the centre that it started with.
    weights = np.where(memberships.any(axis=1, keepdims=True), memberships, one_hot(partition, n_clusters))
    centers = centers_of(X, weights, kernel or Linear(), preimage)
    return Fit(centers, labels, memberships.T, objective * unit**norm, n_iter, converged)
