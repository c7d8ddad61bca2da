"""One HTML page that needs nothing but itself: the answer, then figures, failures and provenance."""

import base64
import io
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from jinja2 import Environment, PackageLoader, StrictUndefined

from sweep import plot
from sweep.analysis.blocks import BLOCK_VALUES, read_blocks
from sweep.analysis.cubes import (
    Cubes,
    by_algorithm,
    contamination_axes,
    describe,
    distinct,
    sample_axes,
    setting_axes,
)
from sweep.errors import SweepError
from sweep.report.answers import answers
from sweep.report.files import replacing
from sweep.report.standings import all_cases, contenders, main_cases
from sweep.status import DONE, FAILED, PENDING

MOST_CASES = 8


def write_report(cubes: Cubes, path: str | Path) -> None:
    """Write the report of a store, finished or not, to an .html file."""
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise SweepError(f"The report is a web page: use a name that ends in .html, not {path.name}.")
    methods = contenders(cubes)
    cases = main_cases(methods, MOST_CASES)
    health = {label: tally(cube) for label, cube in by_algorithm(cubes).items()}
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with replacing(path) as draft:
        page = templates.get_template("page.html").render(
            answers=answers(methods, cases),
            left_out=[axis for axis, values in all_cases(methods).items() if values != cases[axis]],
            figures=list(figures(cubes)),
            health=health,
            total=sum((cube["fits"] for cube in health.values()), Counter[str]()),
            provenance={
                name: json.loads(getattr(cubes, "attrs", {}).get(name, "{}"))
                for name in ("config", "versions", "fingerprints")
            },
            as_json=lambda value: json.dumps(value, indent=2, ensure_ascii=False),
        )
        draft.write_text(page, encoding="utf-8")


def figures(cubes: Cubes) -> Iterator[tuple[str, str]]:
    """Each caption with its figure in base 64. As an image, nothing in an SVG can run or fetch."""
    for _, caption, figure in plot.overview(cubes):
        buffer = io.BytesIO()
        plot.save(figure, buffer, format="svg")
        yield caption, base64.b64encode(buffer.getvalue()).decode()


def tally(cube: xr.Dataset) -> dict[str, Any]:
    """How many distinct fits are in each state, and each kind of failure with its count, commonest first."""
    fits, keys = Counter[str](), Counter[int]()
    arrays = [*(cube[name] for name in ("status", "converged", "error")), computed(cube)]
    for _, _, blocks in read_blocks(arrays, (), BLOCK_VALUES):
        status, converged, error = (block[blocks[-1]] for block in blocks[:-1])
        states = {"done": status == DONE, "pending": status == PENDING, "failed": status == FAILED}
        states["unconverged"] = states["done"] & ~converged
        fits.update({name: int(np.count_nonzero(mask)) for name, mask in states.items()}, all=status.size)
        keys.update(error[states["failed"]].tolist())
    examples = json.loads(cube.attrs.get("errors", "{}"))
    unrecorded = {"message": "No message was stored.", "traceback": "", "cell": {}}
    errors = [examples.get(str(key), unrecorded) | {"count": count} for key, count in keys.most_common()]
    return {"fits": fits, "errors": [error | {"cell": describe(error["cell"])} for error in errors]}


def computed(cube: xr.Dataset) -> xr.DataArray:
    """The cells that hold no copy of another's fit. Without outliers, all contaminations are the same."""
    mask = distinct(cube, sample_axes(cube) + setting_axes(cube))
    for axis in contamination_axes(cube):
        mask = mask & ((cube["epsilon"] > 0) | (cube[axis] == cube[axis].values[0]))
    return mask
