"""The disk cache and the lanes, which use numba's private names. A new numba that breaks them fails here."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest

from algorithms.core import compiled as compiling
from algorithms.core.compiled import compiled
from algorithms.core.lanes import (
    SQUARE,
    TILE,
    full,
    if_less,
    load,
    prefetch,
    sqrt,
    store,
    total,
    transpose_square,
)

HEAD = "from algorithms.core.compiled import compiled\n"
CALLER = HEAD + "from callee import part\n@compiled\ndef whole(x):\n    return part(x) + 1\n"


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """``fresh(factor)`` imports a caller, as a new process would, whose callee multiplies by ``factor``."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)

    def forget():
        sys.modules.pop("caller", None)
        sys.modules.pop("callee", None)
        compiling._source_digest.cache_clear()
        importlib.invalidate_caches()

    def import_caller(factor):
        (tmp_path / "caller.py").write_text(CALLER)
        (tmp_path / "callee.py").write_text(f"{HEAD}@compiled\ndef part(x):\n    return {factor} * x\n")
        forget()
        return importlib.import_module("caller").whole

    yield import_caller
    forget()


def test_code_is_loaded_until_a_callee_in_another_file_changes(fresh):
    assert fresh(2)(10) == 21
    again = fresh(2)
    assert again(10) == 21
    assert again.stats.cache_hits
    assert fresh(3)(10) == 31


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_file_that_was_cut_short_is_compiled_again(fresh, kept):
    fresh(2)(10)
    for path in compiling.cache_folder().iterdir():
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert fresh(2)(10) == 21


def test_a_folder_that_cannot_be_made_only_costs_time(fresh, tmp_path):
    (tmp_path / "cache").write_text("a file in its place")
    assert fresh(2)(10) == 21


def test_a_refused_rename_as_on_windows_leaves_nothing_behind(fresh, monkeypatch):
    def refuse(path, target):
        raise PermissionError("the file is in use by another process")

    monkeypatch.setattr(Path, "replace", refuse)
    assert fresh(2)(10) == 21
    assert not list(compiling.cache_folder().iterdir())


@compiled
def every_operation(values, out):
    a, b = load(values, (0, 1), TILE), load(values, (1, 3), TILE)
    prefetch(values, (99, 0))
    store(out, (0, 0), (a + b) * a - 2.0)
    store(out, (1, 0), if_less(a, b, sqrt(a), full(TILE, -1.0)))
    return total(a)


@compiled
def one_square(source, rows, target):
    transpose_square(source, rows, 1, target, (2, 3))


def test_lanes_compute_what_numpy_does():
    values, out = np.random.default_rng(0).random((2, TILE + 3)), np.empty((2, TILE))
    a, b = values[0, 1 : TILE + 1], values[1, 3:]
    assert every_operation(values, out) == pytest.approx(a.sum())
    np.testing.assert_allclose(out, [(a + b) * a - 2, np.where(a < b, np.sqrt(a), -1)])


def test_a_square_is_transposed_and_nothing_else_is_written():
    rng = np.random.default_rng(0)
    source, rows, (target, expected) = rng.random((20, 11)), rng.permutation(20), np.zeros((2, 11, 13))
    one_square(source, rows, target)
    expected[2 : 2 + SQUARE, 3 : 3 + SQUARE] = source[rows[1 : 1 + SQUARE], 2 : 2 + SQUARE].T
    np.testing.assert_array_equal(target, expected)
