"""A function's fingerprint changes with its behaviour, and with nothing else."""

import importlib
import sys
import tempfile
from pathlib import Path

import pytest

from sweep import catalog
from sweep.engine.config.fingerprints import fingerprint_code, recorded
from sweep.engine.config.importing import fresh_imports, load_object

BEFORE = """
from algorithms import kernels
LIMIT = 3
def f(X, k):
    try: first = X.mean(axis=0); second = None
    except KeyError: return None
    return kernels.gaussian(LIMIT)(first if k else second)
"""


def code_fingerprint(function):
    return fingerprint_code(function, catalog.revisions_by_name())[0]


def fingerprint(source, **modules):
    with tempfile.TemporaryDirectory() as folder, fresh_imports():
        for name, text in {"methods": source, **modules}.items():
            Path(folder, f"{name}.py").write_text(text)
        return code_fingerprint(load_object("f", "methods.py:f", Path(folder)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("k):\n", 'k):\n    "A docstring."\n'),
        ("try: first = X.mean(axis=0); ", "try:\n        first = X.mean(\n axis=0)  # why\n        "),
        ("LIMIT = 3", "mean = axis = first = 7\nLIMIT = 3"),
    ],
)
def test_layout_and_unrelated_names_are_no_change(old, new):
    assert old in BEFORE
    assert fingerprint(BEFORE.replace(old, new)) == fingerprint(BEFORE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 3", "= 4"),
        ("axis=0", "axis=1"),
        ("axis=", "dtype="),
        ("if k", "if not k"),
        ("KeyError", "OSError"),
    ],
)
def test_a_change_of_behaviour_is(old, new):
    assert fingerprint(BEFORE.replace(old, new)) != fingerprint(BEFORE)


def test_so_is_a_new_revision_of_a_built_in_that_it_calls(monkeypatch):
    before = fingerprint(BEFORE)
    monkeypatch.setitem(catalog.REVISIONS, "kernel.gaussian", 99)
    assert fingerprint(BEFORE) != before


def test_a_helper_that_is_imported_at_run_time_counts_with_its_own_imports(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "late_helper.py").write_text("from deeper_helper import g")
    found = []
    for source in ("g = abs", "g = abs  # the same", "g = sum"):
        (tmp_path / "deeper_helper.py").write_text(source)
        importlib.invalidate_caches()
        found.append(fingerprint("def f(X, k):\n    from late_helper import g\n    return g(X)"))
    assert found[0] == found[1] != found[2]


def test_an_installed_package_counts_by_its_files(tmp_path, monkeypatch):
    (tmp_path / "site-packages").mkdir()
    module = tmp_path / "site-packages/lab_package.py"
    module.write_text("def f(X, k): return X")
    monkeypatch.syspath_prepend(module.parent)
    monkeypatch.setitem(sys.modules, "lab_package", importlib.import_module("lab_package"))
    before = code_fingerprint(sys.modules["lab_package"].f)
    module.write_text("def f(X, k): return -X")
    assert code_fingerprint(sys.modules["lab_package"].f) != before


def test_only_text_under_a_secrets_name_is_hidden():
    given = {"api_key": "abc", "db_password": "abc", "secretion": "high", "token": 5}
    assert recorded(given) == given | {"api_key": "(hidden)", "db_password": "(hidden)"}
