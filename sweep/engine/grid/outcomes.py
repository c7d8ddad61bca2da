"""What a batch of cells gives back: numbers, which only the driver writes."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sweep.engine.config.values import without_credentials
from sweep.engine.grid.cells import Ints
from sweep.engine.grid.study import Study
from sweep.engine.grid.variables import Columns, blank, cell_variables
from sweep.status import FAILED


@dataclass(frozen=True)
class Results:
    """Fits of one algorithm, by their positions among the config's samples and settings."""

    samples: Ints
    settings: Ints
    columns: Columns

    @staticmethod
    def joined(parts: Sequence["Results"]) -> "Results":
        samples, settings = (
            np.concatenate([getattr(p, side) for p in parts]) for side in ("samples", "settings")
        )
        return Results(samples, settings, Results.joined_columns([part.columns for part in parts]))

    @staticmethod
    def joined_columns(parts: Sequence[Columns]) -> Columns:
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def first(self, count: int) -> "Results":
        columns = {name: column[:count] for name, column in self.columns.items()}
        return Results(self.samples[:count], self.settings[:count], columns)


@dataclass
class Outcome:
    results: dict[str, Results] = field(default_factory=dict)  # by algorithm
    errors: dict[tuple[str, int], dict[str, Any]] = field(default_factory=dict)  # by algorithm and key
    previews: dict[int, Columns] = field(default_factory=dict)  # by sample, one row each
    leftover: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # cells that were not reached
    seconds: float = 0.0  # of work, without compiling

    @staticmethod
    def empty(study: Study, cells: Ints) -> "Outcome":
        """With a blank row for each cell, in order."""
        samples, columns = np.divmod(cells, study.width)
        outcome = Outcome()
        for layout, first in zip(study.layouts, study.first_columns, strict=False):
            is_own = (columns >= first) & (columns < first + layout.n_settings)
            if count := int(is_own.sum()):
                rows = blank(cell_variables(layout), layout, count)
                outcome.results[layout.algorithm] = Results(samples[is_own], columns[is_own] - first, rows)
        return outcome

    @property
    def n_fits(self) -> int:
        return sum(len(results.samples) for results in self.results.values())

    @property
    def n_failed(self) -> int:
        return sum(int((results.columns["status"] == FAILED).sum()) for results in self.results.values())

    @property
    def n_bytes(self) -> int:
        tables = [*(results.columns for results in self.results.values()), *self.previews.values()]
        return sum(column.nbytes for columns in tables for column in columns.values())

    def fail(self, study: Study, cell: int, row: int, message: str, trace: str) -> None:
        """Mark a row failed. Messages that differ only in their numbers are one kind of error."""
        layout, at = study.locate(cell)
        message = without_credentials(message)[:2000]
        key = zlib.crc32(re.sub(r"0x\w+|\d+", "0", message).encode(errors="replace")) % (2**31 - 1) + 1
        columns = self.results[layout.algorithm].columns
        for name, variable in cell_variables(layout).items():
            columns[name][row] = variable.fill
        columns["status"][row], columns["error"][row] = FAILED, key
        example = {"message": message, "traceback": without_credentials(trace)[-8000:], "cell": at}
        self.errors.setdefault((layout.algorithm, key), example)


def failure(study: Study, cell: int, message: str, trace: str = "") -> Outcome:
    outcome = Outcome.empty(study, np.array([cell]))
    outcome.fail(study, cell, 0, message, trace)
    return outcome
