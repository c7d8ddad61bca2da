"""Tables as LaTeX that fits a page: one that is too wide or too long is cut into several."""

import math
import re
import string
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sweep.report.wording import TextTable

# In ems and lines of \footnotesize, on a page of the article class at 10 to 12 points.
PAGE_WIDTH, PAGE_HEIGHT = 41, 40
GAP = 0.8
WIDEST_CELL = 13  # a wider one wraps
LONGEST_WORD = 26  # characters; a longer one may break anywhere
BOLD_WIDTH = 1.16
CHARACTER_WIDTHS = (
    dict.fromkeys("il.,:;'!|jf []-", 0.31)
    | dict.fromkeys(string.digits, 0.53)
    | dict.fromkeys("()rst_", 0.42)
    | dict.fromkeys(string.ascii_uppercase + "=±+<>%&#@mw", 0.84)
    | dict.fromkeys("MW", 1.1)
)
GREEK = {"α": "alpha", "β": "beta", "δ": "delta", "ε": "varepsilon", "λ": "lambda", "μ": "mu", "σ": "sigma"}
ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {character: "{" + character + "}" for character in "[]*-`'"}  # read by \\, or joined into ligatures
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\texttt{\char34}", "±": r"$\pm$", "\n": " "}
    | {letter: rf"$\{name}$" for letter, name in GREEK.items()}
    | {"\0": r"\allowbreak{}"}
)
START = r"""% Needs \usepackage{booktabs,tabularx}.
\begingroup\footnotesize\setlength{\tabcolsep}{3pt}\setlength{\parindent}{0pt}\raggedright"""


def as_latex(tables: Sequence[TextTable]) -> str:
    """The tables one below the other. A page can break between them."""
    lines = [START]
    for table in tables:
        if table.title:
            lines.append(escaped(table.title) + r"\par\nopagebreak\smallskip")
        for columns, rows in pieces(table):
            lines += [*tabular(table, columns, rows), r"\par\medskip"]
        lines += [escaped(note) + r"\par" for note in table.notes]
    return "\n".join([*lines, r"\endgroup", ""])


def is_narrow(table: TextTable) -> bool:
    """Whether all the table's columns fit side by side."""
    width = total_width([column_of(table, name) for name in table.cells.columns])
    return max([width, *map(ems, table.headings.values())]) <= PAGE_WIDTH


def escaped(text: str) -> str:
    """Any text as itself. A word too long for a cell may break."""
    breakable = re.sub(rf"\S{{{LONGEST_WORD + 1},}}", lambda word: "\0".join(textwrap.wrap(word[0], 4)), text)
    return re.sub(r"(?<![\w}])\{-\}(?=\d)", "$-$", breakable.translate(ESCAPES))


def ems(text: str) -> float:
    return sum(CHARACTER_WIDTHS.get(character, 0.55) for character in text)


@dataclass(frozen=True)
class Column:
    """One that ``wraps`` shares the width that the others leave, and needs at least ``width``."""

    name: str
    heading: list[str]
    width: float
    wraps: bool


def column_of(table: TextTable, name: str) -> Column:
    cells = list(table.cells[name])
    widths = [ems(cell) * (BOLD_WIDTH if (row, name) in table.bold else 1) for row, cell in enumerate(cells)]
    if name == table.cells.columns[0]:
        widths = [own + 0.75 * ems(table.marks.get(row, "")) for row, own in enumerate(widths)]
    wraps = max(widths) > WIDEST_CELL and any(" " in cell or len(cell) > LONGEST_WORD for cell in cells)
    words = [word for cell in cells for word in cell.split() if len(word) <= LONGEST_WORD]
    width = max([WIDEST_CELL / 2, *map(ems, words)]) if wraps else max(widths)
    room = max(int(width / 0.5), min(LONGEST_WORD, max(map(len, name.split()), default=1)))
    heading = textwrap.wrap(name, room, break_on_hyphens=False)
    return Column(name, heading, max([width, *map(ems, heading)]), wraps)


def total_width(columns: list[Column]) -> float:
    wrapping = [column.width for column in columns if column.wraps]
    fixed = sum(column.width for column in columns if not column.wraps)
    return fixed + len(wrapping) * max(wrapping, default=0) + GAP * (len(columns) - 1)


def pieces(table: TextTable) -> Iterator[tuple[list[Column], range]]:
    """The columns and rows of each part that fits a page."""
    if table.cells.empty:
        return
    columns = [column_of(table, name) for name in table.cells.columns]
    keys = columns[: table.n_keys]
    if total_width(keys) > PAGE_WIDTH - WIDEST_CELL:  # too many to repeat
        keys = keys[:1]
    blocks = [list(keys)]
    for column in columns[len(keys) :]:
        if len(blocks[-1]) > len(keys) and total_width([*blocks[-1], column]) > PAGE_WIDTH:
            blocks.append(list(keys))
        blocks[-1].append(column)
    for block in blocks:
        header = 2 + max(len(column.heading) for column in block)
        start, height = 0, header
        for index, row in enumerate(table.cells.to_dict("records")):
            lines = max([1, *(math.ceil(ems(row[c.name]) / c.width) for c in block if c.wraps)])
            lines += 1 if index in table.headings else 0
            if height + lines > PAGE_HEIGHT and index > start:
                yield block, range(start, index)
                start, height = index, header
            height += lines
        yield block, range(start, len(table.cells))


def tabular(table: TextTable, columns: list[Column], rows: range) -> list[str]:
    formats, headings = [], []
    for column in columns:
        is_numeric = any(re.match(r"[->\s]*\d", cell) for cell in table.cells[column.name])
        side = "r" if is_numeric and not column.wraps else "l"
        formats.append(r">{\raggedright\arraybackslash}X" if column.wraps else side)
        stacked = r"\\".join(map(escaped, column.heading))
        headings.append(
            rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}"
            if len(column.heading) > 1
            else stacked
        )
    wraps = any(column.wraps for column in columns)
    begin, end = (
        (r"\begin{tabularx}{\linewidth}", r"\end{tabularx}")
        if wraps
        else (r"\begin{tabular}", r"\end{tabular}")
    )
    lines = [
        f"{begin}{{@{{}}{''.join(formats)}@{{}}}}",
        r"\toprule",
        " & ".join(headings) + r" \\",
        r"\midrule",
    ]
    for index in rows:
        if index in table.headings or (table.headings and index == rows[0]):
            heading = escaped(table.headings[max(row for row in table.headings if row <= index)])
            lines.append(
                rf"\addlinespace[2pt]\multicolumn{{{len(columns)}}}{{@{{}}l}}{{\itshape {heading}}} \\"
            )
        cells = {column.name: escaped(table.cells[column.name].iloc[index]) for column in columns}
        shown = [
            rf"\textbf{{{text}}}" if (index, name) in table.bold else text for name, text in cells.items()
        ]
        if marks := table.marks.get(index):
            shown[0] += rf"\textsuperscript{{{marks}}}"
        lines.append(" & ".join(shown) + r" \\")
    return [*lines, r"\bottomrule", end]
