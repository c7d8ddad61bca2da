"""Minimise ‖X − WH‖² over W ≥ 0, one column of W and one row of H at a time (Cichocki and Phan, 2009).

NMF, Semi-NMF and Convex-NMF differ only in where a row of H may lie: in the positive orthant, anywhere, or in
the cone of the points. With many features, the starts run on X's leading singular directions, where a step
costs little, and the best one is finished on X itself.
"""

from dataclasses import dataclass

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import cluster_means
from algorithms.core.fit import Floats, Labels
from algorithms.core.products import combine
from algorithms.factorisation.blocks import add_inner_products, multiply_block, over_blocks, to_blocks
from algorithms.factorisation.clusters import NO_ROWS, best_descent
from algorithms.factorisation.momentum import Factors, Outcome, descend
from algorithms.factorisation.starts import Starts
from algorithms.factorisation.subspace import projection
from algorithms.kernel_methods.input_space import one_hot

ROUNDING = 1e-15  # of ‖X‖²: smaller changes of the objective cannot be seen
UNUSED = 1e-100  # the squared length below which a row of H or a column of W counts as 0
SPARE_AXES = 10  # singular directions kept beyond one for each cluster


@dataclass(frozen=True)
class _Problem:
    blocks: Floats  # the points, or their coordinates along ``axes``
    axes: Floats | None
    squared_norm: float  # ‖X‖²
    lowest: float
    cone: Floats

    def descend(self, factors: Factors, max_iter: int, tol: float) -> Outcome:
        W, H, axes = factors.W, factors.H, self.axes

        def step(_: bool) -> float:
            projected = H if axes is None else H @ axes.T
            moments, overlaps = over_blocks(_update_coefficients, self.blocks, W, projected, H)
            moments = moments if axes is None else moments @ axes
            explained = _update_basis(H, moments, overlaps, self.lowest, self.cone, factors.mixture)
            return self.squared_norm - explained

        return descend(step, factors, max_iter, tol, ROUNDING * self.squared_norm, positive=False)


def least_squares(
    X: Floats, starts: Starts, lowest: float | None, max_iter: int, tol: float
) -> tuple[Factors, Outcome, int]:
    """The best factors with H ≥ ``lowest``, or else with H = mixture · X and mixture ≥ 0, and their start."""
    n_clusters = starts.seeds.shape[1]
    cone, squared_norm = X if lowest is None else NO_ROWS, float(np.vdot(X, X))
    whole = rough = _Problem(to_blocks(X.T), None, squared_norm, lowest or 0.0, cone)
    if min(X.shape) > 3 * (n_clusters + SPARE_AXES):
        axes, coordinates = projection(X, n_clusters + SPARE_AXES)
        rough = _Problem(to_blocks(coordinates.T), axes, squared_norm, lowest or 0.0, cone)

    def begin(partition: Labels) -> Factors:
        members, means = one_hot(partition, n_clusters), np.empty((n_clusters, X.shape[1]))
        cluster_means(X, partition, means)
        mixture = members / members.sum(axis=1, keepdims=True) if lowest is None else NO_ROWS
        return Factors(to_blocks(members), means, mixture)

    sketch = None if rough is whole else rough.descend
    work = n_clusters * rough.blocks.size
    factors, outcome, start = best_descent(
        begin, whole.descend, sketch, starts.partitions, starts.margins, work, max_iter, tol
    )
    (objective,) = over_blocks(_residual, whole.blocks, factors.W, factors.H)
    return factors, outcome._replace(objective=objective), start


@compiled
def _update_coefficients(X: Floats, W: Floats, projected: Floats, H: Floats) -> tuple[Floats, Floats]:
    """One sweep over the columns of W. Returns WᵀX and WᵀW. ``projected`` is H in the coordinates of X."""
    moments, overlaps, P = np.zeros(projected.shape), np.zeros((len(H), len(H))), np.empty(W.shape[1:])
    S = np.zeros(overlaps.shape)
    add_inner_products(H, H, S)
    for b in range(len(X)):
        multiply_block(projected, X[b], P)
        _sweep(W[b], P, S, 0.0)
        add_inner_products(W[b], X[b], moments)
        add_inner_products(W[b], W[b], overlaps)
    return moments, overlaps


@compiled
def _update_basis(
    H: Floats, moments: Floats, overlaps: Floats, lowest: float, cone: Floats, mixture: Floats
) -> float:
    """One sweep over the rows of H. Returns ‖X‖² − ‖X − WH‖² = ⟨H, 2WᵀX − WᵀWH⟩."""
    if len(cone):
        _sweep_within_cone(H, moments, overlaps, cone, mixture)
    else:
        _sweep(H, moments, overlaps, lowest)
    fitted, explained = np.empty(H.shape[1]), 0.0
    for i in range(len(H)):
        combine(overlaps[i], H, fitted)
        for f in range(H.shape[1]):
            explained += H[i, f] * (2 * moments[i, f] - fitted[f])
    return explained


@compiled
def _sweep(rows: Floats, P: Floats, S: Floats, lowest: float) -> None:
    """Row by row, rᵢ ← max(lowest, rᵢ + (Pᵢ − Sᵢ · rows)/Sᵢᵢ), which is its best value given the others."""
    fitted = np.empty(rows.shape[1])
    for i in range(len(rows)):
        inverse = 1 / S[i, i] if S[i, i] > UNUSED else 0.0
        combine(S[i], rows, fitted)
        for j in range(len(fitted)):
            rows[i, j] = max(rows[i, j] + (P[i, j] - fitted[j]) * inverse, lowest)


@compiled
def _sweep_within_cone(H: Floats, P: Floats, S: Floats, X: Floats, mixture: Floats) -> None:
    """Move each row of H = mixture · X towards its free optimum, by one sweep over its mixture."""
    gap = np.empty(H.shape[1])
    for i in range(len(H)):
        inverse = 1 / S[i, i] if S[i, i] > UNUSED else 0.0
        combine(S[i], H, gap)
        for f in range(len(gap)):
            gap[f] = (P[i, f] - gap[f]) * inverse
        for j in range(len(X)):  # the best change of mixture[i, j] is ⟨xⱼ, gap⟩/‖xⱼ‖²
            along = length = 0.0
            for f in range(len(gap)):
                along, length = along + X[j, f] * gap[f], length + X[j, f] ** 2
            step = max(along / length if length > 0 else 0.0, -mixture[i, j])
            if step != 0:
                mixture[i, j] += step
                for f in range(len(gap)):
                    H[i, f], gap[f] = H[i, f] + step * X[j, f], gap[f] - step * X[j, f]


def _residual(X: Floats, W: Floats, H: Floats) -> tuple[float]:
    """‖X − WH‖², from differences."""
    differences = H.T @ W
    differences -= X
    return (float(np.vdot(differences, differences)),)
