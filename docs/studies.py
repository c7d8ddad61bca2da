"""Run the studies behind paper.md, slides.md and ranking.md, and rewrite their tables and figures.

    python docs/studies.py

A table stands between ``<!-- name -->`` and ``<!-- end -->``, and comes from the function of that name here.
"""

import itertools
import math
import re
from functools import cache
from pathlib import Path

import numpy as np

import sweep
from algorithms import noise_clustering
from algorithms.core.noise import auto_delta
from sweep.experiment.data import contamination, datasets

DOCS = Path(__file__).parent
DATASETS, KERNEL_METHODS = ("iris", "gaussians"), ("kernel_kmeans", "symnmf")
GAUSSIAN_GENERATORS = ("gaussians", "unequal", "elongated", "overlapping")
FUZZIFIERS = ("power", "polynomial", "exponential")
SCALED = {"dataset": list(DATASETS), "scale": "minmax"}
OWN = {
    "raw_iris": {
        "dataset": "iris",
        "algorithm": list(KERNEL_METHODS),
        "epsilon": {"linspace": [0, 0.3, 7]},
        "sigma": {"log2": [-5, 5]},
    },
    "solvers": SCALED
    | {
        "algorithm": "symnmf",
        "epsilon": [0, 0.3],
        "sigma": {"log2": [-3, 1]},
        "solver": ["accelerated", "multiplicative"],
    },
}


@cache
def cubes(name):
    config = {"score": "bias", "grid": OWN[name] | {"repeat": 10}} if name in OWN else name
    return sweep.run(config, f"runs/{name}.zarr")


def cube(name, algorithm):
    return cubes(name)[algorithm].to_dataset().squeeze(drop=True)


def estimate(values):
    """The mean over repeats, with its standard error."""
    mean, error = values.mean().item(), values.std(ddof=1).item() / np.sqrt(values.sizes["repeat"])
    return f"{mean:,.0f} ± {error:.0f}" if mean > 100 else f"{mean:.3f} ± {error:.3f}"


def size(values):
    median = values.median().item()
    return f"{median:,.0f}" if median > 10 else f"{median:.3f}"


def power(sigma):
    return "2" + f"{np.log2(sigma):.0f}".translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def kernels():
    pairs = [(dataset, algorithm) for dataset in DATASETS for algorithm in KERNEL_METHODS]
    yield ["kernel", *(f"{dataset}, `{algorithm}`" for dataset, algorithm in pairs)]
    biases = [cube("kernel_robustness", a).bias.sel(dataset=d).mean("epsilon") for d, a in pairs]
    yield ["linear", *(estimate(bias.sel(kernel="linear", sigma=1)) for bias in biases)]
    for sigma in biases[0].sigma.values:
        yield [
            f"σ = {power(sigma)}",
            *(estimate(bias.sel(kernel="gaussian", sigma=sigma)) for bias in biases),
        ]


def growth():
    yield ["dataset", "method", "linear", "σ = 2⁻²", "σ = 2⁴"]
    for dataset in DATASETS:
        for algorithm in KERNEL_METHODS:
            bias = cube("kernel_robustness", algorithm).bias.sel(dataset=dataset)
            rise = bias.sel(epsilon=0.3) - bias.sel(epsilon=0)
            chosen = (("linear", 1), ("gaussian", 0.25), ("gaussian", 16))
            yield [dataset, f"`{algorithm}`", *(estimate(rise.sel(kernel=k, sigma=s)) for k, s in chosen)]


def advantage():
    hard, soft = (cube("kernel_robustness", name).bias.sel(kernel="gaussian") for name in KERNEL_METHODS)
    gain, sigmas = (hard - soft).sel(epsilon=0.3), (0.125, 0.25, 0.5, 1)
    yield ["dataset", *(f"σ = {power(sigma)}" for sigma in sigmas)]
    for dataset in DATASETS:
        yield [dataset, *(estimate(gain.sel(dataset=dataset, sigma=sigma)) for sigma in sigmas)]


def raw_iris():
    sigmas = (0.25, 0.5, 1, 2)
    yield ["method", *(f"σ = {power(sigma)}" for sigma in sigmas)]
    for algorithm in KERNEL_METHODS:
        bias = cube("raw_iris", algorithm).bias.mean("epsilon")
        yield [f"`{algorithm}`", *(estimate(bias.sel(sigma=sigma)) for sigma in sigmas)]


def preimage():
    yield ["dataset", "method", "linear", "σ = 2⁻², plain means", "σ = 2⁻², pre-images"]
    chosen = (("linear", "mean"), ("gaussian", "mean"), ("gaussian", "fixed_point"))
    for dataset in DATASETS:
        for algorithm in KERNEL_METHODS:
            bias = cube("preimage", algorithm).bias.sel(dataset=dataset, epsilon=0.3, sigma=0.25)
            yield [dataset, f"`{algorithm}`", *(estimate(bias.sel(kernel=k, preimage=p)) for k, p in chosen)]


def solvers():
    bias = cube("solvers", "symnmf").bias.sel(epsilon=0.3)
    yield ["dataset", "solver", *(f"σ = {power(sigma)}" for sigma in bias.sigma.values)]
    for dataset in DATASETS:
        for solver in bias.solver.values:
            yield [
                dataset,
                solver,
                *map(estimate, bias.sel(dataset=dataset, solver=solver).transpose("sigma", ...)),
            ]


def one_outlier():
    distances = (1, 100, 1e4, 1e6)
    yield ["method", "fuzzifier", "no outlier", "at 1 radius", "at 10²", "at 10⁴", "at 10⁶", "breaks at ε"]
    for algorithm in ("kmeans", "fuzzy_cmeans", "noise_clustering", "noise_mean_delta"):
        whole = cube("fuzzifier_breakdown", algorithm)
        for fuzzifier in FUZZIFIERS if "fuzzifier" in whole else ("",):
            one = whole.sel(fuzzifier=fuzzifier) if fuzzifier else whole
            biases = [one.bias.sel(epsilon=0), *(one.bias.sel(epsilon=0.005, distance=d) for d in distances)]
            yield [f"`{algorithm}`", fuzzifier, *map(size, biases), breaking_share(one.sel(distance=1e6))]


def least_breaking_count(X, distance, seed, **options):
    """The fewest outliers at one place that noise clustering gives a centre."""
    for count in itertools.count(1):
        mass = contamination.point(X, count, distance=distance, rng=seed)
        if noise_clustering(np.vstack([X, mass]), 3, rng=seed, **options).labels[-1] >= 0:
            return count


def point_mass():
    yield ["dataset", "fuzzifier", "by the formula", "at 5 radii", "at 10⁶ radii"]
    for name in ("iris", "wine"):
        X = datasets.BUILT_IN[name]().X
        X = (X - X.min(axis=0)) / np.ptp(X, axis=0)
        for fuzzifier in FUZZIFIERS:
            options = {"delta": auto_delta(X, 3), "fuzzifier": fuzzifier}
            two, three = (noise_clustering(X, k, rng=0, **options).objective for k in (2, 3))
            row = [name, fuzzifier, str(math.floor((two - three) / options["delta"] ** 2) + 1)]
            for distance in (5, 1e6):
                counts = [least_breaking_count(X, distance, seed, **options) for seed in range(10)]
                row.append(" to ".join(map(str, sorted({min(counts), max(counts)}))))
            yield row


def regressions():
    whole = cube("robust_regression", "m_regression")
    for loss in ("least_squares", "huber", "bisquare", "welsch"):
        yield f"`{loss}`", whole.sel(loss=loss, fuzzifier="power")
    for fuzzifier in ("power", "polynomial"):
        yield f"`noise`, {fuzzifier}", whole.sel(loss="noise", fuzzifier=fuzzifier)
    for algorithm in ("lts_regression", "mm_regression"):
        yield f"`{algorithm}`", cube("robust_regression", algorithm)


def breaking_share(cube):
    epsilon = sweep.breakdown(cube).epsilon.item()
    return f"{epsilon:g}" if math.isfinite(epsilon) else "never"


def regression():
    yield [
        "loss or method",
        "bias, clean",
        "bias, vertical, ε = 0.2",
        "breaks at ε: vertical",
        "leverage at 10",
        "at 10⁴",
    ]
    cases = (("vertical", 1e4), ("leverage", 10), ("leverage", 1e4))
    for name, one in regressions():
        bias = one.bias.sel(contamination="vertical", distance=1e4)
        yield [
            name,
            *(estimate(bias.sel(epsilon=epsilon)) for epsilon in (0, 0.2)),
            *(breaking_share(one.sel(contamination=c, distance=d)) for c, d in cases),
        ]


def all_methods():
    ranks, tuned = sweep.mean_ranks(cubes("all_methods")), sweep.tune(cubes("all_methods"), pooled=True)
    generators = [*GAUSSIAN_GENERATORS, "lines", "circles", "ellipses", "moons", "rings"]
    yield ["method", "mean rank", *generators]
    for algorithm in ranks.algorithm.values:
        row = [f"`{algorithm}`", f"{ranks.mean_rank.sel(algorithm=algorithm).item():.1f}"]
        for dataset in generators:
            one = tuned.sel(algorithm=algorithm, dataset=dataset)
            text = "failed" if one.n_failed else f"{one['mean'].item():z.2f}"
            row.append(f"**{text}**" if one.place == 1 else text)
        yield row


def withstood():
    study = cubes("all_methods").sel(dataset=list(GAUSSIAN_GENERATORS))
    models = ["uniform", "away", "heavy_tailed", "bridge", "cellwise", "cluster", "point", "worst"]
    points = sweep.breakdown(study)
    yield ["method", "clean", *models]
    counts = {
        name: [
            (~point.from_start).sum("dataset").max(),
            *point.censored.sum("dataset").sel(contamination=models),
        ]
        for name, point in points.children.items()
    }
    for name, row in sorted(counts.items(), key=lambda item: -sum(item[1])):
        yield [f"`{name}`", *(str(count.item()) for count in row)]


def ranking():
    tuned = sweep.tune(cubes("robust_baselines"), "bias").squeeze()
    yield ["method", *(f"{dataset}: {what}" for dataset in DATASETS for what in ("bias", "best setting"))]
    for algorithm in tuned.sortby(tuned["mean"].mean("dataset")).algorithm.values:
        row = [f"`{algorithm}`"]
        for dataset in DATASETS:
            one = tuned.sel(algorithm=algorithm, dataset=dataset)
            mark = "**" if one.place == 1 or one.tied else ""
            setting = one.setting.item().replace("kernel=gaussian, ", "")
            if one.edge.item():
                setting += " †"
            row += [f"{mark}{one['mean'].item():.3f} ± {one.se.item():.3f}{mark}", setting]
        yield row


def shapes():
    yield ["dataset", "method", "ε = 0", "ε = 0.2", "ε = 0.2, noise cluster", "ε = 0.3, noise cluster"]
    methods = {"lines": "fuzzy_varieties", "circles": "spherical_shells", "ellipses": "quadric_shells"}
    for dataset, algorithm in [*methods.items(), ("circles", "quadric_shells")]:
        bias = cube("cluster_shapes", algorithm).bias.sel(dataset=dataset)
        cases = ((0, "none"), (0.2, "none"), (0.2, "auto"), (0.3, "auto"))
        yield [dataset, f"`{algorithm}`", *(estimate(bias.sel(epsilon=e, delta=d)) for e, d in cases)]


def table(match):
    header, *rows = globals()[match[1]]()
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join([f"<!-- {match[1]} -->", *lines, "<!-- end -->"])


def figures():
    study = cubes("kernel_robustness")
    yield "heatmap", sweep.plot.heatmap(study.sel(dataset="iris"))
    yield (
        "distance",
        sweep.plot.distance_curves(cubes("fuzzifier_breakdown").sel(epsilon=0.005, fuzzifier="power")),
    )
    yield "losses", sweep.plot.loss_curves()


if __name__ == "__main__":
    for page in (DOCS / f"{name}.md" for name in ("paper", "slides", "ranking")):
        text = page.read_text(encoding="utf-8")
        page.write_text(re.sub(r"<!-- (\w+) -->.*?<!-- end -->", table, text, flags=re.S), encoding="utf-8")
    for name, figure in figures():
        sweep.plot.save(figure, DOCS / "images" / f"{name}.png")
