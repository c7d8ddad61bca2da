"""Which methods to compare on a table, and how large a study fits into about a minute."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

from algorithms.core.fit import Floats
from sweep.errors import SweepError
from sweep.experiment.measures.cohesion import HANDFUL

CPU_SECONDS = 60  # for the fits, by `_seconds_per_sample`; two cores then finish in about a minute
MOST_ROWS = 2000
FEWEST_ROWS = 500
ROWS_PER_CLUSTER = 20  # kept, however long the study takes
MOST_TRIED_CLUSTERS = 10
MOST_FEATURES_FOR_ELLIPSOIDS = 100
MOST_ROWS_FOR_A_GRAM_MATRIX = 1000
LEAST_RANK = 100
ROWS_FOR_DISTANCES = 1000


@dataclass(frozen=True)
class StudySize:
    """The size of a study. ``counts`` are the numbers of clusters to try, and ``n_rows`` the rows to use."""

    counts: list[int]
    epsilons: list[float]
    n_rows: int
    repeats: int
    has_ellipsoids: bool

    @property
    def rank(self) -> int | None:
        """That of the kernel's approximation, if it needs one."""
        if self.n_rows <= MOST_ROWS_FOR_A_GRAM_MATRIX:
            return None
        return max(LEAST_RANK, 10 * max(self.counts))


def plan_study(X: Floats, n_clusters: int | None, *, is_labelled: bool) -> StudySize:
    """Give up repeats first, and long before rows: the same rows are in each, so more of them tell little."""
    n_distinct = len(np.unique(X[: 10 * MOST_ROWS], axis=0))
    if (X[0] == X).all():
        raise SweepError("its rows are all alike, so there is nothing to cluster.")
    most = max(2, min(MOST_TRIED_CLUSTERS, n_distinct // 8))
    counts = list(range(2, most + 1)) if n_clusters is None else [n_clusters]
    needed = ROWS_PER_CLUSTER * max(counts)
    n_rows = min(len(X), max(MOST_ROWS, needed))
    n_samples = len(_epsilons(n_rows, is_labelled))
    seconds = n_samples * sum(_seconds_per_sample(n_rows, X.shape[1], count) for count in counts)
    repeats = next((count for count in (10, 5) if count * seconds <= CPU_SECONDS / 4), 3)
    if repeats * seconds > CPU_SECONDS:
        affordable = int(round(n_rows * CPU_SECONDS / (repeats * seconds), -2))
        n_rows = min(n_rows, max(affordable, FEWEST_ROWS, needed))
    epsilons = _epsilons(n_rows, is_labelled)
    return StudySize(counts, epsilons, n_rows, repeats, X.shape[1] <= MOST_FEATURES_FOR_ELLIPSOIDS)


def _epsilons(n_rows: int, is_labelled: bool) -> list[float]:
    """Unlabelled rows hold their own junk, and the winner is applied to them as they are.

    A handful more shows which fits are fragile. Junk that outnumbers the smallest cluster would compete with
    it, and so choose a method for data that the user does not have.
    """
    if is_labelled:
        return [0, 0.1, 0.2, 0.3]
    return [0, next((share for share in (0.02, 0.01, 0.005) if share * n_rows <= HANDFUL), 0.002)]


def _seconds_per_sample(n_rows: int, n_features: int, n_clusters: int) -> float:
    """CPU time of all the settings on one sample, fitted to timings on one machine.

    It is a formula, and no trial run, so that a table gets the same config everywhere.
    """
    per_row = 1e-5 + 6e-7 * n_features + 1.5e-8 * n_features**2
    if n_features > MOST_FEATURES_FOR_ELLIPSOIDS:
        per_row = 1e-5 + 1e-7 * n_features
    return 0.04 + n_rows * (n_clusters + 5) * per_row


def sigma_exponents(X: Floats, counts: list[int], *, is_labelled: bool) -> tuple[int, int]:
    """Powers of 2 from half the 5% quantile of the distances between distinct rows to twice their median.

    Without labels, from a cluster's radius to its diameter and a little more: cohesion can hardly tell
    a narrower kernel's fragments from clusters.
    """
    distances = pdist(X[np.random.default_rng(0).permutation(len(X))[:ROWS_FOR_DISTANCES]])
    if not distances.any():
        raise SweepError("nearly all its rows are alike, so there is nothing to cluster.")
    within_share = 1 / max(np.median(counts), 2)  # of all pairs, those within a cluster
    near, median, diameter = np.quantile(distances[distances > 0], [0.05, 0.5, within_share])
    if not is_labelled:
        low = round(math.log2(diameter / 2))
        return low, low + 2
    near = min(max(near, median / 32), median / 2)  # between five and nine values
    return math.floor(math.log2(near / 2)), math.ceil(math.log2(2 * median))
