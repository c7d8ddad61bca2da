"""How many fits are done, pending and failed, and why they failed."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.blocks import BLOCK_VALUES, read_blocks
from sweep.analysis.cubes import describe, first_copies
from sweep.status import DONE, FAILED

UNRECORDED = {"message": "No message was stored.", "traceback": "", "cell": {}}


@dataclass(frozen=True)
class Health:
    """``fits`` counts distinct fits by state. ``errors`` has each kind of failure, the commonest first."""

    fits: Counter[str]
    errors: list[dict[str, Any]]


def health_of(cube: xr.Dataset) -> Health:
    is_distinct = first_copies(cube)
    arrays = [cube["status"], cube.get("converged", xr.DataArray(True)), cube["error"], is_distinct]
    fits, keys = Counter[str](), Counter[int]()
    for _, (*blocks, is_first) in read_blocks(arrays, (), BLOCK_VALUES):
        status, converged, error = (block[is_first] for block in blocks)
        states = {"done": status == DONE, "failed": status == FAILED}
        states["unconverged"] = states["done"] & (converged == 0)
        fits.update({name: int(np.count_nonzero(mask)) for name, mask in states.items()})
        keys.update(error[states["failed"]].tolist())
    fits["all"] = int(np.count_nonzero(is_distinct.values)) * cube["status"].size // is_distinct.size
    fits["pending"] = fits["all"] - fits["done"] - fits["failed"]
    examples = json.loads(cube.attrs.get("errors", "{}"))
    errors = [examples.get(str(key), UNRECORDED) | {"count": count} for key, count in keys.most_common()]
    return Health(fits, [error | {"cell": describe(error["cell"])} for error in errors])
