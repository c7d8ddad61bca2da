"""The curves that define an M-estimator: its loss ρ, influence ψ and weight w."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from sweep.analysis.cubes import Cubes, values_of
from sweep.errors import SweepError
from sweep.plot.looks import DASHES, Look, nth_look
from sweep.plot.panels import MAX_PANELS, methods_of
from sweep.plot.scales import plain_ticks
from sweep.plot.sheet import LINE, Ax, add_legends, finish, label_axes, open_sheet, room

if TYPE_CHECKING:
    from algorithms.losses import LossLike

CURVES = {"rho": "loss, ρ(e)", "psi": "influence, ψ(e)", "weights": "weight, w(e)"}
RESIDUALS = np.linspace(-8, 8, 321)


def loss_curves(
    cubes: Cubes | None = None,
    *,
    losses: Mapping[str, "LossLike"] | None = None,
    ax: Ax = None,
    max_panels: int = MAX_PANELS,
) -> Figure:
    """ρ, ψ and w of the named ``losses``, else of the built-in ones that ``cubes`` sweep, else of all.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Dataset
    losses : dict, optional
        By label, a built-in's name or a function ``rho(e)``.
    ax : Axes or sequence of Axes, optional
    max_panels : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> loss_curves(losses={"Huber": "huber"})  # doctest: +SKIP
    """
    from algorithms.losses import as_loss  # it loads numba, which no other figure needs

    if room(ax, max_panels) < len(CURVES):
        raise SweepError("The loss curves need three axes: for ρ, ψ and w.")
    shown = {name: as_loss(loss) for name, loss in (losses or built_in(cubes)).items()}
    key: dict[str, Look] = {
        name: nth_look(index) | {"marker": "", "linestyle": DASHES[index % len(DASHES)], "linewidth": 1.6}
        for index, name in enumerate(shown)
    }
    sheet = open_sheet([{}] * len(CURVES), ax, (2.4, 2.1))
    for axes, (curve, label) in zip(sheet.axes, CURVES.items(), strict=True):
        heights = [getattr(loss, curve)(RESIDUALS) for loss in shown.values()]
        for (name, look), height in zip(key.items(), heights, strict=True):
            axes.plot(RESIDUALS, height, label=name, **(LINE | look))
        # Least squares would flatten all the others, so the frame ends above the second highest.
        *_, second, highest = sorted([0, *(height.max() for height in heights)])
        top = 1.08 * min(highest, 1.4 * second or highest) or 1
        axes.set(xlim=RESIDUALS[[0, -1]], ylim=(-top if curve == "psi" else -0.04 * top, top))
        plain_ticks(axes.xaxis)
        plain_ticks(axes.yaxis)
        label_axes(axes, "residual, e (robust scales)", label)
    add_legends(sheet, [key] * len(CURVES))
    return finish(sheet, [""] * len(CURVES), "" if losses else "Each loss has its default parameters.")


def built_in(cubes: Cubes | None) -> dict[str, "LossLike"]:
    """Noise clustering gives one loss for each fuzzifier."""
    from algorithms import fuzzifiers, losses

    methods = {} if cubes is None else methods_of(cubes)
    swept = {name for cube in methods.values() for name in values_of(cube, "loss")}
    found: dict[str, LossLike] = {}
    for name in [name for name in losses.BUILT_IN if name in swept] or losses.BUILT_IN:
        if losses.BUILT_IN[name] is losses.noise:
            named = [g for g in fuzzifiers.BUILT_IN if g != "auto"]  # which picks one of the others
            found |= {f"{name} ({g} fuzzifier)": losses.noise(g) for g in named}
        else:
            found[name] = name
    return found
