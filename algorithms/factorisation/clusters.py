"""From starting centres to a factorisation X ≈ WH, and from that to clusters.

W ≥ 0 holds each point's coefficients, and H one basis vector for each cluster. Scale can pass freely between
the two, so a point's memberships are the shares of its terms ‖Wⱼᵢ Hᵢ‖. Centres are membership-weighted means.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from algorithms.core.distances import nearest_centers
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.threads import in_parallel
from algorithms.factorisation.momentum import Factors, Outcome
from algorithms.kernel_methods.gram import Expansion
from algorithms.kernel_methods.input_space import Preimage, centers_of, one_hot
from algorithms.kernel_methods.nonnegative import nonnegative_coefficients
from algorithms.kernels import Kernel

NO_ROWS = np.empty((0, 0))
TIE_BREAK = 1e-7  # the weight of a point's squared distance from its starting coefficients
NEGLIGIBLE = 1e-6  # of a point's own length
# The objective is flat near a minimum, so starts are ranked at this tolerance or after this many steps.
RANKING_TOL, RANKING_STEPS = 1e-4, 40

Solver = Callable[[Factors, int, float], Outcome]  # improves the factors in place, given max_iter and tol
# From points to their terms ‖Wⱼᵢ Hᵢ‖ as shares of their own length, (n_clusters, n). It must pickle.
Terms = Callable[[Floats], Floats]


class _Ranked(NamedTuple):
    score: float
    start: int
    n_iter: int
    factors: Factors


def require_non_negative(X: Floats, method: str) -> None:
    if X.min() < 0:
        row, column = np.argwhere(X < 0)[0]
        raise ValueError(
            f"{method} needs non-negative data, but X holds {X[row, column]:g} "
            f"at row {row}, column {column}; shift the data, or use semi_nmf"
        )


def unit_of(features: Floats) -> float:
    """Solvers see the features divided by this, so their floors are relative and nothing overflows."""
    return float(max(features.max(), -features.min())) or 1.0


def best_descent(
    begin: Callable[[Labels], Factors],
    solve: Solver,
    solve_roughly: Solver | None,
    partitions: Labels,
    margins: Floats,
    work: float,
    max_iter: int,
    tol: float,
) -> tuple[Factors, Outcome, int]:
    """Rank the starts, and take the best to its end. Returns its factors, outcome and index.

    A start is judged by its objective plus its entry of ``margins``. If one with a margin leads, the best
    without one is finished too, since it may yet overtake.
    ``work`` is that of one step. ``solve_roughly`` has cheaper steps that approximate those of ``solve``.
    """
    leaders: dict[float, _Ranked] = {}  # only the best for each margin is kept, since each is as large as W
    lock, steps = threading.Lock(), min(RANKING_STEPS if len(partitions) > 1 else 0, max_iter - 1)

    def rank(start: int) -> None:
        factors, margin = begin(partitions[start]), margins[start]
        outcome = (solve_roughly or solve)(factors, steps, max(tol, RANKING_TOL))
        ranked = _Ranked(outcome.objective + margin, start, outcome.n_iter, factors)
        with lock:
            leaders[margin] = min(leaders.get(margin, ranked), ranked)

    def finish(ranked: _Ranked) -> tuple[Factors, Outcome, int]:
        _, start, done, factors = ranked
        if solve_roughly is not None:
            done += solve_roughly(factors, (max_iter - done) * 9 // 10, max(tol / 10, 1e-8)).n_iter
        outcome = solve(factors, max_iter - done, tol)
        return factors, outcome._replace(n_iter=done + outcome.n_iter), start

    in_parallel(rank, range(len(partitions)), len(partitions) * steps * work)
    finished = [finish(each) for each in sorted(leaders.values()) if each <= leaders[0]]
    return min(finished, key=lambda each: each[1].objective + margins[each[2]])


@dataclass(frozen=True, eq=False)
class LeastSquaresTerms:
    """The terms of the w ≥ 0 that brings wH nearest to a point's image."""

    basis: Expansion  # the rows of H, at length 1
    overlaps: Floats
    seeds: Floats

    def __call__(self, X: Floats) -> Floats:
        lengths = np.sqrt(np.maximum(self.basis.kernel.diagonal(X), 0.0))
        cosines = self.basis.products(X) / np.where(lengths > 0, lengths, np.inf)
        return coefficients_near_start(self.overlaps, cosines, X, self.seeds) * (lengths > 0)


def coefficients_near_start(overlaps: Floats, products: Floats, X: Floats, seeds: Floats) -> Floats:
    """Non-negative least squares for points and vectors of about length 1, (n_clusters, n).

    With more clusters than features many w fit equally well. This takes the one nearest to where a descent
    begins, which is one-hot for the nearest of the starting centres.
    """
    start = one_hot(nearest_centers(X, seeds)[0], len(seeds))
    return nonnegative_coefficients(overlaps + TIE_BREAK * np.eye(len(seeds)), products + TIE_BREAK * start)


def inverse_lengths(H: Floats) -> Floats:
    """(n_clusters, 1): what scales each row to length 1, or 0 for a row of zeros."""
    lengths = np.linalg.norm(H, axis=1, keepdims=True)
    return np.asarray(1 / np.where(lengths > 0, lengths, np.inf))


def as_fit(
    X: Floats, terms: Terms, outcome: Outcome, start: Labels, kernel: Kernel, preimage: Preimage
) -> Fit:
    """The clustering in which the training points are judged just as new points are."""
    memberships = _memberships(terms(X))
    # A basis vector that no point uses keeps the centre that it started with.
    weights = np.where(memberships.any(axis=1, keepdims=True), memberships, one_hot(start, len(memberships)))
    centers = centers_of(X, weights, kernel, preimage)
    return Fit(centers, _labels(memberships), memberships.T, *outcome, rule=partial(_predict, terms))


def _memberships(terms: Floats) -> Floats:
    totals = terms.sum(axis=0)
    return np.asarray(terms / np.where(totals > NEGLIGIBLE, totals, np.inf))


def _labels(memberships: Floats) -> Labels:
    return np.where(memberships.any(axis=0), memberships.argmax(axis=0), -1)


def _predict(terms: Terms, X: Floats) -> Labels:
    return _labels(_memberships(terms(X)))
