"""The data of one cell: its dataset, and the sample that a contamination makes of it."""

import copy

from sweep.engine.config.values import text
from sweep.engine.grid.study import Coordinates, Study
from sweep.experiment.axes import OUTLIERS
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.sample import Sample, contaminate, prepare, replace_cells
from sweep.experiment.data.scaling import Scale
from sweep.experiment.roles import SCALES_ITSELF


def seed_of(study: Study, stream: str, at: Coordinates) -> int:
    """No parameter enters a seed, so comparisons are paired, and a new axis changes nothing."""
    return study.seed(text(at["dataset"]), at["repeat"], stream)


def raw_dataset(study: Study, at: Coordinates) -> tuple[object, Scale]:
    """What the dataset's function returns, and how to scale it."""
    key = f"dataset.{text(at['dataset'])}"
    function = study.functions[key]
    arguments = function.arguments(study.given(study.layouts[0], key, at))
    scale = "none" if SCALES_ITSELF in function.traits else arguments.pop("scale", "none")
    return function.seeded_call(seed_of(study, "clean", at), (), arguments), scale


def make_dataset(study: Study, at: Coordinates) -> Dataset:
    return prepare(*raw_dataset(study, at))


def contamination_key(study: Study, at: Coordinates) -> str:
    return f"contamination.{text((study.layouts[0].nodes[OUTLIERS].defaults | dict(at))['contamination'])}"


def make_sample(study: Study, clean: Dataset, at: Coordinates) -> Sample:
    key, epsilon = contamination_key(study, at), float(at["epsilon"])

    def draw(table: object, count: int) -> object:
        function = study.functions[key]
        known = {name: copy.copy(getattr(clean, name)) for name in function.supplied - {"rng"}}
        arguments = function.arguments(study.given(study.layouts[0], key, at)) | known
        return function.seeded_call(seed_of(study, "outliers", at), (table, count), arguments)

    if epsilon and getattr(study.functions[key].call, "replaces_cells", False):
        return replace_cells(clean, epsilon, draw)
    return contaminate(clean, epsilon, draw)
