"""For each case, which method to trust: a few sentences, the ranking, and the best method at each ε."""

import math
from dataclasses import dataclass

import pandas as pd

from sweep.analysis.cubes import Methods
from sweep.report import wording
from sweep.report.standings import Cases, standings, truths
from sweep.report.wording import Row, grouped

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
    rankings_at: dict[str, pd.DataFrame]  # by the share of outliers


def answers(methods: Methods, cases: Cases) -> list[Answer]:
    overall, each = standings(methods, cases), standings(methods, cases, per_epsilon=True)
    by_epsilon = grouped(each.to_dict("records"), list(cases))
    bases = {dataset: TRUTHS.get(truth) for dataset, truth in truths(methods).items()}
    found = []
    for key, rows in grouped(overall.to_dict("records"), list(cases)).items():
        steps = list(grouped(by_epsilon[key], ["epsilon"]).values())
        headline, *details = verdict(rows, steps, overall.attrs["epsilon"])
        steps = list(filter(tells, steps))
        found.append(
            Answer(
                title=wording.case_title(rows[0], cases),
                headline=headline,
                details=list(filter(None, [*details, bases.get(rows[0]["dataset"])])),
                ranking=ranking_of(rows),
                by_epsilon=wording.text_table(list(map(best_at, steps))),
                rankings_at={percent(s[0]["epsilon"]): ranking_of(s) for s in steps if s[0]["place"] == 1},
            )
        )
    return found


def ranking_of(rows: list[Row]) -> pd.DataFrame:
    return wording.text_table(list(map(wording.ranking_row, rows)))


def verdict(rows: list[Row], steps: list[list[Row]], averaged: list[float]) -> list[str]:
    """The headline, then what qualifies it. While some ε is pending, it is about the largest that is not."""
    up_to, grid = rows[0]["up_to"], [step[0]["epsilon"] for step in steps]
    span = " to ".join(dict.fromkeys(map(percent, (averaged[0], up_to))))
    limits = [f"No method holds beyond {percent(up_to)}."] * (up_to < averaged[-1])
    if skipped := ", ".join(percent(epsilon) for epsilon in grid if epsilon not in averaged):
        limits.append(f"The mean leaves out {skipped}, at which not every method was run.")
    if rows[0]["place"] != 1:
        known = [step for step in steps if step[0]["place"] == 1]
        if not known:
            return ["No results yet."]
        rows, span, limits = known[-1], percent(known[-1][0]["epsilon"]), []
    first = rows[0]
    if wording.score(first) == "failed":
        return ["No method finished every fit.", "The failures are listed below."]
    method = first["algorithm"] + f" with {first['setting']}" * bool(first["setting"])
    so_far = " so far" * any(row["provisional"] for row in rows)
    headline = f"{method} has the least bias{so_far} with {span} outliers: {wording.score(first)}."
    edge = f"Its best {first['edge']} is at the edge of the grid, so a better one may lie beyond."
    caveats = [edge * bool(first["edge"]), rivals(rows)]
    if wording.none_works(rows):
        advice = "Check the columns, their scale and the number of clusters before you trust this ranking."
        return ["No method comes near the truth, even without outliers.", advice, headline, *caveats]
    if up_to == 0 < averaged[-1] and limits:
        broken = f"No method withstands even {percent(averaged[1])} outliers."
        return [broken, "The ranking is therefore that on clean data."]
    return [headline, durability(first), *caveats, *limits]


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
        "notes": "; ".join(wording.notes({**first, "provisional": any(row["provisional"] for row in rows)})),
    }


def percent(epsilon: float) -> str:
    return f"{100 * epsilon:g}%"
