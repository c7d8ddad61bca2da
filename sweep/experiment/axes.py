"""The order and the labels of a cube's axes."""

from dataclasses import replace

from sweep.catalog import COMPONENTS
from sweep.engine.grid.layout import SAMPLE, Coordinate, Roles

OUTLIERS = "outliers"  # the key of the node that takes the contamination, and is idle at ε = 0

CUBE_ROLES = Roles(
    sample=(SAMPLE, OUTLIERS, "dataset", "contamination"),
    setting=(
        *COMPONENTS,
        "algorithm",
    ),  # kernels vary slowest, so fits that share a Gram matrix are neighbours
    inner_axes=("epsilon", "repeat"),
)
# With epsilon = "search", the search is a function of the sample, and its tolerance may be an axis.
SEARCHED_ROLES = replace(CUBE_ROLES, sample=(*CUBE_ROLES.sample, "epsilon"), inner_axes=("repeat",))
LONG_NAMES = {"epsilon": "contamination ε"}


def truth_coordinate(by_dataset: dict[str, str]) -> dict[str, Coordinate]:
    return {"truth": Coordinate("what bias is measured from", "dataset", by_dataset)}
