"""How a benchmark measures, and the row that it reports."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Ratio:
    """Our seconds beside a peer's, for the same work. ``target`` is the least speed-up that we aim for."""

    work: str
    peer: str
    ours: float
    theirs: float
    target: float | None
    note: str = ""

    def cells(self) -> tuple[str, ...]:
        ratio = self.theirs / self.ours
        verdict = "" if self.target is None else _verdict(f"{self.target:g}×", ratio >= self.target)
        theirs = f"{self.peer}: {duration(self.theirs)}"
        return self.work, duration(self.ours), theirs, f"{ratio:.1f}×", verdict, self.note


@dataclass(frozen=True)
class Bound:
    """A measurement with a ceiling, or with a floor if ``at_least``."""

    work: str
    value: float
    unit: str
    target: float | None
    at_least: bool = False
    note: str = ""

    def cells(self) -> tuple[str, ...]:
        verdict = ""
        if self.target is not None:
            met = self.value >= self.target if self.at_least else self.value <= self.target
            verdict = _verdict(f"{'≥' if self.at_least else '≤'} {self.target:,g} {self.unit}", met)
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return self.work, f"{value} {self.unit}", "", "", verdict, self.note


def _verdict(target: str, met: bool) -> str:
    return target if met else f"{target} **missed**"


def print_table(rows: Iterable[Ratio | Bound]) -> None:
    """Print the rows as they are measured, on one thread unless a row asks for more."""
    print("| work | robust-sweep | peer | ratio | target | note |\n|---|---|---|---|---|---|")
    with threadpool_limits(1):
        for row in rows:
            print("|", " | ".join(row.cells()), "|", flush=True)


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def side_by_side(*calls: Callable[[], object], budget: float = 1.0) -> list[float]:
    """The least CPU seconds of each call, taking turns for two rounds and then until ``budget`` is spent."""
    best = [float("inf")] * len(calls)
    rounds, began = 0, time.perf_counter()
    while rounds < 2 or time.perf_counter() - began < budget:
        for index, call in enumerate(calls):
            turn_ends = time.perf_counter() + 0.02  # quick calls repeat, so each is timed with warm caches
            while True:
                start = time.process_time()
                call()
                best[index] = min(best[index], time.process_time() - start)
                if time.perf_counter() > turn_ends:
                    break
        rounds += 1
        if rounds == 1:
            began = time.perf_counter()
    return best
