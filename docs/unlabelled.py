"""Print the figures of your-data.md: `init`, `run` and `model` on tables whose labels are hidden.

python docs/unlabelled.py
"""

from collections.abc import Iterator
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import sweep
from sweep.experiment.data import mixtures


def with_junk(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A tenth of the rows are then uniform in the others' bounding box."""
    return np.vstack([X, rng.uniform(X.min(axis=0), X.max(axis=0), (len(X) // 9, X.shape[1]))])


def labelled_tables() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for name in ("iris", "wine", "breast_cancer", "digits"):
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)
    yield "moons", *datasets.make_moons(400, noise=0.08, random_state=0)
    yield "rings", *datasets.make_circles(400, noise=0.05, factor=0.5, random_state=0)
    for name in ("overlapping", "unequal", "elongated"):
        data = getattr(mixtures, name)(rng=0)
        yield name, with_junk(data.X, np.random.default_rng(0)), data.labels


def model_of(X: np.ndarray, n_clusters: int | None) -> sweep.Model:
    with TemporaryDirectory() as folder:
        config = sweep.init(pd.DataFrame(X), n_clusters=n_clusters)
        if n_clusters is None:
            config["grid"]["repeat"] = 2  # or the twenty studies would take several minutes
        return sweep.model(sweep.run(config, f"{folder}/study.zarr", progress=False))


def print_agreement() -> None:
    print("| table | first place | its ARI | k-means |\n|---|---|---|---|")
    pairs = []
    for name, X, labels in labelled_tables():
        n_clusters = len(set(labels))
        model = model_of(X, n_clusters)
        found = (
            model.predict(pd.DataFrame(X)),
            KMeans(n_clusters, n_init=10, random_state=0).fit_predict(scale(X)),
        )
        pairs.append([adjusted_rand_score(labels, clusters[: len(labels)]) for clusters in found])
        print("| {} | `{}` | {:.2f} | {:.2f} |".format(name, model.algorithm, *pairs[-1]), flush=True)
    print("| mean | | {:.2f} | {:.2f} |".format(*np.mean(pairs, axis=0)))


def print_recommendations() -> None:
    for has_junk in (False, True):
        right = 0
        for seed in range(10):
            rng, n_clusters = np.random.default_rng(100 + seed), 2 + seed % 5
            shape = {"n_points": 60 * n_clusters, "n_features": (2, 4, 8)[seed % 3], "n_clusters": n_clusters}
            X = mixtures.gaussians(**shape, rng=rng).X
            right += model_of(with_junk(X, rng) if has_junk else X, None).setting["n_clusters"] == n_clusters
        print(f"The number of clusters, {'with' if has_junk else 'without'} junk: {right} of 10.", flush=True)


if __name__ == "__main__":
    print_agreement()
    print_recommendations()
