"""Checking, scaling and contaminating a dataset."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.preprocessing import minmax_scale, scale

from sweep.errors import SweepError
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.datasets import BUILT_IN
from sweep.experiment.data.sample import (
    contaminate,
    count_outliers,
    count_rows,
    prepare,
    replace_cells,
    truth_kind,
)

X = np.array([[0.0, 10], [2, 30], [4, 20], [10, 40]])


@pytest.mark.parametrize(("epsilon", "count"), [(0, 0), (1e-9, 1), (0.05, 8), (0.3, 64), (0.5, 150)])
def test_outliers_make_up_epsilon_of_the_sample(epsilon, count):
    assert count_outliers(150, epsilon) == count


@pytest.mark.parametrize(("name", "oracle"), [("minmax", minmax_scale), ("standard", scale)])
def test_scaling_agrees_with_scikit_learn_and_zeroes_a_constant_column(name, oracle):
    wine = BUILT_IN["wine"]().X
    scaled = prepare(np.column_stack([wine, np.full(len(wine), 0.1)]), name).X
    np.testing.assert_allclose(scaled[:, :-1], oracle(wine), atol=1e-12)
    assert not scaled[:, -1].any()


@pytest.mark.parametrize("name", ["minmax", "standard"])
def test_truth_is_scaled_with_the_points(name):
    data = prepare(Dataset(X, centers=X[:2], outlines=X.reshape(2, 2, 2)), name)
    np.testing.assert_array_equal(data.centers, data.X[:2])
    np.testing.assert_array_equal(data.outlines.reshape(4, 2), data.X)
    model = prepare(BUILT_IN["linear_model"](n_features=3, noise=0, rng=0), name)
    np.testing.assert_allclose(model.coef[0] + model.X @ model.coef[1:], model.y, atol=1e-12)


@pytest.mark.parametrize(
    "labels", [["b", "a", "b", "a"], [7, -2, 7, -2], [True, False] * 2, pd.Series(["x", 3, "x", 3])]
)
def test_labels_of_any_type_give_class_means(labels):
    data = prepare((X, labels), "none")
    assert (data.labels.tolist(), data.n_clusters) == ([1, 0, 1, 0], 2)
    assert data.centers.tolist() == [[6, 35], [2, 15]]


def test_a_data_frame_keeps_its_names_and_becomes_floats():
    data = prepare(pd.DataFrame({"a": [1, 2], "b": [3, 4]}), "none")
    assert (data.feature_names, data.X.dtype, data.n_clusters) == (("a", "b"), np.float64, None)


@pytest.mark.parametrize(
    ("raw", "kind"),
    [
        (X, "clean fit"),
        ((X, [0, 0, 1, 1]), "class means"),
        (Dataset(X, centers=X[:2]), "generator"),
        (Dataset(X, y=X[:, 0]), "clean fit"),
        (Dataset(X, y=X[:, 0], coef=[0, 1, 0]), "generator"),
    ],
)
def test_the_kind_of_truth_follows_from_what_is_known(raw, kind):
    assert truth_kind(raw) == kind


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (None, "an array X, a tuple (X, labels) or a sweep.Dataset, not NoneType"),
        ((X, X, X), "not a tuple of 3"),
        (X[:, 0], "shape (n_points, n_features), not (4,)"),
        (X + 1j, "X must be real numbers"),
        ([["a", "b"]], "X must be real numbers"),
        (np.where(X == 20, np.nan, X), "nan at row 2, column 1"),
        ((X, [0, 1]), "labels must have shape (4,)"),
        ((X, ["a", None, "b", "b"]), "None at row 1"),
        ((X, [0, 1, np.nan, 1]), "nan at row 2"),
        ((X, [0.1, 0.2, 0.3, 0.4]), "looks like a response"),
        (Dataset(X, centers=X[:, :1]), "centers must be real numbers of shape (n_clusters, 2)"),
        (Dataset(X, [1, 1, 2, 2], X[:2]), "whole numbers from 0 to 1"),
        (Dataset(X, [0, 0, 1, 1], n_clusters=3), "n_clusters is 3, but the data have 2 classes"),
        (Dataset(X, n_clusters=5), "from 1 to 4"),
        (Dataset(X, coef=[0, 1, 0]), "needs the response"),
        (np.ma.masked_equal(X, 20), "X has a masked cell at row 2, column 1"),
        (list(np.ma.masked_equal(X, 20)), "X has a masked cell at row 2, column 1"),
        ((X, np.ma.masked_equal([0, 1, 9, 1], 9)), "labels has a masked cell at row 2"),
        (sparse.csr_array(X), "X is a sparse matrix"),
        ((sparse.csr_matrix(X), [0, 0, 1, 1]), "X is a sparse matrix"),
        ((X, [-1] * 4), "every label is -1"),
        ((X, [-1, 1, 1, -1]), "may be two classes, or outliers and one class"),
        (Dataset(X, covariances=[np.eye(2)]), "needs labels or centers"),
        (Dataset(X, centers=X[:1], covariances=[-np.eye(2)]), "positive definite"),
        (Dataset(X, centers=X[:1], covariances=[np.triu(np.ones(2))]), "symmetric"),
        (Dataset(X, feature_names=("a",)), "must hold 2 names"),
    ],
)
def test_a_bad_dataset_gets_a_message_that_shows_what_was_expected(raw, message):
    with pytest.raises(SweepError, match=re.escape(message)):
        prepare(raw, "none")


def test_outliers_follow_the_clean_rows_even_if_the_model_writes_into_them():
    def scribble(table, n_outliers):
        table[:] = -1
        return table[:n_outliers]

    sample = contaminate(prepare(X, "none"), 0.2, scribble)
    assert sample.X.tolist() == [*X.tolist(), [-1, -1]]
    assert (sample.n_outliers, sample.y, sample.clean.X.tolist()) == (1, None, X.tolist())


def test_a_regressions_response_is_the_last_column_of_the_table():
    sample = contaminate(prepare(Dataset(X, y=[1, 2, 3, 4]), "none"), 0.2, lambda table, n: -table[-n:])
    assert (sample.X[-1].tolist(), sample.y.tolist()) == ([-10, -40], [1, 2, 3, 4, -4])


def test_no_model_is_called_without_contamination():
    assert contaminate(prepare(X, "none"), 0, pytest.fail).n_outliers == 0


@pytest.mark.parametrize(
    ("drawn", "message"), [(X, "shape (1, 2), not (4, 2)"), (None, "not None"), ([[0, np.inf]], "holds inf")]
)
def test_bad_outliers_are_refused(drawn, message):
    with pytest.raises(SweepError, match=re.escape(message)):
        contaminate(prepare(X, "none"), 0.2, lambda table, n: drawn)


@pytest.mark.parametrize("labels", [[0, -1, 5, 5], [0.0, -1.0, 5.0, 5.0], ["+", "-1", "b", "b"]])
def test_known_outliers_stay_in_the_sample_but_not_in_the_truth_or_the_scaling(labels):
    clean = prepare((X[[0, 3, 2, 1]], labels), "minmax")
    assert (clean.labels.tolist(), clean.n_clusters, len(clean.class_names)) == ([0, 1, 1], 2, 2)
    np.testing.assert_allclose(clean.centers, [[0, 0], [0.75, 0.75]])
    sample = contaminate(clean, 0.25, lambda table, n: np.full((n, 2), 9))
    assert sample.X.tolist() == [[0, 0], [1, 0.5], [0.5, 1], [2.5, 1.5], [9, 9]]
    assert (sample.n_outliers, count_rows(clean, 0.25)) == (2, 5)
    assert contaminate(clean, 0, pytest.fail).n_outliers == 1


def test_a_known_outlier_keeps_its_response():
    sample = contaminate(prepare(Dataset(X, [-1, 0, 0, 0], y=[1, 2, 3, 4]), "minmax"), 0, pytest.fail)
    assert (sample.y.tolist(), sample.X[-1].tolist()) == ([2, 3, 4, 1], [-0.25, -0.5])


def test_a_count_of_clusters_says_what_labels_of_minus_one_and_one_mean():
    sizes = [len(prepare(Dataset(X, [-1, 1, 1, 1], n_clusters=count)).X) for count in (1, 2)]
    assert sizes == [3, 4]


def test_covariances_are_scaled_with_the_points():
    data = prepare(Dataset(X, [0] * 4, covariances=[np.cov(X.T)]), "standard")
    np.testing.assert_allclose(data.covariances[0], np.cov(data.X.T))


def test_rows_with_a_replaced_cell_follow_the_others_and_keep_their_classes():
    def first_cells(table, n_cells):
        table.flat[:n_cells] = -1
        return table

    sample = replace_cells(prepare((X, [1, 0, 0, 1])), 3 / 8, first_cells)
    assert sample.X.tolist() == [[4, 20], [10, 40], [-1, -1], [-1, 30]]
    assert (sample.clean.labels.tolist(), sample.altered_labels.tolist()) == ([0, 1], [1, 0])
    assert (sample.n_outliers, sample.dataset_rows.tolist()) == (2, [2, 3, 0, 1])
    assert replace_cells(prepare(X), 0, pytest.fail).n_outliers == 0
