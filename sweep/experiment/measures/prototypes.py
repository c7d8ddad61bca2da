"""Measures of a fit's centres and covariances."""

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import cluster_means, squared_distance, squared_distances
from algorithms.core.fit import Floats, Labels
from sweep.experiment.measures.comparison import Comparison

CLOSE = 0.05  # as a share of the distance that a gap between two centres is held against


def count_centers(comparison: Comparison) -> int:
    """How many centres the fit has. Those that coincide count once, unless they are those of shapes."""
    fit = comparison.fit
    if fit.shapes is not None:
        return len(fit.centers)
    X, labels, radius = comparison.truth.clean.X, comparison.dataset_labels, comparison.truth.radius
    are_close = squared_distances(fit.centers, fit.centers) <= (CLOSE * radius) ** 2
    if np.count_nonzero(are_close) == len(fit.centers):
        return len(fit.centers)  # as in most fits, which then need not wait for the rest to compile
    return _count_distinct(fit.centers, X, labels, radius)


@compiled
def _count_distinct(centers: Floats, X: Floats, labels: Labels, radius: float) -> int:
    """Two centres coincide if they are close beside the data's radius, and beside their points' means.

    Merged fuzzy centres still split their points in two, but lie far closer than the halves' means.
    Two rings about one point, or two neighbours among far clusters, are as far apart as their means.
    """
    means, sizes = np.empty((0, 0)), np.zeros(len(centers), np.int64)
    count = len(centers)
    for j in range(1, len(centers)):
        for i in range(j):
            gap = squared_distance(centers, i, centers, j)
            if gap > (CLOSE * radius) ** 2:
                continue
            if not len(means):  # few fits get here
                for label in labels:
                    if label >= len(centers):
                        raise ValueError("each label must be the row of a centre, or -1 for noise")
                    if label >= 0:
                        sizes[label] += 1
                means = centers.copy()
                cluster_means(X, labels, means)
            if sizes[i] == 0 or sizes[j] == 0 or gap < CLOSE**2 * squared_distance(means, i, means, j):
                count -= 1
                break
    return count


def covariance_error(comparison: Comparison) -> float | None:
    """The mean over matched clusters of tr(AS⁻¹) − p − log det(AS⁻¹), for the fitted A and the true S.

    It is infinite if a fitted covariance is singular.
    """
    fit, truth = comparison.fit, comparison.truth
    if fit.covariances is None or truth.whiteners is None:
        return None
    fitted, matches = np.asarray(fit.covariances, np.float64), comparison.matches
    n_found, n_features = fit.centers.shape
    if fitted.shape != (n_found, n_features, n_features):
        raise ValueError(
            f"expected covariances of shape {(n_found, n_features, n_features)}, not {fitted.shape}"
        )
    whiteners = truth.whiteners
    if n_found < len(matches):  # of the true clusters that share a fitted one, the nearest is its match
        by_gap = np.argsort(np.square(truth.parameters - fit.centers[matches]).sum(axis=1))
        matches, first = np.unique(matches[by_gap], return_index=True)
        whiteners = whiteners[by_gap[first]]
    ratios = whiteners @ fitted[matches] @ whiteners.mT  # each has the eigenvalues of AS⁻¹
    signs, log_determinants = np.linalg.slogdet(ratios)
    if (signs <= 0).any():
        return np.inf
    return float((np.einsum("kii->", ratios) - log_determinants.sum()) / len(matches) - n_features)


def conics(comparison: Comparison) -> Floats | None:
    """(n_clusters, 6): the equations of the fitted shapes in the plane, in the order of the true ones."""
    if not comparison.compares_shapes or comparison.fit.centers.shape[1] != 2:
        return None
    return np.asarray(comparison.fit.shapes.conics()[comparison.matches])
