"""The built-in functions of each role, and the revisions of their numbers."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, cast

import algorithms

COMPONENTS = ("kernel", "fuzzifier", "loss")
ROLES = ("dataset", "contamination", "algorithm", *COMPONENTS)

# When a built-in's numbers change, raise its revision, so that no store mixes the two. The rest are at 1.
REVISIONS: dict[str, int] = {
    "algorithm.adaptive_volumes": 2,
    "algorithm.context_clustering": 2,
    "algorithm.convex_nmf": 2,
    "algorithm.ellipsoidal_trimming": 2,
    "algorithm.fuzzy_cmeans": 2,
    "algorithm.fuzzy_varieties": 2,
    "algorithm.gustafson_kessel": 2,
    "algorithm.kernel_fuzzy_cmeans": 2,
    "algorithm.kernel_kmeans": 2,
    "algorithm.kmeans": 2,
    "algorithm.m_clustering": 2,
    "algorithm.m_regression": 2,
    "algorithm.maximal_density": 2,
    "algorithm.mcd_clustering": 2,
    "algorithm.nmf": 2,
    "algorithm.noise_clustering": 2,
    "algorithm.plsa": 2,
    "algorithm.quadric_shells": 2,
    "algorithm.semi_nmf": 2,
    "algorithm.spherical_shells": 2,
    "algorithm.svd_kmeans": 2,
    "algorithm.symnmf": 2,
    "algorithm.trimmed_kmeans": 2,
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
