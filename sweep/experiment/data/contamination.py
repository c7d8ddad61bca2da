"""Contamination models: each draws ``n_outliers`` rows for the clean rows X.

For a regression dataset, X holds the features and then the response. From the same ``rng``, fewer outliers
are a prefix of more, and no direction depends on ``distance``, so neighbouring cells of a sweep differ only
as their coordinates say. A model that names ``labels``, ``centers`` or ``covariances`` is given the clean
data's, or None where they have none.
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np

from algorithms.core.checks import Function, NonNegative, Positive, Rng, checked, number
from algorithms.core.fit import Floats, Labels
from sweep.experiment.data.regions import closest_clusters, cluster_regions

# With fewer degrees of freedom, draws overflow.
Freedom = Annotated[float, number("a number of at least 0.2", lambda v: v >= 0.2)]
Coverage = Annotated[float, number("above 0 and below 1", lambda v: 0 < v < 1)]

CANDIDATES = 256  # drawn at a time by `away`, however many it needs, so that fewer are a prefix of more


def regression_only(model: Function) -> Function:
    """Mark a model that needs a response, so that a sweep refuses it for other datasets."""
    vars(model)["regression_only"] = True
    return model


def replaces_cells(model: Function) -> Function:
    """Mark a model ``f(X, n_cells, ...)`` that alters so many cells of X, and returns the whole table."""
    vars(model)["replaces_cells"] = True
    return model


@checked
def uniform(X: Floats, n_outliers: int, *, spread: Positive = 1.0, rng: Rng = None) -> Floats:
    """Uniform in the clean data's bounding box, enlarged `spread` times about its centre."""
    low, high = X.min(axis=0), X.max(axis=0)
    offsets = np.random.default_rng(rng).random((n_outliers, X.shape[1])) - 0.5
    outliers: Floats = (low + high) / 2 + spread * (high - low) * offsets
    return outliers


@checked
def point(X: Floats, n_outliers: int, *, distance: NonNegative = 10.0, rng: Rng = None) -> Floats:
    """All at one place, `distance` RMS radii from the clean data's mean."""
    return cluster(X, n_outliers, distance=distance, width=0.0, rng=rng)


@checked
def cluster(
    X: Floats, n_outliers: int, *, distance: NonNegative = 10.0, width: NonNegative = 0.1, rng: Rng = None
) -> Floats:
    """A tight Gaussian, `width` RMS radii in size and `distance` RMS radii from the clean data's mean."""
    rng = np.random.default_rng(rng)
    n_features = X.shape[1]
    direction = _direction(n_features, rng)
    scatter = rng.standard_normal((n_outliers, n_features)) / n_features**0.5
    outliers: Floats = X.mean(axis=0) + rms_radius(X) * (distance * direction + width * scatter)
    return outliers


@checked
def heavy_tailed(
    X: Floats, n_outliers: int, *, df: Freedom = 1.0, spread: Positive = 1.0, rng: Rng = None
) -> Floats:
    """Student's t (Cauchy at `df` = 1) about the clean mean, at `spread` times each column's deviation."""
    rng = np.random.default_rng(rng)
    tails = np.random.default_rng(rng.integers(2**63))  # a stream of its own keeps the prefixes equal
    stretch = np.sqrt(df / tails.chisquare(df, (n_outliers, 1)))
    offsets = stretch * rng.standard_normal((n_outliers, X.shape[1]))
    outliers: Floats = X.mean(axis=0) + spread * X.std(axis=0) * offsets
    return outliers


@checked
def away(
    X: Floats,
    n_outliers: int,
    *,
    spread: Positive = 1.5,
    coverage: Coverage = 0.99,
    labels: Labels | None = None,
    centers: Floats | None = None,
    covariances: Floats | None = None,
    rng: Rng = None,
) -> Floats:
    """As `uniform`, but outside the ellipsoid that holds the share `coverage` of each cluster.

    The box grows if it leaves no room outside them.
    """
    rng = np.random.default_rng(rng)
    regions = cluster_regions(X, labels, centers, covariances, coverage)
    outliers = X[:0]
    while len(outliers) < n_outliers:
        candidates = uniform(X, CANDIDATES, spread=spread, rng=rng)
        for region in regions:
            candidates = candidates[~region.holds(candidates)]
        if len(candidates):
            outliers = np.concatenate([outliers, candidates])
        elif np.ptp(X, axis=0).any():
            spread *= 1.25
        else:
            raise ValueError("away needs clean points that are not all the same")
    return outliers[:n_outliers]


@checked
def bridge(
    X: Floats,
    n_outliers: int,
    *,
    width: NonNegative = 0.02,
    labels: Labels | None = None,
    centers: Floats | None = None,
    rng: Rng = None,
) -> Floats:
    """Along the gap between the two closest clusters, in a band that is `width` RMS radii wide."""
    if centers is None or len(centers) < 2 or centers.shape[1] != X.shape[1]:
        raise ValueError("bridge needs a clustering dataset with labels or centres of at least two clusters")
    rng = np.random.default_rng(rng)
    along = np.random.default_rng(rng.integers(2**63))  # a stream of its own keeps the prefixes equal
    start, end = closest_clusters(X, labels, centers)
    scatter = rng.standard_normal((n_outliers, X.shape[1])) / X.shape[1] ** 0.5
    outliers: Floats = start + along.random((n_outliers, 1)) * (end - start) + width * rms_radius(X) * scatter
    return outliers


@replaces_cells
@checked
def cellwise(X: Floats, n_cells: int, *, distance: NonNegative = 10.0, rng: Rng = None) -> Floats:
    """Replaces the share ε of the cells, each by its column's mean ± `distance` standard deviations."""
    rng = np.random.default_rng(rng)
    rows, columns = np.divmod(rng.permutation(X.size)[:n_cells], X.shape[1])
    signs = np.where(rng.random(n_cells) < 0.5, -1.0, 1.0)
    deviations = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
    table = X.copy()
    table[rows, columns] = X.mean(axis=0)[columns] + signs * distance * deviations[columns]
    return table


@regression_only
@checked
def vertical(X: Floats, n_outliers: int, *, distance: NonNegative = 10.0, rng: Rng = None) -> Floats:
    """For regression: copies of clean rows, the response moved by `distance` standard deviations."""
    return _moved_copies(X, n_outliers, slice(-1, None), distance, np.random.default_rng(rng))


@regression_only
@checked
def leverage(X: Floats, n_outliers: int, *, distance: NonNegative = 10.0, rng: Rng = None) -> Floats:
    """For regression: copies of clean rows, the features moved by `distance` RMS radii."""
    return _moved_copies(X, n_outliers, slice(-1), distance, np.random.default_rng(rng))


def rms_radius(X: Floats) -> float:
    """The root mean square distance of the rows from their mean."""
    return float(np.sqrt(X.var(axis=0).sum()))


def _direction(n_features: int, rng: np.random.Generator) -> Floats:
    direction = rng.standard_normal(n_features)
    return direction / float(np.sqrt(np.square(direction).sum()))


def _moved_copies(X: Floats, count: int, columns: slice, distance: float, rng: np.random.Generator) -> Floats:
    shift = distance * rms_radius(X[:, columns]) * _direction(X[:, columns].shape[1], rng)
    copies = X[rng.integers(len(X), size=count)]
    copies[:, columns] += shift
    return copies


BUILT_IN: dict[str, Callable[..., Floats]] = {
    model.__name__: model
    for model in (uniform, point, cluster, heavy_tailed, away, bridge, cellwise, vertical, leverage)
}
