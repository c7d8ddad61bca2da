"""Run the study behind worst-case.md, and rewrite its table and figures.

python docs/worst_case.py
"""

import math
import re
from pathlib import Path

import sweep
from sweep.analysis.cubes import combinations, setting_axes
from sweep.plot.words import phrase

DOCS = Path(__file__).parent
METHODS = ("kmeans", "fuzzy_cmeans", "kernel_kmeans", "noise_clustering", "trimmed_kmeans")
DATASETS = ("iris", "wine", "gaussians")


def percent(share):
    return "> 50" if math.isinf(share) else f"{100 * share:.1f}"


def rows(cubes):
    yield [
        "method",
        *(f"{dataset}: {what}" for dataset in DATASETS for what in ("clean bias", "uniform", "worst")),
    ]
    yield ["---"] * (1 + 3 * len(DATASETS))
    for method in METHODS:
        cube = cubes[method].to_dataset().squeeze(drop=True)
        for setting in combinations(cube, setting_axes(cube)):
            row = [f"`{method}` {phrase(setting).removesuffix(' fuzzifier')}".strip()]
            for dataset in DATASETS:
                cells = cube.sel(dataset=dataset, **setting)
                uniform, worst = sweep.breakdown(cells).epsilon.sel(contamination=["uniform", "worst"]).values
                row += [f"{cells.clean_bias.mean().item():.3f}", percent(uniform), f"**{percent(worst)}**"]
            yield row


if __name__ == "__main__":
    cubes = sweep.run("worst_case", "runs/worst_case.zarr")
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows(cubes))
    page = DOCS / "worst-case.md"
    text = re.sub(
        r"(?<=<!-- table -->\n).*(?=<!-- end -->)", f"{table}\n", page.read_text("utf-8"), flags=re.S
    )
    page.write_text(text, "utf-8")
    sweep.plot.save(sweep.plot.breakdown_side_by_side(cubes), DOCS / "images" / "worst_case.png")
    shown = {
        method: cubes[method].sel(dataset="iris")
        for method in ("kmeans", "kernel_kmeans", "noise_clustering")
    }
    sweep.plot.save(sweep.plot.worst_outliers(shown, max_panels=3), DOCS / "images" / "worst_outliers.png")
