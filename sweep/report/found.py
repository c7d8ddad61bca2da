"""The report's part on a user's table: what the first-placed method found in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from numpy.typing import NDArray

from algorithms.core.fit import Floats, Labels
from sweep.analysis.cubes import Cubes, by_algorithm, describe
from sweep.analysis.standings import rank_methods
from sweep.experiment.data.scaling import fit_scaling
from sweep.plot.rows import clustered_rows
from sweep.plot.sheet import embedded
from sweep.report.templates import TEMPLATES
from sweep.rows.clustering import clustering_of
from sweep.rows.recommendation import Choice, ClusterCount, counts_tried, first_case, first_placed
from sweep.rows.stored import FRAME, StoredRows, stored_labels, stored_rows, tables_in
from sweep.rows.writing import labelled_name
from sweep.shell import quoted

MOST_SUSPECTS = 10
MOST_PROFILED_COLUMNS = 30
MOST_PROFILED_CLUSTERS = 20


@dataclass(frozen=True, eq=False)
class Found:
    """A table's rows, with each one's cluster and outlier score."""

    rows: StoredRows
    clusters: Labels
    scores: Floats

    @property
    def is_outlier(self) -> NDArray[np.bool]:
        return self.scores > 1

    def members(self, cluster: int) -> Floats:
        """Its rows in the table's units, without its outliers unless it has nothing else."""
        is_member = self.clusters == cluster
        is_typical = is_member & ~self.is_outlier
        return np.asarray(self.rows.values[is_typical if is_typical.any() else is_member])


def found_sections(cubes: Cubes, counts: Mapping[str, ClusterCount], store: str = "STORE") -> list[Markup]:
    """A section for each table that has a winner. ``counts`` are the store's `cluster_counts`."""
    methods = by_algorithm(cubes)
    if not (tables := tables_in(methods)):
        return []
    ranked, sections = rank_methods(methods), []
    for dataset, facts in tables.items():
        case, verdict = first_case(ranked, dataset), counts.get(dataset, ClusterCount())
        if tried := counts_tried(ranked):
            count = verdict.n_clusters or facts["n_clusters"]
            case["n_clusters"] = count if count in tried else tried[0]
        choice, rows = first_placed(methods, ranked, case), stored_rows(methods, case)
        labels = None if choice is None else stored_labels(methods[choice.algorithm], choice.coords)
        if not verdict.clustered or choice is None or rows is None or labels is None or (labels < 0).all():
            continue
        clustering = clustering_of(rows.X, labels)
        found = Found(rows, clustering.clusters, clustering.scores)
        several = {axis: value for axis, value in choice.case.items() if ranked.sizes[axis] > 1}
        section = TEMPLATES.get_template("found.html").render(
            dataset=dataset,
            summary=_summary(found, choice, facts),
            picture=_picture(found),
            profiles=_profiles(found),
            n_unprofiled=max(len(rows.columns) - MOST_PROFILED_COLUMNS, 0),
            suspects=_suspects(found),
            is_frame=facts["path"] == FRAME,
            command=apply_command(store, facts["path"], several),
        )
        sections.append(Markup(section))
    return sections


def apply_commands(cubes: Cubes, counts: Mapping[str, ClusterCount], store: str) -> list[str]:
    """For each table that has a winner."""
    methods = by_algorithm(cubes)
    is_alone = all(cube.sizes.get("dataset") == 1 for cube in methods.values())
    return [
        apply_command(store, facts["path"], {} if is_alone else {"dataset": dataset})
        for dataset, facts in tables_in(methods).items()
        if counts.get(dataset, ClusterCount()).clustered
    ]


def apply_command(store: str, path: str, selection: Mapping[str, Any]) -> str:
    if path == FRAME:
        coords = f", **{dict(selection)!r}" if selection else ""
        return f"sweep.model({store!r}{coords}).apply(frame)"
    options = [word for axis, value in selection.items() for word in ("--sel", f"{axis}={value}")]
    return " ".join(map(quoted, ["sweep", "apply", store, *options, "-o", labelled_name(path)]))


def _summary(found: Found, choice: Choice, facts: Mapping[str, Any]) -> str:
    method = f"{choice.algorithm} with {describe(choice.setting)}" if choice.setting else choice.algorithm
    drawn = " that were drawn for the study" if facts["is_drawn"] else ""
    n_outliers = np.count_nonzero(found.is_outlier)
    outliers = {0: "Every row fits a cluster.", 1: "One row fits no cluster."}
    return (
        f"{method} puts the {len(found.clusters):,} rows{drawn} into {found.clusters.max() + 1} clusters. "
        + outliers.get(int(n_outliers), f"{n_outliers:,} rows fit no cluster.")
    )


def _picture(found: Found) -> str:
    """Two columns as they are, and more by their first two principal components."""
    rows = found.rows
    if len(rows.columns) == 1:
        points, names = np.column_stack([rows.values, rows.numbers]), [*rows.columns, "row"]
    elif len(rows.columns) == 2:
        points, names = rows.values, list(rows.columns)
    else:
        inside = rows.X[~found.is_outlier]
        _, spreads, axes = np.linalg.svd(inside - inside.mean(axis=0), full_matrices=False)
        points = (rows.X - inside.mean(axis=0)) @ axes[:2].T
        shares = spreads[:2] ** 2 / np.sum(spreads**2)
        names = [f"component {at + 1} ({share:.0%} of variance)" for at, share in enumerate(shares)]
    return embedded(clustered_rows(points, found.clusters, found.is_outlier, names))


def _profiles(found: Found) -> pd.DataFrame:
    """Each cluster's size, medians and quartiles. Of many columns, the most telling."""
    rows, clusters = found.rows, range(min(found.clusters.max() + 1, MOST_PROFILED_CLUSTERS))
    quartiles = np.array(
        [np.quantile(found.members(cluster), [0.25, 0.5, 0.75], axis=0) for cluster in clusters]
    )
    contrast = np.ptp(quartiles[:, 1], axis=0) / fit_scaling(rows.values, "robust").unit
    shown = np.sort(np.argsort(-contrast, kind="stable")[:MOST_PROFILED_COLUMNS])
    table = {"": ["rows", "outliers among them", *(rows.columns[at] for at in shown)]}
    for cluster, (lower, median, upper) in zip(clusters, quartiles, strict=True):
        is_member = found.clusters == cluster
        table[f"cluster {cluster}"] = [
            f"{is_member.sum():,} ({is_member.mean():.0%})",
            f"{found.is_outlier[is_member].sum():,}",
            *(f"{_short(median[at])} ({_short(lower[at])} to {_short(upper[at])})" for at in shown),
        ]
    return pd.DataFrame(table)


def _suspects(found: Found) -> pd.DataFrame:
    """The highest scores, each with the column that lies furthest from its cluster's median."""
    rows, lines = found.rows, []
    for at in np.argsort(-found.scores, kind="stable")[:MOST_SUSPECTS]:
        usual = fit_scaling(found.members(found.clusters[at]), "robust")
        column = int(np.abs(usual.apply(rows.values[at])).argmax())
        lines.append(
            {
                "row": str(rows.numbers[at]),
                "score": f"{found.scores[at]:.2f}",
                "outlier": "yes" if found.is_outlier[at] else "no",
                "closest cluster": str(found.clusters[at]),
                "oddest column": rows.columns[column],
                "its value": f"{rows.values[at, column]:.10g}",
                "the cluster's median": _short(usual.origin[column]),
            }
        )
    return pd.DataFrame(lines)


def _short(value: float) -> str:
    """Four significant digits, or every digit of a whole part that is longer."""
    return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
