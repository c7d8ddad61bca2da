"""Running fits: the Dask cluster, the processes that fit, and what they measure."""
