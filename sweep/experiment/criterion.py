"""When one fit counts as broken. The breakdown search and the analyses share this rule."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LEAST_ARI = 0.5
LEAST_JACCARD = 0.5  # Hennig's: a cluster whose best match is no better has dissolved

Values = float | NDArray[Any]


def is_judged_by_bias(limit: Values) -> NDArray[np.bool_]:
    """Whether the bias, and not the partition, says that a fit is broken. A search attacks the same."""
    return np.asarray(~np.isinf(limit))


def excess(bias: Values, limit: Values, ari: Values = np.nan, jaccard: Values = np.nan) -> NDArray[Any]:
    """How far a fit is past breakdown: above 0 if it is broken.

    A fit is broken when its ``bias`` passes ``limit``. Where centres do not describe the clusters, as on
    rings, the limit is infinite and the partition decides: the fit is broken when its ``ari`` is under ½,
    or, on data without labels, when ``jaccard``, the worst match of any cluster, is at most ½.
    """
    by_partition = np.where(np.isnan(ari), np.nextafter(LEAST_JACCARD, 1) - jaccard, LEAST_ARI - ari)
    return np.where(is_judged_by_bias(limit), np.subtract(bias, limit), by_partition)
