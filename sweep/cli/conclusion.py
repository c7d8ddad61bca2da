"""What a run ends with: a table of results, the main figures, and what to do next."""

import hashlib
import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sweep.cli.outputs import beside
from sweep.cli.printing import print_table
from sweep.engine.store.files import DOCUMENT
from sweep.engine.store.folders import Folder

Places = Mapping[str, Mapping[str, Any]]  # for each cube, the config's positions on its axes


def print_conclusion(store: Folder, places: Places, state: str, *, changed: bool) -> None:
    """Print the results at ``places``. ``state`` is any text that changes when those results do."""
    conclusion = _conclusion(store, places, state, changed)
    print_table(conclusion["header"], conclusion["rows"])
    if conclusion["note"]:
        print(conclusion["note"])
    print(f"\nstore    {store}")
    for number, path in enumerate(conclusion["figures"]):
        print(f"{'' if number else 'figures':9}{path}")
    print(f"next     sweep report {shlex.quote(str(store))}")


def _conclusion(store: Folder, places: Places, state: str, changed: bool) -> dict[str, Any]:
    """The table and figures of what the config asks for. They are made again only after a change."""
    folder = beside(store, "-figures")
    note = folder / ".drawn.json"
    stamp = hashlib.sha256((store.read(DOCUMENT) or b"") + state.encode()).hexdigest()
    if not changed and note.is_file():
        earlier: dict[str, Any] = json.loads(note.read_text())
        if earlier["stamp"] == stamp and all(Path(path).is_file() for path in earlier["figures"]):
            return earlier
    from sweep.loading import load
    from sweep.plot import write_figures
    from sweep.report.tables import summary

    stored = load(store.location)
    cubes = {name: stored[name].to_dataset().isel(own) for name, own in places.items()}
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
