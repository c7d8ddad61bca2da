"""Where the true clusters lie, for the contamination models that keep out of them or go between them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from algorithms.core.fit import Floats, Labels

RIDGE = 1e-9  # of each column's variance, so that a flat cluster still has an ellipsoid
LEAST_AGREEMENT = 0.65  # of classes with the nearer centre. Below it, the centres do not describe them.


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The points within a squared Mahalanobis distance of ``limit`` from ``center``."""

    center: Floats
    whitener: Floats  # a matrix, or the vector of a diagonal one
    limit: float = 0.0

    def squared_distances(self, points: Floats) -> Floats:
        offsets = points - self.center
        whitened = offsets @ self.whitener.T if self.whitener.ndim == 2 else offsets * self.whitener
        return np.asarray(np.square(whitened).sum(axis=1))

    def holds(self, points: Floats) -> NDArray[np.bool_]:
        return self.squared_distances(points) <= self.limit


def cluster_regions(
    X: Floats, labels: Labels | None, centers: Floats | None, covariances: Floats | None, coverage: float
) -> list[Ellipsoid]:
    """For each cluster, the ellipsoid that holds the share ``coverage`` of it.

    With true covariances it is the Gaussian's. Otherwise it is estimated from the cluster's points, and
    data without labels or centres are one cluster.
    """
    from scipy.special import chdtri  # slow to import, and most studies never need it

    if centers is not None and centers.shape[1] == X.shape[1]:
        if covariances is not None:
            limit = float(chdtri(X.shape[1], 1 - coverage))
            pairs = zip(centers, whiteners(covariances), strict=True)
            return [Ellipsoid(center, whitener, limit) for center, whitener in pairs]
        labels = _classes(X, labels, centers)
    groups = [X] if labels is None else [X[labels == label] for label in np.unique(labels)]
    ridge = RIDGE * np.where(np.ptp(X, axis=0) > 0, X.var(axis=0), 1.0)
    return [_around(group, ridge, coverage) for group in groups]


def closest_clusters(X: Floats, labels: Labels | None, centers: Floats) -> tuple[Floats, Floats]:
    """The ends of the gap between the two clusters whose centres are closest.

    It is the middle half of the way between those centres. Where one cluster surrounds the other, it is
    the way between their two closest points.
    """
    from algorithms.core.distances import nearest_centers, squared_distances  # these load numba

    gaps = squared_distances(centers, centers)
    np.fill_diagonal(gaps, np.inf)
    pair = np.array(np.unravel_index(gaps.argmin(), gaps.shape))
    labels = _classes(X, labels, centers)
    first, second = X[labels == pair[0]], X[labels == pair[1]]
    if len(first) and len(second):
        members = np.isin(labels, pair)
        if (pair[nearest_centers(X[members], centers[pair])[0]] == labels[members]).mean() < LEAST_AGREEMENT:
            nearest, distances = nearest_centers(first, second)
            return first[distances.argmin()], second[nearest[distances.argmin()]]
    start, end = centers[pair]
    return 0.75 * start + 0.25 * end, 0.25 * start + 0.75 * end


def _classes(X: Floats, labels: Labels | None, centers: Floats) -> Labels:
    from algorithms.core.distances import nearest_centers

    return nearest_centers(X, centers)[0] if labels is None else labels


def _around(points: Floats, ridge: Floats, coverage: float) -> Ellipsoid:
    center, (n_points, n_features) = points.mean(axis=0), points.shape
    offsets = points - center
    if n_points > 2 * n_features:
        whitener = whiteners(offsets.T @ offsets / n_points + np.diag(ridge))
    else:  # too few points for a covariance
        whitener = (points.var(axis=0) + ridge) ** -0.5
    distances = Ellipsoid(center, whitener).squared_distances(points)
    return Ellipsoid(center, whitener, float(np.quantile(distances, coverage, method="higher")))


def whiteners(covariances: Floats) -> Floats:
    """For a covariance S, or each of a stack, a W with W S Wᵀ = I."""
    return np.asarray(np.linalg.inv(np.linalg.cholesky(covariances)))
