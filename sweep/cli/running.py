"""``sweep run``: the sweep, then a table of results and the main figures."""

import sys
import time

from sweep.cli.conclusion import print_conclusion
from sweep.driver import execute, read_config, troubles
from sweep.engine.driver import InterruptedAfterDiscarding
from sweep.engine.run.workers import WorkerChoice
from sweep.engine.store.updating import Requests
from sweep.progress import Progress, counted, duration
from sweep.shell import quoted

ENDING = ("sweep.engine.store.reading", "sweep.plot", "sweep.report.summary", "dask.base", "scipy.special")


def run_and_conclude(
    config: str, store: str | None, choice: WorkerChoice, requests: Requests, by: str | None
) -> int:
    began = time.monotonic()
    try:
        tally = execute(read_config(config), store, choice, requests, Progress(ending=ENDING))
    except KeyboardInterrupt as interrupt:
        print(f"\nInterrupted. {_how_to_go_on(requests, interrupt)}", file=sys.stderr)
        return 130
    if tally.n_computed:
        took = duration(time.monotonic() - began)
        print(f"Computed {counted(tally.n_computed, tally.noun)} in {took}.\n", flush=True)
    else:
        print(f"Nothing to compute: the store has all {counted(tally.n_fits, tally.noun)}.\n")
    print_conclusion(tally.folder, tally.places, tally.state, by, changed=bool(tally.n_computed))
    for line in troubles(tally):
        print(f"\n{line} See why: sweep status {quoted(tally.folder)}", file=sys.stderr)
    return int(tally.n_failed > 0)


def _how_to_go_on(requests: Requests, interrupt: KeyboardInterrupt) -> str:
    if not requests.recompute:
        return "Results so far are stored; the same command goes on from there."
    if isinstance(interrupt, InterruptedAfterDiscarding):
        return "Results so far are stored; the same command without --recompute goes on from there."
    return "Nothing has been recomputed yet: run the same command again, with --recompute."
