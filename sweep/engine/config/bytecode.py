"""What a compiled function does and refers to, apart from how its source is laid out."""

import ast
import contextlib
import dis
import re
from bisect import bisect_left
from collections.abc import Iterator
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType
from typing import Any

from sweep.engine.config.importing import is_users_file

_LAYOUT_ONLY = ("NOP", "EXTENDED_ARG")


def steps(code: CodeType) -> list[tuple[Any, ...]]:
    """Operations with their operands, then the ranges of ``try`` blocks. Jumps count steps, not bytes."""
    listed: list[tuple[int, str, Any]] = []
    for each in dis.get_instructions(code):
        if len(fused := re.findall(r"(?:LOAD|STORE)_FAST", each.opname)) == 2:  # two that share a line
            listed += [(each.offset, name, operand) for name, operand in zip(fused, each.argval, strict=True)]
        elif each.opname not in _LAYOUT_ONLY:
            is_constant = each.opcode in dis.hasconst
            listed.append(
                (each.offset, each.opname, code.co_consts[each.arg or 0] if is_constant else each.argval)
            )
    offsets = [offset for offset, _, _ in listed]
    guarded = [(each.start, each.end, each.target) for each in vars(dis.Bytecode(code))["exception_entries"]]
    return [
        *(
            (name, bisect_left(offsets, arg) if dis.opmap[name] in dis.hasjrel else arg)
            for _, name, arg in listed
        ),
        *(tuple(bisect_left(offsets, offset) for offset in block) for block in guarded),
    ]


def operands(code: CodeType, *operations: str) -> set[str]:
    """The names that these operations take, also in nested functions."""
    inner = (operands(each, *operations) for each in code.co_consts if isinstance(each, CodeType))
    return {each.argval for each in dis.get_instructions(code) if each.opname in operations}.union(*inner)


def imported_sources(code: CodeType, package: str | None) -> list[str]:
    """The syntax trees of the user's modules that a function imports only when it runs."""
    trees: dict[str, str] = {}
    members = operands(code, "IMPORT_FROM")
    for name in operands(code, "IMPORT_NAME"):
        for module in (name, *[f"{package}.{name}".rstrip(".")] * bool(package)):
            for full_name in (module, *(f"{module}.{member}" for member in members)):
                _read_module(full_name, trees)
    return [trees[name] for name in sorted(trees)]


def _read_module(name: str, trees: dict[str, str]) -> None:
    with contextlib.suppress(ImportError, SyntaxError, ValueError):
        top = name.partition(".")[0]
        found = top not in ("algorithms", "sweep") and name not in trees and find_spec(top)
        if found and is_users_file(found.origin or "") and (spec := find_spec(name)) and spec.origin:
            tree = ast.parse(Path(spec.origin).read_bytes())
            trees[name] = ast.dump(tree)
            for imported in _imports(tree):
                _read_module(resolve_name(imported, spec.parent), trees)


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from (module, *(f"{module}{'.' * bool(node.module)}{alias.name}" for alias in node.names))
