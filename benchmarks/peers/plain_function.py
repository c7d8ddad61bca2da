"""A plain function over a grid with xyzpy, in batches on Dask, written to Zarr.

python -m benchmarks.peers.plain_function FOLDER
"""

import math
import sys
from pathlib import Path

AXES = {"a": list(range(500)), "b": list(range(400))}


def tiny(*, a, b):
    """About a microsecond."""
    return sum(math.sin(a + k) * b for k in range(6))


def main(folder):
    import xyzpy
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        crop = xyzpy.Runner(tiny, ["value"]).Crop("plain", parent_dir=folder, batchsize=10_000)
        crop.sow_combos(AXES, verbosity=0)
        client.gather(client.map(xyzpy.grow, range(1, crop.num_batches + 1), crop=crop, verbosity=0))
        crop.reap().to_zarr(Path(folder, "xyzpy-plain.zarr"))


if __name__ == "__main__":
    from benchmarks.peers import plain_function  # so that workers import the function

    plain_function.main(sys.argv[1])
