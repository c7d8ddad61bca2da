"""The default density δ of the noise: that of points scattered evenly over the data's box.

The rule needs no fit, so it assumes no shape for the clusters, and it depends on no seed.
"""

import math

import numpy as np

from algorithms.core.fit import Floats
from algorithms.core.radius import cluster_radius, fixed_sample

TAIL, OVERHANG = 0.05, 0.5  # the box ends at most half the central 90% of a feature beyond that 90%
MARGIN = 1.1  # without it, noise takes the edges of clusters that fill their box
# In standard deviations of a round cluster: the shortest side, and the side of a cube that is roomy for one.
SHORTEST_SIDE, ROOMY_SIDE = 5.0, 10.0
MOST_CUBES = 100
MOST_ROWS = 4096


def round_deviation(X: Floats, n_clusters: int) -> float:
    """About the standard deviation of a round cluster with the data's cluster radius."""
    return cluster_radius(X, n_clusters) / math.sqrt(2 * X.shape[1])


def noise_density(X: Floats, deviation: float) -> float:
    """log δ, where 1/δ is the volume of the box that holds all but the stray points.

    The box is limited by the clusters' ``deviation``. So a constant feature cannot raise δ until noise takes
    the clusters, and far outliers cannot lower it until a cluster takes the nearer ones.
    """
    ranked = np.sort(X[fixed_sample(len(X), MOST_ROWS)], axis=0)
    n_tail = int(TAIL * len(ranked))
    low, high = ranked[n_tail], ranked[-1 - n_tail]
    overhang = OVERHANG * (high - low)
    sides = np.minimum(ranked[-1], high + overhang) - np.maximum(ranked[0], low - overhang)
    log_box = float(np.log(np.maximum(MARGIN * sides, SHORTEST_SIDE * deviation)).sum())
    return -min(log_box, X.shape[1] * math.log(ROOMY_SIDE * deviation) + math.log(MOST_CUBES))
