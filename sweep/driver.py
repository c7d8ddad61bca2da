"""Running a sweep: read the config, choose its experiment, and have the engine fill the store."""

from collections.abc import Collection
from dataclasses import replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from sweep import catalog
from sweep.engine.config import reading
from sweep.engine.config.fingerprints import digest, recorded
from sweep.engine.config.reading import Config, Document, Source
from sweep.engine.driver import Tally, fill_store
from sweep.engine.grid.binding import MissingValue
from sweep.engine.grid.layout import to_record
from sweep.engine.grid.study import Study
from sweep.engine.run.workers import WorkerChoice
from sweep.engine.store.contents import Store
from sweep.engine.store.folders import Location
from sweep.engine.store.updating import Requests
from sweep.errors import SweepError
from sweep.experiment.document import ExperimentDocument
from sweep.loading import load, open_store
from sweep.progress import Progress, counted
from sweep.shell import quoted

if TYPE_CHECKING:
    import xarray as xr

SMALL_STORE_BYTES = 64 * 2**20


def run(
    config: Source,
    store: Location | None = None,
    client: Any = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    retry_failed: bool = False,
    recompute: str | Collection[str] = (),
    accept: str | Collection[str] = (),
    progress: bool = True,
) -> "xr.DataTree":
    """Compute what a store lacks, and return all its cubes.

    Parameters
    ----------
    config : path, name or dict
        A TOML file, the name of a shipped config, or the same structure as a dict.
    store : path or URL, optional
        By default ``runs/<config name>.zarr``. A dict is named by a digest of its content.
    client : distributed.Client, optional
        Any Dask client. It is left open.
    workers : int, optional
        Processes on this machine, by default one for each core.
    scheduler : str, optional
        The address or the scheduler file of a running Dask scheduler.
    retry_failed : bool
        Whether to compute failed cells again.
    recompute : str or list of str
        Algorithms whose stored results are discarded first.
    accept : str or list of str
        Algorithms whose code has changed without changing their results, which are kept.
    progress : bool
        Whether to tell of the work on standard error.

    Returns
    -------
    xarray.DataTree
        With a child for each algorithm in the store.

    Examples
    --------
    >>> grid = {"dataset": "iris", "algorithm": "kmeans", "epsilon": [0, 0.1], "repeat": 10}
    >>> sweep.run({"grid": grid})["kmeans"].bias.mean("repeat")  # doctest: +SKIP
    """
    shown = Progress(progress, ending=["sweep.engine.store.reading", "dask.base"])
    requests = Requests(retry_failed, _names(recompute), _names(accept))
    tally = execute(read_config(config), store, WorkerChoice(client, scheduler, workers), requests, shown)
    for line in troubles(tally):
        shown.tell(f"{line} `sweep status {quoted(tally.folder)}` shows why.")
    cubes = load(tally.folder.location)
    # In memory, the result outlasts the store's growth.
    return cubes.load() if cubes.nbytes < SMALL_STORE_BYTES else cubes


def read_config(source: Source) -> Config:
    return reading.read_config(source, ExperimentDocument)


def resolve(config: Config) -> Study:
    """Without a dataset, a config sweeps plain functions, unless it seems to have forgotten one."""
    grid, tables = config.document.grid, config.document.tables()
    listed = grid.get("algorithm")
    labels = [
        each for each in (listed if isinstance(listed, list | tuple) else [listed]) if isinstance(each, str)
    ]
    uses = [tables.get(f"algorithm.{label}", {}).get("use", label) for label in labels]
    has_built_in = any(isinstance(use, str) and use in catalog.names("algorithm") for use in uses)
    # Each is imported only if it is needed: the experiment loads numba.
    if "dataset" in grid or has_built_in or any(key.startswith("dataset.") for key in tables):
        from sweep.experiment import resolving

        return resolving.resolve(config)
    return _resolve_plain(config)


def _resolve_plain(config: Config) -> Study:
    from sweep.engine.plain.resolving import resolve

    typed = get_close_matches("dataset", config.document.grid, n=1)
    hint = f" Is grid.{typed[0]} misspelt?" if typed else ""
    for key in sorted(config.document.model_fields_set - Document.model_fields.keys()):
        if getattr(config.document, key):
            raise SweepError(f"{key}: only a sweep with a dataset takes it, and [grid] has none.{hint}")
    try:
        return resolve(config, catalog.revisions_by_name())
    except MissingValue as error:
        if not typed and error.parameter != "X":
            raise
        raise SweepError(f"{error} If it is to be given a sample, grid.dataset is missing.{hint}") from None


def store_of(config: Config, study: Study, location: Location | None) -> Store:
    if location is None:
        location = f"runs/{config.name or _name_from_content(study)}.zarr"
    return open_store(location)


def _name_from_content(study: Study) -> str:
    records = [to_record(replace(layout, attributes={})) for layout in study.layouts]
    return f"sweep-{digest(recorded(records))[:8]}"


def execute(
    config: Config, location: Location | None, choice: WorkerChoice, requests: Requests, progress: Progress
) -> Tally:
    study = resolve(config)
    return fill_store(config, study, store_of(config, study, location), choice, requests, progress)


def troubles(tally: Tally) -> list[str]:
    lines = [f"{counted(tally.n_failed, tally.noun)} failed."] if tally.n_failed else []
    if tally.n_measure_failed:
        lines.append(
            f"A metric raised an error for {counted(tally.n_measure_failed, tally.noun)}, and is NaN there."
        )
    return lines


def _names(given: str | Collection[str]) -> Collection[str]:
    return [given] if isinstance(given, str) else given
