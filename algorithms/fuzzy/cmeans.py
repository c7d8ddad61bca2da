"""Fuzzy c-means and its relatives: minimise Σⱼ contextⱼ Σᵢ g(uᵢⱼ)‖xⱼ − vᵢ‖² with Σᵢuᵢⱼ = 1.

A noise cluster is one more i, at the distance δ from every point. It is the last column of the memberships,
and its label is -1.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.alternating import alternate_centers, reseed
from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.fit import Fit, Floats
from algorithms.core.labelling import nearest_within
from algorithms.core.memberships import TINY
from algorithms.core.momentum import descend_with_momentum
from algorithms.core.noise import Delta, auto_delta
from algorithms.core.seeding import Init, require_distinct
from algorithms.fuzzifiers import FuzzifierLike, as_fuzzifier
from algorithms.fuzzy.blocks import blocked, move_centers
from algorithms.fuzzy.context import Context, context_weights


@checked
def fuzzy_cmeans(
    X: ArrayLike,
    n_clusters: Count,
    *,
    fuzzifier: FuzzifierLike = "auto",
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """Fuzzy c-means: each point is shared among the clusters.

    It minimises Σ g(u)‖x − v‖² over the centres v and the memberships u, which sum to 1 for each point.

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    fuzzifier : {"auto", "power", "polynomial", "exponential"}, Fuzzifier or function
        The g of the objective: see `algorithms.fuzzifiers`.
    init : {"robust", "kmeans++", "random"} or (n_clusters, n_features) array
        How the starts are drawn, or the centres of the only one.
    n_init : int
        The number of starts.
    max_iter : int
        The most steps that a start may take.
    tol : float
        A fit ends when the centres move by at most this many times the clusters' RMS radius.
    rng : int, numpy.random.Generator or None
        The seed of the starts.

    Returns
    -------
    Fit
        With ``memberships`` of shape (n_points, n_clusters).

    Examples
    --------
    >>> fit = fuzzy_cmeans([[0.0], [1.0], [10.0], [11.0]], 2, rng=0)
    >>> np.sort(fit.centers[:, 0]).round(1)
    array([ 0.5, 10.5])
    """
    return _fit(as_points(X), n_clusters, "uniform", fuzzifier, None, init, n_init, max_iter, tol, rng)


@checked
def noise_clustering(
    X: ArrayLike,
    n_clusters: Count,
    *,
    fuzzifier: FuzzifierLike = "auto",
    delta: Delta = "auto",
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """Fuzzy c-means with a noise cluster at the distance `delta` from every point.

    A point that is farther than δ from every centre gets the label -1.

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    fuzzifier : {"auto", "power", "polynomial", "exponential"}, Fuzzifier or function
        The g of the objective: see `algorithms.fuzzifiers`.
    delta : float, "auto" or "mean"
        δ, in the data's units. "auto" is 1.5 cluster radii. "mean" is Davé's rule, which sets δ² to the mean
        squared distance between points and centres at every step, and so follows a far outlier.
    init : {"robust", "kmeans++", "random"} or (n_clusters, n_features) array
        How the starts are drawn, or the centres of the only one.
    n_init : int
        The number of starts.
    max_iter : int
        The most steps that a start may take.
    tol : float
        A fit ends when the centres move by at most this many times the clusters' RMS radius.
    rng : int, numpy.random.Generator or None
        The seed of the starts.

    Returns
    -------
    Fit
        With ``memberships`` of shape (n_points, n_clusters + 1), the noise last.

    Examples
    --------
    >>> X = np.array([0, 1, 2, 3, 4, 20, 21, 22, 23, 24, 500.0])[:, None]
    >>> fit = noise_clustering(X, 2, rng=0)
    >>> np.sort(fit.centers[:, 0]).round()
    array([ 2., 22.])
    >>> fit.predict([[500.0]])
    array([-1])
    """
    return _fit(as_points(X), n_clusters, "uniform", fuzzifier, delta, init, n_init, max_iter, tol, rng)


@checked
def context_clustering(
    X: ArrayLike,
    n_clusters: Count,
    *,
    context: Context = "density",
    fuzzifier: FuzzifierLike = "auto",
    delta: Delta | None = None,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """Fuzzy c-means with a weight per point; by default, less where points are sparse.

    It minimises Σ weight·g(u)‖x − v‖². The weights move the centres, and play no part in a point's label.

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    context : {"density", "uniform"}, (n_points,) array or function
        The weights, or a function of X that returns them.
    fuzzifier : {"auto", "power", "polynomial", "exponential"}, Fuzzifier or function
        The g of the objective: see `algorithms.fuzzifiers`.
    delta : float, "auto", "mean" or None
        The distance of a noise cluster, as in `noise_clustering`, or None to have none.
    init : {"robust", "kmeans++", "random"} or (n_clusters, n_features) array
        How the starts are drawn, or the centres of the only one.
    n_init : int
        The number of starts.
    max_iter : int
        The most steps that a start may take.
    tol : float
        A fit ends when the centres move by at most this many times the clusters' RMS radius.
    rng : int, numpy.random.Generator or None
        The seed of the starts.

    Returns
    -------
    Fit
        With ``memberships`` of shape (n_points, n_clusters), and one more column with `delta`.

    Examples
    --------
    >>> X = np.array([0, 1, 2, 3, 4, 20, 21, 22, 23, 24, 500.0])[:, None]
    >>> fit = context_clustering(X, 2, rng=0)
    >>> np.sort(fit.centers[:, 0]).round()
    array([ 2., 22.])
    """
    return _fit(as_points(X), n_clusters, context, fuzzifier, delta, init, n_init, max_iter, tol, rng)


def _fit(
    X: Floats,
    n_clusters: int,
    context: Context,
    fuzzifier: FuzzifierLike,
    delta: Delta | None,
    init: Init,
    n_init: int,
    max_iter: int,
    tol: float,
    rng: Rng,
) -> Fit:
    require_distinct(X, n_clusters)
    g, weights = as_fuzzifier(fuzzifier, X.shape[1]), context_weights(X, n_clusters, context)
    blocks, noise = blocked(X, weights), _noise_rule(X, n_clusters, delta)
    memberships = np.empty((len(X), n_clusters + (delta is not None)))
    no_rows = memberships[:0]

    def step(centers: Floats) -> tuple[float, float]:
        mass = np.empty(n_clusters)
        before, saved, move = move_centers(
            blocks, centers, noise(centers), g.kind, g.parameters, mass, no_rows
        )
        if move == math.inf:
            reseed(X[weights > 0], centers, mass)
            return before, move
        return before - saved, move

    bounded = delta is not None or weights.min() < weights.max()
    advance = partial(descend_with_momentum, step)
    best = alternate_centers(advance, X, n_clusters, init, n_init, max_iter, tol, rng, bounded=bounded)
    centers, (_, n_iter, change) = best.centers.copy(), best.descent
    limit, mass = noise(centers), np.empty(n_clusters)
    objective = move_centers(blocks, best.centers, limit, g.kind, g.parameters, mass, memberships)[0]
    rule = partial(nearest_within, centers, limit or math.inf)
    return Fit(centers, rule(X), memberships, objective, n_iter, change <= tol, rule=rule)


def _noise_rule(X: Floats, n_clusters: int, delta: Delta | None) -> Callable[[Floats], float]:
    """δ² as a function of the centres; 0 for no noise cluster."""
    if delta == "mean":
        mean, variance = X.mean(axis=0), float(X.var(axis=0).sum()) + TINY
        return lambda centers: variance + float(np.vdot(away := centers - mean, away)) / n_clusters
    fixed = float(auto_delta(X, n_clusters) if delta == "auto" else delta or 0) ** 2
    return lambda _: fixed
