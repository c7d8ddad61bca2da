"""An algorithm at one setting, with its kernel, fuzzifier or loss built."""

import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from algorithms.core.fit import Fit, RegressionFit
from sweep import catalog
from sweep.engine.config.functions import Function, alterable
from sweep.engine.config.values import text
from sweep.engine.grid.layout import Layout
from sweep.engine.grid.study import Coordinates, Study
from sweep.experiment.data.sample import Sample
from sweep.experiment.returns import as_fit, as_regression_fit
from sweep.experiment.roles import ESTIMATOR, FACTORY
from sweep.experiment.samples import with_epsilon


@dataclass(frozen=True, eq=False)
class Method:
    function: Function
    arguments: dict[str, Any]

    @cached_property
    def _alterable(self) -> list[str]:
        return [name for name in alterable(self.arguments) if name not in self.function.takes_roles]

    def fit(self, sample: Sample, seed: int) -> Fit | RegressionFit:
        """The function gets copies, so it can alter no other fit."""
        function = self.function
        arguments = self.arguments.copy()
        for name in self._alterable:
            arguments[name] = copy.deepcopy(arguments[name])
        if sample.y is not None:
            returned = function.seeded_call(seed, (sample.X.copy(), sample.y.copy()), arguments)
            return as_regression_fit(returned, sample.X)
        n_clusters = sample.clean.n_clusters
        if ESTIMATOR not in function.traits:
            n_clusters = arguments.pop("n_clusters", n_clusters)
        return as_fit(function.seeded_call(seed, (sample.X.copy(), n_clusters), arguments), sample.X)


def make_method(study: Study, layout: Layout, at: Coordinates) -> Method:
    return Method(study.functions[layout.root], _arguments(study, layout, layout.root, at))


def _arguments(study: Study, layout: Layout, key: str, at: Coordinates) -> dict[str, Any]:
    node, given = layout.nodes[key], with_epsilon(study.given(layout, key, at), at)
    arguments = study.functions[key].arguments(given)
    for role in node.takes:
        child = f"{role}.{text(given.get(role, node.defaults.get(role)))}"
        if child in layout.nodes:
            function = study.functions[child]
            component = partial(function.call, **_arguments(study, layout, child, at))
            arguments[role] = catalog.as_component(
                role, component() if FACTORY in function.traits else component
            )
    return arguments
