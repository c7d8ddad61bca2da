"""Generators of points along curves in the plane.

A curve reaches at most 1 from its centre, ``separation`` is the distance between the two closest centres, and
``noise`` is the standard deviation added to each coordinate. By default the curves cross.
Moons and rings carry labels alone: they test whether a method follows a shape, not whether it can name it.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from algorithms.core.checks import Count, NonNegative, Rng, checked
from algorithms.core.fit import Floats, Labels
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.mixtures import share_out, spaced_centers

# (cluster, position in [0, 1]) -> offset from the cluster's centre as x + iy
Curve = Callable[[Labels, Floats], NDArray[np.complexfloating]]

OUTLINE_POINTS = 64


@checked
def lines(
    *,
    n_points: Count = 300,
    n_clusters: Count = 3,
    separation: NonNegative = 0.5,
    noise: NonNegative = 0.03,
    rng: Rng = None,
) -> Dataset:
    """Line segments of length 2 in the plane, at evenly spread angles."""
    rng = np.random.default_rng(rng)
    centers = spaced_centers(n_clusters, 2, separation, rng)
    directions = _directions(n_clusters, rng)
    return _along(lambda i, t: directions[i] * (2 * t - 1), centers, n_points, noise, rng)


@checked
def circles(
    *,
    n_points: Count = 300,
    n_clusters: Count = 3,
    separation: NonNegative = 1.0,
    noise: NonNegative = 0.03,
    rng: Rng = None,
) -> Dataset:
    """Circles in the plane, with radii from 1 down to 0.6."""
    rng = np.random.default_rng(rng)
    centers = spaced_centers(n_clusters, 2, separation, rng)
    radii = np.linspace(1, 0.6, n_clusters)
    return _along(lambda i, t: radii[i] * np.exp(2j * np.pi * t), centers, n_points, noise, rng)


@checked
def ellipses(
    *,
    n_points: Count = 300,
    n_clusters: Count = 2,
    separation: NonNegative = 1.0,
    noise: NonNegative = 0.03,
    rng: Rng = None,
) -> Dataset:
    """Ellipses in the plane with half-axes 1 and 0.5, at evenly spread angles."""
    rng = np.random.default_rng(rng)
    centers = spaced_centers(n_clusters, 2, separation, rng)
    directions = _directions(n_clusters, rng)

    def ellipse(i: Labels, t: Floats) -> NDArray[np.complexfloating]:
        return directions[i] * (np.cos(2 * np.pi * t) + 0.5j * np.sin(2 * np.pi * t))

    return _along(ellipse, centers, n_points, noise, rng)


@checked
def moons(*, n_points: Count = 300, noise: NonNegative = 0.05, rng: Rng = None) -> Dataset:
    """Two half circles of radius 1 that reach into each other."""
    rng = np.random.default_rng(rng)
    labels = share_out(n_points, np.ones(2))
    arc = np.exp(1j * np.pi * rng.random(n_points))
    return _blurred(np.where(labels == 0, arc, 1 + 0.5j - arc), labels, noise, rng)


@checked
def rings(
    *, n_points: Count = 300, n_clusters: Count = 2, noise: NonNegative = 0.03, rng: Rng = None
) -> Dataset:
    """Circles about one point, with evenly spaced radii up to 1."""
    rng = np.random.default_rng(rng)
    labels = share_out(n_points, np.ones(n_clusters))
    return _blurred((labels + 1) / n_clusters * np.exp(2j * np.pi * rng.random(n_points)), labels, noise, rng)


def _blurred(
    points: NDArray[np.complexfloating], labels: Labels, noise: float, rng: np.random.Generator
) -> Dataset:
    X = np.column_stack([points.real, points.imag])
    return Dataset(X + noise * rng.standard_normal(X.shape), labels)


def _directions(count: int, rng: np.random.Generator) -> NDArray[np.complexfloating]:
    """Unit vectors that divide a half turn evenly, from a random start."""
    return np.asarray(np.exp(1j * np.pi * (rng.random() + np.arange(count) / count)))


def _along(curve: Curve, centers: Floats, n_points: int, noise: float, rng: np.random.Generator) -> Dataset:
    def points(cluster: Labels, position: Floats) -> Floats:
        offset = curve(cluster, position)
        return np.asarray(centers[cluster] + np.stack([offset.real, offset.imag], axis=-1))

    labels = share_out(n_points, np.ones(len(centers)))
    X = points(labels, rng.random(n_points)) + noise * rng.standard_normal((n_points, 2))
    outlines = points(np.arange(len(centers))[:, None], (np.arange(OUTLINE_POINTS) + 0.5) / OUTLINE_POINTS)
    return Dataset(X, labels, centers, outlines=outlines)
