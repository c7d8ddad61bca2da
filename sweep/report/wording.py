"""Rows of a ranking as plain text, worded once for the terminal, the page, LaTeX and Markdown."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from sweep.analysis import cases

Row = Mapping[str, Any]
TRY_WORST = 'set contamination = "worst" to search for'
AT_MOST_ONE = ("ari", "cohesion", "misclassified", "outliers_found", "false_alarms", "stability")
RANGES = {"bias": (0, math.inf), "ari": (-1, 1), "cohesion": (-1, 1), "breakdown": (0, 0.5)}


@dataclass(frozen=True)
class TextTable:
    """A table of text, for any format."""

    cells: pd.DataFrame
    title: str = ""
    bold: frozenset[tuple[int, str]] = frozenset()  # rows with the names of columns
    n_keys: int = 0  # the columns that each part of a wide table repeats
    notes: list[str] = field(default_factory=list)
    marks: dict[int, str] = field(default_factory=dict)  # by row, the numbers of its footnotes
    headings: dict[int, str] = field(default_factory=dict)  # by the row that each stands above


def number(value: float, variable: str = "") -> str:
    """Three significant digits, or three decimals for a ``variable`` that is at most 1."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else f"{value:g}"
    if variable in AT_MOST_ONE:
        return f"{round(value, 3) + 0.0:.3f}"
    rounded = float(f"{value:.3g}") + 0.0
    return f"{rounded:,.0f}" if 100 <= abs(rounded) < 1e6 or not value else f"{rounded:#.3g}"


def with_error(mean: float, se: float, variable: str = "") -> str:
    """``0.123 ± 0.004``, both to the same decimal place."""
    text = number(mean, variable)
    if not (math.isfinite(mean) and math.isfinite(se)):
        return text
    if "e" in text or text == "0":
        return f"{text} ± {se:.1g}"
    return f"{text} ± {se:,.{len(text.partition('.')[2])}f}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def label(value: object) -> str:
    """A coordinate as a user would type it; blank where its axis does not apply."""
    if pd.isna(value):
        return ""
    return f"{value:g}" if isinstance(value, float) else str(value)


def listed(names: Sequence[str]) -> str:
    """``a``, ``a and b``, or ``a, b and c``."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def those_that_hold(texts: Mapping[str, object]) -> list[str]:
    return [text for text, holds in texts.items() if holds]


def score_value(row: Row) -> float:
    """The held-out mean; with too few repeats to hold any out, the plain one."""
    return float(row["in_sample"] if math.isnan(row["mean"]) else row["mean"])


def score(row: Row, *, error: bool = False) -> str:
    value = score_value(row)
    if math.isnan(value):
        return "undefined" if row["n_undefined"] else "pending"
    if math.isinf(value) and row["n_failed"]:
        return "failed"
    if row["score"] == "bias" and row.get("unbounded", 0) > 0:
        return "unbounded"
    return with_error(value, row["se"], row["score"]) if error else number(value, row["score"])


def bias_beside(row: Row) -> dict[str, str]:
    """The columns that stand beside a score: the bias, and for data without labels the stability."""
    if "clean_bias" in row and row["score"] == "breakdown":
        return {"bias ε=0": number(row["clean_bias"])}
    if row["score"] == "bias":
        return {}
    bias = "unbounded" if row.get("unbounded", 0) > 0 else number(row["bias"])
    stability = row.get("stability", math.nan) if row["score"] == "cohesion" else math.nan
    return {"stability": number(stability, "stability"), "mean bias": bias}


def interval(row: Row) -> str:
    if math.isnan(row["low"]) or score(row) == "unbounded":
        return ""
    least, most = RANGES.get(row["score"], (-math.inf, math.inf))
    return " to ".join(number(end, row["score"]) for end in (max(row["low"], least), min(row["high"], most)))


def breakdown_point(row: Row, prefix: str = "least_") -> str:
    """The least breakdown point, or with no ``prefix`` that of the row's own case."""
    point = row[f"{prefix}breakdown"]
    if math.isnan(point):
        return "pending"
    return f"> {row[f'{prefix}holds_to']:.3g}" if math.isinf(point) else f"{point:.3g}"


def breakdown_with_interval(row: Row, prefix: str = "least_") -> str:
    point, low, high = (
        breakdown_point(row, prefix),
        row[f"{prefix}breakdown_low"],
        row[f"{prefix}breakdown_high"],
    )
    if not low < high:
        return point
    return f"{point} ({low:.3g} or more)" if math.isinf(high) else f"{point} ({low:.3g} to {high:.3g})"


def cause(row: Row) -> str:
    """The contamination that gives the least breakdown point."""
    if not math.isfinite(row["least_breakdown"]):
        return ""
    return str(row["least_cause"]) if row["least_breakdown"] else "clean data"


def far_outliers(row: Row) -> str:
    start = row.get("unbounded_from", math.nan)
    if math.isinf(start):  # far leverage points flatten a slope, which is no sign of robustness
        return "bounded, yet breaks" if math.isfinite(row["least_breakdown"]) else "bounded"
    return "" if math.isnan(start) else f"unbounded from ε={start:g}"


def failures(row: Row) -> str:
    return f"{row['n_failed']} of {row['n_failed'] + row['n_done']}" if row["n_failed"] else ""


def is_unsteady(row: Row) -> bool:
    """Whether the held-out score is so far from the named setting's own that a reader would wonder."""
    scale = 0.25 if row["score"] in AT_MOST_ONE else abs(row["in_sample"])
    return math.isfinite(row["mean"]) and bool(abs(row["mean"] - row["in_sample"]) > 0.2 * scale)


def notes(row: Row) -> list[str]:
    ranked = not math.isnan(row["place"])
    varies = f"best setting varies between repeats (this one gives {number(row['in_sample'])})"
    return those_that_hold(
        {
            "within noise of the first": row["tied"] and row["place"] > 1,
            f"{row['edge']} at the edge of its grid": row["edge"],
            varies: is_unsteady(row),
            "broken down": row["least_breakdown"] <= row.get("epsilon", -1),
            f"failed in {failures(row)} repeats": row["n_failed"],
            f"undefined in {row['n_undefined']} of {row['n_done']} repeats": ranked and row["n_undefined"],
            f"{row.get('n_unconverged', 0):.0f} fits not converged": row.get("n_unconverged", 0) > 0,
            "scored on the repeat that chose it": ranked and math.isnan(row["mean"]),
            "provisional": ranked and row["provisional"],
        }
    )


def ranking_row(row: Row, *, own_case: bool = False) -> dict[str, str]:
    """With ``own_case``, the breakdown point of the row's own contamination stands beside the least."""
    cells = {
        "place": label(row["place"]),
        "algorithm": row["algorithm"],
        "best setting": row["setting"],
        f"mean {row['score']}": score(row),
        "95% interval": interval(row),
        **bias_beside(row),
    }
    if "epsilon" not in row:
        cells["breakdown ε here"] = breakdown_with_interval(row, "") if own_case else ""
        cells |= {"least breakdown ε": breakdown_with_interval(row), "caused by": cause(row)}
        cells["far outliers"] = far_outliers(row)
    return cells | {"notes": "; ".join(notes(row))}


def grouped(table: pd.DataFrame | list[Row], columns: Sequence[str]) -> dict[tuple[str, ...], list[Row]]:
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in table if isinstance(table, list) else table.to_dict("records"):
        groups.setdefault(tuple(label(row[column]) for column in columns), []).append(row)
    return groups


def case_title(row: Row, axes: Iterable[str]) -> str:
    return cases.case_title({axis: row[axis] for axis in axes})


def text_cells(rows: Sequence[Mapping[str, str]]) -> pd.DataFrame:
    """The rows without the columns that are blank throughout. A column that few rows have keeps its place."""
    columns: list[str] = []
    for names in dict.fromkeys(tuple(row) for row in rows):
        for before, name in zip([None, *names], names, strict=False):
            if name not in columns:
                columns.insert(0 if before is None else columns.index(before) + 1, name)
    table = pd.DataFrame(list(rows), columns=columns).fillna("")
    return table.loc[:, (table != "").any()]
