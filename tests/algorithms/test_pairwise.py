"""On wide data, distances from one product serve the starts and the radius as differences would."""

import numpy as np
import pytest

from algorithms.core.radius import cluster_radius
from algorithms.core.seeding import starts
from tests.algorithms.planted import planted

CLUSTERS = planted((20, 20, 20), separation=30, n_features=300)[0]
WIDE = np.vstack([CLUSTERS, CLUSTERS[:5], CLUSTERS[:8] + 1e8])


@pytest.mark.parametrize("init", ["robust", "random"])
def test_the_starts_are_the_same(init, monkeypatch):
    by_product = starts(WIDE, 4, init, 10, 0)
    monkeypatch.setattr("algorithms.core.seeding.is_wide", lambda X: False)
    np.testing.assert_array_equal(by_product, starts(WIDE, 4, init, 10, 0))


def test_the_radius_is_the_same(monkeypatch):
    by_product = cluster_radius(WIDE, 3)
    monkeypatch.setattr("algorithms.core.radius.is_wide", lambda X: False)
    assert by_product == pytest.approx(cluster_radius(WIDE, 3), rel=1e-12)
