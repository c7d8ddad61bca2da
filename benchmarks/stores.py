"""Large stores, filled by the real driver from ready results instead of workers."""

import math
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

from sweep.driver import execute, read_config
from sweep.engine.grid.outcomes import Outcome, Results
from sweep.engine.run.workers import WorkerChoice
from sweep.engine.store.updating import Requests
from sweep.progress import Progress
from sweep.status import DONE

SIGMAS, EPSILONS, ALGORITHMS = 50, 10, ("kernel_kmeans", "symnmf")
N_SPARSE_FITS = 157_000


def filled_store(path: Path, n_cells: int) -> None:
    """Two cubes over ε × repeat × σ on iris, with random numbers, which do not compress, in every float."""
    fill(
        path,
        epsilon={"linspace": [0, 0.45, EPSILONS]},
        sigma={"geomspace": [0.01, 100, SIGMAS]},
        repeat=n_cells // (SIGMAS * EPSILONS * len(ALGORITHMS)),
    )


def sparse_store(path: Path) -> None:
    """157,000 fits in 50 million cells, from three configs that each lengthen another axis."""
    epsilon, sigma = np.linspace(0, 0.45, 100).tolist(), np.geomspace(0.01, 100, 500).tolist()
    fill(path, epsilon=epsilon[::33], sigma=sigma, repeat=10)
    fill(path, epsilon=epsilon, sigma=sigma[::25], repeat=10)
    fill(path, epsilon=epsilon[::33], sigma=sigma[::25], repeat=500)


def stopped_store(path: Path) -> None:
    """The same 50 million cells, from one config whose run was interrupted after about 157,000 fits."""
    epsilon, sigma = {"linspace": [0, 0.45, 100]}, {"geomspace": [0.01, 100, 500]}
    with suppress(KeyboardInterrupt):
        fill(path, most_fits=N_SPARSE_FITS, epsilon=epsilon, sigma=sigma, repeat=500)


def fill(path, most_fits=math.inf, **axes):
    config = {"score": "bias", "grid": {"dataset": "iris", "algorithm": list(ALGORITHMS), **axes}}
    with mock.patch("sweep.engine.driver.open_workers", partial(_ready_results, most_fits)):
        execute(read_config(config), path, WorkerChoice(), Requests(), Progress(shown=False))


def blank_outcome(study, cells):
    samples, columns = np.divmod(cells, study.width)
    outcome = Outcome()
    for layout, first in zip(study.layouts, study.first_columns, strict=False):
        is_own = (columns >= first) & (columns < first + layout.n_settings)
        if is_own.any():
            rows = layout.outputs.blank(layout.cell_variables, int(is_own.sum()))
            own = Results(layout.algorithm, samples[is_own], columns[is_own] - first, rows, layout.outputs)
            outcome.results.append(own)
    return outcome


@contextmanager
def _ready_results(most_fits, *_):
    rng = np.random.default_rng(0)

    def compute(study, backlog, anew=False):
        stop_at = backlog.left - most_fits
        while backlog.left:
            if backlog.left <= stop_at:
                raise KeyboardInterrupt
            outcome = blank_outcome(study, backlog.take(1))
            for results in outcome.results:
                columns = results.columns
                for column in columns.values():
                    if column.dtype.kind == "f":
                        rng.random(out=column, dtype=column.dtype)
                epsilon = results.samples * EPSILONS // study.layouts[0].n_samples / 20
                columns["bias"] += epsilon * np.abs(results.settings - SIGMAS / 2) / 4
                columns["bias_limit"][:], columns["n_clean"][:], columns["n_found"][:] = 1, 150, 3
                columns["status"][:], columns["converged"][:] = DONE, True
            outcome.seconds = outcome.n_fits * 1e-5
            backlog.settle(outcome)
            yield outcome

    yield compute
