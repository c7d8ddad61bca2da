"""The cells that are still to be computed, handed out in batches of about equal cost."""

from collections import deque

import numpy as np

from sweep.engine.grid.cells import Ints, Mask
from sweep.engine.grid.outcomes import Outcome
from sweep.engine.grid.study import Study
from sweep.engine.grid.variables import cell_variables, row_bytes

BATCH_SECONDS = 0.5
BATCH_BYTES = 4 * 2**20


class Backlog:
    def __init__(self, study: Study, missing: Mask) -> None:
        self._missing = missing.ravel()  # by cell number; a byte each is all that grows with the grid
        self._next = 0
        self._urgent: deque[Ints] = deque()
        self._recent: deque[tuple[int, float]] = deque(maxlen=8)  # fits and seconds
        self._most = max(
            1, BATCH_BYTES // max(row_bytes(cell_variables(each), each) for each in study.layouts)
        )
        self.left = int(np.count_nonzero(self._missing))

    def take(self, n_workers: int) -> Ints:
        """The next batch; empty when nothing is left."""
        if self._urgent:
            cells = self._urgent.popleft()
        else:
            size, found = self._batch_size(n_workers), [np.empty(0, np.int64)]
            while size and self._next < len(self._missing):
                stretch = self._missing[self._next : self._next + 2**16]
                found.append(np.flatnonzero(stretch)[:size] + self._next)
                size -= len(found[-1])
                self._next = self._next + len(stretch) if size else int(found[-1][-1]) + 1
            cells = np.concatenate(found)
            self._missing[cells] = False
        self.left -= len(cells)
        return cells

    def settle(self, outcome: Outcome) -> None:
        if outcome.seconds:
            self._recent.append((outcome.n_fits, outcome.seconds))
        if len(cells := outcome.leftover):
            self._missing[cells] = True
            self._next = min(self._next, int(cells.min()))
            self.left += len(cells)

    def retry_alone(self, cells: Ints) -> None:
        self._urgent.extend(cells[:, None])
        self.left += len(cells)

    def survey(self, count: int) -> None:
        """Hand out next, one by one, cells from all over the grid."""
        cells = scattered(self._missing, count, seed=None)  # so that another run tries others
        self._missing[cells] = False
        self._urgent.extend(cells[:, None])

    @property
    def is_surveying(self) -> bool:
        return bool(self._urgent)

    def _batch_size(self, n_workers: int) -> int:
        if not self._recent:
            return 1
        fits, seconds = map(sum, zip(*self._recent, strict=True))
        size = min(BATCH_SECONDS * fits / seconds, 4 * fits, self._most)
        # Batches shrink towards the end, so that all workers finish together.
        tail = max(self.left / (3 * n_workers), 0.08 * fits / seconds)
        return max(1, int(min(size, tail)))


def scattered(wanted: Mask, count: int, seed: int | None = 0) -> Ints:
    """Up to ``count`` flat positions of True, in random order."""
    total = int(np.count_nonzero(wanted))
    ranks = np.random.default_rng(seed).choice(total, min(count, total), replace=False)
    positions, passed = np.empty(len(ranks), np.int64), 0
    for start in range(0, wanted.size, 2**20):
        found = np.flatnonzero(wanted.ravel()[start : start + 2**20])
        is_here = (ranks >= passed) & (ranks < passed + len(found))
        positions[is_here] = start + found[ranks[is_here] - passed]
        passed += len(found)
    return positions
