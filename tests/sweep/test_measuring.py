"""Bias, ARI and Jaccard against their definitions."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

import algorithms
from sweep.engine.grid.layout import Layout
from sweep.engine.grid.variables import blank, cell_variables
from sweep.engine.run.matching import best_matches
from sweep.engine.run.measuring import Truth, measure
from sweep.experiment.data.datasets import BUILT_IN
from sweep.experiment.data.sample import prepare

quick = settings(derandomize=True, deadline=None, max_examples=60)


def measure_clustering(fit, truth):
    sizes = dict(zip(("cluster", "feature"), truth.parameters.shape, strict=True), monomial=6)
    layout = Layout("any", "clustering", 0, {}, {}, sizes, extras=("conics",))
    columns = blank(cell_variables(layout), layout, 1)
    measure(fit, truth, columns, 0)
    return {name: column[0] for name, column in columns.items()}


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
def test_bias_is_the_root_of_the_best_matchings_total(k, extra, seed):
    rng = np.random.default_rng(seed)
    true, found = rng.normal(size=(k, 3)), rng.normal(size=(k + extra, 3))
    best = min(itertools.permutations(found, k), key=lambda rows: np.sum((true - rows) ** 2))
    row = measure_clustering(algorithms.Fit(found), truth_of(true))
    assert row["bias"] == pytest.approx(np.linalg.norm(true - best))
    np.testing.assert_array_equal(row["centers"], best)


def test_an_unmatched_true_centre_counts_its_distance_to_the_nearest():
    true, found = np.array([[0.0], [10], [13]]), np.array([[1.0], [11]])
    row = measure_clustering(algorithms.Fit(found), truth_of(true))
    assert (row["bias"], row["n_found"]) == (pytest.approx(6**0.5), 2)
    assert row["centers"].ravel().tolist() == [1, 11, 11]


@quick
@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 1000))
def test_ari_is_scikit_learns_and_jaccard_its_definition_on_the_clean_points(k, n_found, seed):
    rng = np.random.default_rng(seed)
    classes, labels = np.arange(30) % k, rng.integers(-1, n_found, 40)
    row = measure_clustering(algorithms.Fit(np.ones((n_found, k)), labels), truth_of(np.eye(k), classes))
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
    row = measure_clustering(
        algorithms.spherical_shells(wider, 1, rng=0), Truth(clean, clean.centers, clean.labels)
    )
    assert row["bias"] == pytest.approx(0.25 * radius, abs=1e-6)
