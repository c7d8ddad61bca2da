"""What a cube keeps of a search, and how the outliers are made again from that."""

from typing import Any

import numpy as np

from algorithms.core.fit import Floats
from sweep.engine.grid.outputs import Variable
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.searches.adversary import (
    DEFAULT_REACH,
    POINT_MASS,
    Attack,
    is_point_mass,
    is_unbounded,
    point_mass,
)
from sweep.experiment.searches.models import built_in_models
from sweep.experiment.searches.problem import Problem

KEPT_OUTLIERS = 30
# A store holds the position in this list, so a new name goes at its end.
MODELS = (
    POINT_MASS,
    "far_uniform",
    "uniform",
    "cluster",
    "heavy_tailed",
    "away",
    "bridge",
    "vertical",
    "leverage",
)

OF_ANY_SEARCH = {
    "n_fits": Variable("fits that the search took", "<i4", fill=0),
    "outliers": Variable("the first outliers found", dims=("outlier", "feature")),
    "outlier_distance": Variable("median distance of the outliers (RMS radii)"),
    "unbounded": Variable("the fit follows the outliers however far", "?", fill=False),
    "worst_model": Variable("place in worst_models of the worst contamination", "i1", fill=-1),
}
OF_A_BREAKDOWN_SEARCH = {
    "breakdown": Variable("breakdown point", maximise=True),
    "clean_bias": Variable("bias on clean data"),
}


def findings(problem: Problem, attack: Attack, is_worst: bool) -> dict[str, Any]:
    """The variables of `OF_ANY_SEARCH`."""
    found: dict[str, Any] = {"n_fits": problem.n_fits}
    if not len(outliers := attack.outliers):
        return found
    terrain = problem.terrain(DEFAULT_REACH)
    found["outliers"] = outliers[:KEPT_OUTLIERS]
    found["outlier_distance"] = np.median(terrain.distance(outliers))
    found["unbounded"] = attack.fit is not None and is_unbounded(attack.fit.bias, outliers, terrain)
    if is_worst:
        found["worst_model"] = MODELS.index(POINT_MASS if is_point_mass(outliers) else attack.model)
    return found


def stored_outliers(
    clean: Dataset, count: int, worst_model: int, outliers: Floats, seed: int, reach: float
) -> Floats:
    """All ``count`` worst outliers of a cell, from its variables ``worst_model`` and ``outliers``."""
    if MODELS[worst_model] == POINT_MASS:
        return point_mass(outliers[0, : clean.table().shape[1]], count)
    return built_in_models(clean, seed, reach)[MODELS[worst_model]](count)
