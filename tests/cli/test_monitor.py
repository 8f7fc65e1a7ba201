import datetime
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

from tests.cli.running import run
from tests.forests.handmade import forest_of, leaf, split
from tests.forests.monitor.shop import FOREST, contents, date, in_part, learnt, orders


def days(numbers, **changes):
    tables = [pa.table(orders(day) | changes | {"day": [date(day)] * 400}) for day in numbers]
    return pa.concat_tables(tables)


@pytest.fixture
def monitor(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FOREST.save("model")
    csv.write_csv(days([10]), "good.csv")
    csv.write_csv(days([10], price=in_part(orders(10)["price"], 0.5, np.nan)), "bad.csv")
    return lambda *arguments: run(capsys, "monitor", "model", *arguments, "--history", "history")


def test_it_exits_with_1_on_an_alarm_and_only_then(monitor):
    learnt(10, "history")
    status, out, _ = monitor("good.csv", "--period", "2030-01-11")
    assert (status, out.splitlines()[0]) == (
        0,
        "2030-01-11: no alarms in 400 rows, against 10 earlier periods",
    )
    assert "With only 10 earlier periods" in out
    status, out, _ = monitor("bad.csv", "--period", "2030-01-11", "--report", "report.html")
    assert (status, out.splitlines()[1]) == (
        1,
        "  `price` is missing in 50% of rows; it is usually 0%",
    )
    assert "The mean raw prediction moved by -" in out
    assert "400 rows from <b>bad.csv</b>" in Path("report.html").read_text("utf-8")
    assert monitor("bad.csv", "--period", "2030-01-11", "--ignore", "price")[0] == 0
    assert monitor("bad.csv", "--period", "2030-01-11", "--learn")[0] == 0
    assert monitor("bad.csv", "--period", "2030-01-12")[0] == 0


def test_json_and_the_default_period(monitor):
    status, out, _ = monitor("good.csv", "--json")
    (result,) = json.loads(out)["periods"]
    assert (status, result["alarms"], result["shift"]) == (0, [], None)
    assert abs(datetime.date.fromisoformat(result["period"]) - datetime.date.today()).days <= 1
    status, out, _ = monitor("bad.csv", "--json", "--period", "later")
    (result,) = json.loads(out)["periods"]
    assert (status, result["alarms"][0]["kind"], result["columns"][0]["missing"]) == (
        1,
        "missing",
        0.5,
    )
    assert result["shift"]["total"] == pytest.approx(sum(result["shift"]["by_feature"].values()))


@pytest.mark.parametrize("write", [csv.write_csv, parquet.write_table])
def test_a_period_column_gives_the_history_of_separate_runs(monitor, write, monkeypatch):
    monkeypatch.setattr("warpwood.forests.rows.columns.BATCH_BYTES", 10_000)
    learnt(4, "expected")
    write(days(range(4)).take(np.random.default_rng(0).permutation(1600)), "all")
    status, out, _ = monitor("all", "--period-column", "day", "--learn")
    assert (status, out) == (0, "Learnt 4 periods (2030-01-01 to 2030-01-04) into history\n")
    assert contents(Path("history")) == contents(Path("expected"))


def test_with_a_period_column_each_period_is_judged_and_the_report_is_of_the_alarm(monitor):
    renamed = days([3], city=in_part(orders(3)["city"], 0.25, "Bern"))
    csv.write_csv(pa.concat_tables([days([4, 0, 1, 2]), renamed]), "all.csv")
    status, out, err = monitor(
        "all.csv", "--period-column", "day", "--report", "report.html", "--json"
    )
    unseen = [result["columns"][2]["unseen"] for result in json.loads(out)["periods"]]
    assert (status, unseen, "about 2030-01-04" in err) == (1, [0, 0, 0, 0.25, 0], True)


def test_a_model_without_names_takes_the_columns_beside_the_period(monitor):
    forest_of(split(1, 0.0, leaf(), leaf())).save("model")
    Path("rows.csv").write_text("a,week,b\n1,10,2\n3,9,4\n")
    assert "2 periods (9 to 10)" in monitor("rows.csv", "--period-column", "week", "--learn")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["empty.csv"], "holds no rows"),
        (["empty.csv", "--period-column", "day"], "holds no rows"),
        (["undated.csv", "--period-column", "day"], "line 3 has no period in column 'day'"),
        (["good.csv", "--period-column", "date"], "has no column 'date'"),
        (["good.csv", "--period-column", "day", "--period", "1"], "not both"),
        (["good.csv", "--learn", "--report", "r.html"], "nothing to --report"),
        (["good.csv", "--report", "good.csv"], "would be overwritten"),
        (["good.csv", "--ignore", "prise"], "cannot ignore"),
    ],
)
def test_bad_input_exits_with_2_and_keeps_nothing(monitor, arguments, message):
    header = "price,items,city,high,low,unused,day\n"
    Path("empty.csv").write_text(header)
    Path("undated.csv").write_text(f"{header}1,1,Lima,1,1,1,mon\n1,1,Lima,1,1,1,\n")
    status, _, err = monitor(*arguments)
    assert (status, message in err, Path("history").exists()) == (2, True, False)
