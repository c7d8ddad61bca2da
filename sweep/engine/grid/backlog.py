"""The cells that are still to be computed, handed out in batches of about equal cost."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from sweep.engine.grid.outcomes import Outcome
from sweep.engine.grid.placement import Ints, Mask

BATCH_SECONDS = 0.5
DRIVER_SECONDS = 0.02  # for each batch, with room to spare; so batches lengthen with the cluster
BATCH_BYTES = 4 * 2**20


def batch_seconds(n_workers: int) -> float:
    return max(BATCH_SECONDS, DRIVER_SECONDS * n_workers)


class Backlog:
    def __init__(self, missing: Mask) -> None:
        self._missing = missing.ravel()  # by cell number; a byte each is all that grows with the grid
        self._next = 0
        self._leading: deque[Ints] = deque()  # batches that go before the rest
        self._recent: deque[tuple[int, float, int]] = deque(maxlen=8)  # cells, seconds and bytes
        self.left = int(np.count_nonzero(self._missing))

    def take(self, n_workers: int) -> Ints:
        """The next batch; empty when nothing is left."""
        if self._leading:
            cells = self._leading.popleft()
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
            self._recent.append((outcome.n_fits, outcome.seconds, outcome.n_bytes))
        self.give_back(outcome.leftover)

    def give_back(self, cells: Ints) -> None:
        """Their batch was misjudged, so batches start small again, and slow cells spread over the workers."""
        if len(cells):
            self._missing[cells] = True
            self._next = min(self._next, int(cells.min()))
            self.left += len(cells)
            self._recent.clear()

    def lead_with(self, batches: Iterable[Ints]) -> None:
        """Hand these out next."""
        for cells in batches:
            self._missing[cells] = False
            self._leading.append(cells)

    def survey(self, count: int) -> None:
        """Hand out next, one by one, cells from all over the grid."""
        cells = scattered(self._missing, count, seed=None)  # so that another run tries others
        self.lead_with(cells[:, None])

    @property
    def is_surveying(self) -> bool:
        return bool(self._leading)

    def _batch_size(self, n_workers: int) -> int:
        if not self._recent:
            return 1
        cells, seconds, n_bytes = map(sum, zip(*self._recent, strict=True))
        size = min(
            batch_seconds(n_workers) * cells / seconds, 4 * cells, BATCH_BYTES * cells / max(n_bytes, 1)
        )
        # Batches shrink towards the end, so that workers finish together, as far as the driver keeps up.
        least_seconds = max(0.08, 0.4 * DRIVER_SECONDS * n_workers)
        tail = max(self.left / (3 * n_workers), least_seconds * cells / seconds)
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
