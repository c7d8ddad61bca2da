"""``sweep status``."""

import textwrap

import numpy as np

from sweep.cli.printing import print_table
from sweep.engine.config.values import describe
from sweep.engine.store.cubes import Cube, read_contents
from sweep.engine.store.folders import open_folder
from sweep.engine.store.inspection import Status, inspect_cube
from sweep.progress import counted
from sweep.status import DONE, FAILED, PENDING

MOST_KINDS = 5


def show_status(store: str, in_full: bool) -> int:
    """Returns 1 if a cell has failed or a chunk is damaged."""
    cubes = read_contents(open_folder(store)).cubes
    found = {name: inspect_cube(cube) for name, cube in cubes.items()}
    counts = {
        name: [int(np.count_nonzero(each.status == status)) for status in (DONE, PENDING, FAILED)]
        for name, each in found.items()
    }
    print_table(
        ["cube", "cells", "done", "pending", "failed"], [[name, sum(n), *n] for name, n in counts.items()]
    )
    for name, cube in cubes.items():
        if counts[name][-1]:
            _show_errors(cube, found[name].status, in_full)
    if damaged := [key for each in found.values() for key in each.damaged]:
        print("\nDamaged chunks, whose cells count as pending. Run the sweep again to recompute them:")
        print(textwrap.indent("\n".join(damaged), "  "))
    return int(bool(damaged) or any(n[-1] for n in counts.values()))


def _show_errors(cube: Cube, status: Status, in_full: bool) -> None:
    table, failed = cube.cells, np.flatnonzero(status == FAILED)
    keys = np.concatenate(
        [table.read(chunk, ["error"])["error"][rows] for chunk, _, rows in table.by_chunk(failed)]
    )
    kinds, first, counts = np.unique(keys, return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    for rank, kind in enumerate(order if in_full else order[:MOST_KINDS]):
        error = cube.errors.get(str(kinds[kind]), {"message": "(too many kinds of error to keep them all)"})
        cell = cube.layout.coordinates(cube.layout.dims, int(failed[first[kind]]))
        print(f"\n{cube.layout.algorithm}, {counted(int(counts[kind]), 'cell')}: {error['message']}")
        print(f"  such as {describe(cell)}")
        if "\n" in error.get("traceback", "").strip() and (in_full or rank == 0):
            print(textwrap.indent(error["traceback"].strip(), "  | "))
    if len(order) > 1 and not in_full:
        print(f"\n{cube.layout.algorithm} has {len(order)} kinds of error. --tracebacks shows them all.")
