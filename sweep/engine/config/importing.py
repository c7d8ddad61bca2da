"""Loading a user's code from a file or a module, and telling it from a library's."""

import importlib
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, reduce
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from sweep.errors import SweepError, suggestion

OUR_PACKAGES = ("algorithms", "sweep")
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def is_ours(module_name: str) -> bool:
    return module_name.partition(".")[0] in OUR_PACKAGES


def is_users(module: ModuleType | None) -> bool:
    """Whether a module is the user's own, as opposed to an installed library's or ours."""
    if module is None or module.__name__ == "__main__":
        return True
    if is_ours(module.__name__):
        return False
    if file := vars(module).get("__file__"):
        return is_users_file(file)
    return any(map(is_users_folder, _folders_of(module)))  # a package without __init__.py


def is_users_file(file: str) -> bool:
    return file.endswith(".py") and is_users_folder(os.path.dirname(file))  # noqa: PTH120 (it is quicker)


@cache
def is_users_folder(folder: str) -> bool:
    path = Path(folder)
    return (
        not (_LIBRARY_FOLDERS & set(path.parts) or path.is_relative_to(_STANDARD_LIBRARY)) and path.is_dir()
    )


def _folders_of(module: ModuleType) -> list[str]:
    try:
        return list(vars(module).get("__path__", ()))
    except (KeyError, TypeError):  # its parent has been unloaded, or it is a library's imitation of a module
        return []


@contextmanager
def fresh_imports() -> Iterator[None]:
    """The user's modules that are imported inside are forgotten afterwards, so each run reads their files."""
    known, path, had_no_bytecode = set(sys.modules), list(sys.path), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # a .pyc file hides an edit that was made within the same second
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for name in [name for name in set(sys.modules) - known if is_users(sys.modules[name])]:
            del sys.modules[name]
        sys.path[:], sys.dont_write_bytecode = path, had_no_bytecode


def load_object(where: str, use: str, folder: Path) -> object:
    """The object that ``file.py:name`` or ``package.module:name`` stands for. Call within fresh_imports."""
    origin, _, name = use.rpartition(":")
    file = (folder / Path(origin).expanduser()).absolute() if origin.endswith(".py") else None
    if file and not file.is_file():
        raise SweepError(f"{where}: there is no file {file}.")
    beside = str(file.parent if file else folder)
    if beside not in sys.path:
        sys.path.append(beside)  # last, so that a user's sweep.py hides nothing
    try:
        module = _run_file(file) if file else importlib.import_module(origin)
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith(beside)]
        line = f" (line {frames[-1].lineno} of {Path(frames[-1].filename).name})" if frames else ""
        raise SweepError(
            f"{where}: loading {origin} failed{line}: {type(error).__name__}: {error}"
        ) from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        defined = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise SweepError(f"{where}: {origin} has no {name!r}. {suggestion(name, defined)}") from None


def _run_file(file: Path) -> ModuleType:
    """The file as a module, under its own name if that is free, so that child processes can import it."""
    for module in list(sys.modules.values()):
        if isinstance(module, ModuleType) and vars(module).get("__sweep_file__") == file:
            return module
    name = file.stem
    spec = find_spec(name) if name.isidentifier() and name not in sys.modules else None
    if not (spec and spec.origin and Path(spec.origin) == file):
        name = f"{name.replace('.', '_')}_from_file"
        while name in sys.modules:
            name += "_"
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(__file__=str(file), __sweep_file__=file)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module
