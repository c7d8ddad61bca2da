"""The answer across many cases: mean ranks, and where each method is weakest."""

import math

import xarray as xr

from sweep.analysis.friedman import stated_p
from sweep.report import wording
from sweep.report.answers import SCORE_NOUNS, Answer, durability, kinds_of_outliers, models
from sweep.report.rankings import Rankings
from sweep.report.wording import TRY_WORST, Row, listed

FEW_SCENARIOS = 3  # each gets its own answer at the top; more are summed up by their mean ranks


def leading_answers(rankings: Rankings, each: list[Answer]) -> list[Answer]:
    """What to say first: ``each`` scenario's answer if they are few, and otherwise the overall one.

    A lone method has no rank, so the scenarios in which it breaks down first speak for it.
    """
    main = [answer for answer in each if answer.is_main]
    if len(main) <= FEW_SCENARIOS or rankings.counts:
        return main
    if len(rankings.methods) > 1:
        return [overall_answer(rankings)]
    return sorted(main, key=lambda answer: weakness(answer.rows[0]))[:FEW_SCENARIOS]


def weakness(row: Row) -> tuple[bool, float]:
    """A sort key that puts the least breakdown point first, and a pending one last."""
    return math.isnan(row["least_breakdown"]), row["least_breakdown"]


def overall_answer(rankings: Rankings) -> Answer:
    """The answer across all cases, by mean ranks."""
    ranks = rankings.mean_ranks
    n_cases, names = int(ranks["n_cases"]), ranks["algorithm"].values.tolist()
    if not n_cases:
        return Answer("All cases", "No case has a result for every method yet.", [], [], [])
    scores = " or ".join(SCORE_NOUNS.get(name, name) for name in dict.fromkeys(rankings.scores.values()))
    best, outliers = ranks.isel(algorithm=0), kinds_of_outliers(models(rankings.methods))
    headline = (
        f"{names[0]} has the best mean rank by {scores} in {n_cases:,} cases with {outliers}: "
        f"{float(best['mean_rank']):.2f} of {len(names)} methods, and first in {int(best['n_first']):,}."
    )
    weakest = weakest_rows(rankings)[names[0]]
    where = wording.case_title(weakest, rankings.scenario_axes)
    subject = "It" if math.isinf(weakest["least_breakdown"]) else f"At its weakest, on {where}, it"
    claims = [rank_test(ranks), durability(rankings, weakest, subject)]
    if weakest["n_missed"] and weakest["least_breakdown"] != 0:
        share = f"{weakest['n_missed']} of {weakest['n_scenarios']}"
        missed = f"It is broken even without outliers in {share} scenarios."
        elsewhere = (
            "Elsewhere it" if subject == "It" else f"Of the others, it is weakest on {where}, where it"
        )
        claims[1:] = [missed, durability(rankings, weakest, elsewhere)]
    return Answer("All cases", headline, list(filter(None, claims)), [], [])


def rank_test(ranks: xr.Dataset) -> str:
    p_value = float(ranks["p_value"])
    if math.isnan(p_value):
        return ""
    stated = stated_p(p_value)
    if p_value > 1 - ranks.attrs["level"]:
        return f"The ranks differ no more than chance would make them (Friedman's test, {stated})."
    near = ranks["algorithm"].values[1:][ranks["tied"].values[1:]].tolist()
    gap = f"the critical difference of {float(ranks['critical_difference']):.2f}"
    if not near:
        return f"The ranks differ (Friedman's test, {stated}), and its lead passes {gap}."
    others = listed(near) if len(near) <= 5 else f"{len(near)} other methods"
    return f"The ranks differ (Friedman's test, {stated}), but {gap} does not separate it from {others}."


def weakest_rows(rankings: Rankings) -> dict[str, Row]:
    """For each method, the scenario in which outliers break it first.

    ``n_missed`` counts the scenarios in which it is broken without any, and which count only if all do.
    """
    rows = rankings.overall.assign(is_missed=rankings.overall["least_breakdown"] == 0)
    is_pending = rows["least_breakdown"].isna()
    order = ["is_pending", "is_missed", "least_breakdown", "least_holds_to"]
    groups = rows.assign(is_pending=is_pending).sort_values(order, kind="stable").groupby("algorithm")
    weakest = groups.head(1).set_index("algorithm", drop=False)
    totals = {"n_missed": groups["is_missed"].sum(), "n_scenarios": groups.size()}
    return dict(weakest.assign(worst_tried=groups["worst_tried"].all(), **totals).to_dict("index"))


def mild_outliers(rankings: Rankings) -> str:
    """The note under any table of breakdown points."""
    outliers = kinds_of_outliers(models(rankings.store))
    least = f"The breakdown point is the least under the store's {outliers}"
    if rankings.overall["worst_tried"].any():
        return f"{least}."
    return f"{least}, but those may be mild: {TRY_WORST} the most harmful."


def rank_rows(rankings: Rankings) -> list[dict[str, str]]:
    ranks, weakest = rankings.mean_ranks, weakest_rows(rankings)
    has_missed = any(row["n_missed"] for row in weakest.values())
    least = "least breakdown ε elsewhere" if has_missed else "least breakdown ε"
    rows = []
    for name, own in ranks[["mean_rank", "n_first"]].to_dataframe().to_dict("index").items():
        row = weakest[name]
        breaks = 0 < row["least_breakdown"] < math.inf
        rows.append(
            {
                "algorithm": name,
                "mean rank": "" if math.isnan(own["mean_rank"]) else f"{own['mean_rank']:.2f}",
                "first in": f"{own['n_first']} of {int(ranks['n_cases'])}",
                "broken when clean": f"{row['n_missed']} of {row['n_scenarios']}" if has_missed else "",
                least: "" if row["is_missed"] else wording.breakdown_point(row),
                "on": wording.case_title(row, rankings.scenario_axes) if breaks else "",
                "caused by": wording.cause(row) if breaks else "",
            }
        )
    return rows
