"""From a table to a config, as commented TOML or as a dict."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from algorithms.core.checks import whole_number
from sweep.errors import SweepError
from sweep.experiment.data.files import Class, dataset_from, reported
from sweep.experiment.data.scaling import fit_scaling
from sweep.experiment.data.tabular.formats import SeveralSheets, read_table, table_name
from sweep.experiment.data.tabular.table import ReadOptions, Table
from sweep.starter import guesses
from sweep.starter.study import StudySize, plan_study, sigma_exponents

NOTE = "# Note: "  # starts each comment about a guess, so that those can be repeated on screen
FRAME_NAME = "data"

TEMPLATE = """\
# Which method, at which setting, finds your clusters, and still does when a share of the rows is junk?
# Run this file with `sweep run`, read the answer with `sweep report`, and label your rows with `sweep apply`.
seed = 0

[grid]
dataset   = {name}
algorithm = [
    "kmeans", "trimmed_kmeans",       # round clusters
{ellipsoids}\
    "kernel_kmeans",                  # by a kernel
    "spectral_clustering",            # any shape, by a graph of near neighbours
]
{counts}\
epsilon   = {epsilons}   # share of junk, added at random within the data's range
trim      = {trims}   # share of the rows that a trimming method leaves out
kernel    = "gaussian"
sigma     = {{ log2 = [{low}, {high}] }}   # powers of 2 among the distances between rows, after scaling
{rank}\
n_neighbors = [10, 20]
repeat    = {repeats}
{mixtures}
[dataset.{name}]
{settings}
scale = "robust"   # wild values set no column's unit; or "standard", "minmax", "none"
"""
ELLIPSOIDS = '    "tclust", "t_mixture", "rimle",   # elliptical clusters\n'
MIXTURES = """
[algorithm.t_mixture]
tol = 1e-5   # enough to settle the labels

[algorithm.rimle]
tol   = 1e-5
ratio = 100   # as t_mixture's, since real clusters are often long and thin
"""


def init(
    data: str | Path | pd.DataFrame,
    label: str | None = None,
    n_clusters: int | None = None,
    *,
    noise: Class | Sequence[Class] = (),
) -> dict[str, Any]:
    """The config that ``sweep init --data`` would write. Each guess is printed to standard error.

    Parameters
    ----------
    data : path or DataFrame
        A table with one row for each case. Columns of text and of row numbers are left out, and so are rows
        with a gap.
    label : str, optional
        The column of true classes.
    n_clusters : int, optional
        How many clusters a table without labels has. With neither this nor ``label``, a label column is
        looked for, and if there is none, a range of counts is tried.
    noise : class or list of classes, optional
        Values of the label column that mark known outliers.

    Returns
    -------
    dict
        A config for `sweep.run`. A DataFrame is the dataset "data", and stands in its ``path``.

    Examples
    --------
    >>> frame = pd.DataFrame({"width": [0.1, 0.3, 0.2, 5.1, 5.3, 5.0], "note": list("abcdef")})
    >>> config = init(frame, n_clusters=2)
    >>> config["dataset"]["data"]["ignore"]
    ['note']
    """
    if not isinstance(data, str | os.PathLike | pd.DataFrame):
        raise SweepError(f"data must be a DataFrame or a file's path, not {type(data).__name__}.")
    source = data if isinstance(data, pd.DataFrame) else Path(data).expanduser()
    text = config_for_data(source, Path.cwd(), label=label, n_clusters=n_clusters, noise=noise)
    print(*notes_in(text), sep="\n", file=sys.stderr)
    config = tomllib.loads(text)
    if isinstance(data, pd.DataFrame):
        config["dataset"][FRAME_NAME]["path"] = data
    return config


def config_for_data(
    data: Path | pd.DataFrame,
    config_folder: Path,
    *,
    label: str | None,
    n_clusters: int | None,
    noise: Class | Sequence[Class] = (),
) -> str:
    """TOML that compares methods on the table ``data``, for a config to be saved in ``config_folder``."""
    if n_clusters is not None and not whole_number(1).holds(n_clusters):
        raise SweepError(f"n_clusters must be a whole number of at least 1, not {n_clusters!r}.")
    n_clusters = None if n_clusters is None else int(n_clusters)
    is_file = isinstance(data, Path)
    settings = [_setting("path", _path_from(config_folder, data))] if is_file else []
    with _pointing_to_settings(), reported(f"{data}: " if is_file else "the DataFrame: "):
        table = _read(data, settings)
        label, note = guesses.find_label(table, label, n_clusters)
        settings += _label_settings(label, n_clusters, noise, note)
        reasons = guesses.unfit_columns(table, label)
        if reasons:
            note = "; ".join(f"{name!r} {reason}" for name, reason in reasons.items())
            settings.append(_setting("ignore", list(reasons), f"columns left out: {note}."))
        read = partial(dataset_from, table, label, None, list(reasons), n_clusters, "drop", noise=noise)
        dataset = read()
        codes, notes = guesses.codes_for_missing(dataset)
        settings += [NOTE + note for note in notes]
        if codes:
            settings.append(_setting("missing_values", codes))
            dataset = read(missing_values=codes)
        if len(dataset.X) < len(table.cells):
            settings.append(_setting("missing", "drop", guesses.rows_left_out(table, dataset, label, codes)))
        settings += [NOTE + note for note in guesses.remarks_on_features(dataset)]
        is_labelled = label is not None
        study = plan_study(dataset.X, dataset.n_clusters, is_labelled=is_labelled)
        if study.n_rows < len(dataset.X):
            note = f"the study draws {study.n_rows:,} of the {len(dataset.X):,} rows, for speed."
            settings.append(_setting("rows", study.n_rows, note))
        X = fit_scaling(dataset.X, "robust").apply(dataset.X)
        low, high = sigma_exponents(X, study.counts, is_labelled=is_labelled)
    return TEMPLATE.format(
        name=_toml(table_name(data) if is_file else FRAME_NAME),
        ellipsoids=ELLIPSOIDS if study.has_ellipsoids else "",
        mixtures=MIXTURES if study.has_ellipsoids else "",
        counts="" if dataset.n_clusters else _counts(study),
        epsilons=study.epsilons,
        trims=[0.1, 0.2, 0.3] if is_labelled else [0.05, 0.2],
        low=low,
        high=high,
        rank=_rank(study),
        repeats=study.repeats,
        settings="\n".join(settings),
    )


def notes_in(config: str) -> list[str]:
    return [line.removeprefix("# ") for line in config.split("\n") if line.startswith(NOTE)]


def _path_from(folder: Path, file: Path) -> str:
    file, folder = file.parent.resolve() / file.name, folder.resolve()
    return (Path(os.path.relpath(file, folder)) if file.drive == folder.drive else file).as_posix()


@contextmanager
def _pointing_to_settings() -> Iterator[None]:
    """The reader's messages name keys of a config, which does not exist yet."""
    try:
        yield
    except SweepError as error:
        if not re.search(r"\b[Ss]et (header|skip|separator|decimal|encoding)\b", str(error)):
            raise
        raise SweepError(
            f"{error} That key belongs in [dataset.NAME]: `sweep init` without --data writes one to edit."
        ) from error


def _read(data: Path | pd.DataFrame, settings: list[str]) -> Table:
    try:
        return read_table(data, ReadOptions())
    except SeveralSheets as sheets:
        note = f"{sheets.largest!r} is the largest of the sheets."
        settings.append(_setting("sheet", sheets.largest, note))
        return read_table(data, ReadOptions(sheet=sheets.largest))


def _label_settings(
    label: str | None, n_clusters: int | None, noise: Class | Sequence[Class], note: str
) -> Iterator[str]:
    if note:
        yield NOTE + note
    if label is not None:
        yield _setting("label", label)
    elif n_clusters is not None:
        yield _setting("n_clusters", n_clusters)
    if noise not in ((), []):
        yield _setting("noise", noise)


def _counts(study: StudySize) -> str:
    note = f"from 2 to {study.counts[-1]} clusters are tried, and the run recommends a number."
    return _setting("n_clusters", study.counts, note) + "\n"


def _rank(study: StudySize) -> str:
    if study.rank is None:
        return ""
    note = f"with {study.n_rows:,} rows the kernel is approximated, for speed. Without rank it is exact."
    return _setting("rank", study.rank, note) + "\n"


def _setting(key: str, value: object, note: str = "") -> str:
    line = f"{key} = {_toml(value)}"
    return f"{NOTE}{note}\n{line}" if note else line


def _toml(value: object) -> str:
    """JSON's strings, numbers and lists are TOML's, but for one control character."""
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", r"\u007f")
