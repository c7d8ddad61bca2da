"""What this machine gives a run, within any limits of its container or job."""

from functools import cache


def n_cores() -> int:
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


@cache
def memory_bytes() -> float:
    from distributed.system import MEMORY_LIMIT  # slow to import, so ask only when the answer matters

    return float(MEMORY_LIMIT)
