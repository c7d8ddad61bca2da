"""Computing cells: on this machine or through Dask, each call in a process that can die alone."""
