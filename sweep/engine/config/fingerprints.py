"""Digests of code and data, which tell a store when an experiment has changed.

A user's function is known by the compiled code that will run, not by a file that may have been edited since,
together with every helper and constant that it refers to.
"""

import contextlib
import functools
import hashlib
import io
import pickle
import random
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from sweep import catalog
from sweep.engine.config import bytecode
from sweep.engine.config.importing import global_generator, is_ours, is_users
from sweep.engine.config.values import is_secret, without_credentials
from sweep.errors import SweepError

_CLASS_BOOKKEEPING = {"__dict__", "__doc__", "__firstlineno__", "__module__", "__slotnames__", "__weakref__"}

Seen = dict[int, object]


def digest(value: object, seen: Seen | None = None) -> str:
    state = hashlib.sha256()
    for part in _parts(value, {} if seen is None else seen):
        state.update(part if isinstance(part, bytes) else part.encode(errors="replace"))
        state.update(b"\0")
    return state.hexdigest()[:16]


def code_fingerprint(function: object) -> str:
    home = getattr(function, "__module__", None) or ""
    if is_users(sys.modules.get(home)) or is_ours(home) or isinstance(function, functools.partial):
        return f"code {digest(function)} on Python {sys.version_info.major}.{sys.version_info.minor}"
    # A lab's own package changes without a new version, so its files count too.
    package = sys.modules[home.partition(".")[0]]
    files = [
        path for folder in getattr(package, "__path__", ()) for path in sorted(Path(folder).rglob("*.py"))
    ]
    sources = [Path(file).read_bytes() for file in files or filter(None, [vars(package).get("__file__")])]
    return f"{package.__name__} {getattr(package, '__version__', '')} {digest([function, *sources])}"


def recorded(value: Any, name: str = "") -> Any:
    """A parameter's value as a store records it: JSON, free of credentials."""
    if is_secret(name, value):
        return "(hidden)"
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.size <= 1000):
        value = value.tolist()
    if isinstance(value, str):
        return without_credentials(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    if isinstance(value, list | tuple):
        return [recorded(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): recorded(value[key], str(key)) for key in sorted(value, key=str)}
    return str(value) if isinstance(value, float) else f"<{type(value).__name__} {digest(value)}>"


def _parts(value: Any, seen: Seen) -> Iterator[str | bytes]:
    if isinstance(value, bytes):
        yield value
    elif value is None or isinstance(value, int | float | complex | str | range):
        yield repr(value)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield from (f"{value.dtype}{value.shape}", value.tobytes())
    elif isinstance(value, set | frozenset):
        yield from sorted(map(digest, value))
    elif id(value) in seen:
        yield "itself"
    else:
        seen[id(value)] = value
        members = _members(value, seen)
        yield f"{type(value).__name__} of {len(members)}"
        for member in members:
            yield from _parts(member, seen)
        # Code is visited once. Data are visited each time, since equal values may or may not be one object.
        if not isinstance(value, FunctionType | type):
            del seen[id(value)]


def _members(value: Any, seen: Seen) -> list[Any]:
    """What decides how an object behaves."""
    if isinstance(value, list | tuple | np.ndarray):
        return list(value)
    if isinstance(value, Mapping):
        return [(key, item) for key, item in value.items() if not is_secret(str(key), item)]
    if isinstance(value, CodeType):
        return [value.co_varnames, value.co_argcount, bytecode.steps(value)]
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property | functools.cached_property):
        return [value.fget if isinstance(value, property) else value.func]
    if isinstance(value, FunctionType | type):
        return _definition(value)
    if wrapped := getattr(value, "__wrapped__", None):  # numba, functools.cache, staticmethod
        return [wrapped]
    if hasattr(value, "to_numpy"):  # pandas and xarray objects also hold caches
        return [value.to_numpy(), list(getattr(value, "columns", ()))]
    if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
        if global_generator(value):
            return []
        raise SweepError(
            "a random generator made outside a function would draw differently as the fits' order changes. "
            "Give the function a parameter rng instead."
        )
    if getattr(value, "__dict__", None) and is_users(sys.modules.get(type(value).__module__)):
        return [type(value), vars(value)]
    with contextlib.suppress(Exception):
        _Digester(pickled := io.BytesIO(), seen).dump(value)
        return [pickled.getvalue()]
    return [type(value)]


def _definition(value: FunctionType | type) -> list[Any]:
    home = value.__module__ or "builtins"
    if is_ours(home):
        revisions = [each for key, each in catalog.REVISIONS.items() if key.endswith(f".{value.__name__}")]
        return [value.__name__, revisions]
    if not is_users(sys.modules.get(home)):
        return [home.partition(".")[0], value.__qualname__]
    if isinstance(value, type):
        return [value.__bases__, {k: v for k, v in vars(value).items() if k not in _CLASS_BOOKKEEPING}]
    imported = bytecode.imported_sources(value.__code__, value.__globals__.get("__package__"))
    return [value.__code__, value.__defaults__, value.__kwdefaults__, _referred_to(value), imported]


def _referred_to(function: FunctionType) -> dict[str, Any]:
    code, known = function.__code__, function.__globals__
    names = sorted(bytecode.operands(code, "LOAD_GLOBAL", "LOAD_NAME"))
    used = {name: known[name] for name in names if name in known}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # an empty cell
            used[name] = cell.cell_contents
    modules = [value for value in used.values() if isinstance(value, ModuleType)]
    for module in modules:  # grows as submodules turn up
        if is_users(module) or is_ours(module.__name__):
            for name in sorted(bytecode.operands(code, "LOAD_ATTR", "LOAD_METHOD")):
                member = used[f"{module.__name__}.{name}"] = getattr(module, name, None)
                if isinstance(member, ModuleType) and member not in modules:
                    modules.append(member)
    return used


class _Digester(pickle.Pickler):
    """For a library's object, which may hold the user's code or a generator whose state keeps changing."""

    def __init__(self, file: io.BytesIO, seen: Seen) -> None:
        super().__init__(file, protocol=5)
        self._seen = seen

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType | type) and is_users(sys.modules.get(value.__module__)):
            return str, (digest(value, self._seen),)
        return global_generator(value) or NotImplemented
