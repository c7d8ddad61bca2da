"""Fuzzy c-means' step, fused over blocks of points that stay in the cache: nothing of size n is written.

Distances as ‖x‖² − 2xᵀv + ‖v‖², and means as Σ weight·x, take half the arithmetic of differences x − v. Both
cancel digits where x is much nearer to v than to the origin. So in each block a centre has a "near span", the
columns from the first such point to the last, and takes differences there.
"""

import math

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import distances_to, fill_block
from algorithms.core.fit import Floats, Labels
from algorithms.core.lanes import TILE, full, load, prefetch, store, total
from algorithms.core.memberships import TINY, fill_memberships

LARGEST_BLOCK = 496  # not a power of two, whose rows would compete for the same lines of the cache
FEW_FEATURES = 4  # up to here, products are no quicker than differences
NEAR = 1e-4  # a squared distance below this share of ‖v‖² would lose over four digits in the products


@compiled
def block_width(n: int) -> int:
    """The width that cuts n points into the fewest blocks, with the least padding."""
    n_blocks = -(-n // LARGEST_BLOCK)
    return -(-n // (n_blocks * TILE)) * TILE


@compiled
def scratch(n_clusters: int, width: int, noise: float) -> tuple[Floats, Floats, Floats]:
    """A block's distances, memberships and weights, with a last row for δ² = ``noise`` if above 0."""
    work = np.empty((3, n_clusters + (noise > 0), width))
    for j in range(width):
        work[0, -1, j] = noise
    return work[0], work[1], work[2]


def blocked(X: Floats, context: Floats) -> Floats:
    """(n_blocks, n_features + 2, width). The last rows are ‖x‖² and the context weight, 0 in the padding."""
    width = block_width(len(X))
    shape = -(-len(X) // width), X.shape[1] + 2, width
    # NumPy asks for huge pages, which are quicker to touch.
    return _fill_blocks(X, context, np.empty(math.prod(shape) + 8), shape)


@compiled
def _fill_blocks(X: Floats, context: Floats, memory: Floats, shape: tuple[int, int, int]) -> Floats:
    (n, n_features), (n_blocks, n_rows, width) = X.shape, shape
    first = -np.int64(memory.ctypes.data) % 64 // 8  # no load straddles two lines of the cache
    blocks = memory[first : first + n_blocks * n_rows * width].reshape(shape)
    origin, rows = np.zeros(n_features), np.empty(width, np.int64)
    for b in range(n_blocks):
        for j in range(width):
            rows[j] = row = min(b * width + j, n - 1)
            blocks[b, n_features + 1, j] = context[row] if b * width + j < n else 0.0
        fill_block(blocks[b], X, rows)
        distances_to(blocks[b], origin, blocks[b, n_features])
    return blocks


@compiled
def move_centers(
    blocks: Floats,
    centers: Floats,
    noise: float,
    kind: int,
    parameters: Floats,
    mass: Floats,
    memberships: Floats,
) -> tuple[float, float, float]:
    """Move the centres to their weighted means, and write their weights' sums to ``mass``.

    ``noise`` is δ², or 0 for no noise cluster. The memberships from before the move are written for as many
    points as there are rows. Returns the objective before the move, what the move saves under those
    memberships, and the RMS move in units of the clusters' RMS radius. The last two are infinite if a cluster
    is empty.
    """
    n_clusters, width = len(centers), blocks.shape[2]
    distances, u, weights = scratch(n_clusters, width, noise)
    offsets, cost, noise_cost = np.zeros(centers.shape), 0.0, 0.0
    near, gained = np.zeros((n_clusters, 2), np.int64), np.empty(len(u))
    for i in range(n_clusters):
        mass[i] = 0.0
    for b in range(len(blocks)):
        block = blocks[b]
        any_far = _measure(block, centers, near, distances)
        fill_memberships(distances, kind, parameters, u, weights)
        cost += _apply_context(block, distances, n_clusters, weights, gained)
        noise_cost += noise * gained[-1]
        for i in range(n_clusters):
            mass[i] += gained[i]
            add_offsets(block, near[i, 0], near[i, 1], centers[i], weights[i], offsets[i])
        if any_far:
            _add_products(block, centers, near, weights, offsets)
        for j in range(min(width, len(memberships) - b * width)):
            for i in range(len(u)):
                memberships[b * width + j, i] = u[i, j]
    saved = shift_centers(centers, offsets, mass)
    return cost + noise_cost, saved, math.sqrt(saved / (cost + TINY))


@compiled
def _apply_context(block: Floats, distances: Floats, n_clusters: int, weights: Floats, mass: Floats) -> float:
    """Scale the weights, and write each row's sum. Returns Σ weight·distance, without the noise cluster."""
    cost = 0.0
    for i in range(len(weights)):
        gained = own_cost = full(TILE, 0.0)
        for j in range(0, block.shape[1], TILE):
            weight = load(weights, (i, j), TILE) * load(block, (len(block) - 1, j), TILE)
            store(weights, (i, j), weight)
            gained += weight
            own_cost += weight * load(distances, (i, j), TILE)
        mass[i] = total(gained)
        cost += total(own_cost) if i < n_clusters else 0.0
    return cost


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
def _measure(block: Floats, centers: Floats, near: Labels, distances: Floats) -> bool:
    """Write the squared distances and each centre's near span, and say whether any point is outside one.

    If none was in the block before, as in data far from the origin, products are not even tried.
    """
    (n_clusters, n_features), width = centers.shape, block.shape[1]
    if n_features <= FEW_FEATURES:
        for i in range(n_clusters):
            near[i, 1] = width
            _subtract(block, centers, near, i, distances)
        return False
    norms, expanded, any_far = np.zeros(n_clusters), False, False
    for i in range(n_clusters):
        expanded |= near[i, 1] - near[i, 0] < width
        for f in range(n_features):
            norms[i] += centers[i, f] ** 2
    if expanded:
        _expand(block, centers, norms, distances)
    for i in range(n_clusters):
        if not expanded:
            _subtract(block, centers, near, i, distances)
        near[i, 0], near[i, 1] = _span_within(distances, i, NEAR * norms[i])
        any_far |= near[i, 1] - near[i, 0] < width
        if expanded:
            _subtract(block, centers, near, i, distances)
    return any_far


@compiled(inline="always")
def _span_within(distances: Floats, i: int, limit: float) -> tuple[int, int]:
    """The whole tiles that hold row i's values up to ``limit``. A span over half the row takes all of it."""
    width, count = distances.shape[1], 0
    for j in range(width):
        count += distances[i, j] <= limit
    if count == 0:
        return 0, 0
    first, last = 0, width - 1
    while not distances[i, first] <= limit:
        first += 1
    while not distances[i, last] <= limit:
        last -= 1
    return (0, width) if 2 * (last - first) > width else (first // TILE * TILE, (last // TILE + 1) * TILE)


@compiled
def _subtract(block: Floats, centers: Floats, near: Labels, i: int, distances: Floats) -> None:
    """Write ‖x − v‖² in the near span of centre i."""
    for j in range(near[i, 0], near[i, 1], TILE):
        squares = full(TILE, 0.0)
        for f in range(centers.shape[1]):
            offset = load(block, (f, j), TILE) - centers[np.uint64(i), f]
            squares += offset * offset
        store(distances, (i, j), squares)


@compiled
def _expand(block: Floats, centers: Floats, norms: Floats, distances: Floats) -> None:
    """Write ‖x‖² − 2xᵀv + ‖v‖², for two centres at a time."""
    n_clusters, n_features = centers.shape
    for j in range(0, block.shape[1], TILE):
        for i in range(0, n_clusters, 2):
            other = min(i + 1, n_clusters - 1)
            a = b = full(TILE, 0.0)
            for f in range(n_features):
                x = load(block, (f, j), TILE)
                a += x * centers[i, f]
                b += x * centers[other, f]
            own = load(block, (n_features, j), TILE)
            store(distances, (i, j), own + norms[i] - a * 2.0)
            store(distances, (other, j), own + norms[other] - b * 2.0)


@compiled
def _add_products(block: Floats, centers: Floats, near: Labels, weights: Floats, offsets: Floats) -> None:
    """Add Σ weight·x − Σ weight·v outside the near spans, whose weights are set to 0.

    The sums run over two centres and four features at a time.
    """
    (n_clusters, n_features), (n_rows, width) = centers.shape, block.shape
    for i in range(n_clusters):
        for j in range(near[i, 0], near[i, 1], TILE):
            store(weights, (i, j), full(TILE, 0.0))
    sums, ahead = np.empty((n_clusters + 1, n_features + 3)), 0
    for f in range(0, n_features, 4):
        last = min(f + 3, n_features)
        for i in range(0, n_clusters, 2):
            other = min(i + 1, n_clusters - 1)
            a = b = c = d = p = q = r = s = full(4, 0.0)
            for j in range(0, width, 4):
                prefetch(block, (n_rows, ahead))  # the next block
                ahead = min(ahead + 4, block.size)
                v, w = load(weights, (i, j), 4), load(weights, (other, j), 4)
                x, y = load(block, (f, j), 4), load(block, (f + 1, j), 4)
                a, p, b, q = a + v * x, p + w * x, b + v * y, q + w * y
                x, y = load(block, (f + 2, j), 4), load(block, (last, j), 4)
                c, r, d, s = c + v * x, r + w * x, d + v * y, s + w * y
            for k, (own, others) in enumerate(((a, p), (b, q), (c, r), (d, s))):
                sums[i, f + k], sums[i + 1, f + k] = total(own), total(others)
    for i in range(n_clusters):
        mass = 0.0
        for j in range(width):
            mass += weights[i, j]
        for f in range(n_features):
            offsets[i, f] += sums[i, f] - mass * centers[i, f]


@compiled
def add_offsets(
    block: Floats, begin: int, end: int, center: Floats, weights: Floats, offsets: Floats
) -> None:
    """Add Σ weight·(x − centre) over these columns, which stays small wherever the data lie."""
    if begin == end:
        return
    for f in range(len(center)):
        moment = full(TILE, 0.0)
        for j in range(begin, end, TILE):
            moment += load(weights, (j,), TILE) * (load(block, (f, j), TILE) - center[f])
        offsets[f] += total(moment)
