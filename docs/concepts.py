"""Draw the picture of docs/concepts.md: python docs/concepts.py"""

import tempfile
from pathlib import Path

from matplotlib.figure import Figure

import sweep

SHOWN = 0.08
COLOURS = {"kmeans": "#d55e00", "trimmed_kmeans": "#0072b2"}
GRID = {
    "dataset": "gaussians",
    "n_features": 2,
    "algorithm": list(COLOURS),
    "contamination": "cluster",
    "distance": 2.5,
    "epsilon": {"linspace": [0, 0.3, 16]},
    "repeat": 30,
}


def draw_sample(axes, store, cubes):
    sample, _ = sweep.replay(store, "kmeans", epsilon=SHOWN, repeat=0)
    n_clean, truth = len(sample.clean.X), sample.clean.centers
    axes.scatter(*sample.X[:n_clean].T, s=8, color="0.7", label="clean points")
    axes.scatter(*sample.X[n_clean:].T, s=18, color="black", marker="x", label="outliers")
    axes.scatter(*truth.T, s=170, facecolor="none", edgecolor="black", label="true centres")
    for name, colour in COLOURS.items():
        centers = cubes[name].centers.sel(epsilon=SHOWN, repeat=0).squeeze().values
        axes.scatter(*centers.T, s=40, color=colour, label=name, zorder=3)
        for true, fitted in zip(truth, centers, strict=True):
            axes.plot(*zip(true, fitted, strict=True), color=colour)
    axes.set(title=f"One sample, at ε = {SHOWN}", xticks=[], yticks=[], aspect="equal")
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def draw_curves(axes, cubes):
    tolerance = float(cubes["kmeans"].bias_limit.median())
    axes.axhline(tolerance, color="0.4", linestyle=":")
    axes.annotate("tolerance", (0.3, tolerance), ha="right", va="bottom", color="0.4")
    for name, colour in COLOURS.items():
        median = sweep.bias_curve(cubes[name])["median"].squeeze()
        axes.plot(median.epsilon, median, color=colour, marker=".")
        point = sweep.breakdown(cubes[name]).epsilon.item()
        axes.annotate(
            "breakdown",
            (point, median.sel(epsilon=point)),
            (-8, 6),
            textcoords="offset points",
            ha="right",
            color=colour,
        )
    axes.set(title="Many samples: the bias curve", xlabel="share of outliers ε", ylabel="median bias")
    axes.spines[["top", "right"]].set_visible(False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "concepts.zarr")
        cubes = sweep.run({"grid": GRID}, store)
        figure = Figure(figsize=(9.5, 3.8), layout="constrained")
        left, right = figure.subplots(1, 2, width_ratios=[1.2, 1])
        draw_sample(left, store, cubes)
        draw_curves(right, cubes)
        figure.savefig(Path(__file__).with_name("images") / "concepts.png", dpi=100)
