"""From a config without a dataset to a study."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sweep.engine.config.functions import (
    Function,
    found_object,
    how_to_name,
    signature_of,
    users_function,
    with_parameters,
)
from sweep.engine.config.importing import fresh_imports
from sweep.engine.config.reading import Config
from sweep.engine.grid.binding import Binder, Binding, Vocabulary
from sweep.engine.grid.layout import SAMPLE, Layout, Node
from sweep.engine.grid.outputs import BOOKKEEPING, Outputs
from sweep.engine.grid.study import Study, refuse_too_many
from sweep.engine.plain.trials import PlainTrials
from sweep.errors import SweepError

_FORM = "f(*, <parameters>, rng), returning a number, a dict of numbers or an xarray Dataset"


def resolve(config: Config, revisions: Mapping[str, object]) -> Study:
    """``revisions`` stand in for the source of our own functions, which a user's may call."""

    def find(role: str, label: str, table: Mapping[str, Any], folder: Path, _: Collection[str]) -> Function:
        where, use = f"{role}.{label}", table.get("use", label)
        if isinstance(use, str) and ":" not in use:
            raise SweepError(f"{where}: {use!r} names no function. {how_to_name(where, use)}")
        function = users_function(where, found_object(where, use, folder), use, revisions)
        listed = signature_of(where, function, _FORM)
        if any(each.kind is each.POSITIONAL_ONLY and each.default is each.empty for each in listed):
            raise SweepError(f"{where}: parameters are passed by name, so expected {_FORM}.")
        return with_parameters(function, listed, supplied=("rng",))

    outputs = Outputs(BOOKKEEPING | {"seconds": replace(BOOKKEEPING["seconds"], long_name="seconds")})
    layouts = []
    with fresh_imports():
        binder = Binder(config, Vocabulary(("algorithm",), find, reserved=("algorithm", *BOOKKEEPING)))
        for label in binder.cube_names():
            binding = Binding(nodes={SAMPLE: Node(swept=("repeat",))})
            binder.use_axis(binding, "repeat")
            binder.bind(binding, f"algorithm.{label}")
            layout = Layout(label, config.document.seed, binding.axes, binding.nodes, outputs=outputs)
            layouts.append(replace(layout, attributes={"kind": "function"}))
    binder.refuse_unused()
    refuse_too_many(layouts)
    return Study(tuple(layouts), binder.functions, PlainTrials, config.document.time_limit, noun="call")
