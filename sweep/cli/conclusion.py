"""What a run ends with: a table of results, the main figures, and what to do next."""

import hashlib
import json
import shutil
import sys
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sweep.cli.imports import skip_dask_arrays
from sweep.cli.outputs import beside
from sweep.cli.printing import print_table
from sweep.engine.store.files import DOCUMENT
from sweep.engine.store.folders import Folder
from sweep.shell import quoted

Places = Mapping[str, Mapping[str, Any]]  # for each cube, the config's positions on its axes


def print_conclusion(store: Folder, places: Places, state: str, by: str | None, *, changed: bool) -> None:
    """Print the results at ``places``. ``state`` is any text that changes when those results do."""
    folder = beside(store, "-figures")
    record = folder / ".drawn.json"
    stamp = hashlib.sha256((store.read(DOCUMENT) or b"") + f"{state} {by} {store}".encode()).hexdigest()
    conclusion = json.loads(record.read_text()) if record.is_file() and not changed else {}
    if conclusion.get("stamp") != stamp or not all(Path(path).is_file() for path in conclusion["figures"]):
        conclusion = _conclude(store, places, by, folder) | {"stamp": stamp}
        record.with_suffix(".partial").write_text(json.dumps(conclusion))
        record.with_suffix(".partial").replace(record)
    for sentence in conclusion["sentences"]:
        print(_wrapped(sentence), end="\n\n")
    if conclusion["rows"]:
        print_table(conclusion["header"], conclusion["rows"])
    for note in conclusion["notes"]:
        print(_wrapped(note))
    print(f"\nstore    {store}")
    steps = [f"sweep report {quoted(store)}", *conclusion["commands"]]
    for title, lines in (("figures", conclusion["figures"]), ("next", steps)):
        for number, line in enumerate(lines):
            print(f"{'' if number else title:9}{line}")


def _wrapped(text: str) -> str:
    """Cut to the width of a terminal; in a log, a sentence keeps one line."""
    if not sys.stdout.isatty():
        return text
    width = min(shutil.get_terminal_size().columns, 110)
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(map(wrapper.fill, text.splitlines()))


def _conclude(store: Folder, places: Places, by: str | None, folder: Path) -> dict[str, Any]:
    """The words, table and figures for what the config asks for."""
    from sweep.loading import load
    from sweep.plot import write_figures
    from sweep.report.preloading import preloaded
    from sweep.report.rankings import at_recommended_count
    from sweep.report.summary import summary
    from sweep.rows.stored import tables_in

    skip_dask_arrays()
    stored = load(store.location)
    whole = preloaded({name: stored[name].to_dataset() for name in places})
    cubes = {name: whole[name].isel(own) for name, own in places.items()}
    result = summary(cubes, by, whole)
    commands: list[str] = []
    if tables_in(cubes):  # only then are the readers and writers of tables worth importing
        from sweep.report.found import apply_commands

        commands = apply_commands(cubes, result.counts, str(store))
    folder.mkdir(parents=True, exist_ok=True)
    return {
        "sentences": result.sentences,
        "header": list(map(str, result.table.columns)),
        "rows": result.table.to_numpy().tolist(),
        "notes": result.notes,
        "figures": list(map(str, write_figures(at_recommended_count(cubes, result.counts), folder, by))),
        "commands": commands,
    }
