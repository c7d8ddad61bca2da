"""Fuzzy c-means' step, fused over blocks of points that stay in the cache: nothing of size n is written."""

import math

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import distances_to
from algorithms.core.fit import Floats, Labels
from algorithms.core.memberships import TINY, fill_memberships, write_partition

LARGEST_BLOCK = 496  # not a power of two, whose rows would compete for the same lines of the cache
LANES = 16  # a block's width is a multiple of this, so that no vectorised loop has a scalar remainder


@compiled
def block_width(n: int) -> int:
    """The width that cuts n points into the fewest blocks, with the least padding."""
    n_blocks = -(-n // LARGEST_BLOCK)
    return -(-n // (n_blocks * LANES)) * LANES


@compiled
def scratch(n_clusters: int, width: int, noise: float) -> tuple[Floats, Floats, Floats]:
    """A block's distances, memberships and weights, with a last row for δ² = ``noise`` if above 0."""
    shape = (n_clusters + (noise > 0), width)
    return np.full(shape, noise), np.empty(shape), np.empty(shape)


@compiled
def blocked(X: Floats, context: Floats) -> Floats:
    """(n_blocks, n_features + 1, width). The last row is the points' context weight, and 0 in the padding."""
    n, n_features = X.shape
    width = block_width(n)
    blocks = np.empty((-(-n // width), n_features + 1, width))
    for b in range(len(blocks)):
        for j in range(width):
            row = min(b * width + j, n - 1)
            for f in range(n_features):
                blocks[b, f, j] = X[row, f]
            blocks[b, n_features, j] = context[row] if b * width + j < n else 0.0
    return blocks


@compiled
def move_centers(
    blocks: Floats, centers: Floats, noise: float, kind: int, parameters: Floats, mass: Floats
) -> float:
    """Move the centres to their weighted means, and write their weights' sums to ``mass``.

    ``noise`` is δ², or 0 for no noise cluster. Returns the RMS move in units of the clusters' RMS radius, or
    infinity if a cluster is empty.
    """
    n_clusters, n_features = centers.shape
    distances, u, weights = scratch(n_clusters, blocks.shape[2], noise)
    offsets, cost = np.zeros(centers.shape), TINY
    mass[:] = 0.0
    for b in range(len(blocks)):
        block = blocks[b]
        _weigh(block, centers, kind, parameters, distances, u, weights)
        for i in range(n_clusters):
            total = 0.0
            for j in range(block.shape[1]):
                weights[i, j] = weight = weights[i, j] * block[n_features, j]
                total += weight
                cost += weight * distances[i, j]
            mass[i] += total
        add_offsets(block, centers, weights, offsets)
    return math.sqrt(shift_centers(centers, offsets, mass) / cost)


@compiled
def shift_centers(centers: Floats, offsets: Floats, mass: Floats) -> float:
    """Add each mean offset to its centre. Returns Σ mass·‖move‖², or infinity if a cluster is empty."""
    saved = 0.0
    for i in range(len(centers)):
        if mass[i] < TINY:
            saved = np.inf
            continue
        for f in range(centers.shape[1]):
            moved = centers[i, f] + offsets[i, f] / mass[i]
            saved += mass[i] * (moved - centers[i, f]) ** 2
            centers[i, f] = moved
    return saved


@compiled
def evaluate(
    blocks: Floats,
    centers: Floats,
    noise: float,
    kind: int,
    parameters: Floats,
    memberships: Floats,
    labels: Labels,
) -> float:
    """The objective. Also writes the partition of as many points as ``labels`` has room for."""
    width = blocks.shape[2]
    distances, u, weights = scratch(len(centers), width, noise)
    objective = 0.0
    for b in range(len(blocks)):
        block = blocks[b]
        _weigh(block, centers, kind, parameters, distances, u, weights)
        for i in range(len(distances)):
            for j in range(width):
                objective += weights[i, j] * block[-1, j] * distances[i, j]
        write_partition(u, len(centers), memberships[b * width :], labels[b * width : (b + 1) * width])
    return objective


@compiled(inline="always")
def _weigh(
    block: Floats,
    centers: Floats,
    kind: int,
    parameters: Floats,
    distances: Floats,
    u: Floats,
    weights: Floats,
) -> None:
    for i in range(len(centers)):
        distances_to(block, centers[i], distances[i])
    fill_memberships(distances, kind, parameters, u, weights)


@compiled
def add_offsets(block: Floats, centers: Floats, weights: Floats, offsets: Floats) -> None:
    """Add Σ weight·(x − centre), which stays small wherever the data lie."""
    n_clusters, n_features = centers.shape
    for quad in range(n_features // 4):  # four features for each load of a weight
        f = 4 * quad
        for i in range(n_clusters):
            a, b, c, d = centers[i, f], centers[i, f + 1], centers[i, f + 2], centers[i, f + 3]
            sum_a = sum_b = sum_c = sum_d = 0.0
            for j in range(block.shape[1]):
                weight = weights[i, j]
                sum_a += weight * (block[f, j] - a)
                sum_b += weight * (block[f + 1, j] - b)
                sum_c += weight * (block[f + 2, j] - c)
                sum_d += weight * (block[f + 3, j] - d)
            offsets[i, f] += sum_a
            offsets[i, f + 1] += sum_b
            offsets[i, f + 2] += sum_c
            offsets[i, f + 3] += sum_d
    for f in range(n_features // 4 * 4, n_features):
        for i in range(n_clusters):
            a, sum_a = centers[i, f], 0.0
            for j in range(block.shape[1]):
                sum_a += weights[i, j] * (block[f, j] - a)
            offsets[i, f] += sum_a
