"""Which method comes first where cohesion cannot tell the best ones apart.

Spectral clustering cuts the very graph that cohesion is measured on, so it gains a little wherever clusters
touch, whether or not it is right. So among the methods within one standard error of the highest cohesion, the
one with the highest ``label_likelihood`` comes first. On curved clusters that likelihood misleads. Where it
shows the clusters to be ellipsoids, a method may be up to three standard errors behind.
"""

import numpy as np

from sweep.analysis.blocks import Array
from sweep.analysis.cubes import Methods
from sweep.analysis.statistics import mean_of_known

NEEDED = ("label_likelihood", "n_clean")
ELLIPTICAL = -0.2  # Gaussian clusters score a little under 0, as they lack the heavy tails that are fitted


def tie_breakers(methods: Methods, scores: dict[str, str]) -> tuple[str, ...]:
    """The variables that `likeliest` needs, or none if there is no such tie to break."""
    is_stored = all(name in cube for cube in methods.values() for name in NEEDED)
    return NEEDED if is_stored and "cohesion" in scores.values() else ()


def likeliest(cohesion: Array, likelihood: Array, n_rows: Array) -> dict[str, Array]:
    """``favoured`` marks the methods that go first. It is false throughout where the likelihood is unknown.

    ``cohesion`` is the mean, (..., algorithm, 1). The others are (..., algorithm, repeat).
    """
    cohesion = cohesion[..., 0]
    best = np.fmax.reduce(cohesion, -1, keepdims=True)
    error = np.sqrt((best * (1 - best)).clip(0) / mean_of_known(n_rows))  # as of a share of the rows
    likelihood = mean_of_known(likelihood)
    is_near = best - cohesion <= np.where(likelihood > ELLIPTICAL, 3, 1) * error
    likelihood = np.where(is_near, likelihood, np.nan)
    return {"favoured": np.isclose(likelihood, np.fmax.reduce(likelihood, -1, keepdims=True), rtol=1e-9)}
