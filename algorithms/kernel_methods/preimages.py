"""Searches for a pre-image: the point z whose image Φ(z) is nearest to a centroid Σ γⱼ Φ(xⱼ)."""

import math
from collections.abc import Callable

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import distances_to
from algorithms.core.elementary import exp
from algorithms.core.fit import Floats
from algorithms.core.threads import in_parallel

NEGLIGIBLE = 1e-30  # of a centroid's largest weight
TYPICAL_STEPS = 20


def gaussian_preimages(X: Floats, weights: Floats, means: Floats, rate: float) -> Floats:
    """One pre-image for each row of ``weights``, under exp(−rate·‖x − y‖²)."""
    is_member = weights > NEGLIGIBLE * weights.max(axis=1, keepdims=True)

    def search(i: int) -> Floats:
        columns = np.subtract(X.compress(is_member[i], axis=0).T, means[i, :, None], order="C")
        z, own = np.zeros(X.shape[1]), weights[i].compress(is_member[i])
        _mean_shift(columns, own, rate, z, np.empty(len(own)))
        return z

    work = TYPICAL_STEPS * np.count_nonzero(is_member) * X.shape[1]
    return means + in_parallel(search, range(len(weights)), work)


@compiled
def _mean_shift(columns: Floats, weights: Floats, rate: float, z: Floats, pull: Floats) -> None:
    """Iterate z ← Σ γⱼ k(z, xⱼ) xⱼ / Σ γⱼ k(z, xⱼ), which is the Welsch W-estimator of location."""
    for _ in range(1000):
        distances_to(columns, z, pull)
        nearest, total, step = np.inf, 0.0, 0.0
        for j in range(len(pull)):
            nearest = pull[j] if pull[j] < nearest else nearest
        for j in range(len(pull)):  # measured from the nearest point, the weights cannot all underflow
            pull[j] = weights[j] * exp(rate * (nearest - pull[j]))
            total += pull[j]
        for f in range(len(z)):
            moment = 0.0
            for j in range(len(pull)):
                moment += pull[j] * columns[f, j]
            step += (moment / total - z[f]) ** 2
            z[f] = moment / total
        if rate * step <= 1e-18:  # a step of about σ/10⁹
            break


def numerical_preimage(
    gram: Callable[[Floats, Floats], Floats],
    diagonal: Callable[[Floats], Floats],
    X: Floats,
    weights: Floats,
    mean: Floats,
) -> Floats:
    """Minimise k(z, z) − 2 Σ γⱼ k(z, xⱼ), in units of the cluster's radius, by central differences."""
    from scipy.optimize import minimize

    radius = math.sqrt(weights @ np.square(X - mean).sum(axis=1))
    step, axes = 1e-5, np.eye(len(mean))
    probes = step * np.vstack([np.zeros(len(mean)), axes, -axes])
    size = weights @ np.abs(diagonal(X)) or 1.0

    def value_and_gradient(offset: Floats) -> tuple[float, Floats]:
        Z = mean + radius * (offset + probes)
        values = (diagonal(Z) - 2 * gram(Z, X) @ weights) / size
        ahead, behind = values[1:].reshape(2, -1)
        return values[0], (ahead - behind) / (2 * step)

    options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 200}
    found = minimize(value_and_gradient, probes[0], jac=True, method="L-BFGS-B", options=options)
    return np.asarray(mean + radius * found.x)
