"""For each case, which method to trust: a few sentences, the ranking, and the best method at each ε."""

import math
from dataclasses import dataclass

import pandas as pd

from sweep.analysis.cubes import describe
from sweep.report import wording
from sweep.report.standings import Cases, Methods, standings
from sweep.report.wording import Row

TRUTHS = {
    "generator": "Bias is measured from the parameters that generated the data.",
    "class means": "Bias is measured from the means of the labelled classes.",
    "clean fit": "These data have no labels, so bias is measured from each method's own fit to the clean "
    "data. That rewards stability alone: check in the figures that the winner's clusters make sense.",
}


@dataclass(frozen=True)
class Answer:
    title: str
    headline: str
    details: list[str]
    ranking: pd.DataFrame
    by_epsilon: pd.DataFrame


def answers(methods: Methods, cases: Cases) -> list[Answer]:
    overall, each = standings(methods, cases), standings(methods, cases, per_epsilon=True)
    by_epsilon = grouped(each.to_dict("records"), list(cases))
    truths = {
        dataset: TRUTHS.get(truth, "")
        for cube in methods.values()
        if "truth" in cube.coords
        for dataset, truth in cube["truth"].broadcast_like(cube["dataset"]).to_series().items()
    }
    found = []
    for key, rows in grouped(overall.to_dict("records"), list(cases)).items():
        steps = list(grouped(by_epsilon[key], ["epsilon"]).values())
        case = {axis: value for axis, value in zip(cases, key, strict=True) if value}
        headline, *details = verdict(rows, steps, overall.attrs["epsilon"])
        found.append(
            Answer(
                title=", ".join(filter(None, [case.pop("dataset"), describe(case)])),
                headline=headline,
                details=[*details, truths.get(rows[0]["dataset"], "")],
                ranking=wording.text_table([wording.ranking_row(row) for row in rows]),
                by_epsilon=wording.text_table([best_at(step) for step in steps if tells(step)]),
            )
        )
    return found


def grouped(rows: list[Row], columns: list[str]) -> dict[tuple[str, ...], list[Row]]:
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(wording.label(row[column]) for column in columns), []).append(row)
    return groups


def verdict(rows: list[Row], steps: list[list[Row]], ends: list[float]) -> list[str]:
    """The headline, then what qualifies it. While some ε is pending, it is about the largest that is not."""
    span = " to ".join(dict.fromkeys(map(percent, (ends[0], rows[0]["up_to"]))))
    beyond = f"No method holds beyond {percent(rows[0]['up_to'])}." * (rows[0]["up_to"] < ends[1])
    if rows[0]["place"] != 1:
        known = [step for step in steps if step[0]["place"] == 1]
        if not known:
            return ["No results yet."]
        rows, span = known[-1], percent(known[-1][0]["epsilon"])
    first = rows[0]
    if wording.score(first) == "failed":
        return ["No method finished every fit.", "The failures are listed below."]
    method = first["algorithm"] + f" with {first['setting']}" * bool(first["setting"])
    so_far = " so far" * any(row["provisional"] for row in rows)
    headline = f"{method} has the least bias{so_far} with {span} outliers: {wording.score(first)}."
    edge = f"Its best {first['edge']} is at the edge of the grid, so a better one may lie beyond."
    return [headline, *filter(None, [rivals(rows), durability(first), beyond, edge if first["edge"] else ""])]


def rivals(rows: list[Row]) -> str:
    ranked = [row for row in rows[1:] if math.isfinite(row["behind"]) and not math.isnan(row["behind_se"])]
    if math.isnan(rows[0]["se"]):
        return "There are too few repeats to tell a difference from noise."
    if near := [row["algorithm"] for row in ranked if row["tied"]]:
        return f"Within noise of it: {', '.join(near)}."
    return f"Its lead over {ranked[0]['algorithm']}, the next best, is more than noise." if ranked else ""


def durability(row: Row) -> str:
    point = row.get("breakdown", math.nan)
    if math.isnan(point):
        return ""
    if math.isinf(point):
        return f"It does not break down up to {percent(row['holds_to'])}, the most that was tried."
    if point == 0:
        return "Even without outliers its bias passes the limit for breakdown."
    return f"It breaks down at {percent(point)} outliers."


def tells(rows: list[Row]) -> bool:
    """Not so at ε = 0 if each method is its own truth: all of them have no bias."""
    return any(row["epsilon"] or row["in_sample"] for row in rows)


def best_at(rows: list[Row]) -> dict[str, str]:
    first = rows[0]
    if first["place"] != 1:
        return {"outliers": percent(first["epsilon"]), "mean bias": "pending"}
    return {
        "outliers": percent(first["epsilon"]),
        "best method": first["algorithm"],
        "best setting": first["setting"],
        "mean bias": wording.score(first),
        "95% interval": wording.interval(first),
        "within noise of it": ", ".join(row["algorithm"] for row in rows[1:] if row["tied"]),
        "notes": wording.notes({**first, "provisional": any(row["provisional"] for row in rows)}),
    }


def percent(epsilon: float) -> str:
    return f"{100 * epsilon:g}%"
