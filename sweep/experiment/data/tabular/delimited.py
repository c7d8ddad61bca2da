"""CSV, TSV and other text. The top rows settle the layout, and pandas reads the rest in one pass."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import numpy as np
import pandas as pd

from sweep.errors import SweepError
from sweep.experiment.data.tabular.header import TOP_ROWS, Row, find_header
from sweep.experiment.data.tabular.numbers import decimal_mark, is_number
from sweep.experiment.data.tabular.table import (
    MOST_BYTES,
    TEXT,
    ReadOptions,
    Table,
    check_bytes,
    check_shape,
    tidy_table,
)

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
SEPARATORS = ["\t", ";", "|", ",", " "]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1250", "mac-roman"]
ADVICE = "Set encoding, or save it as CSV in UTF-8, .xlsx, .parquet or .npy."
NO_MARK = "\x01"  # as pandas' decimal mark, it leaves 1.234 as text until the whole column is known
# Before 3.1, pandas gets a number's last digit wrong unless it is asked not to.
EXACT = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}


def read_text(path: Path, options: ReadOptions) -> Table:
    with OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        content = file.read(MOST_BYTES + 1)
    check_bytes(len(content), "unpacked, its first part")
    content, encoding = _as_utf8(content, options.encoding)
    stream = _lines(content)
    skipped = sum(len(line.encode()) for line in islice(stream, options.skip))
    lines = list(islice(stream, TOP_ROWS))
    separator = options.separator or _separator(lines)
    top, ends = _records(lines, separator)
    width = max(map(len, top), default=0)
    check_shape(content.count(b"\n") or content.count(b"\r"), width)
    names, start = find_header(top, options.header, options.skip)
    decimal = options.decimal or decimal_mark(cell for row in top[start:] for cell in row)

    offset = skipped + sum(len(line.encode()) for line in lines[: ends[start]])
    first_row = options.skip + start + 1
    parse = partial(_parse, content, offset, separator, width)
    try:
        body = parse(decimal=decimal or ("." if separator in ", " else NO_MARK))
    except pd.errors.ParserError as error:
        raise SweepError(
            f"a row has too many cells or an unclosed quote. Counting from row {first_row}: "
            + str(error).rpartition("error: ")[2].strip()
        ) from error
    # pandas works in stretches, so a column can be numbers in one and text in the next.
    if mixed := body.columns[body.dtypes == np.object_].tolist():
        body[mixed] = parse(dtype=TEXT, usecols=mixed)
    body.index += first_row
    names = _uncommented(names, separator)
    _check_named(body, names)

    def as_written() -> pd.DataFrame:
        """A row of empty cells is kept, and a blank line is not."""
        written = parse(dtype=TEXT).set_axis(body.index)
        if not written.iloc[:, 1:].isna().all(axis="columns").any():
            return written
        rows = enumerate(_split(_lines(content[offset:]), separator), start=first_row)
        return written.drop([at for at, row in rows if len(row) < 2 and not any(row)], errors="ignore")

    return replace(tidy_table(body, names, decimal, as_written), separator=separator, encoding=encoding)


def _as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str | None]:
    """Also the encoding, unless it is ASCII or one of Unicode's."""
    if encoding or not content.isascii():
        encoding = encoding or chardet.detect(_accented(content), include_encodings=ENCODINGS)["encoding"]
        try:
            content = content.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
        except UnicodeError as error:
            raise SweepError(f"it is not text in {encoding or 'utf-8'}. {ADVICE}") from error
    if b"\0" in content:
        raise SweepError(f"it is not text. {ADVICE}")
    name = codecs.lookup(encoding or "utf-8").name
    return content, None if name.startswith("utf") else name


def _accented(content: bytes) -> bytes:
    """The words that are not ASCII. Among a table's digits, French letters would pass for Czech ones."""
    if b"\0" in content:  # UTF-16 cannot be cut into words byte by byte
        return content
    lines = b"".join(islice((line for line in io.BytesIO(content) if not line.isascii()), 2000))
    words = dict.fromkeys(filterfalse(bytes.isascii, re.findall(rb"[A-Za-z\x80-\xff]+", lines)))
    return b" ".join([*words, b""])


def _lines(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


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
    """Judged by the lower rows, which a title does not reach. A comma if there is only one column."""
    sample = [line[:2000].rstrip("\r\n") for line in lines if line.strip()][-20:]
    digits = {
        mark: _digits_in_numbers(sample, mark)
        for mark in SEPARATORS
        if 2 * sum(len(row) > 1 for row in _split(sample, mark)) > len(sample)
    }
    # CleverCSV alone would cut "1,5 2,5" or "Doe, Jo;1.5" at the commas, and so through the numbers.
    candidates = [mark for mark, count in digits.items() if count == max(digits.values())]
    if len(candidates) < 2:
        return next(iter(candidates), ",")
    dialect = clevercsv.Sniffer().sniff("\n".join(sample), delimiters=candidates)
    return (dialect and dialect.delimiter) or candidates[0]


def _digits_in_numbers(lines: list[str], separator: str) -> int:
    numbers = [cell for row in _split(lines, separator) for cell in row if is_number(cell.strip())]
    return sum(map(str.isdigit, "".join(numbers)))


def _parse(content: bytes, offset: int, separator: str, width: int, **options: Any) -> pd.DataFrame:
    source = io.BytesIO(content)
    source.seek(offset)
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            source,
            sep=r"\s+" if separator == " " else separator,
            names=range(width),
            index_col=False,
            skipinitialspace=b'"' in content and f'{separator} "'.encode() in content,  # it is slow
            skip_blank_lines=False,  # so that rows keep their numbers
            keep_default_na=False,
            na_values=[""],
            **EXACT | options,
        )


def _uncommented(names: Row, separator: str) -> Row:
    """Without the "# " that ``numpy.savetxt`` puts before a header."""
    if separator == " " and names[:1] == ["#"]:
        return names[1:]
    return [name.removeprefix("# ") for name in names[:1]] + names[1:]


def _check_named(body: pd.DataFrame, names: Row) -> None:
    """A cell past the last name means that a stray separator has shifted its row."""
    n_named = max((position + 1 for position, name in enumerate(names) if name), default=body.shape[1])
    shifted = body.index[body.iloc[:, n_named:].notna().any(axis="columns")]
    if len(shifted):
        raise SweepError(
            f"row {shifted[0]} has more cells than the header's {n_named}. Name every column, row names too, "
            "put quotes around cells that hold the separator, or set separator."
        )
