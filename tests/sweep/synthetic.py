"""In-memory cubes in the store's format, with known answers."""

import json

import numpy as np
import xarray as xr

EPSILON = [0, 0.1, 0.2, 0.3]
SIGMA = [2.0**power for power in range(-5, 6)]
KERNELS = {"kernel": ["gaussian", "linear"], "sigma": SIGMA}
SIGMA_APPLIES = {"sigma": {"kernel": ["gaussian"]}}
TRUE_CENTERS = np.array([[0.0, 0.0], [2.0, 0.0], [0.0, 2.0]])  # so the bias limit is 1
N_CLEAN = 150
ODD_LABELS = ["<script>", "=1+1", "$x_1$", "a/b", "Größe", 'a|*b*,"c"']


def cube(algorithm, bias, *, samples=None, settings=None, applies=None, repeat=10, noise=0.0, seed=0,
         kind="clustering"):  # fmt: skip
    """A finished cube. ``bias`` maps the coordinates (``lambda c: c.epsilon``) to each cell's bias.

    ``noise`` is the deviation of a log-normal factor per sample, which cubes of one ``seed`` share.
    """
    samples = {"dataset": ["blobs"]} | (samples or {})
    samples |= {"epsilon": np.array(samples.pop("epsilon", EPSILON), float), "repeat": np.arange(repeat)}
    axes = samples | (settings or {})
    grid = xr.Dataset(coords={axis: np.array(values) for axis, values in axes.items()})
    zero = xr.DataArray(np.zeros([len(values) for values in axes.values()]), grid.coords, list(axes))
    shared = [axis for axis in samples if axis in ("dataset", "epsilon", "repeat")]
    luck = np.random.default_rng(seed).normal(size=[grid.sizes[axis] for axis in shared])
    values = (zero + bias(grid)) * np.exp(noise * xr.DataArray(luck, dims=shared))
    added = np.maximum(np.round(N_CLEAN * grid.epsilon / (1 - grid.epsilon)), grid.epsilon > 0)
    variables = {
        "status": (zero + 1).astype("int8"),
        "bias": values.assign_attrs(long_name="bias"),
        "bias_limit": zero + 1,
        "objective": values + 1,
        "n_iter": (zero + 5).astype("int32"),
        "converged": zero == 0,
        "seconds": zero + 0.001,
        "n_clean": (zero + N_CLEAN).astype("int32"),
        "n_outliers": (zero + added).astype("int32"),
        "error": zero.astype("int32"),
    }
    variables |= _clustering(values) if kind == "clustering" else _regression(values)
    attrs = {
        "algorithm": algorithm,
        "kind": kind,
        "sample_axes": list(samples),
        "setting_axes": list(settings or {}),
        "applies": json.dumps(_epsilon_rules(samples) | (applies or {})),
        "features": json.dumps({name: ["x", "y"] for name in samples["dataset"]}),
        "errors": "{}",
    }
    result = xr.Dataset(variables | _samples(grid, list(samples)[:-1], added), attrs=attrs)
    return result.assign_coords(truth=("dataset", ["generator"] * grid.sizes["dataset"]))


def _epsilon_rules(samples):
    """Without outliers, every contamination is the same."""
    with_outliers = {"epsilon": [value for value in samples["epsilon"].tolist() if value > 0]}
    if "contamination" not in samples:
        return {axis: with_outliers for axis in ("spread", "distance") if axis in samples}
    placed = {"distance": {"contamination": list(samples["contamination"])}} if "distance" in samples else {}
    return {"contamination": with_outliers} | placed


def _clustering(bias):
    """All of the bias is in the last centre, whose cluster dissolves when the bias reaches 1."""
    truth = 0 * bias + xr.DataArray(TRUE_CENTERS, dims=["cluster", "feature"])
    moved = xr.DataArray([[0, 0], [0, 0], [0.6, 0.8]], dims=["cluster", "feature"])
    return {
        "centers": truth + bias * moved,
        "true_centers": truth,
        "n_found": (0 * bias + 3).astype("int32"),
        "ari": 1 / (1 + bias),
        "jaccard": 1 / (1 + bias * xr.DataArray([0, 0, 1], dims="cluster")),
    }


def _regression(bias):
    truth = 0 * bias + xr.DataArray([1.2, 1.6], dims="term")
    return {"coef": truth + bias * xr.DataArray([0.6, 0.8], dims="term"), "true_coef": truth}


def _samples(grid, axes, added):
    rng = np.random.default_rng(0)
    n_extra = min(int(added.max()), 600 - N_CLEAN)
    labels = np.r_[np.arange(N_CLEAN) % 3, np.full(n_extra, -1)]
    clean = TRUE_CENTERS[labels[:N_CLEAN]] + 0.3 * rng.normal(size=(N_CLEAN, 2))
    points = xr.DataArray(np.r_[clean, rng.uniform(-1, 3, (n_extra, 2))], dims=["point", "feature"])
    present = xr.DataArray(np.arange(len(labels)), dims="point") < N_CLEAN + added
    present = present.broadcast_like(grid[axes]).transpose(*axes, "point")
    return {
        "sample": points.where(present).astype("float32").transpose(*axes, "point", "feature"),
        "sample_label": xr.DataArray(labels, dims="point").where(present, -2).transpose(*axes, "point"),
    }


def _without(cube, where, status):
    mask = where(cube)
    result = cube.copy()
    for name, values in cube.data_vars.items():
        if "repeat" in values.dims:
            blank = status if name == "status" else np.nan if values.dtype.kind == "f" else 0
            result[name] = values.where(~mask, blank).astype(values.dtype)
    return result


def pending(cube, where):
    """The cube with the cells of ``where`` (``lambda c: c.repeat > 4``) not yet computed."""
    return _without(cube, where, 0)


def failed(cube, where, message="ValueError: no luck"):
    """The cube with the cells of ``where`` failed."""
    result = _without(cube, where, 2)
    result["error"] = result.error.where(result.status != 2, 7)
    example = {"message": message, "traceback": f"Traceback (most recent call last):\n{message}", "cell": {}}
    return result.assign_attrs(errors=json.dumps({"7": example}))


def with_truth(cube, *truths):
    """The cube with these kinds of truth for its datasets."""
    return cube.assign_coords(truth=("dataset", list(truths)))


def searched(algorithm, point, **options):
    """A cube of ``epsilon = "search"``. ``point`` maps the coordinates to each cell's breakdown point."""
    whole = cube(algorithm, lambda c: 2, **options).isel(epsilon=0, drop=True)
    points = 0 * whole.bias + point(whole)
    share = np.minimum(points, 0.5)
    found = whole.assign(
        breakdown=points, clean_bias=whole.bias / 10, n_outliers=np.round(N_CLEAN * share / (1 - share))
    )
    axes = [axis for axis in whole.sample_axes if axis != "epsilon"]
    return found.assign_attrs(sample_axes=axes, applies="{}")


def tree(*cubes):
    root = {
        "robust_sweep_format": 1,
        "config": json.dumps({"seed": 0, "grid": {"algorithm": [cube.algorithm for cube in cubes]}}),
        "versions": json.dumps({"python": "3.11.0", "numpy": np.__version__}),
        "fingerprints": json.dumps({"dataset.blobs": "0123abcd"}),
    }
    nodes = {cube.algorithm.replace("/", "_"): cube for cube in cubes}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=root), **nodes})


def kernel_bias(c, best=0.25, slope=1.0):
    """0.1 + slope·ε at σ = ``best``, more further away, and 0.1 + 4ε for the linear kernel."""
    gaussian = 0.1 + slope * c.epsilon + 0.04 * np.log2(c.sigma / best) ** 2
    return xr.where(c.kernel == "gaussian", gaussian, 0.1 + 4 * c.epsilon)


def study(noise=0.1, datasets=("blobs", "iris")):
    """kmeans breaks at ε = 0.3. The others are best at σ = 0.25, where symnmf beats kernel_kmeans."""
    common = {"samples": {"dataset": list(datasets)}, "noise": noise}
    kernels = {"settings": KERNELS, "applies": SIGMA_APPLIES, **common}
    return tree(
        cube("kernel_kmeans", kernel_bias, **kernels),
        cube("kmeans", lambda c: 0.1 + 4 * c.epsilon, **common),
        cube("symnmf", lambda c: kernel_bias(c, slope=0.5), **kernels),
    )


def half_finished():
    """The study with much of iris pending, and symnmf failing at its smallest σ."""
    cubes = {name: node.to_dataset() for name, node in study().children.items()}
    cubes["symnmf"] = failed(cubes["symnmf"], lambda c: (c.sigma == SIGMA[0]) & (c.kernel == "gaussian"))
    late = lambda c: (c.dataset == "iris") & (c.epsilon + c.repeat / 100 > 0.135)  # noqa: E731
    return tree(*(pending(cube, late) for cube in cubes.values()))


def far_outliers(noise=0.1):
    """Along ``distance``, kmeans is unbounded and noise_clustering bounded. ε = 0.001 is one outlier."""
    samples = {
        "contamination": ["cluster", "point"],
        "distance": [1.0, 10.0, 1e2, 1e4, 1e6],
        "epsilon": [0, 0.001, 0.1],
    }

    def pull(c):
        return c.epsilon * xr.where(c.contamination == "point", 1, 0.5)

    return tree(
        cube("kmeans", lambda c: 0.1 + pull(c) * c.distance, samples=samples, noise=noise),
        cube(
            "noise_clustering",
            lambda c: 0.1 + pull(c) * c.delta / c.distance,
            samples=samples,
            settings={"delta": [0.2, 0.4]},
            noise=noise,
        ),
    )


def regression(noise=0.1):
    def bias(c):
        return 0.05 + c.epsilon * xr.where(c.loss == "least_squares", 8, xr.where(c.loss == "huber", 2, 0.2))

    losses = {"loss": ["bisquare", "huber", "least_squares"]}
    options = {"samples": {"dataset": ["line"]}, "settings": losses, "noise": noise, "kind": "regression"}
    return tree(cube("m_regression", bias, **options))
