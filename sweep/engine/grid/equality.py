"""The one rule for which cells are the same fit: two cells are, if they differ only on axes that they ignore.

A store records the rule in each cube's ``applies`` attribute. The driver and the analyses both read it
through ``depends_on``.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from sweep.engine.config.values import as_array

if TYPE_CHECKING:
    from sweep.engine.grid.layout import Layout

# For each axis that only some cells use, the values of other axes at which they do.
# For example {"sigma": {"kernel": ["gaussian"]}}.
Rules = dict[str, dict[str, list[Any]]]


def depends_on(axis: str, coords: Mapping[Any, Any], rules: Mapping[str, Any]) -> Any:
    """Whether cells use ``axis``. ``coords`` holds one cell's values, or arrays of them that broadcast."""
    conditions = rules.get(axis)
    if not conditions or any(parent not in coords for parent in conditions):
        return True
    is_used = False
    for parent, values in conditions.items():
        is_used = is_used | (_is_among(coords[parent], values) & depends_on(parent, coords, rules))
    return is_used


def _is_among(found: Any, values: list[Any]) -> Any:
    if hasattr(found, "dims"):  # an xarray Variable keeps its dimensions
        return found.to_base_variable().copy(data=np.isin(found.values, values))
    return np.isin(found, values) if isinstance(found, np.ndarray) else found in values


def rules_of(layout: "Layout") -> Rules:
    always: set[str] = set()
    places: dict[str, dict[str, set[int]]] = {}

    def visit(key: str, condition: tuple[str, list[int]] | None) -> None:
        """``condition`` is the nearest choice that brings the node in: an axis, and places on it."""
        node = layout.nodes[key]
        for dim, idle in node.idle_at.items():
            if idle in layout.axes.get(dim, ()):
                condition = dim, [place for place, value in enumerate(layout.axes[dim]) if value != idle]
        for dim in node.swept:
            if condition is None:
                always.add(dim)
            elif dim != condition[0]:
                places.setdefault(dim, {}).setdefault(condition[0], set()).update(condition[1])
        for role in node.takes:
            for child, place in layout.children(node, role).items():
                visit(child, condition if place is None else (role, [place]))

    for root in (*layout.sample_roots, layout.root):
        visit(root, None)
    return {
        dim: {parent: as_array(layout.axes[parent])[sorted(at)].tolist() for parent, at in conditions.items()}
        for dim, conditions in places.items()
        if dim not in always
    }
