"""Fuzzy c-means and M-regression beside their Python libraries, on one thread, as whole calls.

Fuzzy c-means runs 30 iterations on each side, and is set against whichever of scikit-fuzzy and fuzzy-c-means
is faster, and against scikit-fuzzy where that is named. Neither has the polynomial fuzzifier, so that row's
peer runs m = 2. One row shows what BLAS takes for an iteration's two matrix products alone, with no
memberships. The regressions run to the same coefficients.
"""

from functools import partial

import fcmeans
import numpy as np
import skfuzzy
from statsmodels.robust import norms
from statsmodels.robust.robust_linear_model import RLM

from algorithms import fuzzifiers, fuzzy_cmeans, m_regression
from benchmarks.timing import Ratio, side_by_side
from sweep.experiment.data.mixtures import gaussians

N_ITER = 30


def rows():
    yield from _cmeans(214, 4, 3, target=30)
    yield from _cmeans(200_000, 16, 10, target=10)
    for n, target in ((200, 10), (200_000, 2)):
        for loss, norm in (("huber", norms.HuberT()), ("bisquare", norms.TukeyBiweight())):
            yield _regression(n, loss, norm, target)


def _cmeans(n, n_features, k, target):
    # Overlapping clusters, so that no side converges early.
    X = gaussians(n_points=n, n_features=n_features, n_clusters=k, separation=3, rng=0).X
    start = X[np.random.default_rng(0).choice(n, k, replace=False)]
    first = fuzzy_cmeans(X, k, fuzzifier="power", init=start, max_iter=1).memberships.T

    def ours(fuzzifier):
        assert fuzzy_cmeans(X, k, fuzzifier=fuzzifier, init=start, max_iter=N_ITER, tol=0).n_iter == N_ITER

    def scikit_fuzzy(m):
        skfuzzy.cmeans(X.T, k, m, error=0, maxiter=N_ITER, init=first)

    def fuzzy_c_means():
        fcmeans.FCM(n_clusters=k, max_iter=N_ITER, error=1e-9, random_state=0).fit(X)

    work = f"{n:,} × {n_features}, {k} clusters"
    usual, polynomial, scikit, other = side_by_side(
        partial(ours, "power"), partial(ours, "polynomial"), partial(scikit_fuzzy, 2), fuzzy_c_means
    )
    fastest, name = min((scikit, "scikit-fuzzy"), (other, "fuzzy-c-means"))
    note = f"{max(scikit, other) / usual:.0f}× the slower library"
    yield Ratio(f"fuzzy c-means, {work}", name, usual, fastest, target, note)
    if n < 1000:
        return
    yield Ratio(f"polynomial fuzzifier, {work}", "scikit-fuzzy", polynomial, scikit, 5)
    times = side_by_side(partial(ours, fuzzifiers.power(1.5)), partial(scikit_fuzzy, 1.5))
    yield Ratio(f"m = 1.5, {work}", "scikit-fuzzy", *times, 5)
    times = side_by_side(partial(ours, "power"), partial(_products, X, start))
    yield Ratio(f"fuzzy c-means, {work}", "its matrix products alone, BLAS", *times, None)


def _products(X, centers):
    for _ in range(N_ITER):
        for first in range(0, len(X), 2048):  # blocks that stay in the cache
            block = X[first : first + 2048]
            (centers @ block.T) @ block


def _regression(n, loss, norm, target):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4))
    y = 1 + X.sum(axis=1) + rng.standard_t(2, n)
    design = np.column_stack([np.ones(n), X])

    def theirs():
        return RLM(y, design, norm).fit(conv="coefs").params

    ours = partial(m_regression, X, y, loss=loss)
    np.testing.assert_allclose(ours().coef, theirs(), atol=1e-6)
    return Ratio(f"m_regression, {loss}, {n:,} × 4", "statsmodels RLM", *side_by_side(ours, theirs), target)
