"""CSV, TSV and other text. The top rows settle the layout, and pandas reads the rest in one pass."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from sweep.data.tabular.header import TOP_ROWS, Row, find_header
from sweep.data.tabular.numbers import decimal_mark, is_number
from sweep.data.tabular.table import MOST_CELLS, Layout, Table, check_shape, tidy_table
from sweep.errors import SweepError

SEPARATORS = ("\t", ";", "|", ",", " ")  # in order of preference: 5,1;3,5 is two numbers, not three
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
NO_MARK = "\x01"  # as pandas' decimal mark, it leaves 1.234 as text until the whole column is known


def read_text(path: Path, layout: Layout) -> Table:
    content = _as_utf8(path.read_bytes(), layout.encoding)
    stream = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    skipped = sum(len(line.encode()) for line in islice(stream, layout.skip))
    lines = list(islice(stream, TOP_ROWS))
    separator = layout.separator or _separator(lines)
    top, ends = _records(lines, separator)
    width = max(map(len, top), default=0)
    if len(content) * width > MOST_CELLS:  # else too short to matter
        check_shape(_count_lines(content), width)
    names, start = find_header(top, layout.header, layout.skip)
    decimal = layout.decimal or decimal_mark(cell for row in top[start:] for cell in row)

    source = io.BytesIO(content)
    source.seek(skipped + sum(len(line.encode()) for line in lines[: ends[start]]))
    first_row = layout.skip + start + 1
    try:
        body = _parse(source, separator, decimal or ("." if separator in ", " else NO_MARK), width)
    except pd.errors.ParserError as error:
        raise SweepError(
            f"a row has too many cells or an unclosed quote. Counting from row {first_row}: "
            + str(error).rpartition("error: ")[2].strip()
        ) from error
    body.index += first_row
    _check_named(body, names)
    return tidy_table(body, names, decimal)


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    if encoding is None and content.isascii():
        text = content
    else:
        candidates = [encoding] if encoding else ENCODINGS
        matches = from_bytes(content, cp_isolation=candidates, threshold=math.inf, enable_fallback=False)
        if not matches:
            raise SweepError(
                f"it is not text in {' or '.join(candidates)}. Set encoding, or save it as UTF-8."
            )
        # Nearly any bytes are valid Windows-1252, so it comes last.
        text = min(matches, key=lambda match: match.encoding == "cp1252").output()
    if b"\0" in text:
        raise SweepError("it is not text. Set encoding, or save it as .csv, .xlsx, .parquet or .npy.")
    return text


def _count_lines(content: bytes) -> int:
    codes = np.frombuffer(content, np.uint8)
    return int(np.count_nonzero(codes == ord("\n" if b"\n" in content else "\r")))


def _split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _records(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """The rows, and how many lines come before each, which differs where a quoted cell has a line break."""
    reader = _split(lines, separator)
    rows, ends = [], [0]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        ends.append(reader.line_num)  # type: ignore[attr-defined]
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


def _parse(source: io.BytesIO, separator: str, decimal: str, width: int) -> pd.DataFrame:
    return pd.read_csv(
        source,
        sep=r"\s+" if separator == " " else separator,
        decimal=decimal,
        header=None,
        names=range(width),
        index_col=False,
        skipinitialspace=True,
        skip_blank_lines=False,  # so that rows keep their numbers
        keep_default_na=False,
        na_values=[""],
        low_memory=False,  # or a column can come back as numbers in one stretch and text in the next
    )


def _check_named(body: pd.DataFrame, names: Row) -> None:
    """A cell past the last name means that a stray separator has shifted its row."""
    n_named = max((position + 1 for position, name in enumerate(names) if name), default=body.shape[1])
    for row in body.index[body.iloc[:, n_named:].notna().any(axis="columns")][:1]:
        raise SweepError(
            f"row {row} has more cells than the header's {n_named}. Name every column, "
            "put quotes around cells that hold the separator, or set separator."
        )
