"""Computing cells: sample, fit, measurements. What neighbouring cells have in common is made once."""

import copy
import traceback
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from algorithms.core.fit import Fit, RegressionFit
from algorithms.core.sharing import Memo, sharing
from sweep.engine.config.values import Value, text
from sweep.engine.grid.cells import Ints
from sweep.engine.grid.layout import Layout
from sweep.engine.grid.outcomes import Outcome
from sweep.engine.grid.study import Coordinates, Study, call_seeded
from sweep.engine.grid.variables import PREVIEW, Columns, blank, has_previews, put
from sweep.engine.run.clock import Clock
from sweep.engine.run.measuring import Truth, measure
from sweep.engine.run.returns import as_fit, as_regression_fit
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.sample import Sample
from sweep.status import DONE

Pairs = tuple[tuple[str, Value], ...]

CLEAN_FIT_BYTES = 64 * 2**20


@dataclass(frozen=True, eq=False)
class Method:
    """An algorithm at one setting."""

    study: Study
    layout: Layout
    arguments: dict[str, Any]

    @cached_property
    def _has_mutable_arguments(self) -> bool:
        return any(isinstance(value, list | dict | set | np.ndarray) for value in self.arguments.values())

    def fit(self, sample: Sample, seed: int) -> Fit | RegressionFit:
        """The function gets copies, so it can alter no other fit."""
        function = self.study.functions[self.layout.root]
        arguments = copy.deepcopy(self.arguments) if self._has_mutable_arguments else dict(self.arguments)
        if sample.y is not None:
            returned = call_seeded(function, seed, (sample.X.copy(), sample.y.copy()), arguments)
            return as_regression_fit(returned, sample.X)
        n_clusters = sample.clean.n_clusters
        if not function.is_estimator:
            n_clusters = arguments.pop("n_clusters", n_clusters)
        return as_fit(call_seeded(function, seed, (sample.X.copy(), n_clusters), arguments), sample.X)


@dataclass(frozen=True, eq=False)
class _Case:
    """One sample, with what its fits share."""

    at: Coordinates
    sample: Sample
    seed: int
    memo: Memo
    truth: Truth | None
    clean_key: Pairs


class Bench:
    def __init__(self, study: Study, clock: Clock) -> None:
        self._study, self._clock = study, clock
        self._case = lru_cache(1)(self._make_case)
        self._clean = lru_cache(2)(self._make_clean)
        self._setting = lru_cache(2**14)(study.setting)
        self._method = lru_cache(2**14)(self._make_method)
        self._clean_fits: dict[tuple[Method, Pairs, int], Truth] = {}

    def compute(self, cells: Ints, deadline: float) -> Outcome:
        """The cells in order, until ``deadline`` seconds of work have passed; the rest are left over."""
        study, clock = self._study, self._clock
        outcome = Outcome.empty(study, cells)
        filled = dict.fromkeys(outcome.results, 0)
        began, current = clock.now(), -1
        # Inside this loop every microsecond shows in the cost of a cheap cell.
        with ExitStack() as shared:
            for position, cell in enumerate(cells.tolist()):
                if clock.begin(position) - began > deadline and position:
                    outcome.leftover = cells[position:]
                    break
                sample, column = divmod(cell, study.width)
                layout = self._setting(column)[0]
                row = filled[layout.algorithm]
                filled[layout.algorithm] = row + 1
                try:
                    if sample != current:
                        shared.close()
                        case, current = self._case(sample), sample
                        shared.enter_context(sharing(case.memo))
                        if case.at["repeat"] == 0 and has_previews(layout):
                            outcome.previews[sample] = _preview(case.sample, layout)
                    self._fill(case, layout, column, outcome.results[layout.algorithm].columns, row)
                except (Exception, SystemExit) as error:
                    outcome.fail(
                        study, cell, row, f"{type(error).__name__}: {error}", _users_traceback(error)
                    )
        outcome.results = {
            name: outcome.results[name].first(count) for name, count in filled.items() if count
        }
        outcome.seconds = clock.now() - began
        return outcome

    def _fill(self, case: _Case, layout: Layout, column: int, into: Columns, row: int) -> None:
        read = (
            tuple((dim, case.at[dim]) for dim in layout.sample_axes_read) if layout.sample_axes_read else ()
        )
        method, sample = self._method(column, read), case.sample
        began = self._clock.now()
        fit = method.fit(sample, case.seed)
        into["seconds"][row] = self._clock.now() - began
        truth = case.truth
        if truth is None:
            fit = copy.deepcopy(fit)  # a function may reuse its arrays in the next call
            truth = self._clean_fit(case, method, fit)
        measure(fit, truth, into, row)
        for name in layout.metrics:
            key = f"metric.{name}"
            metric, arguments = self._study.functions[key], self._study.arguments(layout, key, {})
            into[name][row] = _number(
                key, call_seeded(metric, case.seed, copy.deepcopy((sample, fit)), arguments)
            )
        into["n_clean"][row], into["n_outliers"][row] = len(sample.clean.X), sample.n_outliers
        into["status"][row] = DONE

    def _clean_fit(self, case: _Case, method: Method, fit: Fit | RegressionFit) -> Truth:
        """Without labels, the truth is what the same method makes of the clean points."""
        clean, key = case.sample.clean, (method, case.clean_key, case.seed)
        if key not in self._clean_fits:
            if len(self._clean_fits) * clean.X.nbytes * 2 > CLEAN_FIT_BYTES:
                self._clean_fits.clear()
            if case.sample.n_outliers:
                fit = copy.deepcopy(method.fit(Sample(clean, clean.X, clean.y), case.seed))
            found = (fit.centers, fit.labels) if isinstance(fit, Fit) else (fit.coef, None)
            self._clean_fits[key] = Truth(clean, *found)
        return self._clean_fits[key]

    def _make_case(self, position: int) -> _Case:
        study, layout = self._study, self._study.layouts[0]
        at = layout.coordinates(layout.sample_axes, position)
        key = f"dataset.{text(at['dataset'])}"
        clean_key = tuple((dim, at[dim]) for dim in ("dataset", *layout.nodes[key].swept))
        repeat = 0 if study.functions[key].is_constant else at["repeat"]
        clean, truth = self._clean((("repeat", repeat), *clean_key))
        sample = study.sample(clean, at)
        return _Case(at, sample, study.seed("fit", at), Memo(sample.X), truth, clean_key)

    def _make_clean(self, at: Pairs) -> tuple[Dataset, Truth | None]:
        clean = self._study.dataset(dict(at))
        sizes, n_clusters = self._study.layouts[0].sizes, 0 if clean.centers is None else len(clean.centers)
        if clean.X.shape[1] + (clean.y is not None) > sizes["feature"] or n_clusters > sizes.get(
            "cluster", 0
        ):
            raise ValueError(
                "the dataset has more features or clusters than in repeat 0, which sized the cubes"
            )
        parameters = clean.centers if clean.y is None else clean.coef
        return clean, None if parameters is None else Truth(clean, parameters, clean.labels)

    def _make_method(self, column: int, read: Pairs) -> Method:
        layout, setting = self._setting(column)
        return Method(self._study, layout, self._study.arguments(layout, layout.root, dict(read) | setting))


def _number(key: str, value: Any) -> float:
    if np.ndim(value) != 0 or np.asarray(value).dtype.kind not in "fiub":
        raise ValueError(f"expected {key} to return one number, not {value!r:.60}")
    return float(value)


def _preview(sample: Sample, layout: Layout) -> Columns:
    labels = np.full(len(sample.X), -1)
    labels[: len(sample.clean.X)] = 0 if sample.clean.labels is None else sample.clean.labels
    kept = np.linspace(0, len(labels) - 1, min(len(labels), layout.sizes["point"])).round().astype(int)
    points = sample.X[kept] if sample.y is None else np.column_stack([sample.X[kept], sample.y[kept]])
    columns = blank(PREVIEW, layout, 1)
    put(columns["sample"], 0, points)
    put(columns["sample_label"], 0, labels[kept])
    return columns


def _users_traceback(error: BaseException) -> str:
    """Without the engine's own outer frames."""
    engine, trace = str(Path(__file__).parents[2]), error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename.startswith(engine):
        trace = trace.tb_next
    return "".join(traceback.format_exception(type(error), error, trace))
