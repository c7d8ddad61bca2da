"""Write docs/reference.md from the docstrings of the public names: python docs/reference.py"""

import inspect
import re
import textwrap
from pathlib import Path

import algorithms
import sweep

PAGE = Path(__file__).with_suffix(".md")
INTRODUCTION = """\
# Python reference

`python docs/reference.py` makes this page from the docstrings, which `help()` shows too.
"""


def public_names():
    """By heading, each public name with its object."""
    groups = {}
    for module in (sweep, algorithms):
        members = {name: getattr(module, name) for name in module.__all__}
        groups[module.__name__] = {name: each for name, each in members.items() if not inspect.ismodule(each)}
    drawing = {function.__name__: function for function in (*sweep.plot.KINDS.values(), sweep.plot.save)}
    groups["sweep.plot"] = drawing
    for module in (algorithms.kernels, algorithms.fuzzifiers, algorithms.losses):
        groups[module.__name__] = module.BUILT_IN
    return groups


def signature(member):
    """Without annotations, which the docstring gives in words."""
    if not inspect.isfunction(member):
        return ""
    found = inspect.signature(member)
    bare = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    return re.sub(r"<.*?>", "...", str(found.replace(parameters=bare, return_annotation=found.empty)))


def as_markdown(docstring):
    """A NumPy-style docstring: its sections become lists, and its examples a block."""
    summary, *sections = re.split(r"\n\n([A-Z][\w ]+)\n-{3,}\n", docstring.replace("``", "`"))
    parts = [summary]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append("```pycon\n" + re.sub(r" +# doctest:.*", "", body) + "\n```")
        elif title in ("Notes", "References"):
            parts.append(body)
        else:
            entries = re.findall(r"^(\S.*)((?:\n(?: +.*|(?=\n )))*)", body, re.M)
            parts.append(f"**{title}**\n\n" + "\n".join(list_item(*entry) for entry in entries))
    return "\n\n".join(parts)


def list_item(head, description):
    name, _, kind = head.partition(" : ")
    words = " ".join(textwrap.dedent(description).split())
    return f"- `{name}`" + (f", *{kind}*" if kind else "") + (f": {words}" if words else "")


def page():
    groups = public_names()
    parts = [INTRODUCTION]
    for heading, members in groups.items():
        links = (f"[{name}](#{(heading + name).replace('.', '').lower()})" for name in members)
        parts.append(f"**`{heading}`**: {', '.join(links)}\n")
    for heading, members in groups.items():
        parts.append(f"## {heading}\n")
        for name, member in members.items():
            parts.append(f"### {heading}.{name}\n")
            if call := signature(member):
                parts.append(f"`{name}{call}`\n")
            parts.append(as_markdown(inspect.getdoc(member)) + "\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
