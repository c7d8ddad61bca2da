import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from algorithms import (
    adaptive_volumes,
    fuzzy_cmeans,
    fuzzy_varieties,
    gustafson_kessel,
    quadric_shells,
    spherical_shells,
)
from algorithms.shapes.quadrics import Quadrics
from sweep.experiment.data.curves import circles, ellipses, lines
from sweep.experiment.data.mixtures import elongated, unequal
from tests.algorithms.planted import (
    bias,
    blobs,
    cases,
    contaminated,
    matched,
    never_rises,
    planted,
    reference,
)

THIN = {fuzzy_varieties: lines, spherical_shells: circles, quadric_shells: ellipses}
MADE_FOR = THIN | {gustafson_kessel: elongated, adaptive_volumes: unequal}
TURN = np.linspace(0, 2 * np.pi, 60, endpoint=False)
CIRCLE = np.column_stack([np.cos(TURN), np.sin(TURN)])


def misassigned(fit, labels):
    """The share of the clean points that lie outside their cluster's best match."""
    found = fit.memberships[: len(labels), : len(fit.centers)].argmax(axis=1)
    strays = np.array([[np.sum((labels == i) & (found != j)) for j in set(labels)] for i in set(labels)])
    return matched(strays) ** 2 / len(labels)


@pytest.mark.parametrize("case", cases("gk_*"))
def test_gustafson_kessel_matches_fclust(case):
    expected = reference(case)
    fit = gustafson_kessel(
        expected["X"], 3, delta=expected["params"].get("delta"), init=expected["init_centers"]
    )
    assert fit.converged
    np.testing.assert_allclose(fit.centers, expected["centers"], rtol=0, atol=1e-6)
    assert fit.objective == pytest.approx(expected["objective"], rel=1e-9)


@pytest.mark.parametrize("method", MADE_FOR)
@pytest.mark.parametrize("seed", range(4))
def test_recovers_what_fuzzy_cmeans_cannot_and_with_noise_does_so_among_outliers(method, seed):
    truth = MADE_FOR[method](rng=seed)
    k = len(truth.centers)
    plain = fuzzy_cmeans(truth.X, k, rng=seed)
    for fit in (method(truth.X, k, rng=seed), method(contaminated(truth.X, seed), k, delta="auto", rng=seed)):
        assert fit.converged
        assert misassigned(fit, truth.labels) < 0.5 * misassigned(plain, truth.labels)
        if method in THIN:  # to within the points' own noise
            assert (
                matched(np.array([fit.shapes.squared_distances(o).mean(axis=0) for o in truth.outlines]))
                < 0.03
            )
        else:
            assert bias(fit, truth.centers) < 0.5 * bias(plain, truth.centers)


def test_quadrics_mostly_find_three_crossing_circles_among_outliers():
    def found(seed):
        truth = circles(rng=seed)
        fit = quadric_shells(contaminated(truth.X, seed), 3, delta="auto", rng=seed)
        return bias(fit, truth.centers) < 0.05

    assert sum(map(found, range(10))) >= 8


@pytest.mark.parametrize("method", MADE_FOR)
@pytest.mark.parametrize("fuzzifier", ["power", "polynomial", "exponential"])
@settings(derandomize=True, deadline=None, max_examples=4)
@given(st.integers(0, 1000), st.sampled_from([None, 3.0]))
def test_the_objective_never_rises(method, fuzzifier, seed, delta):
    X, _ = blobs(seed, 3)
    fits = [method(X, 3, fuzzifier=fuzzifier, delta=delta, init=X[:3], max_iter=n) for n in range(1, 9)]
    assert never_rises([fit.objective for fit in fits])
    np.testing.assert_allclose(fits[-1].memberships.sum(axis=1), 1)


@pytest.mark.parametrize("method", MADE_FOR)
@pytest.mark.parametrize(("unit", "shift"), [(1, 1e8), (1e-5, 0), (1e5, 0)])
def test_results_follow_translation_rotation_and_units(method, unit, shift):
    truth, rotation = MADE_FOR[method](rng=0), np.array([[0.6, 0.8], [-0.8, 0.6]])
    plain, moved = (
        method(X, len(truth.centers), delta="auto", rng=0)
        for X in (truth.X, unit * truth.X @ rotation + shift)
    )
    assert moved.converged
    assert bias(plain, (moved.centers - shift) @ rotation.T / unit) < 1e-3


def test_lines_are_found_among_many_features_and_outliers():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], 60)
    anchors, directions = rng.normal(size=(2, 3, 40))
    X = 0.3 * anchors[labels] + rng.normal(size=(180, 1)) * directions[labels] + rng.normal(0, 0.1, (180, 40))
    fit = fuzzy_varieties(contaminated(X, 0, spread=3), 3, delta="auto", rng=0)
    assert misassigned(fit, labels) == 0
    assert (fit.labels[180:] == -1).all()


@pytest.mark.parametrize("method", MADE_FOR)
@pytest.mark.parametrize("count", [1, 4])
def test_a_noise_cluster_takes_a_few_far_outliers_even_at_one_place(method, count):
    truth = MADE_FOR[method](rng=0)
    k = len(truth.centers)
    fit = method(np.vstack([truth.X, np.tile([1e6, 3e5], (count, 1))]), k, delta="auto", rng=0)
    assert (fit.labels[-count:] == -1).all()
    clean = method(truth.X, k, delta="auto", rng=0)
    if count == 1:
        assert bias(fit, clean.centers) < 0.05
    assert misassigned(fit, truth.labels) < misassigned(clean, truth.labels) + 0.02


@pytest.mark.parametrize("seed", range(3))
def test_a_far_mass_that_outweighs_a_circle_takes_one_shell_and_leaves_the_others(seed):
    truth = circles(rng=seed)
    fit = spherical_shells(np.vstack([truth.X, np.tile([1e6, 3e5], (150, 1))]), 3, delta="auto", rng=seed)
    assert (fit.labels[-150:] >= 0).all()
    assert (cdist(truth.centers, fit.centers).min(axis=1) < 0.05).sum() == 2


@pytest.mark.parametrize("method", THIN)
def test_a_shape_far_from_the_others_is_found_beside_a_noise_cluster(method):
    truth = THIN[method](rng=0)
    X = truth.X + 1e3 * (truth.labels == 0)[:, None]
    assert misassigned(method(X, len(truth.centers), delta="auto", rng=0), truth.labels) < 0.05


@pytest.mark.parametrize(("n_points", "n_features", "elongation"), [(300, 8, 8), (300, 8, 20), (600, 16, 10)])
def test_long_parallel_clusters_are_parted_in_many_features(n_points, n_features, elongation):
    for seed in range(3):
        truth = elongated(n_points=n_points, n_features=n_features, elongation=elongation, rng=seed)
        assert misassigned(gustafson_kessel(truth.X, 3, rng=seed), truth.labels) < 0.02


@pytest.mark.parametrize("method", [gustafson_kessel, adaptive_volumes])
def test_a_tight_majority_does_not_make_the_wider_clusters_noise(method):
    X, labels = planted((180, 60, 60), (0.02, 1, 1))
    fit = method(X, 3, delta="auto", rng=0)
    assert misassigned(fit, labels) == 0
    assert (fit.labels == -1).mean() < 0.1


@pytest.mark.parametrize("method", THIN)
def test_a_new_point_gets_the_shape_that_it_lies_on_and_is_noise_off_them(method):
    truth = THIN[method](rng=0)
    fit = method(truth.X, len(truth.centers), delta="auto", rng=0)
    for outline in truth.outlines:
        own = fit.shapes.squared_distances(outline).mean(axis=0).argmin()
        assert (fit.predict(outline) == own).mean() > 0.95
    assert fit.predict([[300.0, -1700.0]]).tolist() == [-1]


@pytest.mark.parametrize("method", MADE_FOR)
@pytest.mark.parametrize("delta", [None, "auto", "mean"])
def test_degenerate_data_give_finite_results(method, delta):
    X, _ = blobs(0)
    for points in (np.column_stack([X, np.ones(150)]), X[:, :1] * [1, 2], np.repeat(X[:3], 9, axis=0)):
        fit = method(points, 3, delta=delta, n_init=2, max_iter=30, rng=0)
        assert np.isfinite([*fit.centers.ravel(), fit.objective]).all()
        np.testing.assert_allclose(fit.memberships.sum(axis=1), 1)
        assert fit.shapes is None or np.isfinite(fit.shapes.squared_distances(points)).all()


def test_gustafson_kessel_is_finite_with_more_dimensions_than_points_per_cluster():
    fit = gustafson_kessel(blobs(0, 150)[0], 3, n_init=1, max_iter=20, rng=0)
    assert np.isfinite([*fit.centers.ravel(), fit.objective]).all()


def test_an_empty_cluster_is_reseeded():
    X, centers = blobs(0)
    fit = adaptive_volumes(X, 3, fuzzifier="polynomial", init=[[0, 0], [8, 0], [-50, 900]])
    assert fit.converged
    assert bias(fit, centers) < 1


@pytest.mark.parametrize("n_features", [8, 16, 50])
def test_volumes_in_many_features_find_clusters_of_equal_and_of_unequal_size(n_features):
    X, labels = planted((100,) * 4, separation=5, n_features=n_features)
    assert misassigned(adaptive_volumes(X, 4, rng=0), labels) < 0.05
    truth = unequal(n_features=n_features, rng=0)
    assert misassigned(adaptive_volumes(truth.X, 3, rng=0), truth.labels) < 0.02


def test_volumes_with_a_vanishing_exponent_are_fuzzy_cmeans():
    X, centers = blobs(0)
    fit = adaptive_volumes(X, 3, exponent=1e-9, init=centers)
    np.testing.assert_allclose(fit.centers, fuzzy_cmeans(X, 3, init=centers).centers, atol=1e-6)


@pytest.mark.parametrize("delta", [None, "auto"])
def test_concentric_circles_are_found_exactly(delta):
    fit = spherical_shells(np.vstack([CIRCLE, 5 * CIRCLE]) + np.array([3, 4]), 2, delta=delta, rng=0)
    assert fit.converged
    np.testing.assert_allclose(fit.centers, [[3, 4], [3, 4]], atol=1e-8)
    np.testing.assert_allclose(np.sort(fit.shapes.radii), [1, 5])


def test_planes_in_space_are_found():
    X = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    X[:100, 0] = X[100:, 2] = 0
    fit = fuzzy_varieties(X, 2, dimension=2, rng=0)
    np.testing.assert_allclose(np.sort(fit.shapes.squared_distances(np.array([[2.0, 5, 3]]))), [[4, 9]])


@pytest.mark.parametrize(
    ("method", "points", "conic", "center"),
    [
        (fuzzy_varieties, np.column_stack([TURN, 2 * TURN + 1]), [0, 0, 0, 2, -1, 1], None),
        (spherical_shells, 2 * CIRCLE + [1, 0], [1, 0, 1, -2, 0, -3], [1, 0]),
        (quadric_shells, CIRCLE[:40] * [2, 1] + [0, 1], [1, 0, 4, 0, -8, 0], [0, 1]),
        (quadric_shells, np.column_stack([TURN + 1, 1 / (TURN + 1)]), [0, 1, 0, 0, 0, -1], [0, 0]),
        (quadric_shells, np.column_stack([TURN, TURN**2]), [1, 0, 0, 0, -1, 0], None),
    ],
)
def test_conics_and_centres_are_those_of_exact_curves(method, points, conic, center):
    fit = method(points, 1, rng=0)
    found = fit.shapes.conics()[0]
    np.testing.assert_allclose(found * np.dot(conic, conic) / (found @ conic), conic, atol=1e-5)
    np.testing.assert_allclose(fit.centers[0], center or points.mean(axis=0), atol=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_distances_to_quadrics_are_those_to_dense_outlines(sign):
    t = np.linspace(-4, 4, 20001)
    outlines = [
        np.column_stack([2 * np.cos(t), np.sin(t)]),
        np.vstack([np.column_stack([side * np.cosh(t), np.sinh(t)]) for side in (1, -1)]),
        np.column_stack([t, t * t]),
    ]
    A = np.array([np.diag([0.25, 1]), np.diag([1.0, -1]), np.diag([1.0, 0])])
    b, c = np.array([[0, 0], [0, 0], [0, -0.5]]), np.array([-1.0, -1, 0])
    # Points on an axis have several nearest points, which defeats a search for one root.
    points = np.vstack([np.random.default_rng(0).normal(0, 2, (20, 2)), [[0, 0], [0.5, 0], [0, 3], [2, 0]]])
    expected = np.array([[np.square(outline - x).sum(axis=1).min() for outline in outlines] for x in points])
    found = Quadrics(np.zeros(2), sign * A, sign * b, sign * c).squared_distances(points)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: fuzzy_varieties(CIRCLE, 1, dimension=2), "dimension must be below"),
        (lambda: quadric_shells(blobs(0, 150)[0], 2), "takes 11475 points"),
        (lambda: spherical_shells(CIRCLE[:3], 4), "more than the 3 points"),
        (lambda: spherical_shells(1e100 * CIRCLE, 1), "rescale"),
        (lambda: spherical_shells(blobs(0, 3)[0], 1).shapes.conics(), "in the plane"),
    ],
)
def test_impossible_requests_are_refused_with_the_cause(fit, message):
    with pytest.raises(ValueError, match=message):
        fit()
