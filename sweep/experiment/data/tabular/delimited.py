"""CSV, TSV and other text. The top rows settle the layout, and pandas reads the rest in one pass."""

import codecs
import csv
import io
import math
import warnings
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from sweep.errors import SweepError
from sweep.experiment.data.tabular.header import TOP_ROWS, Row, find_header
from sweep.experiment.data.tabular.numbers import decimal_mark, is_number
from sweep.experiment.data.tabular.table import Layout, Table, check_shape, tidy_table

SEPARATORS = ("\t", ";", "|", ",", " ")  # in order of preference: 5,1;3,5 is two numbers, not three
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # likewise: nearly any bytes are valid Windows-1252
PIECE_BYTES = 65_536
ADVICE = "Set encoding, or save it as CSV in UTF-8, .xlsx, .parquet or .npy."
NO_MARK = "\x01"  # as pandas' decimal mark, it leaves 1.234 as text until the whole column is known


def read_text(path: Path, layout: Layout) -> Table:
    content = _as_utf8(path.read_bytes(), layout.encoding)
    stream = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    skipped = sum(len(line.encode()) for line in islice(stream, layout.skip))
    lines = list(islice(stream, TOP_ROWS))
    separator = layout.separator or _separator(lines)
    top, ends = _records(lines, separator)
    width = max(map(len, top), default=0)
    check_shape(_count_lines(content), width)
    names, start = find_header(top, layout.header, layout.skip)
    decimal = layout.decimal or decimal_mark(cell for row in top[start:] for cell in row)

    offset = skipped + sum(len(line.encode()) for line in lines[: ends[start]])
    first_row = layout.skip + start + 1
    try:
        body = _parse(content, offset, separator, decimal or ("." if separator in ", " else NO_MARK), width)
    except pd.errors.ParserError as error:
        raise SweepError(
            f"a row has too many cells or an unclosed quote. Counting from row {first_row}: "
            + str(error).rpartition("error: ")[2].strip()
        ) from error
    body.index += first_row
    names = _uncommented(names, separator)
    _check_named(body, names)
    return tidy_table(body, names, decimal)


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    if encoding or not content.isascii():
        encoding = encoding or _encoding(content)
        stream = io.TextIOWrapper(io.BytesIO(content), encoding, newline="")
        pieces = iter(partial(stream.read, PIECE_BYTES), "")  # quicker than one huge string
        try:
            content = b"".join(map(str.encode, pieces)).removeprefix(codecs.BOM_UTF8)
        except UnicodeError as error:
            raise SweepError(f"it is not text in {encoding}. {ADVICE}") from error
    if b"\0" in content:
        raise SweepError(f"it is not text. {ADVICE}")
    return content


def _encoding(content: bytes) -> str:
    """Judged by whole lines from the first byte beyond ASCII, since a long file takes long to judge."""
    first = int((np.frombuffer(content, np.uint8) > 127).argmax())
    end = content.find(b"\n", first + PIECE_BYTES)
    sample = content[first:end] if end > 0 else content[first:]
    matches = from_bytes(sample, cp_isolation=ENCODINGS, threshold=math.inf)
    return min((match.encoding for match in matches), key=ENCODINGS.index, default="utf_8")


def _count_lines(content: bytes) -> int:
    codes = np.frombuffer(content, np.uint8)
    return int(np.count_nonzero(codes == ord("\n" if b"\n" in content else "\r")))


def _split(lines: Iterable[str], separator: str) -> Any:
    """A csv reader. A space as the separator stands for any run of spaces and tabs."""
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _records(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """The rows, and how many lines come before each, which differs where a quoted cell has a line break."""
    reader = _split(lines, separator)
    rows, ends = [], [0]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        ends.append(reader.line_num)
    return rows, ends


def _separator(lines: list[str]) -> str:
    """Among those that split most rows, the one that leaves most digits in cells that are numbers."""
    sample = [line[:2000] for line in lines if line.strip()][-20:]

    def score(separator: str) -> tuple[int, bool]:
        rows = list(_split(sample, separator))
        if 2 * sum(len(row) > 1 for row in rows) <= len(rows):
            return -1, separator == ","
        numbers = [cell for row in rows for cell in row if is_number(cell.strip())]
        return sum(map(str.isdigit, "".join(numbers))), False

    return max(SEPARATORS, key=score)


def _parse(content: bytes, offset: int, separator: str, decimal: str, width: int) -> pd.DataFrame:
    source = io.BytesIO(content)
    read = partial(
        pd.read_csv,
        source,
        sep=r"\s+" if separator == " " else separator,
        decimal=decimal,
        header=None,
        names=range(width),
        index_col=False,
        skipinitialspace=f"{separator} ".encode() in content,  # it slows pandas down by half
        skip_blank_lines=False,  # so that rows keep their numbers
        keep_default_na=False,
        na_values=[""],
    )
    source.seek(offset)
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        body = read()
    # pandas works in stretches, so a column can be numbers in one and text in the next.
    if mixed := body.columns[body.dtypes == np.object_].tolist():
        source.seek(offset)
        body = read(dtype=dict.fromkeys(mixed, "str"))
    return body


def _uncommented(names: Row, separator: str) -> Row:
    """Without the "# " that ``numpy.savetxt`` puts before a header."""
    if separator == " " and names[:1] == ["#"]:
        return names[1:]
    return [name.removeprefix("# ") for name in names[:1]] + names[1:]


def _check_named(body: pd.DataFrame, names: Row) -> None:
    """A cell past the last name means that a stray separator has shifted its row."""
    n_named = max((position + 1 for position, name in enumerate(names) if name), default=body.shape[1])
    for row in body.index[body.iloc[:, n_named:].notna().any(axis="columns")][:1]:
        raise SweepError(
            f"row {row} has more cells than the header's {n_named}. Name every column, row names too, "
            "put quotes around cells that hold the separator, or set separator."
        )
