"""The source of a user's functions and modules, apart from comments, docstrings and layout."""

import ast
import contextlib
import linecache
import sys
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from types import CodeType
from typing import Any

from sweep.engine.config.importing import is_ours, is_users_file, is_users_folder

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_NOT_BEHAVIOUR = {"annotation", "returns", "type_comment", "kind", "ctx"}


@dataclass(frozen=True)
class ModuleSource:
    """A module's file as it was when the run began. A package without __init__.py has no file."""

    file: str | None
    text: str
    folders: tuple[str, ...] | None = None  # of a package


def outline(node: Any) -> str:
    """A syntax tree as text. Unlike ``ast.dump``, it reads the same on every version of Python."""
    if isinstance(node, list):
        return f"[{','.join(outline(item) for item in node if not _is_docstring(item))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = [(name, value) for name, value in ast.iter_fields(node) if name not in _NOT_BEHAVIOUR]
    shown = [f"{name}={outline(value)}" for name, value in fields if value is not None and value != []]
    return f"{type(node).__name__}({','.join(shown)})"


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def definition_of(code: CodeType) -> ast.AST | None:
    """The ``def`` or ``lambda`` that ``code`` was compiled from. None if it has no file, or an edited one."""
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename))
    try:
        module = _parsed(text)
        statements = [each for each in module.body if _spans(each, code.co_firstlineno)]
        # A notebook compiles each statement alone, which can give other bytecode than a whole file does.
        alone = compile(ast.Module(statements, []), "", "exec", dont_inherit=True)
        compiled = [each for unit in (_compiled(text), alone) for each in _nested(unit)]
    except (SyntaxError, ValueError):
        return None
    if not any(behaviour(each) == behaviour(code) for each in compiled if each.co_name == code.co_name):
        return None
    found = [
        node
        for statement in statements
        for node in ast.walk(statement)
        if isinstance(node, _DEFINITIONS) and _first_line(node) == code.co_firstlineno
        if getattr(node, "name", "<lambda>") == code.co_name
    ]
    return found[0] if len(found) == 1 else _lambda_at(code, found)


def _lambda_at(code: CodeType, candidates: list[Any]) -> ast.AST | None:
    """Of several lambdas on one line, the innermost whose body holds the code's last expression."""
    spots = [(line, column) for line, _, column, end in code.co_positions() if line and column and end]
    for node in reversed(candidates):
        body = node.body
        if spots and (body.lineno, body.col_offset) <= max(spots) < (body.end_lineno, body.end_col_offset):
            return node  # type: ignore[no-any-return]
    return None


def behaviour(code: CodeType) -> tuple[Any, ...]:
    """The bytecode with its names and constants, without line numbers."""
    constants = tuple(_constant(each) for each in code.co_consts)
    return code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, constants


def _constant(value: object) -> object:
    if isinstance(value, CodeType):
        return behaviour(value)
    return tuple(sorted(map(repr, value))) if isinstance(value, frozenset) else repr(value)


@lru_cache(32)
def _parsed(text: str) -> ast.Module:
    return ast.parse(text)


@lru_cache(32)
def _compiled(text: str) -> CodeType:
    return compile(text, "", "exec", dont_inherit=True)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _nested(each)


def _first_line(node: Any) -> int:
    return int(min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))))


def _spans(statement: ast.stmt, line: int) -> bool:
    return _first_line(statement) <= line <= (statement.end_lineno or line)


def read_module(name: str) -> ModuleSource | None:
    """The source of a user's module, without importing it. None for a library's, or one that is absent."""
    if not name or is_ours(name) or name == "__main__":
        return None
    parent = name.rpartition(".")[0]
    with contextlib.suppress(ImportError, ValueError, OSError, SyntaxError, KeyError):
        if (module := sys.modules.get(name)) is not None:
            file, folders = vars(module).get("__file__"), vars(module).get("__path__")
        else:
            package = read_module(parent)
            if parent and not (package and package.folders):
                return None
            # Found under its last name, since Python expects a package's parent to be imported.
            last = name.rpartition(".")[2]
            spec = PathFinder.find_spec(last, package.folders) if package else find_spec(name)
            if spec is None:
                return None
            file, folders = spec.origin, spec.submodule_search_locations
        folders = None if folders is None else tuple(folders)
        if file and is_users_file(file):
            with tokenize.open(file) as opened:
                return ModuleSource(file, opened.read(), folders)
        if not file and folders and any(map(is_users_folder, folders)):
            return ModuleSource(None, "", folders)
    return None


def with_imports(names: list[str]) -> dict[str, ModuleSource]:
    """Those of the modules that are the user's, with their packages and all that they import in turn."""
    found: dict[str, ModuleSource] = {}
    tried: set[str] = set()
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        if name in tried:
            continue
        tried.add(name)
        if source := read_module(name):
            found[name] = source
            package = name.rpartition(".")[0]
            waiting += [package, *imports_in(syntax_of(source), name if source.folders else package)]
    return found


def syntax_of(source: ModuleSource) -> ast.AST:
    try:
        return _parsed(source.text)
    except SyntaxError:  # importing it will say so
        return ast.Constant(source.text)


def imports_in(tree: ast.AST, package: str) -> Iterator[str]:
    """The full name of everything that a piece of code may import."""
    for node in ast.walk(tree):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            prefix = f"{module}." if node.module else module
            names = [module, *(prefix + alias.name for alias in node.names)]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            names = [str(first.value) for first in node.args[:1] if isinstance(first, ast.Constant)]
        for name in names:
            with contextlib.suppress(ImportError):  # a relative import outside a package
                yield resolve_name(name, package)
