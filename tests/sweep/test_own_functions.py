"""A user's functions, estimators and data go through the same door as the built-ins."""

import subprocess
import sys

import nbclient
import nbformat
import numpy as np
import pytest
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import algorithms
import sweep
from sweep import SweepError
from tests.sweep.sweeps import assert_same_results, command, config, files_of

OWN = """
import numpy as np
import algorithms
from helpers import SHRINK

def blobs(*, gap=5, rng):
    labels = np.arange(40) % 2
    return rng.normal(size=(40, 2)) + gap * labels[:, None], np.array(["a", "b"])[labels]

def corner(X, n_outliers, *, reach):
    return np.tile(X.max(axis=0) * reach, (n_outliers, 1))

def laplace(X, Y, *, length=1.0):
    return np.exp(-np.abs(X[:, None] - Y).sum(axis=2) / length)

def cubic(u):
    return u**3

def log_cosh(e):
    return np.logaddexp(e, -e) - np.log(2)

def shrunk(X, n_clusters, *, rng):
    return algorithms.kmeans(X, n_clusters, rng=rng).centers * SHRINK

def size(sample, fit):
    return len(sample.X) + len(fit.centers) / 10
"""

EVERY_ROLE = """
[grid]
dataset = "blobs"
contamination = "corner"
algorithm = ["shrunk", "kernel_kmeans", "fuzzy_cmeans", "m_clustering"]
kernel = "laplace"
fuzzifier = ["cubic", "power"]
loss = "log_cosh"
m = 3
epsilon = [0, 0.2]
length = [2, 4]
reach = 1.1
"""
ROLES = {
    "dataset": "blobs",
    "contamination": "corner",
    "algorithm": "shrunk",
    "kernel": "laplace",
    "fuzzifier": "cubic",
    "loss": "log_cosh",
    "metric": "size",
}


@pytest.mark.parametrize("file", ["algorithms.py", "sweep.py"])
@pytest.mark.slow
def test_every_role_from_a_file_named_like_our_packages(here, file):
    (here / file).write_text(OWN)
    (here / "helpers.py").write_text("SHRINK = 0.5")
    tables = "".join(f'[{role}.{name}]\nuse = "{file}:{name}"\n' for role, name in ROLES.items())
    (here / "own.toml").write_text(EVERY_ROLE + tables)
    ran = command("run", "own.toml", "--workers", 1)
    assert ran.returncode == 0, ran.stderr
    cubes = sweep.load("runs/own.zarr")
    assert cubes["shrunk"]["size"].values.ravel().tolist() == [40.2, 50.2]
    assert cubes["shrunk"].bias.min() > 3
    assert cubes["kernel_kmeans"].bias.sizes["length"] == 2
    assert max(cubes[name].bias.sel(epsilon=0).max() for name in ("kernel_kmeans", "m_clustering")) < 1
    fuzzy = cubes["fuzzy_cmeans"].centers
    np.testing.assert_allclose(fuzzy.sel(fuzzifier="cubic"), fuzzy.sel(fuzzifier="power"), atol=1e-4)


def test_a_script_without_a_main_guard_beside_an_algorithms_file(here):
    (here / "algorithms.py").write_text("def halves(X, n_clusters):\n    return X[:n_clusters] / 2")
    (here / "script.py").write_text(
        "import sweep\nprint('started')\n"
        "def firsts(X, n_clusters): return X[:n_clusters]\n"
        "grid = {'dataset': 'iris', 'algorithm': [firsts, 'halves', 'kmeans']}\n"
        "cubes = sweep.run({'grid': grid, 'algorithm': {'halves': {'use': 'algorithms.py:halves'}}})\n"
        "print([cube['status'].item() for cube in cubes.children.values()])"
    )
    ran = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert ran.stdout.splitlines() == ["started", "[1, 1, 1]"], ran.stderr


@pytest.mark.slow
def test_a_notebook_runs_a_function_from_its_own_cell(here):
    cells = [
        "import sweep\ndef firsts(X, n_clusters, *, step): return X[::step][:n_clusters]",
        "cubes = sweep.run({'grid': {'dataset': 'iris', 'algorithm': firsts, 'step': [1, 50]}}, 'a.zarr')",
        "_, fit = sweep.replay('a.zarr', 'firsts', step=1)",
        "print(int(cubes['firsts'].bias.idxmin('step').item()), fit.centers.shape)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, timeout=120).execute()
    assert notebook.cells[-1].outputs[0].text == "50 (3, 4)\n"


def test_functions_that_write_into_their_input_alter_no_other_result(run_here):
    def a_vandal(X, n_clusters, *, notes):
        X[:] = len(notes)
        notes.append(1)
        return X[:n_clusters]

    def spoil(sample, fit):
        sample.X[:] = sample.clean.X[:] = sample.clean.centers[:] = fit.centers[:] = 0
        return 1

    tables = {"algorithm": {"a_vandal": {"notes": {"value": []}}}, "metric": {"spoil": {"use": spoil}}}
    together = run_here(config([a_vandal, "kernel_kmeans"], tables))
    alone = run_here(config("kernel_kmeans"))
    np.testing.assert_array_equal(together["kernel_kmeans"].centers, alone["kernel_kmeans"].centers)
    np.testing.assert_array_equal(together["kernel_kmeans"].bias, alone["kernel_kmeans"].bias)
    assert (together["a_vandal"].centers == 0).all()


DRAWING = """
import functools, random
import numpy as np
from numpy.random import choice
from random import sample
from scipy.stats import norm

@functools.cache
def half():
    return 0.5

class Pick:
    @functools.cached_property
    def rows(self):
        return [choice(150), *sample(range(150), 1), random.randrange(150)]

def drawn(X, n_clusters):
    return X[Pick().rows] + half() * np.random.rand() + norm.rvs()
"""


@pytest.mark.slow
def test_global_generators_are_seeded_and_cached_helpers_travel(here):
    (here / "drawing.py").write_text(DRAWING)
    (here / "a.toml").write_text(
        '[grid]\ndataset="iris"\nalgorithm="f"\nrepeat=4\n[algorithm.f]\nuse="drawing.py:drawn"'
    )
    first = sweep.run("a.toml", workers=1)
    assert len(np.unique(first["f"].bias)) == 4
    assert "Nothing to compute" in command("run", "a.toml").stdout
    centers = sweep.replay("runs/a.zarr", "f", repeat=3)[1].centers
    np.testing.assert_array_equal(
        np.sort(centers, axis=None), np.sort(first["f"].centers.sel(repeat=3), axis=None)
    )


def test_a_generator_made_outside_the_function_is_refused(run_here):
    outside = np.random.default_rng(0)
    with pytest.raises(SweepError, match="Give the function a parameter rng"):
        run_here(config(lambda X, k: outside.choice(X, k)))


def test_a_methods_own_contamination_parameter_is_not_the_grids(run_here):
    def forest(X, n_clusters, *, contamination=0.25):
        return np.full((n_clusters, 4), contamination)

    assert (run_here(config(forest, contamination="uniform"))["forest"].centers == 0.25).all()
    with pytest.raises(SweepError, match="'contamination' cannot be an axis"):
        run_here(config(forest, {"algorithm": {"forest": {"contamination": [0.1, 0.2]}}}))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda X: X, r"expected f\(X, n_clusters, .*but it is <lambda>\(X\)"),
        (lambda X, rng: X, r"expected f\(X, n_clusters"),
        (lambda X, k, shrink: X, "needs a value for 'shrink'"),
        (lambda X, k: np.zeros(len(X)), r"shape \(n_clusters, 4\).*shape \(1\d\d,\)"),
        (lambda X, k: (X[:k], np.zeros(len(X))), "expected a Fit or an array.*a tuple of 2"),
        (lambda X, k: None, "expected a Fit or an array.*None"),
        (lambda X, k: algorithms.Fit(X[:k], np.zeros(7, int)), r"labels of shape \(1\d\d,\)"),
        (lambda X, k: algorithms.Fit(X[:k], np.full(len(X), k)), "the row of a centre"),
    ],
)
def test_a_wrong_signature_or_result_is_told_what_was_expected(run_here, function, message):
    with pytest.raises(SweepError, match=message):
        run_here(config(function))


def test_scikit_learn_estimators_work_as_they_are(run_here):
    tables = {
        "mixture": {"use": "sklearn.mixture:GaussianMixture", "covariance_type": ["full", "diag"]},
        "ward": {"use": "sklearn.cluster:AgglomerativeClustering"},
        "dbscan": {"use": "sklearn.cluster:DBSCAN", "eps": [0.8, 100]},
        "instance": {"use": KMeans(n_init=10, tol=0), "n_clusters": "dataset"},
        "five": {"use": KMeans(5)},
        "pipeline": {"use": make_pipeline(PCA(2), KMeans())},
    }
    source = config([*tables, "kmeans"], {"algorithm": tables})
    cubes = run_here(source, "a.zarr")
    assert_same_results(run_here(source, "b.zarr"), cubes)
    assert cubes["mixture"].ari.sel(epsilon=0, covariance_type="full").min() > 0.9
    assert not cubes["mixture"].centers_from_labels.any()
    assert cubes["ward"].centers_from_labels.all()
    assert [np.unique(cubes[name].n_found).item() for name in ("ward", "five", "pipeline")] == [3, 5, 3]
    assert cubes["dbscan"].n_found.sel(epsilon=0, repeat=0).values.tolist() == [[2, 1]]
    clean = {name: cubes[name].objective.sel(epsilon=0).min().item() for name in ("instance", "kmeans")}
    assert clean["instance"] == pytest.approx(clean["kmeans"])


def test_an_instance_keeps_its_count_and_the_sweeps_reaches_all_that_set_none(run_here, capsys):
    models = {
        "ward": AgglomerativeClustering(n_clusters=2),  # each of these three is its class's default
        "eight": KMeans(8),
        "one": GaussianMixture(1),
        "nested": make_pipeline(StandardScaler(), make_pipeline(KMeans())),
        "four": make_pipeline(StandardScaler(), KMeans(4)),
        "mixture": GaussianMixture,
    }
    tables = {"algorithm": {label: {"use": model} for label, model in models.items()}}
    cubes = run_here(config(list(models), tables, epsilon=0, repeat=1), progress=True)
    assert [cubes[label].n_found.item() for label in models] == [2, 8, 1, 3, 4, 3]
    assert "algorithm.eight is an instance, so it keeps its own 8 clusters" in capsys.readouterr().err
    asked = run_here(config(list(models), tables, epsilon=0, repeat=1, n_clusters=[2, 5]))
    assert all(asked[label].n_found.values.ravel().tolist() == [2, 5] for label in models)


def test_a_pipeline_reports_the_convergence_of_its_last_step(run_here):
    cube = run_here(config(make_pipeline(StandardScaler(), GaussianMixture(max_iter=1))))["Pipeline"]
    assert (cube.converged.any(), cube.n_iter.max()) == (False, 1)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), LinearRegression()),
        GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1e-9, 1e3]}, cv=2),
        PLSRegression(2),
        TransformedTargetRegressor(LinearRegression(), transformer=StandardScaler()),
    ],
)
def test_a_regressors_coefficients_are_in_the_datas_units_whatever_wraps_it(run_here, model):
    X = np.random.default_rng(0).normal([100, -3], [20, 0.01], (40, 2))
    y = 7 + X @ [2, -50] + np.random.default_rng(1).normal(0, 0.01, 40)
    tables = {"algorithm": {"wrapped": {"use": model}}, "dataset": {"d": {"use": sweep.Dataset(X, y=y)}}}
    cube = run_here(config("wrapped", tables, dataset="d", epsilon=0, repeat=1))["wrapped"]
    least_squares = np.linalg.lstsq(np.column_stack([np.ones(40), X]), y)[0]
    np.testing.assert_allclose(cube.coef.values.ravel(), least_squares, rtol=1e-6)


def test_a_function_may_return_labels_alone(run_here):
    def by_row(X, n_clusters):
        return algorithms.Fit(labels=np.where(np.arange(len(X)) < 150, np.arange(len(X)) // 50 * 7, -1))

    cube = run_here(config(by_row))["by_row"]
    np.testing.assert_allclose(
        [cube.bias.max(), cube.ari.min(), cube.misclassified.max()], [0, 1, 0], atol=1e-12
    )


def test_a_df_that_is_meant_for_the_outliers_leaves_the_clean_data_alone(run_here):
    grid = {"dataset": "gaussians", "epsilon": 0, "contamination": "heavy_tailed"}
    plain, swept = (run_here(config(**grid, **more))["kmeans"] for more in ({}, {"df": [3]}))
    np.testing.assert_array_equal(plain.bias.values.ravel(), swept.bias.values.ravel())


def test_a_regression_estimator_keeps_its_own_epsilon(run_here):
    tables = {"algorithm": {"huber": {"use": "sklearn.linear_model:HuberRegressor"}}}
    cube = run_here(config("huber", tables, dataset="linear_model", contamination="vertical"))["huber"]
    assert cube.bias.max() < 0.3
    assert cube.true_coef.values[0, 0, 0, 0].tolist() == [1, 1]


def test_a_tolerance_called_epsilon_is_not_given_the_share_of_outliers(run_here):
    def mine(X, n_clusters, *, epsilon=1e-6):
        return np.full((n_clusters, X.shape[1]), epsilon)

    with pytest.raises(SweepError, match=r"write epsilon = 1e-06 under \[algorithm.mine\]"):
        run_here(config(mine))
    cube = run_here(config(mine, {"algorithm": {"mine": {"epsilon": 1e-6}}}))["mine"]
    assert (cube.centers == 1e-6).all()
    assert cube.epsilon.values.tolist() == [0, 0.1]


def test_unlabelled_data_are_measured_from_the_fit_to_the_clean_points(run_here):
    cube = (
        run_here(config(dataset="faithful"), "a.zarr")["kmeans"]
        .to_dataset()
        .sel(dataset="faithful", repeat=1)
    )
    clean, dirty = (sweep.replay("a.zarr", "kmeans", epsilon=e, repeat=1)[1].centers for e in (0, 0.1))
    expected = min(np.linalg.norm(clean - dirty), np.linalg.norm(clean - dirty[::-1]))
    assert cube.truth == "clean fit"
    assert cube.bias.values.tolist() == [0, pytest.approx(expected)]
    assert cube.ari.isnull().all()


def test_a_method_can_be_told_the_true_epsilon_or_another_number_of_clusters(run_here):
    def told(X, n_clusters, *, epsilon):
        return np.full((n_clusters, 4), epsilon) + np.arange(n_clusters)[:, None] * [0, 0, 0, 1]

    cube = run_here(config(told, n_clusters=[2, 5]))["told"]
    assert (cube.centers.isel(feature=0) == cube.epsilon).all()
    assert (cube.n_found == cube.n_clusters).all()


def test_labels_stay_text_in_the_store(run_here):
    labels = ["$x_1$", "<script>", "=1+1", "Größe"]
    tables = {
        "algorithm": {label: {"use": "kmeans"} for label in labels},
        "dataset": {label: {"use": "iris"} for label in [*labels, "a/b"]},
    }
    cubes = run_here(config(labels, tables, dataset=[*labels, "a/b"]))
    assert sorted(cubes.children) == labels
    assert cubes["Größe"]["dataset"].values.tolist() == [*labels, "a/b"]


def test_a_store_holds_no_credentials(run_here):
    def remote(X, n_clusters, *, api_key, server):
        if len(X) > 150:
            raise ValueError(f"{server} is down")
        return X[:n_clusters]

    tables = {
        "algorithm": {"remote": {"api_key": "hunter2", "server": "https://me:hunter2@example.invalid/"}},
        "cluster": {
            "kind": "slurm",
            "cores": 1,
            "memory": "1GB",
            "job_script_prologue": ["export A=hunter2"],
        },
    }
    run_here(config(remote, tables), "a.zarr")
    assert not any(b"hunter2" in content for content in files_of("a.zarr").values())


def test_reading_a_store_runs_nothing_that_it_names(cli, here):
    (here / "m.py").write_text("open('ran', 'w').close()\ndef f(X, k): return X[:k]")
    (here / "a.toml").write_text('[grid]\ndataset="iris"\nalgorithm="f"\n[algorithm.f]\nuse="m.py:f"')
    assert cli("run", "a.toml")[0] == 0
    (here / "ran").unlink()
    for arguments in (["status"], ["report"], ["export"]):
        assert cli(*arguments, "runs/a.zarr")[0] == 0
    assert not (here / "ran").exists()
