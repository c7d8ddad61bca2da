"""How every cluster shape is fitted: its starts, its noise distance and the alternating loop."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from algorithms.core.alternating import RANKING_TOL, Descent, Ranked, descend
from algorithms.core.checks import Rng
from algorithms.core.distances import squared_distances, transposed
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.labelling import least_within
from algorithms.core.noise import Delta, auto_delta
from algorithms.core.radius import cluster_radius, probes
from algorithms.core.scatter import leading_directions
from algorithms.core.search import relocate
from algorithms.core.seeding import Init, is_robust, starts
from algorithms.core.sharing import shared
from algorithms.fuzzifiers import FuzzifierLike, as_fuzzifier
from algorithms.fuzzy.prototypes import Problem, Refit, as_fit, reweigh, settle
from algorithms.gaussian.starts import round_partitions, whitened_partitions
from algorithms.shapes.moments import squared_projections
from algorithms.shapes.subsets import choose_subsets, indicators

# Yields each start's weights. They are built anew at each call, since all at once could be large.
Starts = Callable[[], Iterator[Floats]]


@dataclass(frozen=True)
class Shape:
    """A kind of cluster.

    refit_on: takes ``columns``, the points less ``origin`` with a feature to a row, and ``origin``.
    codimension: the number of directions in which a point can miss its prototype.
    degree: √d is a length to this power.
    minimal: how many points determine a prototype.
    subset_share: the share of the "robust" starts that are fits to subsets; the others are centres.
    effort: how many subsets are tried for each cluster, per point that determines a prototype.
    flat: whether a prototype lies within the span of the points that determine it.
    ranks_by_geometry: whether the objective is a poor judge of which start found the true shapes.
    settings: whatever else the refit depends on.
    """

    refit_on: Callable[[Floats, Floats], Refit]
    codimension: int
    degree: int = 1
    minimal: int = 1
    subset_share: float = 1.0
    effort: int = 12
    flat: bool = False
    ranks_by_geometry: bool = False
    settings: tuple[float, ...] = ()

    @property
    def solid(self) -> bool:
        """Whether the points lie around a centre, so that a centre is a fair start."""
        return self.subset_share < 1


def fit_shape(
    shape: Shape,
    X: Floats,
    n_clusters: int,
    fuzzifier: FuzzifierLike,
    delta: Delta | None,
    init: Init,
    n_init: int,
    max_iter: int,
    tol: float,
    rng: Rng,
) -> Fit:
    g, origin = as_fuzzifier(fuzzifier, shape.codimension), _middle(X[probes(len(X), n_clusters)])
    columns = transposed(X)
    columns -= origin[:, None]
    if shape.degree == 2 and (size := max(columns.max(), -columns.min())) and not 1e-30 < size < 1e30:
        raise ValueError("shells take the fourth power of the data, which is out of range: rescale the data")
    refit = shape.refit_on(columns, origin)

    generator = np.random.default_rng(rng) if isinstance(init, str) else None
    # ``delta`` may not be Euclidean, so the first weights leave out what is noise to round clusters.
    reach = None if delta is None else auto_delta(X, n_clusters)

    def weights_around(centers: Floats) -> Floats:
        return reweigh(squared_distances(centers, X), g, reach)

    n_subsets = int(shape.subset_share * n_init) if is_robust(init) else 0
    n_seeds, bounded = n_init - n_subsets, delta is not None
    seeds = starts(X, n_clusters, init, max(n_seeds, 1), generator, bounded=bounded)[:n_seeds]
    subsets = _subset_starts(shape, X, n_clusters, n_subsets, generator) if n_subsets else ()
    partitions = _whitened_starts(X, seeds[0], n_subsets, generator) if n_subsets and shape.solid else ()

    def first() -> Iterator[Floats]:
        yield from map(weights_around, seeds)
        for members in subsets:
            yield indicators(members, len(X))
        for labels in partitions:
            yield np.equal(labels, np.arange(n_clusters)[:, None]).astype(np.float64)

    def best_descent(noise: float | str | None, tol: float) -> Descent:
        if not shape.solid or len(seeds) == 1:
            score = _geometric_score(refit, first) if shape.ranks_by_geometry else None
            return settle(refit, first(), g, noise, max_iter, tol, score)
        problem = Problem(refit, g, noise)

        def rank(weights: Floats) -> Ranked:
            descent = descend(problem.step, Descent(weights), max_iter, max(tol, RANKING_TOL))
            return Ranked(refit(descent.state).describe()[0], problem.objective(descent.state), descent)

        best = min(map(rank, first()), key=lambda each: each.objective)
        best = relocate(
            lambda centers: rank(weights_around(centers)), X, best, init, n_init, generator, bounded=bounded
        )
        return descend(problem.step, best.descent, max_iter, tol)

    if delta != "auto":
        return as_fit(refit, best_descent(delta, tol), g, delta, tol)
    # The clusters' thickness shows only in a fit: measure it on the starts, and again on the best descent.
    least = cluster_radius(X, n_clusters) ** shape.degree * (1 if shape.solid else 1e-5)
    rough = max(least, _reach((refit(weights).distances for weights in first()), shape.codimension))
    pilot = best_descent(rough, max(tol, RANKING_TOL))
    final = max(least, _widest_reach(refit(pilot.state).distances, rough, shape.codimension))
    return as_fit(refit, settle(refit, [pilot.state], g, final, max_iter, tol), g, final, tol)


def _middle(X: Floats) -> Floats:
    """An origin among the points, whatever the outliers."""
    return np.asarray(np.partition(X, len(X) // 2, axis=0)[len(X) // 2])


def _subset_starts(shape: Shape, X: Floats, n_clusters: int, count: int, rng: Rng) -> Labels:
    """(count, n_clusters, size): the rows of X to which each first prototype is fitted."""
    seed = np.random.default_rng(rng).bit_generator.random_raw()

    def choose() -> Labels:
        rows = probes(len(X), n_clusters)
        sample = X[rows] - _middle(X[rows])
        if shape.flat and min(sample.shape) > (span := 2 * n_clusters * shape.minimal):
            sample = _leading_coordinates(sample, span)  # each candidate costs the cube of their number
        refit = shape.refit_on(transposed(sample), np.zeros(sample.shape[1]))
        return rows[choose_subsets(sample, refit, shape.minimal, shape.effort, n_clusters, count, seed)]

    kind = shape.degree, shape.codimension, shape.minimal, shape.effort, shape.flat, shape.settings
    return shared(X, ("subsets", kind, n_clusters, count, seed), choose)


def _whitened_starts(X: Floats, centers: Floats, count: int, rng: Rng) -> Labels:
    """Partitions that part long clusters side by side, which subsets miss in many features."""
    without_outliers = round_partitions(X, centers[None].copy())[0]
    return whitened_partitions(X, without_outliers, len(centers), "robust", count, np.random.default_rng(rng))


def _leading_coordinates(centred: Floats, count: int) -> Floats:
    """The points on their principal directions, found at length 1 so that no far point takes one."""
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return centred @ leading_directions(centred / np.where(lengths > 0, lengths, 1), count)


def _reach(fits: Iterable[Floats], codimension: int) -> float:
    """The multiple of the least median residual that takes in about 99% of Gaussian residuals."""
    median = min(np.median(distances.min(axis=0)) for distances in fits)
    return (1 + 2.5 / math.sqrt(codimension)) * math.sqrt(median)


def _widest_reach(distances: Floats, delta: float, codimension: int) -> float:
    """The reach of all points, or of the widest cluster's own if a tight majority makes that larger."""
    labels = least_within(distances, delta**2)
    members = [distances[i : i + 1, labels == i] for i in np.unique(labels[labels >= 0])]
    return max(_reach([part], codimension) for part in [distances, *members])


def _geometric_score(refit: Refit, first: Starts) -> Callable[[Floats], float]:
    """Σ of each point's squared distance to the nearest shell, capped where the point counts as missed."""
    cap = cache(lambda: _reach((refit(weights).geometric() for weights in first()), 1) ** 2)
    return lambda weights: float(np.minimum(refit(weights).geometric().min(axis=0), cap()).sum())


@dataclass(frozen=True, eq=False)
class Projection:
    """Finds a shape's d for new points: ‖A(φ(x − origin) − mean)‖², with each cluster's A in ``axes``.

    ``features`` is φ, on points with a feature to a row. Without it, φ(x) = x.
    """

    origin: Floats
    means: Floats
    axes: Floats
    features: Callable[[Floats], Floats] | None = None

    def __call__(self, points: Floats) -> Floats:
        columns = transposed(points - self.origin)
        return squared_projections(
            self.features(columns) if self.features else columns, self.means, self.axes
        )


def require_plane(points: Floats) -> None:
    if points.shape[1] != 2:
        raise ValueError(f"conics describe shapes in the plane, not in {points.shape[1]} dimensions")
