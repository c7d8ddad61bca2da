"""The search for the least value of a high-breakdown objective, which has many local minima.

Many starts are screened, a few take some steps, and fewer are taken to convergence (Rousseeuw and Van
Driessen, 2006). On large data the early rounds see a random pool of the rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from algorithms.core.checks import Rng
from algorithms.core.fit import Floats
from algorithms.core.threads import in_parallel
from algorithms.regression.design import Design
from algorithms.regression.starts import closest_fits, exact_fits, least_absolute_deviations

# (columns, y, fits, n_steps) -> each fit's objective, after moving it in place by at most that many steps.
Improve = Callable[[Floats, Floats, Floats, int], Floats]

POOL = 600
POOL_PER_COEFFICIENT = 40
FEW_ROWS = 200


class Round(NamedTuple):
    n_fits: int
    n_steps: int


def best_start(
    design: Design, improve: Improve, share: float, rounds: list[Round], final: Round, n_init: int, rng: Rng
) -> Floats:
    """The best coefficients that ``rounds`` on the pool, and a ``final`` one on all rows, arrive at.

    ``share`` is the part of the rows that the objective heeds.
    """
    generator = np.random.default_rng(rng)
    q, n = design.columns.shape
    order = generator.permutation(n)
    columns, y, pool_size = design.columns, design.y, max(POOL, POOL_PER_COEFFICIENT * q)
    pooled = n > 2 * pool_size
    if pooled:
        columns, y = columns.take(order[:pool_size], axis=1), y[order[:pool_size]]
    # Steps are cheap on few rows, and with many features the screening tells little.
    effort = min(max(FEW_ROWS // n, q * q // 25, 1), 10)
    fits = exact_fits(design.columns, design.y, order, generator.random((n_init, q)))
    fits = closest_fits(columns, y, fits, round(share * len(y)), min(effort * rounds[0].n_fits, n_init))
    # With many features or small groups, few random subsets are free of outliers. These starts need no luck.
    steady = [
        least_absolute_deviations(design.columns, design.y, prior)
        for prior in (design.centrality, np.maximum(design.centrality**8, 1e-6 * design.centrality))
    ]
    fits = np.vstack([*steady, fits])
    for n_fits, n_steps in rounds:
        fits = _ranked(improve, columns, y, fits[: effort * n_fits + len(steady)], n_steps)
    if pooled:
        fits = np.vstack([*steady, fits[: final.n_fits]])
        fits = _ranked(improve, design.columns, design.y, fits, final.n_steps)
    best: Floats = fits[0]
    return best


def _ranked(improve: Improve, columns: Floats, y: Floats, fits: Floats, n_steps: int) -> Floats:
    work = len(fits) * n_steps * columns.size * len(columns)
    pieces = [fits] if work < 1e7 else [fits[i : i + 1] for i in range(len(fits))]
    objectives = np.concatenate(in_parallel(lambda some: improve(columns, y, some, n_steps), pieces, work))
    return fits[objectives.argsort(kind="stable")]
