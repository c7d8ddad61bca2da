"""Two solvers of min ‖K − HHᵀ‖² over H ≥ 0.

Arrays hold Hᵀ, (n_starts, n_clusters, n). The starts advance together, so that an iteration reads K once, in
one matrix product. With P = KH and S = HᵀH, the objective is ‖K‖² − 2⟨H, P⟩ + ‖S‖² and
its gradient is 4(HS − P).
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, Labels
from algorithms.kernel_methods.gram import Factor, Gram
from algorithms.kernel_methods.small_matrices import (
    copy_into,
    fill_inner_products,
    fill_overlaps,
    inner,
    invert,
    multiply_into,
)

Solution = tuple[Floats, float, int, bool]  # Hᵀ of the best start, its objective, iterations, converged
# For each start: accepted H, history, objective, step, streak and iterations. Then ‖K‖² and tol.
State = tuple[Floats, Floats, Floats, Floats, Floats, Labels, float, float]
Small = tuple[Floats, bool]  # K, or else Fᵀ and True for K = FFᵀ; no rows if K is not small

SMALL_WORK = 2**18  # multiply-adds for one start's P: up to here, Python's calls would take much of the time
FLOOR = 1e-100  # stands for 0: it keeps clear of denormals, and a column can grow back from it
WARM_UP = (3, 3, 6, 8)  # multiplicative updates between searches for starts that have met
MET = 0.1  # see are_distinct
STEP = 0.6  # both factors of HHᵀ move, so a whole step overshoots twofold; momentum is stable below 2/3
SCREEN = 1e-6  # a start that trails is dropped once a step promises less than this share of its objective
PROMISING = 0.7  # a group left in the residual is tried if it weighs this share of the weakest column
ROUNDING = 1e-15  # of ‖K‖²: the noise in an objective


def multiplicative(gram: Gram, H: Floats, max_iter: int, tol: float) -> Solution:
    """H ← H ∘ (½ + ½ KH / HHᵀH), of Ding, He and Simon (2005). A negative entry of KH counts as 0."""
    n_iter = np.zeros(len(H), np.int64)
    live = _repeat(_multiply, gram, H, max_iter, (n_iter, tol))
    products, overlaps = _products(gram, H, np.arange(len(H))), H @ H.mT
    fitted = 2 * np.sum(H * products, axis=(1, 2)) - np.sum(overlaps**2, axis=(1, 2))
    return _best(H, gram.squared_norm - fitted, n_iter, live)


def accelerated(gram: Gram, H: Floats, max_iter: int, tol: float) -> Solution:
    """Steps toward argmin ‖K − THᵀ‖² over T ≥ 0, with Nesterov's momentum, restarted when it misleads.

    Solving for T divides by S, which undoes the poor conditioning of a wide kernel. Such bold steps would
    settle in the optimum nearest to the start. So a few multiplicative updates come first: they let the
    columns drift to the densest groups, which at a small σ gives the lower objective. For the same reason
    the best of several starts may trade its weakest column for a denser group that it missed.
    """
    searching, n_iter = len(H) > 1, np.zeros(len(H), np.int64)
    for count in WARM_UP:
        _repeat(_multiply, gram, H, min(count, max_iter - 1 - int(n_iter[0])), (n_iter, 0.0))
        H = H.compress(are_distinct(H, MET), axis=0)
    best = _descend(gram, H, int(n_iter[0]), max_iter, tol)
    for _ in range(H.shape[1] if searching else 0):  # a lone start keeps its columns
        exchanged = _exchange_weakest(gram, best[0], best[1])
        if exchanged is None:
            break
        found = _descend(gram, exchanged[None], 0, max_iter, tol)
        if not found[1] < (1 - SCREEN) * best[1]:
            break
        best = found
    return best


def _descend(gram: Gram, H: Floats, done: int, max_iter: int, tol: float) -> Solution:
    trials, history = H.copy(), np.empty((len(H), 2, *H.shape[1:]))
    objectives, steps, streaks = np.full(len(H), np.inf), np.full(len(H), STEP), np.zeros(len(H))
    n_iter = np.full(len(H), done)
    state = H, history, objectives, steps, streaks, n_iter, gram.squared_norm, tol
    return _best(H, objectives, n_iter, _repeat(_advance, gram, trials, max_iter - done, state))


def _repeat(steps: Callable[..., int], gram: Gram, H: Floats, count: int, state: object) -> Labels:
    """Take up to ``count`` steps from each start, in place. Returns the starts that have not converged.

    ``steps`` moves the starts that go on to the front of ``live``, and counts them. It makes the products
    P = KH itself if K is small, and is otherwise given them for one step at a time.
    """
    live, is_factor = np.arange(len(H)), isinstance(gram, Factor)
    rows = gram.features.T if isinstance(gram, Factor) else gram.values
    if H.shape[1] * rows.size <= SMALL_WORK:
        small = np.ascontiguousarray(rows), is_factor
        return live[: steps(small, H, live, np.empty(H.shape), count, state)]
    large = np.empty((0, 0)), is_factor
    for _ in range(count):
        live = live[: steps(large, H, live, _products(gram, H, live), 1, state)]
        if len(live) == 0:
            break
    return live


def _exchange_weakest(gram: Gram, H: Floats, objective: float) -> Floats | None:
    """H with its weakest column moved to a dense group in K − HHᵀ, if the power method finds one."""
    weights = np.vecdot(H, H)
    needed = PROMISING * weights.min()
    if objective <= needed**2:  # no eigenvalue of the residual is that large
        return None

    def residual_times(rows: Floats) -> Floats:
        return np.maximum(gram.times(rows) - (rows @ H.T) @ H, FLOOR)

    density = residual_times(np.ones((1, H.shape[1])))[0]
    groups = np.equal(density.argsort()[-6:, None], np.arange(H.shape[1])).astype(np.float64)
    for _ in range(4):
        groups = residual_times(groups)
        found = np.sqrt(np.vecdot(groups, groups))
        groups /= found[:, None]
    if found.max() < needed:
        return None
    H = H.copy()
    H[weights.argmin()] = groups[found.argmax()] * np.sqrt(found.max())
    return H


def _products(gram: Gram, H: Floats, live: Labels) -> Floats:
    H = H if len(live) == len(H) else H.take(live, axis=0)
    return gram.times(H.reshape(-1, H.shape[2])).reshape(H.shape)


def _best(H: Floats, objectives: Floats, n_iter: Labels, live: Labels) -> Solution:
    best = objectives.argmin()
    return H[best].copy(), max(float(objectives[best]), 0.0), int(n_iter[best]), best not in live


def are_distinct(H: Floats, share: float) -> NDArray[np.bool_]:
    """Which starts have not met an earlier one, and so may end somewhere else.

    Two have met if ‖AAᵀ − BBᵀ‖² = ‖AᵀA‖² + ‖BᵀB‖² − 2‖AᵀB‖² is at most this share of the weakest ‖hhᵀ‖².
    """
    n_starts, k, n = H.shape
    kept, rows = np.ones(n_starts, np.bool_), H.reshape(-1, n)
    if n_starts > 1:
        _drop_met((rows @ rows.T).reshape(n_starts, k, n_starts, k), share, kept)
    return kept


@compiled
def _drop_met(overlaps: Floats, share: float, kept: NDArray[np.bool_]) -> None:
    n_starts, k = overlaps.shape[:2]
    for late in range(n_starts):
        weakest = np.inf
        for i in range(k):
            weakest = min(weakest, overlaps[late, i, late, i] ** 2)
        for early in range(late):
            gap = 0.0
            for i in range(k):
                for j in range(k):
                    gap += overlaps[early, i, early, j] ** 2 + overlaps[late, i, late, j] ** 2
                    gap -= 2 * overlaps[early, i, late, j] ** 2
            kept[late] &= gap > share * weakest


@compiled
def _fill_products(small: Small, H: Floats, live: Labels, P: Floats) -> None:
    rows, is_factor = small
    if len(rows) == 0:  # K is large, and P has been given
        return
    projected = np.empty((H.shape[1], len(rows)))
    for slot in range(len(live)):
        fill_inner_products(H[live[slot]], rows, projected if is_factor else P[slot], 0, len(rows))
        if is_factor:
            multiply_into(projected, rows, P[slot])


@compiled
def _multiply(
    small: Small, H: Floats, live: Labels, P: Floats, count: int, state: tuple[Labels, float]
) -> int:
    for _ in range(count):
        _fill_products(small, H, live, P)
        live = live[: _multiply_once(live, P, H, *state)]
        if len(live) == 0:
            break
    return len(live)


@compiled
def _multiply_once(live: Labels, P: Floats, factors: Floats, n_iter: Labels, tol: float) -> int:
    _, k, n = P.shape
    S, fitted, n_live = np.empty((k, k)), np.empty((k, n)), 0
    for slot in range(len(live)):
        start = live[slot]
        H = factors[start]
        fill_overlaps(H, S)
        multiply_into(S, H, fitted)
        change = size = 0.0
        for i in range(k):
            size += S[i, i]
            for j in range(n):
                new = max(H[i, j] * (0.5 + 0.5 * max(P[slot, i, j], 0.0) / fitted[i, j]), FLOOR)
                change += (new - H[i, j]) ** 2
                H[i, j] = new
        n_iter[start] += 1
        live[n_live] = start
        n_live += change >= tol * tol * size
    return n_live


@compiled
def _advance(small: Small, trials: Floats, live: Labels, P: Floats, count: int, state: State) -> int:
    for _ in range(count):
        _fill_products(small, trials, live, P)
        live = live[: _advance_once(live, P, trials, state)]
        if len(live) == 0:
            break
    return len(live)


@compiled
def _advance_once(live: Labels, P: Floats, trials: Floats, state: State) -> int:
    """Accept or refuse each live start's trial, and propose the next."""
    accepted, history, objectives, steps, streaks, n_iter, squared_norm, tol = state
    _, k, n = P.shape
    S, work, n_live = np.empty((k, k)), np.empty((3, k, n)), 0
    noise, lowest = ROUNDING * squared_norm, np.inf
    for objective in objectives:
        lowest = min(lowest, objective)
    for slot in range(len(live)):
        start = live[slot]
        n_iter[start] += 1
        trial, direction, last = trials[start], history[start, 0], history[start, 1]
        fill_overlaps(trial, S)
        objective = squared_norm - 2 * inner(trial, P[slot]) + inner(S, S)
        if objective <= objectives[start] + noise:
            objectives[start], steps[start] = objective, min(2 * steps[start], STEP)
            copy_into(trial, accepted[start])
            promise = _direction(trial, P[slot], S, direction, work)
            wanted = max(tol * tol, SCREEN if objective > lowest + noise else 0.0)
            if promise <= wanted * objective + 0.1 * noise:
                continue
        else:  # blame the momentum if there was any, and otherwise the step
            steps[start] *= 0.25 if streaks[start] <= 1 else 1.0
            streaks[start] = 0
        streaks[start] = _propose(accepted[start], direction, steps[start], streaks[start], last, trial)
        live[n_live] = start
        n_live += 1
    return n_live


@compiled
def _propose(H: Floats, direction: Floats, step: float, streak: float, last: Floats, trial: Floats) -> float:
    """Step from H, and go on along the way from the ``last`` such point. Returns the new streak of steps."""
    k, n = H.shape
    if streak == 0:
        copy_into(H, last)
    agreement = 0.0
    for i in range(k):
        for j in range(n):
            agreement += direction[i, j] * (H[i, j] + step * direction[i, j] - last[i, j])
    streak = streak if agreement > 0 else 0.0
    momentum = streak / (streak + 2)
    for i in range(k):
        for j in range(n):
            new = H[i, j] + step * direction[i, j]
            trial[i, j] = max(new + momentum * (new - last[i, j]), FLOOR)
            last[i, j] = new
    return streak + 1


@compiled
def _direction(H: Floats, P: Floats, S: Floats, direction: Floats, work: Floats) -> float:
    """Write T − H, and return the fall in the objective that it promises.

    A point's row of T is its least-squares solution where that is non-negative, and otherwise comes from two
    sweeps of coordinate descent. Both go downhill, and both stand still only at the constrained optimum.
    """
    k, n = H.shape
    downhill, newton, pull = work[0], work[1], work[2, 0]
    multiply_into(S, H, downhill)
    ridge = 0.0
    for i in range(k):
        ridge += 1e-13 * S[i, i]
        for j in range(n):
            downhill[i, j], direction[i, j] = P[i, j] - downhill[i, j], 0.0
    for i in range(k):
        S[i, i] += ridge
    for turn in range(2 * k):
        i = turn % k
        multiply_into(S[i : i + 1], direction, work[2, :1])
        scale = 1.0 / S[i, i]
        for j in range(n):
            direction[i, j] = max(direction[i, j] + scale * (downhill[i, j] - pull[j]), -H[i, j])
    invert(S)
    multiply_into(S, downhill, newton)
    for j in range(n):
        pull[j] = 0.0
    for i in range(k):
        for j in range(n):
            pull[j] = min(pull[j], H[i, j] + newton[i, j])
    for i in range(k):
        for j in range(n):
            bounded, free = direction[i, j], newton[i, j]
            direction[i, j] = bounded if pull[j] < 0 else free
    return inner(direction, downhill)
