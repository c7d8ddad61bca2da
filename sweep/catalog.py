"""The built-in functions of each role, and the revisions of their numbers."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, cast

import algorithms

COMPONENTS = ("kernel", "fuzzifier", "loss")
ROLES = ("dataset", "contamination", "algorithm", *COMPONENTS)

# When a built-in's numbers change, raise its revision, so that no store mixes the two. The rest are at 1.
REVISIONS: dict[str, int] = {
    "algorithm.adaptive_volumes": 3,
    "algorithm.context_clustering": 3,
    "algorithm.convex_nmf": 3,
    "algorithm.ellipsoidal_trimming": 3,
    "algorithm.fuzzy_cmeans": 3,
    "algorithm.fuzzy_varieties": 3,
    "algorithm.gustafson_kessel": 3,
    "algorithm.kernel_fuzzy_cmeans": 3,
    "algorithm.kernel_kmeans": 3,
    "algorithm.kmeans": 2,
    "algorithm.m_clustering": 3,
    "algorithm.m_regression": 3,
    "algorithm.maximal_density": 3,
    "algorithm.mcd_clustering": 3,
    "algorithm.nmf": 3,
    "algorithm.noise_clustering": 3,
    "algorithm.plsa": 3,
    "algorithm.quadric_shells": 3,
    "algorithm.rimle": 2,
    "algorithm.semi_nmf": 3,
    "algorithm.spatial_medians": 2,
    "algorithm.spectral_clustering": 2,
    "algorithm.spherical_shells": 3,
    "algorithm.svd_kmeans": 2,
    "algorithm.symnmf": 3,
    "algorithm.t_mixture": 2,
    "algorithm.tclust": 2,
    "algorithm.trimmed_kmeans": 3,
    "contamination.worst": 2,
    "epsilon.search": 2,
    "fuzzifier.auto": 2,
}

_MODULES = {
    "dataset": "sweep.experiment.data.datasets",
    "contamination": "sweep.experiment.searches.keys",
    "kernel": "algorithms.kernels",
    "fuzzifier": "algorithms.fuzzifiers",
    "loss": "algorithms.losses",
}


def names(role: str) -> list[str]:
    if role == "algorithm":
        modules = {path.rpartition(".")[2] for path in _MODULES.values()}
        return [name for name in dir(algorithms) if name.islower() and name not in {*modules, "as_estimator"}]
    return list(import_module(_MODULES[role]).BUILT_IN) if role in _MODULES else []


def built_in(role: str, name: str) -> Callable[..., Any]:
    found = getattr(algorithms, name) if role == "algorithm" else import_module(_MODULES[role]).BUILT_IN[name]
    return cast(Callable[..., Any], found)


def revision(role: str, name: str) -> str:
    return f"built-in {name}, revision {REVISIONS.get(f'{role}.{name}', 1)}"


def revisions_by_name() -> dict[str, list[int]]:
    """What stands for our source in the fingerprint of a user's function that calls a built-in."""
    found: dict[str, list[int]] = {}
    for key, number in REVISIONS.items():
        found.setdefault(key.partition(".")[2], []).append(number)
    return found


def as_component(role: str, component: object) -> object:
    """A kernel, fuzzifier or loss with its full interface, also if it is a user's plain function."""
    return getattr(import_module(_MODULES[role]), f"as_{role}")(component)
