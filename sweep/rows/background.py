"""Junk that is scattered evenly among the clusters, which shows only against the clusters' own density.

In few columns such junk lies within reach of the clusters' tails, so no fence that spares clean rows can
find it. But it can be shown to be there. The rows are fitted as Gaussian pieces, enough of them to follow
curved clusters, on a uniform background. A row is junk if the background is likelier than every piece.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from algorithms.core.fit import Floats, Labels
from algorithms.gaussian.methods import rimle, t_mixture
from algorithms.gaussian.result import MixtureFit

STRONG_EVIDENCE = 10.0  # a difference in BIC that Kass and Raftery (1995) call very strong
MOST_FEATURES = 4  # in more, even junk lies far from the clusters
MOST_ROWS = 2000
MOST_PIECES = 64
ROWS_PER_PIECE = 15
MOST_JUNK = 1 / 3
TAIL_DF = 6


@dataclass(frozen=True, eq=False)
class Pieces:
    """The ellipsoids in which a piece is likelier than the background. Whitened, each is a unit ball."""

    centers: Floats
    whiteners: Floats

    def scores(self, X: Floats) -> Floats:
        """(n,): above 1 for a row outside them all."""
        squares = np.full(len(X), np.inf)
        for center, whitener in zip(self.centers, self.whiteners, strict=True):
            whitened = (X - center) @ whitener
            np.minimum(squares, np.einsum("ij,ij->i", whitened, whitened), out=squares)
        return np.asarray(np.sqrt(squares))


def fit_pieces(X: Floats, labels: Labels) -> Pieces | None:
    """None unless the rows give strong evidence of a background. ``labels`` are their clusters."""
    step = math.ceil(len(X) / MOST_ROWS)
    X, labels = X[::step], np.unique(labels[::step], return_inverse=True)[1]
    n_clusters, spans = labels.max() + 1, np.ptp(X, axis=0)
    most = min(len(np.unique(X, axis=0)) // ROWS_PER_PIECE, MOST_PIECES)
    if X.shape[1] > MOST_FEATURES or not spans.all() or n_clusters > most:
        return None
    X = X / spans  # or columns in unlike units would use up the ratio, and the background make up for it
    options: dict[str, Any] = {"ratio": 1000, "tol": 1e-4, "n_init": 3, "rng": 0}
    on_background = partial(rimle, X, log_delta=0.0, **options)
    counts = [count for count in n_clusters * 2 ** np.arange(4) if count <= most]
    fit = min(map(on_background, counts), key=partial(bic, n_rows=len(X)))

    is_junk, count = np.asarray(fit.labels) < 0, len(fit.centers)
    in_each = np.bincount(labels, is_junk) / np.bincount(labels)
    if not 0 < is_junk.mean() < MOST_JUNK or in_each.max() >= 0.5:  # a cluster was taken for the background
        return None
    rivals = on_background(n_clusters=count, max_noise=0), t_mixture(X, count, df=TAIL_DF, **options)
    evidence = 2 * (min(rival.objective for rival in rivals) - fit.objective) - math.log(len(X))
    return _above_background(fit, spans) if evidence > STRONG_EVIDENCE else None


def bic(fit: MixtureFit, n_rows: int) -> float:
    """Of a Gaussian mixture. Less is better."""
    count, n_features = fit.centers.shape
    return float(2 * fit.objective + count * (n_features + 1) * (n_features + 2) / 2 * math.log(n_rows))


def _above_background(fit: MixtureFit, spans: Floats) -> Pieces:
    """πφ(x) > π₀δ up to a squared Mahalanobis distance of twice the log of their ratio at the centre.

    ``fit`` is to the rows divided by ``spans``, in whose box δ is 1.
    """
    assert fit.shares is not None and fit.covariances is not None
    at_centers = fit.shares / np.sqrt(np.linalg.det(2 * np.pi * fit.covariances))
    ratios = at_centers / (1 - fit.shares.sum())
    kept = ratios > 1
    extents = fit.covariances[kept] * 2 * np.log(ratios[kept])[:, None, None]
    return Pieces(fit.centers[kept] * spans, np.linalg.inv(np.linalg.cholesky(extents)).mT / spans[:, None])
