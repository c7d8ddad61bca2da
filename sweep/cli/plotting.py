"""``sweep plot``: one figure, from a store alone."""

from pathlib import Path

from sweep import plot
from sweep.analysis.selection import parse_selection
from sweep.cli.imports import skip_dask_arrays
from sweep.cli.outputs import beside
from sweep.engine.store.folders import open_folder
from sweep.loading import load


def write_plot(
    store: str,
    kind: str | None,
    selections: list[str],
    output: Path | None,
    *,
    x: str | None,
    y: str | None,
    by: str | None,
) -> None:
    skip_dask_arrays()
    cubes = load(store)
    variables = None if y is None else [name.strip() for name in y.split(",")]
    kind = kind or plot.main_kind(cubes)
    figure = plot.draw(cubes, kind, parse_selection(cubes, selections), x=x, variable=variables, by=by)
    path = output or beside(open_folder(store), "-figures") / f"{kind}.png"
    plot.save(figure, path)
    print(path)
