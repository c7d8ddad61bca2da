"""The three likelihoods. Each turns a mixture into its objective and the weights for the next refit.

D is a squared Mahalanobis distance, z a posterior probability, and arrays hold one cluster to a row.
"""

import math
from typing import NamedTuple

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.elementary import exp, log
from algorithms.core.fit import Floats
from algorithms.core.selection import order_statistic
from algorithms.gaussian.ellipsoids import Ellipsoids, mahalanobis

TRIMMED, STUDENT, NOISY = range(3)
LEAST_DF, MOST_DF = 2.0, 200.0
NEGLIGIBLE = 1e-12  # a smaller z counts as 0, which spares the refit most points of other clusters


class Likelihood(NamedTuple):
    """What is maximised. The fields from ``n_kept`` on belong to one kind each."""

    kind: int
    ratio: float
    least_variance: float
    n_kept: int = 0  # TRIMMED
    df: float = math.inf  # STUDENT: where the degrees of freedom begin
    estimates_df: bool = False  # STUDENT
    log_noise: Floats = np.empty(0)  # NOISY: the noise's log density at each point
    max_noise: float = 0.0  # NOISY


class Mixture(NamedTuple):
    ellipsoids: Ellipsoids
    log_shares: Floats  # (k + 1,), the last for the noise
    df: Floats  # (k,), infinite for a Gaussian cluster


@compiled
def log_densities(mixture: Mixture, columns: Floats, distances: Floats, out: Floats) -> None:
    """Write D to ``distances``, and the log of each cluster's share times its density to ``out``."""
    mahalanobis(mixture.ellipsoids, columns, distances)
    p, n = columns.shape
    for i in range(len(distances)):
        df, level = mixture.df[i], mixture.log_shares[i]
        for f in range(p):
            level -= 0.5 * math.log(2 * math.pi * mixture.ellipsoids.variances[i, f])
        if df == math.inf:
            for j in range(n):
                out[i, j] = level - 0.5 * distances[i, j]
        else:
            level += _t_level(df, p)
            for j in range(n):
                out[i, j] = level - 0.5 * (df + p) * log(1 + distances[i, j] / df)


@compiled(inline="always")
def _t_level(df: float, p: int) -> float:
    """The log of a t density at its centre, less that of the Gaussian with the same scatter matrix."""
    return math.lgamma((df + p) / 2) - math.lgamma(df / 2) - p / 2 * math.log(df / 2)


@compiled
def assign_and_trim(densities: Floats, n_kept: int, sizes: Floats) -> float:
    """Turn log densities into weights: 1 for the best cluster of the ``n_kept`` best points, otherwise 0.

    Points that tie at the limit share what is left of ``n_kept``. Returns the negative log-likelihood.
    """
    k, n = densities.shape
    best = _column_maxima(densities)
    limit = order_statistic(best, n - n_kept)
    total, n_above, n_tied = 0.0, 0, 0
    for j in range(n):
        total += best[j] if best[j] > limit else 0.0
        n_above += best[j] > limit
        n_tied += best[j] == limit
    left, part = np.zeros(n), (n_kept - n_above) / n_tied
    for j in range(n):
        if best[j] > limit:
            left[j] = 1.0
        elif best[j] == limit:
            left[j] = part
    for i in range(k):
        size = 0.0
        for j in range(n):
            weight = left[j] if densities[i, j] == best[j] else 0.0
            densities[i, j] = weight
            left[j] -= weight
            size += weight
        sizes[i] = size
    sizes[k] = 0.0
    return -total - (n_kept - n_above) * limit


@compiled
def posteriors(densities: Floats, log_shares: Floats, likelihood: Likelihood, sizes: Floats) -> float:
    """Turn log densities into z, and return the negative log-likelihood.

    If the noise would take more than ``max_noise`` of the points, its share is lowered until it does not.
    """
    k, n = densities.shape
    levels, scales = _column_maxima(densities), np.zeros(n)
    for i in range(k):
        for j in range(n):
            densities[i, j] = exp(densities[i, j] - levels[j])
            scales[j] += densities[i, j]
    total = noise = 0.0
    for j in range(n):
        levels[j] += log(scales[j])
        scales[j] = 1 / scales[j]
    if likelihood.max_noise > 0:
        log_noise = likelihood.log_noise
        rescale = _cap_noise(levels, log_noise, log_shares, likelihood.max_noise)
        share = log_shares[k]
        for j in range(n):
            clusters, rest = levels[j] + rescale, log_noise[j] + share
            odds = exp(-abs(clusters - rest))
            larger = 1 / (1 + odds)
            levels[j] = max(clusters, rest) - log(larger)
            scales[j] *= larger if clusters > rest else odds * larger
            noise += odds * larger if clusters > rest else larger
    for j in range(n):
        total += levels[j]
    for i in range(k):
        size = 0.0
        for j in range(n):
            z = densities[i, j] * scales[j]
            densities[i, j] = z if z > NEGLIGIBLE else 0.0
            size += densities[i, j]
        sizes[i] = size
    sizes[k] = noise
    return -total


@compiled(inline="always")
def _cap_noise(levels: Floats, log_noise: Floats, log_shares: Floats, max_noise: float) -> float:
    """Mend ``log_shares``, and return what was added to the clusters' ones."""
    n, share = len(levels), log_shares[-1]
    log_odds, noise = np.empty(n), 0.0
    for j in range(n):
        log_odds[j] = share + log_noise[j] - levels[j]
        noise += 1 / (1 + exp(-log_odds[j]))
    if noise <= max_noise * n:
        return 0.0
    middle = order_statistic(log_odds, int((1 - max_noise) * n))
    shift, step = 0.0, 32.0
    for _ in range(40):  # bisect for the shift of the odds
        noise = 0.0
        for j in range(n):
            noise += 1 / (1 + exp(middle - log_odds[j] + shift))
        shift, step = shift + (step if noise > max_noise * n else -step), step / 2
    lowered = share - middle - shift
    rescale = -math.log(1 - math.exp(share) + math.exp(lowered))
    for i in range(len(log_shares) - 1):
        log_shares[i] += rescale
    log_shares[-1] = lowered + rescale
    return rescale


@compiled
def _column_maxima(rows: Floats) -> Floats:
    maxima = np.empty(rows.shape[1])
    maxima[:] = -math.inf
    for i in range(len(rows)):
        for j in range(len(maxima)):
            maxima[j] = max(maxima[j], rows[i, j])
    return maxima


@compiled
def better_df(df: float, p: int, z: Floats, D: Floats) -> float:
    """Raise Σ z·log t(D; df) by a step of Newton's method in 1/df, where that sum is close to a parabola."""
    size = logs = slope = curvature = 0.0
    for j in range(len(z)):
        inverse = 1 / (df + D[j])
        size += z[j]
        logs += z[j] * log(1 + D[j] / df)
        slope += z[j] * (D[j] - p) * inverse
        curvature += z[j] * (D[j] * inverse / df - (D[j] - p) * inverse * inverse)
    (upper, upper_slope), (lower, lower_slope) = _digamma((df + p) / 2), _digamma(df / 2)
    slope += size * (upper - lower) - logs
    curvature += size * (upper_slope - lower_slope) / 2
    bend = df * curvature + 2 * slope
    growth = slope / bend if bend < 0 else -math.copysign(1.0, slope)  # of 1/df, as a share of itself
    for _ in range(4):
        trial = min(max(df / (1 + max(growth, -0.75)), LEAST_DF), MOST_DF)
        if abs(trial - df) < 1e-3 * df:  # too short to overshoot
            return trial
        gain = size * (_t_level(trial, p) - _t_level(df, p)) + 0.5 * (df + p) * logs
        for j in range(len(z)):
            gain -= 0.5 * (trial + p) * z[j] * log(1 + D[j] / trial)
        if gain > 0:
            return trial
        growth = (df / trial - 1) / 3
    return df


@compiled
def _digamma(x: float) -> tuple[float, float]:
    """ψ(x) to ten digits and ψ′(x) to six, by recurrence up to where the asymptotic series holds."""
    value = slope = 0.0
    while x < 10:
        value, slope, x = value - 1 / x, slope + 1 / x**2, x + 1
    t = 1 / x**2
    value += math.log(x) - 0.5 / x - t * (1 / 12 - t * (1 / 120 - t / 252))
    return value, slope + (1 + 0.5 / x + t * (1 / 6 - t / 30)) / x
