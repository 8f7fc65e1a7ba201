import re
from dataclasses import replace

import numpy as np
import pytest

import warpwood as ww
from tests.forests.handmade import forest_of, leaf, split
from tests.forests.monitor.shop import FOREST, date, in_part, learnt, orders
from tests.forests.report.pages import MARKUP, Page
from warpwood.forests.outputs import Outputs

TREES = ["Trees", "Splits that moved most", "Hot paths", "Dead paths"]


def written(verdict, path):
    verdict.report(path)
    return Page(path.read_text("utf-8"))


def test_a_broken_day_leads_with_what_is_wrong(tmp_path, browse):
    rows, nothing = orders(30), np.full(400, np.nan)
    rows |= {"price": rows["price"] * 100, "high": nothing, "low": nothing}
    verdict = learnt(30).check(rows, date(30))
    verdict.report(tmp_path / "report.html")
    page = browse(tmp_path / "report.html")
    assert (page.texts("h1"), page.texts("strong")) == (["Monitor: 2030-01-31"], ["3 alarms"])
    assert page.texts("h2") == ["price", "high", "Rows and predictions", "All columns", *TREES]
    assert "are each missing in 100% of rows" in page.texts("li")[1]
    assert len(page.texts("li")) == 2
    assert f"moved by {verdict.shift.total:+.2f}" in page.texts("p", "lead")[0]
    assert [len(line["points"].split()) for line in page.find("polyline")] == [31] * 4
    assert len(page.find("circle", "alarmed")) == 4
    assert page.ribbons("current")
    assert page.ribbons("reference")


def test_a_normal_day_is_green_only_once_enough_is_known(tmp_path):
    for day, look in ((30, "card calm"), (5, "card unsure"), (0, "card unsure")):
        page = written(learnt(day).check(orders(day), date(day)), tmp_path / "report.html")
        assert (page.texts("strong"), len(page.find("div", look))) == (["No alarms"], 1)
        assert page.find("section", "column") == []


def test_names_stay_text(tmp_path, browse):
    names = [MARKUP[0], "items", MARKUP[1], "high", "low", "unused"]
    inputs = replace(
        FOREST.inputs, feature_names=names, categories={2: ["<b>", "Oslo", "Pune", "Rome"]}
    )
    monitor = ww.Monitor(replace(FOREST, inputs=inputs))

    def rows(day, **changes):
        return dict(zip(names, (orders(day) | changes).values(), strict=True))

    for day in range(3):
        monitor.record(rows(day, city=["<b>", "Oslo"] * 200), f"<img src=x> {day}")
    broken = rows(
        3, price=np.full(400, -999.0), city=in_part(orders(3)["city"], 0.5, "<img src=y>")
    )
    verdict = monitor.check(broken, "<img src=x> 3")
    verdict.model, verdict.files = "<img src=m>", ["<img src=f>"]
    verdict.report(tmp_path / "report.html")
    page = browse(tmp_path / "report.html")
    assert (page.find("img"), len(page.find("script"))) == ([], 2)
    assert set(MARKUP[:2]) <= set(page.texts("h2")) & set(page.texts("code"))
    assert {"<b>", "<img src=m>", "<img src=f>"} <= set(page.texts("b"))


@pytest.mark.parametrize("link", ["softmax", "identity"])
@pytest.mark.parametrize("n_rows", [1, 200])
def test_several_outputs_odd_values_and_tiny_periods_make_a_page(tmp_path, link, n_rows):
    trees = [split(f, 0.0, leaf(-1.0), leaf(1.0)) for f in range(3)]
    forest = forest_of(*trees, outputs=Outputs(base=(0.0,) * 3, link=link), tree_output=[0, 1, 2])
    monitor, days = ww.Monitor(forest), np.random.default_rng(0).normal(size=(21, 200, 3))
    for day in range(20):
        monitor.record(days[day] * [np.nan, 1, 1], date(day))
    verdict = monitor.check((days[20] + [0, np.inf, -1e300])[:n_rows], date(20))
    page = written(verdict, tmp_path / "report.html")
    assert " of output " in page.texts("p", "lead")[0]
    assert len(page.find("section", "column")) == (3 if n_rows > 1 else 0)
    assert "nan" not in (tmp_path / "report.html").read_text("utf-8").partition('id="trees"')[0]


def test_labels_add_the_trends_of_performance(tmp_path):
    monitor = learnt(6)
    for day in range(6):
        labels = ww.predict(FOREST, orders(day))[:: -1 if day == 5 else 1] + orders(day)["unused"]
        verdict = monitor.outcomes(orders(day), labels, date(day))
    page = written(verdict, tmp_path / "report.html")
    titles = {title.strip() for title in page.texts("h3")}
    assert {"RMSE, by period", "Bias, by period", "Rows, by period"} <= titles
    assert "Rows by prediction" in page.texts("th")
    assert len(page.find("circle", "alarmed")) == 2


def test_no_table_is_cut_off_at_1200_pixels(tmp_path, browse):
    names = [f"{name}_of_the_order_{'as_it_was_first_placed_' * 2}" for name in orders(0)]
    monitor = ww.Monitor(replace(FOREST, inputs=replace(FOREST.inputs, feature_names=names)))
    for day in range(3):
        rows = orders(day) | ({"city": ["Oslo"] * 400, "high": np.zeros(400)} if day == 2 else {})
        verdict = monitor.check(dict(zip(names, rows.values(), strict=True)), date(day))
    verdict.report(path := tmp_path / "report.html")
    unguarded = re.sub("<meta http-equiv.*", "", path.read_text("utf-8"))
    measure = """
        document.querySelectorAll("input").forEach((box) => { box.checked = true; });
        const width = (element) => element.getBoundingClientRect().width;
        document.title = [...document.querySelectorAll("table")].map((table) =>
            Math.round(width(table) - width(table.parentElement))).join();"""
    path.write_text(f"{unguarded}<script>{measure}</script>", "utf-8")
    overflows = list(map(int, browse(path).texts("title")[0].split(",")))
    assert (len(overflows) > 5, max(overflows)) == (True, 0)
