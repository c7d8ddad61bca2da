"""The rows of a user's table and each fit's labels on them, kept for the report and the model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.engine.grid.outputs import Variable
from sweep.experiment.data.dataset import Dataset
from sweep.experiment.data.scaling import Scale, fit_scaling
from sweep.experiment.measures.comparison import Comparison
from sweep.experiment.measures.preview import PADDING

TABLE_ROWS = {
    "row_value": Variable("the table's rows, in its own units", dims=("row", "feature")),
    "row_number": Variable("place in the table (-2 padding)", "<i8", ("row",), fill=PADDING),
}
TABLE_SCALING = {
    "scale_origin": Variable("value that scaling takes to 0", dims=("feature",)),
    "scale_unit": Variable("difference that scaling takes to 1", dims=("feature",)),
}
TABLE_FIT = {"row_label": Variable("fitted cluster (-1 noise, -2 padding)", "<i4", ("row",), fill=PADDING)}


def table_rows(table: Dataset, scale: Scale) -> dict[str, NDArray[Any]]:
    """The variables of `TABLE_ROWS` and `TABLE_SCALING`, for a table as it was read.

    The rows are in the order of a sample, which has the known outliers last.
    """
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
