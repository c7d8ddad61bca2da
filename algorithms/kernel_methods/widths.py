"""A narrower default σ for curved clusters.

The default σ suits compact clusters. Where gaps part the data into k groups that their means do not tell
apart, narrower ones are tried, with those groups as one more start. At each σ the objective still chooses
the fit. The groups only choose the σ.
"""

import math
from collections.abc import Callable

import numpy as np

from algorithms.core.distances import cluster_means, nearest_centers
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.radius import fixed_sample
from algorithms.core.seeding import Init, is_robust
from algorithms.core.sharing import shared
from algorithms.graph.neighbours import nearest_neighbours
from algorithms.kernel_methods.input_space import distinct_rows, kernel_for
from algorithms.kernels import Gaussian, Kernel, KernelLike, as_kernel

SAMPLE = 1000  # rows among which gaps are sought
NEIGHBOURS = 10
GROUPED = 0.75  # the least share of the sample that the groups hold; the rest may be outliers
SMALLEST = 0.25  # a group's least size, in equal shares
OPEN = 0.05  # the largest share of a group's neighbours that may lie outside it
CURVED = 0.05  # the least share of the groups' points that lie nearer to another group's mean
FOLLOWED = 0.01  # a fit that misplaces no more than this share follows the gaps
STEPS = 8  # each divides σ by √2


def fit_at_best_width(
    fit_with: Callable[[Kernel, list[Labels]], Fit],
    X: Floats,
    n_clusters: int,
    kernel: KernelLike,
    init: Init,
    n_init: int,
    *,
    narrow: bool = False,
) -> Fit:
    """``fit_with(kernel, further_starts)``, with a number for each parameter of the kernel that is "auto".

    A narrower σ is taken only if its fit misplaces under half as many of the groups' points as the usual one.
    """
    usual = kernel_for(X, n_clusters, kernel, narrow=narrow)
    first = fit_with(usual, [])
    is_search = is_robust(init) and n_init > 1
    if not (is_search and isinstance(usual, Gaussian) and as_kernel(kernel) == Gaussian("auto")):
        return first
    found = shared(X, ("curved groups", n_clusters), lambda: curved_groups(X, int(n_clusters)))
    if found is None:
        return first
    rows, groups = found
    start = groups[nearest_neighbours(X[rows], X, 1)[0][:, 0]]
    best, to_beat = first, _misplaced(np.asarray(first.labels)[rows], groups) / 2
    for step in range(1, STEPS + 1):
        if to_beat <= FOLLOWED:
            break
        fit = fit_with(Gaussian(float(usual.sigma) / math.sqrt(2) ** step), [start])
        if (share := _misplaced(np.asarray(fit.labels)[rows], groups)) < to_beat:
            best, to_beat = fit, share
    return best


def curved_groups(X: Floats, n_clusters: int) -> tuple[Labels, Labels] | None:
    """Some rows and the group of each, if gaps part the data into ``n_clusters`` groups that are not compact.

    Within a group, each point reaches every other through nearest neighbours. An outlier between two groups
    reaches both, but neither reaches it, so it does not join them.
    """
    from scipy.sparse import csr_array  # slow to import, and a σ that is given needs neither
    from scipy.sparse.csgraph import connected_components

    sample = fixed_sample(len(X), SAMPLE)
    if n_clusters == 1 or len(sample) < X.shape[1]:  # with fewer points than features, no curve shows
        return None
    places, place_of, _ = distinct_rows(X[sample])
    n, count = len(places), NEIGHBOURS + 1
    if n < count * n_clusters:
        return None
    neighbours = nearest_neighbours(places, places, count)[0].ravel()
    chosen = csr_array((np.ones(n * count), neighbours, count * np.arange(n + 1)), shape=(n, n))
    components = connected_components(chosen, connection="strong")[1]
    sizes = np.bincount(components, minlength=n_clusters)
    order = np.argsort(-sizes, kind="stable")
    largest = sizes[order[:n_clusters]]
    if largest.sum() < GROUPED * n or largest[-1] < SMALLEST * n / n_clusters:
        return None
    own = components.repeat(count)
    leaving = np.bincount(own, components[neighbours] != own)[order[:n_clusters]]
    if (leaving > OPEN * count * largest).any():  # scattered outliers reach each other, but also the clusters
        return None
    ranks = order.argsort()[components[place_of]]
    rows, groups = sample[ranks < n_clusters], ranks[ranks < n_clusters]
    members, means = X[rows], np.empty((n_clusters, X.shape[1]))
    cluster_means(members, groups, means)
    return (rows, groups) if np.mean(nearest_centers(members, means)[0] != groups) > CURVED else None


def _misplaced(labels: Labels, groups: Labels) -> float:
    """The share outside their group's main cluster or, if more, outside their cluster's main group."""
    counts = np.zeros((labels.max() + 2, groups.max() + 1))  # the last row is for noise
    np.add.at(counts, (labels, groups), 1)
    counts[-1] = 0
    return float(1 - min(counts.max(axis=0).sum(), counts.max(axis=1).sum()) / len(groups))
