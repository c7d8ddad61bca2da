"""Figures, drawn from a store alone.

Each function takes a cube, a slice of one, or the tree, and returns the Figure. ``ax`` is one Axes, or one
for each panel. Axes that a figure does not plot become panels, or are fixed at a value that it states.
"""

from sweep.plot.attacks import worst_outliers
from sweep.plot.boxes import box_plots
from sweep.plot.breakdowns import breakdown_points
from sweep.plot.curves import bias_curves, distance_curves, mean_curves, sensitivity_curves, tuned_curves
from sweep.plot.digest import main_kind, overview, write_figures
from sweep.plot.gallery import KINDS, draw
from sweep.plot.heat import heatmap
from sweep.plot.maximum import maximum_bias_curves
from sweep.plot.ranks import critical_difference
from sweep.plot.scatter import fitted_clusters, sample
from sweep.plot.sheet import save
from sweep.plot.side_by_side import breakdown_side_by_side
from sweep.plot.weights import loss_curves

__all__ = [
    "KINDS",
    "bias_curves",
    "box_plots",
    "breakdown_points",
    "breakdown_side_by_side",
    "critical_difference",
    "distance_curves",
    "draw",
    "fitted_clusters",
    "heatmap",
    "loss_curves",
    "main_kind",
    "maximum_bias_curves",
    "mean_curves",
    "overview",
    "sample",
    "save",
    "sensitivity_curves",
    "tuned_curves",
    "worst_outliers",
    "write_figures",
]
