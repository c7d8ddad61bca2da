"""The searches beside brute force, at the default budget. The cost is counted in fits.

In the plane, each search is set beside a point mass at every node of a fine grid, and in 10 features beside
1,000 random places. The places and the search all keep within two radii of the mean, so the search cannot win
by going farther out. A tenth of each sample is outliers.
"""

import itertools
from functools import partial

import numpy as np

import algorithms
from benchmarks.timing import Bound, print_table
from sweep.experiment.data import contamination, datasets, mixtures
from sweep.experiment.data.contamination import rms_radius
from sweep.experiment.data.sample import count_outliers, prepare, with_outliers
from sweep.experiment.measures.comparison import Comparison, Truth
from sweep.experiment.searches.problem import Problem

METHODS = ("kmeans", "trimmed_kmeans", "noise_clustering", "m_clustering", "kernel_kmeans")
EPSILON = 0.1
REACH = 2.0
FITS_OF_A_GRID = 51  # ε from 0 to a half in steps of 0.01


def rows():
    iris = datasets.iris()
    plane = {
        "gaussians": prepare(mixtures.gaussians(n_features=2, rng=0)),
        "unequal": prepare(mixtures.unequal(n_points=150, rng=0)),
        "iris's petals": prepare((iris.X[:, 2:], iris.labels), "standard"),
    }
    for name, clean in plane.items():
        yield from _beside(f"{name}: bias found, of the grid's", clean, _grid(clean.X), 95)
    clean = prepare(mixtures.gaussians(n_features=10, rng=0))
    for name, places in _random(clean.X).items():
        yield from _beside(f"10 features: bias found, of the best random place's {name}", clean, places, 100)
    yield from _breakdown_costs(prepare(iris, "minmax"))
    yield from _against_every_count(prepare(iris, "minmax"))


def _beside(work, clean, places, target):
    count = count_outliers(len(clean.X), EPSILON)
    for method in METHODS:
        problem = _problem(method, clean)
        found = problem.worst(count, reach=REACH).bias
        samples = (with_outliers(clean, np.tile(place, (count, 1)), count) for place in places)
        best = max(Comparison(sample, _fit(method, sample), problem.truth).bias for sample in samples)
        note = f"{found:.3g} in {problem.n_fits} fits, against {best:.3g} in {len(places):,}"
        yield Bound(f"{method}, {work}", 100 * found / best, "%", target, at_least=True, note=note)


def _breakdown_costs(clean):
    """The grid of ε stops early too: its searches end at an unbounded bias."""
    for method in METHODS:
        problem = _problem(method, clean)
        found = problem.breakdown_under(partial(contamination.cluster, rng=0))
        work = f"{method}, iris: fits of a breakdown search, of a grid's"
        note = f"{problem.n_fits} fits find {found.count} outliers"
        yield Bound(f"{work}, `cluster`", 100 * problem.n_fits / FITS_OF_A_GRID, "%", 20, note=note)

        problem, grid_fits = _problem(method, clean), 0
        found = problem.breakdown_under_worst()
        for epsilon in np.linspace(0, 0.5, FITS_OF_A_GRID):
            cell = _problem(method, clean)
            cell.worst(count_outliers(len(clean.X), epsilon))
            grid_fits += cell.n_fits
        note = f"{problem.n_fits} fits find {found.count} outliers; the grid takes {grid_fits:,}"
        yield Bound(f"{work}, `worst`", 100 * problem.n_fits / grid_fits, "%", 20, note=note)


def _against_every_count(clean):
    """Where a fit breaks, holds and breaks again, bisection may find a later break than the first."""
    for model in (contamination.point, contamination.uniform):
        late, fits = [], []
        for method, seed in itertools.product(METHODS, range(4)):
            problem, draw = _problem(method, clean), partial(model, rng=seed)
            found = problem.breakdown_under(draw)
            count = found.count if problem.is_broken(found) else len(clean.X) + 1
            samples = (with_outliers(clean, draw(clean.X, fewer), fewer) for fewer in range(1, count))
            biases = (Comparison(sample, _fit(method, sample), problem.truth).bias for sample in samples)
            first = next((fewer for fewer, bias in enumerate(biases, 1) if bias > problem.tolerance), count)
            late.append(count - first)
            fits.append(problem.n_fits)
        work = f"iris, `{model.__name__}`: breakdown searches that agree with a fit at every count"
        note = f"of {len(late)}, in {np.mean(fits):.0f} fits on average and {max(fits)} at most"
        if any(late):
            note += f"; the others are late by {sorted(filter(None, late))} outliers"
        yield Bound(work, 100 * late.count(0) / len(late), "%", None, note=note)


def _problem(method, clean):
    return Problem(clean, partial(_fit, method), Truth(clean, clean.centers, clean.labels))


def _fit(method, sample):
    return getattr(algorithms, method)(sample.X, sample.clean.n_clusters, rng=0)


def _grid(X):
    axis = np.linspace(-REACH, REACH, 47)
    nodes = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    return X.mean(axis=0) + rms_radius(X) * nodes[np.linalg.norm(nodes, axis=1) <= REACH]


def _random(X):
    """Few places in the bounding box come near a cluster, so the first kind is the harder rival."""
    rng = np.random.default_rng(0)
    steps = rng.standard_normal((5000, X.shape[1]))
    steps *= rng.uniform(0, 2 * rms_radius(X), (5000, 1)) / np.linalg.norm(steps, axis=1, keepdims=True)
    kinds = {
        "near a point": rng.choice(X, 5000) + steps,
        "in the box": contamination.uniform(X, 5000, rng=rng),
    }
    return {
        name: places[np.linalg.norm(places - X.mean(axis=0), axis=1) <= REACH * rms_radius(X)][:1000]
        for name, places in kinds.items()
    }


if __name__ == "__main__":
    print_table(rows())
