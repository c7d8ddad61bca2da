"""Cohesion, outlier flags and the verdicts on clusters, on data whose truth is planted."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from sklearn.datasets import make_circles
from sklearn.neighbors import NearestNeighbors

import algorithms
from sweep.experiment.data.curves import moons, rings
from sweep.experiment.data.mixtures import elongated, overlapping, unequal
from sweep.experiment.data.scaling import fit_scaling
from sweep.experiment.measures.cohesion import cohesion_of, nearest_others
from sweep.rows import structure
from sweep.rows.background import STRONG_EVIDENCE
from sweep.rows.clustering import clustering_of
from sweep.rows.outliers import fit_outlier_rule


def blobs(n_each, n_features, n_clusters=2, separation=10, seed=0):
    labels = np.repeat(np.arange(n_clusters), n_each)
    X = np.random.default_rng(seed).normal(size=(len(labels), n_features))
    X[:, 0] += separation * labels
    return X, labels


def cohesion(X, labels):
    return cohesion_of(X, labels, labels.max() + 1, nearest_others(X))


def test_robust_scaling_is_standard_on_a_gaussian_and_ignores_wild_values():
    clean = np.random.default_rng(0).normal(5, 2, (400, 1))
    assert fit_scaling(clean, "robust").unit == pytest.approx(clean.std())
    wild = fit_scaling(np.vstack([clean, np.full((80, 1), 1e6)]), "robust")
    assert wild.unit == pytest.approx(clean.std()) and abs(wild.origin - 5) < 0.6


def test_robust_scaling_keeps_a_column_of_mostly_ties_and_zeroes_a_constant():
    X = np.column_stack([np.arange(100) < 10, np.full(100, 0.1)])
    np.testing.assert_allclose(fit_scaling(X, "robust").apply(X).std(axis=0), [1, 0])


def test_cohesion_is_the_share_of_like_neighbours_beyond_chance():
    X, labels = blobs(60, 3, 3, separation=2)
    like = (labels[NearestNeighbors(n_neighbors=10).fit(X).kneighbors()[1]] == labels[:, None]).mean()
    assert cohesion(X, labels) == pytest.approx((like - 1 / 3) / (2 / 3))


def test_a_fit_that_dodges_the_task_has_less_cohesion_than_the_truth():
    X, labels = blobs(300, 2, separation=3)
    truth = cohesion(X, labels)
    mostly_noise = np.where(np.arange(600) % 10, -1, X[:, 0] > 1.5)
    assert cohesion(X, mostly_noise) < truth / 2
    X[:12] += 100
    assert cohesion(X, (np.arange(600) < 12) * 1) < truth / 2
    X, labels = blobs(100, 2, 3, separation=4)
    X[0] += 100
    merged = np.where(np.arange(300) == 0, 2, labels.clip(max=1))
    assert cohesion(X, merged) < 0.6 * cohesion(X, labels)


@pytest.mark.parametrize(("n_each", "n_features"), [(500, 2), (100, 5), (200, 40)])
@pytest.mark.parametrize("share", [0, 0.02, 0.2])
def test_far_rows_are_flagged_whatever_their_share_and_few_others(n_each, n_features, share):
    X, labels = blobs(n_each, n_features)
    junk = np.random.default_rng(1).normal(size=(int(share * len(X)), n_features))
    junk *= 40 / np.linalg.norm(junk, axis=1, keepdims=True)
    rule = fit_outlier_rule(np.vstack([X, junk]), np.concatenate([labels, junk[:, 0] > 5]))
    fresh = blobs(n_each, n_features, seed=2)[0]
    assert np.mean(rule.scores(X) > 1) <= 0.015 and np.mean(rule.scores(fresh) > 1) <= 0.02
    assert not len(junk) or (rule.scores(junk) > 1).all()


def test_outliers_do_not_vouch_for_each_other_as_a_clump_or_as_a_tiny_cluster():
    X, labels = blobs(150, 3)
    clump = np.random.default_rng(1).normal([0, 12, 0], 0.2, (30, 3))
    assert (fit_outlier_rule(np.vstack([X, clump]), np.r_[labels, [0] * 30]).scores(clump) > 1).all()
    assert (fit_outlier_rule(np.vstack([X, clump[:4]]), np.r_[labels, [2] * 4]).scores(clump[:4]) > 1).all()


def test_the_middle_of_a_ring_fits_no_cluster():
    X, labels = make_circles(600, noise=0.02, factor=0.6, random_state=0)
    rule = fit_outlier_rule(X, labels)
    assert rule.scores(np.zeros((1, 2))) > 1 and np.mean(rule.scores(X) > 1) < 0.01


def test_tied_rows_and_a_constant_column_flag_nothing():
    X = np.column_stack([np.repeat([0, 1, 10, 11], 30), np.ones(120)])
    assert fit_outlier_rule(X, np.repeat([0, 1], 60)).scores(X).max() <= 1


def test_a_valley_parts_planted_clusters_and_rings_but_not_the_halves_of_one():
    X, labels = blobs(80, 4, 3, separation=6)
    halved = np.where((labels == 0) & (X[:, 1] > 0), 3, labels)
    assert (
        structure.shallowest_valley(X, halved, 4) < structure.DEEP < structure.shallowest_valley(X, labels, 3)
    )
    assert (
        structure.shallowest_valley(*make_circles(500, noise=0.04, factor=0.5, random_state=0), 2)
        >= structure.DEEP
    )


@pytest.mark.parametrize(("n", "n_features", "n_junk"), [(100, 2, 0), (400, 6, 40), (200, 50, 0)])
def test_one_gaussian_is_told_from_two(n, n_features, n_junk):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, n_features))
    junk = rng.uniform(-6, 6, (n_junk, n_features))
    assert structure.evidence_against_one_gaussian(np.vstack([X, junk])) < STRONG_EVIDENCE
    assert structure.shallowest_valley(X, algorithms.kmeans(X, 2, rng=0).labels, 2) < structure.CERTAIN
    X[: n // 2, 0] += 6
    assert structure.evidence_against_one_gaussian(np.vstack([X, junk])) > STRONG_EVIDENCE


def flags(X, labels):
    return clustering_of(X, labels).scores > 1


@pytest.mark.parametrize(
    "data",
    [unequal(n_points=600, rng=0), moons(n_points=600, rng=0), rings(n_points=600, rng=0)],
    ids=["unequal", "moons", "rings"],
)
def test_most_junk_among_clusters_in_the_plane_is_flagged(data):
    junk = np.random.default_rng(0).uniform(data.X.min(axis=0), data.X.max(axis=0), (60, 2))
    tree = KDTree(data.X)
    is_apart = tree.query(junk)[0] > np.quantile(tree.query(data.X, 2)[0][:, 1], 0.99)
    slip = 100 * data.X.max(axis=0)  # which must not thin the background out
    flagged = flags(np.vstack([data.X, junk, slip]), np.r_[data.labels, [-1] * 61])
    assert flagged[600:-1][is_apart].mean() > 0.6 and flagged[:600].mean() <= 0.03


@pytest.mark.parametrize("generator", [overlapping, unequal, elongated, moons, rings])
def test_clean_clusters_in_the_plane_have_few_rows_flagged(generator):
    tables = [generator(rng=seed) for seed in range(3)]
    assert np.mean([flags(data.X, data.labels) for data in tables]) <= 0.01


def test_columns_in_unlike_units_are_no_sign_of_a_background():
    penguins = pd.read_csv(Path(__file__).with_name("penguins.csv"))  # in millimetres and grams
    labels = penguins.pop("species").factorize()[0]
    assert flags(penguins.to_numpy(float), labels).mean() <= 0.01


def test_clusters_that_fill_their_box_are_no_background():
    X = np.random.default_rng(0).random((600, 2))
    X[300:, 0] += 1.1
    assert not flags(X, np.repeat([0, 1], 300)).any()


@pytest.mark.parametrize(
    ("n_each", "n_features", "step"),
    [(500, 1, 0), (150, 3, 3), (20, 150, 0)],
    ids=["line", "ratings", "wide"],
)
def test_one_column_ratings_and_few_wide_rows_raise_few_false_alarms(n_each, n_features, step):
    X, labels = blobs(n_each, n_features)
    X = np.round(X / step) if step else X
    X[0, 0] = -100
    flagged = flags(X, labels)
    assert flagged[0] and flagged[1:].sum() <= 2
