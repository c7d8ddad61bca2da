"""One HTML page that needs nothing but itself: the answer and a picture of it first, the long tables last."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sweep import plot
from sweep.analysis.cubes import Cubes, Methods, are_functions
from sweep.errors import SweepError
from sweep.plot.sheet import embedded
from sweep.report import wording
from sweep.report.answers import Answer, answers
from sweep.report.files import replacing
from sweep.report.found import found_sections
from sweep.report.functions import function_table
from sweep.report.glossary import method_line, number_lines
from sweep.report.health import health_of
from sweep.report.overall import FEW_SCENARIOS, leading_answers, mild_outliers, overall_answer, rank_rows
from sweep.report.preloading import preloaded
from sweep.report.rankings import Rankings, at_recommended_count
from sweep.report.templates import TEMPLATES
from sweep.report.wording import Row, grouped, percent

MOST_ROWS = 2000  # of a plain function's table, and of all the rankings at single values of ε


@dataclass(frozen=True)
class Picture:
    kind: str
    caption: str
    image: str


@dataclass(frozen=True)
class Details:
    """One scenario's long tables, by their headings."""

    answer: Answer
    ranking: pd.DataFrame
    best_by_epsilon: pd.DataFrame
    more: dict[str, pd.DataFrame]


def write_report(cubes: Cubes, path: str | Path, *, by: str | None = None) -> None:
    """Write the report of a store, finished or not, as ``sweep report`` does.

    Parameters
    ----------
    cubes
        The tree from ``sweep.load`` or ``sweep.run``, one cube, a slice of one, or a dict of them.
    path
        An .html file. The page needs no network.
    by
        The score that ranks the methods. By default, that of ``tune``.

    Examples
    --------
    >>> sweep.write_report(sweep.load("runs/quickstart.zarr"), "report.html")  # doctest: +SKIP
    """
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise SweepError(f"The report is a web page: use a name that ends in .html, not {path.name}.")
    methods = preloaded(cubes)
    root = getattr(cubes, "attrs", {})
    provenance = {name: json.loads(root.get(name, "{}")) for name in ("config", "versions", "fingerprints")}
    health = {label: health_of(cube) for label, cube in methods.items()}
    with replacing(path) as draft:
        if are_functions(methods):
            template = "functions.html"
            content = {"results": function_table(methods, by, MOST_ROWS), "pictures": pictures(methods, by)}
        else:
            template = "rankings.html"
            content = ranking_content(methods, by, str(getattr(cubes, "encoding", {}).get("source", "STORE")))
        page = TEMPLATES.get_template(template).render(
            **content,
            methods={
                label: method_line(label, cube, provenance["config"]) for label, cube in methods.items()
            },
            health=health,
            total=sum((cube.fits for cube in health.values()), Counter[str]()),
            provenance=provenance,
            as_json=lambda value: json.dumps(value, indent=2, ensure_ascii=False),
        )
        draft.write_text(page, encoding="utf-8")


def ranking_content(methods: Methods, by: str | None, store: str) -> dict[str, Any]:
    rankings = Rankings(methods, by)
    each = answers(rankings)
    leading = leading_answers(rankings, each)
    has_cases = rankings.has_contaminations or len(each) >= FEW_SCENARIOS
    can_rank = has_cases and len(rankings.methods) > 1 and not rankings.counts
    has_ranks = can_rank and int(rankings.mean_ranks["n_cases"]) >= FEW_SCENARIOS
    leads_with_ranks = has_ranks and leading[0] not in each
    has_winner = any(answer.rows for answer in each)
    shown = pictures(at_recommended_count(methods, rankings.counts), by) if has_winner else []
    return {
        "leading": [(answer, ranking_of(answer.rows)) for answer in leading],
        "pictures": sorted(shown, key=lambda picture: not (leads_with_ranks and picture.kind == "ranks")),
        "found": found_sections(methods, rankings.counts, store),
        "overall": overall_answer(rankings) if has_ranks and not leads_with_ranks else None,
        "ranks": wording.text_cells(rank_rows(rankings)) if has_ranks else None,
        "mild": mild_outliers(rankings),
        "numbers": number_lines(rankings, has_ranks),
        "details": details_of(rankings, [answer for answer in each if answer.rows]),
    }


def pictures(methods: Methods, by: str | None) -> list[Picture]:
    return [Picture(kind, caption, embedded(figure)) for kind, caption, figure in plot.overview(methods, by)]


def details_of(rankings: Rankings, each: list[Answer]) -> list[Details]:
    axes = rankings.scenario_axes
    by_case = grouped(rankings.by_case, axes) if rankings.has_contaminations else {}
    by_epsilon = grouped(rankings.by_epsilon, axes) if len(rankings.epsilon) > 1 else {}
    has_room = sum(map(len, by_epsilon.values())) <= MOST_ROWS
    found = []
    for answer in each:
        key = tuple(wording.label(answer.rows[0][axis]) for axis in axes)
        more = {
            f"Tuned for {wording.case_title(rows[0], rankings.pooled)} alone": ranking_of(rows, own_case=True)
            for rows in grouped(by_case.get(key, []), rankings.pooled).values()
        }
        steps = [rows for rows in grouped(by_epsilon.get(key, []), ["epsilon"]).values() if tells(rows)]
        for rows in steps:
            if has_room and len(rows) > 1 and rows[0]["place"] == 1:
                more[f"Every method and its best setting at {percent(rows[0]['epsilon'])}"] = ranking_of(rows)
        found.append(
            Details(answer, ranking_of(answer.rows), wording.text_cells(list(map(best_at, steps))), more)
        )
    return found


def ranking_of(rows: list[Row], own_case: bool = False) -> pd.DataFrame:
    return wording.text_cells([wording.ranking_row(row, own_case=own_case) for row in rows])


def tells(rows: list[Row]) -> bool:
    """Not so at ε = 0 if the score is undefined there, or is the bias of methods that are their own truth."""
    return any(row["epsilon"] or (row["in_sample"] and not row["n_undefined"]) for row in rows)


def best_at(rows: list[Row]) -> dict[str, str]:
    first = rows[0]
    if first["place"] != 1:
        return {"outliers": percent(first["epsilon"]), f"mean {first['score']}": wording.score(first)}
    return {
        "outliers": percent(first["epsilon"]),
        "best method": first["algorithm"],
        "best setting": first["setting"],
        f"mean {first['score']}": wording.score(first),
        "95% interval": wording.interval(first),
        "within noise of it": ", ".join(row["algorithm"] for row in rows[1:] if row["tied"]),
        "notes": "; ".join(wording.notes({**first, "provisional": any(row["provisional"] for row in rows)})),
    }
