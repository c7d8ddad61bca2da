"""The search for the best mixture: a few steps from many starts, and more from the best of them."""

import math
from dataclasses import dataclass

import numpy as np

from algorithms.core.checks import Rng
from algorithms.core.compiled import compiled
from algorithms.core.distances import nearest_centers, transposed
from algorithms.core.fit import Floats, Labels
from algorithms.core.partition import cluster_sizes
from algorithms.core.seeding import Init, starts
from algorithms.core.threads import in_parallel
from algorithms.gaussian.descent import descend
from algorithms.gaussian.ellipsoids import Ellipsoids
from algorithms.gaussian.likelihoods import Likelihood, Mixture
from algorithms.gaussian.starts import round_partitions, small_subsets, thinned

FIRST_STEPS = 3
RANKING_STEPS, RANKING_TOL = 25, 1e-4
N_FINALISTS = 3
FEW_FEATURES = 10  # with more, a handful of points says little about a cluster's shape
SHAKES = 4
HELD_STEPS = 50


@dataclass(slots=True)
class Run:
    """A descent so far. It can be taken further."""

    mixture: Mixture
    state: Floats
    objective: float = math.inf
    n_iter: int = 0
    converged: bool = False

    def labels(self) -> Labels:
        k = len(self.mixture.df)
        weights = self.state[: -k - 1].reshape(k, -1)
        return np.where(weights.max(axis=0) > 0.25, weights.argmax(axis=0), -1)


class Search:
    """Descents on one likelihood, none of more than ``max_iter`` steps."""

    def __init__(self, X: Floats, n_clusters: int, likelihood: Likelihood, max_iter: int) -> None:
        self.X, self.columns, self.n_clusters = X, transposed(X), int(n_clusters)
        self.likelihood, self.max_iter = likelihood, int(max_iter)

    def best(self, init: Init, n_init: int, tol: float, rng: Rng) -> Run:
        """The best run that we can find, taken on to ``tol``."""
        generator = np.random.default_rng(rng)
        seeds = starts(self.X, self.n_clusters, init, n_init, generator)
        if not isinstance(init, str):
            return self._from_centers(seeds[0], tol)
        (n, p), k = self.X.shape, self.n_clusters
        best = self.best_around(seeds)
        best = self.best_of(self._whitened_partitions(best, init, (n_init + 1) // 2, generator), best)
        if p <= FEW_FEATURES:
            best = self.best_of(small_subsets(n, k, p + 1, n_init, generator), best)
            for _ in range(SHAKES):
                best = self.best_of(thinned(best.labels(), 2 * (p + 1), n_init, generator), best)
        return self.advance(best, self.max_iter, tol)

    def best_around(self, seeds: Floats) -> Run:
        return self.best_of(_distinct(round_partitions(self.X, seeds), seeds))

    def best_of(self, partitions: Labels, holder: Run | None = None) -> Run:
        runs = self._advance_all([self.begin(labels) for labels in partitions], FIRST_STEPS)
        finalists = list({round(run.objective, 6): run for run in runs}.values())[:N_FINALISTS]
        winner = self._advance_all(finalists, RANKING_STEPS)[0]
        return holder if holder and holder.objective <= winner.objective + 1e-6 else winner

    def begin(self, labels: Labels) -> Run:
        k = self.n_clusters
        ellipsoids = Ellipsoids.spheres(self.X[:k])
        mixture = Mixture(ellipsoids, np.empty(k + 1), np.full(k, self.likelihood.df))
        return Run(mixture, _first_state(labels, k, self.likelihood.max_noise))

    def advance(self, run: Run, n_steps: int, tol: float) -> Run:
        if (n_steps := min(n_steps, self.max_iter - run.n_iter)) > 0:
            run.objective, taken, run.converged = descend(
                run.mixture, run.state, self.columns, self.likelihood, n_steps, float(tol), True
            )
            run.n_iter += taken
        return run

    def _advance_all(self, runs: list[Run], n_steps: int, tol: float = RANKING_TOL) -> list[Run]:
        """The runs, taken further and sorted with the best first."""
        work = len(runs) * min(n_steps, 10) * self.n_clusters * self.X.size * (self.X.shape[1] + 20) / 4
        in_parallel(lambda run: self.advance(run, n_steps, tol), runs, work)
        return sorted(runs, key=lambda run: run.objective)

    def _from_centers(self, centers: Floats, tol: float) -> Run:
        """The better of two descents from given centres, which say nothing of the clusters' shapes.

        One holds the centres while it finds the shapes, so centres that are an optimum stay where they are.
        """
        labels = round_partitions(self.X, centers[None].copy())[0]
        runs = [self.begin(labels)]
        nearest = np.where(labels < 0, -1, nearest_centers(self.X, centers)[0])
        if cluster_sizes(nearest, self.n_clusters).all():
            held = self.begin(nearest)
            held.mixture.ellipsoids.centers[:] = centers
            descend(held.mixture, held.state, self.columns, self.likelihood, HELD_STEPS, 1e-10, False)
            runs.append(held)
        return self._advance_all(runs, self.max_iter, tol)[0]

    def _whitened_partitions(
        self, run: Run, init: Init, count: int, generator: np.random.Generator
    ) -> Labels:
        """Round clusters after the fitted points are given equal spread in all directions.

        Long clusters that lie side by side are cut across in the data's own distances, but not in these.
        """
        fitted = self.X[run.labels() >= 0]
        middle = fitted.mean(axis=0)
        variances, axes = np.linalg.eigh((fitted - middle).T @ (fitted - middle))
        whitened = (self.X - middle) @ (axes / np.sqrt(variances + 1e-6 * variances[-1] + 1e-300))
        seeds = starts(whitened, self.n_clusters, init, count, generator)
        return _distinct(round_partitions(whitened, seeds), seeds)


def _distinct(partitions: Labels, all_centers: Floats) -> Labels:
    """One of each partition, known by its centres in any order."""
    keys = np.sort(all_centers.sum(axis=2), axis=1)
    return partitions[list({key.tobytes(): row for row, key in enumerate(keys)}.values())]


@compiled
def _first_state(labels: Labels, k: int, max_noise: float) -> Floats:
    """The weights and sizes of a partition. Noise begins above 0, from where it could not grow."""
    n = len(labels)
    state, n_fitted = np.zeros(k * n + k + 1), 0
    for j in range(n):
        if labels[j] >= 0:
            state[labels[j] * n + j] = 1.0
            state[k * n + labels[j]] += 1.0
            n_fitted += 1
    state[-1] = n_fitted * min(max(n - n_fitted, 1) / n, max_noise / 2)
    return state
