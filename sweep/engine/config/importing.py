"""A user's code: loading it from a file or module, and packing it for workers that cannot see it."""

import importlib
import io
import linecache
import marshal
import sys
import sysconfig
import traceback
from functools import cache, cached_property, lru_cache, reduce
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from sweep.errors import SweepError, suggestion

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_FILE_MODULE = "_robust_sweep_user_file"


def is_ours(module_name: str) -> bool:
    return module_name.partition(".")[0] in ("algorithms", "sweep")


def is_users(module: ModuleType | None) -> bool:
    """Whether a module is the user's own, as opposed to an installed library's or ours."""
    if module is None or module.__name__ == "__main__":
        return True
    return not is_ours(module.__name__) and is_users_file(vars(module).get("__file__") or "")


@cache
def is_users_file(file: str) -> bool:
    path = Path(file)
    standard = path.is_relative_to(sysconfig.get_path("stdlib"))
    return path.suffix == ".py" and not standard and not _LIBRARY_FOLDERS & set(path.parts)


def load_object(where: str, use: str, folder: Path) -> object:
    """The object that ``file.py:name`` or ``package.module:name`` stands for."""
    origin, _, name = use.rpartition(":")
    file = folder / Path(origin).expanduser() if origin.endswith(".py") else None
    if file and not file.is_file():
        raise SweepError(f"{where}: there is no file {file}.")
    beside = file.parent if file else folder
    known = set(sys.modules)
    sys.path.append(str(beside))  # last, so that a user's sweep.py hides nothing
    importlib.invalidate_caches()
    try:
        module = _run_file(file) if file else importlib.import_module(origin)
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith(str(beside))]
        line = f" (line {frames[-1].lineno} of {Path(frames[-1].filename).name})" if frames else ""
        raise SweepError(
            f"{where}: loading {origin} failed{line}: {type(error).__name__}: {error}"
        ) from error
    finally:
        sys.path.pop()
        # Forget the user's modules, so that the next run reads their files afresh.
        for added in set(sys.modules) - known:
            if is_users(sys.modules[added]):
                del sys.modules[added]
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        defined = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise SweepError(f"{where}: {origin} has no {name!r}. {suggestion(name, defined)}") from None


def _run_file(file: Path) -> ModuleType:
    module = sys.modules[_FILE_MODULE] = ModuleType(_FILE_MODULE)
    module.__file__ = str(file)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


def global_generator(value: object) -> tuple[Any, ...] | None:
    """How to pickle NumPy's or Python's global generator: as that of whichever process unpickles it."""
    for module in ("numpy.random", "random"):
        if value is _generator_of(module):
            return _generator_of, (module,)
    return None


@cache
def _generator_of(module: str) -> object:
    return importlib.import_module(module).shuffle.__self__


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # with its file's name and lines, which tracebacks need
            return _unpack_code, (marshal.dumps(value), linecache.getlines(value.co_filename))
        if isinstance(value, cached_property):
            return cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, type(is_users_file)) and is_users(sys.modules.get(value.__module__)):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return global_generator(value) or super().reducer_override(value)


def _cached(function: Any, options: dict[str, Any]) -> object:
    return lru_cache(**options)(function)


def _unpack_code(packed: bytes, lines: list[str]) -> CodeType:
    code: CodeType = marshal.loads(packed)
    if not linecache.getlines(code.co_filename):
        linecache.cache[code.co_filename] = (0, None, lines, code.co_filename)
    return code


def pack(payload: object, what: str = "Your functions") -> bytes:
    """Pickle with the user's own modules by value."""
    linecache.checkcache()
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if isinstance(module, ModuleType) and module.__name__ == name and name not in registered
        if is_users(module)
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Packer(packed := io.BytesIO()).dump(payload)
        return packed.getvalue()
    except Exception as error:
        raise SweepError(
            f"{what} cannot be sent to workers: {error}. "
            "Create open files, locks and connections inside the function that uses them."
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
