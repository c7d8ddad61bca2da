"""Stream cubes into one CSV or Parquet table with a row per distinct finished fit."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr
from pyarrow import csv, parquet

from sweep.analysis.blocks import Array, read_blocks
from sweep.analysis.cubes import applies, first_copies
from sweep.analysis.scores import per_cell
from sweep.errors import SweepError
from sweep.status import DONE, FAILED

BLOCK_ROWS = 1 << 17
FORMULA = re.compile(r"[=@]|[+-](?![\d.]+(e[+-]?\d+)?$)")


def write_cells(cubes: dict[str, xr.Dataset], path: Path) -> None:
    schema = schema_of(cubes.values())
    labels = [*cubes, *(v for cube in cubes.values() for a in axes_of(cube) for v in cube[a].values.flat)]
    tables = (table for label, cube in cubes.items() for table in rows_of(label, cube, schema))
    write_tables(tables, schema, labels, path)


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    write_tables([table], table.schema, frame.values.flat, path)


def write_tables(tables: Iterable[pa.Table], schema: pa.Schema, labels: Iterable[object], path: Path) -> None:
    is_csv = path.suffix.lower() == ".csv"
    with path.open("wb") as file:
        if is_csv:
            file.write(csv_preamble([*schema.names, *(text for text in labels if isinstance(text, str))]))
        with (csv.CSVWriter if is_csv else parquet.ParquetWriter)(file, schema) as writer:
            for table in tables:
                writer.write_table(table)


def csv_preamble(labels: list[str]) -> bytes:
    """What a spreadsheet needs to read these labels as they are. No quoting keeps it from a formula."""
    if formulas := [str(text) for text in labels if FORMULA.match(text)]:
        raise SweepError(
            f"A spreadsheet would run the label {formulas[0]!r} in a CSV file as a formula. "
            "Export to .parquet, or rename it."
        )
    return b"" if all(text.isascii() for text in labels) else codecs.BOM_UTF8


def axes_of(cube: xr.Dataset) -> list[str]:
    """The axes, with those of which a slice kept one value."""
    named = [*cube.attrs.get("sample_axes", ()), *cube.attrs.get("setting_axes", ())]
    return [axis for axis in named if axis in cube.coords]


def schema_of(cubes: Iterable[xr.Dataset]) -> pa.Schema:
    """The columns of all cubes. An axis that is text in one of them is text in the table."""
    axes: dict[str, list[np.dtype]] = {}
    measurements: dict[str, list[np.dtype]] = {}
    for cube in cubes:
        for columns, names in ((axes, axes_of(cube)), (measurements, per_cell(cube))):
            for name in names:
                columns.setdefault(name, []).append(cube[name].dtype)

    def fields(columns: dict[str, list[np.dtype]]) -> list[tuple[str, pa.DataType]]:
        return [(name, pa.from_numpy_dtype(np.result_type(*kinds))) for name, kinds in columns.items()]

    text = pa.string()
    bias_first = dict(sorted(measurements.items(), key=lambda item: (item[0] != "bias", item[0])))
    return pa.schema(
        [("algorithm", text), *fields(axes), ("status", text), *fields(bias_first), ("error", text)]
    )


def rows_of(label: str, cube: xr.Dataset, schema: pa.Schema) -> Iterator[pa.Table]:
    """Blank are the axes that a fit ignores, and the measurements of a fit that failed."""
    axes, names = axes_of(cube), per_cell(cube)
    is_distinct = first_copies(cube)
    arrays = [cube["status"], cube["error"], is_distinct]
    arrays += [positions_on(cube, axis) for axis in axes] + [cube[name] for name in names]
    errors = json.loads(cube.attrs.get("errors", "{}"))
    messages = {int(key): error["message"] for key, error in errors.items()}
    for _, blocks in read_blocks(arrays, (), BLOCK_ROWS):
        status, error, _, *rest = (block[blocks[2]] for block in blocks)
        failure = np.where(status == FAILED, pd.Index(messages).get_indexer(error), -1)
        columns = {
            "algorithm": pa.repeat(label, len(status)),
            "status": look_up(["pending", "done", "failed"], status),
            "error": look_up(list(messages.values()), failure),
        }
        for axis, positions in zip(axes, rest[: len(axes)], strict=True):
            columns[axis] = look_up(cube[axis].values.ravel(), positions)
        for name, values in zip(names, rest[len(axes) :], strict=True):
            columns[name] = pa.array(values, mask=(status != DONE) | pd.isna(values))
        blank = pa.nulls(len(status))
        yield pa.table([columns.get(name, blank) for name in schema.names], schema.names).cast(schema)


def positions_on(cube: xr.Dataset, axis: str) -> xr.DataArray:
    """Each cell's position on ``axis``, or -1 where its fit ignores the axis."""
    values = cube[axis].reset_coords(drop=True)
    return values.copy(data=np.arange(values.size).reshape(values.shape)).where(applies(cube, axis), -1)


def look_up(values: object, positions: Array) -> pa.Array:
    return pa.array(values).take(pa.array(positions, mask=positions < 0))
