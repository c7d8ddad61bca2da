import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine
from sklearn.decomposition import NMF, PCA
from sklearn.metrics import adjusted_rand_score

from algorithms import convex_nmf, kernels, kmeans, nmf, plsa, semi_nmf, svd_kmeans
from algorithms.factorisation.blocks import multiply_block
from algorithms.factorisation.momentum import Factors, descend
from algorithms.factorisation.probabilistic import _probabilities
from algorithms.factorisation.subspace import projection
from benchmarks.peers import factorisation as plain
from tests.algorithms.planted import planted

IRIS = load_iris().data
WINE = load_wine().data / load_wine().data.max(axis=0)
TRUTH = np.arange(450) % 3  # more points than one block holds


def rays(signed):
    """Clusters that differ in direction, with lengths that mislead k-means."""
    rng = np.random.default_rng(0)
    directions = np.kron(np.eye(3), [1, -1 if signed else 1]) + 0.05 * rng.random((3, 6))
    return rng.lognormal(0, 1, (450, 1)) * (directions[TRUTH] + 0.1 * rng.random((450, 6)))


@pytest.mark.parametrize(
    ("method", "signed"), [(nmf, False), (plsa, False), (semi_nmf, True), (convex_nmf, True)]
)
def test_directions_are_recovered_where_kmeans_fails(method, signed):
    X = rays(signed)
    fit = method(X, 3, rng=0)
    assert adjusted_rand_score(TRUTH, fit.labels) == 1
    assert adjusted_rand_score(TRUTH, kmeans(X, 3, rng=0).labels) < 0.3
    np.testing.assert_allclose(fit.centers, fit.memberships.T @ X / fit.memberships.sum(axis=0)[:, None])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("X", [IRIS, WINE], ids=["iris", "wine"])
def test_scikit_learns_objectives_are_reached(X):
    """To 0.2%: the starts differ, and there are local minima."""
    squares = NMF(3, tol=1e-8, max_iter=3000, random_state=0).fit(X).reconstruction_err_ ** 2
    assert nmf(X, 3, rng=0).objective == pytest.approx(squares, rel=2e-3)
    model = NMF(3, solver="mu", beta_loss="kullback-leibler", tol=1e-8, max_iter=3000, random_state=0).fit(X)
    assert 0.9 < plsa(X, 3, rng=0).objective / (model.reconstruction_err_**2 / 2) < 1.002


@pytest.mark.parametrize("shape", [(1, 1, 16), (5, 3, 48), (18, 64, 203)])
def test_a_block_of_any_width_is_multiplied_as_by_numpy(shape):
    rng = np.random.default_rng(0)
    A, block, out = rng.normal(size=shape[:2]), rng.normal(size=shape[1:]), np.empty(shape[::2])
    multiply_block(A, block, out)
    np.testing.assert_allclose(out, A @ block, atol=1e-12)


def test_one_flat_step_does_not_end_a_descent():
    objectives = iter([9.0, 8.0, 8.0, 5.0, 5.0, 5.0, 1.0])
    factors = Factors(np.ones((1, 1, 1)), np.ones((1, 1)), np.empty((0, 0)))
    assert descend(lambda bold: next(objectives), factors, 9, 1e-6, 0.0, positive=False) == (5.0, 6, True)


def test_one_topic_is_the_independence_model():
    model = np.outer(IRIS.sum(axis=1), IRIS.sum(axis=0)) / IRIS.sum()
    assert plsa(IRIS, 1, rng=0).objective == pytest.approx((IRIS * np.log(IRIS / model)).sum())


def test_semi_nmf_of_points_in_a_half_space_reaches_the_svd():
    bound = np.square(np.linalg.svd(WINE, compute_uv=False)[3:]).sum()
    assert bound <= semi_nmf(WINE, 3, rng=0).objective < 1.001 * bound


@pytest.mark.parametrize("seed", range(3))
def test_rows_of_zeros_do_not_use_up_a_basis_vector(seed):
    X = np.random.default_rng(seed).uniform(5, 8, (200, 2))
    assert nmf(np.vstack([X, np.zeros((30, 2))]), 2, rng=0).objective < 1e-3


@pytest.mark.parametrize("method", [semi_nmf, convex_nmf])
def test_beside_a_far_mass_the_other_points_are_parted_by_direction(method):
    """Two basis vectors can span a half-plane that holds the mass and nearly both groups."""
    rng = np.random.default_rng(0)
    X = np.repeat([[2.0, -0.2], [-2, -0.2], [0, 30]], [100, 100, 20], axis=0) + rng.normal(0, 0.1, (220, 2))
    assert method(X, 2, rng=0).objective < 0.05 * np.square(X[:200]).sum()


def test_convex_nmf_keeps_its_basis_in_the_cone_of_the_points():
    """With as many basis vectors as features, only that constraint leaves a residual."""
    X = np.array([[1.0, 0, 1], [0, 1, 1], [-1, 0, 1], [0, -1, 1]])
    assert semi_nmf(X, 3, rng=0).objective < 1e-6
    assert 0.1 < convex_nmf(X, 3, rng=0).objective <= nnls(X[:3].T, X[3])[1] ** 2


@pytest.mark.parametrize("kernel", [kernels.linear(), kernels.gaussian(1.0), kernels.polynomial(2, 1)])
def test_convex_nmf_does_as_well_as_the_multiplicative_updates(kernel):
    K, start = kernel(IRIS), kmeans(IRIS, 3, rng=0)
    theirs = plain.convex_nmf(K.dot, K.trace(), start.memberships, 0, 1000)
    bound = np.linalg.eigvalsh(K)[:-3].sum()
    assert bound <= convex_nmf(IRIS, 3, kernel=kernel, init=start.centers).objective <= theirs * 1.0001


def test_a_gram_matrix_and_its_factor_give_the_same_convex_nmf():
    start, gaussian = IRIS[[0, 50, 100]], kernels.gaussian(2.0)
    for one, other in (
        ({"kernel": "linear"}, {"kernel": lambda X, Y: X @ Y.T}),
        ({"kernel": gaussian}, {"kernel": gaussian, "rank": 100}),
    ):
        a, b = (convex_nmf(IRIS, 3, init=start, preimage="mean", rng=0, **own) for own in (one, other))
        np.testing.assert_allclose(a.centers, b.centers, atol=1e-3)


def test_a_gaussian_kernel_makes_convex_nmf_ignore_far_points():
    X = np.vstack([IRIS, np.random.default_rng(0).uniform(50, 100, (38, 4))])
    clean, fit = (convex_nmf(Y, 3, kernel=kernels.gaussian(1), init=IRIS[[0, 50, 100]]) for Y in (IRIS, X))
    np.testing.assert_allclose(fit.centers, clean.centers, atol=0.02)
    assert (fit.labels[150:] == -1).all()


def test_an_indefinite_kernel_is_refused():
    with pytest.raises(ValueError, match="positive semi-definite"):
        convex_nmf(IRIS, 3, kernel=lambda X, Y: np.tanh(X @ Y.T / 50))


@pytest.mark.parametrize("method", [nmf, plsa])
def test_negative_data_are_refused(method):
    with pytest.raises(ValueError, match=r"needs non-negative data.*-0\.5 at row 1, column 0"):
        method([[1, 2], [-0.5, 3], [4, 5]], 2)


@pytest.mark.parametrize("method", [nmf, plsa, semi_nmf, convex_nmf])
def test_a_point_at_the_origin_belongs_to_no_cluster(method):
    fit = method(np.vstack([IRIS, np.zeros(4)]), 3, rng=0)
    assert fit.labels[-1] == -1
    np.testing.assert_allclose(fit.memberships.sum(axis=1), [1] * 150 + [0])


@pytest.mark.parametrize("X", [WINE, WINE[::16]], ids=["tall", "wide"])
def test_svd_kmeans_is_kmeans_after_pca(X):
    start, projection = X[[0, len(X) // 2, -1]], PCA(2).fit(X)
    theirs = KMeans(3, init=projection.transform(start), tol=0).fit(projection.transform(X))
    fit = svd_kmeans(X, 3, n_directions=2, init=start)
    assert fit.objective == pytest.approx(theirs.inertia_)
    np.testing.assert_allclose(fit.centers, [X[theirs.labels_ == i].mean(axis=0) for i in range(3)])


def test_svd_kmeans_finds_clusters_that_noisy_features_hide_from_kmeans():
    X = np.random.default_rng(0).normal(size=(150, 600))
    X[:, :3] += 4 * np.eye(3)[TRUTH[:150]]
    assert adjusted_rand_score(TRUTH[:150], svd_kmeans(X, 3, rng=0).labels) > 0.85
    assert adjusted_rand_score(TRUTH[:150], kmeans(X, 3, rng=0).labels) < 0.6


@pytest.mark.parametrize("method", [nmf, plsa, semi_nmf, convex_nmf])
def test_values_hundreds_of_orders_apart_do_not_overflow(method):
    fit = method(np.vstack([IRIS * 1e-100, np.full(4, 1e140)]), 3, rng=0)
    assert np.isfinite([fit.objective, *fit.centers.flat]).all()


@pytest.mark.parametrize(
    ("method", "signed"), [(nmf, False), (plsa, False), (semi_nmf, True), (convex_nmf, True)]
)
def test_new_points_are_labelled_by_direction_however_long(method, signed):
    X = rays(signed)
    fit = method(X[:150], 3, rng=0)
    assert adjusted_rand_score(np.tile(TRUTH, 2), fit.predict(np.vstack([X * 1e-3, X * 1e3]))) == 1
    assert fit.predict(np.zeros((1, 6))).tolist() == [-1]


@pytest.mark.parametrize("method", [nmf, plsa, semi_nmf, convex_nmf])
def test_where_many_factorisations_tie_the_starting_partition_decides(method):
    X, classes = planted((30,) * 6)
    assert adjusted_rand_score(classes, method(X - X.min(axis=0) + 20, 6, rng=0).labels) > 0.9


def test_plsas_memberships_are_the_likeliest_mixture_of_its_topics():
    topics = np.array([[0.6, 0.3, 0.1, 0], [0, 0.2, 0.3, 0.5]])
    counts = np.random.default_rng(0).poisson(3, (20, 4)).astype(float)
    grid = np.linspace(1e-4, 1 - 1e-4, 2000)
    expected = grid[(counts @ np.log(np.column_stack([grid, 1 - grid]) @ topics).T).argmax(axis=1)]
    np.testing.assert_allclose(_probabilities(topics, topics, counts)[0], expected, atol=0.01)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_wide_data_reach_scikit_learns_objective_and_not_that_of_their_sketch():
    rng = np.random.default_rng(0)
    X = rng.poisson(rng.gamma(0.5, 1, (250, 12)) @ rng.gamma(0.5, 1, (12, 220))).astype(float)
    theirs = NMF(4, tol=1e-6, max_iter=1000, random_state=0).fit(X).reconstruction_err_ ** 2
    bound = np.square(np.linalg.svd(X, compute_uv=False)[4:]).sum()
    assert bound <= semi_nmf(X, 4, rng=0).objective < 1.001 * bound
    assert bound <= nmf(X, 4, rng=0).objective < 1.0001 * theirs


@pytest.mark.parametrize("shape", [(300, 20), (20, 300), (400, 300)], ids=["narrow", "short", "large"])
@pytest.mark.parametrize("rank", [2, 20])
def test_leading_axes_are_orthonormal_and_capture_what_the_svd_does(shape, rank):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], rank)) * 0.8 ** np.arange(rank) @ rng.normal(size=(rank, shape[1]))
    axes, coordinates = projection(X, 4)
    np.testing.assert_allclose(coordinates, X @ axes.T, atol=1e-9)
    np.testing.assert_allclose(axes @ axes.T, np.eye(4), atol=1e-12)
    assert np.square(X @ axes.T).sum() == pytest.approx(np.square(np.linalg.svd(X).S[:4]).sum())
