"""Reading a store that growth has left mostly empty, beside plain xarray."""

import pickle
from collections import Counter

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.engine.store import folders
from sweep.report import preloading
from sweep.report.summary import summary
from tests.sweep.sweeps import config


def shifted_means(X, n_clusters, *, shift):
    return np.array([part.mean(axis=0) for part in np.array_split(X, n_clusters)]) + shift


@pytest.fixture
def store(run_here, monkeypatch):
    """Its chunks hold 12 cells, and some of them are missing."""
    monkeypatch.setattr("sweep.engine.store.arrays.CHUNK_CELLS", 12)
    for epsilon, shift, repeat in (([0, 0.1, 0.2], [0, 0.02], 2), ([0.1], [0, 0.01, 0.03], 7)):
        run_here(config(shifted_means, epsilon=epsilon, shift=shift, repeat=repeat), "s.zarr")
    return "s.zarr"


def random_selections(array, count=40):
    rng = np.random.default_rng(0)

    def along(size):
        some = rng.integers(-size, size, 4)
        paired = xr.DataArray(some, dims="paired")
        parts = [int(some[0]), some, np.sort(some % size), some[:0], paired, np.s_[:], np.s_[::-2], np.s_[1:]]
        return parts[rng.integers(len(parts))]

    return [{dim: along(size) for dim, size in array.sizes.items()} for _ in range(count)]


def test_any_selection_has_the_values_that_zarr_reads(store, monkeypatch):
    theirs = xr.open_zarr(store, group="shifted_means", chunks=None).load()
    ours = pickle.loads(pickle.dumps(sweep.load(store)["shifted_means"].to_dataset()))
    monkeypatch.setattr(preloading, "MOST_CELLS", 40)
    (kept,) = preloading.preloaded(ours).values()
    assert kept["bias"].encoding["is_preloaded"]
    for cube, name in ((ours, "status"), (ours, "centers"), (kept, "bias"), (kept, "converged")):
        for selection in random_selections(theirs[name]):
            xr.testing.assert_equal(cube[name].isel(selection), theirs[name].isel(selection))


def test_a_summary_reads_each_chunk_of_the_bias_once_and_says_the_same(store, monkeypatch):
    expected = summary(sweep.load(store))
    monkeypatch.setattr(preloading, "MOST_CELLS", 40)
    reads, read = Counter(), folders.LocalFolder.read
    monkeypatch.setattr(folders.LocalFolder, "read", lambda self, key: reads.update([key]) or read(self, key))
    found = summary(sweep.load(store))
    assert {count for key, count in reads.items() if "/bias/" in key} == {1}
    assert found.sentences == expected.sentences
    assert found.table.equals(expected.table)
