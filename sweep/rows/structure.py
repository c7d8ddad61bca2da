"""Whether rows are clustered at all, and whether a given clustering's parts lie apart."""

import math
from itertools import combinations

import numpy as np

from algorithms.core.fit import Floats, Labels
from algorithms.gaussian.methods import rimle
from sweep.experiment.measures.cohesion import HANDFUL, nearest_others, without_noise
from sweep.rows.background import bic
from sweep.rows.outliers import fit_outlier_rule

DEEP = 2.1  # standard errors: a valley this deep parts two clusters
CERTAIN = 4.0  # a valley that even a method in search of one does not find in a single Gaussian
MOST_COMPONENTS = 8
ROWS_PER_COMPONENT = 40


def shallowest_valley(X: Floats, labels: Labels, n_clusters: int) -> float:
    """How clearly the rows thin out between the two clusters that are least apart, in standard errors.

    Outliers take no part. It is −∞ if some cluster is no cluster: a handful of rows, or scattered rows whose
    neighbours lie mostly in the others.
    """
    if n_clusters < 2 or (labels < 0).all():
        return -math.inf
    inside = fit_outlier_rule(X, labels).scores(X) <= 1
    X, labels = X[inside], without_noise(X, labels)[inside]
    sizes = np.bincount(labels, minlength=n_clusters)
    if sizes.min() <= HANDFUL:
        return -math.inf
    neighbors = nearest_others(X)
    links = np.zeros((len(sizes), len(sizes)))
    np.add.at(links, (labels[:, None], labels[neighbors]), 1)
    if (links.diagonal() < 0.4 * sizes * np.minimum(sizes - 1, neighbors.shape[1])).any():
        return -math.inf
    inner = [_links_across_middle(X, labels == cluster, neighbors) for cluster in range(len(sizes))]
    depths = []
    for a, b in combinations(range(len(sizes)), 2):
        depth = _valley_along_line(X[labels == a], X[labels == b])
        # Curved clusters overlap on any line. They are apart if next to no neighbours link them.
        is_cut_off = min(inner[a], inner[b]) > 40 + 10 * (links[a, b] + links[b, a])
        depths.append(max(depth, DEEP) if is_cut_off else depth)
    return min(depths)


def _valley_along_line(first: Floats, second: Floats) -> float:
    """On Fisher's discriminant: the rows at the lower peak, less those in the valley."""
    deviations = np.concatenate([first - first.mean(axis=0), second - second.mean(axis=0)])
    scatter = deviations.T @ deviations / len(deviations)
    ridge = 5 * scatter.trace() / len(deviations) + 1e-12  # few rows would find a gap along some line
    direction = np.linalg.solve(
        scatter + ridge * np.eye(len(scatter)), second.mean(axis=0) - first.mean(axis=0)
    )
    start, end = np.median(first @ direction), np.median(second @ direction)
    if end <= start:
        return 0.0
    places = (np.concatenate([first, second]) @ direction - start) / (end - start)
    depths = []
    for reach in (0.125, 0.2):
        counts = (np.abs(places[:, None] - [0, 1, 0.35, 0.5, 0.65]) < reach).sum(axis=0)
        peak, valley = counts[:2].min(), counts[2:].min()
        depths.append((peak - valley) / math.sqrt(peak + valley + 1))
    return float(np.mean(depths))


def _links_across_middle(X: Floats, is_member: Labels, neighbors: Labels) -> int:
    """How many links to neighbours are cut by halving a cluster across its longest axis."""
    centred = X[is_member] - X[is_member].mean(axis=0)
    along = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    side = np.zeros(len(X))
    side[is_member] = np.where(along > np.median(along), 1, -1)
    return int(np.count_nonzero(side[neighbors] * side[:, None] < 0))


def evidence_against_one_gaussian(X: Floats) -> float:
    """The BIC of one Gaussian, less the best BIC of two to four. Each has uniform noise beside it.

    They are fitted to as many principal components as the rows can support.
    """
    points = _leading_components(X)
    n, n_features = points.shape
    n_distinct = len(np.unique(points, axis=0))
    if n_features == 0 or n_distinct < 2:
        return 0.0
    log_uniform = -float(np.log(np.ptp(points, axis=0)).sum())

    def bic_of(count: int) -> float:
        fit = rimle(points, count, log_delta=log_uniform, ratio=100, max_noise=0.3, tol=1e-5, rng=0)
        return bic(fit, n)

    return bic_of(1) - min(bic_of(count) for count in range(2, min(4, n_distinct) + 1))


def _leading_components(X: Floats) -> Floats:
    """Each with deviation 1. Far rows are drawn in while the axes are found, so that they choose none."""
    centred = X - np.median(X, axis=0)
    spans = np.linalg.norm(centred, axis=1)
    limit = np.quantile(spans, 0.75) or spans.max() or 1.0
    drawn_in = centred / np.maximum(spans / limit, 1)[:, None]
    _, spreads, axes = np.linalg.svd(drawn_in - drawn_in.mean(axis=0), full_matrices=False)
    count = min(max(2, len(X) // ROWS_PER_COMPONENT), MOST_COMPONENTS)
    kept = np.flatnonzero(spreads[:count] > 1e-6 * spreads[0])
    return np.asarray(centred @ axes[kept].T / spreads[kept] * math.sqrt(len(X)))
