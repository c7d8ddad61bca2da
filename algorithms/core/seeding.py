"""Where iterative methods start."""

from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Rng, Rule, as_points
from algorithms.core.fit import Floats
from algorithms.core.sharing import shared

SEEDINGS = ("robust", "random", "kmeans++")
Init = Annotated[
    Literal["robust", "random", "kmeans++"] | ArrayLike,
    Rule(f"one of {SEEDINGS} or an array of centres", lambda v: v in SEEDINGS if np.isscalar(v) else True),
]


def starts(X: Floats, n_clusters: int, init: Init, n_init: int, rng: Rng) -> Floats:
    """(n_starts, n_clusters, n_features) starting centres, the caller's to overwrite."""
    if not isinstance(init, str):
        return as_points(init, "init")[None].copy()
    seed = int(np.random.default_rng(rng).integers(2**63))

    def draw() -> Floats:
        generator = np.random.default_rng(seed)
        return X[np.array([generator.choice(len(X), n_clusters, replace=False) for _ in range(n_init)])]

    return shared(X, ("starts", n_clusters, init, n_init, seed), draw).copy()
