"""From a config to a study of the experiment, refusing all that can be refused before any work starts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from inspect import Parameter
from typing import Any, Literal

from algorithms.core.checks import Share, rule_of
from sweep.catalog import ROLES
from sweep.engine.config.generators import global_generators_kept
from sweep.engine.config.importing import fresh_imports
from sweep.engine.config.packing import unpack
from sweep.engine.config.reading import Config
from sweep.engine.config.values import text
from sweep.engine.grid.binding import Binder, Binding, Vocabulary
from sweep.engine.grid.layout import SAMPLE, Layout, Node, label_of
from sweep.engine.grid.placement import Placement
from sweep.engine.grid.study import Footprint, Study, refuse_too_many
from sweep.errors import SweepError, suggestion
from sweep.experiment.axes import CUBE_ROLES, OUTLIERS, SEARCHED_ROLES
from sweep.experiment.document import ExperimentDocument
from sweep.experiment.estimators import Estimator
from sweep.experiment.methods import make_method
from sweep.experiment.names import RESERVED
from sweep.experiment.outputs import DatasetFacts, most_clusters_asked, probe_datasets, with_outputs
from sweep.experiment.roles import ESTIMATOR, find_function
from sweep.experiment.search_config import asks_for_search, bind_search, check_searches
from sweep.experiment.searches.keys import SEARCH
from sweep.experiment.searching import expected_fits, searches_anything
from sweep.experiment.trials import RobustnessTrials

LARGEST_TOLERANCE = 1e-3
_OWN_AXES = ("dataset", "contamination", "epsilon", "repeat")


def resolve(config: Config) -> Study:
    """The study, with the most repeats that the config allows."""
    document = config.document
    assert isinstance(document, ExperimentDocument)
    with fresh_imports():
        binder = Binder(config, Vocabulary(ROLES, find_function, RESERVED, _check_values))
        binder.required("dataset")
        labels = binder.cube_names()
        is_searched = asks_for_search(binder)
        samples = _bind_search(binder, document.tolerance) if is_searched else _bind_shares(binder)
        _bind_samples(binder, samples, labels)
        bindings = {label: _bind_cube(binder, samples, label) for label in labels}
    roles = SEARCHED_ROLES if is_searched else CUBE_ROLES
    layouts = tuple(Layout(label, document.seed, b.axes, b.nodes, roles) for label, b in bindings.items())
    study = Study(
        layouts,
        binder.functions,
        RobustnessTrials,
        document.time_limit,
        precise=("breakdown" if is_searched else "bias",),
        options={"score": document.score},
    )
    check_searches(binder, study, document)
    binder.refuse_unused(_OWN_AXES)
    refuse_too_many(layouts)
    if searches_anything(study):
        study = replace(study, calls=tuple(expected_fits(study)))
    copy, modules = unpack(study.packed)  # so that trying a dataset changes nothing in the user's process
    with global_generators_kept(), modules.importable():
        facts = list(probe_datasets(copy))
    study = replace(study, layouts=tuple(with_outputs(study, each, facts) for each in layouts))
    _check_suits_data(study, facts)
    if not is_searched:
        _check_score(study, document.score)
    largest = max(_footprints(study, facts), default=Footprint())
    return replace(study, largest_fit=largest, notices=tuple(_notices(study, facts)))


def _bind_shares(binder: Binder) -> Binding:
    epsilons, binding = binder.grid.get("epsilon", (0.0,)), Binding()
    rule = Share | Literal["search"]  # for the message
    _check_values("grid.epsilon", Parameter("epsilon", Parameter.KEYWORD_ONLY, annotation=rule), [*epsilons])
    binder.grid["epsilon"] = tuple(map(float, epsilons))
    binder.use_axis(binding, "epsilon")
    binding.nodes[OUTLIERS] = Node(takes=("contamination",), idle_at={"epsilon": 0.0})
    return binding


def _bind_search(binder: Binder, tolerance: float | None) -> Binding:
    """ε is no axis, but one fixed word for every function that names it."""
    binder.use_axis(Binding(), "epsilon")
    binder.grid["epsilon"] = SEARCH  # type: ignore[assignment]
    binding = Binding(nodes={OUTLIERS: Node(fixed={"epsilon": SEARCH}, takes=("contamination", "epsilon"))})
    bind_search(binder, binding, tolerance)
    return binding


def _bind_samples(binder: Binder, binding: Binding, algorithms: list[str]) -> None:
    grid = binder.grid
    for name in ("dataset", "contamination", "repeat"):
        if name in grid:
            binder.use_axis(binding, name)
    choice: dict[str, Any] = {"swept": ("contamination",)}
    if "contamination" not in grid:
        choice = {"defaults": {"contamination": "uniform"}}
    binding.nodes[OUTLIERS] = replace(binding.nodes[OUTLIERS], **choice)
    contaminations = [f"contamination.{text(label)}" for label in grid.get("contamination", ("uniform",))]
    others = [
        binder.function(key) for key in (*contaminations, *(f"algorithm.{each}" for each in algorithms))
    ]
    # A ``df`` that is meant for the outliers or for a method must not change the clean data's tails.
    meant_for_others = {"df"} if any("df" in function.parameters for function in others) else set()
    for key in (f"dataset.{text(label)}" for label in grid["dataset"]):
        binder.bind(
            binding, key, ignoring={*ROLES, *(meant_for_others if binder.function(key).built_in else ())}
        )
    for key in contaminations:
        binder.bind(binding, key, ignoring=ROLES)


def _bind_cube(binder: Binder, samples: Binding, label: str) -> Binding:
    binding, key = samples.copy(), f"algorithm.{label}"
    # A method follows the data's number of clusters, and an estimator's epsilon is not ours.
    ignored = (
        {"epsilon", *samples.axes}
        if ESTIMATOR in binder.function(key).traits
        else {"n_clusters"} & set(samples.axes)
    )
    binder.bind(binding, key, ignoring={"dataset", "contamination", *ignored})
    if "epsilon" in binding.nodes[key].swept:
        _refuse_tolerance(key, binder.function(key).parameters.get("epsilon"))
    # An axis of the data that a method reads too is never ignored.
    methods = [node for name, node in binding.nodes.items() if name not in samples.nodes]
    read = {dim for node in methods for dim in node.swept if dim in samples.axes}
    binding.nodes[SAMPLE] = Node(
        swept=tuple(sorted(read | ({"dataset", "epsilon", "repeat"} & samples.axes.keys()))),
        takes=("dataset",),
    )
    for metric in (name for name in binder.tables if name.startswith("metric.")):
        name = label_of(metric)
        if name in RESERVED or name in binding.axes or not re.fullmatch(r"[^\W_]\w*", name):
            raise SweepError(f"[{metric}]: choose another name, of letters, digits and underscores.")
        binder.bind(binding, metric, ignoring=binder.grid)
        if swept := binding.nodes[metric].swept:
            raise SweepError(f"{metric}.{swept[0]}: a metric's parameter takes one value.")
    return binding


def _refuse_tolerance(key: str, epsilon: Parameter | None) -> None:
    """A function that names ``epsilon`` is told the share of outliers. A tiny default is something else."""
    if epsilon and isinstance(epsilon.default, float) and 0 < epsilon.default <= LARGEST_TOLERANCE:
        raise SweepError(
            f"{key} has epsilon={epsilon.default:g}, which looks like a tolerance, but grid.epsilon is the "
            f"share of outliers. To keep it, write epsilon = {epsilon.default:g} under [{key}]. To be given "
            "the share, remove the default."
        )


def _check_values(where: str, parameter: Parameter, values: list[Any]) -> None:
    if where == "grid.epsilon" and values == [SEARCH]:  # the function is told each share that is tried
        return
    if rule := rule_of(parameter.annotation):
        for value in values:
            if not rule.holds(value):
                raise SweepError(f"{where}: must be {rule.wanted}, not {value!r}.")


def _check_suits_data(study: Study, facts: list[DatasetFacts]) -> None:
    for layout, dataset in ((layout, dataset) for layout in study.layouts for dataset in facts):
        kind = layout.attributes["kind"]
        if dataset.kind != kind:
            raise SweepError(
                f"{layout.root} is a {kind} method, but dataset.{dataset.label} is for {dataset.kind}. "
                "Give each kind its own config. A function whose second parameter is y is a regression."
            )
        needs_count = "n_clusters" in study.functions[layout.root].parameters
        if needs_count and kind == "clustering" and not (dataset.n_clusters or most_clusters_asked(layout)):
            raise SweepError(f"dataset.{dataset.label} has no labels, so it must say its n_clusters.")
    for key, function in study.functions.items():
        if facts[0].kind == "clustering" and getattr(function.call, "regression_only", False):
            raise SweepError(f"{key} needs a response, so it suits only regression datasets.")


def _check_score(study: Study, score: str | None) -> None:
    """What a metric returns is known only once it has run, so with a metric any name may be right."""
    layout = study.layouts[0]
    known = [
        name
        for name, v in layout.outputs.variables.items()
        if not v.dims and (v.measure or name == "seconds")
    ]
    if score and score not in known and not any(name.startswith("metric.") for name in layout.measures):
        raise SweepError(f"score: these cubes have no variable {score!r}. {suggestion(score, known)}")


def _notices(study: Study, facts: list[DatasetFacts]) -> Iterator[str]:
    for layout in study.layouts:
        estimator, node = study.functions[layout.root].call, layout.nodes[layout.root]
        if isinstance(estimator, Estimator) and estimator.has_default_count and not estimator.follows_dataset:
            count = node.defaults.get("n_clusters")
            if (
                count
                and estimator.count_parameter in node.defaults
                and any(f.n_clusters != count for f in facts)
            ):
                yield (
                    f"{layout.root} is an instance, so it keeps its own {count} clusters. "
                    f'To give it the dataset\'s number, set n_clusters = "dataset" under [{layout.root}].'
                )


def _footprints(study: Study, facts: list[DatasetFacts]) -> Iterator[Footprint]:
    """The declared memory of each method's settings on the largest sample."""
    largest = max(facts, key=lambda each: each.n_points)
    for layout in study.layouts:
        function = study.functions[layout.root]
        if (estimate := getattr(function.call, "peak_bytes", None)) is None:
            continue
        advice = "Use fewer points"
        if "rank" in function.parameters:
            advice = f"To approximate the kernel, set rank = 200 or so under [{layout.root}]"
        settings = Placement(layout, layout).settings.distinct
        sample = layout.values_at(layout.sample_axes, layout.n_samples - 1)
        for setting in settings[:: len(settings) // 200 + 1]:
            method = make_method(study, layout, sample | layout.values_at(layout.setting_axes, setting))
            yield Footprint(
                estimate(largest.n_points, largest.n_features, max(largest.n_clusters, 1), method.arguments),
                f"{layout.algorithm} on {largest.n_points:,} points of {largest.label}",
                advice,
            )
