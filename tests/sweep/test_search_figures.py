"""The figures of searches show what the store holds."""

import numpy as np
import pytest

from sweep import SweepError, plot
from tests.sweep.sweeps import config
from tests.sweep.test_gallery import flaws, painted

pytestmark = pytest.mark.filterwarnings("error")
QUICK = {"contamination": {"worst": {"budget": 30}}}
GRID = {"dataset": "gaussians", "n_features": 2, "contamination": ["uniform", "worst"], "repeat": 3}


@pytest.fixture
def on_a_grid(run_here):
    return run_here(config(["kmeans", "trimmed_kmeans"], QUICK, **GRID, epsilon=[0, 0.02, 0.05]))


@pytest.fixture
def searched(run_here):
    return run_here(config(["kmeans", "trimmed_kmeans"], QUICK, **GRID, epsilon="search"))


def drawn(ax, label):
    return [line.get_xydata() for line in ax.lines if line.get_label() == label]


def test_maximum_bias_is_the_median_and_an_unbounded_one_leaves_the_scale(on_a_grid):
    (ax,) = plot.maximum_bias_curves(on_a_grid).axes
    worst = on_a_grid["trimmed_kmeans"].bias.sel(contamination="worst").median("repeat")
    np.testing.assert_allclose(drawn(ax, "trimmed_kmeans")[0][:, 1], worst.squeeze())
    assert np.isnan(drawn(ax, "kmeans")[0][1:, 1]).all()
    assert drawn(ax, "kmeans, unbounded")[0][0, 0] == 0.02
    assert ax.get_ylim()[1] < 10


def test_the_worst_outliers_stand_where_they_were_put(on_a_grid):
    far, near = plot.worst_outliers(on_a_grid).axes
    cell = (
        on_a_grid["trimmed_kmeans"].sel(contamination="worst", epsilon=0.05, repeat=0).to_dataset().squeeze()
    )
    np.testing.assert_allclose(drawn(near, "worst outliers")[0], cell.outliers[:1])
    np.testing.assert_allclose(drawn(near, "fitted centre")[0], cell.centers)
    assert "8 outliers, 10⁶ radii out:\nunbounded bias" in far.get_title()
    assert max(far.get_xlim()) < 30


def test_breakdown_points_stand_side_by_side(searched):
    (ax,) = plot.breakdown_points(searched).axes
    expected = [
        cube.breakdown.sel(contamination="worst").median().item() for cube in searched.children.values()
    ]
    assert sorted(mark[0, 0] for mark in drawn(ax, "worst outliers")) == sorted(expected)
    assert len(drawn(ax, "uniform outliers")) == 2
    with pytest.raises(SweepError, match="set it in the config"):
        plot.breakdown_points(searched, tolerance=1)


def test_a_run_with_searches_draws_them(on_a_grid, searched, here):
    def kinds(cubes):
        return [path.stem for path in plot.write_figures(cubes, here)]

    assert kinds(on_a_grid) == ["maximum_bias", "side_by_side", "worst_outliers"]
    assert kinds(searched) == ["side_by_side", "worst_outliers"]


def test_fits_that_raise_are_drawn_as_such(run_here):
    def fragile(X, n_clusters):
        assert len(X) < 153
        return np.median(X, axis=0, keepdims=True)

    cubes = run_here(config(fragile, QUICK, **GRID, epsilon=[0, 0.1]))
    assert "the fit failed" in plot.worst_outliers(cubes).axes[0].get_title()
    assert drawn(plot.maximum_bias_curves(cubes).axes[0], "fragile, unbounded")[0][0, 0] == 0.1
    cubes = run_here(config(fragile, QUICK, **GRID, epsilon="search", tolerance=100))
    assert "raised an error" in plot.worst_outliers(cubes).axes[0].get_title()


@pytest.mark.parametrize("kind", ["maximum_bias", "side_by_side", "worst_outliers"])
def test_a_label_stays_text_and_nothing_is_covered(run_here, kind):
    tables = QUICK | {"algorithm": {"$x_1$": {"use": "kmeans"}}}
    figure = plot.draw(run_here(config(["$x_1$", "kmeans"], tables, **GRID)), kind)
    strings, boxes = painted(figure)
    assert "$x_1$" in " ".join(strings)
    assert not flaws(figure, boxes)
