"""Reading ``epsilon = "search"`` and its tolerance from a config, and refusing searches that mean nothing."""

import inspect

from sweep import catalog
from sweep.engine.config.functions import Function, with_parameters
from sweep.engine.grid.binding import Binder, Binding
from sweep.engine.grid.layout import label_of
from sweep.engine.grid.study import Study
from sweep.errors import SweepError
from sweep.experiment.document import ExperimentDocument
from sweep.experiment.searches import findings, keys
from sweep.experiment.searches.keys import BREAKDOWN_SEARCH, SEARCH
from sweep.experiment.searching import searches_anything, searches_breakdown

SCORES = ("breakdown", "clean_bias")


def asks_for_search(binder: Binder) -> bool:
    epsilons = binder.grid.get("epsilon", ())
    if SEARCH in epsilons and len(epsilons) > 1:
        raise SweepError(
            'grid.epsilon: give "search" or a list of shares, not both. Run each into a store of its own.'
        )
    return SEARCH in epsilons


def bind_search(binder: Binder, binding: Binding, tolerance: float | None) -> None:
    """Add the search's node. The grid's ``tolerance`` is the search's alone, so it then leaves the grid."""
    if tolerance is not None and "tolerance" in binder.grid:
        raise SweepError("tolerance: it is given both above [grid] and under it. Keep one.")
    function = Function(keys.breakdown_search, catalog.revision("epsilon", SEARCH), {}, built_in=True)
    listed = list(inspect.signature(keys.breakdown_search).parameters.values())
    binder.functions[BREAKDOWN_SEARCH] = with_parameters(function, listed, ())
    if tolerance is not None:
        binder.tables[BREAKDOWN_SEARCH] = {"tolerance": tolerance}
    binder.bind(binding, BREAKDOWN_SEARCH)
    binder.grid.pop("tolerance", None)


def check_searches(binder: Binder, study: Study, document: ExperimentDocument) -> None:
    if searches_breakdown(study.layouts[0]):
        _check_breakdown_search(study, document)
    else:
        is_a_parameter = any("tolerance" in function.parameters for function in study.functions.values())
        if document.tolerance is not None or ("tolerance" in binder.grid and not is_a_parameter):
            raise SweepError(
                'tolerance: it belongs to epsilon = "search". With a list of shares, choose it afterwards: '
                "sweep.breakdown(cubes, tolerance=...)."
            )
    if not searches_anything(study):
        return
    if "epsilon" not in document.grid:
        raise SweepError(
            'grid.epsilon: missing. The contamination "worst" needs shares of outliers, or "search".'
        )
    taken = {*findings.OF_ANY_SEARCH, *findings.OF_A_BREAKDOWN_SEARCH, "outlier"}
    metrics = {label_of(key) for key in study.functions if key.startswith("metric.")}
    if clashes := sorted(taken & {*metrics, *(dim for layout in study.layouts for dim in layout.axes)}):
        raise SweepError(f"{clashes[0]!r} names what a search stores, so rename your axis or metric.")


def _check_breakdown_search(study: Study, document: ExperimentDocument) -> None:
    for key, node in study.layouts[0].nodes.items():
        if key.startswith("dataset.") and node.fixed.get("epsilon") == SEARCH:
            raise SweepError(
                f'{key} takes epsilon, but epsilon = "search" needs the same clean data at every share. '
                f"Give it one value under [{key}]."
            )
    if document.score not in (None, *SCORES):
        raise SweepError(
            f'score: with epsilon = "search", {document.score!r} would compare fits that have just broken. '
            f"Leave it out, or choose from: {', '.join(SCORES)}."
        )
