import inspect
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from algorithms import kmeans
from algorithms.core.threads import in_parallel, matmul, over_rows, own_threads
from tests.algorithms.methods import each_method

MUCH = 1e9


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with own_threads():  # loads every BLAS
        pass
    with threadpool_limits(3):
        if not blas_threads():
            pytest.skip("threadpoolctl cannot set this BLAS's threads")
        yield


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def threads_used(work):
    return set(in_parallel(lambda _: threading.get_ident(), range(8), work))


def test_large_work_runs_at_once_and_comes_back_in_order():
    meeting = threading.Barrier(3, timeout=30)
    assert in_parallel(lambda i: (meeting.wait(), i)[1], range(6), MUCH) == list(range(6))


def test_small_work_and_a_limit_of_one_keep_to_the_calling_thread(monkeypatch):
    assert threads_used(1e5) == {threading.get_ident()}
    with threadpool_limits(1):
        assert threads_used(MUCH) == {threading.get_ident()}
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads_used(MUCH) == {threading.get_ident()}


def test_nested_work_takes_no_further_threads():
    assert all(in_parallel(lambda _: threads_used(MUCH) == {threading.get_ident()}, range(3), MUCH))


def test_blas_has_one_thread_meanwhile_and_its_own_after_an_error():
    assert in_parallel(lambda _: blas_threads(), range(2), MUCH) == [{1}, {1}]
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda i: 1 / i, range(3), MUCH)
    assert blas_threads() == {3}


@pytest.mark.parametrize("n_rows", [1, 127, 128, 1000, 99_999])
def test_blocks_cover_each_row_once(n_rows):
    assert [j for block in over_rows(range, n_rows, MUCH) for j in block] == list(range(n_rows))


@pytest.mark.parametrize("shape", [(9000, 100, 80), (80, 9000, 100), (100, 80, 9000)])
def test_a_product_is_right_along_each_cut(shape):
    rng = np.random.default_rng(0)
    left, right = rng.random(shape[:2]), rng.random(shape[1:])
    np.testing.assert_allclose(matmul(left, right), left @ right)


@each_method()
def test_a_method_gives_the_same_bits_on_one_thread_as_on_several(method, monkeypatch):
    monkeypatch.setattr("algorithms.core.threads.PIECE_OF_WORK", 2e4)  # so that a small sample is shared out
    rng = np.random.default_rng(0)
    X = np.abs(rng.normal(size=(700, 4)) + 4 * np.eye(4)[rng.integers(3, size=700)])
    parameters = inspect.signature(method).parameters
    options = {name: value for name, value in {"rng": 0, "n_init": 3}.items() if name in parameters}
    arguments = (X[:, 1:], X[:, 0]) if "y" in parameters else (X, 3)
    several = method(*arguments, **options)
    with threadpool_limits(1):
        assert_same_bits(method(*arguments, **options), several)


@pytest.mark.parametrize("n_init", [1, 4])
def test_large_kmeans_gives_the_same_bits_on_one_thread_as_on_several(n_init):
    X = np.random.default_rng(0).normal(size=(30_000, 150))
    several = kmeans(X, 9, n_init=n_init, max_iter=4, rng=0)
    with threadpool_limits(1):
        assert_same_bits(kmeans(X, 9, n_init=n_init, max_iter=4, rng=0), several)


def assert_same_bits(fit, other):
    for name in ("centers", "labels", "memberships", "covariances", "coef", "objective", "n_iter"):
        np.testing.assert_array_equal(getattr(fit, name, None), getattr(other, name, None), err_msg=name)
