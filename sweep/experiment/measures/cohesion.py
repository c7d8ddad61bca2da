"""How well a fit keeps near neighbours together. It needs no true labels."""

from functools import lru_cache

import numpy as np

from algorithms.core.fit import Labels
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.measures.comparison import Comparison

N_NEIGHBORS = 10


def cohesion(comparison: Comparison) -> float:
    """(a − e) / (1 − e) on the dataset's own rows, and 0 for one cluster.

    a is the share of each row's nearest neighbours that have its label, and e is that share by chance.
    A row called noise takes the label of the nearest row that has one.
    """
    from scipy.spatial import KDTree  # slow to import, and labelled studies never need it

    clean, labels = comparison.truth.clean, comparison.dataset_labels
    is_noise = labels < 0
    if is_noise.all():
        return 0.0
    if is_noise.any():
        labels = labels.copy()
        labels[is_noise] = labels[~is_noise][KDTree(clean.X[~is_noise]).query(clean.X[is_noise])[1]]
    by_chance = np.square(np.bincount(labels) / len(labels)).sum()
    if by_chance == 1:
        return 0.0
    together = (labels[_neighbors(clean)] == labels[:, None]).mean()
    return float((together - by_chance) / (1 - by_chance))


@lru_cache(2)
def _neighbors(clean: Dataset) -> Labels:
    """(n_points, N_NEIGHBORS): each row's nearest others."""
    from scipy.spatial import KDTree

    count = min(N_NEIGHBORS, len(clean.X) - 1)
    return np.asarray(KDTree(clean.X).query(clean.X, range(2, count + 2))[1])
