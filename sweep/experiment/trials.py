"""One trial: make a sample, fit it, and measure the fit. What neighbouring cells share is made once."""

from dataclasses import dataclass
from functools import lru_cache

from algorithms.core.fit import Fit, RegressionFit
from algorithms.core.sharing import Memo, sharing
from sweep.engine.config.values import Value, text
from sweep.engine.grid.layout import Layout
from sweep.engine.grid.outputs import Outputs
from sweep.engine.grid.study import Coordinates, Row, Study, Timer
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.sample import Sample, with_outliers
from sweep.experiment.measures.comparison import Comparison, Truth
from sweep.experiment.measures.preview import preview_fit, preview_sample
from sweep.experiment.measures.table_rows import table_fit, table_rows
from sweep.experiment.measuring import Measurer, traits_of
from sweep.experiment.methods import Method, make_method
from sweep.experiment.roles import CONSTANT
from sweep.experiment.samples import given_truth, make_dataset, make_sample, raw_dataset, seed_of
from sweep.experiment.searching import Search, SearchedCell, search_at, searches_anything

Pairs = tuple[tuple[str, Value], ...]

CLEAN_FIT_BYTES = 64 * 2**20


@dataclass(frozen=True, eq=False)
class _Case:
    """One sample, with what its fits share."""

    at: Coordinates
    dataset: Dataset
    dataset_key: Pairs
    truth: Truth | None  # None where each method's own fit to the clean points is the truth
    sample: Sample
    seed: int
    memo: Memo
    traits: frozenset[str]
    search: Search | None  # if there is one, the sample holds the clean points alone


class RobustnessTrials:
    def __init__(self, study: Study, timer: Timer) -> None:
        self._study, self._timer = study, timer
        self._case = lru_cache(1)(self._make_case)
        self._dataset = lru_cache(2)(self._make_dataset)
        self._setting = lru_cache(2**14)(study.setting)
        self._method = lru_cache(2**14)(self._make_method)
        self._measurers = {layout.algorithm: Measurer(study, layout, timer) for layout in study.layouts}
        self._clean_fits: dict[tuple[Method, Pairs, int], Truth] = {}
        self._previewed = -1, ""
        self._has_searches = searches_anything(study)

    def run(self, sample: int, column: int, row: Row) -> Outputs | None:
        case, layout = self._case(sample), self._setting(column)[0]
        previews = () if case.at["repeat"] else layout.preview_variables
        is_table = bool(previews) and case.at["dataset"] in layout.attributes.get("tables", ())
        if previews and self._previewed != (sample, layout.algorithm):
            self._previewed = sample, layout.algorithm  # once is enough for all its settings
            shared = preview_sample(case.sample)
            if is_table:
                shared |= table_rows(*raw_dataset(self._study, case.at))
            row.update({name: values for name, values in shared.items() if name in previews})
        previews_rows = is_table and "row_label" in previews
        if case.search:
            return self._search(case, case.search, column, row, previews_rows)
        read = (
            tuple((dim, case.at[dim]) for dim in layout.sample_axes_read) if layout.sample_axes_read else ()
        )
        method = self._method(column, read)
        with sharing(case.memo):
            began = self._timer.now()
            fit = method.fit(case.sample, case.seed)
            row["seconds"] = self._timer.now() - began
            comparison = Comparison(case.sample, fit, case.truth or self._clean_fit(case, method, fit))
        declared = self._measurers[layout.algorithm].measure(comparison, case.traits, case.seed, row)
        if case.truth is None:
            _cut_to_cube(row, layout)
        if "fitted_label" in previews:
            row.update(preview_fit(comparison))
        if previews_rows:
            row.update(table_fit(comparison))
        return declared

    def _search(self, case: _Case, search: Search, column: int, row: Row, with_rows: bool) -> Outputs | None:
        layout, setting = self._setting(column)
        cell = SearchedCell(self._study, layout, {**case.at, **setting}, search, case.dataset, case.truth)
        clean, comparison = cell.fill(self._timer, row)
        if with_rows:  # without an axis for ε, the user's rows are labelled as they came
            row.update(table_fit(clean if search.is_for_breakdown or comparison is None else comparison))
        if comparison is None:
            return None
        declared = self._measurers[layout.algorithm].measure(comparison, case.traits, case.seed, row)
        if search.tolerance:
            row["bias_limit"] = search.tolerance
        if case.truth is None:
            _cut_to_cube(row, layout)
        # The previewed rows come first in the fit's own sample, unless cells were replaced.
        previews_fit = not case.at["repeat"] and "fitted_label" in layout.preview_variables
        if previews_fit and comparison.sample.dataset_rows is None:
            row.update(preview_fit(Comparison(case.sample, comparison.fit, comparison.truth)))
        return declared

    def _clean_fit(self, case: _Case, method: Method, fit: Fit | RegressionFit) -> Truth:
        """Without labels, the truth is what the same method makes of the data as they came."""
        dataset, key = case.dataset, (method, case.dataset_key, case.seed)
        if key not in self._clean_fits:
            if len(self._clean_fits) * dataset.X.nbytes * 2 > CLEAN_FIT_BYTES:
                self._clean_fits.clear()
            if case.at["epsilon"]:
                self._timer.restart()
                fit = method.fit(with_outliers(dataset, None, 0), case.seed)
            if isinstance(fit, RegressionFit):
                self._clean_fits[key] = Truth(dataset, fit.coef, None)
            else:
                labels = None if fit.labels is None else fit.labels[: len(dataset.X)]
                self._clean_fits[key] = Truth(dataset, fit.centers, labels)
        return self._clean_fits[key]

    def _make_case(self, position: int) -> _Case:
        study, layout = self._study, self._study.layouts[0]
        at = layout.values_at(layout.sample_axes, position)
        key = f"dataset.{text(at['dataset'])}"
        dataset_key = tuple((dim, at[dim]) for dim in ("dataset", *layout.nodes[key].swept))
        repeat = 0 if CONSTANT in study.functions[key].traits else at["repeat"]
        dataset, truth = self._dataset((("repeat", repeat), *dataset_key))
        search = search_at(study, at) if self._has_searches else None
        sample = with_outliers(dataset, None, 0) if search else make_sample(study, dataset, at)
        return _Case(
            at,
            dataset,
            dataset_key,
            truth,
            sample,
            seed_of(study, "fit", at),
            Memo(sample.X),
            traits_of(dataset),
            search,
        )

    def _make_dataset(self, at: Pairs) -> tuple[Dataset, Truth | None]:
        dataset = make_dataset(self._study, dict(at))
        return dataset, given_truth(dataset)

    def _make_method(self, column: int, read: Pairs) -> Method:
        layout, setting = self._setting(column)
        return make_method(self._study, layout, dict(read) | setting)


def _cut_to_cube(row: Row, layout: Layout) -> None:
    """A fit to unlabelled points may find any number of clusters, even one for each point."""
    outputs = layout.outputs
    for name, variable in outputs.variables.items():
        if variable.dims[:1] == ("cluster",) and row.get(name) is not None:
            row[name] = row[name][: outputs.sizes["cluster"]]
