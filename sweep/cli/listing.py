"""``sweep list``."""

import inspect
import json
import textwrap
from collections.abc import Iterator
from pathlib import Path

from sweep import catalog
from sweep.engine.config.reading import shipped
from sweep.errors import SweepError, suggestion
from sweep.experiment.roles import find_function

Entry = tuple[str, str, str]  # name, summary, parameters


def show_built_ins(topic: str | None) -> None:
    topics = [*catalog.ROLES, "config", "plot"]
    chosen = [name for name in topics if topic is None or topic.lower() in (name, f"{name}s", f"{name}es")]
    if not chosen:
        raise SweepError(f"Nothing to list for {topic!r}. {suggestion(topic, topics)}")
    for name in chosen:
        if name == "config":
            entries = list(_configs())
        elif name == "plot":
            entries = list(_plots())
        else:
            entries = list(_functions(name))
        indent = " " * (max(len(entry[0]) for entry in entries) + 4)
        print(name)
        for label, summary, parameters in entries:
            print(
                textwrap.fill(
                    summary, 110, initial_indent=f"  {label}".ljust(len(indent)), subsequent_indent=indent
                )
            )
            if parameters:
                print(
                    textwrap.fill(
                        parameters, 110, initial_indent=f"{indent}  ", subsequent_indent=f"{indent}  "
                    )
                )
        print()


def _functions(role: str) -> Iterator[Entry]:
    for name in catalog.names(role):
        function = find_function(role, name, {}, Path(), ())
        defaults = {key: parameter.default for key, parameter in function.parameters.items()}
        shown = [
            f"{key}={json.dumps('none' if value is None else value, default=str)}"
            for key, value in defaults.items()
            if (key, value) != ("n_clusters", "dataset")
        ]
        yield name, _summary(function.call), "  ".join(shown)


def _configs() -> Iterator[Entry]:
    for name, path in shipped().items():
        yield name, path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# "), ""


def _plots() -> Iterator[Entry]:
    from sweep.plot import KINDS

    for name, function in KINDS.items():
        yield name, _summary(function), ""


def _summary(function: object) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0].replace("``", "")
