import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from algorithms.core.threads import in_parallel, matmul, over_rows, own_threads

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
