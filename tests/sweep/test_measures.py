"""The measures against their definitions, scikit-learn and SciPy."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, precision_recall_fscore_support
from sklearn.metrics.cluster import contingency_matrix

import algorithms
from algorithms import Fit, RegressionFit
from sweep.experiment.data.contamination import cellwise, uniform
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.datasets import BUILT_IN
from sweep.experiment.data.sample import Sample, contaminate, prepare, replace_cells
from sweep.experiment.measures.comparison import Comparison, Truth
from sweep.experiment.measures.matching import best_matches
from sweep.experiment.measures.preview import preview_fit, preview_sample
from sweep.experiment.measures.table import MEASURES

quick = settings(derandomize=True, deadline=None, max_examples=60)


def measure_clustering(fit, truth, sample=None, kind="clustering"):
    comparison, row = Comparison(sample or Sample(truth.clean, truth.clean.X), fit, truth), {}
    for measure in MEASURES.values():
        if kind in measure.kinds and measure.needs != "unlabelled":
            found = measure.compute(comparison)
            found = found if isinstance(found, dict) else dict.fromkeys(measure.variables, found)
            assert found.keys() == measure.variables.keys()
            row |= found
    return row


def own_truth(clean):
    return Truth(clean, clean.centers, clean.labels)


def polluted(clean, epsilon):
    return contaminate(clean, epsilon, lambda X, n: uniform(X, n, rng=0))


@settings(quick, max_examples=300)
@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 1000), st.sampled_from([3, 10**9]))
def test_matches_cost_what_scipys_assignment_costs(n_rows, n_columns, seed, n_levels):
    costs = np.random.default_rng(seed).integers(n_levels, size=(n_rows, n_columns)).astype(float)
    matches = best_matches(costs)
    paid = costs[np.arange(n_rows), matches]
    assert len(set(matches)) == min(n_rows, n_columns)
    own = sum(paid[matches == column].min() for column in set(matches))
    assert own == costs[linear_sum_assignment(costs)].sum()


def truth_of(centers, labels=None):
    labels = np.arange(len(centers)) if labels is None else labels
    clean = prepare((centers[labels], labels))
    return Truth(clean, centers, clean.labels)


@quick
@given(st.integers(1, 4), st.integers(0, 2), st.integers(0, 1000))
def test_bias_adds_up_the_best_matching_and_each_surplus_centre(k, extra, seed):
    rng = np.random.default_rng(seed)
    true, found = rng.normal(size=(k, 3)), rng.normal(size=(k + extra, 3))
    best = min(itertools.permutations(found, k), key=lambda rows: np.sum((true - rows) ** 2))
    row = measure_clustering(Fit(found), truth_of(true))
    surplus = found[cdist(found, best).min(axis=1) > 0]
    total = np.sum((true - best) ** 2) + cdist(surplus, true, "sqeuclidean").min(axis=1).sum()
    assert row["bias"] == pytest.approx(total**0.5)
    np.testing.assert_array_equal(row["centers"], best)


def test_an_unmatched_true_centre_counts_its_distance_to_the_nearest():
    true, found = np.array([[0.0], [10], [13]]), np.array([[1.0], [11]])
    row = measure_clustering(Fit(found), truth_of(true))
    assert (row["bias"], row["n_found"]) == (pytest.approx(6**0.5), 2)
    assert row["centers"].ravel().tolist() == [1, 11, 11]


@quick
@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 1000))
def test_ari_is_scikit_learns_and_jaccard_its_definition_on_the_clean_points(k, n_found, seed):
    rng = np.random.default_rng(seed)
    classes, labels = np.arange(30) % k, rng.integers(-1, n_found, 40)
    row = measure_clustering(Fit(np.ones((n_found, k)), labels), truth_of(np.eye(k), classes))
    assert row["ari"] == pytest.approx(adjusted_rand_score(classes, labels[:30]))
    for i in range(k):
        pairs = [(classes == i, labels[:30] == j) for j in range(n_found)]
        assert row["jaccard"][i] == pytest.approx(max((a & b).sum() / (a | b).sum() for a, b in pairs))


def test_breakdown_tolerance_is_half_the_gap_or_the_radius_of_one_cluster():
    assert truth_of(np.array([[0.0, 0], [3, 4], [30, 0]])).bias_limit == 2.5
    one = prepare((np.array([[3.0, 4], [-3, -4]]), np.zeros(2, int)))
    assert Truth(one, one.centers, one.labels).bias_limit == 5


def test_bias_of_shapes_is_the_distance_from_the_true_outlines():
    clean = prepare(BUILT_IN["circles"](n_clusters=1, noise=0.0, rng=np.random.default_rng(0)))
    wider = clean.centers + (clean.X - clean.centers) * 1.25
    radius = np.linalg.norm(clean.X[0] - clean.centers[0])
    row = measure_clustering(algorithms.spherical_shells(wider, 1, rng=0), own_truth(clean))
    assert row["bias"] == pytest.approx(0.25 * radius, abs=1e-6)


@quick
@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 1000))
def test_error_rates_are_scipys_and_scikit_learns(k, n_found, seed):
    rng = np.random.default_rng(seed)
    truth = truth_of(np.eye(k), np.arange(30) % k)
    classes = np.r_[truth.labels, np.full(10, -1)]
    labels = np.r_[np.arange(-1, n_found), rng.integers(-1, n_found, 39 - n_found)]
    row = measure_clustering(Fit(np.ones((n_found, k)), labels), truth, polluted(truth.clean, 0.25))
    table = contingency_matrix(classes, labels)
    right = table[0, 0] + table[1:, 1:][linear_sum_assignment(table[1:, 1:], maximize=True)].sum()
    assert row["misclassified"] == pytest.approx(1 - right / 40)
    recall = precision_recall_fscore_support(classes < 0, labels < 0, zero_division=0)[1]
    assert (1 - row["false_alarms"], row["outliers_found"]) == pytest.approx(recall)


def test_a_fit_of_centres_alone_misclassifies_every_outlier_and_clean_data_have_none_to_find():
    truth = truth_of(np.eye(2), np.arange(30) % 2)
    row = measure_clustering(Fit(np.eye(2)), truth, polluted(truth.clean, 0.25))
    assert (row["misclassified"], row["outliers_found"], row["false_alarms"]) == (0.25, 0, 0)
    row = measure_clustering(Fit(np.eye(2)), truth)
    assert row["misclassified"] == 0
    assert np.isnan(row["outliers_found"])


def test_without_true_labels_nothing_is_called_misclassified():
    clean = prepare(np.eye(2))
    row = measure_clustering(Fit(np.eye(2)), Truth(clean, np.eye(2), np.array([0, -1])))
    assert row["ari"] is None
    assert np.isnan(row["misclassified"])


def test_a_label_without_a_centre_is_refused():
    with pytest.raises(ValueError, match="row of a centre"):
        measure_clustering(Fit(np.eye(2), np.array([0, 2])), truth_of(np.eye(2)))


def test_covariance_error_is_its_formula_over_the_matched_clusters():
    clean = prepare(BUILT_IN["gaussians"](rng=0))
    fitted = np.array([np.cov(clean.X[clean.labels == i].T) for i in range(3)])
    ratios = fitted @ np.linalg.inv(clean.covariances)
    each = np.trace(ratios, axis1=1, axis2=2) - 4 - np.log(np.linalg.det(ratios))

    def error(rows, covariances):
        fit = Fit(clean.centers[rows], covariances=covariances)
        return measure_clustering(fit, own_truth(clean))["covariance_error"]

    for rows in ([2, 0, 1], [2, 1]):
        assert error(rows, fitted[rows]) == pytest.approx(each[rows].mean())
    assert error([0, 1, 2], clean.covariances) == pytest.approx(0, abs=1e-12)
    assert error([0, 1, 2], 0 * fitted) == np.inf
    assert error([0, 1, 2], None) is None


def test_centres_that_coincide_count_once():
    clean = prepare(BUILT_IN["gaussians"](n_features=100, rng=0))
    merged = algorithms.fuzzy_cmeans(clean.X, 3, fuzzifier=algorithms.fuzzifiers.power(m=3), rng=0)
    assert len(set(merged.labels)) > 1
    assert measure_clustering(merged, own_truth(clean))["n_found"] == 1
    assert measure_clustering(Fit(clean.centers[[0, 0, 1, 0]]), own_truth(clean))["n_found"] == 2


def test_close_centres_of_different_clusters_count_twice():
    angles = np.exp(2j * np.pi * np.arange(50) / 50)
    rings = np.r_[angles, 2 * angles].view(float).reshape(-1, 2), np.repeat([0, 1], 50)
    neighbours = np.array([[0.0], [1], [10], [11], [1e5], [1e5]]), np.repeat([0, 1, 2], 2)
    for clean in map(prepare, (rings, neighbours)):
        fit = Fit(clean.centers, clean.labels)
        assert measure_clustering(fit, own_truth(clean))["n_found"] == clean.n_clusters


def test_rows_with_a_replaced_cell_are_outliers_to_the_measures():
    clean = prepare(BUILT_IN["gaussians"](rng=0))
    sample = replace_cells(clean, 0.05, lambda X, n: cellwise(X, n, rng=0))
    labels = np.r_[sample.clean.labels, np.full(sample.n_outliers, -1)]
    row = measure_clustering(Fit(clean.centers, labels), own_truth(clean), sample)
    assert (row["ari"], row["misclassified"], row["outliers_found"]) == (1, 0, 1)
    assert row["n_clean"] + row["n_outliers"] == 150
    nothing_left = replace_cells(clean, 0.5, lambda X, n: X + 1)
    row = measure_clustering(Fit(clean.centers), own_truth(clean), nothing_left)
    assert (row["bias"], row["misclassified"]) == (0, 1)
    assert np.isnan(row["ari"])


def test_a_regressions_bias_is_the_distance_between_coefficients():
    clean = prepare(Dataset(np.eye(2), y=[1, 2], coef=[0, 6, 8]))
    fit = RegressionFit(np.array([3.0, 10, 8]))
    row = measure_clustering(fit, Truth(clean, clean.coef, None), kind="regression")
    assert (row["bias"], row["bias_limit"]) == (5, 5)


def test_the_preview_numbers_fitted_clusters_as_the_true_ones():
    clean = prepare(BUILT_IN["gaussians"](n_points=900, rng=0))
    sample = polluted(clean, 0.1)
    labels = np.r_[np.array([3, 0, 2])[clean.labels], np.full(50, 1), np.full(50, -1)]
    fit = Fit(np.array([clean.centers[1], np.full(4, 99), clean.centers[2], clean.centers[0]]), labels)
    shown = preview_sample(sample) | preview_fit(Comparison(sample, fit, own_truth(clean)))
    is_clean = shown["sample_label"] >= 0
    assert shown["sample"].shape == (600, 4)
    np.testing.assert_array_equal(shown["fitted_label"][is_clean], shown["sample_label"][is_clean])
    assert set(shown["fitted_label"][~is_clean]) == {3, -1}


@pytest.mark.parametrize(
    ("name", "is_infinite"), [("rings", True), ("moons", True), ("iris", False), ("circles", False)]
)
def test_no_bias_is_too_much_where_centres_do_not_describe_the_classes(name, is_infinite):
    clean = prepare(BUILT_IN[name]() if name == "iris" else BUILT_IN[name](rng=0))
    assert np.isinf(own_truth(clean).bias_limit) == is_infinite
    if name != "circles":
        assert np.isinf(Truth(prepare(clean.X), clean.centers, clean.labels).bias_limit) == is_infinite


def test_a_generators_centres_keep_their_tolerance_however_its_clusters_overlap():
    data = BUILT_IN["overlapping"](separation=0.5, df=2, rng=0)
    assert own_truth(prepare(data)).bias_limit == pytest.approx(0.25)
