"""A paper's table: one variable for every method in every scenario, with standard errors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.bias import bias_curve
from sweep.analysis.cases import as_rows, own_row
from sweep.analysis.cubes import Cubes
from sweep.analysis.ranking import ROUNDING, tune_over
from sweep.analysis.scores import is_maximised
from sweep.report import wording
from sweep.report.rankings import Rankings
from sweep.report.wording import Row, TextTable

SELF_EVIDENT = ("dataset", "contamination", "variable")  # axes whose labels need no name


def scenario_table(cubes: Cubes, variable: str | None = None, *, by: str | None = None) -> pd.DataFrame:
    """The mean of a variable for each method, at each dataset, contamination and ε.

    Each method is at the setting that has the best score there, chosen on other repeats as in ``tune``.

    Parameters
    ----------
    cubes
        The tree from ``sweep.load``, one cube, a slice of one, or a dict of them.
    variable
        Any variable with one value per cell. By default, the score.
    by
        The score that chooses the settings. By default, that of ``tune``.

    Returns
    -------
    DataFrame
        A row for each scenario and method: the sample axes, ``algorithm``, ``setting``, the ``variable``'s
        name, its ``mean`` and ``se``, whether it is the ``best`` of its scenario, and the counts of repeats.

    Examples
    --------
    >>> table = sweep.scenario_table(cubes, "misclassified")  # doctest: +SKIP
    >>> table.pivot(index=["dataset", "epsilon"], columns="algorithm", values="mean")  # doctest: +SKIP
    """
    rankings = Rankings(cubes, by)
    methods = rankings.methods
    beside = [*filter(None, [variable]), *rankings.beside]
    tuned = tune_over(methods, rankings.scores, [], xr.DataArray(True), beside=beside)
    shown = tuned if variable is None else bias_curve(tuned, variable)
    names = tuned["score"] if variable is None else xr.DataArray(variable)
    is_score = tuned["score"] == names
    is_unbounded = bias_curve(tuned, "unbounded")["mean"] > 0 if "unbounded" in tuned else False
    result = tuned.assign(
        mean=tuned["mean"].fillna(tuned["in_sample"]).where(is_score, shown["mean"]),
        se=tuned["se"].where(is_score, shown["se"]),
        variable=names,
        unbounded=(names == "bias") & is_unbounded,
    )
    columns = ["mean", "se", "variable", "setting", "unbounded", "place", "in_sample", "n_done", "n_failed"]
    rows = [own_row(result, label, cube) for label, cube in methods.items()]
    frames = [
        as_rows(methods, label, {c: row[c] for c in columns})
        for label, row in zip(methods, rows, strict=True)
    ]
    table = rankings.sorted(frames, tuned)
    keys = table.attrs["keys"]
    signs = table["variable"].map(
        {name: -1 if is_maximised(methods, name) else 1 for name in set(table["variable"])}
    )
    losses = (signs * table["mean"]).where(
        np.isfinite(table["mean"]) & (table["n_failed"] == 0) & ~table["unbounded"]
    )
    least = losses.groupby([table[key] for key in keys], dropna=False).transform("min")
    table["best"] = losses <= least + ROUNDING * least.abs()
    table = table[
        [*keys, "algorithm", "setting", "variable", "mean", "se", "best", "unbounded", "n_done", "n_failed"]
    ]
    table.attrs = {"keys": keys, "methods": list(methods), "scores": sorted(set(rankings.scores.values()))}
    return table


def entry(row: Row) -> str:
    if row["n_failed"]:
        return "failed"
    if row["unbounded"]:
        return "unbounded"
    return wording.with_error(row["mean"], row["se"], row["variable"]) or (
        "undefined" if row["n_done"] else "pending"
    )


def layouts(table: pd.DataFrame) -> tuple[TextTable, TextTable, TextTable]:
    """A result of ``scenario_table`` as text, in three forms that each keep a scenario's methods together.

    The first has a column for each axis and method. The second is narrower, with all the axes but the last
    as subheadings. The third has a column for each scenario.
    """
    keys = [*table.attrs["keys"], "variable"]
    varied = [key for key in keys if table[key].nunique(dropna=False) > 1] or keys[:1]
    if "dataset" in varied and "variable" in varied:  # the score follows the dataset
        varied.insert(1, varied.pop())
    groups, methods = wording.grouped(table, varied), table.attrs["methods"]
    names = ["ε" if key == "epsilon" else key for key in varied]
    across, down = [], {method: {"method": method} for method in methods}
    bold_across, bold_down = set(), set()
    headings: dict[str, int] = {}
    for index, (key, rows) in enumerate(groups.items()):
        across.append(dict(zip(names, key, strict=True)) | dict.fromkeys(methods, ""))
        for row in rows:
            across[-1][row["algorithm"]] = down[row["algorithm"]][scenario_name(names, key)] = entry(row)
            if row["best"]:
                bold_across.add((index, row["algorithm"]))
                bold_down.add((methods.index(row["algorithm"]), scenario_name(names, key)))
        headings.setdefault(scenario_name(names[:-1], key[:-1]), index)
    title = f"Mean {wording.listed(sorted(set(table['variable'])))} ± its standard error; the best is bold."
    shared = wording.case_title(table.iloc[0], [key for key in keys[:-1] if key not in varied])
    scores = wording.listed(table.attrs["scores"])
    notes = {
        f"In every scenario: {shared}.": shared,
        f"Each method is at its best setting by {scores}, chosen on other repeats.": any(table["setting"]),
    }
    wide = TextTable(
        wording.text_cells(across), title, frozenset(bold_across), len(names), wording.those_that_hold(notes)
    )
    narrow = replace(
        wide,
        cells=wide.cells.drop(columns=names[:-1]),
        n_keys=1,
        headings={index: text for text, index in headings.items()},
    )
    return (
        wide,
        narrow,
        replace(wide, cells=wording.text_cells(list(down.values())), bold=frozenset(bold_down), n_keys=1),
    )


def scenario_name(names: Sequence[str], values: Sequence[str]) -> str:
    """``iris, point, distance=10, ε=0.1``."""
    named = [(name, value) for name, value in zip(names, values, strict=True) if value]
    return ", ".join(value if name in SELF_EVIDENT else f"{name}={value}" for name, value in named)
