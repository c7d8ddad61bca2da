"""Where to look for the worst place: along rays that leave the fit to the clean points.

A robust method follows a mass of outliers up to some distance and then lets go, so its bias rises along
such a ray and falls off a cliff. The search needs one cliff per ray, in any number of features.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from algorithms.core.distances import nearest_centers, squared_distances
from algorithms.core.fit import Floats
from sweep.experiment.data.contamination import rms_radius


@dataclass(frozen=True, eq=False)
class Ray:
    """The places ``origin + length * step``. One ``step`` is about the spread of the clean points there."""

    origin: Floats
    step: Floats

    def at(self, length: float) -> Floats:
        return self.origin + length * self.step

    def length_to(self, place: Floats) -> float:
        return float(np.linalg.norm(place - self.origin) / np.linalg.norm(self.step))


class Terrain(Protocol):
    """The clean rows as the search sees them. For a regression, a row's last column is the response."""

    reach: float  # no outlier is farther from the clean mean, in RMS radii
    bias_unit: float  # about the largest bias of a fit that stays among the clean rows

    def distance(self, rows: Floats) -> Floats:
        """How far each row is from the clean mean, in RMS radii."""

    def chart(self, rows: Floats) -> Floats:
        """The rows on a map without units, on which far places lie closer together, as their fits do."""

    def longest(self, ray: Ray) -> float:
        """The length at which a ray goes out of reach."""

    def open_rays(self, rng: np.random.Generator) -> list[Ray]:
        """A few rays whose far ends are likeliest to capture the fit."""

    def rays(self) -> Iterator[Ray]:
        """The promising rays, best first."""

    def random_ray(self, rng: np.random.Generator) -> Ray: ...

    def turned(self, ray: Ray, size: float, rng: np.random.Generator) -> Ray:
        """A random neighbour of a ray. A ``size`` of 1 is a large change."""


class Clusters:
    """Rays from each fitted centre.

    Parameters
    ----------
    X : (n_points, n_features) array
        The clean points.
    truth : (n_clusters, n_features) array
        The centres that bias is measured from.
    fitted : (n_found, n_features) array
        The centres that the method finds in the clean points.
    reach : float
        In RMS radii.
    """

    def __init__(self, X: Floats, truth: Floats, fitted: Floats, reach: float) -> None:
        self.reach = reach
        self._mean, self._radius = X.mean(axis=0), rms_radius(X) or 1.0
        self.bias_unit = self._radius
        labels, _ = nearest_centers(X, fitted)
        self._offsets = X - fitted[labels]
        self._spread = math.sqrt(np.square(self._offsets).sum(axis=1).mean()) or self._radius
        used = np.unique(labels)
        in_reach = self.distance(fitted[used]) < reach
        self._centers = np.where(in_reach[:, None], fitted[used], self._mean)
        self._errors = self._centers - truth[nearest_centers(self._centers, truth)[0]]
        self._axes = np.array([_long_axis(self._offsets[labels == label]) for label in used])

    def distance(self, rows: Floats) -> Floats:
        return np.asarray(np.linalg.norm(rows - self._mean, axis=1) / self._radius)

    def chart(self, rows: Floats) -> Floats:
        return _compressed((rows - self._mean) / self._radius)

    def longest(self, ray: Ray) -> float:
        return _exit_length(ray.origin - self._mean, ray.step, self.reach * self._radius)

    def open_rays(self, rng: np.random.Generator) -> list[Ray]:
        """Away from all clusters, where a mass costs most unless it is given a centre; one to each side."""
        directions = np.array([_unit(each) for each in rng.standard_normal((64, len(self._mean)))])
        ends = self._mean + min(self.reach, 3) * self._radius * directions
        room = squared_distances(ends, self._centers).min(axis=1)
        first = directions[room.argmax()]
        second = directions[np.where(directions @ first < 0.5, room, -1).argmax()]
        return [Ray(self._mean, self._spread * direction) for direction in (first, second)]

    def rays(self) -> Iterator[Ray]:
        centers, errors, axes = self._centers, self._errors, self._axes
        gaps = squared_distances(centers, centers) + np.diag(np.full(len(centers), np.inf))
        to_neighbour = centers[gaps.argmin(axis=1)] - centers
        most_wrong_first = np.argsort(-np.linalg.norm(errors, axis=1), kind="stable")
        outward = centers - self._mean
        # A pull along a centre's own error adds to that error in full, so it comes first.
        for directions in (errors, outward, to_neighbour, axes, -axes, -outward, -to_neighbour):
            for i in most_wrong_first:
                if directions[i].any():
                    yield Ray(centers[i], self._spread * _unit(directions[i]))

    def random_ray(self, rng: np.random.Generator) -> Ray:
        return Ray(self._centers[rng.integers(len(self._centers))], self._spread * self._direction(rng))

    def turned(self, ray: Ray, size: float, rng: np.random.Generator) -> Ray:
        heading = _unit(ray.step)
        aside = self._direction(rng)
        aside = _unit(aside - (aside @ heading) * heading) if len(heading) > 1 else 0 * heading
        return Ray(ray.origin, self._spread * _unit(heading + size * aside))

    def _direction(self, rng: np.random.Generator) -> Floats:
        """A random mixture of a few directions that matter: in many features, most others change nothing."""
        i, j = rng.integers(len(self._centers), size=2)
        parts = [
            self._errors[i],
            self._axes[i],
            self._centers[j] - self._mean,
            self._offsets[rng.integers(len(self._offsets))],
            rng.standard_normal(len(self._mean)),
        ]
        return _mixture(parts, rng)


class Hyperplane:
    """Rays that leave a fitted regression up or down, from places of little and of much leverage.

    Parameters
    ----------
    table : (n_points, n_features + 1) array
        The clean features, then the response.
    truth, fitted : (n_features + 1,) arrays
        The coefficients that bias is measured from, and those that the method finds in the clean points.
    reach : float
        In RMS radii.
    """

    LEVERAGES = (10.0, 100.0, 3.0, 0.5, 1e4, 1.5)  # in standard deviations of the features

    def __init__(self, table: Floats, truth: Floats, fitted: Floats, reach: float) -> None:
        self.reach = reach
        X, y = table[:, :-1], table[:, -1]
        self._fitted = fitted
        self._mean, self._radius = X.mean(axis=0), rms_radius(X) or 1.0
        self._mean_response, self._deviation = float(y.mean()), float(y.std()) or 1.0
        self._noise = float(np.std(y - fitted[0] - X @ fitted[1:])) or self._deviation
        _, singular, axes = np.linalg.svd(X - self._mean, full_matrices=False)
        varies = singular > 1e-12 * singular[0]
        self._deviations = np.where(varies, singular / math.sqrt(len(X)), self._radius)
        self._axes = axes
        # A tilt along the slopes' own error adds to it in full, a response has most room to be wrong against
        # the slopes, and a far mean levers the intercept.
        directions = (fitted[1:] - truth[1:], -fitted[1:], self._mean)
        self._directions = [_unit(axes @ direction / self._deviations) for direction in directions]
        steepest = self._deviation / self._deviations.min()
        self.bias_unit = math.hypot(*truth, self._deviation, steepest, *(steepest * self._mean))

    def distance(self, rows: Floats) -> Floats:
        """The larger of the features' distance and the response's, since their units differ."""
        features = np.linalg.norm(rows[:, :-1] - self._mean, axis=1) / self._radius
        return np.asarray(np.maximum(features, np.abs(rows[:, -1] - self._mean_response) / self._deviation))

    def chart(self, rows: Floats) -> Floats:
        X, y = rows[:, :-1], rows[:, -1]
        residuals = (y - self._fitted[0] - X @ self._fitted[1:]) / self._noise
        return _compressed(np.column_stack([(X - self._mean) / self._radius, residuals / 2]))

    def longest(self, ray: Ray) -> float:
        return _exit_length(
            ray.origin[-1:] - self._mean_response, ray.step[-1:], self.reach * self._deviation
        )

    def open_rays(self, rng: np.random.Generator) -> list[Ray]:
        """Straight up from the middle, and from so much leverage that one point outweighs all others."""
        direction = _unit(rng.standard_normal(len(self._axes)))
        return [self._ray(leverage * direction, 1) for leverage in (0, 1000)]

    def rays(self) -> Iterator[Ray]:
        along_error, *others = self._directions
        for leverage, side in itertools.product(self.LEVERAGES, (1, -1)):
            yield self._ray(side * leverage * along_error, side)
        for leverage, direction, side in itertools.product((100, 2), [-along_error, *others], (1, -1)):
            yield self._ray(side * leverage * direction, side)

    def random_ray(self, rng: np.random.Generator) -> Ray:
        aside = rng.standard_normal(len(self._axes)) / self._deviations  # short axes are least certain
        return self._ray(rng.lognormal(1, 1) * _mixture([*self._directions, aside], rng), rng.choice([1, -1]))

    def turned(self, ray: Ray, size: float, rng: np.random.Generator) -> Ray:
        place = self._axes @ (ray.origin[:-1] - self._mean) / self._deviations
        move = size * math.hypot(1, *place) * _unit(rng.standard_normal(len(place)))
        return self._ray(place + move, np.sign(ray.step[-1]))

    def _ray(self, place: Floats, sign: float) -> Ray:
        """``place`` is in standard deviations along the features' principal axes."""
        offset = (place * self._deviations) @ self._axes
        shrink = max(math.hypot(*offset) / (self.reach * self._radius), 1)
        x = self._mean + offset / shrink
        # The step grows with the leverage, so that one length is about one tilt of the fit anywhere.
        step = sign * self._noise * math.hypot(1, *(place / shrink / 6))
        room = 0.99 * self.reach * self._deviation
        y = np.clip(
            self._fitted[0] + x @ self._fitted[1:], self._mean_response - room, self._mean_response + room
        )
        return Ray(np.append(x, y), np.append(0 * x, step))


def _unit(vector: Floats) -> Floats:
    return vector / (float(np.linalg.norm(vector)) or 1.0)


def _compressed(offsets: Floats) -> Floats:
    """The same directions, with lengths that grow as their logarithm."""
    lengths = np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-12
    return np.asarray(offsets * np.log1p(lengths) / lengths)


def _mixture(directions: list[Floats], rng: np.random.Generator) -> Floats:
    """A random unit vector in their span. Cubed weights let one direction dominate now and then."""
    return _unit(rng.standard_normal(len(directions)) ** 3 @ np.array([_unit(each) for each in directions]))


def _long_axis(offsets: Floats) -> Floats:
    return np.asarray(np.linalg.svd(offsets, full_matrices=False).Vh[0])


def _exit_length(start: Floats, step: Floats, radius: float) -> float:
    """The positive t with ‖start + t·step‖ = radius, for a start inside that ball."""
    along, squared_step = float(start @ step), float(step @ step)
    discriminant = along**2 + squared_step * (radius**2 - float(start @ start))
    return (math.sqrt(max(discriminant, 0)) - along) / squared_step
