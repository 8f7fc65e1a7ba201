import datetime
import errno
import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import warpwood as ww
from tests.cli.running import run, start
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
    assert "the same 400 rows as 2030-01-11" in monitor("bad.csv", "--period", "2030-01-12")[1]
    assert monitor("bad.csv", "--period", "2030-01-12", "--ignore", "stale")[0] == 0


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
        (["good.csv", "--outcomes", "--period", "1"], "needs --label"),
        (["good.csv", "--every", "week"], "needs --period-column"),
        (["good.csv", "--rows", "rows.txt"], "must end in .csv"),
        (["good.csv", "--period-column", ""], "need a column's name"),
        (["unsettled.csv", "--period-column", "day", "--date-format", "DD/MM"], "be a pattern"),
        (["unsettled.csv", "--period-column", "day"], "--date-format"),
        (["slip.csv", "--period-column", "day"], "holds '2030-02-30', which is not a date"),
    ],
)
def test_bad_input_exits_with_2_and_keeps_nothing(monitor, arguments, message):
    header = "price,items,city,high,low,unused,day\n"
    Path("empty.csv").write_text(header)
    Path("undated.csv").write_text(f"{header}1,1,Lima,1,1,1,mon\n1,1,Lima,1,1,1,\n")
    for name, day in (("unsettled.csv", "01/02/2030"), ("slip.csv", "2030-02-30")):
        Path(name).write_text(f"{header}1,1,Lima,1,1,1,2030-01-01\n1,1,Lima,1,1,1,{day}\n")
    status, _, err = monitor(*arguments)
    assert (status, message in err, Path("history").exists()) == (2, True, False)


def dated(cells):
    lines = "".join(f'1,1,Lima,1,1,1,"{cell}"\n' for cell in cells)
    Path("dated.csv").write_text(f"price,items,city,high,low,unused,day\n{lines}")
    return "dated.csv", "--period-column", "day", "--learn", "--json"


TIMES = ["2030-02-01 09:30", "2030-01-27 23:59", "2030-01-28 00:10", "2030-02-01 09:00"]
DAYS = ["2030-01-27", "2030-01-28", "2030-02-01"]


@pytest.mark.parametrize(
    ("cells", "flags", "periods"),
    [
        (TIMES, [], DAYS),
        (TIMES, ["--every", "week"], ["2030-01-21", "2030-01-28"]),
        (TIMES, ["--every", "month"], ["2030-01", "2030-02"]),
        (TIMES, ["--every", "hour"], ["2030-01-27T23:00:00", "2030-01-28", "2030-02-01T09:00:00"]),
        (["01/02/30", "27/01/30", "28/01/30", "Total"], [], DAYS),
        (["20300201", "20300128", "20300127"], [], DAYS),
        (["Feb 01, 2030", "Jan 27, 2030", "Jan 28, 2030"], [], DAYS),
        (["47515", "47510", "47511"], ["--date-format", "excel"], DAYS),
        (["week 10", "week 9", "Grand Total"], [], ["week 9", "week 10"]),
        ([f"{time} EST" for time in TIMES], [], DAYS),
        (["Dec-30", "Jan-31"], ["--date-format", "%b-%y"], ["2030-12-01", "2031-01-01"]),
        (["decile 10", "decile 9"], [], ["decile 9", "decile 10"]),
        (["mon", "tue", "fri"], [], ["mon", "tue", "fri"]),
    ],
)
def test_a_column_of_dates_in_any_spelling_makes_periods(monitor, cells, flags, periods):
    assert json.loads(monitor(*dated(cells), *flags)[1]) == {"learnt": periods}


@pytest.mark.parametrize("cell", ["31 Dec", "Dec-30", "12/31", "31 Dez 2030", "31-Dec-30 10.11.12"])
def test_dates_that_cannot_be_read_are_not_taken_for_names(monitor, cell):
    status, _, err = monitor(*dated([cell]))
    assert (status, f"'{cell}'" in err, "--date-format" in err) == (2, True, True)


@pytest.mark.parametrize("name", ["2030-01", "2030Q1"])
def test_a_column_of_pandas_periods_has_the_names_that_python_gives(monitor, name):
    pandas = pytest.importorskip("pandas")
    pandas.DataFrame(orders(0)).assign(when=pandas.Period(name)).to_parquet("rows.parquet")
    flags = ["--period-column", "when", "--history", "history", "--learn"]
    start("monitor", "model", "rows.parquet", *flags).communicate()  # pandas is not yet loaded
    assert ww.Monitor(FOREST, "history").periods == {name: True}
    ww.Monitor(FOREST, "history").record(orders(0), pandas.Period(name))
    assert ww.Monitor(FOREST, "history").periods == {name: True}


def test_a_total_line_may_leave_the_period_empty_and_is_told_of_once(monitor):
    arguments = dated(["2030-01-28"])
    with Path("dated.csv").open("a") as file:
        file.write("2,2,Total,2,2,2,\n,,,,,,\n")
    status, out, err = monitor(*arguments)
    assert (status, json.loads(out)["learnt"]) == (0, ["2030-01-28"])
    assert (err.count("Left out 1 total line"), err.count("skipped 1 line")) == (1, 1)


@pytest.mark.parametrize(("first", "then"), [("day", "week"), ("hour", "day")])
def test_a_longer_period_does_not_replace_the_one_that_it_starts_with(monitor, first, then):
    arguments = dated(["2030-01-28 00:10", "2030-01-28 09:00", "2030-01-29 09:00"])
    assert [monitor(*arguments, "--every", first)[0] for _ in range(2)] == [0, 0]
    before = contents(Path("history"))
    status, _, err = monitor(*arguments, "--every", then)
    assert (status, "has shorter periods" in err, contents(Path("history"))) == (2, True, before)


def test_outcomes_without_any_label_are_refused(monitor):
    learnt(2, "history")
    csv.write_csv(days([0, 1], spent=np.full(400, np.nan)), "none.csv")
    status, _, err = monitor("none.csv", "--period-column", "day", "--label", "spent", "--outcomes")
    assert (status, "no row has a label in 'spent'" in err) == (2, True)


def test_a_few_late_rows_leave_their_period_as_it_is(monitor):
    learnt(10, "history")
    before = contents(Path("history"))
    csv.write_csv(pa.concat_tables([days([0])[:2], days([9])[:3], days([10])]), "late.csv")
    for flags in ([], ["--learn"]):
        status, _, err = monitor("late.csv", "--period-column", "day", *flags)
        assert (status, "2030-01-10 stays as it is stored, with 400 rows" in err) == (0, True)
        assert before.items() < contents(Path("history")).items()


def test_a_mended_period_replaces_one_that_alarmed_with_more_rows(monitor):
    learnt(10, "history")
    csv.write_csv(days([10, 10, 10]), "tripled.csv")
    assert [monitor(name, "--period-column", "day")[0] for name in ("tripled.csv", "good.csv")] == [
        1,
        0,
    ]
    assert ww.Monitor(FOREST, "history").periods["2030-01-11"]


def test_alarms_are_printed_although_the_disk_is_full(monitor, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    learnt(10, "history")
    monkeypatch.setattr(os, "fsync", full)
    status, out, err = monitor("bad.csv", "--period", "2030-01-11")
    assert (status, "`price` is missing in 50%" in out, "No space" in err) == (2, True, True)


def test_the_rows_behind_the_alarms_are_written(monitor):
    learnt(10, "history")
    broken = days([11], city=in_part(orders(11)["city"], 0.25, "Bern"))
    stray = days([10], city=in_part(orders(10)["city"], 0.002, "Bern"))
    csv.write_csv(pa.concat_tables([stray, broken]), "all.csv")
    assert monitor("all.csv", "--period-column", "day", "--rows", "rows.csv")[0] == 1
    rows = csv.read_csv("rows.csv")
    assert rows.drop_columns(["row", "alarm"]) == csv.read_csv("all.csv")[400:500]
    assert (rows["row"][0].as_py(), rows["alarm"][0].as_py()) == (400, "city: unseen")


def test_labels_come_with_the_rows_or_later(monitor):
    def labelled(numbers, name, turn=1):
        table = days(numbers)
        labels = ww.predict(FOREST, table)[::turn] + np.asarray(table["unused"]) / 10
        csv.write_csv(table.append_column("spent", [labels]), name)
        return name, "--period-column", "day", "--label", "spent"

    monitor(*labelled(range(10), "past.csv"), "--learn")
    assert monitor("good.csv", "--period-column", "day")[0] == 0
    status, out, _ = monitor(*labelled([10], "joined.csv", turn=-1), "--outcomes")
    assert (status, "The model's RMSE is" in out) == (1, True)
    status, out, _ = monitor(*labelled([10], "mended.csv"), "--outcomes", "--json")
    (result,) = json.loads(out)["periods"]
    assert (status, result["performance"]["rmse"]) == (0, pytest.approx(0.1, abs=0.01))
