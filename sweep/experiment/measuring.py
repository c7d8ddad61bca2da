"""Taking a cube's measures of a fit. Built-in ones and a user's metrics are called alike."""

import copy
import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from sweep.engine.grid.layout import Layout, label_of
from sweep.engine.grid.outputs import Outputs, Variable
from sweep.engine.grid.study import Row, Study, Timer
from sweep.engine.plain.trials import as_numbers, check_names
from sweep.engine.run.batches import MeasureFailed
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.measures.comparison import Comparison
from sweep.experiment.measures.table import MEASURES
from sweep.experiment.names import RESERVED


def traits_of(data: Dataset) -> frozenset[str]:
    """What a built-in measure may need of a dataset."""
    traits = {
        "outlines": data.outlines is not None and data.X.shape[1] == 2,
        "covariances": data.covariances is not None,
        "unlabelled": data.y is None and data.centers is None,
    }
    return frozenset(trait for trait, holds in traits.items() if holds)


def traits_of_cube(study: Study, layout: Layout) -> frozenset[str]:
    """Those that hold for all its datasets. The empty one is for measures that need nothing."""
    traits = {"", *study.functions[layout.root].traits}
    if study.options["score"] == "cohesion":
        traits.add("unlabelled")
    return frozenset(traits)


class Measurer:
    def __init__(self, study: Study, layout: Layout, timer: Timer) -> None:
        self._study, self._layout, self._timer = study, layout, timer
        self._seed = 0
        self._returned: dict[str, Variable] = {}  # by the metrics, for the current cell
        self._declared: dict[tuple[str, ...], Outputs] = {}
        self._measures = cache(self._list_measures)

    def measure(self, comparison: Comparison, traits: frozenset[str], seed: int, row: Row) -> Outputs | None:
        """Add to ``row``, and declare what the metrics returned. A measure that raises leaves NaN."""
        self._seed, self._returned = seed, {}
        errors: dict[str, BaseException] = {}
        for name, compute, variable in self._measures(traits):
            try:
                value = compute(comparison)
            except (Exception, SystemExit) as error:
                errors[name] = error
                if name in MEASURES or variable in self._returned:
                    continue
                value, self._returned[variable] = math.nan, self._variable(name, variable)
            if type(value) is dict:
                row.update(value)
            else:
                row[variable] = value
        if errors:
            row["metric_error"] = MeasureFailed(errors)
        if not self._returned:
            return None
        return self._declared.setdefault(tuple(self._returned), Outputs(self._returned))

    def _list_measures(self, traits: frozenset[str]) -> list[tuple[str, Callable[[Comparison], Any], str]]:
        """Each one's name, its function, and the variable for a result that is no dict."""
        layout, listed = self._layout, []
        traits |= traits_of_cube(self._study, layout)
        for name in layout.measures:
            if name not in MEASURES:
                listed.append((name, self._metric(name), label_of(name)))
                continue
            variable = next(iter(MEASURES[name].variables))
            if MEASURES[name].needs in traits and variable in layout.outputs.variables:
                listed.append((name, MEASURES[name].compute, variable))
        return listed

    def _metric(self, key: str) -> Callable[[Comparison], Any]:
        function = self._study.functions[key]
        arguments = function.arguments(self._study.given(self._layout, key, {}))

        def compute(comparison: Comparison) -> Mapping[str, float]:
            self._timer.begin_metric()
            rule = getattr(comparison.fit, "rule", None)  # not copied: it may hold a whole model, or a lock
            sample, fit, own = copy.deepcopy((comparison.sample, comparison.fit, arguments), {id(rule): rule})
            numbers = as_numbers(function.seeded_call(self._seed, (sample, fit), own), label_of(key))
            check_names(numbers, self._layout)
            for name in numbers:
                is_anothers = name != label_of(key) and f"metric.{name}" in self._layout.measures
                if name in RESERVED or name in self._returned or is_anothers:
                    raise ValueError(f"the name {name!r} is taken. Return it under another")
            self._returned |= {name: self._variable(key, name) for name in numbers}
            return numbers

        return compute

    def _variable(self, key: str, name: str) -> Variable:
        return Variable(name, maximise=self._study.functions[key].source.get("maximise", False), measure=key)
