"""From a store to a fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from algorithms.core.fit import Fit
from sweep.analysis.cubes import by_algorithm
from sweep.engine.config.reading import Source
from sweep.engine.store.folders import Location
from sweep.errors import SweepError
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.sample import Sample
from sweep.experiment.data.scaling import fit_scaling
from sweep.experiment.data.tabular.table import ReadOptions
from sweep.experiment.data.validation import as_dataset, validated
from sweep.experiment.methods import make_method
from sweep.experiment.samples import raw_dataset, seed_of
from sweep.loading import load
from sweep.replaying import load_cell
from sweep.rows.clustering import clustering_of
from sweep.rows.model import Model
from sweep.rows.recommendation import choose
from sweep.rows.stored import FRAME, stored_rows, tables_in


@dataclass(frozen=True)
class Refit:
    """A model, and the file of its study if it had one."""

    model: Model
    file: Path | None


def model(
    store: Location | xr.DataTree,
    algorithm: str | None = None,
    *,
    by: str | None = None,
    config: Source | None = None,
    **coords: Any,
) -> Model:
    """The first-placed method at its best setting, fitted to the study's rows without added outliers.

    This loads and runs the functions that the store names, so use it only on stores that you trust.

    Parameters
    ----------
    store : path, URL, or the tree from `sweep.run` or `sweep.load`
    algorithm : str, optional
        Another method than the first-placed.
    by : str, optional
        Another score than the store's.
    config : path, name or dict, optional
        Supplies the functions instead, as is needed when they were passed as objects or have moved.
    **coords
        A value on any axis, such as ``n_clusters=4`` or ``trim=0.2``. The best is taken on the others.

    Returns
    -------
    Model
        ``predict(frame)`` gives each row's cluster, and ``apply(frame)`` the frame with its clusters and
        outliers. It keeps the study's columns and scaling, and it pickles.

    Examples
    --------
    >>> cubes = sweep.run(sweep.init(frame, n_clusters=3))  # doctest: +SKIP
    >>> sweep.model(cubes).predict(new_frame)  # doctest: +SKIP
    """
    selection = {axis: [str(value)] for axis, value in coords.items()}
    if algorithm is not None:
        selection["algorithm"] = [algorithm]
    return refit(store, selection, by, config).model


def refit(
    store: Location | xr.DataTree,
    selection: Mapping[str, Sequence[str]],
    by: str | None = None,
    config: Source | None = None,
) -> Refit:
    """A table's rows come from the store, so the model is the report's even if the file has changed."""
    location = _location_of(store)
    methods = by_algorithm(load(location))
    if any(cube.attrs["kind"] != "clustering" for cube in methods.values()):
        raise SweepError(f"{location} holds no clustering methods, so it gives no clusters.")
    choice = choose(methods, selection, by)
    cube = methods[choice.algorithm]
    firsts = {axis: cube[axis].values[0] for axis in cube.attrs["sample_axes"]}
    rows = stored_rows(methods, choice.case)
    cell = load_cell(location, choice.algorithm, firsts | choice.coords, config, with_data=rows is None)
    source = cell.layout.nodes[f"dataset.{choice.case['dataset']}"].source
    with cell.as_in_a_sweep():
        if rows is None:
            raw, scale = raw_dataset(cell.study, cell.at)
            data = validated(as_dataset(raw))
            columns, scaling, n_clusters = data.feature_names, fit_scaling(data.X, scale), data.n_clusters
            known = [] if data.known_outliers is None else [data.known_outliers]
            X = scaling.apply(np.concatenate([data.X, *known]))
        else:
            columns, scaling, X = rows.columns, rows.scaling, rows.X
            n_clusters = tables_in(methods)[choice.case["dataset"]]["n_clusters"]
        method = make_method(cell.study, cell.layout, cell.at)
        fit = method.fit(Sample(Dataset(X, n_clusters=n_clusters), X), seed_of(cell.study, "fit", cell.at))
    assert isinstance(fit, Fit)
    clustering = clustering_of(X, fit.predict(X) if fit.labels is None else fit.labels)
    options = ReadOptions(
        **{field.name: source[field.name] for field in fields(ReadOptions) if field.name in source}
    )
    setting = {axis: value for axis, value in choice.coords.items() if axis in cube.attrs["setting_axes"]}
    path = source.get("path", FRAME)
    return Refit(
        Model(
            choice.algorithm,
            setting,
            columns,
            scaling,
            fit,
            clustering,
            options,
            source.get("missing_values", ()),
        ),
        None if path == FRAME else cell.config_folder / Path(path).expanduser(),
    )


def _location_of(store: Location | xr.DataTree) -> Location:
    if not isinstance(store, xr.DataTree):
        return store
    if "location" not in store.encoding:
        raise SweepError("These cubes do not say which store they came from. Pass the store's path.")
    return str(store.encoding["location"])
