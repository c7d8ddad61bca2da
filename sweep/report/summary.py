"""What a run ends with: the answer in a few sentences, and one short table."""

from dataclasses import dataclass, field

import pandas as pd

from sweep.analysis.cubes import Cubes, are_functions, by_algorithm
from sweep.report import wording
from sweep.report.answers import answers
from sweep.report.functions import function_table
from sweep.report.glossary import FAR_BIAS
from sweep.report.overall import FEW_SCENARIOS, leading_answers, mild_outliers, rank_rows, weakness
from sweep.report.rankings import Rankings
from sweep.report.wording import Row
from sweep.rows.recommendation import ClusterCount

MOST_ROWS = 40


@dataclass(frozen=True)
class Summary:
    sentences: list[str]
    table: pd.DataFrame
    notes: list[str]
    counts: dict[str, ClusterCount] = field(default_factory=dict)  # the verdict on each table without labels


def summary(cubes: Cubes, by: str | None = None, store: Cubes | None = None) -> Summary:
    """Each method at its best setting, the best first. See ``Rankings`` for ``by`` and ``store``."""
    if are_functions(by_algorithm(cubes)):
        table = function_table(cubes, by, MOST_ROWS)
        return Summary([], table.cells, table.notes)
    rankings = Rankings(cubes, by, store)
    each = [answer for answer in answers(rankings) if answer.is_main]
    leading = leading_answers(rankings, each)
    sentences = ["\n".join([f"{answer.title}: {answer.headline}", *answer.claims]) for answer in leading]
    rows = [row for answer in each for row in answer.rows]
    is_long = len(rows) > MOST_ROWS and len(each) > FEW_SCENARIOS
    more = "sweep report and sweep export --ranking rank the methods in every case."
    if is_long and len(rankings.methods) > 1:
        return Summary(
            sentences,
            wording.text_cells(rank_rows(rankings)),
            [mild_outliers(rankings), more],
            rankings.counts,
        )
    if is_long:
        rows = sorted(rows, key=weakness)[:MOST_ROWS]
    varied = [axis for axis in rankings.scenario_axes if len({wording.label(row[axis]) for row in rows}) > 1]
    table = wording.text_cells([summary_row(rankings, row, varied) for row in rows])
    notes = {
        "* at the edge of its grid.": any(row["edge"] for row in rows),
        "The mean is over all the contaminations, and the score at one ε is under the worst of them.": (
            rankings.has_contaminations and not rankings.is_searched
        ),
        "Mean breakdown is over the repeats, and ranks the methods. Breakdown ε is the median repeat's.": (
            "breakdown" in rankings.scores.values()
        ),
        FAR_BIAS: rankings.bias_stops_early(),
        "The mean is held out, so it is worse where the best setting varies between repeats.": any(
            map(wording.is_unsteady, rows)
        ),
        "Stability is how well the clusters match those found with no outliers added: 1 is unchanged.": (
            "stability" in table
        ),
        "Bias and breakdown are those of the centres, which can move far while few rows change cluster.": (
            "stability" in table
        ),
        "Without labels, bias measures stability alone: check the clusters in the sample figure.": any(
            (truth, rankings.scores[dataset]) == ("clean fit", "bias")
            for dataset, truth in rankings.truths.items()
        ),
        mild_outliers(rankings): len(leading) < len(each)
        or not any(wording.TRY_WORST in text for text in sentences),
        f"These {len(rows)} of {len(each):,} scenarios break down first. {more}": is_long,
    }
    return Summary(sentences, table, wording.those_that_hold(notes) if rows else [], rankings.counts)


def summary_row(rankings: Rankings, row: Row, varied: list[str]) -> dict[str, str]:
    cells = {axis: wording.label(row[axis]) for axis in varied}
    cells |= {
        "algorithm": row["algorithm"],
        "best setting": f"{row['setting']} *" if row["edge"] else row["setting"],
    }
    name = row["score"]
    if len(set(rankings.scores.values())) > 1:
        cells["score"], name = name, "score"
    cells[f"mean {name}"] = wording.score(row)
    if len(rankings.epsilon) > 1 and row["score"] != "cohesion":  # there, stability shows the change
        first, last = rankings.ends
        is_unbounded = row["score"] == "bias" and row["unbounded_last"] > 0
        cells[f"{name} ε={first:g}"] = wording.number(row["score_first"], row["score"])
        cells[f"{name} ε={last:g}"] = (
            "unbounded" if is_unbounded else wording.number(row["score_last"], row["score"])
        )
    cells |= wording.bias_beside(row)
    if rankings.epsilon != [0]:
        cells |= {"breakdown ε": wording.breakdown_point(row), "caused by": wording.cause(row)}
    return cells | {"far outliers": wording.far_outliers(row), "failed": wording.failures(row)}
