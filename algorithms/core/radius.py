"""The cluster radius: the typical distance between two points of one cluster, which defaults are measured in.

A point's reach is the distance that takes in half a cluster's share of the data. The median reach depends
on no start and withstands outliers, but it sees only the majority. So it is raised in two cases: when many
rows are tied, to the median reach among the distinct rows, and when a wider cluster stands clear of the
others, to that cluster's own. Neither may raise it so far that it blurs two clusters together.

Functions here take the distances among a sample of the rows, so they also serve a kernel's feature space.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from algorithms.core.compiled import compiled
from algorithms.core.distances import squared_distances
from algorithms.core.fit import Floats, Labels
from algorithms.core.pairwise import is_wide, pairwise_distances
from algorithms.core.sharing import shared

RADII_BETWEEN_CLUSTERS = 3.0  # the least that a raised radius leaves
SMALL_CLUSTER = 1 / 16  # of an equal share: a smaller group has no say, and one twice as large a full say
FEWEST_POINTS = 6  # a smaller group is no evidence of a cluster


def cluster_radius(X: Floats, n_clusters: int) -> float:
    """The typical distance between two points of one cluster, in the data's units and always above 0."""

    def measure() -> float:
        sample = X[probes(len(X), n_clusters)]
        squared = pairwise_distances(sample) if is_wide(sample) else squared_distances(sample, sample)
        return radius_among(squared, n_clusters, X.shape[1])

    return shared(X, ("cluster radius", n_clusters), measure)


def probes(n_points: int, n_clusters: int) -> Labels:
    """The rows that stand for the data when its scale is measured: all, or a fixed random sample."""
    return fixed_sample(n_points, max(256, min(32 * n_clusters, 2048), 4 * n_clusters))


@lru_cache(maxsize=64)
def fixed_sample(n_points: int, size: int) -> Labels:
    """Up to ``size`` random rows, the same at every call, so that a scale does not depend on the seed."""
    return np.sort(np.random.default_rng(0).choice(n_points, min(n_points, size), replace=False))


def radius_among(squared: Floats, n_clusters: int, n_features: int = 2) -> float:
    """The cluster radius, from the (n, n) squared distances among the probes."""
    ranked, n = np.sort(squared, axis=1), len(squared)
    if not ranked[0, -1] > 0:  # all rows are one point, which has no scale
        return 1.0
    typical = _median(_neighbours(ranked, n // (2 * n_clusters)))
    distinct = np.flatnonzero(squared.argmin(axis=1) == np.arange(n))
    raised = typical
    if 1 < len(distinct) < n:
        among_distinct = np.sort(squared[distinct][:, distinct], axis=1)
        # Past the nearest neighbour, which may be a copy of the row that has moved a little.
        raised = _median(_neighbours(among_distinct, max(len(distinct) // (2 * n_clusters), 2)))
    if n_clusters > 1:
        raised = _raise_to_wide_groups(squared, ranked, typical, raised, n_clusters, n_features)
    return raised or math.sqrt(ranked[0, -1])


def _raise_to_wide_groups(
    squared: Floats, ranked: Floats, typical: float, least: float, n_clusters: int, n_features: int
) -> float:
    """The larger of ``least`` and the widest group's radius, within the limit that the gaps set."""
    fewest = max(SMALL_CLUSTER * len(squared) / n_clusters, FEWEST_POINTS)
    peaks, prominent = _density_peaks(squared, ranked, int(fewest), typical, n_features)
    peaks, prominent = peaks[:n_clusters], prominent[:n_clusters]
    if len(peaks) < 2:
        return least
    widths, limit = _survey_groups(squared[peaks], ranked, fewest, n_clusters, n_features)
    radius = min(max(least, widths[-1]), max(typical, limit))
    # Beside a majority the other clusters are small. One that is too small to show leaves its peak to split
    # another, and the gap between the halves sets the limit. So if a few peaks are weak, look again without
    # them. The halves could be two real clusters, so it takes two wide groups to overrule them.
    to_peaks = squared[peaks[prominent]]
    few_are_weak = max(len(peaks) / 2, 2) < len(to_peaks) < len(peaks)
    if few_are_weak and np.bincount(to_peaks.argmin(axis=0)).max() > len(squared) / 2:
        widths, limit = _survey_groups(to_peaks, ranked, fewest, n_clusters, n_features)
        radius = max(radius, min(widths[-2], limit))
    return radius


def _median(squared: Floats) -> float:
    """The root of the lower median, which is one of the values even when half of them are far off."""
    middle = (len(squared) - 1) // 2
    return math.sqrt(max(np.partition(squared, middle)[middle], 0))


def _neighbours(ranked: Floats, rank: int) -> Floats:
    """Each row's squared distance to its neighbour of that rank, from rows in ascending order."""
    return ranked[:, min(max(rank, 1), len(ranked) - 1)]


def _survey_groups(
    to_peaks: Floats, ranked: Floats, fewest: float, n_clusters: int, n_features: int
) -> tuple[list[float], float]:
    """The groups' radii in ascending order, and the largest radius that their gaps allow.

    A group is the points nearest to one peak. Its radius counts as 0 unless it stands clear of the others.
    """
    n = len(ranked)
    groups, to_other_peak = to_peaks.argmin(axis=0), np.partition(to_peaks, 1, axis=0)[1]
    widths, gaps = [0.0, 0.0], []
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        size, gap = len(members), _median(to_other_peak[members])
        inner, width, reach = (
            _median(_neighbours(ranked, rank)[members])
            for rank in (size // 4, size // 2, n // (2 * n_clusters))
        )
        gaps.append(gap)
        if inner > 0:
            # Twice the neighbours lie twice as far along a line, as when all outliers are in one column.
            directions = 1 / max(0.8 * (width / inner - 1), 1 / n_features)
            # Each test is passed by degrees, so that the radius never jumps.
            say = _ramp(gap / (width * _chance_gap(size, directions)), 1.15) * _ramp(size / fewest, 2)
            widths.append(say * min(width, reach))  # a large group may be several clusters
    short_gap = sorted(gaps)[len(gaps) // 4]  # among many peaks, a few may share a cluster
    return sorted(widths), short_gap / RADII_BETWEEN_CLUSTERS


def _chance_gap(size: float, directions: float) -> float:
    """The most, in its own widths, that a clump of scattered outliers lies from the next peak by chance.

    The constants come from simulated scatter. Few points, spread in few directions, clump most.
    """
    return 1.2 + 4 / directions * (1 + 10 / size)


def _density_peaks(
    squared: Floats, ranked: Floats, rank: int, typical: float, n_features: int
) -> tuple[Labels, NDArray[np.bool_]]:
    """Rows in order of their distance from any denser row, for their own density (Rodriguez and Laio, 2014).

    Peaks too far apart for chance come first, the densest leading, so no loose group displaces a cluster.
    Also says which are prominent: farther from a denser row than a peak within a cluster would be.
    """
    sparseness = _neighbours(ranked, rank)
    to_denser = _to_lower(squared, sparseness.argsort(kind="stable").argsort())
    apart = np.flatnonzero(to_denser > 0)
    gap, own = np.sqrt(to_denser[apart]), np.sqrt(np.abs(sparseness[apart]))
    # Within a cluster, chance and ties make peaks too. They are no farther apart than the typical reach.
    with np.errstate(divide="ignore", over="ignore"):
        prominence = gap / np.maximum(own, typical)
    prominent = prominence > _chance_gap(math.inf, n_features)
    clear = prominent & (gap > own * _chance_gap(rank, n_features))
    order = np.lexsort((-gap, np.where(clear, own, -prominence), ~clear))
    return apart[order], prominent[order]


@compiled
def _to_lower(squared: Floats, place: Labels) -> Floats:
    """Each row's least squared distance to a row with a lower ``place``."""
    least = np.empty(len(place))
    for j in range(len(place)):
        least[j] = np.inf
    for i in range(len(place)):
        for j in range(len(place)):
            least[j] = min(least[j], squared[i, j] if place[i] < place[j] else np.inf)
    return least


def _ramp(value: float, full: float) -> float:
    """0 up to 1, then rising evenly to 1 at ``full``."""
    return min(max((value - 1) / (full - 1), 0.0), 1.0)
