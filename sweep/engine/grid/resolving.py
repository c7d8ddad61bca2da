"""From a config to a study, refusing all that can be refused before any work starts."""

import itertools
import pickle
import random
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from sweep.engine.config.importing import pack
from sweep.engine.config.reading import Config, Precision, validated
from sweep.engine.config.values import MOST_VALUES, Value, describe, is_number, text
from sweep.engine.grid.binding import Binder
from sweep.engine.grid.cells import Placement
from sweep.engine.grid.layout import Layout
from sweep.engine.grid.study import Footprint, Study
from sweep.engine.grid.variables import MONOMIALS, PREVIEW_POINTS
from sweep.errors import SweepError
from sweep.experiment.data.sample import count_outliers, prepare, truth_kind

MOST_CELLS = 200_000_000
MOST_PER_SIDE = 10_000_000  # samples, or settings of one algorithm


@dataclass(frozen=True)
class _Shape:
    """What repeat 0 of a dataset shows, at its largest ε."""

    label: str
    kind: str
    truth: str
    n_points: int
    n_features: int
    n_clusters: int
    has_outlines: bool
    features: tuple[str, ...]


def precision(config: Config) -> Precision | None:
    given = config.document.grid.get("repeat")
    return validated(Precision, given, "grid.repeat") if isinstance(given, Mapping) else None


def repeat_counts(config: Config) -> list[int]:
    """The number of repeats; with a target precision, every number that may be tried."""
    if target := precision(config):
        doubled = (target.min * 2**step for step in itertools.count())
        return [*itertools.takewhile(lambda count: count < target.max, doubled), target.max]
    count = config.document.grid.get("repeat", 1)
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or not 1 <= count <= MOST_VALUES:
        raise SweepError(f"grid.repeat: must be a count from 1 to {MOST_VALUES:,}, not {count!r:.60}.")
    return [int(count)]


def resolve(config: Config) -> Study:
    """The study, with the most repeats that the config allows."""
    binder = Binder(config, repeat_counts(config)[-1])
    layouts = []
    for label in _cube_names(binder.grid["algorithm"]):
        binding = binder.bind(label)
        kind = "regression" if binder.functions[f"algorithm.{label}"].is_regression else "clustering"
        layouts.append(Layout(label, kind, config.document.seed, binding.axes, binding.nodes))
    binder.refuse_unused()
    refuse_too_many(layouts)
    study = Study(tuple(layouts), binder.functions, config.document.time_limit)
    with global_generator_kept():
        shapes = list(_shapes(_as_workers_get_it(study)))
    study = replace(study, layouts=tuple(_sized(study, layout, shapes) for layout in layouts))
    return replace(study, largest_fit=max(_footprints(study, shapes), default=Footprint()))


def refuse_too_many(layouts: list[Layout]) -> None:
    cells = sum(layout.n_samples * layout.n_settings for layout in layouts)
    if cells > MOST_CELLS:
        raise SweepError(
            f"The grid has {cells:,} cells, and the limit is {MOST_CELLS:,}. Split it into several stores."
        )
    for layout in layouts:
        for count, what in (
            (layout.n_samples, "samples"),
            (layout.n_settings, f"settings of {layout.algorithm}"),
        ):
            if count > MOST_PER_SIDE:
                raise SweepError(f"The grid has {count:,} {what}, and the limit is {MOST_PER_SIDE:,}.")


@contextmanager
def global_generator_kept() -> Iterator[None]:
    """Calling a user's function seeds the global generators, which in this process are the user's."""
    numpys, pythons = np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        np.random.set_state(numpys)
        random.setstate(pythons)


def _as_workers_get_it(study: Study) -> Study:
    """A copy, so that trying a dataset's function changes nothing in the user's process."""
    try:
        return cast(Study, pickle.loads(pack(study)))
    except SweepError:
        for key, function in study.functions.items():
            pack(function, key)
        raise


def _cube_names(labels: tuple[Value, ...]) -> list[str]:
    names = [text(label) for label in labels]
    for name in names:
        if re.search(r"[/\\]|^[.\s]|^__|\s$|^$|^zarr\.json$", name) or len(name.encode()) > 200:
            raise SweepError(
                f"grid.algorithm: {name!r} cannot name a cube, which is a folder. A label has no slash, "
                "does not start with a dot or two underscores, and has no space at either end."
            )
        if sum(other.lower() == name.lower() for other in names) > 1:
            raise SweepError(f"grid.algorithm: two labels differ from {name!r} in letter case at most.")
    return names


def _shapes(study: Study) -> Iterator[_Shape]:
    layout = study.layouts[0]
    largest_epsilon = float(layout.axes["epsilon"][-1])
    for label in layout.axes["dataset"]:
        key = f"dataset.{text(label)}"
        swept = layout.nodes[key].swept
        ranges = [_telling(layout.axes[dim][:1] if dim == "repeat" else layout.axes[dim]) for dim in swept]
        for values in itertools.product(*ranges):
            given = dict(zip(swept, values, strict=True))
            try:
                raw, _ = study.raw_dataset({"dataset": label, "repeat": 0} | given)
                data = prepare(raw)
            except Exception as error:
                cause = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
                raise SweepError(f"{key}{f' ({describe(given)})' * bool(given)}: {cause}") from error
            n_clean, n_features = data.X.shape
            yield _Shape(
                label=text(label),
                kind="clustering" if data.y is None else "regression",
                truth=truth_kind(raw),
                n_points=n_clean + count_outliers(n_clean, largest_epsilon),
                n_features=n_features,
                n_clusters=data.n_clusters or 0,
                has_outlines=data.outlines is not None and n_features == 2,
                features=data.feature_names,
            )


def _telling(values: tuple[Value, ...]) -> tuple[Value, ...]:
    """The values at which a dataset may be largest: the ends of an axis of numbers, or else all."""
    return (values[0], values[-1]) if len(values) > 2 and all(map(is_number, values)) else values


def _sized(study: Study, layout: Layout, shapes: list[_Shape]) -> Layout:
    """Check that the method suits the data, and size the cube's arrays."""
    root = layout.nodes[layout.root]
    asked = layout.axes["n_clusters"] if "n_clusters" in root.swept else [root.fixed.get("n_clusters")]
    most_asked = max((int(count) for count in asked if count and is_number(count)), default=0)
    for shape in shapes:
        if shape.kind != layout.kind:
            raise SweepError(
                f"{layout.root} is a {layout.kind} method, but dataset.{shape.label} is for {shape.kind}. "
                "Give each kind its own config. A function whose second parameter is y is a regression."
            )
        if shape.kind == "clustering" and not (shape.n_clusters or most_asked):
            raise SweepError(f"dataset.{shape.label} has no labels, so it must say its n_clusters.")
    for key, function in study.functions.items():
        if layout.kind == "clustering" and getattr(function.call, "regression_only", False):
            raise SweepError(f"{key} needs a response, so it suits only regression datasets.")
    n_features = max(shape.n_features for shape in shapes)
    sizes = {"point": min(PREVIEW_POINTS, max(shape.n_points for shape in shapes))}
    extras = []
    if layout.kind == "regression":
        sizes |= {"feature": n_features + 1, "term": n_features + 1}
    else:
        counts = [max(shape.n_clusters, most_asked * (shape.truth == "clean fit")) for shape in shapes]
        sizes |= {"feature": n_features, "cluster": max(counts)}
        extras += ["centers_from_labels"] * study.functions[layout.root].is_estimator
        if any(shape.has_outlines for shape in shapes):
            extras.append("conics")
            sizes["monomial"] = len(MONOMIALS)
    datasets = {shape.label: {"truth": shape.truth, "features": list(shape.features)} for shape in shapes}
    return replace(layout, sizes=sizes, extras=tuple(extras), datasets=datasets)


def _footprints(study: Study, shapes: list[_Shape]) -> Iterator[Footprint]:
    """The declared memory of each method's settings on the largest sample."""
    shape = max(shapes, key=lambda shape: shape.n_points)
    for layout in study.layouts:
        function = study.functions[layout.root]
        estimate: Any = getattr(function.call, "peak_bytes", None)
        settings = Placement(layout, layout).settings.distinct if estimate else np.array([])
        for setting in settings[:: len(settings) // 200 + 1]:
            at = layout.coordinates(layout.sample_axes, layout.n_samples - 1)
            arguments = study.arguments(
                layout, layout.root, at | layout.coordinates(layout.setting_axes, setting)
            )
            advice = "Use fewer points"
            if "rank" in function.parameters:
                advice = f"To approximate the kernel, set rank = 200 or so under [{layout.root}]"
            yield Footprint(
                estimate(shape.n_points, shape.n_features, max(shape.n_clusters, 1), arguments),
                f"{layout.algorithm} on {shape.n_points:,} points of {shape.label}",
                advice,
            )
