"""``sweep apply``."""

from itertools import chain, filterfalse
from pathlib import Path

import pandas as pd

from sweep.analysis.cubes import describe
from sweep.analysis.selection import parse_selection
from sweep.errors import SweepError
from sweep.experiment.data.tabular.table import Table
from sweep.loading import load
from sweep.modelling import refit
from sweep.progress import counted
from sweep.report.files import replacing
from sweep.rows import writing
from sweep.rows.model import ADDED, Model, joined

TYPED = (".xlsx", ".parquet")


def apply_store(
    store: str,
    data: Path | None,
    output: Path | None,
    algorithm: str | None,
    selections: list[str],
    by: str | None,
    sheet: str | None,
    encoding: str | None,
) -> None:
    if output is not None and output.suffix.lower() not in writing.SUFFIXES:
        raise SweepError(f"{output.name}: use a name that ends in one of {', '.join(writing.SUFFIXES)}.")
    selection = parse_selection(load(store), selections) if selections else {}
    if algorithm is not None:
        selection["algorithm"] = [algorithm]
    found = refit(store, selection, by)
    data = data or found.file
    if data is None:
        raise SweepError(
            "This study was not made from a file. Name the one to label: sweep apply STORE DATA."
        )
    output = output or Path(writing.labelled_name(data))
    for file in filter(None, [data, found.file]):
        if output.exists() and file.exists() and output.samefile(file):
            raise SweepError(f"{output} is your data, and is left as it is. Give -o another name.")
    table, added = found.model.label(data, sheet, encoding)
    is_stated = encoding or (data == found.file and found.model.options.encoding)
    if table.encoding and not is_stated and output.suffix.lower() in TYPED:
        _refuse_guessed_letters(table, data)
    with replacing(output) as draft:
        notes = _write(table, added, found.model, draft)
    print(*_summary(found.model, added), *notes, f"Wrote {output}.", sep="\n")


def _refuse_guessed_letters(table: Table, file: Path) -> None:
    """These formats hold letters and not bytes, so a wrong guess would change the user's text for good."""
    cells = chain(table.original, *(column.dropna() for _, column in table.original.items()))
    if example := next(filterfalse(str.isascii, cells), None):
        raise SweepError(
            f"The encoding of {file} is only a guess. In {table.encoding}, a cell reads "
            f"{example[:60]!r}. If that is right, pass --encoding {table.encoding}. Or pass another, "
            "such as cp1252, cp1250 or mac-roman, or write .csv, which keeps every byte."
        )


def _write(table: Table, added: pd.DataFrame, model: Model, path: Path) -> list[str]:
    """Returns what the user should know of how the file differs from what they expect."""
    suffix, notes = path.suffix.lower(), []
    is_typed = suffix in TYPED
    frame = joined(writing.typed(table, model.columns) if is_typed else table.original, added)
    if (names := tuple(frame.columns[-len(ADDED) :])) != ADDED:
        notes.append(f"The table has such names already, so the new columns are {', '.join(names)}.")
    if suffix == ".xlsx":
        writing.write_workbook(frame, path)
    elif suffix == ".parquet":
        writing.write_parquet(frame, path)
    elif n_guarded := writing.write_text(frame, path, table):
        notes.append(
            f"{counted(n_guarded, 'cell')} of text got an apostrophe in front, so that no spreadsheet runs "
            "it as a formula. In .xlsx and .parquet, such text stays as it is."
        )
    return notes


def _summary(model: Model, added: pd.DataFrame) -> list[str]:
    method = f"{model.algorithm} with {describe(model.setting)}" if model.setting else model.algorithm
    sizes = added["cluster"].value_counts().sort_index()
    lines = [f"Labelled {counted(int(sizes.sum()), 'row')} by {method}."]
    if len(sizes):
        lines += [f"Cluster {cluster} has {counted(int(n), 'row')}." for cluster, n in sizes.items()]
        lines.append(f"Outliers among them: {added['outlier'].sum():,}.")
    if n_gaps := added["cluster"].isna().sum():
        lines.append(f"No cluster for {counted(int(n_gaps), 'row')} with a gap.")
    return lines
