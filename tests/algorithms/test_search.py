"""The default search reaches the optimum, so a method's objective alone decides when it breaks."""

import math

import numpy as np
import pytest

import algorithms
from algorithms import noise_clustering
from algorithms.core.noise import auto_delta
from sweep.experiment.data.contamination import point
from tests.algorithms.planted import bias, contaminated, each, planted, scaled_iris

BOUNDED = ["trimmed_kmeans", "m_clustering", "maximal_density", "noise_clustering", "context_clustering"]
OTHERS_BOUNDED = ["tclust", "rimle", "mcd_clustering", "ellipsoidal_trimming"]
OTHERS_BOUNDED += ["kernel_kmeans", "kernel_fuzzy_cmeans", "symnmf"]
IRIS = scaled_iris()[0]


def with_mass(X, count, distance, seed=0):
    return np.vstack([X, point(X, count, distance=distance, rng=seed)])


@pytest.mark.parametrize("distance", [5, 1e6])
@pytest.mark.parametrize("fuzzifier", ["auto", "polynomial"])
@pytest.mark.parametrize("X", [IRIS, planted((50,) * 5, separation=5)[0]], ids=["iris", "five clusters"])
def test_noise_clustering_breaks_where_the_mass_costs_more_than_losing_a_centre(X, fuzzifier, distance):
    """With J(k) the clean optimum, m points at one far place take a centre once mδ² > J(k − 1) − J(k)."""
    k = 3 if X is IRIS else 5
    options = {"delta": auto_delta(X, k), "fuzzifier": fuzzifier}
    fewer, full = (noise_clustering(X, n, n_init=50, rng=0, **options).objective for n in (k - 1, k))
    count = math.floor((fewer - full) / options["delta"] ** 2) + 1
    for seed in range(5):
        below, above = (
            noise_clustering(with_mass(X, m, distance, seed), k, rng=seed, **options).labels[-1]
            for m in (count - 1 - (distance == 5), count + (distance == 5))  # a near mass is not all noise
        )
        assert below == -1 < above


@each([*BOUNDED, *OTHERS_BOUNDED])
@pytest.mark.parametrize("distance", [10, 1e3, 1e12])
def test_one_far_outlier_breaks_no_method_whose_cost_is_bounded(method, distance):
    X, _ = planted((50, 50, 50))
    assert bias(method(with_mass(X, 1, distance), 3, rng=0), method(X, 3, rng=0).centers) < 1


@pytest.mark.parametrize("loss", ["huber", "least_squares"])
def test_one_far_outlier_wins_a_centre_under_a_loss_without_bound(loss):
    X = with_mass(IRIS, 1, 1e6)
    fit = algorithms.m_clustering(X, 3, loss=loss, rng=0)
    np.testing.assert_allclose(fit.centers[fit.labels[-1]], X[-1])


@each([*BOUNDED, "kmeans", "fuzzy_cmeans", "adaptive_volumes"])
@pytest.mark.parametrize("count", [5, 15, 40])
def test_no_start_on_a_far_mass_or_off_it_beats_the_default(method, count):
    X = with_mass(IRIS, count, 1e3)
    on_the_mass = np.vstack([method(IRIS, 2, rng=0).centers, X[-1]])
    rivals = [on_the_mass, scaled_iris()[1], "random", "kmeans++"]
    best = min(method(X, 3, init=init, rng=1).objective for init in rivals)
    assert method(X, 3, rng=0).objective <= best + 0.01 * abs(best)


@each(BOUNDED)
def test_twenty_close_clusters_among_outliers_are_fitted_as_well_as_from_the_truth(method):
    for seed in range(3):
        clean, labels = planted((30,) * 20, separation=5, seed=seed)
        X, means = contaminated(clean, seed), [clean[labels == i].mean(axis=0) for i in range(20)]
        best = method(X, 20, init=means).objective
        assert method(X, 20, rng=seed).objective <= best + 0.01 * abs(best)


@pytest.mark.parametrize("sample", range(4))
def test_spatial_medians_weigh_small_far_groups_by_their_own_cost(sample):
    """By squared distances, the small groups would seem worth more centres than they are."""
    means = [[0, 0], [12, 0], [6, 12], [90, 0], [110, 20], [110, -20], [130, 0], [110, 0]]
    labels = np.repeat(np.arange(8), [280] * 3 + [12] * 5)
    offsets = np.random.default_rng(sample).normal(size=(900, 2)) * np.where(labels < 3, 2, 3)[:, None]
    X = np.array(means)[labels] + offsets
    best = algorithms.spatial_medians(X, 8, n_init=100, rng=99).objective
    assert max(algorithms.spatial_medians(X, 8, rng=seed).objective for seed in range(20)) < 1.003 * best
