"""What a batch of cells gives back: numbers, which only the driver writes."""

import re
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sweep.engine.config.credentials import without_credentials
from sweep.engine.grid.outputs import Columns, Outputs
from sweep.engine.grid.placement import Ints
from sweep.engine.grid.study import Study
from sweep.status import FAILED


@dataclass(frozen=True)
class Results:
    """Cells of one cube that have the same outputs, by their positions in the config's cube."""

    algorithm: str
    samples: Ints
    settings: Ints
    columns: Columns
    outputs: Outputs  # declares the columns


@dataclass
class Outcome:
    results: list[Results] = field(default_factory=list)
    errors: dict[tuple[str, int], dict[str, Any]] = field(default_factory=dict)  # by algorithm and key
    leftover: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # cells that were not reached
    seconds: float = 0.0  # of work, without compiling
    cpu: str = ""  # the kind that did the work

    @property
    def n_fits(self) -> int:
        return sum(len(results.samples) for results in self.results)

    @property
    def n_failed(self) -> int:
        return sum(int((results.columns["status"] == FAILED).sum()) for results in self.results)

    @property
    def n_bytes(self) -> int:
        return sum(column.nbytes for results in self.results for column in results.columns.values())

    def note_error(self, study: Study, cell: int, message: str, trace: str) -> int:
        """Returns the error's key. Messages that differ only in their numbers are one kind of error."""
        layout, at = study.locate(cell)
        message = without_credentials(message)[:2000]
        key = zlib.crc32(re.sub(r"0x\w+|\d+", "0", message).encode(errors="replace")) % (2**31 - 1) + 1
        example = {"message": message, "traceback": without_credentials(trace)[-8000:], "cell": at}
        self.errors.setdefault((layout.algorithm, key), example)
        return key

    def add_failure(self, study: Study, cell: int, message: str, trace: str = "") -> None:
        sample, column = divmod(cell, study.width)
        layout, setting = study.cube_of(column)
        columns = layout.outputs.blank(("status", "error"), 1)
        columns["status"][0], columns["error"][0] = FAILED, self.note_error(study, cell, message, trace)
        outputs = Outputs({name: layout.outputs.variables[name] for name in columns})
        self.results.append(
            Results(layout.algorithm, np.array([sample]), np.array([setting]), columns, outputs)
        )
