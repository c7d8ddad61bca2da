"""The search for the best mixture: a few steps from many starts, and more from the best of them."""

import math
from dataclasses import dataclass, replace
from functools import partial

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
from algorithms.gaussian.likelihoods import NOISY, TRIMMED, Likelihood, Mixture
from algorithms.gaussian.starts import (
    ANNEX,
    MOVE,
    SEEK,
    THIN,
    distinct_partitions,
    round_partitions,
    shaken_partitions,
    small_subsets,
    whitened_partitions,
)

LEAST_SAMPLE, SAMPLE_PER_PARAMETER = 600, 40  # points, and points for each coordinate of a centre
FIRST_STEPS = 3
RANKING_STEPS, RANKING_TOL = 25, 1e-4
FEW_FEATURES = 10  # with more, a handful of points says little about a cluster's shape
SOME_FEATURES = 32  # with more, steps are dear and a cluster fits whichever points it was given
PATIENCE, WORTHWHILE = 3, 2e-3  # rounds of shakes, and the gain for each point that earns more
HELD_STEPS, HELD_SHAKES = 60, 6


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


def best_run(
    X: Floats,
    n_clusters: int,
    likelihood: Likelihood,
    init: Init,
    n_init: int,
    max_iter: int,
    tol: float,
    rng: Rng,
) -> Run:
    """The best optimum of the likelihood that we can find."""
    search = Search(X, transposed(X), int(n_clusters), likelihood, int(max_iter))
    generator = np.random.default_rng(rng)
    seeds = starts(X, n_clusters, init, n_init, generator)
    runs = (
        [search.from_seeds(seeds, init, generator)]
        if isinstance(init, str)
        else search.from_centers(seeds[0])
    )
    return search.advance_all(runs, search.max_iter, float(tol))[0]


@dataclass(frozen=True)
class Search:
    """Descents on one likelihood, none of more than ``max_iter`` steps. ``held`` centres do not move."""

    X: Floats
    columns: Floats
    n_clusters: int
    likelihood: Likelihood
    max_iter: int
    held: Floats | None = None

    def from_seeds(self, seeds: Floats, init: Init, generator: np.random.Generator) -> Run:
        """The best run from round clusters around the seeds, or from a challenge to that."""
        n, size = len(self.X), max(LEAST_SAMPLE, SAMPLE_PER_PARAMETER * seeds[0].size)
        best = self.best_of(distinct_partitions(self.X, seeds))
        if n < 2 * size:
            return self.challenged(best, init, len(seeds), generator)
        # The seeds have visited the far points. What is left to find shows in a sample.
        rows, labels = generator.choice(n, size, replace=False), np.full(n, -1)
        sample = self._on(rows)
        holder = sample.best_of(best.labels()[None, rows])
        winner = sample.challenged(holder, init, len(seeds), generator)
        if winner.objective > holder.objective - RANKING_TOL * size:
            return best
        labels[rows] = winner.labels()
        return self.best_of(labels[None], best)

    def _on(self, rows: Labels) -> "Search":
        whole, points = self.likelihood, self.X[rows]
        likelihood = whole._replace(
            n_kept=math.ceil(whole.n_kept * len(rows) / len(self.X)),
            log_noise=whole.log_noise[rows] if whole.kind == NOISY else whole.log_noise,
        )
        return replace(self, X=points, columns=transposed(points), likelihood=likelihood)

    def challenged(self, best: Run, init: Init, count: int, generator: np.random.Generator) -> Run:
        """The best run after rounds of about ``count`` starts of other kinds."""
        (n, p), k = self.X.shape, self.n_clusters
        whiten = partial(whitened_partitions, self.X, best.labels(), k, init, generator=generator)
        if self.likelihood.kind == TRIMMED and p <= FEW_FEATURES:  # hard labels have many more local optima
            best = self.best_of(whiten(2 * count), best, RANKING_STEPS)
        else:
            best = self.best_of(whiten(count if p <= SOME_FEATURES else 2), best)
        if p <= FEW_FEATURES:
            best = self.best_of(small_subsets(n, k, p + 1, count, generator), best)
        return self.shaken(best, count if p <= SOME_FEATURES else count // 4, generator)

    def from_centers(self, centers: Floats) -> list[Run]:
        """Starts from given centres, which say nothing of the clusters' shapes.

        One holds the centres while it seeks the shapes, so centres that are an optimum stay where they are.
        """
        labels = round_partitions(self.X, centers[None].copy())[0]
        nearest = np.where(labels < 0, -1, nearest_centers(self.X, centers)[0])
        if not cluster_sizes(nearest, self.n_clusters).all():
            return [self.begin(labels)]
        holding = replace(self, held=centers, max_iter=HELD_STEPS)
        held = holding.shaken(holding.best_of(nearest[None]), HELD_SHAKES, np.random.default_rng(0))
        holding.advance(held, HELD_STEPS, 0.0)
        return [self.begin(labels), Run(held.mixture, held.state)]

    def shaken(self, best: Run, count: int, generator: np.random.Generator) -> Run:
        """Try rounds of ``count`` partitions near the best run's, until a few in a row have gained little."""
        n, failures = len(self.X), 0
        kinds, patience = [MOVE, MOVE, ANNEX], 1
        if self.held is not None:
            kinds, patience = [THIN], PATIENCE
        elif self.likelihood.kind == TRIMMED:  # hard labels stick more easily
            kinds, patience = [ANNEX, THIN, SEEK, MOVE, ANNEX, THIN, SEEK], PATIENCE
        while count and failures < patience:
            partitions = shaken_partitions(
                self.columns, best.labels(), best.mixture.ellipsoids, kinds, count, generator
            )
            earlier, best = best.objective, self.best_of(partitions, best)
            if best.objective < earlier - WORTHWHILE * n:
                failures = 0
                patience += self.likelihood.kind == TRIMMED  # a gain shows that there are many optima
            else:
                failures += 1
        return best

    def best_of(self, partitions: Labels, holder: Run | None = None, n_steps: int = FIRST_STEPS) -> Run:
        """Take ``n_steps`` from each partition, and more from the best third. ``holder`` wins a tie."""
        runs = self.advance_all([self.begin(labels) for labels in partitions], n_steps, RANKING_TOL)
        unfinished = {round(run.objective, 6): run for run in runs if not run.converged}
        rival = min(runs[0].objective, holder.objective if holder else math.inf)
        self.advance_all(list(unfinished.values())[: len(runs) // 3 + 1], RANKING_STEPS, RANKING_TOL, rival)
        winner = min(runs, key=lambda run: run.objective)
        return holder if holder and holder.objective <= winner.objective + 1e-6 else winner

    def begin(self, labels: Labels) -> Run:
        k = self.n_clusters
        ellipsoids = Ellipsoids.at(self.X[:k] if self.held is None else self.held)
        mixture = Mixture(ellipsoids, np.empty(k + 1), np.array([self.likelihood.df] * k))
        return Run(mixture, _first_state(labels, k, self.likelihood.max_noise))

    def advance(self, run: Run, n_steps: int, tol: float, rival: float = math.inf) -> Run:
        if (n_steps := min(n_steps, self.max_iter - run.n_iter)) > 0:
            run.objective, taken, run.converged = descend(
                run.mixture,
                run.state,
                run.objective,
                self.columns,
                self.likelihood,
                n_steps,
                tol,
                self.held is None,
                rival,
            )
            run.n_iter += taken
        return run

    def advance_all(self, runs: list[Run], n_steps: int, tol: float, rival: float = math.inf) -> list[Run]:
        """The runs, taken further and sorted with the best first."""
        work = len(runs) * min(n_steps, 10) * self.n_clusters * self.X.size * (self.X.shape[1] + 20) / 4
        in_parallel(lambda run: self.advance(run, n_steps, tol, rival), runs, work)
        return sorted(runs, key=lambda run: run.objective)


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
