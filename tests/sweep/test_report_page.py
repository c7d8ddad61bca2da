"""The HTML report: what it answers, and how it renders in a browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

import algorithms
import sweep
from sweep.report import page
from tests.sweep import synthetic
from tests.sweep.servers import lacking

pytestmark = pytest.mark.slow

WIDTHS = (1280, 375)
# Frames give exact widths, which a headless window does not below 500 pixels.
HARNESS = """<body>%s<script>
const measure = ({contentDocument: page, contentWindow: view}) => {
  const all = selector => [...page.querySelectorAll(selector)];
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    scrolled: all(".scroll:has(table)").filter(box => box.scrollWidth > box.clientWidth).length,
    images: all("img").map(image => image.naturalWidth),
    scripts: page.scripts.length,
    links: all("[src], [href]").map(node => node.src?.slice(0, 5) ?? node.getAttribute("href")),
    requests: view.performance.getEntriesByType("resource").map(entry => entry.name),
    cells: all("td, h2, summary").map(node => node.textContent),
  };
};
const panes = [...document.querySelectorAll("iframe")];
onload = () => document.body.textContent = JSON.stringify(panes.map(measure));
</script>"""


@pytest.fixture
def words(tmp_path, monkeypatch):
    """The text of a report, without the figures, which take a while to draw."""
    monkeypatch.setattr(page, "pictures", lambda *_: [])

    def read(cubes, **options):
        sweep.write_report(cubes, tmp_path / "report.html", **options)
        body = (tmp_path / "report.html").read_text(encoding="utf-8").partition("<body>")[2]
        return " ".join(html.unescape(re.sub("<[^>]+>", " ", body)).split())

    return read


def test_the_answer_comes_first_and_is_given_for_each_epsilon(words):
    text = words(synthetic.study(noise=0, datasets=["iris"]))
    answer = text.partition("Each method at its best setting")[0]
    assert (
        "symnmf with kernel=gaussian, sigma=0.25 has the least bias with 0% to 30% uniform outliers: 0.175"
        in answer
    )
    assert "lead over kernel_kmeans, the next best, is more than noise" in answer
    assert 'holds up to 30% uniform outliers, but those may be mild: set contamination = "worst"' in answer
    assert "20% symnmf kernel=gaussian, sigma=0.25 0.200" in text
    assert "unfinished" not in text and "python 3.11.0" in text and "0123abcd" in text


def test_ties_edges_breakdown_and_unconverged_fits_are_said(words):
    def method(name, seed):
        options = {"settings": {"trim": [0.1, 0.2]}, "noise": 0.1, "seed": seed}
        return synthetic.cube(name, lambda c: 0.2 + 6 * c.epsilon - c.trim, **options)

    a, b = method("a", 1), method("b", 2)
    text = words(synthetic.tree(a.assign(converged=a.converged & (a.repeat > 0)), b))
    assert re.search(
        "It breaks down at 20% outliers .* Within noise of it: [ab]. Its best trim is at the edge", text
    )
    assert "4 fits not converged" in text and "a 80 8 0 0 b 80 0 0 0" in text
    assert (
        text.partition("If you know")[2].partition("Every method and")[0].count("broken down") == 2
    )  # at 20% and 30%


def test_a_half_finished_store_answers_what_it_can(words):
    text = words(synthetic.half_finished())
    assert "unfinished: 650 of 2,000 fits are pending" in text
    assert (
        "has the least bias so far with 0% to 10% uniform outliers" in text and "leaves out 20%, 30%" in text
    )
    assert "symnmf, 54 fits: ValueError: no luck" in text
    assert not re.search(r"\b(nan|inf|None)\b", text)


@pytest.mark.parametrize(
    ("spoil", "message"), [(synthetic.pending, "No results yet"), (synthetic.failed, "No method finished")]
)
def test_a_store_without_results_says_so(tmp_path, spoil, message):
    cube = spoil(synthetic.study()["symnmf"].to_dataset(), lambda c: c.repeat >= 0)
    page.write_report(synthetic.tree(cube), tmp_path / "report.html")
    assert message in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_fit_that_is_stored_in_several_cells_counts_once(words):
    assert "kmeans 210 0 0 0" in words(synthetic.far_outliers())  # 10 at ε = 0, and 2 × 5 × 2 × 10


def test_a_choice_that_does_not_hold_on_other_repeats_is_explained(words):
    def bias(c):
        return c.epsilon * (1 + 4 * ((c.trim == 0.1) & (c.repeat == 0)) + 0.1 * (c.trim == 0.2))

    cube = synthetic.cube("a", bias, settings={"trim": [0.1, 0.2]})
    text = words(cube.assign_coords(truth=("dataset", ["clean fit"])))
    assert re.search("trim=0.2 0.21[78]", text) and "varies between repeats (this one gives 0.165)" in text
    assert "bias only measures stability" in text and " 10% a " in text and " 0% a " not in text


def test_shares_that_break_every_method_do_not_choose_the_setting(words):
    def bias(c):
        return c.trim + (c.epsilon > 0.25) * c.distance / c.trim

    cube = synthetic.cube("a", bias, samples={"distance": [1e6]}, settings={"trim": [0.1, 0.2]})
    assert sweep.tune(cube).best_trim == 0.2 and sweep.tune(cube, up_to=0.2).best_trim == 0.1
    text = words(cube)
    assert "trim=0.1 has the least bias with 0% to 20% uniform outliers: 0.100" in text
    assert "No method holds beyond 20%" in text


def test_every_method_has_its_best_setting_at_each_epsilon(words):
    text = words(synthetic.study(noise=0, datasets=["iris"]))
    at_a_fifth = re.search("its best setting at 20% (.*?) Every method", text)[1]
    assert "2 kernel_kmeans kernel=gaussian, sigma=0.25 0.300" in at_a_fifth


@pytest.mark.parametrize(
    ("bias", "samples", "headline"),
    [
        (lambda c: 2 + c.epsilon, {}, "No method comes near the truth, even without outliers."),
        (lambda c: 0.1 + c.epsilon * c.distance, {"distance": [1e3]}, "No method withstands even 10%"),
    ],
)
def test_the_headline_names_no_winner_among_broken_methods(words, bias, samples, headline):
    text = words(synthetic.tree(*(synthetic.cube(name, bias, samples=samples) for name in "ab")))
    assert text.partition(" blobs")[2].startswith(f" {headline}")


@pytest.mark.parametrize(
    ("old", "expected"),
    [
        ([0, 0.1], "with 0% to 10% uniform outliers: 0.150.* The mean leaves out 20%, 30%"),
        ([0.05], "new has the least bias with 0% to 30% uniform outliers: 0.250"),
    ],
)
def test_a_method_that_met_other_shares_does_not_falsify_the_mean(words, old, expected):
    cubes = [
        synthetic.cube("new", lambda c: 0.1 + c.epsilon),
        synthetic.cube("old", lambda c: 0.2 + c.epsilon, samples={"epsilon": old}),
    ]
    assert re.search(expected, words(synthetic.tree(*cubes)))


def test_many_scenarios_are_all_ranked_and_lead_with_mean_ranks(words):
    samples = {"dataset": [f"set{number:02}" for number in range(12)]}
    good = synthetic.cube("good", lambda c: 0.1 + 4 * c.epsilon * (c.dataset == "set11"), samples=samples)
    text = words(synthetic.tree(good, synthetic.cube("fair", lambda c: 0.2, samples=samples)))
    lead = text.partition("Mean ranks over")[0]
    assert "good has the best mean rank by bias in 12 cases" in lead and "1.08 of 2 methods" in lead
    assert "on set11, it breaks down at 30% outliers (uniform)" in lead
    assert "set11 : fair has the least bias" in text


def test_each_method_and_number_has_its_line(words):
    mine = synthetic.cube("mine", lambda c: 0.1).assign_attrs(description="Means of ``k`` groups.")
    text = words(synthetic.tree(mine, synthetic.cube("kmeans", lambda c: 0.2)), by="ari")
    assert "mine Means of k groups." in text and f"kmeans {algorithms.kmeans.__doc__[:12]}" in text
    assert "ari The adjusted Rand index" in text and "bias The distance between" in text


def test_one_repeat_claims_no_lead(words):
    text = words(synthetic.study().isel(repeat=[0]))
    assert "too few repeats" in text and "scored on the repeat that chose it" in text
    assert "more than noise" not in text


def test_the_report_replaces_only_a_web_page(tmp_path):
    with pytest.raises(sweep.SweepError, match=r"ends in \.html"):
        page.write_report(synthetic.study(), tmp_path / "data.csv")


def measure_in_browser(chromium, folder):
    frames = "".join(f'<iframe src="report.html" width="{width}"></iframe>' for width in WIDTHS)
    (folder / "harness.html").write_text(HARNESS % frames)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    flags += "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    command = [
        chromium,
        *flags.split(),
        f"--user-data-dir={folder / 'profile'}",
        (folder / "harness.html").as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, check=True, timeout=120, encoding="utf-8").stdout
    return json.loads(html.unescape(re.search("<body>(.*)</body>", shown, re.DOTALL)[1]))


def test_the_page_fits_desktop_and_phone_fetches_nothing_and_keeps_labels_as_text(tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        lacking("chromium")
    labels = [*synthetic.ODD_LABELS, "a_very_long_label_" * 4]
    options = {"samples": {"dataset": ["<img src=x>"]}, "noise": 0.1}
    cubes = [
        synthetic.cube(label, lambda c, i=i: 0.1 * i + c.epsilon, **options) for i, label in enumerate(labels)
    ]
    cubes[1] = synthetic.failed(cubes[1], lambda c: c.repeat == 0, "<script>alert(1)</script>")
    page.write_report(synthetic.tree(*cubes), tmp_path / "report.html")
    desktop, phone = measure_in_browser(chromium, tmp_path)
    for seen in (desktop, phone):
        assert (seen["overflow"], seen["scrolled"], seen["scripts"], seen["requests"]) == (0, 0, 0, [])
        assert seen["images"] and all(seen["images"])
        assert all(link.startswith(("data:", "#")) for link in seen["links"])
        assert {*labels, "<img src=x>", f"{labels[1]}, 4 fits: <script>alert(1)</script>"} <= set(
            seen["cells"]
        )
