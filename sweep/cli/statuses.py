"""``sweep status``."""

import textwrap

import numpy as np

from sweep.cli.printing import print_table
from sweep.engine.config.values import describe
from sweep.engine.grid.placement import Ints
from sweep.engine.store.cubes import Cube
from sweep.engine.store.inspection import MEASURE_FAILED, UNMEASURED, inspect_cube, is_done
from sweep.loading import open_store
from sweep.progress import counted
from sweep.status import FAILED, PENDING

MOST_KINDS = 5


def show_status(store: str, in_full: bool) -> int:
    """Returns 1 if a cell has failed or a chunk is damaged."""
    cubes = open_store(store).read().cubes
    found = {name: inspect_cube(cube) for name, cube in cubes.items()}
    counts = {
        name: [
            int(cells.sum())
            for cells in (is_done(each.status), each.status == PENDING, each.status == FAILED)
        ]
        for name, each in found.items()
    }
    print_table(
        ["cube", "cells", "done", "pending", "failed"], [[name, sum(n), *n] for name, n in counts.items()]
    )
    for name, cube in cubes.items():
        status = found[name].status
        _show_errors(cube, np.flatnonzero(status == FAILED), "error", "", in_full)
        _show_errors(
            cube, np.flatnonzero(status == MEASURE_FAILED), "metric_error", " done, with NaN", in_full
        )
        if n_unmeasured := int((status == UNMEASURED).sum()):
            print(f"\n{name}, {counted(n_unmeasured, 'cell')}: done, but without the newest measures.")
    if damaged := [key for each in found.values() for key in each.damaged]:
        print("\nDamaged chunks, whose cells count as pending. Run the sweep again to recompute them:")
        print(textwrap.indent("\n".join(damaged), "  "))
    return int(bool(damaged) or any(n[-1] for n in counts.values()))


def _show_errors(cube: Cube, failed: Ints, variable: str, state: str, in_full: bool) -> None:
    if not len(failed):
        return
    keys = cube.cells.read_cells(failed, [variable])[variable]
    kinds, first, counts = np.unique(keys, return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    for rank, kind in enumerate(order if in_full else order[:MOST_KINDS]):
        error = cube.errors.get(str(kinds[kind]), {"message": "(too many kinds of error to keep them all)"})
        cell = cube.layout.values_at(cube.layout.dims, int(failed[first[kind]]))
        print(f"\n{cube.layout.algorithm}, {counted(int(counts[kind]), 'cell')}{state}: {error['message']}")
        print(f"  such as {describe(cell)}")
        if "\n" in error.get("traceback", "").strip() and (in_full or rank == 0):
            print(textwrap.indent(error["traceback"].strip(), "  | "))
    if len(order) > 1 and not in_full:
        print(f"\n{cube.layout.algorithm} has {len(order)} kinds of error. --tracebacks shows them all.")
