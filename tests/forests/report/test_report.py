import re

import numpy as np
import pytest

import warpwood as ww
from tests.forests.handmade import among, chain, forest_of, leaf, split
from tests.forests.monitor.shop import FOREST, orders
from tests.forests.report.pages import MARKUP, Page
from warpwood.forests import report
from warpwood.forests.inputs import Inputs
from warpwood.forests.nodes import Kind, Nodes


def write(path, counts, reference=None):
    counts.report(path, reference)
    return Page(path.read_text(encoding="utf-8"))


def drifted_counts(names=("age", "city"), city="Oslo"):
    """Current and reference counts of two trees, the second of which has moved."""
    moved = split(0, 30.0, among(1, [0], leaf(1.5), leaf()), leaf())
    steady = among(1, [0, 1], leaf(), leaf())
    forest = forest_of(steady, moved, feature_names=names, categories={1: [city, "Lima"]})
    now = ww.BranchCounts(forest, [1000, 500, 500, 1000, 200, 800, 200, 0], "numpy")
    return now, ww.BranchCounts(forest, [4000, 2000, 2000, 4000, 2400, 1600, 2390, 10], "numpy")


def full_trees(n_trees, depth):
    """Complete trees in which no two thresholds are alike, which is the costliest to embed."""
    rng, number = np.random.default_rng(0), np.tile(np.arange(2 ** (depth + 1) - 1), n_trees)
    nodes = Nodes(
        kind=np.where(number < 2**depth - 1, Kind.THRESHOLD, Kind.LEAF),
        left=2 * number + 1,
        right=2 * number + 2,
        feature=rng.integers(40, size=len(number)),
        threshold=rng.normal(0, 0.5, size=len(number)),
        value=rng.normal(size=len(number)),
    )
    inputs = Inputs(n_features=40, feature_names=[f"a_long_name_of_column_{i}" for i in range(40)])
    offsets = np.arange(n_trees + 1) * (2 ** (depth + 1) - 1)
    return ww.Forest(nodes=nodes, tree_offsets=offsets, inputs=inputs)


def test_the_tables_need_no_script_and_the_page_no_other_file(tmp_path):
    page = write(tmp_path / "report.html", *drifted_counts())
    assert page.texts("strong") == ["age", "80.0%", "1"]
    assert page.texts("h2") == [
        *(
            "Feature drift",
            "Predictions",
            "Trees",
            "Splits that moved most",
            "Hot paths",
            "Dead paths",
        )
    ]
    assert {"age > 30", "city in {Oslo, Lima}", "city != Oslo"} <= set(page.texts("code"))
    assert not any("src" in e or not e.get("href", "#").startswith("#") for e in page.elements)
    assert not re.search(r"https?:|url\(|@import", (tmp_path / "report.html").read_text("utf-8"))


def test_without_a_reference_or_without_rows_there_is_no_drift_section(tmp_path):
    counts, _ = drifted_counts()
    for shown in (counts, ww.branch_counts(counts.forest, np.empty((0, 2)))):
        assert write(tmp_path / "report.html", shown).texts("h2") == [
            "Trees",
            "Hot paths",
            "Dead paths",
        ]


def test_unseen_categories_are_never_shown_under_a_green_light(tmp_path):
    rows = orders(0)
    reference = ww.branch_counts(FOREST, [rows] * 20)
    assert write(tmp_path / "same.html", ww.branch_counts(FOREST, rows), reference).texts(
        "strong"
    ) == ["None found"]
    with pytest.warns(RuntimeWarning, match="never seen"):  # and routed just as Pune is
        counts = ww.branch_counts(
            FOREST, rows | {"city": np.char.replace(rows["city"], "Pune", "Pun")}
        )
    page = write(tmp_path / "renamed.html", counts, reference)
    assert not counts.compare(reference).exceeds()
    assert (page.texts("strong"), page.find("div", "card calm")) == (["city"], [])


def test_widths_follow_traffic_with_the_reference_beside_the_current_rows(tmp_path, browse):
    write(tmp_path / "report.html", *drifted_counts())
    page = browse(tmp_path / "report.html")  # opens at the tree that moved most
    current, reference = page.ribbons("current"), page.ribbons("reference")
    full = current[0]
    assert current == pytest.approx({0: full, 1: 0.2 * full, 2: 0.8 * full, 3: 0.2 * full})
    assert [reference[node] / full for node in range(4)] == pytest.approx([1, 0.6, 0.4, 0.5975])
    assert list(page.ribbons("dead")) == [4]
    labels = ["all rows", "age ≤ 30", "city in {Oslo}", "city not in {Oslo}", "age > 30"]
    assert page.texts("text", "test") == labels
    assert page.texts("text", "moved") == ["60% → 20%", "40% → 80%"]
    assert "leaf 1.5" in page.texts("text", "end")


def test_the_buttons_lead_to_other_trees(tmp_path, browse):
    path = tmp_path / "report.html"
    write(path, drifted_counts()[0])
    unguarded = re.sub("<meta http-equiv.*", "", path.read_text("utf-8"))  # or it runs no click
    path.write_text(f"{unguarded}<script>document.getElementById('next').click()</script>", "utf-8")
    page = browse(path)
    assert [cell["href"] for cell in page.find("a", "chosen")] == ["#from-1-0"]
    assert (sorted(page.ribbons("current")), page.ribbons("reference")) == ([0, 1, 2, 3], {})


def test_names_stay_text(tmp_path, browse):
    plain = write(tmp_path / "plain.html", *drifted_counts())
    marked = write(tmp_path / "marked.html", *drifted_counts(MARKUP[:2], MARKUP[2]))
    assert [e["tag"] for e in marked.elements] == [e["tag"] for e in plain.elements]
    page = browse(tmp_path / "marked.html")
    assert (page.find("img"), page.texts("strong")[0]) == ([], MARKUP[0])
    first_lines = [title.splitlines()[0] for title in page.texts("title")]
    assert f"{MARKUP[0]} ≤ 30" in first_lines
    assert "<!--<script> in {\"'&amp;$style\\x1b\\ud800}" in first_lines


def test_a_link_opens_a_deep_tree_at_its_node(tmp_path, browse):
    counts = ww.branch_counts(chain(3000), np.arange(2500.0)[:, None])
    write(tmp_path / "report.html", counts)
    (dead,) = counts.unvisited()
    page = browse(tmp_path / "report.html", f"#tree-0-{dead.node}")
    assert dead.node in page.ribbons("dead")
    assert len(page.find("rect", "target")) == 1
    assert "x[0] > 2499" in page.texts("text", "test")
    assert len(page.texts("text", "test")) < 30


def test_a_thousand_trees_take_under_five_megabytes(tmp_path, browse):
    forest, rng = full_trees(1000, 8), np.random.default_rng(1)
    now, before = (ww.branch_counts(forest, rng.normal(m, 1, (3000, 40))) for m in (0.3, 0))
    now = ww.BranchCounts(forest, now.visits * 10**6, "numpy")
    write(tmp_path / "report.html", now, before)
    assert (tmp_path / "report.html").stat().st_size < 5_000_000
    page = browse(tmp_path / "report.html", "#from-999-0")
    assert len(page.find("option")) == 1000
    assert len(page.ribbons("current")) > 20


def test_what_the_tables_link_to_survives_the_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MAX_BYTES", 130_000)
    monkeypatch.setattr(report, "MAX_TREES", 80)
    forest, rng = full_trees(200, 7), np.random.default_rng(2)
    now, before = (ww.branch_counts(forest, rng.normal(m, 1, (500, 40))) for m in (1, 0))
    page = write(tmp_path / "report.html", now, before)
    assert (tmp_path / "report.html").stat().st_size <= 130_000
    data = page.data
    numbers = np.array(data["number"])
    tree_of = np.array(data["trees"])[np.cumsum(numbers == 0) - 1]
    assert (len(data["trees"]), min(data["shape"]) < -1) == (80, True)
    assert data["rows"] == now.visits[forest.tree_offsets[tree_of] + numbers].tolist()
    links = {link["href"] for link in page.find("a")}
    assert len(links) > 60
    assert links <= {f"#tree-{t}-{node}" for t, node in zip(tree_of, numbers, strict=True)}


def test_lightgbms_thresholds_around_zero_read_as_zero(tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    X = np.repeat([-1.0, 0.0, 1.0], 50)[:, None]
    model = lightgbm.LGBMRegressor(n_estimators=1, n_jobs=1, verbose=-1).fit(
        X, [0] * 50 + [9] * 50 + [2] * 50
    )
    page = write(tmp_path / "report.html", ww.branch_counts(ww.load_forest(model), X))
    assert set(page.texts("code")) == {"x[0] < 0", "x[0] is 0", "x[0] > 0"}
    assert "e-35" not in (tmp_path / "report.html").read_text("utf-8")
