"""The time of a study, from a few timed cells."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sweep.engine.grid.backlog import scattered
from sweep.engine.grid.placement import Ints, Mask
from sweep.engine.grid.study import Study
from sweep.engine.run.supervising import Crash, Job, Supervisor

BUDGET_SECONDS = 0.5  # for all cubes together, though each gets one trial at least
TRIAL_SECONDS = 5.0
WARM_UP_SECONDS = 20.0  # a first call may import a large library
MOST_TRIALS = 20


@dataclass(frozen=True)
class Estimate:
    seconds: float  # on one core
    is_lower_bound: bool = False  # a trial was cut short
    error: str = ""  # of a trial that failed


def estimate(supervisor: Supervisor, study: Study, missing: Mapping[str, Mask]) -> dict[str, Estimate]:
    """For each algorithm with missing cells."""
    job = Job("estimate", study.packed, study.time_limit)
    estimates = {}
    for layout, first_column in zip(study.layouts, study.first_columns, strict=False):
        wanted = missing[layout.algorithm]
        if not wanted.any():
            continue
        trials: list[Ints] = []
        for sample in (scattered(wanted, MOST_TRIALS) // layout.n_settings).tolist():
            # Several cells of one sample, since in a run they share work.
            settings = np.sort(scattered(wanted[sample], 12, seed=len(trials)))
            trials.append(sample * study.width + first_column + settings)
        each = _seconds_per_call(supervisor, study, job, trials)
        n_calls = study.count_calls(np.arange(len(wanted)), wanted.sum(axis=1))
        estimates[layout.algorithm] = replace(each, seconds=each.seconds * n_calls)
    return estimates


def _seconds_per_call(supervisor: Supervisor, study: Study, job: Job, trials: list[Ints]) -> Estimate:
    budget = BUDGET_SECONDS / len(study.layouts)
    n_calls, seconds, error = 0, 0.0, ""
    for number, cells in enumerate([trials[0][:1], *trials]):  # the first only warms up
        watch = _Stopwatch(budget, TRIAL_SECONDS if number else WARM_UP_SECONDS)
        result = supervisor.run(job, cells, watch)
        supervisor.measure_memory()
        if isinstance(result, Crash):
            n_begun = max(supervisor.clock.n_restarts, 1)
            is_lower_bound = result.is_timeout and n_begun == 1
            return Estimate(
                watch.seconds / n_begun, is_lower_bound, "" if result.is_timeout else result.message
            )
        error = error or next((example["message"] for example in result.errors.values()), "")
        if number:
            n_calls += sum(study.count_calls(each.samples) for each in result.results)
            seconds += result.seconds
        if seconds > budget:
            break
    return Estimate(seconds / n_calls, error=error)


@dataclass
class _Stopwatch:
    """Lets a trial begin no cell after ``budget`` seconds, and stops it after ``limit``."""

    budget: float
    limit: float
    seconds: float = 0.0
    _began: float | None = None

    def __call__(self, supervisor: Supervisor) -> str | None:
        clock = supervisor.clock
        if clock.position < 0:
            return None
        self._began = self._began or clock.now()
        self.seconds = clock.now() - self._began
        if self.seconds > self.budget:
            clock.end_batch_after(clock.position)
        # Many calls in one cell show their pace well before the limit.
        is_enough = self.seconds > self.limit or (self.seconds > 1 and clock.n_restarts > 5)
        return "TimeoutError" if is_enough else None
