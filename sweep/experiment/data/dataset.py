"""A clean dataset with its truth."""

from dataclasses import dataclass

from algorithms.core.fit import Floats, Labels


@dataclass(frozen=True, eq=False)
class Dataset:
    """Clean points and whatever is known about them.

    X: (n, n_features).
    labels: (n,), the true cluster of each point, counted from 0 in the order of ``centers``.
    centers: (n_clusters, n_features), the true centres. Without them, the class means are the truth;
        without labels either, each method's own fit to the clean points is.
    n_clusters: needed only where neither labels nor centres tell it.
    outlines: (n_clusters, m, n_features), points along each true line, circle or ellipse.
    y, coef: the response (n,) and the true coefficients, intercept first, of a regression dataset.
    """

    X: Floats
    labels: Labels | None = None
    centers: Floats | None = None
    n_clusters: int | None = None
    outlines: Floats | None = None
    y: Floats | None = None
    coef: Floats | None = None
    feature_names: tuple[str, ...] = ()
    class_names: tuple[str, ...] = ()
