"""Data, measures and lists of methods that the tests share."""

import inspect
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import algorithms
from algorithms import fuzzifiers
from sweep.experiment.data.mixtures import spaced_centers

REFERENCE = Path(__file__).parent / "reference"

# Each fuzzifier beside its g, written out from the definition.
FUZZIFIERS = {
    "m=2": (fuzzifiers.power(), lambda u: u**2),
    "m=1.5": (fuzzifiers.power(1.5), lambda u: u**1.5),
    "m=2.3": (fuzzifiers.power(2.3), lambda u: u**2.3),
    "m=3": (fuzzifiers.power(3), lambda u: u**3),
    "alpha=0.5": (fuzzifiers.polynomial(), lambda u: 0.5 * u**2 + 0.5 * u),
    "alpha=0.95": (fuzzifiers.polynomial(0.95), lambda u: 0.95 * u**2 + 0.05 * u),
    "rate=2": (fuzzifiers.exponential(), lambda u: np.expm1(2 * u) / np.expm1(2)),
    "rate=9": (fuzzifiers.exponential(9), lambda u: np.expm1(9 * u) / np.expm1(9)),
}


def taking(parameter):
    functions = {name: getattr(algorithms, name) for name in algorithms.__all__}
    return [
        name
        for name, function in functions.items()
        if inspect.isfunction(function) and parameter in inspect.signature(function).parameters
    ]


def each(names, but=()):
    chosen = [name for name in names if name not in but]
    return pytest.mark.parametrize("method", [getattr(algorithms, name) for name in chosen], ids=chosen)


METHODS = taking("n_clusters")
FROM_THE_ORIGIN = {"nmf", "semi_nmf", "convex_nmf", "plsa"}  # they cluster directions, so a shift matters
FLATS_AND_SHELLS = {"fuzzy_varieties", "spherical_shells", "quadric_shells"}
CENTRE_BASED = [name for name in METHODS if name not in FROM_THE_ORIGIN | FLATS_AND_SHELLS]


def planted(sizes, widths=1.0, separation=12.0, n_features=2, seed=0):
    """Round Gaussian clusters with these standard deviations, shuffled, and their labels."""
    rng = np.random.default_rng(seed)
    means = np.round(spaced_centers(len(sizes), n_features, separation, rng))
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    deviations = np.broadcast_to(widths, len(sizes))[labels, None]
    return means[labels] + deviations * rng.normal(size=(len(labels), n_features)), labels


def cases(*patterns):
    return sorted(path.stem for pattern in patterns for path in REFERENCE.glob(f"{pattern}.json"))


def reference(case):
    return json.loads((REFERENCE / f"{case}.json").read_text(encoding="utf-8"))


def scaled_iris():
    """Iris scaled to [0, 1], and its class means."""
    X = np.array(reference("fcm_m2__iris")["X"])
    X = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    return X, X.reshape(3, 50, 4).mean(axis=1)


def blobs(seed, n_features=2):
    """Three round clusters of unit variance, and their centres."""
    centers = np.zeros((3, n_features))
    centers[1, 0] = centers[2, 1] = 8
    return np.repeat(centers, 50, axis=0) + np.random.default_rng(seed).normal(
        size=(150, n_features)
    ), centers


def contaminated(X, seed, spread=1):
    """With a fifth of all points uniform in the bounding box, enlarged ``spread`` times."""
    offsets = np.random.default_rng([seed, 1]).uniform(-0.5, 0.5, (len(X) // 4, X.shape[1]))
    return np.vstack([X, (X.min(axis=0) + X.max(axis=0)) / 2 + spread * np.ptp(X, axis=0) * offsets])


def matched(squared_distances):
    return np.sqrt(squared_distances[linear_sum_assignment(squared_distances)].sum())


def bias(fit, centers):
    return matched(np.square(centers[:, None] - fit.centers).sum(axis=2))


def never_rises(objectives):
    return (np.diff(objectives) <= 1e-10 * objectives[0]).all() and objectives[-1] < objectives[0]
