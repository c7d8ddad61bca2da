"""What a run says while it works: a bar on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from threading import Thread

Advance = Callable[[int, int], None]  # takes the fits finished so far, and how many of them failed


def duration(seconds: float) -> str:
    for limit, unit, name in ((100, 1, "s"), (100 * 60, 60, "min"), (48 * 3600, 3600, "h")):
        if seconds < limit:
            return f"{seconds / unit:.{int(seconds / unit < 9.95)}f} {name}"
    return f"{seconds / 86400:,.1f} days"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


class Progress:
    def __init__(self, shown: bool = True, ending: Sequence[str] = ()) -> None:
        """``ending``: the modules that will show the results."""
        self._importing = Thread(target=lambda: list(map(import_module, ending)), daemon=True)
        self._shown = shown
        self._told: set[str] = set()

    def prepare_ending(self) -> None:
        """Import while the workers compute. Afterwards, all cores but one would wait for it."""
        if self._importing.ident is None:
            self._importing.start()

    def wait_until_prepared(self) -> None:
        if self._importing.is_alive():
            self._importing.join()

    def tell(self, message: str) -> None:
        """Each message once."""
        if self._shown and message not in self._told:
            self._told.add(message)
            with suppress(OSError):  # a run goes on when nobody reads it any more
                print(message, file=sys.stderr, flush=True)

    @contextmanager
    def tracking(self, total: int, noun: str) -> Iterator[Advance]:
        pace = _Pace(total, noun)
        if not (self._shown and sys.stderr.isatty()):
            yield lambda finished, failed: self._line(pace, finished, failed)
            return
        from rich import console, progress

        columns = (progress.BarColumn(), progress.TextColumn("{task.description}"))
        with progress.Progress(*columns, console=console.Console(stderr=True), refresh_per_second=4) as bar:
            task = bar.add_task(pace.describe(0, 0), total=total)
            yield lambda finished, failed: bar.update(
                task, completed=finished, description=pace.describe(finished, failed)
            )

    def _line(self, pace: "_Pace", finished: int, failed: int) -> None:
        description, elapsed = pace.describe(finished, failed), time.monotonic() - pace.began
        if elapsed > pace.next_line:  # ever less often, so that a long run leaves a short log
            pace.next_line = elapsed + min(max(5, elapsed / 4), 300)
            self.tell(description)


class _Pace:
    def __init__(self, total: int, noun: str) -> None:
        self._noun = noun
        self.total, self.began, self.next_line = total, time.monotonic(), 3.0
        self._first: tuple[int, float] | None = None  # start-up and compiling say nothing about the pace

    def describe(self, finished: int, failed: int) -> str:
        now, finished = time.monotonic(), min(finished, self.total)  # a lost batch may be computed twice
        parts = [f"{finished:,} of {counted(self.total, self._noun)} ({finished * 100 // self.total}%)"]
        if failed:
            parts.append(f"{failed:,} failed")
        if self._first is None or self._first[0] < min(16, self.total / 20):
            self._first = (finished, now)
        elif self._first[0] < finished < self.total and now > self._first[1]:  # Windows ticks every 16 ms
            rate = (finished - self._first[0]) / (now - self._first[1])
            parts.append(f"{duration((self.total - finished) / rate)} left")
        return ", ".join(parts)
