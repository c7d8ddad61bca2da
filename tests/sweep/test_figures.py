"""What the figures show: the store's numbers, every missing fit, and each method in its own colour."""

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

from sweep import SweepError, plot, tune
from tests.sweep import synthetic
from tests.sweep.synthetic import EPSILON, SIGMA


@pytest.fixture(scope="module")
def study():
    return synthetic.study(noise=0)


def lines(ax):
    return {line.get_label(): line for line in ax.lines if not line.get_label().startswith("_child")}


def titles(figure):
    return [ax.get_title() for ax in figure.axes]


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text)).replace("\n", " ")


def marks(ax, marker):
    chosen = [line for line in ax.lines if line.get_marker() == marker and line.get_fillstyle() == "none"]
    return sorted({float(x) for line in chosen for x in line.get_xdata()})


def test_bias_curves_have_a_line_for_each_sigma_and_one_for_the_linear_kernel(study):
    figure = plot.bias_curves(study["symnmf"].sel(dataset="iris"))
    drawn = lines(figure.axes[0])
    assert titles(figure) == ["iris, symnmf"]
    assert list(drawn) == [*(f"gaussian, σ = {sigma:g}" for sigma in SIGMA), "linear kernel"]
    assert len({line.get_color() for line in drawn.values()}) == 12
    np.testing.assert_allclose(drawn["linear kernel"].get_xydata(), [(e, 0.1 + 4 * e) for e in EPSILON])
    np.testing.assert_allclose(drawn["gaussian, σ = 0.25"].get_ydata(), [0.1, 0.15, 0.2, 0.25])


def test_a_band_is_students_interval():
    cube = synthetic.cube("m", lambda c: 1 + c.epsilon, noise=0.3)
    repeats = cube.bias.sel(dataset="blobs", epsilon=0.2).values
    corners = plot.bias_curves(cube).axes[0].collections[0].get_paths()[0].vertices
    expected = stats.t.interval(0.95, 9, repeats.mean(), stats.sem(repeats))
    np.testing.assert_allclose(np.unique(corners[corners[:, 0] == 0.2, 1]), expected)


def test_leftover_dimensions_become_panels(study):
    expected = [f"{data}, {label}" for data in ("blobs", "iris") for label in study.children]
    assert titles(plot.bias_curves(study)) == expected


def test_settings_too_many_for_one_panel_are_split_and_any_thinning_is_stated():
    settings = {"fuzzifier": ["polynomial", "power"], "sigma": np.geomspace(0.1, 10, 40)}
    figure = plot.bias_curves(synthetic.cube("m", lambda c: c.sigma + c.epsilon, settings=settings))
    assert titles(figure) == ["polynomial fuzzifier", "power fuzzifier"]
    assert "11 of 40 values of σ" in words(figure)
    assert {"σ = 0.1", "σ = 10"} < set(lines(figure.axes[0]))


def test_too_many_panels_is_an_error_that_says_what_to_select():
    cube = synthetic.cube("m", lambda c: c.epsilon, samples={"spread": np.arange(1.0, 31)})
    with pytest.raises(SweepError, match=r"more than 24 panels.*--sel spread=1"):
        plot.bias_curves(cube)


def test_failed_and_pending_fits_are_marked_and_counted():
    cube = synthetic.cube("m", lambda c: 1 + c.epsilon)
    cube = synthetic.failed(cube, lambda c: (c.epsilon == 0.1) & (c.repeat < 2))
    ax = plot.bias_curves(synthetic.pending(cube, lambda c: c.epsilon == 0.3)).axes[0]
    assert "× 2 failed, ○ 10 pending of 40" in ax.get_title()
    assert (marks(ax, "x"), marks(ax, "o")) == ([0.1], [0.3])
    assert np.isnan(lines(ax)["m"].get_ydata()[-1]) and ax.get_xlim()[1] > 0.3


@pytest.mark.parametrize(
    ("bias", "scale"),
    [
        (lambda c: 1 + c.epsilon, "linear"),
        (lambda c: 0.1 + 1e6 * c.epsilon, "log"),
        (lambda c: 1e9 * c.epsilon**9, "symlog"),
        (lambda c: c.epsilon - 1, "linear"),
        (lambda c: 0 * c.epsilon, "linear"),
    ],
)
def test_every_mean_lies_within_the_frame(bias, scale):
    ax = plot.bias_curves(synthetic.cube("m", bias)).axes[0]
    means, (low, high) = lines(ax)["m"].get_ydata(), ax.get_ylim()
    assert ax.get_yscale() == scale
    assert low < means.min() and means.max() < high


def test_a_method_keeps_its_colour_in_every_figure_and_slice(study):
    colour = lines(plot.tuned_curves(study).axes[0])["symnmf (gaussian, σ = 0.25)"].get_color()
    lone = study["symnmf"].to_dataset().assign_attrs(algorithms=sorted(study.children))
    lone = lone.sel(dataset="iris", kernel="linear")
    typed = {"algorithm": ["symnmf"], "kernel": ["linear"], "dataset": ["iris"]}
    assert plot.bias_curves(lone).axes[0].lines[0].get_color() == colour
    assert plot.draw(study, "breakdown", typed).axes[0].lines[0].get_color() == colour
    assert lines(plot.sample(lone).axes[0])["symnmf (linear kernel)"].get_color() == colour


def test_twenty_methods_each_have_a_look_of_their_own():
    cubes = synthetic.tree(*(synthetic.cube(f"m{i}", lambda c: c.epsilon, repeat=2) for i in range(20)))
    (ax,) = plot.bias_curves(cubes).axes
    assert len({(line.get_color(), line.get_marker()) for line in lines(ax).values()}) == 20


def test_the_heat_map_has_a_row_for_each_distinct_setting(study):
    ax = plot.heatmap(study["symnmf"].sel(dataset="iris")).axes[0]
    rows = dict(zip((t.get_text() for t in ax.get_yticklabels()), ax.collections[0].get_array(), strict=True))
    assert list(rows) == [*(f"{sigma:g}" for sigma in SIGMA), "linear kernel"]
    np.testing.assert_allclose(rows["0.25"], [0.1, 0.15, 0.2, 0.25])
    np.testing.assert_allclose(rows["linear kernel"], [0.1, 0.5, 0.9, 1.3])
    assert list(ax.lines[-1].get_ydata()[1:]) == [SIGMA.index(0.25)] * 3


def test_the_heat_map_tells_zero_from_missing():
    cube = synthetic.cube("m", lambda c: c.epsilon * c.trim, settings={"trim": [0.1, 10, 1000]})
    ax = plot.heatmap(synthetic.failed(cube, lambda c: (c.epsilon == 0.2) & (c.trim == 10))).axes[0]
    mesh = ax.collections[0]
    assert np.argwhere(mesh.norm(mesh.get_array()).mask).tolist() == [[1, 2]]
    assert marks(ax, "x") == [2]


def test_breakdown_points_tell_the_four_outcomes_apart():
    cubes = synthetic.tree(
        synthetic.cube("a", lambda c: 6 * c.epsilon),
        synthetic.cube("b", lambda c: c.epsilon),
        synthetic.cube("c", lambda c: 2 + c.epsilon),
        synthetic.pending(synthetic.cube("d", lambda c: c.epsilon), lambda c: c.epsilon > 0.1),
    )
    ax = plot.breakdown_points(cubes).axes[0]
    assert [text.get_text() for text in ax.get_yticklabels()] == list("abcd")
    assert {outcome: line.get_xydata()[0].tolist() for outcome, line in lines(ax).items()} == {
        "breaks here": [0.2, 0],
        "holds on the whole grid": [0.3, 1],
        "broken from the start": [0, 2],
        "not yet known": [0.1, 3],
    }


def test_distance_curves_are_on_log_axes_and_leave_out_samples_with_no_distance():
    samples = {"contamination": ["point", "uniform"], "distance": [1.0, 1e3, 1e6], "epsilon": [0, 0.1]}
    applies = {"distance": {"contamination": ["point"]}}
    cube = synthetic.cube("m", lambda c: c.epsilon * c.distance, samples=samples, applies=applies)
    (ax,) = plot.distance_curves(cube).axes
    assert ax.get_title().replace("\n", " ") == "blobs, point outliers, ε = 0.1, m"
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    np.testing.assert_allclose(lines(ax)["m"].get_xydata(), [(1, 0.1), (1e3, 1e2), (1e6, 1e5)])


def test_sensitivity_curves_state_their_epsilon():
    figure = plot.sensitivity_curves(synthetic.far_outliers(noise=0).sel(contamination="point"))
    x, y = lines(figure.axes[0])["kmeans"].get_data()
    np.testing.assert_allclose(y, 151 * 0.001 * x)
    assert "ε = 0.001" in words(figure)


def test_a_half_finished_store_is_tuned_on_what_is_done():
    drawn = lines(plot.tuned_curves(synthetic.half_finished().sel(dataset="iris")).axes[0])
    assert list(drawn) == ["kernel_kmeans (gaussian, σ = 0.25)", "kmeans", "symnmf (gaussian, σ = 0.25)"]


def test_the_sample_shows_outliers_and_true_and_fitted_centres(study):
    figure = plot.sample(study.sel(dataset="iris", epsilon=0.3))
    drawn = {label: line.get_xydata() for label, line in lines(figure.axes[0]).items()}
    assert (len(drawn["clean point"]), len(drawn["outlier"])) == (150, 64)
    assert sorted(drawn["true centre"].tolist()) == sorted(synthetic.TRUE_CENTERS.tolist())
    np.testing.assert_allclose(drawn["kmeans"][-1], [0.6 * 1.3, 2 + 0.8 * 1.3])
    assert "symnmf (gaussian, σ = 0.25)" in drawn


def test_the_sample_says_what_lies_off_its_frame():
    cube = synthetic.cube("m", lambda c: 1e6 + c.epsilon).sel(epsilon=0.1)
    cube["sample"] = cube["sample"].where(cube.point != 150, 1e6)
    ax = plot.sample(cube).axes[0]
    assert "1 outlier off the frame, 1 centre off the frame" in ax.get_title().replace("\n", " ")
    assert ax.get_xlim()[1] < 10


@pytest.mark.parametrize(("features", "centre"), [((), (2, 0)), (("y", "x"), (0, 2))])
def test_fitted_shapes_are_drawn_from_their_conics(features, centre):
    cube = synthetic.cube("m", lambda c: c.epsilon).sel(epsilon=0.1)
    circle = xr.DataArray([1, 0, 1, -4, 0, 3.75], dims="monomial")  # radius ½ around (2, 0)
    cube["conics"] = xr.ones_like(cube.jaccard).where(cube.cluster == 0) * circle
    (contour,) = plot.sample(cube, features=features).axes[0].collections
    np.testing.assert_allclose(np.hypot(*(contour.get_paths()[0].vertices - centre).T), 0.5, atol=1e-3)


def test_a_regression_has_a_line_for_each_loss():
    drawn = lines(plot.sample(synthetic.regression(noise=0).sel(epsilon=0.1)).axes[0])
    for label, bias in (("true line", 0), ("m_regression (least_squares loss)", 0.85)):
        np.testing.assert_allclose(
            np.polyfit(*drawn[label].get_data(), 1), [1.6 + 0.8 * bias, 1.2 + 0.6 * bias]
        )


def test_loss_curves_show_every_built_in_loss():
    from algorithms import losses

    rho, psi, weight = map(lines, plot.loss_curves().axes)
    assert {label.split()[0] for label in rho} == set(losses.BUILT_IN)
    e = rho["huber"].get_xdata()
    np.testing.assert_allclose(rho["least_squares"].get_ydata(), e**2 / 2)
    np.testing.assert_allclose(psi["huber"].get_ydata(), np.clip(e, -1.345, 1.345))
    np.testing.assert_allclose(weight["noise (power fuzzifier)"].get_ydata()[e == 0], 1)


def test_figures_draw_into_the_callers_axes(study):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    places = [ax.get_position().bounds for ax in figure.axes]
    assert plot.bias_curves(study["symnmf"], ax=[left, right]) is figure
    assert len(lines(left)) == len(lines(right)) == 12
    assert [ax.get_position().bounds for ax in figure.axes] == places
    assert titles(figure)[1].startswith("iris, symnmf")
    with pytest.raises(SweepError, match=r"more than 1 panel.*\.sel\(dataset='blobs'\)"):
        plot.bias_curves(study["symnmf"], ax=left)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cubes: plot.distance_curves(cubes), "needs outliers placed by 'distance'"),
        (lambda cubes: plot.heatmap(cubes["kmeans"]), "numeric setting"),
        (lambda cubes: plot.heatmap(cubes, setting="sigm"), "Did you mean 'sigma'"),
        (lambda cubes: plot.bias_curves(cubes, "bais"), "Did you mean 'bias'"),
        (lambda cubes: plot.bias_curves(cubes, "centers"), "one value per cell"),
        (lambda cubes: plot.bias_curves(cubes.sel(epsilon=slice(2, 3))), "no value of 'epsilon'"),
        (lambda cubes: plot.sample(cubes.sel(repeat=3)), "repeat 0"),
        (lambda cubes: plot.sample(cubes, features=["x", "z"]), "no feature 'z'"),
        (lambda cubes: plot.sample(cubes, features=["x"]), "two features"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_the_cause(study, call, message):
    with pytest.raises(SweepError, match=message):
        call(study)


def test_an_epsilon_that_breaks_every_setting_does_not_decide_the_best():
    def bias(c):
        return xr.where(c.epsilon < 0.3, c.delta, c.distance / c.delta)

    cube = synthetic.cube("m", bias, samples={"distance": [1e3]}, settings={"delta": [0.1, 0.5]})
    assert list(lines(plot.tuned_curves(cube).axes[0])) == ["m (δ = 0.1)"]


def test_the_linear_kernel_is_black_beside_any_other_axis():
    settings = {"fuzzifier": ["polynomial", "power"], **synthetic.KERNELS}
    cube = synthetic.cube("m", synthetic.kernel_bias, settings=settings, applies=synthetic.SIGMA_APPLIES)
    cube = cube.assign_attrs(setting_axes=["kernel", "fuzzifier", "sigma"])
    assert [lines(ax)["linear kernel"].get_color() for ax in plot.bias_curves(cube).axes] == ["black"] * 2


def test_a_legend_stands_beside_a_panel_that_it_describes(study):
    figure = plot.bias_curves({label: study[label].sel(dataset="iris") for label in ("symnmf", "kmeans")})
    assert [ax.get_legend() is not None for ax in figure.axes] == [True, False]


def test_tuned_curves_choose_on_the_shares_that_the_ranking_uses():
    new = synthetic.cube("new", lambda c: abs(c.trim - c.epsilon), settings={"trim": [0.05, 0.15]})
    cubes = synthetic.tree(new, synthetic.cube("old", lambda c: 1, samples={"epsilon": [0, 0.1]}))
    assert tune(cubes).best_trim.sel(algorithm="new") == 0.05
    assert "new (trim = 0.05)" in [line.get_label() for line in plot.tuned_curves(cubes).axes[0].lines]


def test_long_legends_make_a_figure_taller_and_not_wider():
    options = {"samples": {"dataset": list("abc")}, "settings": {"trim": [0.1, 0.2]}}
    cube = synthetic.cube("long_name_" * 5, lambda c: abs(c.trim - 0.3 * (c.dataset == "a")), **options)
    assert plot.tuned_curves(cube).get_figwidth() < 11


def test_a_heat_map_marks_no_best_setting_where_all_are_alike():
    cube = synthetic.cube("a", lambda c: c.epsilon * c.trim, settings={"trim": [0.1, 0.2]})
    assert plot.heatmap(cube).axes[0].lines[-1].get_xdata().tolist() == [1, 2, 3]


def test_a_capped_sample_is_framed_with_its_outliers():
    cube = synthetic.cube("a", lambda c: 0.1, samples={"epsilon": [0, 0.3]})
    points, labels = cube["sample"].values, cube["sample_label"].values
    points[0, 0, 150:], labels[0, 0, 150:] = points[0, 0, 0], 0  # as many rows at ε = 0 as at 0.3
    points[0, 1, -1] = 6
    assert plot.sample(cube).axes[1].get_xlim()[1] > 6
