"""Reading a store of format 1, whose cubes' records did not list their variables.

Only the root's attributes differ, so nothing on disk changes until a run replaces the root document.
"""

import json
from typing import Any

import numpy as np

from sweep.engine.grid.layout import UNKNOWN, Layout, MeasureVersion, Node, to_record
from sweep.engine.grid.outputs import Outputs, Preview, Variable
from sweep.experiment.axes import CUBE_ROLES, LONG_NAMES, OUTLIERS, truth_coordinate

# The variables of each built-in measure that format 1 knew, all at their first revision.
_MEASURES = {
    "bias": ["bias"],
    "bias_limit": ["bias_limit"],
    "convergence": ["objective", "n_iter", "converged"],
    "counts": ["n_clean", "n_outliers"],
    "centers": ["centers", "true_centers"],
    "n_found": ["n_found"],
    "agreement": ["ari", "jaccard"],
    "conics": ["conics"],
    "centers_from_labels": ["centers_from_labels"],
    "coefficients": ["coef", "true_coef"],
}
_DATASET_OBJECT = "sweep.data.dataset:Dataset"
_MONOMIALS = ("xx", "xy", "yy", "x", "y", "1")


def upgrade(attributes: dict[str, Any], nodes: dict[str, Any]) -> dict[str, Any]:
    cubes = {
        name: record | {"layout": to_record(_layout(record["layout"], nodes)), "cpus": [UNKNOWN]}
        for name, record in json.loads(attributes["cubes"]).items()
    }
    return attributes | {"cubes": json.dumps(cubes), "score": "bias"}


def _layout(record: dict[str, Any], documents: dict[str, Any]) -> Layout:
    name, datasets = record["algorithm"], record["datasets"]
    nodes = {key: _node(key, node) for key, node in record["nodes"].items()}
    metrics = {key: [key.partition(".")[2]] for key in nodes if key.startswith("metric.")}
    made_by = {variable: measure for measure, names in (_MEASURES | metrics).items() for variable in names}
    variables = {
        variable: _variable(
            variable, documents[f"{name}/{variable}"], made_by.get(variable, ""), record["sizes"]
        )
        for variable in ("status", "error", "seconds", "sample", "sample_label", *made_by)
        if f"{name}/{variable}" in documents
    }
    layout = Layout(
        name,
        record["seed"],
        {dim: tuple(values) for dim, values in record["axes"].items()},
        nodes,
        CUBE_ROLES,
        Outputs(
            variables, record["sizes"], {"monomial": _MONOMIALS} if "monomial" in record["sizes"] else {}
        ),
        measures={each.measure: _version(each.measure) for each in variables.values() if each.measure},
        coordinates=truth_coordinate({label: each["truth"] for label, each in datasets.items()}),
        long_names=LONG_NAMES,
        attributes={
            "kind": record["kind"],
            "features": {label: each["features"] for label, each in datasets.items()},
        },
    )
    return layout.with_repeats(record["repeats"])


def _version(measure: str) -> MeasureVersion:
    if measure not in _MEASURES:  # a user's metric
        return MeasureVersion(UNKNOWN)
    # A pipeline's objective and iterations were left blank, so no revision of today stands for them.
    return MeasureVersion("built-in", revision=0 if measure == "convergence" else 1)


def _node(key: str, record: dict[str, Any]) -> Node:
    """Code was known by its bytecode, and a Dataset by its pickle. Computing cells again checks them now."""
    fields: dict[str, Any] = record | {"swept": tuple(record["swept"]), "takes": tuple(record["takes"])}
    if fields["fingerprint"].startswith("code ") or fields["source"].get("use") == _DATASET_OBJECT:
        fields["fingerprint"] = UNKNOWN
    return Node(**fields, secrets=UNKNOWN, idle_at={"epsilon": 0.0} if key == OUTLIERS else {})


def _variable(name: str, document: dict[str, Any], measure: str, sizes: dict[str, int]) -> Variable:
    dtype = np.dtype(document["data_type"])
    return Variable(
        document["attributes"]["long_name"],
        dtype.str,
        tuple(dim for dim in document["dimension_names"] if dim in sizes),
        np.nan if dtype.kind == "f" else document["fill_value"],
        maximise=name in ("ari", "jaccard", "converged"),
        measure=measure,
        preview=Preview("sample") if name.startswith("sample") and not measure else None,
    )
