"""How a stored layout and a config's become one, and what forbids that."""

from collections.abc import Iterator
from dataclasses import replace

from sweep.engine.config.values import as_coordinate, ordered, text
from sweep.engine.grid.layout import SAMPLE, SAMPLE_ROLES, Layout, Node, role_of


def shared_changes(old: Layout, new: Layout) -> Iterator[str]:
    """What makes two cubes mean different things by one label: their samples, components and metrics."""
    if old.seed != new.seed:
        yield f"seed was {old.seed} and is now {new.seed}"
    for key in sorted(old.nodes.keys() & new.nodes.keys() - {SAMPLE}):
        was, now = old.nodes[key], new.nodes[key]
        if role_of(key) in (*SAMPLE_ROLES, "metric") or was.fingerprint != now.fingerprint:
            yield from _node_changes(key, was, now)


def changes(old: Layout, new: Layout) -> Iterator[str]:
    """What makes ``new`` another experiment, as opposed to more of the same. May name a change twice."""
    yield from shared_changes(old, new)
    if old.sample_axes_read != new.sample_axes_read:
        yield f"{new.root} followed the data's axes {old.sample_axes_read}, and now {new.sample_axes_read}"
    if old.metrics != new.metrics:
        yield f"the metrics were {old.metrics} and are now {new.metrics}"
    for dim in sorted({*old.sample_axes} & {*new.setting_axes} | {*old.setting_axes} & {*new.sample_axes}):
        yield f"the axis {dim} has moved between the data and the method"
    for key in sorted(old.nodes.keys() & new.nodes.keys()):
        was, now = old.nodes[key], new.nodes[key]
        if role_of(key) not in SAMPLE_ROLES:
            yield from _node_changes(key, was, now)
            for dim in sorted(({*was.swept} ^ {*now.swept}) & {*old.sample_axes, *new.sample_axes}):
                yield f"{key}.{dim} follows the data's axis of that name in only one of the two"
            for role in sorted({*now.takes} - {*was.takes}):
                if text(was.in_force.get(role)) != "none":
                    yield f"{key}.{role} was the function's own default and is now a {role} of the sweep"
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
    grown = replace(
        new,
        axes={dim: ordered(values) for dim, values in axes.items()},
        nodes=nodes,
        sizes={dim: max(size, old.sizes.get(dim, 0)) for dim, size in (old.sizes | new.sizes).items()},
        extras=tuple(sorted({*old.extras, *new.extras})),
        datasets=old.datasets | new.datasets,
    )
    return grown.with_repeats(max(len(old.axes["repeat"]), len(new.axes["repeat"])))


def _node_changes(key: str, was: Node, now: Node) -> Iterator[str]:
    if was.fingerprint != now.fingerprint:
        yield f"{key} has changed (it was {was.fingerprint}, and is now {now.fingerprint})"
        return
    for name in sorted({*was.swept, *was.in_force, *now.swept, *now.in_force}):
        before, after = (_state(node, name) for node in (was, now))
        is_new_default = before == "not set" and name in now.defaults  # a later release added it
        if (
            before != after
            and not is_new_default
            and ("not set" in (before, after) or "swept" not in (before, after))
        ):
            yield f"{key}.{name} was {before} and is now {after}".removeprefix("outliers.")


def _state(node: Node, name: str) -> str:
    if name in node.swept:
        return "swept"
    if name not in node.in_force:
        return "not set"
    value = node.in_force[name]
    return repr(value) if isinstance(value, str) and value != "none" else text(value)


def _clashes(old: Layout, new: Layout) -> Iterator[str]:
    """A parameter that becomes an axis must have had one value in all the functions of a fit."""
    for layout, other in ((old, new), (new, old)):
        values: dict[str, dict[str, set[str]]] = {}  # by parameter and role
        for key, node in layout.nodes.items():
            for name in {*node.swept, *other.nodes.get(key, node).swept}:
                values.setdefault(name, {}).setdefault(role_of(key), set()).add(_state(node, name))
        for name, roles in sorted(values.items()):
            if len(roles) > 1 and len(set().union(*roles.values())) > 1:
                yield f"{name} is one axis for the {' and '.join(sorted(roles))} in only one of the two"
