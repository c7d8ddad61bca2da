"""A function of a sweep, with the parameters that a config may set."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from inspect import Parameter
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from sweep.engine.config.fingerprints import fingerprint_code
from sweep.engine.config.generators import seed_global_generators
from sweep.engine.config.importing import is_users_folder, load_object
from sweep.engine.config.sources import ModuleSource
from sweep.errors import SweepError


@dataclass(frozen=True)
class Function:
    call: Callable[..., Any]
    fingerprint: str
    source: dict[str, Any]  # the keys of its table that say where it comes from
    parameters: dict[str, Parameter] = field(default_factory=dict)  # those that a config may set
    supplied: frozenset[str] = frozenset()  # parameters that its caller fills in, such as rng
    takes_any: bool = False  # through **kwargs
    built_in: bool = False
    takes_roles: tuple[str, ...] = ()  # parameters whose values name other functions
    traits: frozenset[str] = frozenset()  # what else an experiment needs to know about it
    modules: dict[str, ModuleSource] = field(default_factory=dict)  # the user's, which it may import
    folders: tuple[str, ...] = ()  # where the user's modules are

    def arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A config's values as arguments. A word that is the parameter's default is left out."""
        defaults = {name: p.default for name, p in self.parameters.items() if isinstance(p.default, str)}
        stated = {k: v for k, v in given.items() if not (isinstance(v, str) and v == defaults.get(k))}
        return {name: self.argument(name, value) for name, value in stated.items()}

    def argument(self, name: str, value: Any) -> Any:
        """TOML has no null, so "none" stands for None unless the parameter's default is text."""
        default = self.parameters[name].default if name in self.parameters else None
        return None if isinstance(value, str) and value == "none" and not isinstance(default, str) else value

    def seeded_call(self, seed: int, positional: tuple[Any, ...], arguments: Mapping[str, Any]) -> Any:
        if not self.built_in:  # a user's function may draw from a global generator
            seed_global_generators(seed)
        if "rng" in self.supplied:
            return self.call(*positional, rng=np.random.default_rng(seed), **arguments)
        return self.call(*positional, **arguments)


def alterable(arguments: Mapping[str, Any]) -> list[str]:
    """The arguments of which each call needs its own copy, so that it can alter no other."""
    constant = (int, float, complex, str, bytes, type(None), type, FunctionType, ModuleType)
    return [name for name, value in arguments.items() if not isinstance(value, constant)]


def name_of(function: object) -> str:
    named = function.func if isinstance(function, functools.partial) else function
    return str(getattr(named, "__name__", type(named).__name__))


def found_object(where: str, use: object, folder: Path) -> Any:
    """What ``use`` stands for: ``file.py:name``, ``package.module:name``, or the object itself."""
    return load_object(f"{where}.use", use, folder) if isinstance(use, str) else use


def source_of(found: object, use: object) -> dict[str, Any]:
    return {"use": use if isinstance(use, str) else f"{getattr(found, '__module__', '')}:{name_of(found)}"}


def users_function(
    where: str, found: Any, use: object, revisions: Mapping[str, object] | None = None
) -> Function:
    """With its fingerprint, but as yet without parameters."""
    try:
        fingerprint, modules = fingerprint_code(found, revisions)
    except SweepError as error:
        raise SweepError(f"{where}: {error}") from None
    folders = tuple(filter(is_users_folder, (str(Path(folder).absolute()) for folder in sys.path)))
    return Function(found, fingerprint, source_of(found, use), modules=modules, folders=folders)


def signature_of(where: str, function: Function, form: str) -> list[Parameter]:
    try:
        return list(inspect.signature(function.call).parameters.values())
    except (TypeError, ValueError):
        raise SweepError(f"{where}: expected a function {form}, not {function.call!r:.60}.") from None


def with_parameters(function: Function, listed: list[Parameter], supplied: tuple[str, ...]) -> Function:
    """``listed`` are the parameters after the positional ones. The caller fills in those in ``supplied``."""
    named = {p.name: p for p in listed if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    return replace(
        function,
        parameters={name: parameter for name, parameter in named.items() if name not in supplied},
        supplied=frozenset(named.keys() & set(supplied)),
        takes_any=any(p.kind is p.VAR_KEYWORD for p in listed),
    )


def how_to_name(where: str, use: str) -> str:
    """Advice for a ``use`` that has no colon."""
    if "." not in use:
        return f'For one of your own, give [{where}] a line such as use = "file.py:name".'
    module, _, name = use.rpartition(".")
    meant = f"{use}:NAME" if name == "py" else f"{module}:{name}"
    return f'A colon goes before the name: use = "{meant}".'
