"""How well a fit keeps near neighbours together. It needs no true labels."""

from functools import lru_cache

import numpy as np

from algorithms.core.fit import Floats, Labels
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.measures.comparison import Comparison

N_NEIGHBORS = 10
HANDFUL = 5  # rows: so few cannot be most of each other's neighbours
LEAST_SPLIT = 0.1  # 1 − e where one cluster holds 95% of the rows


def cohesion(comparison: Comparison) -> float:
    """The `cohesion_of` a fit on the dataset's own rows, whatever outliers were added to them."""
    clean = comparison.truth.clean
    return cohesion_of(clean.X, comparison.dataset_labels, len(comparison.fit.centers), _neighbors_of(clean))


def cohesion_of(X: Floats, labels: Labels, n_clusters: int, neighbors: Labels) -> float:
    """(a − e) / (1 − e), and 0 for one cluster.

    a is the share of each row's ``neighbors`` that have its label, and e is that share by chance.
    A row called noise takes the label of the nearest row that has one.

    Fewer clusters are easier to keep together, so a fit loses credit in proportion for each way to dodge
    the task: by clusters of a handful of rows, by one cluster of nearly all, or by calling most rows noise.
    """
    labelled_share = np.mean(labels >= 0)
    if labelled_share == 0 or n_clusters < 2:
        return 0.0
    labels = without_noise(X, labels)
    sizes = np.bincount(labels)
    by_chance = np.square(sizes / len(labels)).sum()
    together = (labels[neighbors] == labels[:, None]).mean()
    n_real = np.count_nonzero(sizes > min(HANDFUL, len(labels) / (4 * n_clusters)))
    credit = min((n_real - 1) / (n_clusters - 1), 1) * min(2 * labelled_share, 1)
    return float(credit * (together - by_chance) / max(1 - by_chance, LEAST_SPLIT))


def without_noise(X: Floats, labels: Labels) -> Labels:
    """The labels, with each -1 replaced by the label of the nearest row that has one."""
    from algorithms.graph.neighbours import nearest_neighbours  # slow to import, and often not needed

    is_noise = labels < 0
    if not is_noise.any():
        return labels
    filled = labels.copy()
    filled[is_noise] = labels[~is_noise][nearest_neighbours(X[~is_noise], X[is_noise], 1)[0][:, 0]]
    return filled


def nearest_others(X: Floats) -> Labels:
    """(n_points, N_NEIGHBORS): each row's nearest others, or all of them if there are fewer."""
    from algorithms.graph.neighbours import nearest_neighbours

    return nearest_neighbours(X, X, min(N_NEIGHBORS + 1, len(X)))[0][:, 1:]


@lru_cache(2)
def _neighbors_of(clean: Dataset) -> Labels:
    return nearest_others(clean.X)
