"""``sweep run``: the sweep, then a table of results and the main figures."""

import hashlib
import json
import shlex
import sys
import time
from pathlib import Path
from typing import Any

from sweep.cli.outputs import beside
from sweep.cli.printing import print_table
from sweep.driver import Tally, execute
from sweep.engine.config.reading import read_config
from sweep.engine.run.workers import Where
from sweep.engine.store.cubes import ROOT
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
    conclusion, quoted = _conclusion(tally), shlex.quote(str(tally.folder))
    print_table(conclusion["header"], conclusion["rows"])
    print(conclusion["note"], end="\n" * bool(conclusion["note"]))
    print(f"\nstore    {tally.folder}")
    for number, path in enumerate(conclusion["figures"]):
        print(f"{'' if number else 'figures':9}{path}")
    print(f"next     sweep report {quoted}")
    if tally.n_failed:
        print(f"\n{counted(tally.n_failed, 'fit')} failed. See why: sweep status {quoted}", file=sys.stderr)
    return int(tally.n_failed > 0)


def _conclusion(tally: Tally) -> dict[str, Any]:
    """The table and figures of what the config asks for. They are made again only after a change."""
    folder = beside(tally.folder, "-figures")
    note = folder / ".drawn.json"
    stamp = hashlib.sha256((tally.folder.read(ROOT) or b"") + tally.state.encode()).hexdigest()
    if not tally.n_computed and note.is_file():
        earlier: dict[str, Any] = json.loads(note.read_text())
        if earlier["stamp"] == stamp and all(Path(path).is_file() for path in earlier["figures"]):
            return earlier
    from sweep.loading import load
    from sweep.plot import write_figures
    from sweep.report.tables import summary

    stored = load(tally.folder.location)
    cubes = {name: stored[name].to_dataset().isel(places) for name, places in tally.places.items()}
    table = summary(cubes)
    folder.mkdir(parents=True, exist_ok=True)
    conclusion = {
        "stamp": stamp,
        "header": list(map(str, table.columns)),
        "rows": table.astype(str).to_numpy().tolist(),
        "note": table.attrs.get("note", ""),
        "figures": list(map(str, write_figures(cubes, folder))),
    }
    note.with_suffix(".partial").write_text(json.dumps(conclusion))
    note.with_suffix(".partial").replace(note)
    return conclusion
