"""From a label and its table to a function with named parameters, whether built in or the user's."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from inspect import Parameter
from pathlib import Path
from typing import Any

from algorithms.core.checks import Count
from sweep import catalog
from sweep.engine.config.estimators import Estimator
from sweep.engine.config.fingerprints import code_fingerprint, digest
from sweep.engine.config.importing import load_object
from sweep.errors import SweepError, suggestion
from sweep.experiment.data.scaling import Scale

# Each role's number of positional arguments, and the form to show when a signature is wrong.
_FORMS = {
    "dataset": (0, "f(*, <parameters>, rng), returning X, (X, labels) or a sweep.Dataset"),
    "contamination": (2, "f(X, n_outliers, *, <parameters>, rng), returning the outliers"),
    "algorithm": (2, "f(X, n_clusters, *, <parameters>, rng), or f(X, y, ...) for a regression"),
    "kernel": (2, "kernel(X, Y, *, <parameters>), returning the Gram matrix"),
    "fuzzifier": (1, "g(u, *, <parameters>)"),
    "loss": (1, "rho(e, *, <parameters>)"),
    "metric": (2, "f(sample, fit), returning a number"),
}


@dataclass(frozen=True)
class Function:
    call: Callable[..., Any]
    fingerprint: str
    source: dict[str, Any]  # the keys of its table that say where it comes from
    parameters: dict[str, Parameter] = field(default_factory=dict)  # those that a config may set
    built_in: bool = False
    takes_rng: bool = False
    takes_any: bool = False  # through **kwargs
    is_factory: bool = False  # a component that is called with its parameters to give the real thing
    is_regression: bool = False
    is_constant: bool = False  # the same data in every repeat
    scales_itself: bool = False

    @property
    def is_estimator(self) -> bool:
        return isinstance(self.call, Estimator)

    def arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Without the words that only describe a default, as in n_clusters = "dataset"."""
        defaults = {name: p.default for name, p in self.parameters.items() if isinstance(p.default, str)}
        stated = {k: v for k, v in given.items() if not (isinstance(v, str) and v == defaults.get(k))}
        return {name: self.argument(name, value) for name, value in stated.items()}

    def argument(self, name: str, value: Any) -> Any:
        """TOML has no null, so "none" stands for None unless the parameter's default is text."""
        default = self.parameters[name].default if name in self.parameters else None
        is_none = isinstance(value, str) and value == "none"
        return None if is_none and (name == "n_clusters" or not isinstance(default, str)) else value


def find_function(
    role: str, label: str, table: Mapping[str, Any], folder: Path, given: Collection[str]
) -> Function:
    """``given`` holds the parameter names for which the config has values."""
    where, use = f"{role}.{label}", table.get("use", label)
    if role == "dataset" and "path" in table and "use" not in table:
        function = _data_file(where, table, folder)
    elif isinstance(use, str) and ":" not in use:
        if use not in catalog.names(role):
            raise SweepError(
                f"{where + '.use' if 'use' in table else role}: {use!r} is not a built-in {role}. "
                f"{suggestion(use, catalog.names(role))}\n" + _how_to_add(role, where, use)
            )
        function = Function(catalog.built_in(role, use), catalog.revision(role, use), {"use": use})
        function = _read_signature(where, role, replace(function, built_in=True), given)
    else:
        found = load_object(f"{where}.use", use, folder) if isinstance(use, str) else use
        function = _from_object(where, role, found, use, given)
    return _with_implied_parameters(role, function)


def _how_to_add(role: str, where: str, use: str) -> str:
    if "." not in use:
        return f'For one of your own, give [{where}] a line such as use = "file.py:name".'
    if role == "dataset":
        return f'A data file needs a label, with a table: [dataset.LABEL] and path = "{use}".'
    module, _, name = use.rpartition(".")
    meant = f"{use}:NAME" if name == "py" else f"{module}:{name}"
    return f'A colon goes before the name: use = "{meant}".'


def name_of(function: object) -> str:
    named = function.func if isinstance(function, functools.partial) else function
    return str(getattr(named, "__name__", type(named).__name__))


def _from_object(where: str, role: str, found: Any, use: object, given: Collection[str]) -> Function:
    name, home = name_of(found), str(getattr(found, "__module__", ""))
    if home.startswith(("algorithms.", "sweep.")) and name in catalog.names(role):
        return find_function(role, name, {}, Path(), given)
    source = {"use": use if isinstance(use, str) else f"{home}:{name}"}
    if role == "dataset" and not callable(found):  # the data themselves
        return Function(_constant(found), f"data {digest(found)}", source, is_constant=True)
    try:
        function = Function(found, code_fingerprint(found), source)
    except SweepError as error:
        raise SweepError(f"{where}: {error}") from None
    if role == "algorithm" and hasattr(found, "fit"):
        return _from_estimator(where, Estimator(found), function)
    if role in catalog.COMPONENTS and home.startswith("algorithms."):  # such as kernels.gaussian(sigma=2)
        return replace(function, call=_constant(found), is_factory=True)
    return _read_signature(where, role, function, given)


def _from_estimator(where: str, estimator: Estimator, function: Function) -> Function:
    if not estimator.is_regression and not hasattr(estimator.prototype, "fit_predict"):
        raise SweepError(f"{where}: a clustering estimator needs fit_predict, which this one lacks.")
    defaults = estimator.defaults
    set_for_it = {estimator.count_parameter: "dataset"} | dict.fromkeys(
        estimator.seed_parameters, "from the seed"
    )
    parameters = {name: _keyword(name, set_for_it.get(name, value)) for name, value in defaults.items()}
    return replace(
        function,
        call=estimator,
        parameters=parameters,
        takes_rng=True,
        is_regression=estimator.is_regression,
    )


def _read_signature(where: str, role: str, function: Function, given: Collection[str]) -> Function:
    n_positional, form = _FORMS[role]
    try:
        signature = inspect.signature(function.call)
    except (TypeError, ValueError):
        raise SweepError(f"{where}: expected a function {form}, not {function.call!r:.60}.") from None
    listed = list(signature.parameters.values())
    positional = [p for p in listed if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    is_factory = role in catalog.COMPONENTS and not (
        positional and positional[0].default is Parameter.empty and positional[0].name not in given
    )
    taken = [] if is_factory else positional[:n_positional]
    named = {p.name: p for p in listed if p not in taken and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    rng_misplaced = any(p.name == "rng" for p in taken)
    if (not is_factory and len(taken) < n_positional) or rng_misplaced:
        raise SweepError(f"{where}: expected {form}, but it is {name_of(function.call)}{signature}.")
    takes_rng = role in ("dataset", "contamination", "algorithm") and named.pop("rng", None) is not None
    return replace(
        function,
        parameters=named,
        takes_rng=takes_rng,
        takes_any=any(p.kind is p.VAR_KEYWORD for p in listed),
        is_factory=is_factory,
        is_regression=role == "algorithm" and taken[1].name == "y",
    )


def _with_implied_parameters(role: str, function: Function) -> Function:
    """Any dataset can be scaled, and any clustering function asked for another number of clusters."""
    parameters = function.parameters
    if role == "dataset":
        function = replace(
            function, is_constant=function.is_constant or (function.built_in and not function.takes_rng)
        )
        if "scale" in parameters and parameters["scale"].annotation is not Scale:
            return replace(function, scales_itself=True)
        return replace(function, parameters=parameters | {"scale": _keyword("scale", "none", Scale)})
    if role == "algorithm" and not (function.is_regression or function.is_estimator):
        count = _keyword("n_clusters", "dataset", Count)
        return replace(function, parameters=parameters | {"n_clusters": count})
    return function


def _data_file(where: str, table: Mapping[str, Any], folder: Path) -> Function:
    from sweep.experiment.data.files import read_dataset  # pandas is slow to import

    known = inspect.signature(read_dataset).parameters
    for key in table.keys() - {*known, "scale"}:
        raise SweepError(f"{where}.{key}: unknown key. {suggestion(key, [*known, 'scale'])}")
    if not isinstance(table["path"], str | Path):
        raise SweepError(f"{where}.path: must be one file name, not {table['path']!r}.")
    source: dict[str, Any] = {key: table[key] for key in known if key in table} | {"path": str(table["path"])}
    options = {key: value for key, value in source.items() if key != "path"}
    try:
        dataset = read_dataset(folder / Path(source["path"]).expanduser(), **options)
    except ValueError as error:
        raise SweepError(f"{where}: {error}") from error
    content = (dataset.X, dataset.labels, dataset.y, dataset.n_clusters)
    return Function(_constant(dataset), f"data {digest(content)}", source, is_constant=True)


def _keyword(name: str, default: object, annotation: object = Parameter.empty) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _constant(value: object) -> Callable[[], object]:
    return lambda: value
