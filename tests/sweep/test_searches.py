"""The searches as functions: against known answers, against brute force, and on scripted biases."""

import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import algorithms
from algorithms import Fit, RegressionFit
from sweep.experiment.data import contamination, datasets, mixtures
from sweep.experiment.data.contamination import rms_radius
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.sample import prepare, with_outliers
from sweep.experiment.measures.comparison import Comparison, Truth
from sweep.experiment.searches.adversary import MethodUnderAttack, is_unbounded
from sweep.experiment.searches.breakdown import fewest_outliers
from sweep.experiment.searches.models import built_in_models
from sweep.experiment.searches.problem import Problem

BLOB = prepare(mixtures.gaussians(n_points=101, n_features=2, n_clusters=1, rng=0))
PLANE = prepare(mixtures.gaussians(n_features=2, rng=1))
IRIS = prepare(datasets.iris(), "minmax")
LINE = prepare(datasets.linear_model(rng=0))


def mean(sample):
    return Fit(sample.X.mean(axis=0, keepdims=True))


def median(sample):
    return Fit(np.median(sample.X, axis=0, keepdims=True))


def least_squares(sample):
    return RegressionFit(np.linalg.lstsq(np.column_stack([np.ones(len(sample.X)), sample.X]), sample.y)[0])


def method(name, **options):
    function = partial(getattr(algorithms, name), rng=0, **options)
    return lambda sample: function(sample.X, sample.clean.n_clusters if sample.y is None else sample.y)


def truth_of(clean):
    return Truth(clean, clean.centers if clean.y is None else clean.coef, clean.labels)


def problem(clean, fit, **options):
    return Problem(clean, fit, truth_of(clean), **options)


def bias_under(clean, fit, outliers):
    sample = with_outliers(clean, outliers, len(outliers))
    return Comparison(sample, fit(sample), truth_of(clean)).bias


def best_place(clean, fit, places, count):
    return max(bias_under(clean, fit, np.tile(place, (count, 1))) for place in places)


@pytest.mark.parametrize("name", ["trimmed_kmeans", "noise_clustering"])
def test_in_the_plane_it_matches_a_grid_of_ten_times_the_fits(name):
    axes = np.linspace(PLANE.X.min(axis=0) - 2, PLANE.X.max(axis=0) + 2, 40).T
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    searched = problem(PLANE, method(name))
    found = searched.worst(12)
    assert searched.n_fits < len(grid) / 10
    assert 0.95 < found.bias / best_place(PLANE, method(name), grid, 12) < 1.3


def test_in_ten_features_it_beats_a_thousand_random_places():
    clean, fit = prepare(mixtures.gaussians(n_features=10, rng=1)), method("trimmed_kmeans")
    rng = np.random.default_rng(0)
    places = rng.choice(clean.X, 1000) + rng.uniform(0, 2, (1000, 1)) * rng.standard_normal((1000, 10))
    assert best_place(clean, fit, places, 8) < problem(clean, fit).worst(8).bias < rms_radius(clean.X)


@pytest.mark.parametrize("n_features", [1, 2, 40])
def test_it_finds_the_maximum_bias_of_a_mean_within_a_reach(n_features):
    """The mass belongs at the edge of the reach, in the direction of the clean mean's own error."""
    clean = prepare(mixtures.gaussians(n_points=90, n_features=n_features, n_clusters=1, rng=2))
    exact = np.linalg.norm(clean.X.mean(axis=0) - clean.centers[0]) + 0.1 * 3 * rms_radius(clean.X)
    assert problem(clean, mean).worst(10, reach=3).bias == pytest.approx(exact)


def test_it_finds_the_edge_of_a_rejection_radius():
    def skipping(sample):
        return Fit(sample.X[np.linalg.norm(sample.X, axis=1) < 7].mean(axis=0, keepdims=True))

    exact = (101 * np.linalg.norm(BLOB.X.mean(axis=0)) + 20 * 7) / 121
    assert 0.98 * exact < problem(BLOB, skipping).worst(20).bias <= exact


def test_it_tilts_a_robust_regression_as_far_as_a_grid_does():
    fit = method("mm_regression")
    grid = [(x, 1 + x + residual) for x in np.linspace(-8, 8, 17) for residual in np.linspace(-4, 4, 33)]
    assert 0.95 * best_place(LINE, fit, grid, 10) < problem(LINE, fit).worst(10).bias < 1


@pytest.mark.parametrize(
    ("clean", "fit", "expected"),
    [
        (BLOB, mean, True),
        (BLOB, median, False),
        (IRIS, method("kmeans"), True),
        (LINE, least_squares, True),
        (LINE, lambda sample: algorithms.m_regression(sample.X, sample.y, loss="huber"), True),
        (LINE, method("lts_regression"), False),
    ],
)
def test_an_unbounded_bias_is_recognised_and_ends_the_search(clean, fit, expected):
    searched = problem(clean, fit)
    found = searched.worst(3)
    assert is_unbounded(found.bias, found.outliers, searched.terrain(1e6)) == expected
    assert (searched.n_fits < 150) == expected


@pytest.mark.parametrize("budget", [2, 9, 40])
@pytest.mark.parametrize(("clean", "fit"), [(IRIS, method("kmeans")), (LINE, least_squares)])
def test_it_keeps_to_its_budget_and_its_reach(clean, fit, budget):
    samples = []
    problem(clean, lambda sample: samples.append(sample) or fit(sample)).worst(5, budget, reach=1.5)
    assert len(samples) == budget
    for sample in samples[1:]:
        assert np.linalg.norm(sample.X[-5:] - clean.X.mean(axis=0), axis=1).max() <= 1.5001 * rms_radius(
            clean.X
        )


def test_a_built_in_contamination_wins_where_no_point_mass_does_harm():
    def mean_of_lone_points(sample):
        points, counts = np.unique(sample.X, axis=0, return_counts=True)
        return Fit(np.clip(points[counts == 1], -50, 50).mean(axis=0, keepdims=True))

    found = problem(BLOB, mean_of_lone_points).worst(10)
    biases = {
        name: bias_under(BLOB, mean_of_lone_points, draw(10))
        for name, draw in built_in_models(BLOB, 0, 1e6).items()
    }
    assert {"uniform", "point", "cluster", "heavy_tailed", "away"} < biases.keys()
    assert (found.model, found.bias) == max(biases.items(), key=lambda item: item[1])


def test_the_seed_decides_the_places_that_are_tried():
    def places(seed):
        tried = []
        problem(BLOB, lambda sample: tried.append(sample.X[-1].tolist()) or median(sample), seed=seed).worst(
            6
        )
        return tried

    assert places(1) == places(1) != places(2)


@pytest.mark.parametrize(
    "X", [np.ones((9, 2)), np.arange(9.0)[:, None], np.eye(4, 30), 1e9 + np.arange(18.0).reshape(9, 2)]
)
@pytest.mark.parametrize("center", [0.0, 1e12])
def test_degenerate_data_and_absurd_centres_are_searched_to_the_end(X, center):
    searched = Problem(prepare(Dataset(X, n_clusters=1)), lambda _: Fit(np.full((1, X.shape[1]), center)))
    found = searched.worst(2, budget=60, reach=2)
    assert (found.error, found.bias, searched.n_fits) == (None, 0, 60)


@pytest.mark.parametrize(("clean", "fit"), [(BLOB, mean), (IRIS, method("kmeans")), (LINE, least_squares)])
@pytest.mark.parametrize("tolerance", [None, 1e9])
def test_one_point_breaks_the_mean_and_kmeans_and_least_squares(clean, fit, tolerance):
    assert problem(clean, fit, tolerance=tolerance).breakdown_under_worst().count == 1


def test_a_half_breaks_the_median():
    searched = problem(BLOB, median, tolerance=1000)
    found = searched.breakdown_under_worst()
    assert searched.is_broken(found)
    assert found.count == len(BLOB.X)


@pytest.mark.parametrize("distance", [5, 1e6])
def test_noise_clustering_breaks_where_its_objective_says(distance):
    """A far mass of m points takes a centre once its cost as noise passes what that centre saves."""
    delta, options = 0.4, {"fuzzifier": algorithms.fuzzifiers.polynomial(alpha=1.0)}  # hard memberships
    two, three = (algorithms.noise_clustering(IRIS.X, k, delta=delta, rng=0, **options) for k in (2, 3))
    expected = math.floor((two.objective - three.objective) / delta**2) + 1
    searched = problem(IRIS, method("noise_clustering", delta=delta, **options), tolerance=2)
    assert searched.breakdown_under(partial(contamination.point, distance=distance, rng=0)).count == expected
    assert searched.n_fits <= 10
    assert searched.breakdown_under_worst().count == expected


def test_a_worst_breakdown_is_no_later_than_any_model_and_holds_with_one_fewer():
    searched = problem(IRIS, method("noise_clustering"))
    count = searched.breakdown_under_worst().count
    for draw in built_in_models(IRIS, 0, 1e6).values():
        assert count <= searched.breakdown_under(lambda _, count, draw=draw: draw(count)).count
    assert not searched.is_broken(searched.worst(count - 1))


def test_a_fit_that_raises_is_broken_but_a_contamination_that_raises_is_an_error():
    def fragile(sample):
        if sample.n_outliers >= 7:
            raise ArithmeticError("too many")
        return median(sample)

    searched = problem(BLOB, fragile)
    for found in (searched.breakdown_under(contamination.uniform), searched.breakdown_under_worst(20)):
        assert (found.count, found.bias, str(found.error)) == (7, math.inf, "too many")
    with pytest.raises(ZeroDivisionError):
        searched.breakdown_under(lambda X, count: 1 / 0)


def test_a_fit_that_is_broken_on_clean_data_needs_no_outlier():
    searched = problem(BLOB, mean, tolerance=1e-9)
    assert (
        searched.breakdown_under_worst().count == searched.breakdown_under(contamination.uniform).count == 0
    )
    assert searched.n_fits == 1


def scripted(is_broken, half):
    tried = []
    target = MethodUnderAttack(lambda rows: tried.append(len(rows)) or float(is_broken(len(rows))))
    return fewest_outliers(target, "", lambda count: np.zeros((count, 0)), half, tolerance=0.5), tried


@pytest.mark.parametrize("half", [1, 2, 150, 511])
def test_every_threshold_is_found_in_nine_fits(half):
    for threshold in range(1, half + 2):
        found, tried = scripted(threshold.__le__, half)
        assert (found.count, found.bias) == (min(threshold, half), threshold <= half)
        assert len(tried) <= 9


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.booleans(), min_size=1, max_size=600))
def test_where_breaking_comes_and_goes_the_answer_is_the_least_break_seen(pattern):
    broken = [False, *pattern]
    found, tried = scripted(broken.__getitem__, len(pattern))
    if found.bias:
        assert found.count == min(count for count in tried if broken[count])
        assert found.count - 1 in {0, *tried}
    else:
        assert len(pattern) in tried
        assert not any(broken[count] for count in tried)


def test_under_scattered_outliers_a_lone_break_before_the_lasting_one_is_found():
    biases = np.linspace(0.5, 1.2, 151) + 0.02 * (-1) ** np.arange(151)
    biases[90] = 1.01
    assert (biases[:90] < 1).all() and (biases[91:104] < 1).all()
    target = MethodUnderAttack(lambda rows: biases[len(rows)])
    assert fewest_outliers(target, "", lambda count: np.arange(count)[:, None], 150, 1).count == 90
    assert target.n_fits < 60


@pytest.mark.parametrize("seed", range(3))
def test_under_uniform_outliers_it_agrees_with_a_fit_at_every_count(seed):
    fit, draw = method("kmeans"), partial(contamination.uniform, rng=seed)
    searched = problem(IRIS, fit)
    first = next(m for m in range(1, 151) if bias_under(IRIS, fit, draw(IRIS.X, m)) > searched.tolerance)
    assert searched.breakdown_under(draw).count == first


def test_a_breakdown_by_far_outliers_takes_a_bisection_and_the_one_search_that_shows_it():
    searched = problem(BLOB, lambda sample: (mean if sample.n_outliers >= 20 else median)(sample))
    assert searched.breakdown_under_worst().count == 20
    assert searched.n_fits <= 9 + 150
