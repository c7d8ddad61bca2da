"""Minimise ‖X − WH‖² over W ≥ 0, one column of W and one row of H at a time (Cichocki and Phan, 2009).

NMF, Semi-NMF and Convex-NMF differ only in where a row of H may lie:
in the positive orthant, anywhere, or in the cone of the points.
"""

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import transposed
from algorithms.core.fit import Floats
from algorithms.core.products import add_products, combine
from algorithms.factorisation.momentum import leap, room_for

ROUNDING = 1e-15  # of ‖X‖²: smaller changes of the objective cannot be seen
UNUSED = 1e-100  # the squared length below which a row of H or a column of W counts as 0


@compiled
def descend(
    blocks: Floats, basis: Floats, lowest: float, cone: Floats, mixture: Floats, max_iter: int, tol: float
) -> tuple[float, int, bool]:
    """Iterate in place, with H ≥ ``lowest``, or else with H = mixture · cone and mixture ≥ 0."""
    n_clusters, n_features = basis.shape
    moments, target = np.empty((n_clusters, n_features + n_clusters)), np.empty(n_features)
    total = _residual(blocks, np.zeros(basis.shape))
    saved, streak = room_for(blocks, basis, mixture), 0
    n_iter, objective = 0, np.inf
    while True:
        _update_coefficients(blocks, basis, moments)
        for i in range(n_clusters):
            _best_row(moments, basis, i, target)
            if len(cone):
                _approach_within_cone(cone, target, mixture[i], basis[i])
            else:
                for f in range(n_features):
                    basis[i, f] = max(target[f], lowest)
        trial = total - _explained(moments, basis)
        settled = abs(objective - trial) <= tol * trial + ROUNDING * total
        streak = streak + 1 if trial <= objective or streak == 0 else 0
        n_iter, objective = n_iter + 1, trial if streak else objective
        if settled or n_iter == max_iter:
            leap(blocks, basis, mixture, saved, min(streak, 1), False)
            return _residual(blocks, basis), n_iter, settled
        leap(blocks, basis, mixture, saved, streak, False)


@compiled
def _update_coefficients(blocks: Floats, basis: Floats, moments: Floats) -> None:
    """One sweep over the columns of W. ``moments`` gets Wᵀ[X W]."""
    n_clusters, n_features = basis.shape
    recipes, best = np.zeros(moments.shape), np.empty(blocks.shape[2])
    for i in range(n_clusters):  # the best column i is (X Hᵢᵀ − Σ Wₗ HₗHᵢᵀ)/‖Hᵢ‖², over l ≠ i
        add_products(basis, basis[i], recipes[i, n_features:])
        length = recipes[i, n_features + i]
        inverse = 1 / length if length > UNUSED else 0.0
        for f in range(n_features):
            recipes[i, f] = basis[i, f] * inverse
        for other in range(n_clusters):
            recipes[i, n_features + other] *= -inverse
        recipes[i, n_features + i] = 0.0 if inverse else 1.0
    moments[:] = 0.0
    for b in range(len(blocks)):
        block = blocks[b]
        for i in range(n_clusters):
            combine(recipes[i], block, best)
            for j in range(len(best)):
                block[n_features + i, j] = max(best[j], 0.0)
            add_products(block, block[n_features + i], moments[i, : n_features + i + 1])
    for i in range(n_clusters):
        for other in range(i):
            moments[other, n_features + i] = moments[i, n_features + other]


@compiled
def _best_row(moments: Floats, basis: Floats, i: int, target: Floats) -> None:
    """Write the unconstrained best row i of H. If no point uses it, that is the row as it is."""
    overlaps = moments[i, len(target) :]
    inverse = 1 / overlaps[i] if overlaps[i] > UNUSED else 0.0
    combine(overlaps, basis, target)
    for f in range(len(target)):
        target[f] = basis[i, f] + (moments[i, f] - target[f]) * inverse


@compiled
def _approach_within_cone(cone: Floats, target: Floats, mixture: Floats, row: Floats) -> None:
    """One sweep of coordinate descent on ‖target − mixture · cone‖², for points of length 1 or 0."""
    for j in range(len(cone)):
        step = 0.0
        for f in range(len(row)):
            step += cone[j, f] * (target[f] - row[f])
        step = max(step, -mixture[j])
        if step != 0:
            mixture[j] += step
            for f in range(len(row)):
                row[f] += step * cone[j, f]


@compiled
def _explained(moments: Floats, basis: Floats) -> float:
    """‖X‖² − ‖X − WH‖²."""
    n_clusters, n_features = basis.shape
    fitted, total = np.empty(n_features), 0.0
    for i in range(n_clusters):
        combine(moments[i, n_features:], basis, fitted)
        for f in range(n_features):
            total += basis[i, f] * (2 * moments[i, f] - fitted[f])
    return total


@compiled
def _residual(blocks: Floats, basis: Floats) -> float:
    """‖X − WH‖², from differences."""
    n_features = basis.shape[1]
    loadings, fitted, total = transposed(basis), np.empty(blocks.shape[2]), 0.0
    for b in range(len(blocks)):
        for f in range(n_features):
            combine(loadings[f], blocks[b, n_features:], fitted)
            for j in range(len(fitted)):
                total += (blocks[b, f, j] - fitted[j]) ** 2
    return total
