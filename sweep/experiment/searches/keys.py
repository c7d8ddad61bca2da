"""The config's words for the searches, with the parameters that each takes."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NoReturn

from algorithms.core.checks import Positive, number, whole_number
from algorithms.core.fit import Floats
from sweep.experiment.data import contamination
from sweep.experiment.searches.adversary import DEFAULT_BUDGET

SEARCH = "search"  # as the value of epsilon
BREAKDOWN_SEARCH = f"epsilon.{SEARCH}"  # the key of its node

Budget = Annotated[int, whole_number(2)]  # one fit is that of the clean data
Reach = Annotated[float, number("a number of radii from 1 to 1e100", lambda v: 1 <= v <= 1e100)]
Auto = Literal["auto"]


def worst(
    X: Floats, n_outliers: int, *, budget: Budget = DEFAULT_BUDGET, reach: Reach | Auto = "auto"
) -> NoReturn:
    """The outliers that hurt each fit most, found in `budget` fits within `reach` RMS radii ("auto": 10⁶).

    They depend on the method, so a sweep searches for them in each cell and never calls this function.
    """
    raise TypeError('worst depends on the method, so it cannot be called. Sweep contamination = "worst".')


def breakdown_search(*, tolerance: Positive | Auto = "auto") -> None:
    """The parameters of ``epsilon = "search"``. By default the tolerance is the cube's ``bias_limit``."""


BUILT_IN: dict[str, Callable[..., Any]] = contamination.BUILT_IN | {"worst": worst}
