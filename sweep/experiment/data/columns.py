"""What a table's columns are: measurements, classes, or numbers that only identify a row."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from algorithms.core.fit import Floats, Labels
from sweep.errors import SweepError, suggestion
from sweep.experiment.data.tabular.numbers import NO_CLASS, as_float, is_text
from sweep.experiment.data.tabular.table import Mark

ID_NAME = re.compile(
    r"(.*[ _.])?id|index|idx|row( ?names| ?number)?|nr\.?|no\.|#|unnamed: \d+|__index_level_\d+__"
)
SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|summe|gesamt|mittelwert|moyenne):?", re.IGNORECASE)
FEWEST_FOR_A_PATTERN = 10  # fewer whole numbers can rise by chance


def folded(name: object) -> str:
    """A name without what two people would type differently: case, spacing, and how accents are composed."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def find_column(name: object, names: Iterable[str]) -> str:
    names = list(names)
    matches = [name] if name in names else [known for known in names if folded(known) == folded(name)]
    if len(matches) > 1:
        raise SweepError(f"{name!r} may be column {' or '.join(map(repr, matches))}. Spell it exactly.")
    if not matches:
        raise SweepError(f"it has no column {name!r}. {suggestion(name, names)}")
    return str(matches[0])


def are_whole(values: Floats) -> bool:
    """Missing values aside."""
    return np.array_equal(values, np.rint(values), equal_nan=True)


def looks_like_row_number(name: str, values: Floats) -> bool:
    """Whole numbers under a name such as "id", or that only rise, or that are a run in any order."""
    if not are_whole(values[:FEWEST_FOR_A_PATTERN]):  # settles most columns at once
        return False
    values = values[np.isfinite(values)]
    if len(values) < 3 or not are_whole(values):
        return False
    steps = np.diff(values)
    if ID_NAME.fullmatch(folded(name)) or (steps == 1).all():
        return True
    is_run = np.ptp(values) == len(values) - 1 and len(np.unique(values)) == len(values)
    return len(values) >= FEWEST_FOR_A_PATTERN and bool((steps > 0).all() or is_run)


def as_classes(column: pd.Series, decimal: Mark | None) -> tuple[Labels, tuple[str, ...]]:
    """Each row's class, -1 where it is missing, and the classes' names: numbers in order, then text."""
    codes, distinct = column.factorize()
    if not is_text(column):
        decimal = "."
    keys = [_class_key(str(value), decimal or ".") for value in distinct]
    classes = sorted({key for key in keys if key[1] not in NO_CLASS})
    for (_, one, first), (_, other, second) in pairwise(classes):
        if one == other:
            raise SweepError(
                f"column {column.name!r} has the classes {first!r} and {second!r}, which differ only in case "
                "or spacing. Spell them alike if they are one class, or else rename one."
            )
    positions = {key: position for position, key in enumerate(classes)}
    lookup = np.array([*(positions.get(key, -1) for key in keys), -1])  # a blank's code is -1
    return lookup[codes], tuple(name for _, _, name in classes)


def _class_key(cell: str, decimal: Mark) -> tuple[float, str, str]:
    """Sorts classes alike however the file was saved; 2, 2.0 and 2,0 are one class."""
    value = as_float(cell, decimal)
    if np.isnan(value):
        return np.inf, folded(cell), unicodedata.normalize("NFC", cell)
    name = cell if abs(value) >= 2**53 else repr(value + 0.0).removesuffix(".0")
    return value, name, name


def noise_classes(noise: Iterable[object], names: tuple[str, ...]) -> list[int]:
    """The positions in ``names`` of the classes that mark known outliers: -1, and those in ``noise``."""
    positions = {folded(name): position for position, name in enumerate(names)}
    is_marked = "-1" in positions and names != (
        "-1",
        "1",
    )  # those two alone are a common code for two classes
    found = [positions["-1"]] if is_marked else []
    for value in noise:
        key = _class_key(str(value).strip(), ".")[1]
        if key not in positions:
            raise SweepError(f"noise is {value!r}, which is no row's class. {suggestion(value, names)}")
        found.append(positions[key])
    return found


def check_spelling(column: pd.Series, labels: Labels, names: tuple[str, ...]) -> None:
    """Refuse a class that is likely a slip, since it would count as one more cluster."""
    sizes = np.bincount(labels)
    common = {folded(name): name for name, size in zip(names, sizes, strict=True) if size > 2}
    for code, name in enumerate(names):
        bare = folded(name.strip(".*_?!"))
        if "\n" in name or "\r" in name:
            problem = "a line break. Look for a stray quote."
        elif sizes[code] == 1 and bare in common:
            problem = f"{name!r}, which no other row has. Write {common[bare]!r}, or else rename the class."
        else:
            continue
        raise SweepError(
            f"row {column.index[np.argmax(labels == code)]}, column {column.name!r} holds {problem}"
        )


def check_no_summary(cells: pd.DataFrame, X: Floats) -> None:
    """Refuse a row of totals or means at the foot of a table, where it would pass for a point."""
    found = [
        row
        for _, column in cells.items()
        if is_text(column)
        for row, cell in column.tail(5).dropna().items()
        if SUMMARY.fullmatch(cell) and (column == cell).sum() == 1
    ]
    if len(X) > FEWEST_FOR_A_PATTERN and X[-1].any() and _are_totals(X):
        found.append(cells.index[-1])
    if found:
        raise SweepError(f"row {min(found)} looks like a summary of the rows above it. Delete it.")


def _are_totals(X: Floats) -> bool:
    return all(np.isclose(column[-1], column[:-1].sum(), rtol=1e-6, atol=0) for column in X.T)
