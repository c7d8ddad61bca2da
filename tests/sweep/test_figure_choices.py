"""Any axis on x, any variable on y, and the figures that follow the score."""

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import sweep
from sweep import SweepError, plot
from sweep.plot.ranks import cliques
from tests.sweep import synthetic
from tests.sweep.test_figures import lines, titles, words
from tests.sweep.test_gallery import flaws, painted

pytestmark = pytest.mark.filterwarnings("error")
SIZES = {"n_points": [100, 400, 1600], "epsilon": [0.1]}


def legible(figure):
    return not flaws(figure, painted(figure)[1])


def two_methods(samples, **options):
    return synthetic.tree(
        synthetic.cube("a", lambda c: 0.2, samples=samples, **options),
        synthetic.cube("b", lambda c: 0.5, samples=samples, **options),
    )


def at_odds(datasets=("blobs",), truths=("class means",)):
    """The bias is least at trim = 0.1, and the ARI greatest at 0.3."""
    cubes = []
    for label in "ab":
        options = {"samples": {"dataset": list(datasets)}, "settings": {"trim": [0.1, 0.3]}}
        cube = synthetic.cube(label, lambda c: c.trim + c.epsilon, **options)
        cube["ari"] = cube.bias.assign_attrs(long_name="ARI")
        cubes.append(cube.assign_coords(truth=("dataset", list(truths))))
    return synthetic.tree(*cubes)


def function_cube(**axes):
    grid = xr.Dataset(coords={"repeat": np.arange(8), **axes})
    status = xr.ones_like(xr.broadcast(*(grid[dim] for dim in grid.dims))[0], "int8")
    width = status * (grid.repeat + 1.0) / grid.get("n", 1)
    variables = {"status": status, "error": 0 * status, "seconds": 0.0 * status}
    attrs = {"algorithm": "f", "kind": "function", "sample_axes": ["repeat"], "setting_axes": list(axes)}
    return xr.Dataset(variables | {"covered": width > 0.02, "width": width}, attrs=attrs)


def test_an_axis_of_the_data_goes_on_x_by_itself_where_epsilon_has_one_value():
    cube = synthetic.cube("m", lambda c: 10 / np.sqrt(c.n_points), samples=SIZES)
    (ax,) = plot.bias_curves(cube).axes
    np.testing.assert_allclose(lines(ax)["m"].get_xydata(), [(100, 1), (400, 0.5), (1600, 0.25)])
    assert (ax.get_xscale(), list(ax.get_xticks())) == ("log", [100, 400, 1600])
    assert "ε = 0.1" in ax.get_title()


def test_a_method_without_the_setting_on_x_is_a_level_line():
    study = synthetic.study(noise=0).sel(dataset="iris", epsilon=0.1)
    drawn = lines(plot.mean_curves(study, "bias", x="sigma").axes[0])
    np.testing.assert_allclose(drawn["kmeans"].get_xydata(), [(sigma, 0.5) for sigma in synthetic.SIGMA])
    assert drawn["symnmf (gaussian kernel)"].get_ydata().argmin() == synthetic.SIGMA.index(0.25)


def test_names_on_x_get_points_that_no_line_joins():
    cubes = two_methods({"contamination": ["away", "point"], "epsilon": [0.1]}, noise=0.1)
    figure = plot.mean_curves(cubes, ["ari", "bias"], x="contamination")
    assert [ax.get_ylabel() for ax in figure.axes] == ["mean ari", "mean bias"]
    assert [text.get_text() for text in figure.axes[0].get_xticklabels()] == ["away", "point"]
    assert lines(figure.axes[0])["a"].get_linestyle() == "None"
    assert legible(figure)


def test_a_method_is_left_out_where_its_variable_is_absent_or_undefined():
    cubes = {label: synthetic.cube(label, lambda c: 1) for label in "abc"}
    cubes["a"]["extra"], cubes["b"]["extra"] = cubes["a"].bias, cubes["b"].bias * np.nan
    assert list(lines(plot.mean_curves(cubes, "extra").axes[0])) == ["a"]


def test_tuned_curves_follow_each_datasets_score_or_the_one_asked_for():
    cubes = at_odds(["blobs", "iris"], ["generator", "class means"])
    figure = plot.tuned_curves(cubes)
    assert [ax.get_ylabel() for ax in figure.axes] == ["mean bias", "mean ARI"]
    assert [next(iter(lines(ax))) for ax in figure.axes] == ["a (trim = 0.1)", "a (trim = 0.3)"]
    figure = plot.tuned_curves(cubes, "bias", by="ari")
    assert [next(iter(lines(ax))) for ax in figure.axes] == ["a (trim = 0.3)"] * 2
    assert "by mean ari" in words(figure)


def test_each_number_of_clusters_has_a_panel_that_a_method_without_one_shares():
    told = synthetic.cube("told", lambda c: c.n_clusters, settings={"n_clusters": [2, 3]})
    free = synthetic.cube("free", lambda c: c.eps, settings={"eps": [1.0, 2.0]})
    figure = plot.tuned_curves(synthetic.tree(free, told))
    assert titles(figure) == ["n_clusters = 2", "n_clusters = 3"]
    assert [list(lines(ax)) for ax in figure.axes] == [["free (eps = 1)", "told"]] * 2
    assert len(plot.sample(synthetic.tree(free, told).sel(epsilon=0.1)).axes) == 2


def test_boxes_are_matplotlibs_own_without_the_failed_repeats():
    cube = synthetic.cube("m", lambda c: 1 + c.epsilon, noise=0.8, repeat=40)
    cube = synthetic.failed(cube, lambda c: c.repeat == 0)
    figure = plot.box_plots(cube)
    ax = figure.axes[0]
    theirs = Figure().subplots().boxplot(cube.bias.values[0, :, 1:].T)
    np.testing.assert_allclose(
        [(bar.get_y(), bar.get_y() + bar.get_height()) for bar in ax.patches],
        [(min(box.get_ydata()), max(box.get_ydata())) for box in theirs["boxes"]],
    )
    medians = [segment[0, 1] for segment in ax.collections[1].get_segments()]
    np.testing.assert_allclose(medians, [line.get_ydata()[0] for line in theirs["medians"]])
    fliers = np.concatenate([line.get_ydata() for line in theirs["fliers"]])
    assert len(fliers) and sorted(ax.lines[0].get_ydata()) == sorted(fliers)
    assert "× 4 failed of 160" in words(figure)


def test_boxes_of_many_settings_are_tuned_and_can_stand_by_method():
    figure = plot.box_plots(synthetic.study().sel(dataset="iris", epsilon=0.2), x="algorithm")
    names = [text.get_text() for text in figure.axes[0].get_xticklabels()]
    assert names == ["kernel_kmeans (gaussian, σ = 0.25)", "kmeans", "symnmf (gaussian, σ = 0.25)"]


def test_points_take_their_fitted_clusters_colours_and_noise_is_marked():
    cube = synthetic.cube("m", lambda c: c.epsilon).sel(epsilon=0.1)
    cube["fitted_label"] = cube.sample_label.where(cube.point != 0, -1).where(cube.point != 150, 2)
    drawn = lines(plot.fitted_clusters(cube).axes[0])
    sizes = {label: len(line.get_xdata()) for label, line in drawn.items()}
    assert sizes == {"cluster 0": 49, "cluster 1": 50, "cluster 2": 51, "called noise": 17, "outlier": 17}
    assert len({line.get_color() for line in drawn.values()}) == 5
    np.testing.assert_array_equal(drawn["called noise"].get_xydata()[0], cube["sample"][0, 0])


def test_cliques_are_the_longest_runs_within_the_critical_difference():
    # Demšar (2006), figure 1a.
    assert cliques(np.array([1.964, 2.0, 2.893, 3.143]), 1.12) == [(0, 2), (2, 3)]
    assert cliques(np.array([1.0, 2, 3]), 0.5) == []
    assert cliques(np.array([1.0, 2, 3]), 5) == [(0, 2)]


def test_the_diagram_of_ranks_places_each_method_at_its_mean_rank():
    cubes = synthetic.study(datasets=list("uvwxyz"))
    result = sweep.mean_ranks(cubes)
    for given in (cubes, result):
        figure = plot.critical_difference(given)
        drawn = {label: line.get_xdata()[0] for label, line in lines(figure.axes[0]).items()}
        assert {label: drawn[label] for label in cubes.children} == result.mean_rank.to_series().to_dict()
        assert f"{float(result.critical_difference):.2f}" in words(figure)
        assert "6 cases" in words(figure)


def test_a_run_with_more_cases_than_panels_draws_the_ranks_of_all_and_no_curves_of_some(tmp_path):
    cubes = two_methods({"dataset": [f"d{i}" for i in range(13)]}, repeat=2)
    assert [path.stem for path in plot.write_figures(cubes, tmp_path)] == ["ranks", "sample"]


def test_a_runs_first_figure_shows_the_score(tmp_path):
    assert plot.write_figures(at_odds(), tmp_path)[0].stem == "tuned"
    _, caption, figure = next(plot.overview(at_odds()))
    assert caption.startswith("Mean ARI against the share of outliers")
    assert figure.axes[0].get_ylabel() == "mean ARI"


def test_a_plain_functions_figure_has_a_panel_for_each_output_and_no_word_of_outliers(tmp_path):
    cube = function_cube(level=[0.9, 0.95], n=[10, 100, 1000])
    ((kind, caption, figure),) = plot.overview(cube)
    assert [(ax.get_xlabel(), ax.get_ylabel()) for ax in figure.axes] == [
        ("n", "mean covered"),
        ("n", "mean width"),
    ]
    np.testing.assert_allclose(lines(figure.axes[1])["level = 0.9"].get_ydata(), [0.45, 0.045, 0.0045])
    others = [words(plot.draw(cube, name)) for name in ("boxes", "heatmap", "bias")]
    said = " ".join([kind, caption, words(figure), *others])
    assert not [word for word in ("bias", "ε", "outlier") if word in said]
    assert [path.name for path in plot.write_figures(cube, tmp_path)] == ["curves.png"]
    assert [path.name for path in plot.write_figures(function_cube(), tmp_path)] == ["boxes.png"]


def test_a_returned_vector_is_plotted_along_its_own_dimension():
    cube = function_cube(n=[1, 2])
    cube = cube.assign(width=cube.width * xr.DataArray([3.0, 2, 1], {"lag": [1, 2, 3]})).drop_vars("covered")
    drawn = lines(plot.mean_curves(cube).axes[0])
    np.testing.assert_allclose(drawn["n = 1"].get_xydata(), [(1, 13.5), (2, 9), (3, 4.5)])


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("curves", {"x": "sigam"}, "Did you mean 'sigma'"),
        ("curves", {"x": "repeat"}, "has an axis 'repeat'"),
        ("boxes", {"variable": "arri"}, "Did you mean 'ari'"),
        ("tuned", {"by": "arri"}, "Did you mean 'ari'"),
        ("curves", {"variable": "sample_label"}, "one value per cell"),
        ("sample", {"x": "sigma"}, "These do: bias, curves"),
        ("heatmap", {"variable": ["ari", "bias"]}, "one variable"),
    ],
)
def test_a_wrong_choice_is_refused_with_the_right_ones(kind, options, message):
    with pytest.raises(SweepError, match=message):
        plot.draw(synthetic.study(), kind, **options)


def test_the_command_takes_the_axes(cli, here):
    grid = {"dataset": "gaussians", "algorithm": "kmeans", "n_points": [30, 60], "epsilon": [0, 0.1]}
    sweep.run({"grid": grid}, store="s.zarr", progress=False)
    assert cli("plot", "s.zarr", "--x", "n_points", "--y", "ari,bias", "-o", "a.svg") == (0, "a.svg\n")
    drawn = (here / "a.svg").read_text(encoding="utf-8")
    assert "clean points" in drawn
    assert "adjusted Rand index" in drawn


def test_the_sample_of_a_search_shows_each_methods_own_outliers():
    cubes = []
    for label, place in (("a", 3.0), ("b", -1.0)):
        cube = synthetic.cube(label, lambda c: 0.1, samples={"contamination": ["worst"], "epsilon": [0.2]})
        cube["sample_label"] = cube.sample_label.where(cube.sample_label >= 0, -2)
        cube["outliers"] = 0 * cube.bias + xr.DataArray(np.full((30, 2), place), dims=["outlier", "feature"])
        cubes.append(cube)
    figure = plot.sample(synthetic.tree(*cubes))
    assert [lines(ax)["outlier"].get_xydata().tolist() for ax in figure.axes] == [
        [[3, 3]] * 30,
        [[-1, -1]] * 30,
    ]
    assert "30 of 38 outliers shown" in words(figure)


def test_a_run_without_an_epsilon_axis_still_gets_its_figures(tmp_path):
    cube = synthetic.cube("m", lambda c: 2, samples={"epsilon": [0.1]}, settings={"trim": [0.1, 0.2]})
    cube = cube.isel(epsilon=0, drop=True).assign_attrs(sample_axes=["dataset", "repeat"])
    cube = cube.assign(breakdown=0 * cube.bias + cube.trim, clean_bias=0 * cube.bias)
    assert "sample" in [path.stem for path in plot.write_figures(cube, tmp_path)]
