"""How well one ellipsoid for each cluster explains the rows. It decides between fits of like cohesion."""

import math
from functools import lru_cache

import numpy as np

from algorithms.core.fit import Floats, Labels
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.measures.cohesion import nearest_others, without_noise
from sweep.experiment.measures.comparison import Comparison

DF = 4  # tails heavy enough that a few wild rows decide nothing
STEPS = 3
MOST_FEATURES = 100
MOST_ROWS = 2000  # of more, an even draw is measured


def label_likelihood(comparison: Comparison) -> float | None:
    """The `likelihood_of` a fit's labels on the dataset's own rows, less the `shapeless_likelihood`.

    Each parameter costs 1 in the sum over the rows, as in Akaike's criterion. So above 0, the clusters'
    ellipsoids explain the rows better than an estimate that assumes no shape.
    """
    clean = comparison.truth.clean
    step = math.ceil(len(clean.X) / MOST_ROWS)
    X, labels = clean.X[::step], comparison.dataset_labels[::step]
    n_features = np.count_nonzero(np.ptp(X, axis=0))
    if not 0 < n_features <= MOST_FEATURES or (labels < 0).all():
        return None
    n_parameters = len(comparison.fit.centers) * n_features * (n_features + 3) / 2
    return likelihood_of(X, without_noise(X, labels)) - n_parameters / len(X) - _shapeless(clean, step)


@lru_cache(2)
def _shapeless(clean: Dataset, step: int) -> float:
    return shapeless_likelihood(clean.X[::step])


def shapeless_likelihood(X: Floats) -> float:
    """The distinct rows' mean log density, from the balls that hold each one's nearest neighbours.

    It is the estimate of Kozachenko and Leonenko (1987).
    """
    from scipy.special import digamma  # slow to import, and often not needed

    X = np.unique(X[:, np.ptp(X, axis=0) > 0], axis=0)
    (n, n_features), neighbors = X.shape, nearest_others(X)
    radii = np.linalg.norm(X - X[neighbors[:, -1]], axis=1)
    log_unit_ball = n_features / 2 * math.log(math.pi) - math.lgamma(n_features / 2 + 1)
    return float(digamma(neighbors.shape[1]) - digamma(n) - log_unit_ball - n_features * np.log(radii).mean())


def likelihood_of(X: Floats, labels: Labels) -> float:
    """The mean of log πⱼ t(x; μⱼ, Σⱼ) over the rows, where j is the row's cluster and πⱼ its share.

    Only the labels are used, so any two methods can be compared.
    """
    X = X[:, np.ptp(X, axis=0) > 0]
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
