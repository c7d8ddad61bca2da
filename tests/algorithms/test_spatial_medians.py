import numpy as np
import pytest

from algorithms import kmeans, spatial_medians
from tests.algorithms.planted import bias, blobs, cases, contaminated, never_rises, reference


@pytest.mark.parametrize("case", cases("spatial_medians*"))
def test_the_fit_is_gmedians_from_its_start_and_from_its_end(case):
    expected = reference(case)
    for start in ("init_centers", "centers"):
        fit = spatial_medians(expected["X"], 3, init=expected[start])
        assert fit.converged
        np.testing.assert_allclose(fit.centers, expected["centers"], atol=1e-6)
        np.testing.assert_array_equal(fit.labels, expected["labels"])


@pytest.mark.parametrize("case", cases("spatial_medians*"))
@pytest.mark.parametrize("seed", range(10))
def test_the_default_search_reaches_the_best_known_objective(case, seed):
    expected = reference(case)
    assert spatial_medians(expected["X"], 3, rng=seed).objective <= 1.001 * expected["objective"]


@pytest.mark.parametrize("seed", range(10))
def test_in_one_feature_it_is_the_median(seed):
    x = np.random.default_rng(seed).standard_cauchy((101, 1))
    assert spatial_medians(x, 1, rng=seed).centers[0, 0] == pytest.approx(np.median(x), abs=1e-9)


def test_a_centre_leaves_a_point_that_is_not_the_median_and_rests_on_one_that_is():
    triangle = np.array([[0, 0], [2, 0], [1, np.sqrt(3)]])
    np.testing.assert_allclose(spatial_medians(triangle, 1, init=[[0, 0]]).centers, [[1, 3**-0.5]], atol=1e-6)
    heavy_corner = np.vstack([triangle, [0, 0]])
    np.testing.assert_array_equal(spatial_medians(heavy_corner, 1, init=[[2, 0]]).centers, [[0, 0]])


def test_the_objective_never_rises():
    X = contaminated(blobs(0)[0], 0)
    assert never_rises([spatial_medians(X, 3, init=X[:3], max_iter=n).objective for n in range(1, 15)])


def test_an_outlier_takes_a_centre_only_when_its_distance_outweighs_a_merger():
    X, centers = blobs(0)
    merger = spatial_medians(X, 2, rng=0).objective - spatial_medians(X, 3, rng=0).objective
    near, far = (np.vstack([X, [-share * merger, 0]]) for share in (0.9, 1.1))
    assert bias(spatial_medians(near, 3, rng=0), centers) < 1 < bias(kmeans(near, 3, rng=0), centers)
    assert bias(spatial_medians(far, 3, rng=0), centers) > 100
