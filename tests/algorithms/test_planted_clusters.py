"""Every centre-based method, at its defaults, finds plain clusters in clean data."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import algorithms
from algorithms import fuzzifiers
from tests.algorithms.planted import CENTRE_BASED, METHODS, each, planted


class Layout(NamedTuple):
    sizes: tuple = (60, 60, 60)
    widths: tuple | float = 1.0  # standard deviations
    separation: float = 12.0  # between the closest two means
    n_features: int = 2
    whole_numbers: bool = False


LAYOUTS = {
    "plain": Layout(),
    "100 apart": Layout(separation=100),
    "10,000 apart": Layout(separation=1e4),
    "a quarter, 30 away": Layout((150, 50), separation=30),
    "a quarter, 10,000 away": Layout((150, 50), separation=1e4),
    "shares 2:1:1": Layout((120, 60, 60)),
    "shares 16:3:1": Layout((240, 45, 15), separation=30),
    "tight majority": Layout((180, 60, 60), (0.1, 1, 1)),
    "tight majority in 20 features": Layout((150, 75, 75), (0.05, 1, 1), 25, 20),
    "tight minority": Layout(widths=(0.01, 1, 1)),
    "one wide": Layout(widths=(0.1, 0.1, 1)),
    "identical majority": Layout((180, 60, 60), (0, 1, 1), 30),
    "whole numbers": Layout(widths=0.4, separation=8, whole_numbers=True),
    "mostly at the mode": Layout(widths=0.3, separation=8, whole_numbers=True),
    "2 clusters": Layout((60, 60)),
    "8 clusters": Layout((30,) * 8),
    "25 clusters": Layout((20,) * 25, separation=15),
    "1 feature": Layout(n_features=1),
    "5 features": Layout(n_features=5),
    "20 features": Layout(separation=15, n_features=20),
    "8 clusters in 20 features": Layout((30,) * 8, separation=15, n_features=20),
    "100 features": Layout((40, 40, 40), separation=20, n_features=100),
    "500 features": Layout((20, 20, 20), separation=35, n_features=500),
}
# Their objectives charge only so much for a point that they ignore, which makes a small cluster dispensable.
CAN_IGNORE = {
    "trimmed_kmeans",
    "m_clustering",
    "maximal_density",
    "noise_clustering",
    "context_clustering",
    "kernel_kmeans",
    "kernel_fuzzy_cmeans",
    "symnmf",
    "ellipsoidal_trimming",
    "mcd_clustering",
    "tclust",
    "rimle",
}
SMALL_SHARE = 0.15
TRIMMED_SHARES = {"trimmed_kmeans": 0.2, "ellipsoidal_trimming": 0.25, "tclust": 0.05}


@cache
def sample(name, seed=0):
    """The points, and the mean and size of each cluster."""
    layout = LAYOUTS[name]
    X, labels = planted(layout.sizes, layout.widths, layout.separation, layout.n_features, seed)
    X = np.round(X) if layout.whole_numbers else X
    return X, np.array([X[labels == i].mean(axis=0) for i in range(len(layout.sizes))]), np.bincount(labels)


def check(method, name, seed):
    X, means, sizes = sample(name, seed)
    fit, trimmed = method(X, len(means), rng=seed), TRIMMED_SHARES.get(method.__name__, 0)
    missed = cdist(means, fit.centers).min(axis=1) > min(pdist(means).min() / 4, 2 * np.sqrt(X.shape[1]))
    if missed.any():
        assert method.__name__ in CAN_IGNORE
        assert sizes[missed].max() <= max(SMALL_SHARE, trimmed) * len(X)
        from_truth = method(X, len(means), init=means, rng=seed).objective
        assert fit.objective <= from_truth + 1e-6 * abs(from_truth)
    assert (fit.labels == -1).sum() <= sizes[missed].sum() + (trimmed + 0.15) * len(X)


@each(CENTRE_BASED)
@pytest.mark.parametrize("name", LAYOUTS)
def test_each_cluster_gets_a_centre_unless_the_objective_is_lower_without_a_small_one(method, name):
    check(method, name, seed=0)


@each(METHODS)
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_centres_follow_the_units_of_the_data(method, unit):
    X, means, _ = sample("5 features")
    fit, scaled = (method(points, len(means), rng=0) for points in (X - X.min(), unit * (X - X.min())))
    assert cdist(fit.centers, scaled.centers / unit).min(axis=1).max() < 1e-3
    np.testing.assert_array_equal(fit.labels == -1, scaled.labels == -1)


@each(CENTRE_BASED)
def test_moving_one_tied_row_a_little_moves_no_centre_far(method):
    X, means, _ = sample("mostly at the mode")
    moved = X.copy()
    moved[0, 0] += 1e-9
    fit, other = (method(points, len(means), rng=0) for points in (X, moved))
    assert cdist(fit.centers, other.centers).min(axis=1).max() < 0.3


@pytest.mark.parametrize("name", ["fuzzy_cmeans", "noise_clustering", "context_clustering"])
def test_a_fuzzifier_that_is_named_is_obeyed_even_where_it_draws_the_centres_together(name):
    (X, means, _), method = sample("500 features"), getattr(algorithms, name)
    usual = method(X, 3, fuzzifier=fuzzifiers.power(2), rng=0).centers
    assert pdist(usual).max() < 0.8 * pdist(means).min()
    for named in ("power", fuzzifiers.auto(m=2)):
        np.testing.assert_array_equal(method(X, 3, fuzzifier=named, rng=0).centers, usual)
