"""How every cluster shape is fitted: its starts, its noise distance and the alternating loop."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from algorithms.core.checks import Rng
from algorithms.core.distances import squared_distances, transposed
from algorithms.core.fit import Fit, Floats
from algorithms.core.noise import Delta, auto_delta, cluster_radius, probes
from algorithms.core.seeding import Init, require_distinct, starts
from algorithms.fuzzifiers import FuzzifierLike, as_fuzzifier
from algorithms.fuzzy.prototypes import Refit, as_fit, reweigh, settle
from algorithms.shapes.subsets import choose_subsets


@dataclass(frozen=True)
class Shape:
    """A kind of cluster.

    refit_on: takes ``columns``, the points less ``origin`` with a feature to a row, and ``origin``.
    codimension: the number of directions in which a point can miss its prototype.
    degree: √d is a length to this power.
    minimal: how many points determine a prototype; None if centres make good starts.
    """

    refit_on: Callable[[Floats, Floats], Refit]
    codimension: int
    degree: int = 1
    minimal: int | None = None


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
    g, rows = as_fuzzifier(fuzzifier), probes(len(X), n_clusters)
    origin = np.partition(X[rows], len(rows) // 2, axis=0)[len(rows) // 2]
    columns = transposed(X - origin)
    if shape.degree == 2 and not 1e-30 < np.abs(columns).max() < 1e30:
        raise ValueError("shells take the eighth power of the data, which is out of range: rescale the data")
    refit = shape.refit_on(columns, origin)

    first_weights: Callable[[], Iterator[Floats]]  # built anew each time, since all at once could be large
    if shape.minimal and isinstance(init, str) and init == "robust":
        require_distinct(X, n_clusters)
        sample_refit = shape.refit_on(columns.take(rows, axis=1), origin)
        subsets = rows[choose_subsets(X[rows], sample_refit, shape.minimal, n_clusters, n_init, rng)]

        def first_weights() -> Iterator[Floats]:
            for members in subsets:
                own = np.zeros((n_clusters, len(X)))
                np.put_along_axis(own, members, 1.0, axis=1)
                yield own

    else:
        seeds = starts(X, n_clusters, init, n_init, rng)
        reach = None if delta is None else auto_delta(X, n_clusters)  # ``delta`` may not be Euclidean

        def first_weights() -> Iterator[Floats]:
            return (reweigh(squared_distances(centers, X), g, reach) for centers in seeds)

    if delta != "auto":
        return as_fit(refit, settle(refit, first_weights(), g, delta, max_iter, tol), g, delta, tol)
    # The clusters' thickness shows only in a fit: measure it on the starts, and again on the best descent.
    least = 1e-5 * cluster_radius(X, n_clusters) ** shape.degree
    rough = max(least, _residual_delta(shape, refit, first_weights()))
    pilot = settle(refit, first_weights(), g, rough, max_iter, max(tol, 1e-4))
    final = max(least, _residual_delta(shape, refit, [pilot.state]))
    return as_fit(refit, settle(refit, [pilot.state], g, final, max_iter, tol), g, final, tol)


def _residual_delta(shape: Shape, refit: Refit, candidates: Iterable[Floats]) -> float:
    """A multiple of the least median residual, which takes in about 99% of Gaussian residuals."""
    median = min(np.median(refit(weights).distances.min(axis=0)) for weights in candidates)
    return (1 + 2.5 / math.sqrt(shape.codimension)) * math.sqrt(median)


def require_plane(points: Floats) -> None:
    if points.shape[1] != 2:
        raise ValueError(f"conics describe shapes in the plane, not in {points.shape[1]} dimensions")
