"""Digests of code and data, which tell a store when an experiment has changed.

A user's function is known by the compiled code that will run, not by a file that may have been edited since,
together with every helper and constant that it refers to. Comments and its place in the file do not count.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from sweep import catalog
from sweep.config.importing import is_users
from sweep.config.values import is_secret, without_credentials

_CLASS_BOOKKEEPING = {"__dict__", "__doc__", "__firstlineno__", "__module__", "__slotnames__", "__weakref__"}


def digest(value: object) -> str:
    state = hashlib.sha256()
    for part in _parts(value, {}):
        state.update(part if isinstance(part, bytes) else part.encode(errors="replace"))
        state.update(b"\0")
    return state.hexdigest()[:16]


def code_fingerprint(function: object) -> str:
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    if is_users(module) or isinstance(function, functools.partial):
        return f"code {digest(function)} on Python {sys.version_info.major}.{sys.version_info.minor}"
    package = sys.modules[str(function.__module__).partition(".")[0]]
    return f"{package.__name__} {getattr(package, '__version__', '')} {digest(function)}"


def recorded(value: Any, name: str = "") -> Any:
    """A parameter's value as a store records it: JSON, free of credentials."""
    if is_secret(name):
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


def _parts(value: Any, seen: dict[int, object]) -> Iterator[str | bytes]:
    if value is None or isinstance(value, int | float | complex | str | bytes | range):
        yield repr(value)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield from (f"{value.dtype}{value.shape}", value.tobytes())
    elif isinstance(value, set | frozenset):
        yield from sorted(map(digest, value))
    elif id(value) in seen:
        yield "itself"
    else:
        seen[id(value)] = value
        yield type(value).__name__
        for member in _members(value):
            yield from _parts(member, seen)
        # Code is visited once. Data are visited each time, since equal values may or may not be one object.
        if not isinstance(value, FunctionType | type):
            del seen[id(value)]


def _members(value: Any) -> list[Any]:
    """What decides how an object behaves."""
    if isinstance(value, list | tuple | np.ndarray):
        return list(value)
    if isinstance(value, Mapping):
        return [item for item in value.items() if not is_secret(str(item[0]))]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget]
    home = getattr(value, "__module__", None) or "builtins"
    if isinstance(value, FunctionType | type) and not is_users(sys.modules.get(home)):
        if home.startswith("algorithms."):
            return [catalog.revision("algorithm", value.__name__)]
        return [home.partition(".")[0], value.__qualname__]
    if isinstance(value, FunctionType):
        return _function_members(value)
    if isinstance(value, type):
        return [value.__bases__, {k: v for k, v in vars(value).items() if k not in _CLASS_BOOKKEEPING}]
    if wrapped := getattr(value, "__wrapped__", None):  # numba, functools.cache, staticmethod
        return [wrapped]
    if hasattr(value, "to_numpy"):  # pandas and xarray objects also hold caches
        return [value.to_numpy(), list(getattr(value, "columns", ()))]
    if getattr(value, "__dict__", None) and is_users(sys.modules.get(type(value).__module__)):
        return [type(value), vars(value)]
    with contextlib.suppress(Exception):
        return [pickle.dumps(value, protocol=5)]
    return [type(value)]


def _function_members(function: FunctionType) -> list[Any]:
    code = function.__code__
    names = sorted(_names(code))
    used = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # an empty cell
            used[name] = cell.cell_contents
    modules = [value for value in used.values() if isinstance(value, ModuleType)]
    for module in modules:  # grows as submodules turn up
        if is_users(module) or module.__name__ == "algorithms":
            for name in names:
                member = used[f"{module.__name__}.{name}"] = getattr(module, name, None)
                if isinstance(member, ModuleType) and member not in modules:
                    modules.append(member)
    constants = tuple(None if constant == function.__doc__ else constant for constant in code.co_consts)
    return [code.replace(co_consts=constants), function.__defaults__, function.__kwdefaults__, used]


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)
