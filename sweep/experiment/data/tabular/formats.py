"""One reader for each kind of file."""

import warnings
import zipfile
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet

from sweep.errors import SweepError, suggestion
from sweep.experiment.data.tabular.delimited import OPENERS, read_text
from sweep.experiment.data.tabular.header import TOP_ROWS, find_header
from sweep.experiment.data.tabular.table import ReadOptions, Table, check_bytes, check_shape, tidy_table

MOST_WORKBOOK_BYTES = 200_000_000  # unpacked


class SeveralSheets(SweepError):
    """A workbook with more than one sheet in use. ``largest`` names the one with the most cells."""

    largest: str


def read_table(source: Path | pd.DataFrame, options: ReadOptions) -> Table:
    """By the file's suffix; any that is not known here is taken for text."""
    kind, read, applicable = FRAME if isinstance(source, pd.DataFrame) else _format_of(source)
    for field in fields(options):
        if field.name not in applicable and getattr(options, field.name) != field.default:
            raise SweepError(f"{field.name} does not apply to {kind} files. Leave it out.")
    try:
        return read(source, options)
    except SweepError:
        raise
    except Exception as error:  # each library has its own ways to fail on a damaged file
        raise SweepError(f"it cannot be read as {kind}: {error}") from error


def table_name(file: Path) -> str:
    """Both survey.csv and survey.csv.gz are "survey"."""
    return file.with_suffix("").stem if file.suffix.lower() in OPENERS else file.stem


def _format_of(path: Path) -> "Format":
    if not path.is_file():
        raise SweepError("it is not a file." if path.exists() else "there is no such file.")
    check_bytes(path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in (".numbers", ".zip"):
        raise SweepError(f"{suffix} files are not read. Save the table as .xlsx or .csv.")
    return FORMATS.get(suffix, TEXT)


def _read_workbook(path: Path, options: ReadOptions) -> Table:
    if zipfile.is_zipfile(path):
        check_bytes(_unpacked_bytes(path), "unpacked, it", MOST_WORKBOOK_BYTES)
    # calamine warns pandas of a default for merged cells, which does not touch the values.
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, engine="calamine") as workbook:
        grid = _sheet(workbook, options.sheet).iloc[options.skip :]
    check_shape(*grid.shape)
    top = [[str(cell).strip() for cell in row] for row in grid.head(TOP_ROWS).to_numpy(na_value="")]
    names, start = find_header(top, options.header, options.skip)
    body = grid.iloc[start:]
    body = body.mask(body == "").infer_objects().set_axis(body.index + 1)
    # In a column that also holds text, a true number is about to be spelt with a point.
    mixed = body.loc[:, body.dtypes == np.object_].to_numpy().flat
    pointed = any(isinstance(cell, float) and not np.isnan(cell) for cell in mixed)
    # With nullable types, a gap makes no 1.0 of a 1.
    return tidy_table(body, names, "." if pointed else options.decimal, body.convert_dtypes)


def _sheet(workbook: pd.ExcelFile, name: str | None) -> pd.DataFrame:
    names = [sheet for sheet in workbook.sheet_names if name in (None, sheet)]
    if not names:
        raise SweepError(f"it has no sheet {name!r}. {suggestion(name, workbook.sheet_names)}")
    grids = pd.read_excel(workbook, names, header=None, dtype=object, na_filter=False)
    used = {sheet: grid.size for sheet, grid in grids.items() if grid.size}
    if len(used) > 1:
        error = SeveralSheets(f"it has the sheets {', '.join(map(repr, used))}. Set sheet to one of them.")
        error.largest = max(used, key=used.__getitem__)
        raise error
    return grids[next(iter(used), names[0])]


def _read_parquet(path: Path, options: ReadOptions) -> Table:
    metadata = pyarrow.parquet.read_metadata(path)
    check_shape(metadata.num_rows, metadata.num_columns)
    # Without pandas' metadata, a saved index is a column like any other, and is not lost.
    stored = pyarrow.parquet.read_table(path)
    frame = stored.to_pandas(ignore_metadata=True).set_axis(range(1, len(stored) + 1))

    def as_written() -> pd.DataFrame:
        typed = stored.to_pandas(ignore_metadata=True, types_mapper=pd.ArrowDtype)
        return typed.set_axis(frame.index).set_axis(range(frame.shape[1]), axis="columns")

    return tidy_table(frame, list(frame.columns), options.decimal, as_written)


def _read_frame(frame: pd.DataFrame, options: ReadOptions) -> Table:
    """Rows are numbered by their position, from 0. The index is no column."""
    check_shape(*frame.shape)
    return tidy_table(frame.reset_index(drop=True), list(frame.columns), options.decimal)


def _read_npy(path: Path, options: ReadOptions) -> Table:
    return _from_arrays({"x": np.lib.format.open_memmap(path, mode="r")})


def _read_npz(path: Path, options: ReadOptions) -> Table:
    check_bytes(_unpacked_bytes(path), "unpacked, it")
    with np.load(path, allow_pickle=False) as arrays:
        return _from_arrays(dict(arrays))


def _from_arrays(arrays: dict[str, Any]) -> Table:
    """A vector is a column of that name, a matrix x gives x1, x2, ..., and records give their fields."""
    frames: list[pd.DataFrame] = []
    for name, array in arrays.items():
        if array.ndim not in (1, 2) or (frames and len(array) != len(frames[0])):
            raise SweepError(
                f"array {name!r} has shape {array.shape}. Each must have one row for each point."
            )
        check_shape(len(array), array[:1].size)
        numbered = [name] if array.ndim == 1 else [f"{name}{count + 1}" for count in range(array.shape[1])]
        native = np.array(array, dtype=array.dtype.newbyteorder("="))
        frames.append(pd.DataFrame(native, range(1, len(array) + 1), array.dtype.names or numbered))
    frame = pd.concat(frames, axis="columns")
    return tidy_table(frame, list(frame.columns))


def _unpacked_bytes(path: Path) -> int:
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


# name, reader, the fields of ReadOptions that it takes
Format = tuple[str, Callable[[Any, ReadOptions], Table], tuple[str, ...]]
TEXT: Format = ("text", read_text, ("skip", "header", "separator", "decimal", "encoding"))
FRAME: Format = ("DataFrame", _read_frame, ("decimal",))
WORKBOOK: Format = ("spreadsheet", _read_workbook, ("sheet", "skip", "header", "decimal"))
PARQUET: Format = ("Parquet", _read_parquet, ("decimal",))
FORMATS: dict[str, Format] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], WORKBOOK),
    ".parquet": PARQUET,
    ".pq": PARQUET,
    ".npy": ("NumPy", _read_npy, ()),
    ".npz": ("NumPy", _read_npz, ()),
}
