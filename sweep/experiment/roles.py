"""From a label and its table to a function in one of the experiment's roles."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, replace
from inspect import Parameter
from pathlib import Path
from typing import Any

from algorithms.core.checks import Count
from sweep import catalog
from sweep.engine.config.fingerprints import digest
from sweep.engine.config.functions import (
    Function,
    found_object,
    how_to_name,
    name_of,
    signature_of,
    source_of,
    users_function,
    with_parameters,
)
from sweep.errors import SweepError, suggestion
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.scaling import Scale
from sweep.experiment.estimators import DATASETS, Estimator

# A function's traits.
CONSTANT = "constant"  # a dataset that is the same in every repeat
SCALES_ITSELF = "scales itself"  # a dataset with a parameter ``scale`` of its own
ESTIMATOR = "estimator"
REGRESSION = "regression"
FACTORY = "factory"  # a component that is called with its parameters to give the real thing

# Each role's number of positional arguments, and the form to show when a signature is wrong.
_FORMS = {
    "dataset": (0, "f(*, <parameters>, rng), returning X, (X, labels) or a sweep.Dataset"),
    "contamination": (2, "f(X, n_outliers, *, <parameters>, rng), returning the outliers"),
    "algorithm": (2, "f(X, n_clusters, *, <parameters>, rng), or f(X, y, ...) for a regression"),
    "kernel": (2, "kernel(X, Y, *, <parameters>), returning the Gram matrix"),
    "fuzzifier": (1, "g(u, *, <parameters>)"),
    "loss": (1, "rho(e, *, <parameters>)"),
    "metric": (2, "f(sample, fit), returning a number or a dict of numbers"),
}
_SUPPLIED = {
    "dataset": ("rng",),
    "contamination": ("rng", "labels", "centers", "covariances"),
    "algorithm": ("rng",),
    "metric": ("rng",),
}


def find_function(
    role: str, label: str, table: Mapping[str, Any], folder: Path, given: Collection[str]
) -> Function:
    """``given`` holds the parameter names for which the config has values."""
    where, use = f"{role}.{label}", table.get("use", label)
    if role == "dataset" and "path" in table and "use" not in table:
        function = _data_file(where, table, folder)
    elif role == "dataset" and hasattr(use, "columns") and table.keys() - {"use", "scale"}:
        # A DataFrame with a file's keys, such as its label, is read as a file is.
        as_file = {key: value for key, value in table.items() if key != "use"} | {"path": use}
        function = _data_file(where, as_file, folder)
        function = replace(function, source={**function.source, "use": function.source["path"]})
    elif isinstance(use, str) and ":" not in use:
        if use not in catalog.names(role):
            advice = how_to_name(where, use)
            if role == "dataset" and "." in use:
                advice = f'A data file needs a name and a table: [dataset.NAME] with path = "{use}".'
            raise SweepError(
                f"{where + '.use' if 'use' in table else role}: {use!r} is not a built-in {role}. "
                f"{suggestion(use, catalog.names(role))}\n{advice}"
            )
        function = Function(
            catalog.built_in(role, use), catalog.revision(role, use), {"use": use}, built_in=True
        )
        function = _read_signature(where, role, function, given)
    else:
        function = _from_object(where, role, found_object(where, use, folder), use, given)
    if role == "metric" and "maximise" in table and "maximise" not in function.parameters:
        if not isinstance(table["maximise"], bool):
            raise SweepError(f"{where}.maximise: must be true or false, not {table['maximise']!r}.")
        function = replace(function, source=function.source | {"maximise": table["maximise"]})
    return _with_implied_parameters(role, function)


def _from_object(where: str, role: str, found: Any, use: object, given: Collection[str]) -> Function:
    name, home = name_of(found), str(getattr(found, "__module__", ""))
    if home.startswith(("algorithms.", "sweep.")) and name in catalog.names(role):
        return find_function(role, name, {}, Path(), given)
    if role == "dataset" and not callable(found):  # the data themselves
        fingerprint = f"data {digest(_content(found))}"
        return Function(_constant(found), fingerprint, source_of(found, use), traits=frozenset([CONSTANT]))
    function = users_function(where, found, use, catalog.revisions_by_name())
    if role == "algorithm" and hasattr(found, "fit"):
        return _from_estimator(where, Estimator(found), function)
    if role in catalog.COMPONENTS and home.startswith("algorithms."):  # such as kernels.gaussian(sigma=2)
        return replace(function, call=_constant(found), traits=frozenset([FACTORY]))
    return _read_signature(where, role, function, given)


def _content(data: object) -> object:
    """Of a Dataset, the fields that are set. So a field that a later version adds changes no fingerprint."""
    if not isinstance(data, Dataset):
        return data
    return {f.name: getattr(data, f.name) for f in fields(data) if getattr(data, f.name) is not f.default}


def _from_estimator(where: str, estimator: Estimator, function: Function) -> Function:
    if not estimator.is_regression and not hasattr(estimator.prototype, "fit_predict"):
        raise SweepError(f"{where}: a clustering estimator needs fit_predict, which this one lacks.")
    defaults = estimator.defaults | dict.fromkeys(estimator.seed_parameters, "from the seed")
    if name := estimator.count_parameter:
        defaults[name] = defaults["n_clusters"] = DATASETS if estimator.follows_dataset else defaults[name]
    return replace(
        function,
        call=estimator,
        parameters={name: _keyword(name, value) for name, value in defaults.items()},
        supplied=frozenset(["rng"]),
        traits=frozenset([ESTIMATOR, REGRESSION] if estimator.is_regression else [ESTIMATOR]),
    )


def _read_signature(where: str, role: str, function: Function, given: Collection[str]) -> Function:
    n_positional, form = _FORMS[role]
    listed = signature_of(where, function, form)
    positional = [p for p in listed if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    is_factory = role in catalog.COMPONENTS and not (
        positional and positional[0].default is Parameter.empty and positional[0].name not in given
    )
    taken = [] if is_factory else positional[:n_positional]
    if (not is_factory and len(taken) < n_positional) or any(p.name == "rng" for p in taken):
        shown = f"{name_of(function.call)}{inspect.signature(function.call)}"
        raise SweepError(f"{where}: expected {form}, but it is {shown}.")
    # A value from the config, or a default other than None, is obeyed, though the sweep could fill it in.
    has_value = {*given, *(p.name for p in listed if p.default is not None and p.default is not p.empty)}
    supplied = tuple(name for name in _SUPPLIED.get(role, ()) if name == "rng" or name not in has_value)
    traits = {FACTORY: is_factory, REGRESSION: role == "algorithm" and taken[1].name == "y"}
    return replace(
        with_parameters(function, [p for p in listed if p not in taken], supplied),
        traits=frozenset(trait for trait, holds in traits.items() if holds),
        takes_roles=catalog.COMPONENTS if role in ("algorithm", *catalog.COMPONENTS) else (),
    )


def _with_implied_parameters(role: str, function: Function) -> Function:
    """Any dataset can be scaled, and any clustering function asked for another number of clusters."""
    parameters, traits = dict(function.parameters), set(function.traits)
    if role == "dataset":
        if function.built_in and "rng" not in function.supplied:
            traits.add(CONSTANT)
        if "scale" in parameters and parameters["scale"].annotation is not Scale:
            traits.add(SCALES_ITSELF)
        else:
            parameters["scale"] = _keyword("scale", "none", Scale)
    if role == "algorithm" and not traits & {REGRESSION, ESTIMATOR}:
        parameters["n_clusters"] = _keyword("n_clusters", DATASETS, Count)
    return replace(function, parameters=parameters, traits=frozenset(traits))


def _data_file(where: str, table: Mapping[str, Any], folder: Path) -> Function:
    import pandas as pd  # slow to import, as is the reader

    from sweep.experiment.data.files import read_dataset

    known = inspect.signature(read_dataset).parameters
    if unknown := sorted(table.keys() - {*known, "scale"}):
        raise SweepError(f"{where}.{unknown[0]}: unknown key. {suggestion(unknown[0], [*known, 'scale'])}")
    path, options = table["path"], {key: table[key] for key in known if key in table and key != "path"}
    is_frame = isinstance(path, pd.DataFrame)
    if not (is_frame or isinstance(path, str | Path)):
        raise SweepError(f"{where}.path: must be one file name, not {path!r}.")
    try:
        dataset = read_dataset(path if is_frame else folder / Path(path).expanduser(), **options)
    except ValueError as error:
        raise SweepError(f"{where}: {error}") from error
    content = (dataset.X, dataset.labels, dataset.y, dataset.n_clusters)
    source = options | {"path": "<DataFrame>" if is_frame else str(path)}
    return Function(_constant(dataset), f"data {digest(content)}", source, traits=frozenset([CONSTANT]))


def _keyword(name: str, default: object, annotation: object = Parameter.empty) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _constant(value: object) -> Callable[[], object]:
    return lambda: value
