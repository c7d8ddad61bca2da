"""Sending a user's code to processes that cannot see its files, as it was when the run began.

Functions travel by value, with the helpers and values that they refer to. The source of their modules travels
too, so that an ``import`` in a function's body works, and so does pickling a helper for a child process.
"""

import contextlib
import functools
import importlib
import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from sweep.engine.config.importing import is_users
from sweep.engine.config.sources import ModuleSource
from sweep.errors import SweepError

Namespaces = dict[str, dict[str, Any]]  # by module, the members that have travelled

_IMPORT_MACHINERY = {"__builtins__", "__cached__", "__loader__", "__spec__", "__path__", "__sweep_file__"}


def pack(payload: object, modules: Mapping[str, ModuleSource], what: str = "Your functions") -> bytes:
    linecache.checkcache()
    registered = cloudpickle.list_registry_pickle_by_value()
    by_value = [
        module
        for name, module in list(sys.modules.items())
        if isinstance(module, ModuleType) and module.__name__ == name and name not in registered
        if is_users(module)
    ]
    for module in by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        packer = _Packer(packed := io.BytesIO())
        packer.dump((payload, dict(modules)))
        packer.dump(list(packer.users_code))
        return packed.getvalue()
    except Exception as error:
        raise SweepError(
            f"{what} cannot be sent to workers: {error}. "
            "Create open files, locks and connections inside the function that uses them."
        ) from error
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)


def unpack(packed: bytes) -> tuple[Any, "UsersModules"]:
    unpickler = pickle.Unpickler(io.BytesIO(packed))
    payload, modules = unpickler.load()
    namespaces: Namespaces = {}
    users_code = unpickler.load()
    for code in users_code:
        if isinstance(code, ModuleType):
            namespaces.setdefault(code.__name__, {}).update(vars(code))
            continue
        if code.__qualname__.isidentifier():
            namespaces.setdefault(code.__module__, {}).setdefault(code.__qualname__, code)
        if isinstance(code, FunctionType):
            namespaces.setdefault(code.__globals__.get("__name__", ""), {}).update(code.__globals__)
    functions = [code for code in users_code if isinstance(code, FunctionType)]
    return payload, UsersModules(modules, namespaces, functions)


@dataclass(eq=False)
class UsersModules:
    """An importer that serves the modules which have travelled."""

    sources: Mapping[str, ModuleSource]
    namespaces: Namespaces
    functions: Sequence[FunctionType] = ()  # that have travelled

    @contextlib.contextmanager
    def importable(self) -> Iterator[None]:
        absent = self.sources.keys() - sys.modules.keys()
        sys.meta_path.insert(0, self)
        try:
            for function in self.functions:
                if (home := function.__globals__.get("__name__", "")) in self.sources:
                    _serve_lookups(function, home)
            yield
        finally:
            sys.meta_path.remove(self)
            for name in absent:
                sys.modules.pop(name, None)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if (source := self.sources.get(name)) is None:
            return None
        spec = ModuleSpec(name, self, origin=source.file)  # type: ignore[arg-type]
        spec.submodule_search_locations = None if source.folders is None else list(source.folders)
        spec.has_location = source.file is not None
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        """A module's code runs only when something is asked of it that has not travelled."""
        source, members = self.sources[module.__name__], vars(module)
        travelled = self.namespaces.get(module.__name__, {})
        travelled = {name: value for name, value in travelled.items() if name not in _IMPORT_MACHINERY}

        def run() -> None:
            file = source.file or module.__name__
            _show_in_tracebacks(file, source.text.splitlines(keepends=True))
            exec(compile(source.text, file, "exec"), members)
            members.update(travelled)

        def run_for(name: str) -> object:
            if name.startswith("__") and name != "__all__":
                raise AttributeError(name)
            del members["__getattr__"]
            run()
            return getattr(module, name)

        if travelled:
            members.update(travelled, __getattr__=run_for)
        else:
            run()


def _serve_lookups(function: FunctionType, home: str) -> None:
    """A function may look up any name of its module, but only those that it spells out have travelled."""
    names = _names_in(function.__code__)
    if "__name__" in names and "modules" in names:  # as in sys.modules[__name__]
        importlib.import_module(home)
    if names & {"globals", "eval", "exec"}:
        with contextlib.suppress(Exception):  # its code may open a file that is not here, and not be needed
            module = importlib.import_module(home)
            getattr(module, "__all__", None)  # which makes its code run
            function.__globals__.update(vars(module) | function.__globals__)


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(c) for c in code.co_consts if isinstance(c, CodeType)))


def global_generator(value: object) -> tuple[Any, ...] | None:
    """How to pickle NumPy's or Python's global generator: as that of whichever process unpickles it."""
    for module in ("numpy.random", "random"):
        if value is _generator_of(module):
            return _generator_of, (module,)
    return None


@functools.cache
def _generator_of(module: str) -> object:
    return importlib.import_module(module).shuffle.__self__


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Adds what cloudpickle cannot send by value."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.users_code: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # with its file's name and lines, which tracebacks need
            return _unpack_code, (marshal.dumps(value), linecache.getlines(value.co_filename))
        if isinstance(value, functools.cached_property):
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, functools.singledispatchmethod):
            return functools.singledispatchmethod, (value.func,), {"dispatcher": value.dispatcher}
        if isinstance(value, ModuleType) and is_users(value):
            self.users_code.append(value)
            members = {name: each for name, each in vars(value).items() if name not in _IMPORT_MACHINERY}
            return ModuleType, (value.__name__,), members
        is_cached = isinstance(value, type(_generator_of))
        if (is_cached or isinstance(value, FunctionType | type)) and _is_users_code(value):
            if is_cached:
                return _cached, (value.__wrapped__, value.cache_parameters())
            if isinstance(value, FunctionType) and hasattr(value, "registry"):
                registry = dict(value.registry)
                return functools.singledispatch, (registry[object],), registry, None, None, _register
            self.users_code.append(value)
        return global_generator(value) or super().reducer_override(value)


def _is_users_code(value: Any) -> bool:
    return value is not type(None) and is_users(sys.modules.get(value.__module__))


def _cached(function: Any, options: dict[str, Any]) -> object:
    return functools.lru_cache(**options)(function)


def _register(dispatcher: Any, registry: dict[type, Any]) -> None:
    for kind, function in registry.items():
        dispatcher.register(kind, function)


def _unpack_code(packed: bytes, lines: list[str]) -> CodeType:
    code: CodeType = marshal.loads(packed)
    _show_in_tracebacks(code.co_filename, lines)
    return code


def _show_in_tracebacks(file: str, lines: list[str]) -> None:
    """Where the file is absent, or has been edited since."""
    if lines and "".join(linecache.getlines(file)).rstrip() != "".join(lines).rstrip():
        linecache.cache[file] = (0, None, lines, file)
