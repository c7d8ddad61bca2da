"""Comparison across many cases, after Demšar (2006): mean ranks, Friedman's test and Nemenyi's difference."""

import math

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.blocks import Array
from sweep.analysis.cases import as_rows, case_title, own_row
from sweep.analysis.cubes import Cubes, Methods
from sweep.analysis.scores import is_maximised
from sweep.analysis.standings import comparable, rank_methods
from sweep.analysis.statistics import checked_level

DIGITS = 9  # scores that agree to this many digits differ by rounding alone


def mean_ranks(cubes: Cubes, variable: str | None = None, *, level: float = 0.95) -> xr.Dataset:
    """Rank the methods in every case, and test whether their mean ranks differ.

    A case is one dataset under one contamination. In each, every method is at its best setting and is ranked
    by its held-out score, as in ``tune``. Equal scores share their ranks, and a method that failed is last.

    Parameters
    ----------
    cubes
        The tree from ``sweep.load``, or a dict of cubes.
    variable
        The score. By default it is that of ``tune``, and so may differ by dataset.
    level
        Of the critical difference.

    Returns
    -------
    Dataset
        Along ``algorithm``, the best first: ``mean_rank``, ``n_first``, ``tied`` (within the critical
        difference of the best), and ``rank`` in each ``case``. ``statistic`` and ``p_value`` are Friedman's,
        ``critical_difference`` is Nemenyi's, and ``n_cases`` counts the cases in which every method has a
        score. A method with no score at all is left out.

    Examples
    --------
    >>> sweep.mean_ranks(cubes)[["mean_rank", "tied"]].to_dataframe()  # doctest: +SKIP
    """
    methods = comparable(cubes)
    return ranks_of(methods, rank_methods(methods, variable, pooled=False), level)


def ranks_of(methods: Methods, tuned: xr.Dataset, level: float = 0.95) -> xr.Dataset:
    """``mean_ranks`` from a result of ``tune``."""
    losses = losses_by_case(methods, tuned)
    ranks = losses.map(lambda loss: float(f"{loss:.{DIGITS}g}")).rank(axis="columns")
    ranks = ranks[ranks.mean().sort_values(kind="stable").index]
    n_cases, n_methods = ranks.shape
    statistic, p_value = friedman(ranks.to_numpy(float))
    difference = critical_difference(n_methods, n_cases, checked_level(level))
    mean = ranks.mean().to_numpy(float)
    variables = {
        "mean_rank": ("algorithm", mean),
        "n_first": ("algorithm", ranks.eq(ranks.min(axis="columns"), axis="index").sum().to_numpy(int)),
        "tied": ("algorithm", mean - mean.min(initial=math.inf) <= difference),
        "rank": (("algorithm", "case"), ranks.to_numpy(float).T),
        "n_cases": n_cases,
        "statistic": statistic,
        "p_value": p_value,
        "critical_difference": difference,
    }
    coords = {"algorithm": ranks.columns.to_numpy(str), "case": ranks.index.to_numpy(str)}
    return xr.Dataset(variables, coords, {"level": level, "quantity": tuned.attrs["quantity"]})


def losses_by_case(methods: Methods, tuned: xr.Dataset) -> pd.DataFrame:
    """A row for each case and a column for each method, signed so that less is better."""
    axes = [str(dim) for dim in tuned["mean"].dims if dim != "algorithm"]
    signs = {name: -1 if is_maximised(methods, name) else 1 for name in np.unique(tuned["score"]).tolist()}
    columns = {}
    for label, cube in methods.items():
        own = own_row(tuned, label, cube)
        rows = as_rows(methods, label, {"mean": own["mean"].fillna(own["in_sample"]), "score": own["score"]})
        titles = [case_title({axis: row[axis] for axis in axes}) for row in rows.to_dict("records")]
        columns[label] = (
            (rows["mean"] * rows["score"].map(signs)).set_axis(titles).groupby(level=0, sort=False).first()
        )
    return pd.DataFrame(columns).dropna(axis="columns", how="all").dropna()


def friedman(ranks: Array) -> tuple[float, float]:
    """Friedman's χ², corrected for ties, and its p-value, for ranks of shape (cases, methods).

    SciPy's own test refuses two methods, for which this is the sign test's normal approximation.
    """
    from scipy.special import chdtrc

    n_cases, n_methods = ranks.shape
    if n_cases < 2 or n_methods < 2:
        return math.nan, math.nan
    centred = ranks - (n_methods + 1) / 2
    if not centred.any():
        return 0.0, 1.0
    statistic = (n_methods - 1) * (centred.sum(0) ** 2).sum() / (centred**2).sum()
    return float(statistic), float(chdtrc(n_methods - 1, statistic))


def stated_p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def critical_difference(n_methods: int, n_cases: int, level: float) -> float:
    """The least gap between two mean ranks that is significant, allowing for the number of pairs."""
    if n_cases < 1 or n_methods < 2:
        return math.nan
    from scipy.stats import studentized_range

    q = studentized_range.ppf(level, n_methods, math.inf) / math.sqrt(2)
    return float(q * math.sqrt(n_methods * (n_methods + 1) / (6 * n_cases)))
