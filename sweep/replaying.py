"""One cell again, in this process, for a debugger or a plot."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from algorithms.core.fit import Fit, RegressionFit
from sweep.driver import read_config, resolve
from sweep.engine.config.functions import Function
from sweep.engine.config.generators import global_generators_kept
from sweep.engine.config.importing import fresh_imports
from sweep.engine.config.packing import UsersModules
from sweep.engine.config.reading import Source
from sweep.engine.config.values import Value, text
from sweep.engine.grid.layout import UNKNOWN, Layout, label_of, role_of
from sweep.engine.grid.placement import active_nodes
from sweep.engine.grid.study import Study
from sweep.engine.store.folders import Location
from sweep.errors import SweepError, suggestion
from sweep.experiment.data.sample import Sample
from sweep.experiment.methods import make_method
from sweep.experiment.roles import find_function
from sweep.experiment.samples import given_truth, make_dataset, make_sample, seed_of
from sweep.experiment.searches.keys import BREAKDOWN_SEARCH
from sweep.experiment.searching import SearchedCell, search_at
from sweep.experiment.trials import RobustnessTrials
from sweep.loading import open_store


@dataclass(frozen=True)
class StoredCell:
    """A cell of a store, with its functions loaded."""

    study: Study  # of its cube alone
    at: dict[str, Value]
    config_folder: Path

    @property
    def layout(self) -> Layout:
        return self.study.layouts[0]

    @contextmanager
    def as_in_a_sweep(self) -> Iterator[None]:
        """On one thread, with the user's modules importable, and without disturbing the global generators."""
        modules = {name: each for f in self.study.functions.values() for name, each in f.modules.items()}
        with global_generators_kept(), threadpool_limits(1), UsersModules(modules, {}).importable():
            yield


def replay(
    store: Location, algorithm: str, *, config: Source | None = None, **coords: Any
) -> tuple[Sample, Fit | RegressionFit]:
    """The sample and the fit of one cell.

    A searched cell gets the outliers that were found, or is searched again if it is not done.
    This loads and runs the functions that the store names, so replay only stores that you trust.

    Parameters
    ----------
    store : path or URL
    algorithm : str
        The cube's label.
    config : path, name or dict, optional
        Supplies the functions instead, as is needed when they were passed as objects or have moved.
    **coords
        The cell's value on each axis. Leave out axes that have one value, or that the cell ignores.

    Returns
    -------
    sample : Sample
    fit : Fit or RegressionFit

    Examples
    --------
    >>> sample, fit = sweep.replay("runs/quickstart.zarr", "kmeans", epsilon=0.2, repeat=0)  # doctest: +SKIP
    """
    cell = load_cell(store, algorithm, coords, config)
    study, at = cell.study, cell.at
    with cell.as_in_a_sweep():
        dataset = make_dataset(study, at)
        if search := search_at(study, at):
            searched = SearchedCell(study, cell.layout, at, search, dataset, given_truth(dataset))
            return searched.replay(_stored_findings(store, cell))
        sample = make_sample(study, dataset, at)
        return sample, make_method(study, cell.layout, at).fit(sample, seed_of(study, "fit", at))


def _stored_findings(location: Location, cell: StoredCell) -> dict[str, Any]:
    layout = cell.layout
    index = [layout.axes[dim].index(cell.at[dim]) for dim in layout.dims]
    position = np.ravel_multi_index(index, layout.shape(layout.dims))
    names = layout.outputs.variables.keys() & {"status", "breakdown", "worst_model", "outliers"}
    columns = (
        open_store(location).read().cubes[layout.algorithm].cells.read_cells(np.array([position]), names)
    )
    return {name: column[0] for name, column in columns.items()}


def load_cell(
    location: Location,
    algorithm: str,
    coords: Mapping[str, Any],
    config: Source | None = None,
    *,
    with_data: bool = True,
) -> StoredCell:
    """Without ``with_data``, only the method's functions are loaded, and not the dataset's."""
    store = open_store(location)
    contents = store.read()
    if algorithm not in contents.cubes:
        raise SweepError(f"{store} has no cube {algorithm!r}. {suggestion(algorithm, contents.cubes)}")
    layout = contents.cubes[algorithm].layout
    if layout.attributes["kind"] == "function":
        raise SweepError(
            f"{algorithm} is a plain function, with no sample or fit to replay. Call it yourself."
        )
    at, keys = _cell(layout, coords)
    keys = [key for key in keys if with_data or not layout.makes_sample(key)]
    home = Path(store.folder.location, contents.attributes["config_folder"]).resolve()
    if config is None:
        with fresh_imports():
            study = Study((layout,), {key: _find(layout, key, home) for key in keys}, RobustnessTrials)
    else:
        study = _with_config(layout, keys, resolve(read_config(config)))
    for key in keys:
        if layout.nodes[key].fingerprint not in (study.functions[key].fingerprint, UNKNOWN):
            warnings.warn(f"{key} has changed since the stored results were computed.", stacklevel=3)
    return StoredCell(study, at, home)


def _cell(layout: Layout, coords: Mapping[str, Any]) -> tuple[dict[str, Value], list[str]]:
    """The cell's coordinates, and the keys of its functions."""
    index = dict.fromkeys(layout.dims, 0)
    for dim, given in coords.items():
        if dim not in index:
            raise SweepError(f"{layout.algorithm} has no axis {dim!r}. {suggestion(dim, index)}")
        value, values = given.item() if hasattr(given, "item") else given, [text(v) for v in layout.axes[dim]]
        if text(value) not in values:
            raise SweepError(f"The axis {dim} has no value {value!r}. {suggestion(value, values)}")
        index[dim] = values.index(text(value))
    keys = [key for key, active in active_nodes(layout, index, (*layout.sample_roots, layout.root)) if active]
    used = {dim for key in keys for dim in layout.nodes[key].swept}
    if open_dims := [dim for dim in layout.dims if dim in used - {*coords} and len(layout.axes[dim]) > 1]:
        raise SweepError(f"Say which cell of {layout.algorithm}: give {', '.join(open_dims)}.")
    at = {dim: layout.axes[dim][index[dim]] for dim in index}
    return at, [key for key in keys if key not in (*layout.sample_roots, BREAKDOWN_SEARCH)]


def _find(layout: Layout, key: str, home: Path) -> Function:
    node = layout.nodes[key]
    try:
        values = (*node.fixed.values(), *node.source.values())
        if any(isinstance(value, str) and value.startswith(("<", "(hidden)")) for value in values):
            raise SweepError("a store does not hold such a value")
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
    return replace(given, layouts=(replace(layout, nodes=nodes),))
