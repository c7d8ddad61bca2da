"""``sweep report`` and ``export``: files made from a store alone."""

from pathlib import Path, PurePosixPath

from sweep.cli.imports import skip_dask_arrays
from sweep.engine.store.folders import Folder, LocalFolder, open_folder


def beside(folder: Folder, ending: str) -> Path:
    """A default path next to a local store, or under runs/ for a remote one."""
    if not isinstance(folder, LocalFolder):
        return Path("runs", PurePosixPath(folder.root).name.removesuffix(".zarr") + ending)
    shown = Path(folder.shown).expanduser()
    store = shown if shown.name not in ("", "..") else shown.resolve()
    return store.with_name(store.name.removesuffix(".zarr") + ending)


def write_page(store: str, output: Path | None, by: str | None) -> None:
    from sweep.loading import load
    from sweep.report.page import write_report

    skip_dask_arrays()
    path = output or beside(open_folder(store), ".html")
    write_report(load(store), path, by=by)
    print(path)


def write_table(
    store: str,
    output: Path | None,
    selections: list[str],
    *,
    ranking: bool,
    table: bool | str,
    by: str | None,
) -> None:
    from sweep.analysis.selection import parse_selection, select
    from sweep.loading import load
    from sweep.report.exports import export

    skip_dask_arrays()
    cubes = load(store)
    if table:
        ending = "-table.md"
    elif ranking or by:
        ending = "-ranking.md"
    else:
        ending = "-cells.csv"
    path = output or beside(open_folder(store), ending)
    selection = select(cubes, parse_selection(cubes, selections))
    export(selection, path, ranking=ranking, table=table, by=by, store=cubes if selections else None)
    print(path)
