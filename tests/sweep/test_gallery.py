"""Figures by name: selection, files, legible text, and stores in any state."""

import io
import subprocess
import sys
from itertools import combinations

import matplotlib
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure

from sweep import SweepError, plot
from tests.sweep import synthetic

pytestmark = pytest.mark.filterwarnings("error")
AWKWARD = ["<script>", "=1+1", "$x_1$", "_x", "a/b", "Größe", r"$\broken{$"]


def painted(figure):
    """Each string that the renderer is asked to paint as plain text, and the box of each Text."""
    strings, boxes = [], {}

    class Recorder(RendererAgg):
        def draw_text(self, gc, x, y, s, prop, angle, ismath=False, mtext=None):
            strings.extend([s] * (not ismath))

    renderer = Recorder(*figure.canvas.get_width_height(), figure.dpi)
    draw = matplotlib.text.Text.draw

    def measured(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            boxes[text] = text.get_window_extent(renderer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matplotlib.text.Text, "draw", measured)
        figure.draw(renderer)
    return strings, boxes


def flaws(figure, boxes):
    """Text that leaves the figure, covers other text, or covers a panel."""
    found = [text for text, box in boxes.items() if not all(figure.bbox.contains(*p) for p in box.corners())]
    found += [(a, b) for a, b in combinations(boxes, 2) if boxes[a].fully_overlaps(boxes[b])]
    return found + [text for text in boxes for ax in figure.axes if boxes[text].fully_overlaps(ax.bbox)]


def awkward_store():
    """Every kind of axis, under labels that are markup elsewhere, with some fits missing."""
    samples = {"dataset": ["$x_1$ " + "long " * 12], "distance": [1, 1e3, 1e6], "epsilon": [0, 1e-6, 0.25]}
    first = synthetic.cube(
        AWKWARD[0],
        lambda c: c.epsilon * c.distance * c["$y_2$"],
        samples=samples,
        settings={"loss": AWKWARD[1:3], "$y_2$": np.geomspace(1e-5, 1e5, 6)},
        noise=0.2,
    )
    others = [synthetic.cube(label, lambda c: 1 + c.epsilon, samples=samples) for label in AWKWARD[3:]]
    cubes = (synthetic.failed(first, lambda c: c.repeat == 2), *others)
    return synthetic.tree(*(cube.assign(fitted_label=cube.sample_label) for cube in cubes))


@pytest.mark.parametrize("kind", sorted(plot.KINDS.keys() - {"worst_outliers"}))  # that needs a real search
def test_labels_stay_text_and_none_is_clipped_or_covered(kind):
    before = dict(matplotlib.rcParams)
    selection = {"epsilon": ["0.25"]} if kind == "distance" else {}
    selection |= {} if kind in ("distance", "sensitivity") else {"distance": ["1000"]}
    figure = plot.draw(awkward_store(), kind, selection)
    strings, boxes = painted(figure)
    assert not flaws(figure, boxes)
    assert len(strings) == sum(len(text.get_text().splitlines()) for text in boxes)  # none is a formula
    expected = {"losses": [], "heatmap": AWKWARD[:3], "ranks": [AWKWARD[0], *AWKWARD[3:]]}.get(
        kind, [AWKWARD[0], *AWKWARD[2:]]
    )
    assert [label for label in expected if label not in " ".join(strings)] == []
    assert dict(matplotlib.rcParams) == before


def test_the_check_of_text_finds_overlaps_and_clipping():
    figure = plot.bias_curves(synthetic.cube("m", lambda c: c.epsilon))
    figure.set_size_inches(1, 1)
    assert {type(flaw) for flaw in flaws(figure, painted(figure)[1])} == {tuple, matplotlib.text.Text}


def one(**options):
    return synthetic.cube("m", lambda c: 0.1 + c.epsilon, noise=0.1, **options)


@pytest.mark.parametrize(
    ("store", "kinds"),
    [
        (lambda: synthetic.half_finished().sel(dataset="iris"), "tuned bias heatmap breakdown sample"),
        (lambda: one(samples={"epsilon": [0.1]}, repeat=1), "bias sample"),
        (lambda: one().drop_vars(["sample", "sample_label"]), "bias breakdown"),
        (lambda: synthetic.failed(one(), lambda c: c.epsilon > 0), "bias breakdown sample"),
        (lambda: synthetic.failed(one(), lambda c: c.epsilon >= 0), ""),
        (lambda: synthetic.pending(one(), lambda c: c.epsilon >= 0), ""),
        (xr.DataTree, ""),
    ],
)
def test_the_overview_suits_the_store(store, kinds):
    shown = list(plot.overview(store()))
    assert [name for name, _, _ in shown] == kinds.split()
    assert not [flaw for _, _, figure in shown for flaw in flaws(figure, painted(figure)[1])]


def test_the_overview_of_a_large_grid_is_small_and_says_what_it_leaves_out():
    cube = one(samples={"spread": np.arange(1.0, 41)}, settings={"sigma": np.geomspace(0.1, 9, 50)}, repeat=2)
    _, caption, figure = next(plot.overview(cube))
    assert len(figure.axes) == 3
    assert caption.endswith("Shown only for spread = 1, 21, 40.")


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.floats(-12, 12), st.floats(0, 14), st.booleans())
def test_tick_labels_are_legible_at_any_magnitude(power, decades, zero):
    cube = synthetic.cube(
        "m", lambda c: 10 ** (power + decades * c.epsilon / 0.3) * (c.epsilon >= 0.1 * zero)
    )
    figure = plot.bias_curves(cube)
    boxes = painted(figure)[1]
    labels = [text.get_text() for text in figure.axes[0].get_yticklabels() if text in boxes]
    assert not flaws(figure, boxes)
    assert len(set(labels)) == len(labels) >= 2


def test_values_are_selected_as_typed():
    selection = {"dataset": ["iris"], "kernel": ["gaussian"], "sigma": [".25", "1"], "epsilon": ["0", "1e-1"]}
    (ax,) = plot.draw(synthetic.study(), "bias", selection | {"algorithm": ["kmeans", "symnmf"]}).axes
    labels = ["kmeans", "symnmf (gaussian, σ = 0.25)", "symnmf (gaussian, σ = 1)"]
    assert [line.get_label() for line in ax.lines] == labels
    assert list(ax.lines[0].get_xdata()) == [0, 0.1]


@pytest.mark.parametrize(
    ("kind", "selection", "message"),
    [
        ("heat", {}, "Did you mean 'heatmap'"),
        ("bias", {"sigam": ["1"]}, "Did you mean 'sigma'"),
        ("bias", {"algorithm": ["symnfm"]}, "Did you mean 'symnmf'"),
        ("bias", {"dataset": ["Iris"]}, "Did you mean 'iris'"),
        ("bias", {"epsilon": ["0.15"]}, "Choose from: 0, 0.1, 0.2, 0.3."),
        ("bias", {"epsilon": ["many"]}, "no value 'many'"),
    ],
)
def test_unknown_names_get_a_suggestion(kind, selection, message):
    with pytest.raises(SweepError, match=message):
        plot.draw(synthetic.study(), kind, selection)


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("PDF", b"%PDF"), ("svg", b"<?xml")])
def test_figures_are_saved_to_paths_and_buffers(tmp_path, suffix, start):
    figure, buffer, path = Figure(), io.BytesIO(), tmp_path / "new" / f"figure.{suffix}"
    plot.save(figure, path)
    plot.save(figure, buffer, format=suffix)
    assert path.read_bytes().startswith(start) and buffer.getvalue().startswith(start)


@pytest.mark.parametrize(("name", "message"), [("a.docx", "pdf, png, svg"), ("file/a.png", "Cannot write")])
def test_a_file_that_cannot_be_written_is_refused(tmp_path, name, message):
    (tmp_path / "file").touch()
    with pytest.raises(SweepError, match=message):
        plot.save(Figure(), tmp_path / name)


def test_a_notebook_can_show_a_figure():
    assert plot.bias_curves(one())._repr_png_().startswith(b"\x89PNG")


def test_a_runs_figures_are_written_without_pyplot_or_numba(tmp_path):
    script = (
        "import sys; from sweep import plot; from tests.sweep.synthetic import study;"
        "paths = plot.write_figures(study()['symnmf'].sel(dataset='iris'), sys.argv[1]);"
        "print(*(path.name for path in paths), *({'matplotlib.pyplot', 'numba'} & set(sys.modules)))"
    )
    root = __file__.rpartition("tests")[0]
    result = subprocess.run(
        [sys.executable, "-c", script, tmp_path], cwd=root, capture_output=True, text=True
    )
    assert result.stdout.split() == ["bias.png", "heatmap.png", "sample.png"], result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == result.stdout.split()


def test_a_command_selects_without_importing_dask_arrays_and_can_still_use_them():
    script = (
        "import sys, xarray; from sweep.cli.imports import skip_dask_arrays; skip_dask_arrays();"
        "xarray.DataArray([1, 2], {'x': [3, 4]}).sel(x=[4]); print('dask.array' in sys.modules);"
        "assert xarray.DataArray([1, 2]).chunk(1).sum().compute() == 3"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
