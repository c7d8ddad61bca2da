"""Names that neither a parameter's axis nor a metric can have."""

from sweep.engine.grid.outputs import BOOKKEEPING, METRIC_ERROR
from sweep.experiment.measures.preview import FIT_PREVIEW, SAMPLE_PREVIEW
from sweep.experiment.measures.table import MEASURES
from sweep.experiment.measures.table_rows import TABLE_FIT, TABLE_ROWS, TABLE_SCALING

_VARIABLES = BOOKKEEPING | METRIC_ERROR | SAMPLE_PREVIEW | FIT_PREVIEW
_VARIABLES |= TABLE_ROWS | TABLE_SCALING | TABLE_FIT
_VARIABLES |= {
    name: variable for measure in MEASURES.values() for name, variable in measure.variables.items()
}

RESERVED = {
    *_VARIABLES,
    *(dim for variable in _VARIABLES.values() for dim in variable.dims),
    *("algorithm", "dataset", "contamination", "truth"),
    # Analyses put these beside a cube's axes.
    *("mean", "median", "se", "low", "high", "n_done", "n_failed", "n_pending", "n_undefined"),
    *("slope", "verdict", "censored", "setting", "edge", "place", "choice", "choice_variance"),
    *("score", "tied", "behind", "provisional", "held_out"),
}
