"""The rows of a user's table and each fit's labels on them, kept for the report and the model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.engine.grid.outputs import Preview, Variable
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.scaling import Scale, fit_scaling
from sweep.experiment.data.validation import as_dataset
from sweep.experiment.measures.comparison import Comparison
from sweep.experiment.measures.preview import PADDING

TABLE_ROWS = {
    "row_value": Variable("the table's rows, in its own units", dims=("table_row", "feature")),
    "row_number": Variable("place in the table (-2 padding)", "<i8", ("table_row",), fill=PADDING),
}
TABLE_SCALING = {
    "scale_origin": Variable("value that scaling takes to 0", dims=("feature",)),
    "scale_unit": Variable("difference that scaling takes to 1", dims=("feature",)),
}
TABLE_FIT = {
    "row_label": Variable("fitted cluster (-1 noise, -2 padding)", "<i4", ("table_row",), fill=PADDING)
}
TABLE_PREVIEWS = {
    Preview("rows", along=("dataset",)): TABLE_ROWS,
    Preview("scaling"): TABLE_SCALING,
    Preview("row labels", along=("samples", "settings")): TABLE_FIT,
}


def table_facts(table: Dataset, source: Mapping[str, Any]) -> dict[str, Any]:
    """A table's entry in the cube's attribute ``tables``. ``source`` is its part of the config."""
    return {
        "path": source["path"],
        "n_rows": len(table.X),
        "is_drawn": source.get("rows") == len(table.X),
        "is_labelled": table.labels is not None,
        "n_clusters": table.n_clusters,
    }


def table_rows(raw: object, scale: Scale) -> dict[str, NDArray[Any]]:
    """The variables of `TABLE_ROWS` and `TABLE_SCALING`, for a table as it was read.

    The rows are in the order of a sample, which has the known outliers last.
    """
    table = as_dataset(raw)
    is_outlier = np.zeros(len(table.X), bool) if table.labels is None else table.labels < 0
    order = np.argsort(is_outlier, kind="stable")
    scaling = fit_scaling(table.X[~is_outlier], scale)
    return {
        "row_value": table.X[order],
        "row_number": np.asarray(table.row_numbers)[order],
        "scale_origin": scaling.origin,
        "scale_unit": scaling.unit,
    }


def table_fit(comparison: Comparison) -> dict[str, NDArray[Any]]:
    clean = comparison.truth.clean
    n_known = 0 if clean.known_outliers is None else len(clean.known_outliers)
    known = comparison.labels[len(clean.X) : len(clean.X) + n_known]
    return {"row_label": np.concatenate([comparison.dataset_labels, known])}
