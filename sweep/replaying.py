"""One cell again, in this process, for a debugger or a plot."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from algorithms.core.fit import Fit, RegressionFit
from sweep.engine.config.functions import find_function
from sweep.engine.config.reading import Source, read_config
from sweep.engine.config.values import Value, text
from sweep.engine.grid.cells import SAMPLE_ROOTS, active_nodes
from sweep.engine.grid.layout import Layout, label_of, role_of
from sweep.engine.grid.resolving import global_generator_kept, resolve
from sweep.engine.grid.study import Study
from sweep.engine.run.fitting import Method
from sweep.engine.store.cubes import read_contents
from sweep.engine.store.folders import Location, open_folder
from sweep.errors import SweepError, suggestion
from sweep.experiment.data.sample import Sample


def replay(
    store: Location, algorithm: str, *, config: Source | None = None, **coords: Any
) -> tuple[Sample, Fit | RegressionFit]:
    """The sample and the fit of one cell. Leave out axes that have one value, or that the cell ignores.

    This loads and runs the functions that the store names, so replay only stores that you trust.
    ``config`` supplies the functions instead, as is needed when they were passed as objects or have moved.
    """
    folder = open_folder(store)
    contents = read_contents(folder)
    if algorithm not in contents.cubes:
        raise SweepError(f"{folder} has no cube {algorithm!r}. {suggestion(algorithm, contents.cubes)}")
    layout = contents.cubes[algorithm].layout
    at, keys = _cell(layout, coords)
    if config is None:
        home = Path(folder.location, contents.attributes["config_folder"]).resolve()
        study = Study((layout,), {key: _find(layout, key, home) for key in keys})
    else:
        study = _with_config(layout, keys, resolve(read_config(config)))
    for key in keys:
        if study.functions[key].fingerprint != layout.nodes[key].fingerprint:
            warnings.warn(f"{key} has changed since the stored results were computed.", stacklevel=2)
    with global_generator_kept(), threadpool_limits(1):
        sample = study.sample(study.dataset(at), at)
        method = Method(study, layout, study.arguments(layout, layout.root, at))
        return sample, method.fit(sample, study.seed("fit", at))


def _cell(layout: Layout, coords: dict[str, Any]) -> tuple[dict[str, Value], list[str]]:
    """The cell's coordinates, and the keys of its functions."""
    index = dict.fromkeys(layout.dims, 0)
    for dim, given in coords.items():
        if dim not in index:
            raise SweepError(f"{layout.algorithm} has no axis {dim!r}. {suggestion(dim, index)}")
        value, values = given.item() if hasattr(given, "item") else given, [text(v) for v in layout.axes[dim]]
        if text(value) not in values:
            raise SweepError(f"The axis {dim} has no value {value!r}. {suggestion(value, values)}")
        index[dim] = values.index(text(value))
    keys = [key for key, active in active_nodes(layout, index, (*SAMPLE_ROOTS, layout.root)) if active]
    used = {dim for key in keys for dim in layout.nodes[key].swept}
    if open_dims := [dim for dim in layout.dims if dim in used - {*coords} and len(layout.axes[dim]) > 1]:
        raise SweepError(f"Say which cell of {layout.algorithm}: give {', '.join(open_dims)}.")
    return {dim: layout.axes[dim][index[dim]] for dim in index}, [
        key for key in keys if key not in SAMPLE_ROOTS
    ]


def _find(layout: Layout, key: str, home: Path) -> Any:
    node = layout.nodes[key]
    try:
        if any(isinstance(v, str) and v.startswith(("<", "(hidden)")) for v in node.fixed.values()):
            raise SweepError("a store does not hold such a parameter's value")
        return find_function(role_of(key), label_of(key), node.source, home, {*node.swept, *node.fixed})
    except SweepError as error:
        raise SweepError(f"Cannot rebuild {key} from the store, so pass config= too. ({error})") from error


def _with_config(layout: Layout, keys: list[str], given: Study) -> Study:
    """The stored layout with the config's functions, and its real values of their fixed parameters."""
    theirs = next((each for each in given.layouts if each.algorithm == layout.algorithm), None)
    nodes = dict(layout.nodes)
    for key in keys:
        if theirs is None or key not in theirs.nodes:
            raise SweepError(f"The config has no {key}.")
        stored, real = nodes[key], theirs.nodes[key]
        same = {name: real.fixed[name] for name in stored.fixed.keys() & real.fixed.keys()}
        same = {name: value for name, value in same.items() if real.in_force[name] == stored.in_force[name]}
        nodes[key] = replace(stored, fixed=stored.fixed | same)
    return Study((replace(layout, nodes=nodes),), given.functions)
