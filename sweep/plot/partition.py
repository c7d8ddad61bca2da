"""Points in the colours of their fitted clusters."""

import numpy as np
from matplotlib.axes import Axes

from sweep.analysis.blocks import Array
from sweep.plot.looks import PALETTE, Look

MEMBER: Look = {"marker": "o", "markersize": 3, "markeredgewidth": 0, "linestyle": "", "alpha": 0.85}
NOISE: Look = {"color": "black", "marker": "x", "markersize": 3, "markeredgewidth": 0.7, "linestyle": ""}
RING: Look = {
    "color": "0.45",
    "marker": "o",
    "markersize": 6.5,
    "markeredgewidth": 0.5,
    "fillstyle": "none",
    "linestyle": "",
}
SHAPES = "os^Dv"  # tell apart the clusters that share a colour


def draw_partition(ax: Axes, places: Array, labels: Array, clean: Array) -> dict[str, Look]:
    """Draw ``places``, (n, 2), by their ``labels``, where -1 is noise. Gives the legend."""
    looks = np.where(labels < 0, -1, labels % (len(PALETTE) * len(SHAPES)))
    for index in np.unique(looks[looks >= 0]):
        shape, colour = divmod(index, len(PALETTE))
        look: Look = MEMBER | {"color": PALETTE[colour], "marker": SHAPES[shape]}
        ax.plot(*places[looks == index].T, label=f"cluster {index}", **look)
    ax.plot(*places[labels == -1].T, label="called noise", **NOISE)
    ax.plot(*places[~clean].T, label="outlier", **RING)
    return {"in a cluster": MEMBER | {"color": PALETTE[0]}, "called noise": NOISE, "true outlier": RING}
