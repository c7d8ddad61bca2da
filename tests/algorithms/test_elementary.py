import numpy as np
import pytest

from algorithms.core.compiled import compiled
from algorithms.core.elementary import exp, log


@compiled
def exp_and_log(x):
    """Called from loops with the usual flags, which must not reorder the inlined sums."""
    exps, logs = np.empty(len(x)), np.empty(len(x))
    for i in range(len(x)):
        exps[i] = exp(x[i])
    for i in range(len(x)):
        logs[i] = log(x[i])
    return exps, logs


def ulps(ours, theirs):
    return np.max(np.abs(ours - theirs) / np.spacing(np.abs(theirs)))


@pytest.mark.parametrize("reach", [1e-8, 1, 30, 708])
def test_exp_agrees_with_numpy_to_the_last_places(reach):
    x = np.random.default_rng(0).uniform(-reach, reach, 100_000)
    assert ulps(exp_and_log(x)[0], np.exp(x)) <= 2


@pytest.mark.parametrize("span", [(-1e-6, 1e-6), (-1, 1), (-744, 709.7)])
def test_log_agrees_with_numpy_to_the_last_places(span):
    x = np.exp(np.random.default_rng(0).uniform(*span, 100_000))
    assert ulps(exp_and_log(x)[1], np.log(x)) <= 2


def test_exp_has_exact_limits_and_no_denormals():
    x = np.tile([0, -708.1, -1e300, -np.inf, 709.79, 1e300, np.inf, np.nan], 5)
    np.testing.assert_array_equal(exp_and_log(x)[0], np.tile([1, 0, 0, 0, np.inf, np.inf, np.inf, np.nan], 5))
    assert exp(709.78) == pytest.approx(np.exp(709.78), rel=1e-15)


def test_log_has_exact_limits():
    x = np.tile([1, 0, -1, np.inf, -np.inf, np.nan], 5)
    np.testing.assert_array_equal(exp_and_log(x)[1], np.tile([0, -np.inf, np.nan, np.inf, np.nan, np.nan], 5))
