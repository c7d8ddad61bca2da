"""``sweep run``: the sweep, then a table of results and the main figures."""

import shlex
import sys
import time

from sweep.cli.conclusion import print_conclusion
from sweep.driver import execute
from sweep.engine.config.reading import read_config
from sweep.engine.run.workers import Where
from sweep.progress import Progress, counted, duration


def run_and_conclude(
    config: str,
    store: str | None,
    workers: int | None,
    scheduler: str | None,
    retry_failed: bool,
    recompute: list[str],
) -> int:
    began = time.monotonic()
    try:
        where = Where(scheduler=scheduler, workers=workers)
        tally = execute(read_config(config), store, where, retry_failed, recompute, Progress())
    except KeyboardInterrupt:
        again = "the same command" + " without --recompute" * bool(recompute)
        print(f"\nInterrupted. Results so far are stored; {again} goes on from there.", file=sys.stderr)
        return 130
    if tally.n_computed:
        took = duration(time.monotonic() - began)
        print(f"Computed {counted(tally.n_computed, 'fit')} in {took}.\n", flush=True)
    else:
        print(f"Nothing to compute: the store has all {counted(tally.n_fits, 'fit')}.\n")
    print_conclusion(tally.folder, tally.places, tally.state, changed=bool(tally.n_computed))
    quoted = shlex.quote(str(tally.folder))
    if tally.n_failed:
        print(f"\n{counted(tally.n_failed, 'fit')} failed. See why: sweep status {quoted}", file=sys.stderr)
    return int(tally.n_failed > 0)
