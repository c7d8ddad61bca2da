"""Tables as LaTeX that fits a page: one that is too wide or too long is cut into several."""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence

from sweep.report.wording import TextTable

# In characters and lines of \footnotesize, on the page of the article class at 10 to 12 points.
PAGE_WIDTH, PAGE_HEIGHT = 78, 40
WIDEST_CELL = 24
GAP = 2
BOLD_WIDTH = 1.15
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
\begingroup\footnotesize\setlength{\tabcolsep}{4pt}\setlength{\parindent}{0pt}\raggedright"""


def as_latex(tables: Sequence[TextTable]) -> str:
    """The tables one below the other. A page can break between them."""
    lines = [START]
    for table in tables:
        for columns, rows in pieces(table):
            lines += [*tabular(table, columns, rows), r"\par\medskip"]
        lines += [escaped(note) + r"\par" for note in table.notes]
    return "\n".join([*lines, r"\endgroup", ""])


def n_lines(table: TextTable) -> int:
    """About how much of a page's height the table takes."""
    return sum(len(rows) + 4 for _, rows in pieces(table))


def escaped(text: str) -> str:
    """Any text as itself. A word too long for a cell may break."""
    breakable = re.sub(rf"\S{{{WIDEST_CELL + 1},}}", lambda word: "\0".join(textwrap.wrap(word[0], 4)), text)
    return re.sub(r"(?<![\w}])\{-\}(?=\d)", "$-$", breakable.translate(ESCAPES))


def width(table: TextTable, column: str) -> float:
    """A column's width in characters. Its heading wraps at spaces, and so do long cells."""
    cells = [len(cell) for cell in table.cells[column]]
    needed = max([*cells, *map(len, column.split())])
    is_bold = any(name == column for _, name in table.bold)
    return GAP + min(WIDEST_CELL + 1, max(needed + 1, BOLD_WIDTH * max(cells) if is_bold else 0))


def pieces(table: TextTable) -> Iterator[tuple[list[str], range]]:
    """The columns and rows of each part that fits a page."""
    names = list(table.cells.columns)
    widths = {name: width(table, name) for name in names}
    keys, blocks = names[: table.n_keys], [names]
    if keys and names[table.n_keys :]:
        blocks = [list(keys)]
        for name in names[table.n_keys :]:
            if len(blocks[-1]) > len(keys) and sum(map(widths.__getitem__, [*blocks[-1], name])) > PAGE_WIDTH:
                blocks.append(list(keys))
            blocks[-1].append(name)
    for columns in blocks:
        squeeze = max(1, sum(map(widths.__getitem__, columns)) / PAGE_WIDTH)
        start, height = 0, 0
        for index, row in enumerate(table.cells[columns].values):
            lines = max(
                math.ceil(squeeze * len(cell) / (widths[name] - GAP))
                for name, cell in zip(columns, row, strict=True)
            )
            if height + lines > PAGE_HEIGHT - 6 and index > start:
                yield columns, range(start, index)
                start, height = index, 0
            height += lines
        yield columns, range(start, len(table.cells))


def tabular(table: TextTable, columns: list[str], rows: range) -> list[str]:
    widths = [width(table, name) for name in columns]
    total = max(PAGE_WIDTH, sum(widths))
    formats = []
    for name, own in zip(columns, widths, strict=True):
        is_numeric = any(re.match(r"[->\s]*\d", cell) for cell in table.cells[name])
        ragged = "raggedleft" if is_numeric else "raggedright"
        share = math.floor(1000 * own / total) / 1000
        formats.append(rf">{{\{ragged}\arraybackslash}}p{{\dimexpr {share}\linewidth-2\tabcolsep}}")
    lines = [escaped(table.title) + r"\par\nopagebreak\smallskip"] if table.title else []
    lines += [rf"\begin{{tabular}}{{{''.join(formats)}}}", r"\toprule"]
    lines += [" & ".join(map(escaped, columns)) + r" \\", r"\midrule"]
    for index in rows:
        cells = {name: escaped(table.cells[name].iloc[index]) for name in columns}
        shown = [
            rf"\textbf{{{text}}}" if (index, name) in table.bold else text for name, text in cells.items()
        ]
        lines.append(" & ".join(shown) + r" \\")
    return [*lines, r"\bottomrule", r"\end{tabular}"]
