"""TCLUST, mixtures of t and RIMLE, against R and against their likelihoods written out with SciPy."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, multivariate_t
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import algorithms
from algorithms import rimle, t_mixture, tclust
from algorithms.core.distances import transposed
from algorithms.gaussian.likelihoods import NOISY, TRIMMED, Likelihood
from algorithms.gaussian.search import Search
from algorithms.gaussian.starts import MOVE, SEEK, shaken_partitions
from sweep.experiment.data.contamination import uniform
from sweep.experiment.data.mixtures import elongated
from tests.algorithms.planted import bias, blobs, cases, contaminated, each, planted, reference

ALL = each(["tclust", "t_mixture", "rimle"])
REFERENCES = pytest.mark.parametrize("case", cases("tclust_*", "t_mixture_*", "rimle_*"))


def as_in_r(expected, **options):
    given = expected["params"]
    own = {name: given[name] for name in ("trim", "ratio", "log_delta", "max_noise") if name in given}
    if expected["method"] == "t_mixture":  # teigen has no bound, and its optima have ratios up to 1,284
        own = {"df": 4 if given["df"] == 4 else "auto", "ratio": 2000}
    return getattr(algorithms, expected["method"])(expected["X"], given["k"], **own, **options)


def log_terms(fit, X):
    """(n_clusters, n): the log of each cluster's share times its density."""
    return np.array(
        [
            np.log(share)
            + (
                multivariate_t(mean, scatter, df) if df < np.inf else multivariate_normal(mean, scatter)
            ).logpdf(X)
            for share, mean, scatter, df in zip(fit.shares, fit.centers, fit.covariances, fit.df, strict=True)
        ]
    )


@REFERENCES
def test_the_default_search_reaches_rs_best_objective_in_nine_seeds_of_ten(case):
    expected = reference(case)
    objectives = np.array([as_in_r(expected, rng=seed).objective for seed in range(30)])
    assert np.mean(np.isclose(objectives, -expected["objective"], rtol=1e-3, atol=0)) >= 0.9


@REFERENCES
def test_a_fit_from_rs_centres_stays_at_rs_optimum(case):
    expected = reference(case)
    fit, slack = as_in_r(expected, init=expected["centers"]), 1e-5
    if case == "t_mixture_dfest__iris":  # teigen stopped while its degrees of freedom were still creeping
        assert fit.objective < -expected["objective"] - 1e-5
        slack = 3e-4
    assert fit.converged
    assert fit.objective == pytest.approx(-expected["objective"], rel=1e-7)
    np.testing.assert_allclose(fit.centers, expected["centers"], rtol=0, atol=slack)
    np.testing.assert_allclose(fit.covariances, expected["covariances"], rtol=slack, atol=slack)
    np.testing.assert_allclose(fit.shares, expected["weights"], rtol=0, atol=slack)
    assert fit.labels.tolist() == expected["labels"]


@pytest.mark.parametrize("max_iter", [1, 2, 300])
def test_objectives_memberships_and_new_labels_are_those_of_the_returned_parameters(max_iter):
    X, new = contaminated(blobs(0, 3)[0], 0, spread=2), np.random.default_rng(1).uniform(-8, 16, (300, 3))

    fit = tclust(X, 3, trim=0.2, max_iter=max_iter, rng=0)
    kept, terms = np.sort(log_terms(fit, X).max(axis=0))[-149:], log_terms(fit, new)
    assert fit.objective == pytest.approx(-kept.sum())
    assert (fit.predict(new) == np.where(terms.max(axis=0) < kept[0], -1, terms.argmax(axis=0))).all()

    fit = t_mixture(X, 3, max_iter=max_iter, rng=0)
    terms = log_terms(fit, X)
    assert fit.objective == pytest.approx(-logsumexp(terms, axis=0).sum())
    np.testing.assert_allclose(fit.memberships.T, np.exp(terms - logsumexp(terms, axis=0)), atol=1e-10)
    assert (fit.predict(new) == log_terms(fit, new).argmax(axis=0)).all()

    fit = rimle(X, 3, max_iter=max_iter, rng=0)
    noise = np.log(1 - fit.shares.sum()) + fit.log_delta
    terms, new_terms = np.vstack([log_terms(fit, X), np.full(len(X), noise)]), log_terms(fit, new)
    assert fit.objective == pytest.approx(-logsumexp(terms, axis=0).sum())
    np.testing.assert_allclose(fit.memberships.T, np.exp(terms - logsumexp(terms, axis=0)), atol=1e-10)
    assert (fit.predict(new) == np.where(new_terms.max(axis=0) < noise, -1, new_terms.argmax(axis=0))).all()


@ALL
@pytest.mark.parametrize("ratio", [1, 3])
def test_the_ratio_of_the_eigenvalues_is_obeyed(method, ratio):
    X, _ = planted((80, 40, 40), (0.2, 1, 2), n_features=3)
    values = np.linalg.eigvalsh(method(X, 3, ratio=ratio, rng=0).covariances)
    assert values.max() / values.min() == pytest.approx(ratio)


def test_rimle_without_noise_is_scikit_learns_gaussian_mixture():
    X, _ = planted((100, 60), (1, 2), separation=5)
    fit = rimle(X, 2, max_noise=0, rng=0)
    theirs = GaussianMixture(2, tol=1e-12, reg_covar=0, max_iter=9999, means_init=fit.centers, random_state=0)
    assert fit.objective == pytest.approx(-len(X) * theirs.fit(X).score(X))
    np.testing.assert_allclose(fit.covariances, theirs.covariances_, atol=1e-4)


def test_noise_takes_no_more_than_its_largest_share():
    X, _ = blobs(0)
    fit = rimle(X, 3, log_delta=0, max_noise=0.3, rng=0)  # denser than any cluster
    assert fit.converged
    assert fit.memberships[:, -1].mean() == pytest.approx(0.3)


@pytest.mark.parametrize("n_features", [2, 5])
@pytest.mark.parametrize("spread", [2, 1e6])
def test_rimles_own_density_finds_scattered_outliers_and_follows_the_units(n_features, spread):
    for seed in range(5):
        clean, centers = blobs(seed, n_features)
        X = contaminated(clean, seed, spread)
        fit = rimle(X, 3, rng=seed)
        assert bias(fit, centers) < 0.5 * np.sqrt(n_features)
        assert (fit.labels[150:] == -1).mean() > 0.6
        assert (fit.labels[:150] == -1).mean() < 0.08
    assert rimle(1e3 * X, 3, rng=0).log_delta == pytest.approx(fit.log_delta - n_features * np.log(1e3))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("n_outliers", "spread"), [(0, 1), (130, 1), (75, 3), (130, 1e4)])
def test_rimles_own_density_keeps_long_clusters_apart_among_outliers(seed, n_outliers, spread):
    truth = elongated(rng=seed)
    X = np.vstack([truth.X, uniform(truth.X, n_outliers, spread=spread, rng=seed)])
    labels = rimle(X, 3, rng=0).labels
    assert adjusted_rand_score(truth.labels, labels[:300]) > 0.8
    assert (labels[300:] == -1).sum() >= n_outliers / 3  # many in the box fall within a cluster


def test_rimles_own_density_is_near_that_of_uniform_outliers_whatever_a_few_far_points_do():
    X, _ = blobs(0)
    X = np.vstack([X, np.random.default_rng(0).uniform(-8, 16, (60, 2))])
    for points in (X, np.vstack([X, np.full((5, 2), 1e9)])):
        assert rimle(points, 3, rng=0).log_delta == pytest.approx(-2 * np.log(24), abs=1)


@pytest.mark.parametrize("n_features", [2, 50])
@pytest.mark.parametrize("width", [0.1, 0.001])
def test_rimle_does_not_call_wide_clusters_noise_to_narrow_a_tight_majority(n_features, width):
    X, labels = planted((210, 45, 45), (width, 1, 1), 18, n_features)
    for points in (X, contaminated(X, 0, spread=1.5)):
        assert adjusted_rand_score(labels, rimle(points, 3, rng=0).labels[:300]) > 0.95


def test_degrees_of_freedom_are_estimated_for_each_cluster():
    rng = np.random.default_rng(0)
    X = np.vstack([multivariate_t([0, 0], df=4).rvs(3000, rng), rng.normal(60, 1, (3000, 2))])
    heavy, light = t_mixture(X, 2, init=[[0, 0], [60, 60]]).df
    assert heavy == pytest.approx(4, abs=0.5)
    assert light > 30


@ALL
@pytest.mark.parametrize("seed", range(4))
def test_long_clusters_side_by_side_are_not_cut_across(method, seed):
    truth = elongated(rng=seed)
    labels = method(truth.X, 3, rng=seed).labels
    assert adjusted_rand_score(truth.labels[labels >= 0], labels[labels >= 0]) > 0.9


@ALL
def test_rows_of_zeros_do_not_shrink_the_other_clusters_to_nothing(method):
    X, labels = planted((500, 100, 100), (0, 1, 1), separation=30)
    fit = method(X, 3, rng=0)
    assert bias(fit, np.array([X[labels == i].mean(axis=0) for i in range(3)])) < 0.5
    assert np.linalg.eigvalsh(fit.covariances).max() > 0.01
    assert (fit.labels == -1).mean() <= 0.05


def test_a_descent_gives_up_only_when_it_cannot_catch_its_rival():
    X, _ = planted((300, 300), separation=2)
    likelihood = Likelihood(NOISY, 20.0, 1e-9)
    search, labels = Search(X, transposed(X), 2, likelihood, 1000), (X[:, 0] > X[:, 0].mean()) + 0
    free = search.advance(search.begin(labels), 25, 0.0)
    close, hopeless = (
        search.advance(search.begin(labels), 25, 0.0, free.objective - lead) for lead in (0, 1000)
    )
    assert close.objective == free.objective
    assert hopeless.n_iter < 10 < free.n_iter


def test_seeking_reaches_a_small_group_without_a_cluster_far_more_often_than_a_blind_move():
    X, labels = planted((200, 200, 12), separation=30)
    given = np.where(labels == 2, -1, labels)
    search = Search(X, transposed(X), 2, Likelihood(TRIMMED, 12.0, 1e-9, n_kept=400), 10)
    ellipsoids = search.advance(search.begin(given), 1, 0.0).mixture.ellipsoids
    generator = np.random.default_rng(0)
    partitions = shaken_partitions(search.columns, given, ellipsoids, [SEEK, MOVE], 400, generator)
    found = (partitions[:, labels == 2] >= 0).any(axis=1)
    assert found[0::2].sum() > 4 * found[1::2].sum() > 0


def test_densities_in_many_features_are_scipys():
    X = planted((150, 150), n_features=13)[0] * np.geomspace(1, 1000, 13)
    fit = rimle(X, 2, max_noise=0, ratio=1e8, rng=0)
    assert fit.objective == pytest.approx(-logsumexp(log_terms(fit, X), axis=0).sum(), rel=1e-10)


def test_a_cluster_that_empties_repeats_another_and_has_no_share():
    X = np.random.default_rng(0).normal(size=(400, 1)).clip(-2, 2)
    fit = tclust(X, 2, trim=0, ratio=1, rng=0)  # a split costs more in shares than it gains in variance
    assert sorted(fit.shares) == [0, 1]
    np.testing.assert_allclose(fit.centers, [X.mean(axis=0)] * 2)
    assert len(set(fit.labels)) == 1


@ALL
def test_a_large_sample_is_searched_in_part_and_fitted_in_full(method):
    truth = elongated(n_points=6000, rng=0)
    fit = method(truth.X, 3, rng=0)
    assert fit.converged
    assert adjusted_rand_score(truth.labels[fit.labels >= 0], fit.labels[fit.labels >= 0]) > 0.9


def test_a_fitted_point_so_far_that_it_hides_the_others_is_no_error():
    X, _ = blobs(0)
    fit = t_mixture(np.vstack([X, [1e100, 1e100]]), 4, rng=0)
    assert adjusted_rand_score(np.repeat([0, 1, 2, 3], [50, 50, 50, 1]), fit.labels) == 1


@each(["rimle", "mcd_clustering"])
@pytest.mark.parametrize("n_features", [20, 40])
def test_in_many_features_a_wide_cluster_that_fills_the_box_is_not_noise(method, n_features):
    labels = np.arange(300) % 3
    X = np.random.default_rng(7).normal(size=(300, n_features)) * np.array([0.3, 0.3, 1.5])[labels, None]
    X += 8 * np.eye(n_features)[labels]
    assert adjusted_rand_score(labels, method(X, 3, rng=0).labels) > 0.95


@each(["rimle", "mcd_clustering"])
def test_in_many_features_two_small_far_groups_take_no_cluster(method):
    labels, generator = np.arange(300) % 3, np.random.default_rng(7)
    X = generator.normal(size=(300, 24)) + 8 * np.eye(24)[labels]
    far = 12 * generator.choice([-1, 1], (2, 24)).repeat(12, axis=0) + 0.1 * generator.normal(size=(24, 24))
    assert adjusted_rand_score(labels, method(np.vstack([X, far]), 3, rng=0).labels[:300]) > 0.95
