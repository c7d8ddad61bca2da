"""When to give up on a sweep in which everything fails."""

import time
from typing import Any

from sweep.engine.config.values import describe
from sweep.engine.grid.backlog import Backlog
from sweep.engine.grid.outcomes import Outcome
from sweep.errors import EverythingFailed

# Perhaps only the first sample is at fault. So after a few failures, more cells are tried all over the grid.
SURVEY_AFTER, SURVEY_CELLS, SURVEY_SECONDS = 8, 200, 10


class FailureCount:
    def __init__(self, backlog: Backlog, noun: str, is_unproven: bool) -> None:
        """``is_unproven``: none of the algorithms in the backlog has a stored result."""
        self.n_finished = self.n_failed = 0
        self._backlog, self._noun, self._is_unproven = backlog, noun, is_unproven
        self._first_error: tuple[str, dict[str, Any]] | None = None
        self._surveyed_at: float | None = None

    def note(self, outcome: Outcome) -> None:
        """Raises EverythingFailed when it is time to stop."""
        self.n_finished += outcome.n_fits
        self.n_failed += outcome.n_failed
        for (algorithm, _), error in outcome.errors.items():
            self._first_error = self._first_error or (algorithm, error)
        if not self._is_unproven or self.n_failed < max(self.n_finished, SURVEY_AFTER):
            return
        if self._surveyed_at is None:
            self._surveyed_at = time.monotonic()
            self._backlog.survey(SURVEY_CELLS)
        is_slow = self.n_failed > 3 * SURVEY_AFTER and time.monotonic() > self._surveyed_at + SURVEY_SECONDS
        if self._backlog.left and (is_slow or not self._backlog.is_surveying):
            raise self.everything_failed()

    def everything_failed(self) -> EverythingFailed:
        assert self._first_error
        algorithm, error = self._first_error
        told = error["traceback"].strip()
        if error["message"] not in told:
            told = f"{error['message']}\n{told}".strip()
        first = f"{algorithm} at {describe(error['cell'])}"
        return EverythingFailed(
            f"Every {self._noun} that was tried has failed. The first, of {first}:\n\n{told}"
        )
