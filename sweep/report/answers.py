"""Which method to trust, in a few sentences that are true without their footnotes."""

import math
from dataclasses import dataclass

import xarray as xr

from sweep.analysis.scores import is_maximised
from sweep.experiment.criterion import LEAST_ARI
from sweep.report import wording
from sweep.report.limits import models_of
from sweep.report.rankings import Rankings
from sweep.report.wording import TRY_WORST, Row, grouped, listed, percent
from sweep.rows.recommendation import ClusterCount

STABLE = 0.9
COARSE_STEP = 0.015  # in ε: below this, a breakdown point on a grid is close enough to the true one
SCORE_NOUNS = {"ari": "agreement with the classes (ARI)", "breakdown": "mean breakdown point"}


@dataclass(frozen=True)
class Answer:
    """``claims`` must be read with the ``headline``, while ``details`` can wait."""

    title: str
    headline: str
    claims: list[str]
    details: list[str]
    rows: list[Row]
    is_main: bool = True  # false at a number of clusters that is not the recommended one


def answers(rankings: Rankings) -> list[Answer]:
    """One for each scenario."""
    axes = rankings.scenario_axes
    others = {} if rankings.second_opinion is None else grouped(rankings.second_opinion, axes)
    found = [
        Answer(dataset, count.sentence, [], [], [])
        for dataset, count in rankings.counts.items()
        if not count.clustered
    ]
    for key, rows in grouped(rankings.overall, axes).items():
        count = rankings.counts.get(rows[0].get("dataset", ""), ClusterCount())
        if not count.clustered:
            continue
        headline, claims, details = verdict(rankings, key, rows, others.get(key, []))
        is_main = count.n_clusters is None or count.n_clusters == rows[0].get("n_clusters")
        if is_main and count.sentence:
            headline = f"{count.sentence} {headline}"
        title = wording.case_title(rows[0], axes)
        found.append(
            Answer(title, headline, [*filter(None, claims)], [*filter(None, details)], rows, is_main)
        )
    return found


def verdict(
    rankings: Rankings, key: tuple[str, ...], rows: list[Row], others: list[Row]
) -> tuple[str, list[str], list[str]]:
    first = rows[0]
    if first["place"] != 1:
        return unfinished(rankings, key, rows), [], []
    if wording.score(first) == "failed":
        return "No method finished every fit.", ["sweep status lists the failures."], []
    headline = leader(rankings, rows, first.get("from_epsilon", math.nan), first.get("up_to", math.nan))
    details = [rivals(rows), *left_out(rankings, first)]
    if first["edge"]:
        details.append(
            f"Its best {first['edge']} is at the edge of the grid, so a better one may lie beyond."
        )
    if none_works(rows):
        advice = "Try methods of other kinds, and check the columns, their scale and the number of clusters."
        return "No method comes near the truth, even without outliers.", [advice, headline], details
    is_unlabelled = first["score"] == "cohesion"
    subject = "Judged by its centres, it" if is_unlabelled else "It"
    claims = [durability(rankings, first, subject), sturdier(rows), disagreement(rows, others)]
    if is_unlabelled and math.isfinite(first.get("stability", math.nan)) and is_only_test(rankings, first):
        claims = [stability(rankings, first)]  # whoever labels rows cares for the clusters, not their centres
    if first["score"] in ("ari", "cohesion") and "worst" in models(rankings.methods):
        claims.append("The worst outliers are chosen to break a fit, so others may lower this score further.")
    if first.get("up_to") == 0 and 0 < first["least_breakdown"] < math.inf:
        least = max(row["least_breakdown"] for row in rows if not math.isnan(row["least_breakdown"]))
        broken = f"No method withstands even {percent(least)} outliers ({first['least_cause']})."
        return broken, [f"The ranking is therefore that on clean data, where {named(first)} comes first."], []
    if any(row["tied"] for row in rows[1:]):  # then the headline is no claim to a lead
        claims.append(details.pop(0))
    return headline, claims, details


def unfinished(rankings: Rankings, key: tuple[str, ...], rows: list[Row]) -> str:
    """While no setting has met every ε, the answer is about the largest at which some setting has results."""
    if any(row["n_undefined"] for row in rows):
        return f"No method has a value of {rows[0]['score']} here."
    steps = {} if rankings.is_searched else grouped(rankings.by_epsilon, [*rankings.scenario_axes, "epsilon"])
    known = [step for step_key, step in steps.items() if step_key[:-1] == key and step[0]["place"] == 1]
    if not known:
        return "No results yet."
    return leader(rankings, known[-1], known[-1][0]["epsilon"], known[-1][0]["epsilon"])


def named(row: Row) -> str:
    return f"{row['algorithm']} with {row['setting']}" if row["setting"] else str(row["algorithm"])


def best_of(rankings: Rankings, score: str) -> str:
    """``the least bias``, or ``the highest cohesion``."""
    extreme = "highest" if is_maximised(rankings.methods, score) else "least"
    return f"the {extreme} {SCORE_NOUNS.get(score, score)}"


def models(cubes: dict[str, xr.Dataset]) -> list[str]:
    return list(dict.fromkeys(model for cube in cubes.values() for model in models_of(cube)))


def kinds_of_outliers(names: list[str]) -> str:
    """``uniform outliers``, or ``outliers of 7 kinds``."""
    if len(names) > 3:
        return f"outliers of {len(names)} kinds"
    return f"{listed(['worst-case' if name == 'worst' else name for name in names])} outliers"


def leader(rankings: Rankings, rows: list[Row], least: float, most: float) -> str:
    first, outliers = rows[0], kinds_of_outliers(models(rankings.methods))
    claim = f"{named(first)} has {best_of(rankings, first['score'])}"
    if first["score"] == "cohesion" and any(row["behind"] < 0 for row in rows):
        claim = f"{named(first)} describes the rows best, and has nearly the highest cohesion"
    if any(row["provisional"] for row in rows) or any(row["n_pending"] for row in rows):
        claim += " so far"
    if first["score"] == "breakdown":
        caveat = "" if first["worst_tried"] else ", which may be mild"
        return f"{claim} under {outliers}{caveat}: {wording.score(first)}."
    if math.isnan(most):
        return f"{claim}: {wording.score(first)}."
    if most == 0:
        return f"{claim} with no outliers added: {wording.score(first)}."
    span = " to ".join(dict.fromkeys(map(percent, (least, most))))
    is_mean = least < most and wording.score(first) != "unbounded"
    return f"{claim} with {span} {outliers}: {wording.score(first)}{' on average' if is_mean else ''}."


def durability(rankings: Rankings, row: Row, subject: str = "It") -> str:
    """The least breakdown point in the store. Unless the worst was tried, the same sentence says so."""
    point = row["least_breakdown"]
    if math.isnan(point) or (math.isinf(point) and not row["least_holds_to"] > 0):
        return ""
    if point == 0:
        return f"{subject} counts as broken even without outliers."
    if math.isinf(point):
        holds = f"{subject} holds up to {percent(row['least_holds_to'])}"
        if row["worst_tried"]:
            return f"{holds} outliers, the most that was tried, even under the worst that a search found."
        tried = kinds_of_outliers(models({"": rankings.store[row["algorithm"]]}))
        return f"{holds} {tried}, but those may be mild: {TRY_WORST} the most harmful."
    model, comma, parameters = row["least_cause"].partition(",")
    cause = f"the worst that a search found{comma}{parameters}" if model == "worst" else row["least_cause"]
    breaks = f"{subject} breaks down at {percent(point)} outliers ({cause})"
    if not row["worst_tried"] and point >= 0.01:
        breaks += f", but those may be mild: {TRY_WORST} outliers that break it sooner"
    held = row["least_holds_to"]
    if not rankings.is_searched and point - held > COARSE_STEP:
        return f"{breaks}. Fewer may break it too: no share between {percent(held)} and that was tried."
    return f"{breaks}."


def is_only_test(rankings: Rankings, row: Row) -> bool:
    """Whether the store holds outliers, but no worst ones and none beyond those that were ranked."""
    label = row["algorithm"]
    is_whole = rankings.store[label]["status"].size == rankings.methods[label]["status"].size
    return is_whole and rankings.epsilon[-1] > 0 and not row["worst_tried"]


def stability(rankings: Rankings, row: Row) -> str:
    outliers = f"{percent(rankings.epsilon[-1])} {kinds_of_outliers(models(rankings.methods))}"
    if row["stability"] < STABLE:
        return f"Its clusters change (stability {row['stability']:.2f}) with only {outliers} added."
    return (
        f"Its clusters hardly change (stability {row['stability']:.2f}) with {outliers} added, "
        f"but those may be mild: {TRY_WORST} the most harmful."
    )


def sturdier(rows: list[Row]) -> str:
    """The best score and the highest breakdown point need not go together."""
    later = [row for row in rows[1:] if row["least_breakdown"] > rows[0]["least_breakdown"] > 0]
    if not later:
        return ""
    best = max(later, key=lambda row: row["least_breakdown"])
    return f"{best['algorithm']} lasts longer against these: breakdown ε {wording.breakdown_point(best)}."


def disagreement(rows: list[Row], others: list[Row]) -> str:
    """``others`` ranks by the other of bias and ARI. A lead within noise names no other winner."""
    if not others or others[0]["place"] != 1 or others[0]["score"] == rows[0]["score"]:
        return ""
    winner, rival = rows[0], others[0]
    same_method = next(row for row in others if row["algorithm"] == winner["algorithm"])
    differs = not same_method["tied"] if len(rows) > 1 else rival["setting"] != winner["setting"]
    if not differs or named(rival) == named(winner) or wording.score(rival) == "failed":
        return ""
    measure = "bias, the distance from the true centres," if rival["score"] == "bias" else "agreement (ARI)"
    return (
        f"Bias and agreement name different winners: by {measure} {named(rival)} comes first "
        f"({wording.score(rival)}; see --by {rival['score']})."
    )


def rivals(rows: list[Row]) -> str:
    ranked = [row for row in rows[1:] if math.isfinite(row["behind"]) and not math.isnan(row["behind_se"])]
    if math.isnan(rows[0]["se"]):
        return "There are too few repeats to tell a difference from noise."
    if near := [row["algorithm"] for row in ranked if row["tied"]]:
        return f"Within noise of it: {', '.join(near)}."
    return f"Its lead over {ranked[0]['algorithm']}, the next best, is more than noise." if ranked else ""


def left_out(rankings: Rankings, first: Row) -> list[str]:
    """Which values of ε the mean lacks, and why."""
    skipped = rankings.left_out(first)
    rest = [epsilon for epsilon in rankings.epsilon if epsilon not in skipped]
    if not rest:
        return []
    shares = ", ".join(map(percent, skipped))
    reasons = []
    if first["up_to"] < rest[-1] and first["score"] == "bias" and not first["provisional"]:
        reasons.append(f"No method holds beyond {percent(first['up_to'])}, so the mean stops there.")
    if skipped:
        reasons.append(f"The mean leaves out {shares}, at which not every method was run.")
    if rest[0] == 0 < first["from_epsilon"]:
        reasons.append(f"The mean leaves out 0%, at which {first['score']} is undefined.")
    return reasons


def none_works(rows: list[Row]) -> bool:
    """Whether every method is broken without outliers, so that their order says little."""
    agrees = rows[0]["score"] == "ari" and rows[0].get("score_first", 0) >= LEAST_ARI
    return all(row["least_breakdown"] == 0 for row in rows) and not agrees
