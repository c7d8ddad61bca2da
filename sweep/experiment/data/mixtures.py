"""Generators of Gaussian clusters.

A typical cluster has standard deviation 1, and ``separation`` is the distance between the two closest means.
Means and covariances are drawn before the points, so they do not depend on ``n_points``.
``df`` turns each Gaussian into Student's t with the same axes, and ``n_noise_features`` adds that many
standard normal columns, which tell nothing about the clusters.
"""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np

from algorithms.core.checks import Count, Positive, Rng, checked, number, whole_number
from algorithms.core.fit import Floats, Labels
from sweep.experiment.data.contamination import Freedom
from sweep.experiment.data.dataset import Dataset

AtLeastOne = Annotated[float, number("a number of at least 1", lambda v: v >= 1)]
ExtraCount = Annotated[int, whole_number(0)]

CANDIDATES_PER_CENTER = 8
MOST_COVARIANCE_ENTRIES = 2**22  # 32 MB. A larger mixture is drawn without its matrices, and carries none.


@checked
def gaussians(
    *,
    n_points: Count = 150,
    n_features: Count = 4,
    n_clusters: Count = 3,
    separation: Positive = 6.0,
    df: Freedom | None = None,
    n_noise_features: ExtraCount = 0,
    rng: Rng = None,
) -> Dataset:
    """Equally large Gaussian clusters, each with its own mean and covariance.

    Each has random principal axes, with standard deviations between 0.5 and 1.5 along them.
    """
    rng = np.random.default_rng(rng)
    centers = spaced_centers(n_clusters, n_features, separation, rng)
    deviations = rng.uniform(0.5, 1.5, (n_clusters, n_features, 1))
    labels = share_out(n_points, np.ones(n_clusters))
    if _is_large(n_clusters, n_features):
        seeds = rng.integers(2**63, size=n_clusters)

        def shape(i: int, points: Floats) -> Floats:
            return _scrambled(points * deviations[i, :, 0], np.random.default_rng(seeds[i]))

        return _mixture(centers, shape, labels, df, n_noise_features, rng)
    axes = deviations * _rotations(n_clusters, n_features, rng)
    return _mixture(centers, lambda i, points: points @ axes[i], labels, df, n_noise_features, rng)


@checked
def overlapping(
    *,
    n_points: Count = 300,
    n_features: Count = 2,
    n_clusters: Count = 3,
    separation: Positive = 3.0,
    df: Freedom | None = None,
    n_noise_features: ExtraCount = 0,
    rng: Rng = None,
) -> Dataset:
    """Gaussian clusters so close that they run into each other."""
    return gaussians(
        n_points=n_points,
        n_features=n_features,
        n_clusters=n_clusters,
        separation=separation,
        df=df,
        n_noise_features=n_noise_features,
        rng=rng,
    )


@checked
def unequal(
    *,
    n_points: Count = 300,
    n_features: Count = 2,
    n_clusters: Count = 3,
    separation: Positive = 6.0,
    imbalance: AtLeastOne = 9.0,
    df: Freedom | None = None,
    n_noise_features: ExtraCount = 0,
    rng: Rng = None,
) -> Dataset:
    """Round clusters, the largest with `imbalance` times the points and the variance of the smallest."""
    rng = np.random.default_rng(rng)
    centers = spaced_centers(n_clusters, n_features, separation, rng)
    sizes = imbalance ** np.linspace(1, 0, n_clusters)
    deviations, labels = np.sqrt(sizes / sizes.mean()), share_out(n_points, sizes)
    return _mixture(centers, lambda i, points: points * deviations[i], labels, df, n_noise_features, rng)


@checked
def elongated(
    *,
    n_points: Count = 300,
    n_features: Annotated[int, whole_number(2)] = 2,
    n_clusters: Count = 3,
    separation: Positive = 6.0,
    elongation: AtLeastOne = 8.0,
    df: Freedom | None = None,
    n_noise_features: ExtraCount = 0,
    rng: Rng = None,
) -> Dataset:
    """Parallel clusters side by side, each `elongation` times as long as it is wide."""
    rng = np.random.default_rng(rng)
    axes = _rotations(1, n_features, rng)[0]
    centers = spaced_centers(n_clusters, n_features - 1, separation, rng) @ axes[1:]
    axes[0] *= elongation
    labels = share_out(n_points, np.ones(n_clusters))
    return _mixture(centers, lambda _, points: points @ axes, labels, df, n_noise_features, rng)


def spaced_centers(n_clusters: int, n_features: int, separation: float, rng: np.random.Generator) -> Floats:
    """Random centres about the origin, of which the closest two are ``separation`` apart.

    Each is the candidate farthest from those before it. Purely random centres would leave one close pair
    and all the others far away.
    """
    candidates = rng.random((CANDIDATES_PER_CENTER * n_clusters, n_features))
    chosen, gap = [0], 1.0
    nearest = np.full(len(candidates), np.inf)
    for _ in range(n_clusters - 1):
        nearest = np.minimum(nearest, np.square(candidates - candidates[chosen[-1]]).sum(axis=1))
        chosen.append(int(nearest.argmax()))
        gap = nearest[chosen[-1]] ** 0.5  # gaps only shrink, so the last is the smallest
    centers: Floats = candidates[chosen] - candidates[chosen].mean(axis=0)
    return centers * (separation / gap)


def share_out(n_points: int, sizes: Floats) -> Labels:
    """Sorted labels that give each cluster one point, and the rest in proportion to ``sizes``."""
    spare = n_points - len(sizes)
    if spare < 0:
        raise ValueError(f"n_points must be at least n_clusters ({len(sizes)}), not {n_points}")
    ends = np.rint(spare * np.cumsum([0, *sizes]) / sizes.sum()).astype(np.int64)
    return np.repeat(np.arange(len(sizes)), 1 + np.diff(ends))


def _rotations(count: int, n_features: int, rng: np.random.Generator) -> Floats:
    """(count, n_features, n_features): in each, the rows are random orthonormal axes."""
    return np.linalg.qr(rng.standard_normal((count, n_features, n_features))).Q.transpose(0, 2, 1)


def _scrambled(points: Floats, rng: np.random.Generator) -> Floats:
    """The points under a random rotation that needs no matrix: sign flips and cosine transforms."""
    from scipy.fft import dct  # slow to import, and only large mixtures need it

    for _ in range(2):
        points = dct(points * rng.choice([-1.0, 1.0], points.shape[1]), norm="ortho")
    return points


def _is_large(n_clusters: int, n_features: int) -> bool:
    return n_clusters * n_features**2 > MOST_COVARIANCE_ENTRIES


def _mixture(
    centers: Floats,
    shape: Callable[[int, Floats], Floats],
    labels: Labels,
    df: float | None,
    n_noise_features: int,
    rng: np.random.Generator,
) -> Dataset:
    """``shape(i, points)`` is the linear map from standard normal points to cluster i's, about the origin."""
    n_clusters, n_features = centers.shape
    X = rng.standard_normal((len(labels), n_features))
    inflation = 1.0  # of the covariances, by heavy tails
    if df is not None:
        X *= np.sqrt(df / rng.chisquare(df, (len(X), 1)))
        inflation = df / (df - 2) if df > 2 else math.inf
    for cluster, center in enumerate(centers):
        members = labels == cluster
        X[members] = center + shape(cluster, X[members])
    if n_noise_features:
        X = np.column_stack([X, rng.standard_normal((len(X), n_noise_features))])
        centers = np.pad(centers, ((0, 0), (0, n_noise_features)))
    if inflation == math.inf or _is_large(*centers.shape):
        return Dataset(X, labels, centers)
    identity = np.eye(X.shape[1])
    covariances = np.repeat(identity[None], n_clusters, axis=0)
    for cluster in range(n_clusters):
        axes = shape(cluster, identity[:n_features, :n_features])
        covariances[cluster, :n_features, :n_features] = inflation * (axes.T @ axes)
    return Dataset(X, labels, centers, covariances=covariances)
