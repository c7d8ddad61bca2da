"""The short table that ends a run, and exports by file suffix."""

import re
from pathlib import Path

import pandas as pd

from sweep.analysis.cubes import Cubes, by_algorithm
from sweep.errors import SweepError
from sweep.report import wording
from sweep.report.files import replacing
from sweep.report.latex import as_latex
from sweep.report.standings import all_cases, contenders, main_cases, standings, truths

SUMMARY_ROWS = 24
# An underscore inside a word is plain text in Markdown.
MARKDOWN = re.compile(r"[\\`*\[\]<>|$&~]|(?<![^\W_])_|_(?![^\W_])")


def summary(cubes: Cubes) -> pd.DataFrame:
    """A few rows of text: each method at its best setting, best first. ``attrs["note"]`` is a footnote."""
    methods = contenders(cubes)
    cases = main_cases(methods, max(3, SUMMARY_ROWS // len(methods)))
    table = standings(methods, cases)
    varied = [axis for axis, values in all_cases(methods).items() if axis == "dataset" or len(values) > 1]
    first, last = table.attrs["ends"]
    records = table.to_dict("records")
    rows = [
        {axis: wording.label(row[axis]) for axis in varied}
        | {
            "algorithm": row["algorithm"],
            "best setting": row["setting"] + " *" * bool(row["edge"]),
            f"bias ε={first:g}": wording.number(row["bias_first"]),
            f"bias ε={last:g}": wording.number(row["bias_last"]),
            "breakdown ε": wording.breakdown_point(row),
            "far outliers": wording.far_outliers(row),
            "failed": f"{row['n_failed']} of {row['n_failed'] + row['n_done']}" if row["n_failed"] else "",
        }
        for row in records
    ]
    hopeless = [
        wording.case_title(case[0], varied)
        for case in wording.grouped(records, varied).values()
        if wording.none_works(case)
    ]
    notes = {
        "* at the edge of its grid.": (table["edge"] != "").any(),
        "The order is by held-out bias, which is higher where the best setting varies between repeats.": any(
            map(wording.is_unsteady, records)
        ),
        f"No method comes near the truth of {'; '.join(hopeless)}, even without outliers.": hopeless,
        "Without labels, bias measures stability alone: check the clusters in the sample figure.": (
            "clean fit" in truths(methods).values()
        ),
        "The store has more cases: sweep export --ranking lists them all.": cases != all_cases(methods),
    }
    text = wording.text_table(rows)
    text.attrs["note"] = "\n".join(note for note, holds in notes.items() if holds)
    return text


def export(cubes: Cubes, path: str | Path, *, ranking: bool = False) -> None:
    """Write a row per fit (.csv, .parquet), or the ranking (.tex, .md; .csv and .parquet if ``ranking``)."""
    from sweep.report import tidy  # imports Arrow, which the end of a run need not wait for

    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet", ".tex", ".md"):
        raise SweepError(
            f"Cannot export to {path.name}: use a name that ends in .csv, .parquet, .tex or .md."
        )
    with replacing(path) as draft:
        if suffix == ".tex":
            draft.write_text(as_latex(full_ranking(cubes)), encoding="utf-8")
        elif suffix == ".md":
            draft.write_text(as_markdown(ranking_text(cubes)), encoding="utf-8")
        elif ranking:
            tidy.write_frame(full_ranking(cubes), draft)
        else:
            tidy.write_cells(by_algorithm(cubes), draft)


def full_ranking(cubes: Cubes) -> pd.DataFrame:
    methods = contenders(cubes)
    return standings(methods, all_cases(methods))


def ranking_text(cubes: Cubes) -> pd.DataFrame:
    table = full_ranking(cubes)
    table["mean up to ε"] = table["up_to"].where(table["up_to"] < table.attrs["epsilon"][-1])
    axes = [*table.attrs["cases"], "mean up to ε"]
    rows = table.to_dict("records")
    return wording.text_table(
        [{a: wording.label(row[a]) for a in axes} | wording.ranking_row(row) for row in rows]
    )


def as_markdown(table: pd.DataFrame) -> str:
    head, *body = (
        "| " + " | ".join(MARKDOWN.sub(r"\\\g<0>", cell).replace("\n", " ") for cell in row) + " |"
        for row in [table.columns, *table.values]
    )
    return "\n".join([head, "|" + "---|" * table.shape[1], *body, ""])
