"""Context weights: the factor on each point's cost in Σⱼ contextⱼ Σᵢ g(uᵢⱼ)dᵢⱼ."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Rule, as_numbers
from algorithms.core.distances import squared_distances
from algorithms.core.fit import Floats
from algorithms.core.radius import cluster_radius, fixed_sample
from algorithms.core.sharing import shared

RULES = ("density", "uniform")
Context = Annotated[
    Literal["density", "uniform"] | ArrayLike | Callable[[Floats], ArrayLike],
    Rule(
        f"one of {RULES}, an array with a weight per point, or a function of X that returns one",
        lambda v: v in RULES if isinstance(v, str) else callable(v) or np.ndim(v) == 1,
    ),
]
# In cluster radii. Up to here a point has full weight, so a cluster's rim and a small cluster nearby count.
FULL_REACH = 2.0
PROBES_PER_CLUSTER = 64  # so many that chance leaves no cluster short of its quarter
CHUNK = 512  # points whose distances to the probes are held at once


def context_weights(X: Floats, n_clusters: int, context: Context) -> Floats:
    if isinstance(context, str):
        if context == "uniform":
            return np.ones(len(X))
        return shared(X, ("density weights", n_clusters), lambda: _density(X, n_clusters))
    weights = as_numbers(context(X.copy()) if callable(context) else context, "context")
    if weights.shape != (len(X),):
        raise ValueError(f"context must give one weight per point, shape {(len(X),)}, not {weights.shape}")
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        row = valid.argmin()
        raise ValueError(f"context weights must be finite and at least 0, but row {row} has {weights[row]}")
    if np.count_nonzero(weights) < n_clusters:
        raise ValueError(f"context must give weight to at least n_clusters = {n_clusters} points")
    return weights


def _density(X: Floats, n_clusters: int) -> Floats:
    """min(1, (full reach / r)⁴), where r takes in a quarter of a cluster's share of the points.

    So a far point's cost falls with its distance.
    """
    sample = X[fixed_sample(len(X), PROBES_PER_CLUSTER * max(n_clusters, 4))]
    rank = min(max(len(sample) // (4 * n_clusters), 2), len(sample) - 1)
    full, reach = (FULL_REACH * cluster_radius(X, n_clusters)) ** 2, np.empty(len(X))
    for first in range(0, len(X), CHUNK):
        rows = slice(first, first + CHUNK)
        reach[rows] = np.partition(squared_distances(X[rows], sample), rank, axis=1)[:, rank]
    return np.square(full / np.maximum(reach, full))
