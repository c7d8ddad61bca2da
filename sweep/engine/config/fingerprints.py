"""Digests of code and data, which tell a store when an experiment has changed.

A user's function is known by its source, by the helpers and values that it refers to in its own module,
and by the whole source of every other module of the user's that it reaches.
"""

import ast
import contextlib
import dataclasses
import dis
import functools
import hashlib
import io
import pickle
import random
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from sweep.engine.config import sources
from sweep.engine.config.credentials import HIDDEN, is_secret, secret_mark, without_credentials
from sweep.engine.config.importing import is_ours, is_users
from sweep.engine.config.packing import global_generator
from sweep.engine.config.sources import ModuleSource
from sweep.errors import SweepError

# With these, a function can reach any name in its module.
_REFLECTION = {"globals", "eval", "exec", "__name__"}


def digest(value: object) -> str:
    return _Walk().digest(value)


def fingerprint_code(
    function: object, revisions: Mapping[str, object] | None = None
) -> tuple[str, dict[str, ModuleSource]]:
    """A function's fingerprint, and the user's modules that it may import.

    ``revisions`` stand in for the source of our own functions, by name.
    """
    named = function.func if isinstance(function, functools.partial) else function
    home = getattr(named, "__module__", None) or ""
    walk = _Walk(home, revisions or {})
    found = walk.digest(function)
    reached = sources.with_imports(sorted(walk.modules))
    outlines = [sources.outline(sources.syntax_of(reached[name])) for name in sorted(reached.keys() - {home})]
    if home in walk.modules and home in reached:
        outlines.append(sources.outline(sources.syntax_of(reached[home])))
    travelling = sources.with_imports([home]) | reached
    if is_users(sys.modules.get(home)) or is_ours(home) or named is not function:
        return f"source {digest([found, outlines])}", travelling
    # A lab's own package changes without a new version, so its files count too.
    package = sys.modules[home.partition(".")[0]]
    folders = getattr(package, "__path__", ())
    files = [path for folder in folders for path in sorted(Path(folder).rglob("*.py"))]
    texts = [Path(file).read_bytes() for file in files or filter(None, [vars(package).get("__file__")])]
    version = getattr(package, "__version__", "")
    return f"{package.__name__} {version} {digest([function, *texts, *outlines])}", travelling


def recorded(value: Any, name: str = "") -> Any:
    """A parameter's value as a store records it: JSON, free of credentials."""
    if is_secret(name, value):
        return HIDDEN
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
    if isinstance(value, float):
        return str(value)
    walk = _Walk(getattr(value, "__module__", None) or "")
    found = walk.digest(value)
    if reached := sources.with_imports(sorted(walk.modules)):
        found = digest([found, [sources.outline(sources.syntax_of(reached[n])) for n in sorted(reached)]])
    return f"<{type(value).__name__} {found}>"


@dataclass
class _Walk:
    """Visits all that decides how an object behaves."""

    home: str = ""  # the module in which only what is referred to counts
    revisions: Mapping[str, object] = field(default_factory=dict)
    modules: set[str] = field(default_factory=set)  # those that count whole
    seen: dict[int, object] = field(default_factory=dict)

    def digest(self, value: object) -> str:
        state = hashlib.sha256()
        for part in self._parts(value):
            state.update(part if isinstance(part, bytes) else part.encode(errors="replace"))
            state.update(b"\0")
        return state.hexdigest()[:16]

    def _parts(self, value: Any) -> Iterator[str | bytes]:
        if isinstance(value, bytes):
            yield value
        elif value is None or isinstance(value, int | float | complex | str | range):
            yield repr(value)
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield from (f"{value.dtype}{value.shape}", value.tobytes())
        elif isinstance(value, set | frozenset):
            yield from sorted(_Walk(self.home, self.revisions, self.modules).digest(item) for item in value)
        elif id(value) in self.seen:
            yield "itself"
        else:
            self.seen[id(value)] = value
            members = self._members(value)
            yield f"{type(value).__name__} of {len(members)}"
            for member in members:
                yield from self._parts(member)
            # Code is visited once. Data are visited each time: equal values may or may not be one object.
            if not isinstance(value, FunctionType | type):
                del self.seen[id(value)]

    def _members(self, value: Any) -> list[Any]:
        own_class = [type(value)] if is_users(sys.modules.get(type(value).__module__)) else []
        if isinstance(value, list | tuple | np.ndarray):
            return [*value, *own_class]
        if isinstance(value, Mapping):
            items = [(k, secret_mark(repr(v)) if is_secret(str(k), v) else v) for k, v in value.items()]
            return [*items, *own_class]
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return [value.__name__]
        if isinstance(value, functools.partial | functools.partialmethod):
            return [value.func, value.args, value.keywords]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, functools.singledispatchmethod):
            return [value.dispatcher]
        if isinstance(value, FunctionType) and hasattr(value, "registry"):  # functools.singledispatch
            return list(value.registry.items())
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        if wrapped := getattr(value, "__wrapped__", None):  # numba, functools.cache, staticmethod
            return [wrapped]
        if hasattr(value, "to_numpy"):  # pandas and xarray objects also hold caches
            return [value.to_numpy(), list(getattr(value, "columns", ()))]
        if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
            if global_generator(value):
                return []
            raise SweepError(
                "a random generator made outside a function would draw differently as the fits' order "
                "changes. Give the function a parameter rng instead."
            )
        if own_class and getattr(value, "__dict__", None):
            return [*own_class, {k: v for k, v in vars(value).items() if k != "_sort_order_"}]
        with contextlib.suppress(Exception):
            _LibraryObjectPickler(pickled := io.BytesIO(), self).dump(value)
            return [pickled.getvalue()]
        return [type(value)]

    def _definition(self, value: FunctionType | type) -> list[Any]:
        home = value.__module__ or "builtins"
        if is_ours(home):
            return [value.__name__, self.revisions.get(value.__name__)]
        if not is_users(sys.modules.get(home)):
            return [home.partition(".")[0], value.__qualname__]
        if isinstance(value, type):
            self._count_whole(home)
            return [value.__bases__, _written_in(value)]
        home = value.__globals__.get("__name__", home)  # a decorator's wrapper has borrowed the other name
        if not is_users(sys.modules.get(home)):
            return [home.partition(".")[0], getattr(value, "__wrapped__", None)]
        self._count_whole(home)
        code = value.__code__
        definition = sources.definition_of(code)
        package = value.__globals__.get("__package__") or ""
        if definition is None:
            imported = _operands(code, "IMPORT_NAME")
            members = _operands(code, "IMPORT_FROM")
            self.modules |= imported | {f"{name}.{member}" for name in imported for member in members}
        else:
            self.modules.update(sources.imports_in(definition, package))
        text = sources.behaviour(code) if definition is None else sources.outline(_unnamed(definition))
        return [text, value.__defaults__, value.__kwdefaults__, self._referred_to(value)]

    def _count_whole(self, module: str) -> None:
        if module != self.home:
            self.modules.add(module)

    def _referred_to(self, function: FunctionType) -> dict[str, Any]:
        code, known = function.__code__, function.__globals__
        names = _operands(code, "LOAD_GLOBAL", "LOAD_NAME")
        if names & _REFLECTION:
            self.modules.add(known.get("__name__", ""))
        used = {name: known[name] for name in sorted(names - _REFLECTION) if name in known}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # an empty cell
                used[name] = cell.cell_contents
        # A module's source does not show the values that it has read from files or been given since.
        modules = [value for value in used.values() if isinstance(value, ModuleType)]
        for module in modules:  # grows as submodules turn up
            if is_users(module) or is_ours(module.__name__):
                for name in sorted(_operands(code, "LOAD_ATTR", "LOAD_METHOD")):
                    member = used[f"{module.__name__}.{name}"] = getattr(module, name, None)
                    if isinstance(member, ModuleType) and member not in modules:
                        modules.append(member)
        return used


def _unnamed(definition: Any) -> list[ast.AST]:
    """Arguments and body. What decorators did to a function shows in the object that they returned."""
    body = definition.body if isinstance(definition.body, list) else [definition.body]
    return [definition.args, *body]


def _written_in(kind: type) -> dict[str, Any]:
    """A class's members, without those that Python generates, which differ between its versions."""
    members = {}
    for name, member in vars(kind).items():
        function = getattr(member, "__func__", member)
        is_special = (name.startswith("_") and name.endswith("_")) or name == "_abc_impl"
        if isinstance(function, FunctionType):
            home = function.__globals__.get("__name__")
            is_generated = function.__code__.co_filename == "<string>" and is_special
            if not is_special or (home == kind.__module__ and not is_generated and "annotate" not in name):
                members[name] = member
        elif (not is_special and not hasattr(member, "__set__")) or isinstance(
            member, property
        ):  # not a slot or a named tuple's field
            members[name] = member
    if dataclasses.is_dataclass(kind):
        defaults = {f.name: [f.default, f.default_factory] for f in dataclasses.fields(kind)}
        members["fields"] = {
            k: [v for v in both if v is not dataclasses.MISSING] for k, both in defaults.items()
        }
    for generated in ("_make", "_replace", "_asdict") if hasattr(kind, "_fields") else ():
        members.pop(generated, None)
    return members


def _operands(code: CodeType, *operations: str) -> set[str]:
    """The names that these operations take, also in nested functions."""
    inner = (_operands(each, *operations) for each in code.co_consts if isinstance(each, CodeType))
    return {each.argval for each in dis.get_instructions(code) if each.opname in operations}.union(*inner)


class _LibraryObjectPickler(pickle.Pickler):
    """For a library's object, which may hold the user's code or a generator whose state keeps changing."""

    def __init__(self, file: io.BytesIO, walk: _Walk) -> None:
        super().__init__(file, protocol=5)
        self._walk = walk

    def reducer_override(self, value: Any) -> Any:
        is_code = isinstance(value, FunctionType | type) and is_users(sys.modules.get(value.__module__))
        if is_code or isinstance(value, ModuleType):
            return str, (self._walk.digest(value),)
        return global_generator(value) or NotImplemented
