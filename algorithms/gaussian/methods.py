"""TCLUST, mixtures of t, and Gaussian mixtures with improper noise: three likelihoods under one search."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from algorithms.centroid.trimmed import count_kept
from algorithms.core.checks import Count, NonNegative, Rng, Share, as_points, checked, needs_memory, number
from algorithms.core.eigen import Ratio, bound_ratio
from algorithms.core.fit import Floats
from algorithms.core.seeding import Init, require_distinct
from algorithms.gaussian.likelihoods import NOISY, STUDENT, TRIMMED, Likelihood
from algorithms.gaussian.limits import least_variance, rounding_variances
from algorithms.gaussian.noise import noise_density, round_deviation
from algorithms.gaussian.result import MixtureFit, as_fit
from algorithms.gaussian.search import best_run

Df = Annotated[float, number("from 0.01 to 1e6", lambda v: 0.01 <= v <= 1e6)] | Literal["auto"]
LogDelta = Annotated[float, number("a finite number", lambda v: True)] | Literal["auto"]

FIRST_DF = 10.0
CONTINUOUS_RATIO, DISCRETE_RATIO = 100.0, 25.0  # for t mixtures
HEADROOM = 3.5  # of log δ: a pilot takes dense outliers around long clusters for the clusters' own edges
OVERSTATED = 4.0  # the most by which many outliers enlarge a squared cluster radius


def _peak_bytes(n: int, p: int, k: int, options: Mapping[str, Any]) -> float:
    n_init: int = options.get("n_init", 10)
    return 8.0 * (5 * n * p + (n_init + 8) * (k * p * p + (k + 3) * n))


@needs_memory(_peak_bytes)
@checked
def tclust(
    X: ArrayLike,
    n_clusters: Count,
    *,
    trim: Share = 0.05,
    ratio: Ratio = 12.0,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 300,
    tol: NonNegative = 0.0,
    rng: Rng = None,
) -> MixtureFit:
    """TCLUST: Gaussian clusters of any shape and size, fitted to the points that they explain best.

    It minimises −Σ log maxᵢ πᵢφ(x; μᵢ, Σᵢ) over the ⌊n(1 − trim)⌋ points where that is least
    (García-Escudero, Gordaliza, Matrán and Mayo-Íscar, 2008).

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    trim : float
        The share of points to leave out. Set it at or above the share of outliers.
    ratio : float
        The largest eigenvalue of all covariances is at most this multiple of the smallest.
    init : "robust", "kmeans++", "random" or (n_clusters, n_features) array
        How the starting centres are drawn, or the centres themselves.
    n_init : int
        The number of starts in each round of the search.
    max_iter : int
        The most steps from one start.
    tol : float
        A start ends when a step lowers the objective by at most this for each point.
    rng : Generator, int or None

    Returns
    -------
    MixtureFit
        With ``covariances``, (n_clusters, n_features, n_features), and ``shares``. Trimmed points have the
        label -1. Rows that tie with the last kept one are kept too.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 2)) + np.repeat([[0], [9]], 50, axis=0)
    >>> fit = tclust(X, 2, trim=0.1, rng=0)
    >>> int((fit.labels == -1).sum()), fit.predict([[50, 0]])
    (10, array([-1]))
    """
    points = as_points(X)
    least = _least_variance(points, n_clusters, ratio)
    likelihood = Likelihood(TRIMMED, float(ratio), least, n_kept=count_kept(len(points), trim, n_clusters))
    run = best_run(points, n_clusters, likelihood, init, n_init, max_iter, tol, rng)
    return as_fit(run, points, likelihood)


@needs_memory(_peak_bytes)
@checked
def t_mixture(
    X: ArrayLike,
    n_clusters: Count,
    *,
    df: Df = "auto",
    ratio: Ratio | Literal["auto"] = "auto",
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-13,
    rng: Rng = None,
) -> MixtureFit:
    """A mixture of multivariate t distributions, whose heavy tails absorb outliers.

    It minimises −Σ log Σᵢ πᵢ t(x; μᵢ, Σᵢ, νᵢ) (Peel and McLachlan, 2000). No point is labelled noise.

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    df : float or "auto"
        The degrees of freedom ν. "auto" estimates them for each cluster, between 2 and 200.
    ratio : float or "auto"
        The largest eigenvalue of all scatter matrices is at most this multiple of the smallest. "auto" is
        100, or 25 if a feature is discrete, since a cluster could then gain by holding only some values.
    init : "robust", "kmeans++", "random" or (n_clusters, n_features) array
        How the starting centres are drawn, or the centres themselves.
    n_init : int
        The number of starts in each round of the search.
    max_iter : int
        The most steps from one start.
    tol : float
        A start ends when a step lowers the objective by at most this for each point.
    rng : Generator, int or None

    Returns
    -------
    MixtureFit
        With ``shares``, ``df``, and posterior probabilities as ``memberships``. ``covariances`` holds the
        scatter matrices Σᵢ; a cluster's covariance is ν/(ν − 2) times its own.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_t(3, size=(400, 1)) + np.repeat([[0], [30]], 200, axis=0)
    >>> np.sort(t_mixture(X, 2, rng=0).centers[:, 0]).round().astype(int)
    array([ 0, 30])
    """
    points = as_points(X)
    if isinstance(ratio, str):
        ratio = DISCRETE_RATIO if rounding_variances(points, int(n_clusters)).any() else CONTINUOUS_RATIO
    least, first = _least_variance(points, n_clusters, ratio), FIRST_DF if df == "auto" else float(df)
    likelihood = Likelihood(STUDENT, float(ratio), least, df=first, estimates_df=bool(df == "auto"))
    run = best_run(points, n_clusters, likelihood, init, n_init, max_iter, tol, rng)
    return as_fit(run, points, likelihood)


@needs_memory(_peak_bytes)
@checked
def rimle(
    X: ArrayLike,
    n_clusters: Count,
    *,
    log_delta: LogDelta = "auto",
    ratio: Ratio = 20.0,
    max_noise: Share = 0.5,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-13,
    rng: Rng = None,
) -> MixtureFit:
    """The robust improper maximum likelihood estimator: a Gaussian mixture plus noise of constant density.

    It minimises −Σ log(π₀δ + Σᵢ πᵢφ(x; μᵢ, Σᵢ)) (Coretto and Hennig, 2016), and so estimates the share of
    outliers itself.

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    log_delta : float or "auto"
        The natural logarithm of the noise's density δ. "auto" is the density of points scattered evenly
        over the box that holds all but the stray points, held near the density at the edge of a pilot
        fit's clusters. So it follows the data's units.
    ratio : float
        The largest eigenvalue of all covariances is at most this multiple of the smallest.
    max_noise : float
        The largest mean posterior probability of noise. With 0, this is a plain Gaussian mixture.
    init : "robust", "kmeans++", "random" or (n_clusters, n_features) array
        How the starting centres are drawn, or the centres themselves.
    n_init : int
        The number of starts in each round of the search.
    max_iter : int
        The most steps from one start.
    tol : float
        A start ends when a step lowers the objective by at most this for each point.
    rng : Generator, int or None

    Returns
    -------
    MixtureFit
        With ``covariances``, ``shares`` and ``log_delta``. ``memberships`` holds the posterior probabilities,
        with the noise's last. A point whose largest is the noise's has the label -1.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 2)) + np.repeat([[0], [9]], 50, axis=0)
    >>> X[:3] = [[60, 0], [-40, 30], [0, -90]]
    >>> np.flatnonzero(rimle(X, 2, rng=0).labels == -1)
    array([0, 1, 2])
    """
    points, ratio, max_noise = as_points(X), float(ratio), float(max_noise)
    least = _least_variance(points, n_clusters, ratio)
    if max_noise > 0:  # or a tight majority would gain by calling the wide clusters noise, and then shrinking
        least = max(least, round_deviation(points, int(n_clusters)) ** 2 / max(ratio, OVERSTATED))
    if isinstance(log_delta, str):
        bound = partial(bound_ratio, ratio=ratio, least=least)
        log_delta = noise_density(
            points, int(n_clusters), bound, np.zeros(points.shape[1]), max_noise, HEADROOM
        )
    level = float(log_delta)
    likelihood = Likelihood(NOISY, ratio, least, log_noise=np.full(len(points), level), max_noise=max_noise)
    run = best_run(points, n_clusters, likelihood, init, n_init, max_iter, tol, rng)
    return as_fit(run, points, likelihood, level)


def _least_variance(points: Floats, n_clusters: int, ratio: float) -> float:
    require_distinct(points, n_clusters)
    return least_variance(points, int(n_clusters), float(ratio))
