"""Every method refuses what NumPy would silently turn into other numbers."""

import inspect

import numpy as np
import pytest
from scipy import sparse

import algorithms
from algorithms.core.checks import as_points
from tests.algorithms.methods import each_method

X = np.random.default_rng(0).uniform(1, 2, (40, 3))
HIDDEN = np.ma.masked_array(X, mask=np.arange(120).reshape(40, 3) == 22)


@each_method()
@pytest.mark.parametrize(
    ("points", "message"),
    [
        (HIDDEN, "masked cell at row 7, column 1"),
        (list(HIDDEN), "masked cell at row 7, column 1"),
        (sparse.csr_array(X), "sparse"),
        (sparse.coo_matrix(X), "sparse"),
        (X + 1j, "complex"),
        (np.full((40, 3), "a"), "only numbers"),
    ],
    ids=["masked", "masked rows", "csr", "coo", "complex", "text"],
)
def test_bad_input_is_refused_by_name(method, points, message):
    with pytest.raises(ValueError, match=message):
        method(points, X[:, 0] if "y" in inspect.signature(method).parameters else 2)


def test_masked_responses_and_starts_are_refused():
    with pytest.raises(ValueError, match="y has a masked cell at row 7;"):
        algorithms.m_regression(X, HIDDEN[:, 1])
    with pytest.raises(ValueError, match="init has a masked cell at row 1, column 1"):
        algorithms.kmeans(X, 2, init=HIDDEN[6:8])


def test_a_masked_array_that_hides_nothing_is_read():
    np.testing.assert_array_equal(as_points(np.ma.masked_invalid(X)), X)


def test_a_missing_time_is_refused_as_nan():
    with pytest.raises(ValueError, match="nan at row 1"):
        algorithms.m_regression(np.array(["2020", "NaT", "2022"], "datetime64[s]"), [1, 2, 3])
