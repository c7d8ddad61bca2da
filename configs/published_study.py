"""The data, outliers and measures of published_study.toml.

The design is Scenario 1 of Zaccaria, García-Escudero, Greselin and Mayo-Íscar, "Cellwise outlier detection in
heterogeneous populations", Technometrics (2025).
"""

import numpy as np
from scipy.stats import chi2, multivariate_normal

import sweep

SIZES = [60, 140]
CENTERS = np.array([[0, 0, 0, 0, 0], [3, 2.7528, 5.2341, 2.0200, 6.8956]])
COVARIANCE = 0.9 ** np.abs(np.subtract.outer(np.arange(5), np.arange(5)))


def two_clusters(*, rng):
    labels = np.repeat([0, 1], SIZES)
    X = CENTERS[labels] + rng.multivariate_normal(np.zeros(5), COVARIANCE, len(labels), method="cholesky")
    return sweep.Dataset(X, labels, CENTERS, covariances=np.array([COVARIANCE, COVARIANCE]))


def uniform_cells(X, n_cells, *, centers, covariances, rng):
    """Cells from U(−10, 10), drawn again until their row lies outside every cluster's 99% ellipsoid."""
    replaced = np.zeros(X.shape, dtype=bool)
    replaced.flat[rng.permutation(X.size)[:n_cells]] = True
    table, limit, precisions = X.copy(), chi2.ppf(0.99, X.shape[1]), np.linalg.inv(covariances)
    while replaced.any():
        table[replaced] = rng.uniform(-10, 10, replaced.sum())
        offsets = table - centers[:, None]
        replaced[np.vecdot(offsets @ precisions, offsets).min(axis=0) > limit] = False
    return table


uniform_cells.replaces_cells = True


def published_measures(sample, fit):
    """The authors' measures. Every row counts as in its likeliest cluster, even if it was trimmed."""
    truth = sample.clean
    classes = truth.labels if sample.altered_labels is None else np.r_[truth.labels, sample.altered_labels]
    clusters = zip(fit.shares, fit.centers, fit.covariances, strict=True)
    densities = [
        np.log(share) + multivariate_normal.logpdf(sample.X, *moments) for share, *moments in clusters
    ]
    wrong = np.mean(np.argmax(densities, axis=0) != classes)
    measures = {"wrong_cluster": min(wrong, 1 - wrong)}
    for true, fitted in enumerate([0, 1] if wrong < 0.5 else [1, 0]):
        ratio = fit.covariances[fitted] @ np.linalg.inv(truth.covariances[true])
        measures[f"center_mse_{true + 1}"] = np.mean((fit.centers[fitted] - truth.centers[true]) ** 2)
        measures[f"covariance_error_{true + 1}"] = np.trace(ratio) - len(ratio) - np.linalg.slogdet(ratio)[1]
    return measures
