"""``sweep report`` and ``export``: files made from a store alone."""

from pathlib import Path, PurePosixPath
from typing import Any

from sweep.engine.store.folders import Folder, LocalFolder, open_folder


def beside(folder: Folder, ending: str) -> Path:
    """A default path next to a local store, or under runs/ for a remote one."""
    if not isinstance(folder, LocalFolder):
        return Path("runs", PurePosixPath(folder.root).name.removesuffix(".zarr") + ending)
    shown = Path(folder.shown).expanduser()
    store = shown if shown.name not in ("", "..") else shown.resolve()
    return store.with_name(store.name.removesuffix(".zarr") + ending)


def write_page(store: str, output: Path | None) -> None:
    from sweep.report.page import write_report

    cubes = _load(store)
    path = _prepared(output or beside(open_folder(store), ".html"))
    write_report(cubes, path)
    print(path)


def write_table(store: str, output: Path | None, ranking: bool) -> None:
    from sweep.report.tables import export

    cubes = _load(store)
    path = _prepared(output or beside(open_folder(store), "-ranking.md" if ranking else "-cells.csv"))
    export(cubes, path, ranking=ranking)
    print(path)


def _load(store: str) -> Any:
    from sweep.loading import load

    return load(store)


def _prepared(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
