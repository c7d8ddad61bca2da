"""Time and memory of a study, from a few timed fits."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sweep.engine.config.importing import pack
from sweep.engine.grid.backlog import scattered
from sweep.engine.grid.cells import Ints, Mask
from sweep.engine.grid.study import Study
from sweep.engine.run.supervising import Fitter, Job

BUDGET_SECONDS = 0.5  # for all cubes together, though each gets one trial at least
TRIAL_SECONDS = 5.0
MOST_TRIALS = 20


@dataclass(frozen=True)
class Estimate:
    seconds: float  # on one core
    is_lower_bound: bool = False  # a trial was cut short
    error: str = ""  # of a trial that failed


def estimate(fitter: Fitter, study: Study, missing: Mapping[str, Mask]) -> dict[str, Estimate]:
    """For each algorithm with missing fits."""
    job = Job("estimate", pack(study), min(study.time_limit or math.inf, TRIAL_SECONDS))
    estimates = {}
    for layout, first_column in zip(study.layouts, study.first_columns, strict=False):
        wanted = missing[layout.algorithm]
        if wanted.any():
            trials: list[Ints] = []
            for sample in (scattered(wanted, MOST_TRIALS) // layout.n_settings).tolist():
                # Several fits of one sample, since in a run they share work.
                settings = np.sort(scattered(wanted[sample], 12, seed=len(trials)))
                trials.append(sample * study.width + first_column + settings)
            each = _seconds_per_fit(fitter, job, trials, BUDGET_SECONDS / len(study.layouts))
            estimates[layout.algorithm] = Estimate(
                each.seconds * wanted.sum(), each.is_lower_bound, each.error
            )
    return estimates


def _seconds_per_fit(fitter: Fitter, job: Job, trials: list[Ints], budget: float) -> Estimate:
    fits, seconds, error = 0, 0.0, ""
    for number, cells in enumerate([trials[0][:1], *trials]):  # the first only warms up, unless it is slow
        began = time.monotonic()
        outcome, loss = fitter.run(job, cells, budget, math.inf, lambda _: None)
        if loss:
            is_slow = loss.message.startswith("TimeoutError")
            return Estimate(time.monotonic() - began, is_slow, "" if is_slow else loss.message)
        error = error or next((example["message"] for example in outcome.errors.values()), "")
        if number or outcome.seconds > 1:
            fits, seconds = fits + outcome.n_fits, seconds + outcome.seconds
        if seconds > budget:
            break
    return Estimate(seconds / fits, error=error)
