"""The built-in contaminations, as a worst-case search tries them."""

import inspect
from collections.abc import Callable
from functools import partial

import numpy as np

from algorithms.core.fit import Floats
from sweep.experiment.data import contamination
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.searches.adversary import Draw


def built_in_models(clean: Dataset, seed: int, reach: float) -> dict[str, Draw]:
    """The built-in contaminations that suit a dataset, at their defaults, and two of them at the reach."""
    table = clean.table()
    facts = {"labels": clean.labels, "centers": clean.centers, "covariances": clean.covariances}

    def draw(model: Callable[..., Floats], count: int, **parameters: float) -> Floats:
        named = {name: facts[name] for name in facts.keys() & inspect.signature(model).parameters}
        return model(table, count, **named, **parameters, rng=seed)

    half_diagonal = float(np.linalg.norm(np.ptp(table, axis=0))) / 2 or 1.0
    models: dict[str, Draw] = {
        "far_point": partial(draw, contamination.point, distance=reach),
        "far_uniform": partial(
            draw,
            contamination.uniform,
            spread=(contamination.rms_radius(table) or 1.0) * reach / 2 / half_diagonal,
        ),
    }
    for name, model in contamination.BUILT_IN.items():
        marks = vars(model)
        if marks.get("replaces_cells") or (marks.get("regression_only") and clean.y is None):
            continue
        try:
            draw(model, 1)
        except ValueError:  # such as a bridge where there is one cluster
            continue
        models[name] = partial(draw, model)
    return models
