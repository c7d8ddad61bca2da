"""``sweep apply``."""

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


def apply_store(
    store: str,
    data: Path | None,
    output: Path | None,
    algorithm: str | None,
    selections: list[str],
    by: str | None,
    sheet: str | None,
) -> None:
    if output is not None and output.suffix.lower() not in writing.SUFFIXES:
        raise SweepError(f"{output.name}: use a name that ends in one of {', '.join(writing.SUFFIXES)}.")
    selection = parse_selection(load(store), selections)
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
    table, added = found.model.label(data, sheet)
    with replacing(output) as draft:
        notes = _write(table, added, found.model, draft)
    print(*_summary(found.model, added), *notes, f"Wrote {output}.", sep="\n")


def _write(table: Table, added: pd.DataFrame, model: Model, path: Path) -> list[str]:
    """Returns what the user should know of how the file differs from what they expect."""
    suffix, notes = path.suffix.lower(), []
    is_typed = suffix in (".xlsx", ".parquet")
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
        lines.append(
            "Rows by cluster: " + ", ".join(f"{n:,} in {cluster}" for cluster, n in sizes.items()) + "."
        )
        lines.append(f"Outliers among them: {added['outlier'].sum():,}.")
    if n_gaps := added["cluster"].isna().sum():
        lines.append(f"No cluster for {counted(int(n_gaps), 'row')} with a gap.")
    return lines
