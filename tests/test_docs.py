"""The docs' code runs, and their links lead somewhere.

A block whose first line is a comment with a file's name is that file, or with ", continued" the rest of it.
Other ``python`` blocks, and the ``sweep`` lines of ``sh`` blocks, run in order.
"""

import ast
import inspect
import re
import runpy
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from sklearn.datasets import load_iris

import algorithms
from sweep import catalog

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
METHOD_PAGES = sorted(ROOT.glob("docs/methods/*.md"))
SHARED_PARAMETERS = {"init", "n_init", "max_iter", "tol", "rng"}


def blocks(page):
    return re.findall(r"^```(python|toml|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def has_code(page):
    return any(language == "python" or code.startswith("sweep") for language, code in blocks(page))


@pytest.mark.parametrize("page", list(filter(has_code, PAGES)), ids=lambda page: page.name)
@pytest.mark.slow
def test_the_code_of_a_page_runs(page, cli):
    plt.switch_backend("agg")
    if "runs/quickstart.zarr" in page.read_text(encoding="utf-8"):
        cli("run", "quickstart")
    iris = load_iris(as_frame=True)
    iris.data.assign(species=iris.target_names[iris.target]).to_csv("survey.csv", index=False)
    names = {"__name__": "__main__"}
    for language, code in blocks(page):
        if named := re.match(r"# (\w+\.(?:py|toml))(, continued)?\n", code):
            with Path(named[1]).open("a" if named[2] else "w", encoding="utf-8") as file:
                file.write(code)
        elif language == "python":
            exec(compile(code, page, "exec"), names)
        elif language == "sh":
            for line in re.findall(r"^sweep (.*)", code, re.M):
                status, printed = cli(*shlex.split(line, comments=True))
                assert status == 0, printed
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_every_built_in_is_described():
    pages = [ROOT / "docs/methods.md", ROOT / "docs/data.md", *METHOD_PAGES]
    described = "".join(page.read_text(encoding="utf-8") for page in pages)
    assert [
        name for role in catalog.ROLES for name in catalog.names(role) if f"`{name}`" not in described
    ] == []


@pytest.mark.parametrize("name", catalog.names("algorithm"))
def test_a_methods_entry_gives_its_own_parameters_with_their_defaults(name):
    text = "".join(page.read_text(encoding="utf-8") for page in METHOD_PAGES)
    level, entry = re.search(rf"^(#+) {name}\n(.*?)(?=^#|\Z)", text, re.M | re.S).groups()
    if level == "###":  # the cluster shapes, whose section gives what they have in common
        entry += re.search(r"^## Cluster shapes\n(.*?)^#", text, re.M | re.S)[1]
    stated = dict(reversed(re.findall(r"`(\w+) = ([^`]+)`", entry)))  # the first mention counts
    for parameter in inspect.signature(getattr(algorithms, name)).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and parameter.name not in SHARED_PARAMETERS:
            assert ast.literal_eval(stated[parameter.name]) == parameter.default, parameter.name


def test_a_method_needs_a_config_of_at_most_fifteen_lines():
    (config,) = [code for language, code in blocks(ROOT / "docs/your-method.md") if language == "toml"]
    assert len(config.splitlines()) <= 15


def test_the_reference_is_what_the_docstrings_say():
    reference = runpy.run_path(str(ROOT / "docs/reference.py"))
    assert reference["PAGE"].read_text(encoding="utf-8") == reference["page"](), (
        "Run python docs/reference.py"
    )


def test_every_public_function_documents_its_parameters_and_has_an_example():
    lacking = []
    for heading, members in runpy.run_path(str(ROOT / "docs/reference.py"))["public_names"]().items():
        for name, member in members.items():
            if inspect.isfunction(member):
                words = inspect.getdoc(member)
                listed = " ".join(
                    re.findall(r"^(\S[^:\n]*)(?: :.*)?$", words.partition("Parameters\n")[2], re.M)
                )
                needed = [*inspect.signature(member).parameters, *([] if ">>>" in words else ["an example"])]
                lacking += [
                    f"{heading}.{name}: {each}" for each in needed if each not in re.findall(r"\w+", listed)
                ]
    assert lacking == []
