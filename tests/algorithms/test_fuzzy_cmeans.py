import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score

from algorithms import context_clustering, fuzzifiers, fuzzy_cmeans, kmeans, noise_clustering
from tests.algorithms.planted import (
    FUZZIFIERS,
    bias,
    blobs,
    cases,
    contaminated,
    never_rises,
    reference,
    scaled_iris,
)

IRIS, MEANS = scaled_iris()
quick = settings(derandomize=True, deadline=None, max_examples=8)


def with_outliers(distance, count=1):
    return np.vstack(
        [IRIS, np.tile(IRIS.mean(axis=0) + distance * np.array([0.5, 0.5, -0.5, 0.5]), (count, 1))]
    )


@pytest.mark.parametrize("case", cases("fcm_*"))
def test_matches_other_implementations(case):
    expected = reference(case)
    given = expected["params"]
    g = fuzzifiers.power(given["m"]) if "m" in given else fuzzifiers.polynomial(given["alpha"])
    if "delta" in given:
        fit = noise_clustering(
            expected["X"], 3, fuzzifier=g, delta=given["delta"], init=expected["init_centers"]
        )
    else:
        fit = fuzzy_cmeans(expected["X"], 3, fuzzifier=g, init=expected["init_centers"])
    assert fit.converged
    np.testing.assert_allclose(fit.centers, expected["centers"], rtol=0, atol=1e-6)
    if "objective" in expected:
        assert fit.objective == pytest.approx(expected["objective"], rel=1e-9)


@pytest.mark.parametrize("name", FUZZIFIERS)
@pytest.mark.parametrize(("n", "n_features", "k"), [(7, 1, 2), (257, 5, 3), (1000, 11, 6)])
def test_a_step_is_the_weighted_mean_and_the_result_is_consistent(name, n, n_features, k):
    fuzzifier, g = FUZZIFIERS[name]
    X = np.random.default_rng(n).normal(size=(n, n_features))

    def distances(centers):
        return np.vstack([np.square(X - centers[:, None]).sum(axis=2), np.full(n, 16.0)])

    fit = noise_clustering(X, k, fuzzifier=fuzzifier, delta=4, init=X[:k] / 2, max_iter=1)
    weights = g(fuzzifier.weigh(distances(X[:k] / 2))[0][:k])
    np.testing.assert_allclose(fit.centers, weights @ X / weights.sum(axis=1, keepdims=True), atol=1e-12)
    np.testing.assert_allclose(fit.memberships.T, fuzzifier.weigh(distances(fit.centers))[0], atol=1e-12)
    assert fit.objective == pytest.approx(np.sum(g(fit.memberships.T) * distances(fit.centers)))
    np.testing.assert_array_equal(fit.labels % (k + 1), fit.memberships.argmax(axis=1))
    assert (fit.n_iter, fit.converged) == (1, False)


@pytest.mark.parametrize("name", FUZZIFIERS)
@quick
@given(st.integers(0, 1000), st.sampled_from([None, "auto"]))
def test_the_objective_never_rises(name, seed, delta):
    X = contaminated(blobs(seed)[0], seed)
    options = {"fuzzifier": FUZZIFIERS[name][0], "delta": delta, "init": X[:3]}
    assert never_rises([context_clustering(X, 3, max_iter=n, **options).objective for n in range(1, 9)])


@pytest.mark.parametrize("method", [fuzzy_cmeans, noise_clustering, context_clustering])
@quick
@given(st.integers(0, 1000), st.sampled_from([1e-6, 1.0, 1e6]))
def test_results_follow_translation_rotation_and_units(method, seed, unit):
    rng = np.random.default_rng(seed)
    rotation, shift = np.linalg.qr(rng.normal(size=(4, 4)))[0], rng.normal(size=4)
    plain = method(IRIS, 3, init=MEANS)
    moved = method(unit * (IRIS @ rotation + shift), 3, init=unit * (MEANS @ rotation + shift))
    np.testing.assert_allclose(moved.centers / unit, plain.centers @ rotation + shift, atol=1e-7)


@pytest.mark.parametrize("fuzzifier", [fuzzifiers.polynomial(0), fuzzifiers.power(1.0001)])
def test_a_hard_fuzzifier_gives_kmeans(fuzzifier):
    fit, hard = fuzzy_cmeans(IRIS, 3, fuzzifier=fuzzifier, init=MEANS), kmeans(IRIS, 3, init=MEANS)
    np.testing.assert_allclose(fit.centers, hard.centers, atol=1e-9)
    assert fit.objective == pytest.approx(hard.objective)


def test_a_plain_function_serves_as_fuzzifier():
    fit = noise_clustering(with_outliers(1e9), 3, fuzzifier=lambda u: u**2, init=MEANS)
    np.testing.assert_allclose(
        fit.centers, noise_clustering(with_outliers(1e9), 3, init=MEANS).centers, atol=1e-5
    )


def overlapping(n, n_features, k, spread, seed):
    rng, labels = np.random.default_rng(seed), np.arange(n) % k
    return spread * rng.normal(size=(k, n_features))[labels] + rng.normal(size=(n, n_features)), labels


@pytest.mark.parametrize("method", [fuzzy_cmeans, noise_clustering, context_clustering])
@pytest.mark.parametrize(("n_features", "k", "spread"), [(6, 20, 1.2), (8, 30, 1), (16, 10, 0.6)])
def test_overlapping_clusters_keep_their_centres_apart_by_default(method, n_features, k, spread):
    X, labels = overlapping(600, n_features, k, spread, 0)
    fit = method(X, k, rng=0)
    assert pdist(fit.centers).min() > 0.2
    hard = adjusted_rand_score(labels, kmeans(X, k, rng=0).labels)
    assert adjusted_rand_score(labels, fit.labels) > 0.75 * hard


def test_momentum_reaches_the_optimum_of_the_plain_steps_in_half_as_many():
    n_steps = n_plain = 0
    for seed in range(4):
        X, _ = overlapping(200, 2, 3, 1, seed)
        optimum, centers = fuzzy_cmeans(X, 3, init=X[:3]).centers, X[:3]
        while np.abs(centers - optimum).max() > 1e-6:
            centers, n_plain = fuzzy_cmeans(X, 3, init=centers, max_iter=1).centers, n_plain + 1
            assert n_plain < 2000
        n_steps += fuzzy_cmeans(X, 3, init=X[:3], tol=1e-6).n_iter
    assert 2 * n_steps < n_plain


def test_the_best_start_wins():
    X = np.random.default_rng(0).uniform(size=(200, 2))
    one, many = (
        np.array([fuzzy_cmeans(X, 7, fuzzifier="polynomial", n_init=n, rng=s).objective for s in range(6)])
        for n in (1, 20)
    )
    assert many.mean() < one.mean()
    assert many.max() == pytest.approx(one.min())


@pytest.mark.parametrize("distance", [1e6, 1e8])
def test_one_far_outlier_breaks_all_but_a_robust_delta(distance):
    X = with_outliers(distance)
    assert bias(fuzzy_cmeans(X, 3, rng=0), MEANS) > 0.9 * distance
    assert bias(noise_clustering(X, 3, delta="mean", rng=0), MEANS) > 0.9 * distance
    assert bias(context_clustering(X, 3, rng=0), MEANS) < 0.08
    fit = noise_clustering(X, 3, rng=0)
    assert bias(fit, MEANS) < 0.06
    assert fit.labels[-1] == -1


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"delta": 0.4}, 0.043), ({"delta": "mean"}, 0.053), ({"delta": 0.4, "fuzzifier": "polynomial"}, 0.052)],
)
def test_bias_on_clean_iris_is_as_measured_independently(options, expected):
    assert bias(noise_clustering(IRIS, 3, rng=0, **options), MEANS) == pytest.approx(expected, abs=6e-4)


def test_the_default_delta_survives_45_percent_of_scattered_far_outliers():
    X = np.vstack([IRIS, 1e6 * np.random.default_rng(0).normal(size=(122, 4))])
    assert bias(noise_clustering(X, 3, init=MEANS), MEANS) < 0.1


def test_the_polynomial_fuzzifier_gives_a_far_outlier_no_weight_at_all():
    options = {"fuzzifier": "polynomial", "delta": 0.4, "init": MEANS}
    near, far = (noise_clustering(with_outliers(distance), 3, **options) for distance in (3, 1e6))
    assert far.memberships[-1].tolist() == [0, 0, 0, 1]
    np.testing.assert_array_equal(near.centers, far.centers)


def test_the_mean_delta_holds_under_the_polynomial_fuzzifier_up_to_a_share_of_beta():
    """δ² is about ε·R², and a point has no weight beyond d = δ²/β, with β = 1/3 by default."""
    options = {"fuzzifier": "polynomial", "delta": "mean", "init": MEANS}
    assert bias(noise_clustering(with_outliers(1e6, count=70), 3, **options), MEANS) < 0.2
    assert bias(noise_clustering(with_outliers(1e6, count=80), 3, **options), MEANS) > 1e5


def test_whole_context_weights_act_as_copies_of_points():
    counts = np.arange(150) % 3
    copied = fuzzy_cmeans(np.repeat(IRIS, counts, axis=0), 3, init=MEANS)
    for context in (counts, lambda X: counts):
        fit = context_clustering(IRIS, 3, context=context, init=MEANS)
        np.testing.assert_allclose(fit.centers, copied.centers, atol=1e-9)
        assert fit.objective == pytest.approx(copied.objective)


@pytest.mark.parametrize("method", [noise_clustering, context_clustering])
@pytest.mark.parametrize("seed", range(3))
def test_recovers_clusters_that_outliers_hide_from_fuzzy_cmeans(method, seed):
    X, centers = blobs(seed)
    X = contaminated(X, seed, spread=8)
    assert bias(method(X, 3, rng=seed), centers) < 1
    assert bias(fuzzy_cmeans(X, 3, rng=seed), centers) > 4


@pytest.mark.parametrize("method", [fuzzy_cmeans, noise_clustering])
def test_far_or_narrow_types_of_data_give_the_same_centres(method):
    X = np.rint(100 * IRIS)
    expected = method(X, 3, rng=0).centers
    for other, shift in ((X + 1e8, 1e8), (X.astype(np.float32), 0), (X.astype(int), 0)):
        fit = method(other, 3, rng=0)
        assert fit.converged
        np.testing.assert_allclose(fit.centers - shift, expected, atol=1e-5)


@pytest.mark.parametrize("method", [fuzzy_cmeans, noise_clustering])
def test_an_empty_cluster_is_reseeded(method):
    X, centers = blobs(0)
    fit = method(X, 3, fuzzifier="polynomial", init=[[0, 0], [8, 0], [-50, 900]])
    assert fit.converged
    assert bias(fit, centers) < 1


@pytest.mark.parametrize("method", [fuzzy_cmeans, noise_clustering, context_clustering])
def test_as_many_clusters_as_distinct_points_fit_exactly(method):
    points = np.array([[0.0, 0], [1, 0], [0, 5]])
    fit = method(np.repeat(points, 20, axis=0), 3, rng=0)
    assert fit.converged
    assert bias(fit, points) < 1e-12
    assert method(points[:1], 1, rng=0).labels.tolist() == [0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delta": 0}, "delta must be"),
        ({"delta": "median"}, "delta must be"),
        ({"context": "dense"}, "context must be"),
        ({"context": [1, 2]}, "one weight per point"),
        ({"context": -np.ones(150)}, "row 0"),
        ({"context": np.zeros(150)}, "at least n_clusters"),
    ],
)
def test_bad_options_are_refused_with_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        context_clustering(IRIS, 3, **options)
