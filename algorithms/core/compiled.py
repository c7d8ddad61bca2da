"""numba compilation with a disk cache that cannot go stale.

numba's own cache misses a change to a callee in another file, and its index is unsafe when two processes
save at once or one is killed. Here each compiled signature is one file, written atomically, whose name
is a digest of every source file that went into it.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from algorithms.core import machine_code

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, so that loops vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


@overload
def compiled(function: Function, /) -> Function: ...
@overload
def compiled(**options: Any) -> Callable[[Function], Function]: ...
def compiled(function: Any = None, /, **options: Any) -> Any:
    """Compile on first call, like ``numba.njit``, whose options it takes. A call releases the GIL."""

    def decorate(function: Function) -> Function:
        dispatcher = machine_code.CompiledFunction(function, _OPTIONS | options)
        dispatcher._cache = _DiskCache(function)
        return cast(Function, dispatcher)

    return decorate if function is None else decorate(function)


def cache_folder() -> Path:
    base = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(base), "robust-sweep")  # noqa: PTH111 (Path's raises without a home)


@cache
def _source_digest(module_name: str) -> str:
    """Digest of a module's text and constants, and of the modules whose compiled functions it imports."""
    module = sys.modules[module_name]
    files = (module.__file__, machine_code.__file__, __file__)
    digest = hashlib.sha256(b"".join(Path(str(file)).read_bytes() for file in files))
    for value in list(vars(module).values()):
        if isinstance(value, int | float):
            digest.update(repr(value).encode())
        elif isinstance(value, Dispatcher) or hasattr(value, "_defn"):  # a jitted function or an intrinsic
            origin = value.__module__
            if origin != module_name and not origin.startswith("numba."):
                digest.update(_source_digest(origin).encode())
    return digest.hexdigest()


class _DiskCache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _path(self, signature: object, codegen: Any) -> Path:
        function = self._function
        sources = _source_digest(function.__module__)
        name = f"{function.__module__}.{function.__qualname__}"  # loading imports the module by this name
        key = (name, sources, str(signature), codegen.magic_tuple(), numba.__version__, sys.version)
        return cache_folder() / f"{function.__name__}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"

    def load_overload(self, sig: object, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # the rest of numba's start-up is needed only to compile
        try:
            payload = pickle.loads(self._path(sig, target_context.codegen()).read_bytes())
            return CompileResult._rebuild(target_context, *payload)
        except (OSError, EOFError, ImportError, pickle.UnpicklingError):
            return None

    def save_overload(self, sig: object, result: Any) -> None:
        if result.library.has_dynamic_globals:  # holds addresses that are valid in this process only
            return
        path = self._path(sig, result.codegen)
        partial = path.with_suffix(f".{uuid.uuid4().hex}")
        with contextlib.suppress(OSError):  # without a writable folder, each process compiles for itself
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(dumps(result._reduce()))
            try:
                partial.replace(path)
            finally:  # Windows refuses while another process reads its own copy of the same code
                partial.unlink(missing_ok=True)
