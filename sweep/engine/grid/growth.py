"""How a stored layout and a config's become one, and what forbids that."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sweep.engine.config.values import as_coordinate, ordered, text
from sweep.engine.grid.layout import SAMPLE, UNKNOWN, Layout, MeasureVersion, Node, label_of, role_of
from sweep.engine.grid.outputs import Outputs

# In a recorded value such as "<function 0123456789abcdef>". An array or a table holds no code.
_CODE_DIGEST = re.compile(r"(?<!<ndarray)(?<!<DataFrame) [0-9a-f]{16}(?=>)")


@dataclass(frozen=True)
class Change:
    """Something that makes a config another experiment, as opposed to more of the same."""

    words: str
    is_code: bool = False  # which may leave the results as they were, so that a user can accept it


def shared_changes(old: Layout, new: Layout) -> Iterator[Change]:
    """What makes two cubes mean different things by one label: their samples and shared functions."""
    if old.seed != new.seed:
        yield Change(f"seed was {old.seed} and is now {new.seed}")
    if old.roles != new.roles or _inner_axes(old) != _inner_axes(new):
        yield Change(f"the samples' axes were {old.sample_axes} and are now {new.sample_axes}")
    for key in sorted(old.nodes.keys() & new.nodes.keys() - {SAMPLE, *new.measures}):
        was, now = old.nodes[key], new.nodes[key]
        yield from _source_changes(key, was, now)
        if new.makes_sample(key):
            yield from _parameter_changes(key, was, now)


def changes(old: Layout, new: Layout) -> Iterator[Change]:
    """Between two layouts of one cube."""
    yield from shared_changes(old, new)
    if old.sample_axes_read != new.sample_axes_read:
        yield Change(
            f"{new.root} followed the data's axes {old.sample_axes_read}, and now {new.sample_axes_read}"
        )
    for dim in sorted({*old.sample_axes} & {*new.setting_axes} | {*old.setting_axes} & {*new.sample_axes}):
        yield Change(f"the axis {dim} has moved between the data and the method")
    for key in sorted(old.nodes.keys() & new.nodes.keys()):
        was, now = old.nodes[key], new.nodes[key]
        if new.makes_sample(key) or key in new.measures:
            continue
        yield from _parameter_changes(key, was, now)
        for dim in sorted(({*was.swept} ^ {*now.swept}) & {*old.sample_axes, *new.sample_axes}):
            yield Change(f"{key}.{dim} follows the data's axis of that name in only one of the two")
        for role in sorted({*now.takes} - {*was.takes}):
            if text(was.in_force.get(role)) != "none":
                yield Change(f"{key}.{role} was the function's own default and is now a {role} of the sweep")
    yield from _clashes(old, new)


def merged(old: Layout, new: Layout) -> Layout:
    """The layout that holds the cells of both. Old results lie at the values that were in force."""
    axes = {dim: [*old.axes.get(dim, ()), *new.axes.get(dim, ())] for dim in old.axes | new.axes}
    del axes["repeat"]
    nodes = old.nodes | new.nodes
    for key in old.nodes.keys() & new.nodes.keys():
        was, now = old.nodes[key], new.nodes[key]
        swept = sorted({*was.swept, *now.swept})
        for node in (was, now):
            for dim in {*swept} - {*node.swept}:
                axes[dim].append(as_coordinate(node.in_force[dim]))
        nodes[key] = replace(
            now,
            swept=tuple(swept),
            takes=tuple(sorted({*was.takes, *now.takes})),
            fixed={name: value for name, value in now.fixed.items() if name not in swept},
            defaults={name: value for name, value in now.defaults.items() if name not in swept},
        )
    coordinates = {
        name: replace(each, by_value=old.coordinates.get(name, each).by_value | each.by_value)
        for name, each in new.coordinates.items()
    }
    grown = replace(
        new,
        axes={dim: ordered(values) for dim, values in axes.items()},
        nodes=nodes,
        outputs=kept_outputs(old, new.measures).merged(new.outputs),
        # One that has left the config misses the new cells, so it gets a revision that none has.
        measures={name: replace(each, revision=0) for name, each in old.measures.items()} | new.measures,
        unfilled=old.unfilled,
        coordinates=coordinates,
        attributes={name: _united(old.attributes.get(name), value) for name, value in new.attributes.items()},
    )
    return grown.with_repeats(max(old.n_repeats, new.n_repeats))


def outdated_measures(old: Layout, measures: Mapping[str, MeasureVersion]) -> list[str]:
    """Those that the stored cells lack, or hold in another version."""
    return [name for name, version in measures.items() if old.measures.get(name) != version]


def kept_outputs(old: Layout, measures: Mapping[str, MeasureVersion]) -> Outputs:
    """The stored outputs, without those of measures that now mean something else."""
    replaced = {
        name
        for name, version in old.measures.items()
        if name in measures and version.fingerprint not in (measures[name].fingerprint, UNKNOWN)
    }
    variables = {}
    for name, variable in old.outputs.variables.items():
        direction = measures.get(variable.measure, MeasureVersion()).maximise
        if variable.measure not in replaced:
            variables[name] = variable if direction is None else replace(variable, maximise=direction)
    return replace(old.outputs, variables=variables)


def without_replaced_measures(old: Layout, measures: Mapping[str, MeasureVersion]) -> Layout:
    """For a cube that has left the config, so that one name never means two things in a store."""
    outputs = kept_outputs(old, measures)
    gone = {v.measure for name, v in old.outputs.variables.items() if name not in outputs.variables}
    if outputs == old.outputs:
        return old
    left = {name: version for name, version in old.measures.items() if name not in gone}
    return replace(old, outputs=outputs, measures=left)


def with_accepted_code(old: Layout, layouts: Sequence[Layout]) -> Layout:
    """For a cube that has left the config, so that one change of code need not be accepted twice."""
    current = {key: node for layout in layouts for key, node in layout.nodes.items()}
    nodes = dict(old.nodes)
    for key in old.nodes.keys() & current.keys():
        was, now = old.nodes[key], current[key]
        if was.fingerprint == UNKNOWN:
            continue
        nodes[key] = replace(was, fingerprint=now.fingerprint)
        if old.makes_sample(key):  # its values can differ only by being code, such as a helper
            values = {name: value for name, value in was.in_force.items() if name in now.swept}
            values |= {name: value for name, value in now.in_force.items() if name not in was.swept}
            nodes[key] = replace(
                nodes[key],
                fixed={name: value for name, value in values.items() if name in was.fixed},
                defaults={name: value for name, value in values.items() if name not in was.fixed},
                secrets=now.secrets,
            )
    return replace(old, nodes=nodes)


def _inner_axes(layout: Layout) -> set[str]:
    return layout.axes.keys() & layout.roles.inner_axes


def _united(old: Any, new: Any) -> Any:
    return old | new if isinstance(old, dict) and isinstance(new, dict) else new


def _source_changes(key: str, was: Node, now: Node) -> Iterator[Change]:
    if was.fingerprint not in (now.fingerprint, UNKNOWN):
        words = f"{key} has changed (it was {was.fingerprint}, and is now {now.fingerprint})"
        yield Change(words, is_code=not now.fingerprint.startswith("data "))


def _parameter_changes(key: str, was: Node, now: Node) -> Iterator[Change]:
    if was.secrets not in (now.secrets, UNKNOWN):
        yield Change(f"{key} is given another value under a name that the store hides", is_code=True)
    for name in sorted({*was.swept, *was.in_force, *now.swept, *now.in_force}):
        before, after = _state(was, name), _state(now, name)
        if was.fingerprint == UNKNOWN and _CODE_DIGEST.sub("", before) == _CODE_DIGEST.sub("", after):
            continue  # the digests of its helpers cannot be compared either
        is_new_default = before == "not set" and name in now.defaults
        is_now_an_axis = "swept" in (before, after) and "not set" not in (before, after)
        if before != after and not is_new_default and not is_now_an_axis:
            is_own_default = name in was.defaults and name not in now.fixed
            is_code = is_own_default or bool(_CODE_DIGEST.search(before) and _CODE_DIGEST.search(after))
            where = f"{key}.{name}" if label_of(key) else name
            yield Change(f"{where} was {before} and is now {after}", is_code and after != "swept")


def _state(node: Node, name: str) -> str:
    if name in node.swept:
        return "swept"
    if name not in node.in_force:
        return "not set"
    value = node.in_force[name]
    return repr(value) if isinstance(value, str) and value != "none" else text(value)


def _clashes(old: Layout, new: Layout) -> Iterator[Change]:
    """A parameter that becomes an axis must have had one value in all the functions of a fit."""
    for layout, other in ((old, new), (new, old)):
        values: dict[str, dict[str, set[str]]] = {}  # by parameter and role
        for key, node in layout.nodes.items():
            for name in {*node.swept, *other.nodes.get(key, node).swept}:
                values.setdefault(name, {}).setdefault(role_of(key), set()).add(_state(node, name))
        for name, roles in sorted(values.items()):
            if len(roles) > 1 and len(set().union(*roles.values())) > 1:
                yield Change(
                    f"{name} is one axis for the {' and '.join(sorted(roles))} in only one of the two"
                )
