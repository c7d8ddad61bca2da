"""Files of results: every fit, the ranking, or a paper's table, in the format that the name ends with."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from sweep.analysis.cubes import Cubes, are_functions, by_algorithm
from sweep.errors import SweepError
from sweep.report import latex, wording
from sweep.report.files import replacing
from sweep.report.functions import function_means, function_table
from sweep.report.overall import mild_outliers
from sweep.report.rankings import Rankings
from sweep.report.scenarios import layouts, scenario_table
from sweep.report.wording import Row, TextTable

# An underscore inside a word is plain text in Markdown.
MARKDOWN = re.compile(r"[\\`*\[\]<>|$&~#]|(?<![^\W_])_|_(?![^\W_])")


def export(
    cubes: Cubes,
    path: str | Path,
    *,
    ranking: bool = False,
    table: bool | str = False,
    by: str | None = None,
    store: Cubes | None = None,
) -> None:
    """Write results to a file, as ``sweep export`` does.

    Parameters
    ----------
    cubes
        The tree from ``sweep.load``, one cube, a slice of one, or a dict of them.
    path
        A .csv or .parquet file gets a row for each finished fit, and a .tex or .md file the ranking.
    ranking
        Write the ranking, as numbers, to a .csv or .parquet file.
    table
        Write ``scenario_table`` instead: of the score if true, or of the variable that it names.
    by
        The score. By default, that of ``tune``.
    store
        If ``cubes`` are a selection, the whole tree, over which the least breakdown point is taken.

    Examples
    --------
    >>> sweep.export(cubes, "misclassified.tex", table="misclassified")  # doctest: +SKIP
    """
    from sweep.report import tidy  # imports Arrow, which the end of a run need not wait for

    path, methods = Path(path), by_algorithm(cubes)
    suffix, variable = path.suffix.lower(), table if isinstance(table, str) else None
    if suffix not in (".csv", ".parquet", ".tex", ".md"):
        raise SweepError(
            f"Cannot export to {path.name}: use a name that ends in .csv, .parquet, .tex or .md."
        )
    if ranking and table:
        raise SweepError("Export the ranking or a table, not both at once.")
    with replacing(path) as draft:
        if suffix in (".tex", ".md"):
            if are_functions(methods):
                tables = [function_table(methods, by)]
            elif table:
                tables = [best_layout(scenario_table(methods, variable, by=by), suffix)]
            else:
                rankings = Rankings(methods, by, store)
                tables = ranking_by_case(rankings) if suffix == ".tex" else [ranking_in_one(rankings)]
            draft.write_text(
                latex.as_latex(tables) if suffix == ".tex" else as_markdown(tables[0]), encoding="utf-8"
            )
        elif not (ranking or table):
            tidy.write_cells(methods, draft)
        elif are_functions(methods):
            tidy.write_frame(function_means(methods, by), draft)
        elif table:
            tidy.write_frame(scenario_table(methods, variable, by=by), draft)
        else:
            tidy.write_frame(ranking_numbers(Rankings(methods, by, store)), draft)


def best_layout(table: pd.DataFrame, suffix: str) -> TextTable:
    wide, narrow, by_method = layouts(table)
    if suffix == ".md":
        return wide if len(wide.cells) > len(by_method.cells) else by_method
    return next(filter(latex.is_narrow, [wide, narrow]), by_method)


def ranking_numbers(rankings: Rankings) -> pd.DataFrame:
    table = rankings.by_case
    causes = [wording.cause(row) for row in table.to_dict("records")]
    return table.assign(least_cause=causes, worst_tried=table["worst_tried"] == 1).rename(
        columns={"least_cause": "caused_by"}
    )


def span_in_words(row: Row) -> str:
    ends = [wording.label(row[end]) for end in ("from_epsilon", "up_to") if end in row]
    return " to ".join(dict.fromkeys(ends))


def closing_notes(rankings: Rankings) -> list[str]:
    verdicts = [
        f"{dataset}: {count.sentence}" for dataset, count in rankings.counts.items() if count.sentence
    ]
    return [*verdicts, mild_outliers(rankings)]


def winners(rows: Sequence[Row]) -> frozenset[tuple[int, str]]:
    """The cells that are bold."""
    return frozenset((index, f"mean {row['score']}") for index, row in enumerate(rows) if row["place"] == 1)


def ranking_in_one(rankings: Rankings) -> TextTable:
    rows, keys = rankings.by_case.to_dict("records"), rankings.by_case.attrs["keys"]
    cells = [
        {key: wording.label(row[key]) for key in keys}
        | {"mean over ε": span_in_words(row)}
        | wording.ranking_row(row, own_case=rankings.has_contaminations)
        for row in rows
    ]
    return TextTable(wording.text_cells(cells), bold=winners(rows), notes=closing_notes(rankings))


def ranking_by_case(rankings: Rankings) -> list[TextTable]:
    """A narrow table for each case, with its notes as footnotes."""
    keys, tables = rankings.by_case.attrs["keys"], []
    footnotes: dict[str, int] = {}
    for rows in wording.grouped(rankings.by_case, keys).values():
        marks = {}
        for index, row in enumerate(rows):
            numbers = sorted(footnotes.setdefault(remark, len(footnotes) + 1) for remark in remarks(row))
            marks[index] = ",".join(map(str, numbers))
        title = wording.case_title(rows[0], keys)
        if span := span_in_words(rows[0]):
            title += f"; mean over ε = {span}"
        cells = wording.text_cells([narrow_row(row, rankings.has_contaminations) for row in rows])
        tables.append(TextTable(cells, title, winners(rows), n_keys=1, marks=marks))
    notes = [
        "Each mean has its standard error, and the best is bold.",
        *(f"{number}: {remark}" for remark, number in footnotes.items()),
        *closing_notes(rankings),
    ]
    return [*tables[:-1], replace(tables[-1], notes=notes)]


def narrow_row(row: Row, own_case: bool) -> dict[str, str]:
    least = wording.breakdown_point(row)
    cells = {"method": row["algorithm"], "best setting": row["setting"]}
    cells |= {f"mean {row['score']}": wording.score(row, error=True), **wording.bias_beside(row)}
    if own_case:
        return cells | {"breakdown ε here (least)": f"{wording.breakdown_point(row, '')} ({least})"}
    return cells | {"least breakdown ε": least}


def remarks(row: Row) -> list[str]:
    far, cause = wording.far_outliers(row), wording.cause(row)
    more = {f"far outliers: {far}": far, f"least breakdown point caused by: {cause}": cause}
    return wording.notes(row) + wording.those_that_hold(more)


def as_markdown(table: TextTable) -> str:
    def escaped(text: str) -> str:
        return MARKDOWN.sub(r"\\\g<0>", text).replace("\n", " ")

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    lines = [line([escaped(name) for name in table.cells.columns]), line(["---"] * table.cells.shape[1])]
    for index, row in enumerate(table.cells.to_dict("records")):
        lines.append(
            line(
                [
                    f"**{escaped(text)}**" if (index, name) in table.bold else escaped(text)
                    for name, text in row.items()
                ]
            )
        )
    parts = [escaped(table.title), "\n".join(lines), *map(escaped, table.notes)]
    return "\n\n".join(filter(None, parts)) + "\n"
