"""A cell whose outliers are searched for: the worst ones, the fewest that break the fit, or both."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from algorithms.core.fit import Fit, RegressionFit
from sweep.engine.grid.layout import Layout
from sweep.engine.grid.study import Coordinates, Row, Study, Timer
from sweep.engine.run.batches import MeasureFailed
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.sample import Sample, count_outliers, with_outliers
from sweep.experiment.measures.comparison import Comparison, Truth
from sweep.experiment.methods import make_method
from sweep.experiment.samples import contamination_key, draw_outliers, make_sample, replaces_cells, seed_of
from sweep.experiment.searches import keys
from sweep.experiment.searches.adversary import DEFAULT_BUDGET, Attack
from sweep.experiment.searches.breakdown import FITS_ALLOWED
from sweep.experiment.searches.findings import findings, stored_outliers
from sweep.experiment.searches.problem import Problem, added_rows, default_reach
from sweep.status import DONE

# A breakdown search under the worst outliers spends one budget to show that one outlier fewer holds, and
# up to about one more on the way there.
BUDGETS_PER_BREAKDOWN = 2


@dataclass(frozen=True)
class Search:
    """What the config says of one cell's search. ``budget`` is None unless its outliers are the worst."""

    is_for_breakdown: bool
    tolerance: float | None = None
    budget: int | None = None
    reach: float | None = None

    @property
    def expected_fits(self) -> int:
        if self.budget is None:
            return 1 + FITS_ALLOWED
        return self.budget * (BUDGETS_PER_BREAKDOWN if self.is_for_breakdown else 1)


def searches_breakdown(layout: Layout) -> bool:
    return keys.BREAKDOWN_SEARCH in layout.nodes


def searches_anything(study: Study) -> bool:
    return searches_breakdown(study.layouts[0]) or any(f.call is keys.worst for f in study.functions.values())


def search_at(study: Study, at: Coordinates) -> Search | None:
    """None for a cell whose outliers are simply drawn."""
    layout, key = study.layouts[0], contamination_key(study, at)
    search = Search(searches_breakdown(layout))
    if search.is_for_breakdown:
        search = replace(search, **_numbers(study.given(layout, keys.BREAKDOWN_SEARCH, at)))
    if at.get("epsilon") != 0 and study.functions[key].call is keys.worst:
        return replace(replace(search, budget=DEFAULT_BUDGET), **_numbers(study.given(layout, key, at)))
    return search if search.is_for_breakdown else None


def _numbers(given: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if value != "auto"}


def expected_fits(study: Study) -> Iterator[int]:
    """For a cell of each sample, leaving out the repeats."""
    layout = study.layouts[0]
    for position in range(0, layout.n_samples, layout.n_repeats):
        search = search_at(study, layout.values_at(layout.sample_axes, position))
        yield search.expected_fits if search else 1


@dataclass(frozen=True, eq=False)
class SearchedCell:
    """``at`` holds all its coordinates. Without a ``truth``, the method's clean fit is the truth."""

    study: Study
    layout: Layout
    at: Coordinates
    search: Search
    dataset: Dataset
    truth: Truth | None

    def fill(self, timer: Timer, row: Row) -> tuple[Comparison, Comparison | None]:
        """Search, and put the findings into ``row``.

        Returns the fit to the clean data, and the fit that was found unless it broke by raising.
        """
        began = timer.now()
        problem, attack = self.run(timer)
        row["seconds"] = timer.now() - began
        row.update(findings(problem, attack, is_worst=self.search.budget is not None))
        if self.search.is_for_breakdown:
            row["breakdown"] = self._share(attack.count) if problem.is_broken(attack) else math.inf
            row["clean_bias"] = problem.unharmed.fit.bias
        if attack.error is None:
            return problem.unharmed.fit, attack.fit
        first = ", ".join(f"{value:.4g}" for value in attack.outliers[0][:8]) if len(attack.outliers) else ""
        attack.error.add_note(
            f"The search had put in {len(attack.outliers)} outliers, the first at ({first})."
        )
        if not self.search.is_for_breakdown:
            raise attack.error
        # The cell has its answer. The error is listed all the same, since it may be a mistake in the method.
        row["metric_error"] = MeasureFailed({"the fit at the breakdown point": attack.error})
        n_clean = len(self.dataset.X) - (len(attack.outliers) if self._replaces_cells else 0)
        n_outliers = len(problem.unharmed.fit.sample.X) - len(self.dataset.X) + len(attack.outliers)
        row.update(bias=math.inf, bias_limit=problem.tolerance, n_clean=n_clean, n_outliers=n_outliers)
        return problem.unharmed.fit, None

    def run(self, timer: Timer | None = None) -> tuple[Problem, Attack]:
        study, at, search, dataset = self.study, self.at, self.search, self.dataset
        seed = seed_of(study, "outliers", at)
        problem = Problem(dataset, partial(self.fit, timer=timer), self.truth, seed, search.tolerance)
        if search.budget is None:
            draw = partial(self._draw, timer)
            return problem, problem.breakdown_under(draw, self._replaces_cells)
        if search.is_for_breakdown:
            return problem, problem.breakdown_under_worst(search.budget, search.reach)
        count = count_outliers(len(dataset.X), float(at["epsilon"]))
        return problem, problem.worst(count, search.budget, search.reach)

    def replay(self, stored: Mapping[str, Any]) -> tuple[Sample, Fit | RegressionFit]:
        """One fit to the sample that the cell's ``stored`` variables describe."""
        if stored["status"] != DONE:
            _, attack = self.run()
            if attack.error:
                raise attack.error
            return attack.fit.sample, attack.fit.fit
        dataset = self.dataset
        epsilon = min(float(stored["breakdown"]), 0.5) if "breakdown" in stored else float(self.at["epsilon"])
        if self.search.budget is None or not epsilon:
            sample = make_sample(self.study, dataset, {**self.at, "epsilon": epsilon})
        else:
            count, seed = count_outliers(len(dataset.X), epsilon), seed_of(self.study, "outliers", self.at)
            reach = self.search.reach or default_reach(dataset, self.search.tolerance)
            outliers = stored_outliers(dataset, count, stored["worst_model"], stored["outliers"], seed, reach)
            sample = with_outliers(dataset, outliers, count)
        return sample, self.fit(sample)

    def fit(self, sample: Sample, timer: Timer | None = None) -> Fit | RegressionFit:
        """Each fit has the whole time limit. A method that names ``epsilon`` is told this sample's."""
        if timer:
            timer.restart()
        at = {"epsilon": self._share_in(sample), **self.at}
        return make_method(self.study, self.layout, at).fit(sample, seed_of(self.study, "fit", at))

    def _draw(self, timer: Timer | None, table: object, count: int) -> object:
        if timer:
            timer.restart()
        return draw_outliers(
            self.study, self.dataset, {"epsilon": self._share(count), **self.at}, table, count
        )

    @property
    def _replaces_cells(self) -> bool:
        return replaces_cells(self.study, self.at)

    def _share(self, count: int) -> float:
        """The ε that stands for so many outliers, or replaced cells."""
        if self._replaces_cells:
            return count / self.dataset.table().size
        return count / (len(self.dataset.X) + count)

    def _share_in(self, sample: Sample) -> float:
        rows = added_rows(sample)
        if sample.dataset_rows is None:
            return self._share(len(rows))
        originals = self.dataset.table()[sample.dataset_rows[len(sample.clean.X) :]]
        return self._share(int((rows != originals).sum()))
