"""What a store looks like to xarray, and how it stands up to damage, full disks and second writers."""

import errno
import itertools
import json
import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import sweep
from sweep import SweepError
from sweep.engine.store.folders import open_folder
from sweep.engine.store.locking import locked
from tests.sweep.sweeps import assert_same_results, config, files_of

KERNELS = config(
    ["kmeans", "kernel_kmeans"],
    dataset=["iris", "unequal"],
    epsilon={"linspace": [0, 0.3, 3]},
    kernel=["linear", "gaussian"],
    sigma={"log2": [-2, 0]},
)


@pytest.mark.parametrize("grown", [False, True])
def test_plain_xarray_reads_selects_and_plots_without_a_warning(run_here, grown):
    if grown:
        run_here(config("kernel_kmeans", sigma=4), "a.zarr")
    run_here(KERNELS, "a.zarr")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        cube = xr.open_zarr("a.zarr", group="kernel_kmeans")
        cubes = xr.open_datatree("a.zarr", engine="zarr")
        xr.testing.assert_identical(cube, xr.open_zarr("a.zarr/kernel_kmeans"))
        bias = cube.bias.sel(epsilon=0.15, sigma=0.25, kernel="gaussian").mean("repeat")
        axes = Figure().subplots()
        bias.plot(ax=axes)
        assert bias.idxmax("dataset").compute().item() in ("iris", "unequal")
    assert axes.get_ylabel() == "bias"
    assert set(cubes.children) == {"kmeans", "kernel_kmeans"}
    assert "sigma" not in cubes["kmeans"].dims
    assert cube.status.dtype == np.int8
    assert json.loads(cubes.attrs["config"])["grid"]["sigma"] == {"log2": [-2, 0]}
    assert json.loads(cubes.attrs["fingerprints"])["dataset.iris"].startswith("built-in iris")
    assert json.loads(cube.attrs["applies"])["sigma"] == {"kernel": ["gaussian"]}


def test_cubes_hold_matched_padded_centres_and_copy_a_fit_along_an_ignored_axis(run_here):
    cube = run_here(KERNELS)["kernel_kmeans"].to_dataset()
    np.testing.assert_allclose(
        ((cube.centers - cube.true_centers) ** 2).sum(["cluster", "feature"]), cube.bias**2
    )
    assert cube.centers.sel(dataset="unequal").isel(feature=[2, 3]).isnull().all()
    assert cube.n_outliers.sel(dataset="iris", epsilon=0.3).max() == 64
    assert (cube.sample_label.sel(dataset="iris", epsilon=0.3) == -1).sum() == 64
    linear = cube.seconds.sel(kernel="linear")
    assert (linear == linear.isel(sigma=0)).all()


def test_outliers_at_a_smaller_epsilon_are_a_prefix_and_all_methods_see_the_same(run_here):
    run_here(KERNELS, "a.zarr")
    cell = {"dataset": "unequal", "repeat": 1}
    few, _ = sweep.replay("a.zarr", "kmeans", epsilon=0.15, **cell)
    many, fit = sweep.replay("a.zarr", "kernel_kmeans", epsilon=0.3, kernel="linear", **cell)
    np.testing.assert_array_equal(few.X, many.X[: len(few.X)])
    stored = sweep.load("a.zarr")["kernel_kmeans"].objective.sel(
        epsilon=0.3, kernel="linear", sigma=1, **cell
    )
    assert fit.objective == stored
    with pytest.raises(SweepError, match="give sigma"):
        sweep.replay("a.zarr", "kernel_kmeans", epsilon=0.3, kernel="gaussian", **cell)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


@pytest.mark.parametrize("variable", ["bias", "status", "centers", "sample", "epsilon"])
@pytest.mark.parametrize("damage", [flip_a_bit, lambda path: path.write_bytes(b"")])
def test_a_corrupt_chunk_is_named_never_read_and_recomputed(run_here, monkeypatch, variable, damage):
    monkeypatch.setattr("sweep.engine.store.arrays.CHUNK_CELLS", 4)
    source = config(epsilon=[0, 0.1, 0.2], repeat=4)
    whole = run_here(source, "a.zarr")
    chunk = min(Path("a.zarr/kmeans", variable).glob("c.*"))
    damage(chunk)
    with pytest.raises(SweepError, match=f"kmeans/{variable}/{chunk.name}"):
        sweep.load("a.zarr")["kmeans"][variable].load()
    with pytest.raises((ValueError, RuntimeError)):
        xr.open_zarr("a.zarr", group="kmeans")[variable].load()
    repaired = run_here(source, "a.zarr")
    assert_same_results(repaired, whole)
    np.testing.assert_array_equal(*(tree["kmeans"].seconds.sel(epsilon=0.2) for tree in (repaired, whole)))


def test_status_and_run_name_a_chunk_that_has_gone_missing(cli, here):
    cli("run", "quickstart")
    whole = sweep.load("runs/quickstart.zarr").load()
    (here / "runs/quickstart.zarr/kmeans/ari/c.0.0.0").unlink()
    with pytest.raises(SweepError, match=r"kmeans/ari/c\.0\.0\.0"):
        sweep.load("runs/quickstart.zarr")["kmeans"].ari.load()
    status, printed = cli("status", "runs/quickstart.zarr")
    assert (status, "kmeans/ari/c.0.0.0" in printed) == (1, True)
    status, printed = cli("run", "quickstart")
    assert (status, "kmeans/ari/c.0.0.0" in printed, "Computed 40 fits" in printed) == (0, True, True)
    assert_same_results(sweep.load("runs/quickstart.zarr"), whole)


@pytest.mark.slow
def test_a_disk_that_fills_at_any_write_gives_a_clear_error_and_a_store_that_resumes(run_here, monkeypatch):
    small, large = config(epsilon=[0.1]), config(epsilon=[0, 0.1])
    expected = run_here(large, "expected.zarr")
    for room in itertools.count(0, 7):
        writes = itertools.count()

        def fsync(_, room=room, writes=writes):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr("os.fsync", fsync)
        try:
            run_here(small, f"{room}.zarr"), run_here(large, f"{room}.zarr")
            break
        except SweepError as error:
            assert f"Cannot write to {room}.zarr: No space left on device" in str(error)
        monkeypatch.setattr("os.fsync", lambda _: None)
        assert_same_results(run_here(large, f"{room}.zarr"), expected)
    assert room > 50


@pytest.mark.parametrize("kind", ["file", "folder", "zarr"])
def test_a_path_that_holds_something_else_is_left_alone(run_here, here, kind):
    if kind == "zarr":
        xr.Dataset({"a": ("x", [1.0])}).to_zarr("place", consolidated=False)
    else:
        path = here / ("place" if kind == "file" else "place/thesis.tex")
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    before = files_of(here)
    with pytest.raises(SweepError, match="not a robust-sweep store"):
        run_here(config(), "place")
    assert files_of(here) == before


def test_a_second_writer_is_refused_with_who_holds_the_store(run_here):
    with locked(open_folder("a.zarr")), pytest.raises(SweepError, match=f"process {os.getpid()} on "):
        run_here(config(), "a.zarr")
    assert run_here(config(), "a.zarr")["kmeans"].status.all()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_flock_is_told_of_the_lock(run_here, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    with pytest.raises(SweepError, match=r"Cannot take the lock .*a\.zarr.\.sweep.lock.*flock"):
        run_here(config(), "a.zarr")


def test_a_handle_from_before_growth_refuses_to_read(run_here):
    kept = run_here(config(epsilon=[0.1, 0.2]), "a.zarr")
    stale = sweep.load("a.zarr")
    run_here(config(epsilon=[0]), "a.zarr")
    with pytest.raises(SweepError, match="Load it again"):
        stale["kmeans"].bias.load()
    assert kept["kmeans"].bias.notnull().all()


def test_a_copied_project_replays_from_its_new_place(run_here, here):
    (here / "old").mkdir()
    (here / "old/m.py").write_text("def f(X, k, *, at): return X[at]")
    (here / "old/a.toml").write_text(
        '[grid]\ndataset="iris"\nalgorithm="f"\n[algorithm.f]\nuse="m.py:f"\nat={value=[0, 50]}'
    )
    run_here("old/a.toml", "old/runs/a.zarr")
    shutil.move("old", "new")
    sample, fit = sweep.replay("new/runs/a.zarr", "f")
    np.testing.assert_array_equal(fit.centers, sample.X[[0, 50]])


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_what_a_user_saves_into_a_store_neither_locks_it_nor_is_lost(run_here):
    cube = run_here(config(), "a.zarr")["kmeans"].to_dataset()
    xr.Dataset({"total": ("x", [1.0, 2.0])}).to_zarr("a.zarr", group="notes", mode="a")
    assert set(run_here(config(repeat=3), "a.zarr").children) == {"kmeans"}
    assert xr.open_zarr("a.zarr", group="notes").total.values.tolist() == [1, 2]

    xr.Dataset({"weight": ("epsilon", [3.0, 4.0])}).to_zarr("a.zarr", group="kmeans", mode="a")
    loaded = sweep.load("a.zarr")["kmeans"]
    assert (loaded.weight.values.tolist(), loaded.attrs["kind"]) == ([3, 4], "clustering")
    with pytest.raises(SweepError, match="kmeans/weight is not a sweep's"):
        run_here(config(repeat=4), "a.zarr")
    shutil.rmtree("a.zarr/kmeans/weight")
    xr.testing.assert_equal(run_here(config(repeat=4), "a.zarr")["kmeans"].bias[:, :, :2], cube.bias)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_a_run_deletes_only_what_a_sweep_wrote(run_here, here):
    run_here(config(["kmeans", "trimmed_kmeans"]), "a.zarr")
    notes = [
        here / "a.zarr" / folder / "NOTES.txt" for folder in ("", "kmeans", "kmeans/bias", "trimmed_kmeans")
    ]
    for path in notes:
        path.write_text("mine")
    xr.Dataset({"weight": ("epsilon", [3.0, 4.0])}, attrs={"by": "me"}).to_zarr("a.zarr/kmeans", mode="a")
    run_here(config(), "a.zarr")
    run_here(config(), "a.zarr", recompute=["kmeans", "trimmed_kmeans"])
    for cube in (xr.open_zarr("a.zarr/kmeans"), sweep.load("a.zarr")["kmeans"]):
        assert (cube.weight.values.tolist(), cube.attrs["by"], cube.attrs["kind"]) == (
            [3, 4],
            "me",
            "clustering",
        )
    with pytest.raises(SweepError, match="kmeans/weight is not a sweep's"):
        run_here(config(epsilon=[0.05]), "a.zarr")
    shutil.rmtree("a.zarr/kmeans/weight")
    run_here(config(epsilon=[0.05]), "a.zarr")
    assert [path.read_text(encoding="utf-8") for path in notes] == ["mine"] * 4
    assert [path.name for path in (here / "a.zarr/trimmed_kmeans").iterdir()] == ["NOTES.txt"]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_a_users_group_is_not_taken_for_a_new_cube(run_here):
    run_here(config(), "a.zarr")
    xr.Dataset({"bias": ("x", [1.0])}).to_zarr("a.zarr/trimmed_kmeans")
    with pytest.raises(SweepError, match="trimmed_kmeans is not a sweep's"):
        run_here(config("trimmed_kmeans"), "a.zarr")


def steps(*, n):
    return xr.DataArray(np.ones(n), dims="step")


STEPS = {"grid": {"algorithm": steps, "n": [1, 2]}}


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("place", ["a.zarr", "a.zarr/steps"])
def test_a_users_array_may_be_saved_at_the_root_and_have_nan_among_its_attributes(run_here, place):
    before = run_here(STEPS, "a.zarr")["steps"]["value"]
    xr.Dataset({"mine": ("z", [1.0], {"missing": np.nan})}).to_zarr(place, mode="a")
    for cubes in (sweep.load("a.zarr"), run_here(STEPS, "a.zarr")):
        xr.testing.assert_equal(cubes["steps"]["value"], before)
        assert cubes.attrs["robust_sweep_format"] == 2
    assert xr.open_zarr(place).mine.values.tolist() == [1]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_a_users_array_along_an_outputs_dimension_is_not_spoilt_when_that_grows(run_here, here):
    def fickle(*, n):
        if n > 1 and not Path("mended").exists():
            raise ValueError
        return steps(n=n)

    sweeping = {"grid": {"algorithm": fickle, "n": [1, 2]}}
    run_here(sweeping, "a.zarr")
    xr.Dataset({"mine": ("step", [1.0])}).to_zarr("a.zarr/fickle", mode="a")
    (here / "mended").touch()
    with pytest.raises(SweepError, match="fickle/mine is not a sweep's"):
        run_here(sweeping, "a.zarr", retry_failed=True)
    assert sweep.load("a.zarr")["fickle"].mine.item() == 1


def test_a_handle_refuses_to_read_a_cube_that_was_discarded_and_added_again(run_here):
    def other(*, n):
        return n

    run_here({"grid": {"algorithm": other, "n": [5, 6]}}, "a.zarr")
    stale = sweep.load("a.zarr")
    run_here(STEPS, "a.zarr", recompute="other")
    run_here({"grid": {"algorithm": other, "n": [1, 2]}}, "a.zarr")
    with pytest.raises(SweepError, match="Load it again"):
        stale["other"]["value"].load()
