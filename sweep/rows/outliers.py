"""Which rows fit no cluster. Only the labels of a fit are used, so the rule is the same for every method.

A row is measured against each cluster in two ways: by its distance to the cluster's nearest rows, which
follows any shape, and by its Mahalanobis distance, which a clump of outliers cannot shorten for each other.
Each has a fence that is set by the spread of the clusters' own rows, so no share is flagged by decree.
Junk within those fences is found by `background`, where the rows show that there is some.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from algorithms.core.fit import Floats, Labels
from algorithms.graph.neighbours import nearest_neighbours
from sweep.experiment.measures.cohesion import HANDFUL, without_noise
from sweep.rows.background import Pieces, fit_pieces

FEWEST_NEAREST = 5
NEAREST_SHARE = 0.03  # of a large cluster, so that its thin edge is not cut off for being thin
REACH = 6  # the nearest rows' fence is the upper quartile to this power, both as multiples of the median
GAUSSIAN_TAIL = 5e-4  # the share of a Gaussian cluster that lies beyond the Mahalanobis fence
ROUNDS = 6
ROUNDING = 1e-9  # a row this close to a member is that member
WILD = 3  # a score: rows beyond it, such as slips of the pen, say nothing of how far a background spreads


@dataclass(frozen=True, eq=False)
class Region:
    """One cluster: its ellipsoid, its distinct rows whitened by it, and both kinds' usual distances."""

    members: Floats
    center: Floats
    whitener: Floats
    usual: Floats

    def whitened(self, X: Floats) -> Floats:
        return (X - self.center) @ self.whitener

    def distances(self, X: Floats) -> Floats:
        """(n, 2): to the nearest members and to the centre, as multiples of the usual."""
        whitened = self.whitened(X)
        return np.column_stack([_gaps(self.members, whitened), _lengths(whitened)]) / self.usual


@dataclass(frozen=True, eq=False)
class OutlierRule:
    """The clusters' regions, and the fence for each of their two distances."""

    regions: list[Region]
    fences: Floats
    pieces: Pieces | None = None

    def scores(self, X: Floats) -> Floats:
        """(n,): each row's distance from the cluster that it fits best, where 1 is the fence."""
        # The distance to a centre is cheap and bounds the score, so most rows need one search for neighbours.
        bounds = (
            np.array([_lengths(each.whitened(X)) / each.usual[1] for each in self.regions]) / self.fences[1]
        )
        is_closest = np.arange(len(bounds))[:, None] == bounds.argmin(axis=0)
        scores = np.full(len(X), np.inf)
        for turn in (is_closest, ~is_closest):
            for region, bound, is_due in zip(self.regions, bounds, turn, strict=True):
                if len(rows := np.flatnonzero(is_due & (bound < scores))):
                    scores[rows] = np.minimum(
                        scores[rows], (region.distances(X[rows]) / self.fences).max(axis=1)
                    )
        return scores if self.pieces is None else np.maximum(scores, self.pieces.scores(X))


def with_background(rule: OutlierRule, X: Floats, labels: Labels) -> OutlierRule:
    """The rule, extended to junk among the clusters if the rows that it was fitted to hold any."""
    is_tame = rule.scores(X) < WILD
    return replace(rule, pieces=fit_pieces(X[is_tame], without_noise(X, labels)[is_tame]))


def fit_outlier_rule(X: Floats, labels: Labels) -> OutlierRule:
    """Grow each cluster from its core, so that outliers neither widen it nor vouch for each other.

    ``labels`` has -1 for noise, and at least one row that is not.
    """
    clusters = without_noise(X, labels)
    sizes = np.bincount(clusters)
    real = np.flatnonzero(sizes > min(HANDFUL, len(X) / (4 * len(sizes))))
    groups = [X[clusters == cluster] for cluster in real]
    least = _least_spreads(X)
    is_line = np.linalg.matrix_rank(X - X[0]) < 2
    inside = [_core(rows) for rows in groups]
    for _ in range(ROUNDS):
        regions, own = zip(*(_region(rows, least) for rows in inside), strict=True)
        fences = _fences(np.concatenate(own), X.shape[1])
        if is_line:  # there is no shape to follow, and the gaps in a tail are many times the usual
            fences[0] = np.inf
        grown = [
            rows[(region.distances(rows) <= fences).all(axis=1)]
            for rows, region in zip(groups, regions, strict=True)
        ]
        if all(map(np.array_equal, grown, inside)):
            break
        inside = grown
    return OutlierRule(list(regions), fences)


def _least_spreads(X: Floats) -> Floats:
    """For each column. In one of ratings or other rounded values, it is the step to the next value."""
    tiny = 1e-3 * float(np.median(_lengths(X - np.median(X, axis=0)))) or 1e-9
    steps = [np.diff(np.unique(column)) for column in X.T]
    return np.maximum([np.quantile(each, 0.5, method="lower") if len(each) else 0 for each in steps], tiny)


def _core(rows: Floats) -> Floats:
    """The denser rows among those that are not far from the median."""
    spans = np.linalg.norm(rows - np.median(rows, axis=0), axis=1)
    lower, median = np.quantile(spans, [0.25, 0.5])
    factor = np.clip((median / lower) ** 5, 1.3, 3) if lower else 3  # spans differ less in many dimensions
    rows = rows[spans <= factor * median]
    gaps = _gaps(np.unique(rows, axis=0), rows)
    return np.asarray(rows[gaps <= np.quantile(gaps, 0.85, method="higher")])


def _region(rows: Floats, least: Floats) -> tuple[Region, Floats]:
    """The rows' region, and (n, 2) their distances as if each were new. No spread is below ``least``."""
    n, n_features = rows.shape
    center = rows.mean(axis=0)
    scatter = (rows - center).T @ (rows - center) / n
    # Few rows cannot show which directions are truly narrow.
    variances = scatter.diagonal()
    ridge = n_features / n * (variances + variances.mean()) / 2 + np.maximum(least**2 - variances, 0)
    whitener = np.linalg.inv(np.linalg.cholesky(scatter + np.diag(ridge))).T
    whitened = (rows - center) @ whitener
    members, squares = np.unique(whitened, axis=0), np.square(whitened).sum(axis=1)
    shrinkage = np.sqrt(np.maximum(1 - (squares + 1) / n, 1 / n))  # by Sherman and Morrison
    own = np.column_stack([_gaps(members, whitened), np.sqrt(squares)]) / shrinkage[:, None]
    usual = np.maximum(np.median(own, axis=0), [(least * whitener.diagonal()).min(), 0.5])
    return Region(members, center, whitener, usual), own / usual


def _fences(distances: Floats, n_features: int) -> Floats:
    """A Gaussian's fence, or a wider one where the upper quartile shows heavier tails."""
    quartile, fence = np.sqrt(chdtri(n_features, [0.25, GAUSSIAN_TAIL]) / chdtri(n_features, 0.5))
    powers = np.array([REACH, np.log(fence) / np.log(quartile)])
    return np.asarray(np.maximum(np.quantile(distances, 0.75, axis=0) ** powers, fence))


def _lengths(X: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", X, X)))


def _gaps(members: Floats, X: Floats) -> Floats:
    """Each row's mean distance to its nearest members, itself aside."""
    if len(members) == 1:
        return np.asarray(np.linalg.norm(X - members, axis=1))
    count = max(FEWEST_NEAREST, round(NEAREST_SHARE * len(members)))
    distances = np.sqrt(nearest_neighbours(members, X, min(count + 1, len(members)))[1])
    others = np.where(distances[:, :1] < ROUNDING, distances[:, 1:], distances[:, :-1])
    return np.asarray(others.mean(axis=1))
