"""A line on each method and on each number that a report shows."""

import inspect
from collections.abc import Mapping
from typing import Any

import xarray as xr

from sweep import catalog
from sweep.analysis.scores import is_maximised
from sweep.report.rankings import Rankings

VARIABLES = {
    "bias": "The distance between the fitted and the true centres or coefficients, in the units of the data "
    "after scaling. Less is better.",
    "ari": "The adjusted Rand index: how well the clusters agree with the true classes, on the clean points. "
    "1 is perfect, and 0 is chance.",
    "cohesion": "How well the clusters keep each row with its nearest neighbours. It needs no labels. 1 is "
    "perfect, and 0 is chance. Among the methods with about the highest, the first is the "
    "one whose clusters explain the rows best as ellipsoids.",
    "misclassified": "The share of all points that are in the wrong class, with the outliers as a class.",
    "outliers_found": "The share of the outliers that the fit calls noise.",
    "false_alarms": "The share of the clean points that the fit calls noise.",
    "covariance_error": "How far the fitted covariances are from the true ones. 0 is perfect.",
    "breakdown": "Each repeat's breakdown point, exact to one outlier. In a mean, a fit that half the points "
    "do not break counts as 0.5.",
}
TRUTHS = {
    "generator": "the parameters that generated the data",
    "class means": "the means of the labelled classes",
    "clean fit": "each method's own fit with no outliers added, so that bias only measures stability",
}
STABILITY = (
    "How well the clusters at the largest share of outliers match the method's own with none added (mean "
    "Jaccard index). 1 is unchanged. A fit can be stable and wrong."
)
FAR_BIAS = "Where outliers lie far away, the mean bias stops at the last ε that some method withstands."
OUTLIERS = (
    "Points added to the data until they are a share ε of it. The contamination says where they lie: "
    "“uniform” ones fill the data's bounding box, and “worst” ones are found by a search for the most harm."
)
MEAN = (
    "Over the repeats, the shares of outliers and the contaminations. Even repeats choose the setting that "
    "odd repeats score, and the reverse, so a method with more settings gains nothing by luck."
)
NOISE = (
    "All methods saw the same samples, and the 95% interval of the paired difference from the first includes "
    "0. Measured data are the same in every repeat, so there it covers only the outliers and the starts."
)
BREAKDOWN = (
    "The least share of outliers that breaks the median repeat, under any contamination in the store, with "
    "its 95% interval. A fit is broken when its bias passes a limit, which for clusters is half the least "
    "distance between true centres. Where centres do not describe the classes, it is broken when its ARI is "
    "under 0.5. “> 0.3” means that it held at every share up to 0.3."
)
MEAN_RANK = (
    "A method's place, averaged over all the cases; 1 is best. A case is one kind of data under one "
    "contamination. Mean ranks further apart than the critical difference differ by more than chance."
)


def method_line(label: str, cube: xr.Dataset, config: Mapping[str, Any]) -> str:
    """The first line of the method's docstring. Users' code is never imported to find it."""
    if description := cube.attrs.get("description"):
        return str(description).replace("`", "")
    name = config.get("algorithm", {}).get(label, {}).get("use", label)
    if name in catalog.names("algorithm"):
        return (inspect.getdoc(catalog.built_in("algorithm", name)) or "").partition("\n")[0].replace("`", "")
    return "Your own function. The first line of its docstring would stand here."


def number_lines(rankings: Rankings, has_mean_ranks: bool) -> dict[str, str]:
    lines = {}
    for name in dict.fromkeys([*rankings.scores.values(), "bias"]):
        direction = "More" if is_maximised(rankings.methods, name) else "Less"
        lines[name] = VARIABLES.get(name, f"The store's variable {name}. {direction} is better.")
    truths = [TRUTHS[truth] for truth in dict.fromkeys(rankings.truths.values()) if truth in TRUTHS]
    lines["bias"] += f" The truth is {', or '.join(truths)}."
    if rankings.bias_stops_early():
        lines["bias"] += f" {FAR_BIAS}"
    if "cohesion" in lines:
        lines["stability"] = STABILITY
    lines |= {"outliers, ε": OUTLIERS, "mean": MEAN, "within noise": NOISE, "least breakdown ε": BREAKDOWN}
    return lines | {"mean rank": MEAN_RANK} if has_mean_ranks else lines
