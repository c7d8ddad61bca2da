"""The ranking as a table as wide as a paper's text: cases are subheadings, and notes are footnotes."""

import pandas as pd

from sweep.report import wording
from sweep.report.wording import Row

ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {character: "{" + character + "}" for character in "[]*-`'"}  # read by \\, or joined into ligatures
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "ε": r"$\varepsilon$", "σ": r"$\sigma$", "\n": " "}
)
START = r"""% Needs \usepackage{booktabs,tabularx}.
\begingroup\footnotesize\setlength{\tabcolsep}{4pt}\noindent
\begin{tabularx}{\linewidth}{@{}l>{\raggedright\arraybackslash}Xrr@{}}
\toprule
method & best setting & mean bias (95\% interval) & breakdown $\varepsilon$ \\"""


def as_latex(table: pd.DataFrame) -> str:
    """``table`` is a result of ``standings``."""
    rows, axes, epsilon = table.to_dict("records"), table.attrs["cases"], table.attrs["epsilon"]
    footnotes = list(dict.fromkeys(note for row in rows for note in remarks(row)))
    lines = [START]
    for case in wording.grouped(rows, axes).values():
        averaged = ", ".join(f"{value:g}" for value in epsilon if value <= case[0]["up_to"])
        title = f"{wording.case_title(case[0], axes)}; mean over ε = {averaged}"
        lines += [r"\midrule", across(rf"\itshape {title.translate(ESCAPES)}")]
        lines += [line(row, footnotes) for row in case]
    lines.append(r"\bottomrule")
    lines += [across(marks([note], footnotes) + note.translate(ESCAPES)) for note in footnotes]
    return "\n".join([*lines, r"\end{tabularx}\endgroup", ""])


def remarks(row: Row) -> list[str]:
    far = wording.far_outliers(row)
    return wording.notes(row) + [f"far outliers: {far}"] * bool(far)


def line(row: Row, footnotes: list[str]) -> str:
    interval = wording.interval(row)
    score = wording.score(row) + f" ({interval})" * bool(interval)
    cells = [row["algorithm"], row["setting"], score, wording.breakdown_with_interval(row)]
    method, *others = (cell.translate(ESCAPES) for cell in cells)
    return " & ".join([method + marks(remarks(row), footnotes), *others]) + r" \\"


def marks(notes: list[str], footnotes: list[str]) -> str:
    numbers = sorted(1 + footnotes.index(note) for note in notes)
    return rf"\textsuperscript{{{','.join(map(str, numbers))}}}" * bool(notes)


def across(text: str) -> str:
    return rf"\multicolumn{{4}}{{@{{}}p{{\linewidth}}@{{}}}}{{{text}}} \\"
