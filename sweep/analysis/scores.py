"""The score: the variable that chooses settings and ranks methods, which may differ by dataset."""

from itertools import cycle

import xarray as xr

from sweep.analysis.cubes import Methods, is_function, is_searched, values_of
from sweep.errors import SweepError, suggestion
from sweep.experiment.criterion import is_judged_by_bias

BY_TRUTH = {"generator": "bias", "class means": "ari", "clean fit": "cohesion"}
# For cubes without the attribute ``maximise``, such as those of format 1 when plain xarray opens them.
MAXIMISED = ("ari", "cohesion", "outliers_found", "breakdown")
BOOKKEEPING = ("status", "error", "metric_error")
NEED_LABELS = ("ari", "misclassified")


def datasets_of(cube: xr.Dataset) -> list[str]:
    """A cube without datasets counts as one, named ""."""
    return values_of(cube, "dataset") or [""]


def truths(methods: Methods) -> dict[str, str]:
    """What each dataset's bias is measured from."""
    found: dict[str, str] = {}
    for cube in methods.values():
        found |= dict(zip(datasets_of(cube), cycle(values_of(cube, "truth") or ["generator"]), strict=False))
    return found


def score_names(methods: Methods, by: str | None = None) -> dict[str, str]:
    """Each dataset's score: ``by``, or else the config's, or else the one that suits its truth."""
    cubes = list(methods.values())
    configured = next((cube.attrs["score"] for cube in cubes if cube.attrs.get("score")), None)

    def default(dataset: str, truth: str) -> str:
        if any(map(is_searched, cubes)):
            return "breakdown"  # the other variables describe a fit that has just broken
        if configured and not (configured in NEED_LABELS and truth == "clean fit"):
            return str(configured)
        if any(map(is_function, cubes)):
            return "value"
        if truth == "class means" and any(is_bias_attacked(cube, dataset) for cube in cubes):
            return "bias"
        suitable = BY_TRUTH.get(truth, "bias")
        return suitable if any(suitable in cube for cube in cubes) else "bias"

    names = {dataset: by or default(dataset, truth) for dataset, truth in truths(methods).items()}
    for name in set(names.values()):
        check_variable(methods, name)
    return names


def is_bias_attacked(cube: xr.Dataset, dataset: str) -> bool:
    """Whether the cube holds outliers that were searched for to maximise the bias on this dataset.

    They are then not the worst for the ARI, which hardly falls when one of them carries a centre off.
    The cube's ``bias_limit`` is the one by which the search chose what to attack.
    """
    if "worst" not in values_of(cube, "contamination") or "bias_limit" not in cube:
        return False
    if dataset not in datasets_of(cube):
        return False
    limit = cube["bias_limit"].sel({"dataset": dataset} if "dataset" in cube.dims else {})
    return bool(is_judged_by_bias(limit.isel(repeat=0, missing_dims="ignore").values).all())


def check_variable(methods: Methods, name: str) -> None:
    """Some cube must have ``name``, with one value per cell."""
    having = [cube for cube in methods.values() if name in cube.data_vars]
    if not having:
        known = {variable for cube in methods.values() for variable in per_cell(cube)}
        raise SweepError(f"No cube has the variable {name!r}. {suggestion(name, known)}")
    if any(name not in per_cell(cube) for cube in having):
        raise SweepError(f"Ranking needs one value per cell, and {name!r} does not have that.")


def per_cell(cube: xr.Dataset) -> list[str]:
    """The measurements that are one number for each cell."""
    cells = set(cube["status"].dims) if "status" in cube else None
    names = [str(name) for name, values in cube.data_vars.variables.items() if set(values.dims) == cells]
    return [name for name in names if name not in BOOKKEEPING]


def is_maximised(methods: Methods, name: str) -> bool:
    """Whether more of the variable ``name`` is better."""
    having = [cube for cube in methods.values() if name in cube.data_vars]
    stated = [cube[name].attrs["maximise"] for cube in having if "maximise" in cube[name].attrs]
    return bool(stated[0]) if stated else name in MAXIMISED and not any(map(is_function, having))


def along_datasets(methods: Methods, values: dict[str, str] | dict[str, int]) -> xr.DataArray:
    """One value for each dataset as an array, which has no dimension if the cubes have none for datasets."""
    if not any("dataset" in cube.dims for cube in methods.values()):
        return xr.DataArray(next(iter(values.values())))
    return xr.DataArray(list(values.values()), {"dataset": list(values)}, ["dataset"])
