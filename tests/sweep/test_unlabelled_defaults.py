"""What `init`, `run` and `model` make of tables whose labels are hidden, by default."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_t
from sklearn.datasets import load_iris, make_moons
from sklearn.metrics import adjusted_rand_score

import sweep
from sweep.analysis.near_ties import likeliest
from sweep.experiment.data.mixtures import elongated
from sweep.experiment.measures.likelihood import likelihood_of, shapeless_likelihood
from sweep.report.answers import leader
from sweep.report.rankings import Rankings
from tests.sweep.sweeps import workers_in_this_process

# The Palmer penguins: Gorman, Williams and Fraser (2014), Palmer Station LTER. CC0.
PENGUINS = pd.read_csv(Path(__file__).with_name("penguins.csv"))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr("sweep.engine.driver.open_workers", workers_in_this_process)

    def run(X, n_clusters):
        config = sweep.init(pd.DataFrame(X), n_clusters=n_clusters)
        config["grid"]["repeat"] = 2
        return sweep.run(config, tmp_path / "study.zarr", progress=False)

    return run


def unbalanced():
    """Three dense clusters, and five of a dozen rows each far to their right."""
    rng = np.random.default_rng(0)
    centers = [[0, 0], [16, 0], [8, 12], [70, 24], [70, -24], [85, 0], [100, 24], [100, -24]]
    labels = np.repeat(np.arange(8), [250] * 3 + [12] * 5)
    return np.array(centers)[labels] + rng.normal(size=(810, 2)) * np.where(labels < 3, 1, 3)[:, None], labels


@pytest.mark.parametrize(
    ("X", "labels", "least"),
    [
        (elongated(rng=1).X, elongated(rng=1).labels, 0.95),
        (*unbalanced(), 0.98),
        (*make_moons(300, noise=0.06, random_state=0), 0.98),
    ],
    ids=["elongated", "unbalanced", "moons"],
)
def test_the_winner_finds_the_planted_clusters(run, X, labels, least):
    model = sweep.model(run(X, labels.max() + 1))
    assert adjusted_rand_score(labels, model.predict(X)) >= least


def test_on_iris_the_graph_methods_small_lead_does_not_count_and_the_report_says_so(run):
    X, labels = load_iris(return_X_y=True)
    cubes = run(X, 3)
    tuned, model = sweep.tune(cubes).squeeze(), sweep.model(cubes)
    assert tuned["mean"].idxmax() == "spectral_clustering" != model.algorithm == tuned["place"].idxmin()
    assert adjusted_rand_score(labels, model.predict(X)) > 0.9
    rankings = Rankings(cubes)
    assert "nearly the highest cohesion" in leader(rankings, rankings.overall.to_dict("records"), 0, 0.02)


def test_slipped_decimal_points_are_flagged_and_cost_the_other_penguins_nothing(run):
    X = PENGUINS.drop(columns="species").astype(float)
    slipped = [10, 50, 160, 200, 300]
    for row, column in zip(slipped, [3, 0, 3, 0, 3], strict=True):
        X.iloc[row, column] *= 10
    labelled = sweep.model(run(X, 3)).apply(X)
    others = labelled.drop(index=slipped)
    assert labelled.outlier[slipped].all() and others.outlier.mean() <= 0.01
    assert adjusted_rand_score(PENGUINS.species[others.index], others.cluster) > 0.95  # 0.953 without slips


def test_the_likelihood_decides_only_near_the_highest_cohesion():
    def favoured(cohesions, likelihoods):
        columns = (np.array(values, float)[:, None] for values in (cohesions, likelihoods, [100] * 3))
        with np.errstate(invalid="ignore"):
            return likeliest(*columns)["favoured"].tolist()

    assert favoured([0.9, 0.871, 0.869], [-3, -2, -1]) == [False, True, False]  # the error is 0.03
    assert favoured([0.9, 0.811, 0.809], [1, 2, 3]) == [False, True, False]
    assert favoured([1, 0.999, np.nan], [1, 2, 3]) == [True, False, False]
    assert favoured([0.9, 0.9, 0.9], [np.nan] * 3) == [False] * 3


def test_the_likelihood_of_labels_is_near_that_of_the_t_mixture_behind_them():
    parts = [multivariate_t(center, [[4, 1.5], [1.5, 1]], df=4, seed=0) for center in ([0, 0], [0, 5])]
    groups = [part.rvs(size) for part, size in zip(parts, (3000, 1000), strict=True)]
    true = [part.logpdf(rows) + np.log(len(rows) / 4000) for part, rows in zip(parts, groups, strict=True)]
    X = np.vstack(groups)
    assert likelihood_of(X, np.repeat([0, 1], [3000, 1000])) == pytest.approx(
        np.hstack(true).mean(), abs=0.01
    )


def test_the_shapeless_likelihood_of_a_gaussian_is_minus_its_entropy():
    X = np.random.default_rng(0).normal(0, 3, (2000, 2))
    assert shapeless_likelihood(np.vstack([X, X[:99]])) == pytest.approx(
        -np.log(2 * np.pi * np.e * 9), abs=0.05
    )
