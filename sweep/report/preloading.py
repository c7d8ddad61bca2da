"""Read once what a report would otherwise read from the store many times."""

import xarray as xr

from sweep.analysis.cubes import Cubes, Methods, by_algorithm, variable_of, with_k_as_case

MOST_STATUSES = 1 << 28  # one byte each
MOST_CELLS = 1 << 20
OFTEN_READ = ("bias", "bias_limit", "ari", "cohesion", "converged", "breakdown", "unbounded")


def preloaded(cubes: Cubes) -> Methods:
    """The cubes with their status in memory, and in a small store also the variables that tables use."""
    methods = {label: with_k_as_case(cube) for label, cube in by_algorithm(cubes).items()}
    n_cells = sum(variable_of(cube, "status").size for cube in methods.values())
    if n_cells > MOST_STATUSES:
        return methods
    names = ["status", *OFTEN_READ] if n_cells <= MOST_CELLS else ["status"]
    return {label: in_memory(cube, names) for label, cube in methods.items()}


def in_memory(cube: xr.Dataset, names: list[str]) -> xr.Dataset:
    return cube.assign({name: cube[name].variable.compute() for name in names if name in cube.data_vars})
