"""The table of a sweep of plain functions: the mean of each output at each combination of parameters."""

import pandas as pd

from sweep.analysis.bias import bias_curve
from sweep.analysis.cases import as_rows
from sweep.analysis.cubes import Cubes, Methods, by_algorithm, free_name, setting_axes
from sweep.analysis.scores import BOOKKEEPING, check_variable, is_maximised, per_cell
from sweep.report import wording
from sweep.report.wording import TextTable


def function_means(cubes: Cubes, by: str | None = None) -> pd.DataFrame:
    """A row for each function and combination with results: each output's mean, and ``<output>_se``.

    The rows are in the order of the grid, or the best first by the output ``by`` or the config's score.
    """
    methods = by_algorithm(cubes)
    table = pd.concat([rows_of(methods, label) for label in methods], ignore_index=True)
    table = table[table["n_done"] + table["n_failed"] > 0]
    first = ["algorithm", *parameters_of(methods)]
    table = table[[*first, *table.columns.difference(first, sort=False)]]
    if by := by or next(iter(methods.values())).attrs.get("score"):
        check_variable(methods, by)
        table = table.sort_values(by, ascending=not is_maximised(methods, by), kind="stable")
    return table.reset_index(drop=True)


def parameters_of(methods: Methods) -> list[str]:
    return list(dict.fromkeys(axis for cube in methods.values() for axis in setting_axes(cube)))


def rows_of(methods: Methods, label: str) -> pd.DataFrame:
    cube = methods[label]
    counts = bias_curve(cube, "status")
    columns = {name: counts[name] for name in ("n_done", "n_failed")}
    for name in per_cell(cube):
        curve = bias_curve(cube, name)
        columns |= {name: curve["mean"], f"{name}_se": curve["se"]}
    names = {free_name(axis): axis for axis in setting_axes(cube)}
    return as_rows(
        methods, label, {name: values.rename(None).rename(names) for name, values in columns.items()}
    )


def function_table(cubes: Cubes, by: str | None = None, most_rows: int | None = None) -> TextTable:
    """``function_means`` as text."""
    methods, means = by_algorithm(cubes), function_means(cubes, by)
    parameters = parameters_of(methods)
    names = dict.fromkeys(name for cube in methods.values() for name in per_cell(cube))
    outputs = [name for name in names if name != "seconds"] or list(names)
    rows = [
        {"function": row["algorithm"]}
        | {axis: wording.label(row[axis]) for axis in parameters}
        | {name: wording.with_error(row[name], row[f"{name}_se"]) for name in outputs}
        | {"failed": wording.failures(row)}
        for row in means[:most_rows].to_dict("records")
    ]
    cells = wording.text_cells(rows)
    returned = {str(name) for cube in methods.values() for name in cube.data_vars}
    arrays = sorted(returned - {*names, *BOOKKEEPING})
    notes = {
        "No results yet.": not rows,
        "Each entry is a mean over repeats ± its standard error.": (means["n_done"] > 1).any(),
        f"These are {len(rows):,} of {len(means):,} rows. sweep export writes them all.": len(rows)
        < len(means),
        f"Arrays are not shown: {', '.join(arrays)}. sweep.load opens them.": arrays,
    }
    n_keys = sum(name in cells for name in ("function", *parameters))
    return TextTable(cells, n_keys=n_keys, notes=wording.those_that_hold(notes))
