"""The page of `warpwood explain --report`."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import warpwood as ww
from tests.cli.running import run
from tests.forests.explain.samples import with_covers
from tests.forests.handmade import among, forest_of, leaf, random_forest, split
from tests.forests.report.pages import MARKUP, Page
from warpwood.forests.explain import engines, survey

NAMES = [MARKUP[0], "city " + "long" * 60, "unused"]
CITIES = ("Oslo", MARKUP[1])
# A frame has the width of the screen under test, which a headless window cannot go down to.
FRAMED = """<body><script>
const page = %s.replace(/<meta http-equiv[^>]*>/, "");
for (const width of [1200, 400]) {
  const frame = Object.assign(document.createElement("iframe"), {width, srcdoc: page});
  frame.onload = () => {
    const root = frame.contentDocument.documentElement, boxes = (selector) =>
      [...root.querySelectorAll(selector)].map((each) => each.getBoundingClientRect());
    const rights = boxes("circle, td").map((box) => box.right);
    document.body.appendChild(document.createElement("pre")).textContent = JSON.stringify({
      spill: Math.max(root.scrollWidth, ...rights) - root.clientWidth,
      cut: [...root.querySelectorAll("td.number")].some((td) => td.scrollWidth > td.clientWidth),
      narrowest: Math.min(...boxes("svg").map((box) => box.width)),
    });
    frame.remove();
  };
  document.body.append(frame);
}
</script>"""


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tree = split(0, 49.5, leaf(0.0), among(1, [1], leaf(8.0), leaf(2.0)))
    with_covers(forest_of(tree, n_features=3, feature_names=NAMES, categories={1: CITIES})).save(
        "model.forest"
    )
    sizes = [None, np.inf, *range(98)]
    parquet.write_table(pa.table([sizes, CITIES * 50, sizes], names=NAMES), "rows.parquet")
    parquet.write_table(pa.table([[0], ["Oslo"], [0]], names=NAMES), "plain.parquet")

    def write(*flags, rows="rows.parquet"):
        status, _, error = run(
            capsys, "explain", "model.forest", rows, "--report", "page.html", *flags
        )
        assert status == 0, error
        return Path("page.html").read_text(encoding="utf-8")

    return write


def test_the_page_shows_the_figures_and_keeps_names_as_text(report):
    html = report("--background", "plain.parquet", "--row", 99)
    page = Page(html)
    assert page.texts("h2") == ["Row 99", "Importance", "Strongest pairs", "Beeswarm", "Dependence"]
    waterfall, importance, pair = np.split(page.texts("td", "number"), [4, 7])
    assert waterfall.tolist() == ["0.00", "+5.00", "+3.00", "8.00"]
    assert (importance.tolist(), pair.tolist()) == (["1.75", "0.75", "0.00"], ["0.750"])
    assert {MARKUP[0], MARKUP[1], "missing"} <= set(page.texts("b"))
    assert len(page.find("circle")) == 4 * 100
    assert not page.find("img") + page.find("script")
    assert not re.search(r"href=|url\(|https?:|nan", html)


def test_the_sample_is_drawn_from_the_whole_stream(report, monkeypatch):
    monkeypatch.setattr(engines, "PIECE_VALUES", 30)
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 20)
    page = Page(report("--background", "plain.parquet"))
    first_swarm = [dot["cx"] for dot in page.find("circle")[:20]]
    assert len(page.find("circle")) == 4 * 20
    assert set(first_swarm) == {"0.0%", "40.0%", "100.0%"}


def test_several_outputs_and_a_single_row(report):
    with_covers(random_forest(2, n_outputs=3)).save("model.forest")
    np.save("one.npy", np.ones((1, 4)))
    assert "for output" in report("--interactions", "--row", 0, rows="one.npy")


def test_the_page_fits_a_desktop_and_a_phone(report, browse, tmp_path):
    forest, framed = ww.load_forest("model.forest"), tmp_path / "framed.html"
    tiny = replace(forest.nodes, value=forest.nodes.value / 1e5)  # which makes long figures
    replace(forest, nodes=tiny).save("model.forest")
    framed.write_text(FRAMED % json.dumps(report("--row", 99)).replace("<", "\\u003c"))
    layouts = list(map(json.loads, browse(framed).texts("pre")))
    assert len(layouts) == 2
    for layout in layouts:
        assert layout["spill"] <= 0
        assert not layout["cut"]
        assert layout["narrowest"] > 150
