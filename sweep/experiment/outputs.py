"""What the experiment's cubes hold, found by trying repeat 0 of each dataset."""

import inspect
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sweep.engine.config.fingerprints import digest, recorded
from sweep.engine.config.values import Value, describe, is_number, text
from sweep.engine.grid.layout import Layout, MeasureVersion, Node
from sweep.engine.grid.outputs import BOOKKEEPING, METRIC_ERROR, Outputs, Preview, Variable
from sweep.engine.grid.study import Study
from sweep.errors import SweepError
from sweep.experiment.axes import LONG_NAMES, truth_coordinate
from sweep.experiment.data.sample import count_rows, prepare, truth_kind
from sweep.experiment.data.validation import as_dataset
from sweep.experiment.measures.preview import FIT_PREVIEW, PREVIEW_POINTS, SAMPLE_PREVIEW
from sweep.experiment.measures.table import MEASURES, MONOMIALS
from sweep.experiment.measures.table_rows import TABLE_PREVIEWS, table_facts
from sweep.experiment.measuring import traits_of, traits_of_cube
from sweep.experiment.roles import ESTIMATOR, REGRESSION
from sweep.experiment.samples import raw_dataset
from sweep.experiment.searches import findings
from sweep.experiment.searching import searches_anything, searches_breakdown


@dataclass(frozen=True)
class DatasetFacts:
    """What repeat 0 of a dataset shows, at its largest ε."""

    label: str
    kind: str
    truth: str
    n_points: int
    n_features: int
    n_clusters: int
    features: tuple[str, ...]
    traits: frozenset[str]  # which some measures need
    table: dict[str, Any] | None  # if it is a user's file or frame


def probe_datasets(study: Study) -> Iterator[DatasetFacts]:
    layout = study.layouts[0]
    largest_epsilon = float(layout.axes.get("epsilon", [0])[-1])  # a search previews the clean points
    for label in layout.axes["dataset"]:
        key = f"dataset.{text(label)}"
        swept, source = layout.nodes[key].swept, layout.nodes[key].source
        ranges = [_extremes(layout.axes[dim][:1] if dim == "repeat" else layout.axes[dim]) for dim in swept]
        for values in itertools.product(*ranges):
            given = dict(zip(swept, values, strict=True))
            try:
                raw, _ = raw_dataset(study, {"dataset": label, "repeat": 0} | given)
                data = prepare(raw)
            except Exception as error:
                cause = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
                raise SweepError(
                    f"{key} ({describe(given)}): {cause}" if given else f"{key}: {cause}"
                ) from error
            yield DatasetFacts(
                label=text(label),
                kind="clustering" if data.y is None else "regression",
                truth=truth_kind(raw),
                n_points=count_rows(data, largest_epsilon),
                n_features=data.X.shape[1],
                n_clusters=data.n_clusters or 0,
                features=data.feature_names,
                traits=traits_of(data),
                table=table_facts(as_dataset(raw), source) if "path" in source else None,
            )


def _extremes(values: tuple[Value, ...]) -> tuple[Value, ...]:
    """The values at which a dataset may be largest: the ends of an axis of numbers, or else all."""
    return (values[0], values[-1]) if len(values) > 2 and all(map(is_number, values)) else values


def most_clusters_asked(layout: Layout) -> int:
    """By the algorithm's own settings; 0 if it follows the datasets."""
    root = layout.nodes[layout.root]
    asked = layout.axes["n_clusters"] if "n_clusters" in root.swept else [root.in_force.get("n_clusters")]
    return max((int(count) for count in asked if count and is_number(count)), default=0)


def with_outputs(study: Study, layout: Layout, facts: list[DatasetFacts]) -> Layout:
    function = study.functions[layout.root]
    kind = "regression" if REGRESSION in function.traits else "clustering"
    everywhere = traits_of_cube(study, layout)
    traits = everywhere.union(*(each.traits for each in facts))
    tables = {each.label: each.table for each in facts if each.table}
    variables, measures = BOOKKEEPING | METRIC_ERROR | preview_variables(kind, bool(tables)), {}
    for name, measure in MEASURES.items():
        if kind not in measure.kinds:
            continue
        # A measure that no dataset needs yet is listed too, so that adding one leaves stored cells alone.
        is_forced = measure.needs == "unlabelled" and measure.needs in everywhere
        measures[name] = MeasureVersion("built-in, forced" if is_forced else "built-in", measure.revision)
        if measure.needs in traits:
            variables |= {output: replace(each, measure=name) for output, each in measure.variables.items()}
    attributes: dict[str, Any] = {}
    if searches_anything(study):
        variables |= findings.OF_ANY_SEARCH
        attributes["worst_models"] = list(findings.MODELS)
    if searches_breakdown(layout):
        variables |= findings.OF_A_BREAKDOWN_SEARCH
    used = {dim for variable in variables.values() for dim in variable.dims}
    sizes = {dim: size for dim, size in _sizes(layout, kind, facts).items() if dim in used}
    metrics = {key: _version(node) for key, node in layout.nodes.items() if key.startswith("metric.")}
    described = function.call.prototype if ESTIMATOR in function.traits else function.call  # type: ignore[attr-defined]
    return replace(
        layout,
        outputs=Outputs(variables, sizes, {"monomial": MONOMIALS} if "monomial" in used else {}),
        measures=measures | metrics,
        coordinates=truth_coordinate({each.label: each.truth for each in facts}),
        long_names=LONG_NAMES,
        attributes=attributes
        | {
            "kind": kind,
            "features": {each.label: list(each.features) for each in facts},
            "tables": tables,
            "description": (inspect.getdoc(described) or "").partition("\n")[0][:300],
        },
    )


def preview_variables(kind: str, has_tables: bool) -> dict[str, Variable]:
    groups = {Preview("sample"): SAMPLE_PREVIEW}
    if kind == "clustering":
        groups[Preview("fit", along=("samples", "settings"))] = FIT_PREVIEW
    if has_tables:
        groups |= TABLE_PREVIEWS
    return {
        name: replace(v, preview=preview) for preview, group in groups.items() for name, v in group.items()
    }


def _sizes(layout: Layout, kind: str, facts: list[DatasetFacts]) -> dict[str, int]:
    """A cube grows by itself if a later repeat is larger."""
    n_features = max(each.n_features for each in facts) + (kind == "regression")
    counts = [
        max(each.n_clusters, most_clusters_asked(layout)) for each in facts if each.truth == "clean fit"
    ]
    return {
        "point": min(PREVIEW_POINTS, max(each.n_points for each in facts)),
        "table_row": max((each.table["n_rows"] for each in facts if each.table), default=0),
        "feature": n_features,
        "term": n_features,
        "cluster": max([1, *counts, *(each.n_clusters for each in facts)]),
        "outlier": findings.KEPT_OUTLIERS,
        "monomial": len(MONOMIALS),
    }


def _version(metric: Node) -> MeasureVersion:
    fingerprint = digest([metric.fingerprint, recorded(metric.in_force), metric.secrets])
    return MeasureVersion(fingerprint, maximise=metric.source.get("maximise", False))
