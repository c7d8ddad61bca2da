"""A store that version 0.1.0 made from a script, with a user's objects in its config."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sweep

POINTS = np.arange(24.0).reshape(12, 2) ** 2


def middle(points):
    return points.mean(axis=0)


def far(X, n_outliers, *, centers=900.0, rng):
    return rng.normal(centers, size=(n_outliers, 2))


def halves(X, n_clusters, *, average=middle):
    centers = np.array([average(part) for part in np.array_split(X, n_clusters)])
    return centers * float(Path("factors").read_text().split()[len(X) - 12])


def study(algorithm="halves", repeat=1):
    methods = {"halves": halves, "pipeline": make_pipeline(StandardScaler(), KMeans())}
    shares = [round(n / (12 + n), 3) for n in range(12)]
    grid = {"dataset": "squares", "contamination": far, "epsilon": shares, "repeat": repeat}
    return {
        "grid": grid | {"algorithm": algorithm},
        "dataset": {"squares": {"use": sweep.Dataset(POINTS, labels=np.arange(12) // 6)}},
        "algorithm": {algorithm: {"use": methods[algorithm]}},
    }


@pytest.fixture
def factors(here):
    """What `halves` multiplies its centres by, for each number of outliers."""
    shutil.unpack_archive(Path(__file__).with_name("released") / "format-1-objects.tar.gz", filter="data")
    (here / "factors").write_text("1 " * 12)
    return here / "factors"


@pytest.mark.parametrize("name", ["halves", "pipeline"])
def test_it_is_carried_forward_to_what_a_fresh_run_gives(run_here, factors, name):
    seconds = sweep.load("objects.zarr")[name].seconds.load()
    carried, fresh = (run_here(study(name), store)[name].to_dataset() for store in ("objects.zarr", "b.zarr"))
    xr.testing.assert_equal(carried.seconds, seconds)
    xr.testing.assert_allclose(carried.drop_vars("seconds"), fresh.drop_vars("seconds"))


@pytest.mark.parametrize("cell", range(0, 12, 2))
def test_a_change_in_one_cell_is_noticed_since_no_fingerprint_can_tell(run_here, factors, cell):
    factors.write_text("1 " * cell + "2 " + "1 " * 12)
    with pytest.raises(sweep.SweepError, match="halves now gives another"):
        run_here(study(), "objects.zarr")


def test_the_rounding_of_its_unknown_cpu_stops_no_later_resume_either(run_here, factors):
    factors.write_text("1.0001 " * 12)
    for repeat in (1, 2):
        assert (run_here(study(repeat=repeat), "objects.zarr")["halves"].status == 1).all()
