"""The built-in measures. A new one is a function of a `Comparison`, and a line in `MEASURES`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sweep.engine.grid.outputs import Variable
from sweep.experiment.measures.agreement import error_rates, rand_and_jaccard
from sweep.experiment.measures.cohesion import cohesion
from sweep.experiment.measures.comparison import Comparison
from sweep.experiment.measures.likelihood import label_likelihood
from sweep.experiment.measures.prototypes import conics, count_centers, covariance_error

MONOMIALS = ("xx", "xy", "yy", "x", "y", "1")  # the coordinates of the dimension `monomial`
EVERY_KIND = ("clustering", "regression")


@dataclass(frozen=True)
class Measure:
    """Something that is measured of every fit.

    Attributes
    ----------
    compute : callable
        Takes a `Comparison`. Returns a number or an array for one variable, or a dict for several.
        A variable that is left out, or None, keeps its fill. Arrays may have any size along their `dims`.
    variables : dict of Variable
    kinds : tuple of str
        The kinds of cube that hold it.
    revision : int
        Raise it when the numbers change, so that stored cells are measured again.
    needs : str
        A trait that a cube must have to hold it: "outlines", "estimator", "unlabelled" or "covariances".
    """

    compute: Callable[[Comparison], Any]
    variables: dict[str, Variable]
    kinds: tuple[str, ...] = ("clustering",)
    revision: int = 1
    needs: str = ""


def bias(comparison: Comparison) -> float:
    return comparison.bias


def bias_limit(comparison: Comparison) -> float:
    return comparison.truth.bias_limit


def convergence(comparison: Comparison) -> dict[str, Any]:
    fit = comparison.fit
    return {"objective": fit.objective, "n_iter": fit.n_iter, "converged": fit.converged}


def counts(comparison: Comparison) -> dict[str, int]:
    sample = comparison.sample
    return {"n_clean": len(sample.clean.X), "n_outliers": sample.n_outliers}


def centers(comparison: Comparison) -> dict[str, Any]:
    matched = comparison.fit.centers.take(comparison.matches, 0)
    return {"centers": matched, "true_centers": comparison.truth.parameters}


def agreement(comparison: Comparison) -> dict[str, Any]:
    ari, jaccard = rand_and_jaccard(comparison.table)
    return {"ari": None if comparison.truth.clean.labels is None else ari, "jaccard": jaccard}


def errors(comparison: Comparison) -> dict[str, float]:
    wrong, found, false_alarms = error_rates(comparison.table, comparison.truth.clean.labels is not None)
    return {"misclassified": wrong, "outliers_found": found, "false_alarms": false_alarms}


def centers_from_labels(comparison: Comparison) -> bool:
    return getattr(comparison.fit, "centers_from_labels", False)


def coefficients(comparison: Comparison) -> dict[str, Any]:
    return {"coef": comparison.fit.coef, "true_coef": comparison.truth.parameters}


MEASURES: dict[str, Measure] = {
    "bias": Measure(bias, {"bias": Variable("bias")}, EVERY_KIND, revision=2),
    "bias_limit": Measure(
        bias_limit, {"bias_limit": Variable("default breakdown tolerance")}, EVERY_KIND, revision=2
    ),
    "convergence": Measure(
        convergence,
        {
            "objective": Variable("objective"),
            "n_iter": Variable("iterations", "<i4", fill=0),
            "converged": Variable("converged", "?", fill=False, maximise=True),
        },
        EVERY_KIND,
    ),
    "counts": Measure(
        counts,
        {
            "n_clean": Variable("clean points", "<i4", fill=0),
            "n_outliers": Variable("outliers", "<i4", fill=0),
        },
        EVERY_KIND,
    ),
    "centers": Measure(
        centers,
        {
            "centers": Variable("estimated centres", dims=("cluster", "feature")),
            "true_centers": Variable("true centres", dims=("cluster", "feature")),
        },
    ),
    "n_found": Measure(count_centers, {"n_found": Variable("centres found", "<i4", fill=0)}, revision=2),
    "agreement": Measure(
        agreement,
        {
            "ari": Variable("adjusted Rand index", maximise=True),
            "jaccard": Variable("best Jaccard match", dims=("cluster",), maximise=True),
        },
    ),
    "errors": Measure(
        errors,
        {
            "misclassified": Variable("share misclassified"),
            "outliers_found": Variable("share of outliers found", maximise=True),
            "false_alarms": Variable("share of clean points called noise"),
        },
    ),
    "covariance_error": Measure(
        covariance_error, {"covariance_error": Variable("covariance error")}, needs="covariances"
    ),
    "cohesion": Measure(cohesion, {"cohesion": Variable("cohesion", maximise=True)}, needs="unlabelled"),
    "label_likelihood": Measure(
        label_likelihood,
        {"label_likelihood": Variable("log-likelihood gained by ellipsoids", maximise=True)},
        needs="unlabelled",
    ),
    "conics": Measure(
        conics,
        {"conics": Variable("coefficients of the fitted shapes", dims=("cluster", "monomial"))},
        needs="outlines",
    ),
    "centers_from_labels": Measure(
        centers_from_labels,
        {"centers_from_labels": Variable("centres are the means of the labels", "?", fill=False)},
        needs="estimator",
    ),
    "coefficients": Measure(
        coefficients,
        {
            "coef": Variable("estimated coefficients", dims=("term",)),
            "true_coef": Variable("true coefficients", dims=("term",)),
        },
        ("regression",),
    ),
}
