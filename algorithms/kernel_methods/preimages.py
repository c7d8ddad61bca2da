"""Searches for a pre-image: the point z whose image Φ(z) is nearest to a centroid Σ γⱼ Φ(xⱼ).

A search starts at the weighted mean. One far point can drag that to where the search finds only a lone
member. So a few members challenge the result, and the search starts again from one that beats it.
"""

import math
from collections.abc import Callable

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import distances_to
from algorithms.core.elementary import exp
from algorithms.core.fit import Floats
from algorithms.core.threads import in_parallel

NEGLIGIBLE = 1e-30  # of a centroid's largest weight
CHALLENGERS = 8
TYPICAL_STEPS = 20


def gaussian_preimages(X: Floats, weights: Floats, means: Floats, rate: float) -> Floats:
    """One pre-image for each row of ``weights``, under exp(−rate·‖x − y‖²)."""
    is_member = weights > NEGLIGIBLE * weights.max(axis=1, keepdims=True)

    def search(i: int) -> Floats:
        columns, own = X.compress(is_member[i], axis=0).T.copy(), weights[i].compress(is_member[i])
        z, challenger, pull = means[i].copy(), np.empty(X.shape[1]), np.empty(len(own))
        density = _mean_shift(columns, own, rate, z, pull)
        # A mode that reaches most of the weight has no rival.
        if 2 * density > own.sum() or _densest_member(columns, own, rate, challenger, pull) <= density:
            return np.asarray(z)
        _mean_shift(columns, own, rate, challenger, pull)
        return challenger

    work = TYPICAL_STEPS * np.count_nonzero(is_member) * X.shape[1]
    return np.array(in_parallel(search, range(len(weights)), work))


@compiled
def _mean_shift(columns: Floats, weights: Floats, rate: float, z: Floats, pull: Floats) -> float:
    """Iterate z ← Σ γⱼ k(z, xⱼ) xⱼ / Σ γⱼ k(z, xⱼ), the Welsch W-estimator. Returns the last denominator."""
    for _ in range(1000):
        distances_to(columns, z, pull)
        nearest, total, step = np.inf, 0.0, 0.0
        for j in range(len(pull)):
            nearest = pull[j] if pull[j] < nearest else nearest
        for j in range(len(pull)):  # measured from the nearest point, the weights cannot all underflow
            pull[j] = weights[j] * exp(rate * (nearest - pull[j]))
            total += pull[j]
        for f in range(len(z)):
            old, moment = z[f], 0.0
            for j in range(len(pull)):
                moment += pull[j] * (columns[f, j] - old)
            z[f] = old + moment / total
            step += (z[f] - old) ** 2
        if rate * step <= 1e-18:  # a step of about σ/10⁹
            break
    return total * exp(-rate * nearest)


@compiled
def _densest_member(columns: Floats, weights: Floats, rate: float, best: Floats, distances: Floats) -> float:
    """Write the challenger z with the highest Σ γⱼ k(z, xⱼ) over the other members, and return that sum.

    The challengers lie at equal steps of the cumulative weight.
    """
    total = passed = highest = 0.0
    for weight in weights:
        total += weight
    due, chosen = 0.5 * total / CHALLENGERS, 0
    for member in range(len(weights)):
        passed += weights[member]
        if passed < due:
            continue
        due += total / CHALLENGERS
        for f in range(len(best)):
            best[f] = columns[f, member]
        distances_to(columns, best, distances)
        density = -weights[member]
        for j in range(len(weights)):
            density += weights[j] * exp(-rate * distances[j])
        if density > highest:
            chosen, highest = member, density
    for f in range(len(best)):
        best[f] = columns[f, chosen]
    return highest


def numerical_preimage(
    gram: Callable[[Floats, Floats], Floats],
    diagonal: Callable[[Floats], Floats],
    X: Floats,
    weights: Floats,
    mean: Floats,
) -> Floats:
    """Minimise k(z, z) − 2 Σ γⱼ k(z, xⱼ) by L-BFGS, for weights γ that sum to 1."""
    size = weights @ np.abs(diagonal(X)) or 1.0

    def costs(Z: Floats) -> Floats:
        return np.asarray((diagonal(Z) - 2 * gram(Z, X) @ weights) / size)

    found = _minimum_near(costs, mean, math.sqrt(weights @ np.square(X - mean).sum(axis=1)))
    members = X[weights.cumsum().searchsorted((np.arange(CHALLENGERS) + 0.5) / CHALLENGERS)]
    best = costs(np.vstack([found, members])).argmin()
    if best == 0:
        return found
    challenger = members[best - 1]
    return _minimum_near(costs, challenger, float(np.median(np.linalg.norm(members - challenger, axis=1))))


def _minimum_near(costs: Callable[[Floats], Floats], start: Floats, radius: float) -> Floats:
    """It works in units of ``radius``, with gradients by central differences."""
    from scipy.optimize import minimize

    step, axes = 1e-5, np.eye(len(start))
    probes = step * np.vstack([np.zeros(len(start)), axes, -axes])

    def value_and_gradient(offset: Floats) -> tuple[float, Floats]:
        values = costs(start + radius * (offset + probes))
        ahead, behind = values[1:].reshape(2, -1)
        return values[0], (ahead - behind) / (2 * step)

    options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 200}
    found = minimize(value_and_gradient, probes[0], jac=True, method="L-BFGS-B", options=options)
    return np.asarray(start + radius * found.x)
