"""Rows of the standings as plain text, worded once for the terminal, the page, LaTeX and Markdown."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from sweep.analysis.cubes import describe

Row = Mapping[str, Any]


def number(value: float) -> str:
    if not math.isfinite(value):
        return "" if math.isnan(value) else "failed"
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if 100 <= rounded < 1e6 or not value else f"{rounded:#.3g}"


def label(value: object) -> str:
    """A coordinate as a user would type it; blank where its axis does not apply."""
    return "" if pd.isna(value) else f"{value:g}" if isinstance(value, float) else str(value)


def score(row: Row) -> str:
    """The held-out mean bias; with too few repeats to hold any out, the plain one."""
    return number(row["in_sample"] if math.isnan(row["mean"]) else row["mean"]) or "pending"


def interval(row: Row) -> str:
    return "" if math.isnan(row["low"]) else f"{number(max(row['low'], 0))} to {number(row['high'])}"


def breakdown_point(row: Row) -> str:
    if math.isnan(row["breakdown"]):
        return "pending"
    return f"> {row['holds_to']:g}" if math.isinf(row["breakdown"]) else f"{row['breakdown']:g}"


def breakdown_with_interval(row: Row) -> str:
    low, high = row["breakdown_low"], row["breakdown_high"]
    if math.isnan(row["breakdown"]) or not low < high:
        return breakdown_point(row)
    return f"{breakdown_point(row)} ({low:g} {'or more' if math.isinf(high) else f'to {high:g}'})"


def far_outliers(row: Row) -> str:
    start = row.get("unbounded_from", math.nan)
    if math.isinf(start):  # far leverage points flatten a slope, which is no sign of robustness
        return "bounded, yet breaks" if math.isfinite(row["breakdown"]) else "bounded"
    return "" if math.isnan(start) else f"unbounded from ε={start:g}"


def none_works(rows: Sequence[Row]) -> bool:
    """Whether every method of a case is broken without outliers, so that their order says little."""
    return all(row.get("breakdown") == 0 for row in rows) and any(row["n_done"] for row in rows)


def is_unsteady(row: Row) -> bool:
    """Whether the held-out score is so far above the named setting's own that a reader would wonder."""
    return bool(row["mean"] > 1.2 * row["in_sample"])


def notes(row: Row) -> list[str]:
    ranked = not math.isnan(row["place"])
    found = {
        "within noise of the first": row["tied"] and row["place"] > 1,
        f"{row['edge']} at the edge of its grid": row["edge"],
        f"best setting varies between repeats (this one gives {number(row['in_sample'])})": is_unsteady(row),
        "broken down": row.get("broken") == 1,
        f"failed in {row['n_failed']} of {row['n_failed'] + row['n_done']} repeats": row["n_failed"],
        f"{row.get('n_unconverged', 0):.0f} fits not converged": row.get("n_unconverged", 0) > 0,
        "scored on the repeat that chose it": ranked and math.isnan(row["mean"]),
        "provisional": ranked and row["provisional"],
    }
    return [note for note, holds in found.items() if holds]


def ranking_row(row: Row) -> dict[str, str]:
    return {
        "place": label(row["place"]),
        "algorithm": row["algorithm"],
        "best setting": row["setting"],
        "mean bias": score(row),
        "95% interval": interval(row),
        "breakdown ε": breakdown_with_interval(row) if "breakdown" in row else "",
        "far outliers": far_outliers(row),
        "notes": "; ".join(notes(row)),
    }


def grouped(rows: list[Row], columns: list[str]) -> dict[tuple[str, ...], list[Row]]:
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(label(row[column]) for column in columns), []).append(row)
    return groups


def case_title(row: Row, axes: Iterable[str]) -> str:
    """``iris, contamination=point, distance=10``."""
    case = {axis: label(row[axis]) for axis in axes if label(row[axis])}
    return ", ".join(filter(None, [case.pop("dataset"), describe(case)]))


def text_table(rows: list[dict[str, str]]) -> pd.DataFrame:
    """The rows without the columns that are blank throughout."""
    fullest: dict[str, str] = max(rows, key=len, default={})
    table = pd.DataFrame(rows, columns=list(fullest)).fillna("")
    return table.loc[:, (table != "").any()]
