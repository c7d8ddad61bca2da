"""A finished descent as a `Fit`, with the rule that labels new points."""

import math
from dataclasses import dataclass

import numpy as np

from algorithms.core.distances import transposed
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.gaussian.likelihoods import (
    TRIMMED,
    Likelihood,
    Mixture,
    assign_and_trim,
    log_densities,
    posteriors,
)
from algorithms.gaussian.search import Run


@dataclass(frozen=True, eq=False)
class MixtureFit(Fit):
    """A `Fit` by `tclust`, `t_mixture` or `rimle`.

    Attributes
    ----------
    shares : (n_clusters,) array
        The mixing proportions. Under `rimle`, what they leave of 1 is the noise's.
    df : (n_clusters,) array
        Each cluster's degrees of freedom, infinite for a Gaussian.
    log_delta : float or None
        The log density of `rimle`'s noise.
    """

    shares: Floats | None = None
    df: Floats | None = None
    log_delta: float | None = None


@dataclass(frozen=True, eq=False)
class Likeliest:
    """Labels by the largest share times density, or -1 where its log is below ``limit``."""

    mixture: Mixture
    limit: float

    def __call__(self, points: Floats) -> Labels:
        return self.choose(_log_densities(self.mixture, points))

    def choose(self, densities: Floats) -> Labels:
        return np.where(densities.max(axis=0) < self.limit, -1, densities.argmax(axis=0))


def as_fit(run: Run, X: Floats, likelihood: Likelihood, log_delta: float | None = None) -> MixtureFit:
    mixture, (n, k) = run.mixture, (len(X), len(run.mixture.df))
    shares = np.exp(mixture.log_shares[:k])
    for values in mixture.ellipsoids:  # a cluster that emptied repeats the largest, and so counts once
        values[shares == 0] = values[shares.argmax()]
    densities, sizes = _log_densities(mixture, X), np.empty(k + 1)
    if likelihood.kind == TRIMMED:
        last = np.partition(densities.max(axis=0), n - likelihood.n_kept)[n - likelihood.n_kept]
        limit = last - 1e-12 * (1 + abs(last)) if likelihood.n_kept < n else -math.inf
    else:
        limit = -math.inf if log_delta is None else mixture.log_shares[k] + log_delta
    rule = Likeliest(mixture, float(limit))
    labels, memberships = rule.choose(densities), None
    if likelihood.kind == TRIMMED:
        objective = assign_and_trim(densities, likelihood.n_kept, sizes)
    else:
        objective = posteriors(densities, mixture.log_shares.copy(), likelihood, sizes)
        noise = [] if log_delta is None else [np.maximum(1 - densities.sum(axis=0), 0)]
        memberships = np.column_stack([densities.T, *noise])
    return MixtureFit(
        mixture.ellipsoids.centers.copy(),
        labels,
        memberships,
        objective,
        run.n_iter,
        run.converged,
        covariances=mixture.ellipsoids.covariances(),
        rule=rule,
        shares=shares,
        df=mixture.df.copy(),
        log_delta=log_delta,
    )


def _log_densities(mixture: Mixture, points: Floats) -> Floats:
    distances, densities = np.empty((2, len(mixture.df), len(points)))
    log_densities(mixture, transposed(points), distances, densities)
    return densities
