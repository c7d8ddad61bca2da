"""How busy one driver keeps a large cluster, with fits that only sleep.

The driver, the store, the Dask scheduler and one worker process are real. The slots are
simulated: each is a thread of that worker, which sleeps through its batch where a real one would supervise a
process. A slot counts as busy while it sleeps, from the first batch to the last, so the slow
start and the tail are included. A run holds 30 s of work for each slot, or 120 s with 1,000 slots.
"""

import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
from distributed import Client, LocalCluster

import sweep
from benchmarks.timing import Bound
from sweep.engine.grid.outcomes import Outcome, Results
from sweep.engine.grid.outputs import BOOKKEEPING, Outputs, Variable
from sweep.status import DONE

FIT_SECONDS = 0.05
OUTPUTS = Outputs(BOOKKEEPING | {"began": Variable("began"), "ended": Variable("ended")})


def simulated_batch(expected, run, job, cells, deadline):
    began = time.time()
    time.sleep(FIT_SECONDS * len(cells))
    columns = OUTPUTS.blank(OUTPUTS.variables, len(cells))
    columns["status"][:], columns["began"][:], columns["ended"][:] = DONE, began, time.time()
    results = Results("sleeper", cells // 10, cells % 10, columns, OUTPUTS)
    return Outcome([results], seconds=FIT_SECONDS * len(cells)), None


def share_busy(n_slots, seconds_each, folder):
    def sleeper(*, setting):
        raise AssertionError("a simulated slot never calls it")

    repeats = int(n_slots * seconds_each / FIT_SECONDS / 10)
    config = {"grid": {"algorithm": sleeper, "setting": range(10), "repeat": repeats}}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=n_slots, **loopback) as cluster,
        Client(cluster) as client,
        mock.patch("sweep.engine.run.tasks.run_batch", simulated_batch),
    ):
        cube = sweep.run(config, folder / f"{n_slots}.zarr", client, progress=False)["sleeper"]
    assert np.all(cube["status"] == DONE)
    return (
        100 * cube["status"].size * FIT_SECONDS / n_slots / float(cube["ended"].max() - cube["began"].min())
    )


def rows():
    with tempfile.TemporaryDirectory() as folder:
        for n_slots, seconds_each in ((64, 30), (256, 30), (1000, 120)):
            busy = share_busy(n_slots, seconds_each, Path(folder))
            yield Bound(f"{n_slots:,} slots, fits of 50 ms", busy, "% busy", 90, at_least=True)
