"""How well one ellipsoid for each cluster explains the rows. It decides between fits of like cohesion."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from algorithms.core.fit import Floats, Labels
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.measures.cohesion import N_NEIGHBORS, nearest_others, without_noise
from sweep.experiment.measures.comparison import Comparison

DF = 4  # tails heavy enough that a few wild rows decide nothing
STEPS = 3
LONELIEST = 0.02  # the share of the rows that is left out
MOST_FEATURES = 100
MOST_ROWS = 2000  # of more, an even draw is measured


def label_likelihood(comparison: Comparison) -> float | None:
    """The `likelihood_of` a fit's labels on the dataset's own rows, less the `shapeless_likelihood`.

    Each parameter costs 1 in the sum over the rows, as in Akaike's criterion. So at 0, the clusters'
    ellipsoids explain the rows as well as an estimate that assumes no shape.
    """
    basis = _basis(comparison.truth.clean)
    if basis is None or (comparison.dataset_labels[basis.rows] < 0).all():
        return None
    n, n_features = basis.X.shape
    labels = without_noise(basis.X, comparison.dataset_labels[basis.rows])
    n_parameters = len(comparison.fit.centers) * n_features * (n_features + 3) / 2
    return float(likelihood_of(basis.X, labels) - n_parameters / n - basis.shapeless)


class Basis(NamedTuple):
    """The rows that are measured, their columns that vary, and their `shapeless_likelihood`."""

    rows: Labels
    X: Floats
    shapeless: float


@lru_cache(2)
def _basis(clean: Dataset) -> Basis | None:
    """Without the loneliest rows, since one slip of the pen would weigh more than the shape of a cluster."""
    rows = np.arange(0, len(clean.X), math.ceil(len(clean.X) / MOST_ROWS))
    if len(rows) < 2 or clean.X.shape[1] > MOST_FEATURES:
        return None
    radii = _radii(clean.X[rows])
    rows = rows[radii <= np.quantile(radii, 1 - LONELIEST, method="higher")]
    X = clean.X[rows][:, np.ptp(clean.X[rows], axis=0) > 0]
    return Basis(rows, X, shapeless_likelihood(X)) if X.size else None


def _radii(X: Floats) -> Floats:
    """Of the balls that hold each row's nearest neighbours."""
    return np.asarray(np.linalg.norm(X - X[nearest_others(X)[:, -1]], axis=1))


def shapeless_likelihood(X: Floats) -> float:
    """The distinct rows' mean log density, from the balls that hold each one's nearest neighbours.

    It is the estimate of Kozachenko and Leonenko (1987).
    """
    from scipy.special import digamma  # slow to import, and often not needed

    X = np.unique(X, axis=0)
    n, n_features = X.shape
    log_unit_ball = n_features / 2 * math.log(math.pi) - math.lgamma(n_features / 2 + 1)
    log_volume = log_unit_ball + n_features * np.log(_radii(X)).mean()
    return float(digamma(min(N_NEIGHBORS, n - 1)) - digamma(n) - log_volume)


def likelihood_of(X: Floats, labels: Labels) -> float:
    """The mean of log πⱼ t(x; μⱼ, Σⱼ) over the rows, where j is the row's cluster and πⱼ its share.

    Only the labels are used, so any two methods can be compared. No column may be constant.
    """
    groups = [X[labels == cluster] for cluster in np.unique(labels)]
    # Each cluster gets one more row's worth of the usual spread, so that none can gain by being flat.
    variances = sum(len(rows) * rows.var(axis=0) for rows in groups) / len(X)
    prior = np.diag(variances + 1e-3 * X.var(axis=0))
    total = sum(len(rows) * math.log(len(rows) / len(X)) + _log_density(rows, prior) for rows in groups)
    return total / len(X)


def _log_density(rows: Floats, prior: Floats) -> float:
    """Summed over the rows, under the t distribution that a few steps of EM fit to them."""
    n, n_features = rows.shape
    weights = np.ones(n)
    for _ in range(STEPS):
        centred = rows - weights @ rows / weights.sum()
        factor = np.linalg.cholesky(((centred.T * weights) @ centred + prior) / (n + 1))
        whitened = centred @ np.linalg.inv(factor).T
        squares = np.vecdot(whitened, whitened)
        weights = (DF + n_features) / (DF + squares)
    power = (DF + n_features) / 2
    constant = math.lgamma(power) - math.lgamma(DF / 2) - n_features / 2 * math.log(DF * math.pi)
    return float(n * (constant - np.log(factor.diagonal()).sum()) - power * np.log1p(squares / DF).sum())
