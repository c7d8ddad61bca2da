import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.cluster import SpectralClustering
from sklearn.datasets import load_iris, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import kneighbors_graph

from algorithms import spectral_clustering
from algorithms.graph.cuts import contracted, merged, normalised_cuts, refined
from algorithms.graph.embedding import embed, unit_rows
from algorithms.graph.neighbours import nearest_neighbours
from algorithms.graph.spectral import Places
from sweep.experiment.data.mixtures import elongated


def blobs(centers, sizes, seed=0):
    classes = np.repeat(np.arange(len(centers)), sizes)
    points = np.array(centers, dtype=float)[classes]
    return points + np.random.default_rng(seed).normal(size=points.shape), classes


def graph_of(X):
    return Places(X, np.ones(len(X), int), 10, 10).graph()


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.sampled_from([1, 3, 20, 200]), st.sampled_from([0, 1e3, 1e8]), st.sampled_from([1e-30, 1, 1e30]))
def test_neighbours_are_exact_among_far_groups_and_in_any_unit(n_features, gap, unit):
    X = np.random.default_rng(n_features).normal(size=(1100, n_features))
    X[:500] += gap
    X *= unit
    rows, distances = nearest_neighbours(X, X[::4], 7)
    expected = cdist(X[::4], X, "sqeuclidean")
    np.testing.assert_allclose(distances, np.sort(expected)[:, :7], rtol=1e-12)
    np.testing.assert_allclose(np.take_along_axis(expected, rows, axis=1), distances, rtol=1e-12)


def test_the_graph_is_scikit_learns():
    X = np.random.default_rng(0).normal(size=(200, 3))
    chosen = kneighbors_graph(X, 10).toarray()
    np.testing.assert_array_equal(graph_of(X).toarray(), (chosen + chosen.T) / 2)


@pytest.mark.parametrize(("size", "n_features"), [(60, 2), (600, 2), (600, 12)])
def test_each_solver_finds_the_leading_eigenvectors(size, n_features):
    graph = graph_of(blobs([[0] * n_features, [50] * n_features], [size, size // 2])[0])
    scales = graph.sum(axis=1) ** -0.5
    vectors = np.linalg.eigh(graph.toarray() * scales * scales[:, None]).eigenvectors[:, -5:]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    rows = embed(graph, connected_components(graph)[1], 5)
    np.testing.assert_allclose(rows @ rows.T, vectors @ vectors.T, atol=1e-3)
    rows = unit_rows(embed(graph, connected_components(graph)[1], 5, spare=16)[:, :5])
    np.testing.assert_allclose(rows @ rows.T, vectors @ vectors.T, atol=1e-3)


def test_the_normalised_cut_of_a_path():
    path = csr_array(np.eye(5, k=1) + np.eye(5, k=-1))
    assert normalised_cuts(path, np.array([0, 0, 1, 1, 1]), 2) == pytest.approx([1 / 3, 1 / 5])


@pytest.mark.parametrize(
    ("X", "classes"),
    [make_moons(400, noise=0.07, random_state=0), make_circles(400, noise=0.05, factor=0.5, random_state=0)],
)
def test_curved_clusters_are_found_and_new_points_follow_them(X, classes):
    fit = pickle.loads(pickle.dumps(spectral_clustering(X[:300], 2, rng=0)))
    assert ari(classes, fit.predict(X)) == 1
    np.testing.assert_allclose(fit.centers, [X[:300][fit.labels == i].mean(axis=0) for i in range(2)])


def test_touching_clusters_are_cut_as_by_scikit_learn():
    X = blobs([[0, 0], [4.5, 0], [2, 4]], 150)[0]
    theirs = SpectralClustering(3, affinity="nearest_neighbors", n_neighbors=11, random_state=0).fit(X)
    assert ari(theirs.labels_, spectral_clustering(X, 3, rng=0).labels) > 0.97


@pytest.mark.parametrize("gap", [4.5, 30], ids=["touching", "apart"])
@pytest.mark.parametrize("groups", [[1], [9], [12], [12, 11, 13]])
def test_a_few_joined_outliers_take_no_cluster(gap, groups):
    centers = [[0, 0], [gap, 0], [0, 30], [300, 0], [0, 300], [-300, 0]][: 3 + len(groups)]
    X, classes = blobs(centers, [150, 150, 150, *groups])
    labels = spectral_clustering(X, 3, rng=0).labels
    assert ari(classes[:450], labels[:450]) > 0.93
    assert labels[450] == labels[X[:450, 0].argmax()]  # they join the cluster that comes closest


def test_a_small_cluster_is_kept_when_the_other_choice_is_to_halve_a_blob():
    X, classes = blobs([[0, 0], [30, 0], [0, 30]], [200, 200, 25])
    assert ari(classes, spectral_clustering(X, 3, rng=0).labels) == 1


@pytest.mark.parametrize(
    "tie",
    [np.round, lambda X: np.round(X / 3), lambda X: np.where(X.max(axis=1, keepdims=True) < 9, 0, X)],
    ids=["whole numbers", "few values", "a cluster of zeros"],
)
def test_tied_rows_do_not_break_a_cluster_up(tie):
    X, classes = blobs([[0, 0], [20, 0], [0, 20]], [600, 100, 100])
    assert ari(classes, spectral_clustering(tie(X), 3, rng=0).labels) == 1


@pytest.mark.parametrize("size", [1, 2, 4])
def test_clusters_with_fewer_points_than_neighbours_are_found(size):
    X, classes = blobs([[0, 0], [20, 0], [0, 20]], size)
    assert ari(classes, spectral_clustering(X, 3, rng=0).labels) == 1


@pytest.mark.parametrize("n_neighbors", [1, 10, 500])
def test_predict_gives_the_training_points_their_labels(n_neighbors):
    X = load_iris().data
    fit = spectral_clustering(X, 5, n_neighbors=n_neighbors, rng=0)
    np.testing.assert_array_equal(fit.predict(X), fit.labels)
    assert set(fit.labels) == set(range(5))


def test_a_hundred_thousand_points():
    X, classes = make_moons(100_000, noise=0.06, random_state=0)
    assert ari(classes, spectral_clustering(X, 2, rng=0).labels) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_after_refining_no_move_to_a_neighbours_cluster_lowers_the_cut(seed):
    X, classes = blobs([[0, 0], [2, 0], [0, 2]], 20, seed)
    graph = Places(X, np.random.default_rng(seed).integers(1, 3, 60), 10, 10).graph()
    labels = refined(graph, classes, 3)
    cut = normalised_cuts(graph, labels, 3).sum()
    assert cut < normalised_cuts(graph, classes, 3).sum()
    for node, neighbour in zip(*graph.nonzero(), strict=True):
        moved = np.where(np.arange(60) == node, labels[neighbour], labels)
        assert normalised_cuts(graph, moved, 3).sum() >= cut - 1e-9


def test_a_contracted_graph_has_the_same_cuts():
    graph, groups = graph_of(blobs([[0, 0]], 100)[0]), np.arange(100) % 9
    labels = np.arange(9) % 3
    expected = normalised_cuts(graph, labels[groups], 3)
    np.testing.assert_allclose(normalised_cuts(contracted(graph, groups), labels, 3), expected)


def test_pieces_of_a_path_are_merged_up_to_its_weak_links():
    weights = np.ones(17)
    weights[[3, 13]] = 0.1
    path = csr_array(np.diag(weights, 1) + np.diag(weights, -1))
    assert ari(merged(path, np.arange(18) // 2, 3), np.repeat([0, 1, 2], [4, 10, 4])) == 1


@pytest.mark.parametrize("n_points", [3000, 12_000])
@pytest.mark.parametrize("seed", range(3))
def test_long_clusters_that_touch_are_cut_apart(n_points, seed):
    data = elongated(n_points=n_points, rng=seed)
    assert ari(data.labels, spectral_clustering(data.X, 3, rng=0).labels) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_rings_that_touch_are_parted_where_the_leading_eigenvectors_halve_them(seed):
    X, classes = make_circles(1500, noise=0.085, factor=0.5, random_state=seed)
    fit, usual = spectral_clustering(X, 2, rng=0), spectral_clustering(X, 2, init="kmeans++", rng=0)
    assert ari(classes, fit.labels) > 0.95 and ari(classes, usual.labels) < 0.5
    cut, usual_cut = (normalised_cuts(graph_of(X), each.labels, 2).sum() for each in (fit, usual))
    assert cut < 0.8 * usual_cut


@pytest.mark.parametrize("seed", range(3))
def test_a_far_mass_of_a_tenth_takes_no_cluster_from_two_that_barely_touch(seed):
    X, classes = blobs([[0, 0], [5.5, 0], [0, 30]], 50, seed)
    fit = spectral_clustering(np.vstack([X, blobs([[300, 0]], 17)[0]]), 3, rng=0)
    assert ari(classes, fit.labels[:150]) > 0.9


@pytest.mark.parametrize(("n_neighbors", "n_clusters"), [(3, 40), (10, 2), (150, 30)])
def test_a_large_sample_along_a_line_fills_every_cluster(n_neighbors, n_clusters):
    X = np.sort(np.random.default_rng(0).random(4100))[:, None]
    labels = spectral_clustering(X, n_clusters, n_neighbors=n_neighbors, rng=0).labels
    assert len(set(labels)) == n_clusters and np.count_nonzero(np.diff(labels)) < 2 * n_clusters
