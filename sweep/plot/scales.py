"""Choose a scale that shows both a method that holds and one that is off by a million."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from sweep.analysis.blocks import Array
from sweep.plot.words import LITERAL, number, wrapped

WIDE = 8  # the ratio of largest to smallest from which a linear scale hides the small
LETTER_WIDTH = 0.072  # inches, of a tick's label


def span(values: Array) -> tuple[float, float, bool]:
    """The least and greatest positive value, and whether there are others: zero, or rounding error."""
    known = values[np.isfinite(values)]
    positive = known[known > 0]
    if not positive.size:
        return 1, 1, True
    positive = positive[positive > 1e-6 * min(np.median(positive), 1)]
    return positive.min(), positive.max(), positive.size < known.size


def fit_scale(axis: Axis, values: Array, ends: Array, log: bool | None) -> None:
    """Scale ``axis`` to ``values``, with room for the ``ends`` of their intervals within reason.

    A log scale that has to show zero is linear up to the first power of ten.
    """
    least, most, has_zero = span(values)
    if log is None:
        log = most / least > WIDE * (WIDE if has_zero else 1) and not (values < 0).any()
    known = np.concatenate([values[np.isfinite(values)], ends[np.isfinite(ends)]])
    top = min(known.max(), 2 * most) if known.any() else 1
    ax = axis.axes
    scale, limit = (ax.set_xscale, ax.set_xlim) if axis is ax.xaxis else (ax.set_yscale, ax.set_ylim)
    if not log:
        bottom = known.min(initial=top) if (values < 0).any() else max(known.min(initial=top), 0)
        # Curves that differ by a hair should not look far apart.
        margin = max(0.06 * (top - bottom), (0.25 * abs(top) - top + bottom) / 2)
        limits = (bottom - margin, top + margin)
    elif has_zero:
        first, last = math.floor(math.log10(least)), math.ceil(math.log10(top))
        stride = 1 + (last - first) // 6
        scale("symlog", linthresh=10.0**first, linscale=0.7 * stride)
        axis.set_ticks([0, *10.0 ** np.arange(first, last + 1, stride)])
        limits = (-0.25 * 10.0**first, top * 1.5**stride)
    else:
        bottom = max(known.min(), least / 1.5)
        margin = max(top / bottom, 2) ** 0.05
        scale("log")
        subs = (1, 2, 5) if top / bottom < 100 else (1,)
        axis.set_major_locator(LogLocator(subs=subs, numticks=7))
        limits = (bottom / margin, top * margin)
    limit(*limits)
    plain_ticks(axis, even=not log)


def plain_ticks(axis: Axis, even: bool = True, most: int = 7) -> None:
    """Few ticks, as plain text: matplotlib's own powers of ten start its slow formula parser."""
    if even:
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))


def name_ticks(ax: Axes, values: Sequence[Any], width: float) -> None:
    """Put ``values`` at x = 0, 1, 2, ..., slanted if they do not fit side by side in ``width`` inches."""
    names = [wrapped(number(value), 40) for value in values]
    slant: dict[str, Any] = {}
    if (1 + max(map(len, names))) * LETTER_WIDTH > width / len(names):
        is_tight = width / len(names) < 0.25 * max(name.count("\n") + 1 for name in names)
        slant = {"rotation": 90} if is_tight else {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(names)), names, **slant, **LITERAL)
    ax.set_xlim(-0.6, len(names) - 0.4)


def number_ticks(ax: Axes, values: Sequence[float]) -> None:
    """A linear x, or a logarithmic one where that spaces the ascending ``values`` more evenly."""
    x = np.array(values, float)
    is_log = len(x) > 2 and x[0] > 0 and x[-1] >= 4 * x[0] and _unevenness(np.log(x)) < _unevenness(x)
    if is_log:
        fit_scale(ax.xaxis, x, np.empty(0), log=True)
    else:
        plain_ticks(ax.xaxis)
    if len(x) == 1 or (len(x) <= 6 and _unevenness(np.log(x) if is_log else x) < 2):
        ax.xaxis.set_major_locator(FixedLocator(x.tolist()))
    elif not is_log and (x % 1 == 0).all():
        ax.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=True))


def _unevenness(x: Array) -> float:
    steps = np.diff(x)
    return float(steps.max() / steps.min())
