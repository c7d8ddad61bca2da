"""A function's fingerprint changes with its behaviour, and with nothing else."""

import importlib
import sys
import tempfile
from pathlib import Path

import pytest

from sweep import SweepError, catalog
from sweep.engine.config.fingerprints import digest, fingerprint_code, recorded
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


HELPERS = "def step(X):\n    return X + 1\n"
WAYS_TO_A_HELPER = {
    "getattr": "import helpers\ndef f(X, k, how='step'): return getattr(helpers, how)(X)",
    "a dict of modules": "import helpers\nBY_NAME = {'a': helpers}\ndef f(X, k): return BY_NAME['a'].step(X)",
    "an argument": (
        "import helpers\ndef g(module, X): return module.step(X)\ndef f(X, k): return g(helpers, X)"
    ),
    "a default": "import helpers\ndef f(X, k, module=helpers): return module.step(X)",
    "import_module": "import importlib\ndef f(X, k): return importlib.import_module('helpers').step(X)",
    "from": "from helpers import step\ndef f(X, k): return step(X)",
}


@pytest.mark.parametrize("way", WAYS_TO_A_HELPER)
def test_any_code_in_an_imported_module_counts_however_it_is_reached(way):
    source = WAYS_TO_A_HELPER[way]
    before = fingerprint(source, helpers=HELPERS)
    assert fingerprint(source, helpers=HELPERS.replace("+ 1", "+ 2")) != before
    assert fingerprint(source + "\ndef beside(): pass", helpers=f'"Doc."\n# Why.\n{HELPERS}') == before


WAYS_WITHIN_A_MODULE = {
    "a named tuple's method": (
        "import typing\nclass P(typing.NamedTuple):\n    a: int\n    def m(self): return self.a + 1\n"
        "p = P(3)\ndef f(X, k): return p.m()"
    ),
    "a dataclass's default": (
        "import dataclasses\n@dataclasses.dataclass\nclass P:\n"
        "    a: int = dataclasses.field(default_factory=lambda: 0 + 1)\ndef f(X, k): return P().a"
    ),
    "globals": "def step(X): return X + 1\ndef f(X, k): return globals()['step'](X)",
    "its own module": (
        "import sys\ndef g(X): return X + 1\ndef f(X, k): return getattr(sys.modules[__name__], 'g')(X)"
    ),
    "singledispatch": (
        "import functools\n@functools.singledispatch\ndef g(x): return x\n"
        "@g.register\ndef _(x: int): return x + 1\ndef f(X, k): return g(k)"
    ),
    "one of two lambdas on a line": "g, f = (lambda x: x - 5), (lambda X, k: X + 1)",
    "a secret-looking key": "W = {'token_weights': [0 + 1], 'token': 'a'}\ndef f(X, k): return W",
}


@pytest.mark.parametrize("way", WAYS_WITHIN_A_MODULE)
def test_a_helper_in_the_same_module_counts_however_it_is_reached(way):
    source = WAYS_WITHIN_A_MODULE[way]
    assert (
        fingerprint(source) == fingerprint(f"# Why.\n{source}") != fingerprint(source.replace("+ 1", "+ 2"))
    )


def test_a_fingerprint_is_the_same_on_every_version_of_python():
    """CI runs this on two."""
    sources = [
        BEFORE.replace("kernels.gaussian", "abs"),
        *WAYS_WITHIN_A_MODULE.values(),
        *WAYS_TO_A_HELPER.values(),
    ]
    assert digest([fingerprint(source, helpers=HELPERS) for source in sources]) == "57fb98c2d8d41f0d"


def test_a_file_that_was_edited_after_its_import_does_not_speak_for_the_running_code(tmp_path):
    file = tmp_path / "edited.py"
    with fresh_imports():
        file.write_text("def f(X, k): return X + 1")
        running = load_object("f", "edited.py:f", tmp_path)
        file.write_text("def f(X, k): return X + 22")
        assert code_fingerprint(running) != fingerprint("def f(X, k): return X + 22")


@pytest.mark.parametrize(
    ("name", "old", "new"), [("token_weights", {"value": [1, 2]}, {"value": [1, 3]}), ("pad_token", "a", "b")]
)
def test_a_parameter_whose_name_looks_secret_still_counts(run_here, name, old, new):
    def mine(**options):
        return 1

    def source(value):
        return {"grid": {"algorithm": mine}, "algorithm": {"mine": {name: value}}}

    run_here(source(old), "a.zarr")
    with pytest.raises(SweepError, match="different experiment"):
        run_here(source(new), "a.zarr")
