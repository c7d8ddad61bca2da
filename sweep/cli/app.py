"""The ``sweep`` command. Each subcommand imports what it needs, so that ``--help`` answers at once."""

import gc
import io
import os
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sweep import shell
from sweep.errors import EverythingFailed, SweepError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

ConfigName = Annotated[str, Argument(metavar="CONFIG", help="A TOML file, or the name of a shipped config.")]
StorePath = Annotated[str, Argument(metavar="STORE", help="The path or URL of a store.")]
StoreOption = Annotated[
    str | None, Option(metavar="PATH", help="Path or URL. [default: runs/<config name>.zarr]")
]
Workers = Annotated[
    int | None, Option(min=1, metavar="N", help="Processes on this machine. [default: one per core]")
]
Score = Annotated[
    str | None,
    Option(
        "--by",
        metavar="NAME",
        help="The variable that ranks the methods. [default: the config's score; else bias, ari or cohesion]",
    ),
]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"robust-sweep {version('robust-sweep')}")
        raise typer.Exit


@app.callback()
def _sweep(
    _: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """How far does a clustering method drift when its data are contaminated, and when does it break?

    Try: sweep run quickstart
    """


@app.command()
def run(
    config: ConfigName,
    store: StoreOption = None,
    workers: Workers = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Use a running Dask scheduler: its address or scheduler file."),
    ] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Compute failed fits again.")] = False,
    recompute: Annotated[
        list[str] | None,
        Option(metavar="ALGORITHM", help="Discard this algorithm's results first. Repeatable."),
    ] = None,
    accept: Annotated[
        list[str] | None,
        Option(metavar="ALGORITHM", help="Keep its results although its code has changed. Repeatable."),
    ] = None,
    by: Score = None,
) -> None:
    """Compute what the store lacks, and draw the main figures."""
    from sweep.cli.running import run_and_conclude
    from sweep.engine.run.workers import WorkerChoice
    from sweep.engine.store.updating import Requests

    requests = Requests(retry_failed, recompute or [], accept or [])
    raise typer.Exit(run_and_conclude(config, store, WorkerChoice(None, scheduler, workers), requests, by))


@app.command()
def plan(config: ConfigName, store: StoreOption = None, workers: Workers = None) -> None:
    """Show a config's axes, fits, time and memory. Writes nothing."""
    from sweep.cli.planning import show_plan

    show_plan(config, store, workers)


@app.command()
def init(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="A shipped config to copy, or a name for the new one.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="Write a config for this data file.")] = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="The data's column of true classes.")] = None,
    clusters: Annotated[
        int | None, Option(min=1, metavar="K", help="The data have no labels, and this many clusters.")
    ] = None,
    noise: Annotated[
        list[str] | None, Option(metavar="CLASS", help="A class that marks known outliers. Repeatable.")
    ] = None,
) -> None:
    """Write a starter config, or a copy of a shipped one."""
    from sweep.cli.initialising import write_config

    write_config(name, data, label, clusters, noise or [])


@app.command()
def apply(
    store: StorePath,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="New rows to label. [default: the study's own file]")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="CSV, TSV, Excel (.xlsx) or Parquet.")
    ] = None,
    algorithm: Annotated[
        str | None, Option(metavar="NAME", help="The method that labels. [default: the first-placed]")
    ] = None,
    sel: Annotated[
        list[str] | None,
        Option(metavar="DIM=VALUE", help="Choose a dataset, a setting or n_clusters. Repeatable."),
    ] = None,
    by: Annotated[str | None, Option(metavar="NAME", help="Choose by another score.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of DATA, if it has several.")] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="That of a text file, such as cp1252.")
    ] = None,
) -> None:
    """Write your rows with their clusters and outliers. Runs the code that the store names."""
    from sweep.cli.applying import apply_store

    apply_store(store, data, output, algorithm, sel or [], by, sheet, encoding)


@app.command()
def status(
    store: StorePath,
    tracebacks: Annotated[bool, Option("--tracebacks", help="Show every kind of error in full.")] = False,
) -> None:
    """Count done, pending and failed cells, and show the errors."""
    from sweep.cli.statuses import show_status

    raise typer.Exit(show_status(store, tracebacks))


@app.command()
def plot(
    store: StorePath,
    kind: Annotated[
        str | None, Argument(metavar="[KIND]", help="Such as curves, tuned, boxes or sample; see sweep list.")
    ] = None,
    x: Annotated[str | None, Option("--x", "-x", metavar="AXIS", help="The axis along x.")] = None,
    y: Annotated[
        str | None, Option("--y", "-y", metavar="VARIABLE", help="The variable on y, or several with commas.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="NAME", help="The score that chooses settings and ranks.")
    ] = None,
    sel: Annotated[
        list[str] | None,
        Option(metavar="DIM=VALUE", help="Keep one value, or several with commas. Repeatable."),
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="PNG, PDF or SVG.")] = None,
) -> None:
    """Draw a figure from a store."""
    from sweep.cli.plotting import write_plot

    write_plot(store, kind, sel or [], output, x=x, y=y, by=by)


@app.command()
def report(
    store: StorePath,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="HTML.")] = None,
    by: Score = None,
) -> None:
    """Write one self-contained page that ranks the methods."""
    from sweep.cli.outputs import write_page

    write_page(store, output, by)


@app.command()
def export(
    store: StorePath,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Every fit as .csv or .parquet; the ranking as .tex or .md.",
        ),
    ] = None,
    ranking: Annotated[bool, Option("--ranking", help="The ranking, also for .csv or .parquet.")] = False,
    table: Annotated[
        bool, Option("--table", help="The score of every method in every scenario, with standard errors.")
    ] = False,
    variable: Annotated[
        str | None, Option(metavar="NAME", help="The same table of another variable, such as misclassified.")
    ] = None,
    by: Score = None,
    sel: Annotated[
        list[str] | None,
        Option(metavar="DIM=VALUE", help="Keep one value, or several with commas. Repeatable."),
    ] = None,
) -> None:
    """Write every fit, the ranking, or a table for a paper."""
    from sweep.cli.outputs import write_table

    write_table(store, output, sel or [], ranking=ranking, table=variable or table, by=by)


@app.command("list")
def list_built_ins(
    topic: Annotated[
        str | None, Argument(metavar="[AXIS]", help="Such as algorithm or kernel. [default: all]")
    ] = None,
) -> None:
    """List the built-in functions of each axis, with their parameters."""
    from sweep.cli.listing import show_built_ins

    show_built_ins(topic)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # fits run elsewhere; idle threads here only cost time
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows writes to a pipe in a code page without ε
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(shell.arguments())
    except (SweepError, OSError) as error:
        if shell.is_closed_pipe(error):  # as after `| head`; the store is whole
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, EverythingFailed) else 2)
    finally:
        gc.freeze()  # spares the exit a last collection, which takes tenths of a second
