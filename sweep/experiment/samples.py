"""The data of one cell: its dataset, and the sample that a contamination makes of it."""

import copy
from functools import partial
from typing import Any

from sweep.engine.config.values import text
from sweep.engine.grid.study import Coordinates, Study
from sweep.experiment.axes import OUTLIERS
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.sample import Sample, contaminate, prepare, replace_cells
from sweep.experiment.data.scaling import Scale
from sweep.experiment.measures.comparison import Truth
from sweep.experiment.roles import SCALES_ITSELF
from sweep.experiment.searches.keys import SEARCH


def seed_of(study: Study, stream: str, at: Coordinates) -> int:
    """No parameter enters a seed, so comparisons are paired, and a new axis changes nothing."""
    return study.seed(text(at["dataset"]), at["repeat"], stream)


def raw_dataset(study: Study, at: Coordinates) -> tuple[object, Scale]:
    """What the dataset's function returns, and how to scale it."""
    key = f"dataset.{text(at['dataset'])}"
    function = study.functions[key]
    arguments = function.arguments(study.given(study.layouts[0], key, at))
    scale: Scale = "none" if SCALES_ITSELF in function.traits else arguments.pop("scale", "none")
    return function.seeded_call(seed_of(study, "clean", at), (), arguments), scale


def make_dataset(study: Study, at: Coordinates) -> Dataset:
    return prepare(*raw_dataset(study, at))


def given_truth(dataset: Dataset) -> Truth | None:
    """None where each method's own fit to the clean points is the truth."""
    parameters = dataset.centers if dataset.y is None else dataset.coef
    return None if parameters is None else Truth(dataset, parameters, dataset.labels)


def contamination_key(study: Study, at: Coordinates) -> str:
    return f"contamination.{text((study.layouts[0].nodes[OUTLIERS].defaults | dict(at))['contamination'])}"


def make_sample(study: Study, clean: Dataset, at: Coordinates) -> Sample:
    epsilon, draw = float(at["epsilon"]), partial(draw_outliers, study, clean, at)
    if epsilon and replaces_cells(study, at):
        return replace_cells(clean, epsilon, draw)
    return contaminate(clean, epsilon, draw)


def draw_outliers(study: Study, clean: Dataset, at: Coordinates, table: object, count: int) -> object:
    key = contamination_key(study, at)
    function = study.functions[key]
    known = {name: copy.copy(getattr(clean, name)) for name in function.supplied - {"rng"}}
    arguments = function.arguments(with_epsilon(study.given(study.layouts[0], key, at), at)) | known
    return function.seeded_call(seed_of(study, "outliers", at), (table, count), arguments)


def replaces_cells(study: Study, at: Coordinates) -> bool:
    return getattr(study.functions[contamination_key(study, at)].call, "replaces_cells", False)


def with_epsilon(given: dict[str, Any], at: Coordinates) -> dict[str, Any]:
    """In a breakdown search, a function that names ``epsilon`` is told the share that is being tried."""
    is_searched = isinstance(given.get("epsilon"), str) and given["epsilon"] == SEARCH
    return given | {"epsilon": at.get("epsilon", 0.0)} if is_searched else given
