"""Cluster shapes, context weights and M-clustering beside plain NumPy versions, on one thread.

Both sides take the same start and the number of iterations that we need to converge, at most 50, and must
reach the same result. Our time is that of the whole call, with its checks, labels and memberships.
"""

from functools import partial

import numpy as np

import algorithms
from benchmarks.peers import fuzzy_numpy
from benchmarks.timing import Ratio, side_by_side
from sweep.experiment.data.curves import circles, ellipses, lines
from sweep.experiment.data.mixtures import elongated, gaussians, unequal

SHAPES = {
    "gustafson_kessel": partial(elongated, n_features=4),
    "adaptive_volumes": partial(unequal, n_features=4),
    "fuzzy_varieties": lines,
    "spherical_shells": circles,
    "quadric_shells": ellipses,
}


def rows():
    for n in (200, 50_000):
        for name, generator in SHAPES.items():
            data = generator(n_points=n, rng=0)
            peer = partial(fuzzy_numpy.shape_objective, getattr(fuzzy_numpy, name), data.X, data.centers)
            yield _compare(name, data.X, data.centers, peer, "objective")
        X = gaussians(n_points=n, rng=0).X
        start, context = X[:: n // 3 + 1], np.random.default_rng(0).random(n)
        peer = partial(fuzzy_numpy.context_clustering, X, start, context)
        yield _compare("context_clustering", X, start, peer, "centers", context=context)
        peer = partial(fuzzy_numpy.bisquare_clustering, X, start)
        yield _compare("m_clustering", X, start, peer, "centers")


def _compare(name, X, start, peer, result, **options):
    ours = partial(getattr(algorithms, name), X, len(start), init=start, max_iter=50, **options)
    fit = ours()
    theirs = partial(peer, fit.n_iter)
    np.testing.assert_allclose(getattr(fit, result), theirs(), rtol=1e-6)
    work = f"{name}, {len(X):,} × {X.shape[1]}"
    return Ratio(work, "NumPy", *side_by_side(ours, theirs, budget=0.5), 2, f"{fit.n_iter} iterations")
