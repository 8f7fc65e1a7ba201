import datetime
import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest

import warpwood as ww
from tests.forests.handmade import among, forest_of, leaf, split
from tests.forests.monitor.shop import FOREST, contents, date, learnt, orders
from warpwood.forests.monitor import history
from warpwood.io.archive import load_archive, save_archive

SAMPLE = Path(__file__).with_name("version1")


def test_a_folder_gives_the_verdict_that_memory_does(tmp_path):
    learnt(10, tmp_path / "new" / "history")
    broken = orders(10) | {"price": np.zeros(400)}
    kept, fresh = (
        m.check(broken, date(10))
        for m in (learnt(10), ww.Monitor(FOREST, tmp_path / "new" / "history"))
    )
    assert kept.alarms == fresh.alarms != []
    assert (kept.columns, kept.shift.by_feature) == (fresh.columns, fresh.shift.by_feature)


def test_running_a_period_again_replaces_it(tmp_path):
    monitor = learnt(5, tmp_path)
    before = contents(tmp_path)
    assert monitor.check(orders(2) | {"price": np.zeros(400)}, "2030-01-03").alarms
    assert contents(tmp_path) != before
    verdict = monitor.check(orders(2), np.datetime64("2030-01-03"))
    assert (verdict.n_periods, verdict.alarms, contents(tmp_path)) == (2, [], before)


@pytest.mark.parametrize(
    ("given", "order"),
    [
        (["day 10", "day 9", "day 11"], ["day 9", "day 10", "day 11"]),
        (["mon", "tue", "fri", "mon"], ["mon", "tue", "fri"]),
        (
            [datetime.datetime(2030, 1, 2, 6), "2030-01-02 00:00:00", date(0)],
            ["2030-01-01", "2030-01-02", "2030-01-02T06:00:00"],
        ),
        (
            ["Nov 01, 2014", "31-Dec-13", 20140102, "13/01/2014", "01/01/14"],
            ["2013-12-31", "2014-01-01", "2014-01-02", "2014-01-13", "2014-11-01"],
        ),
        (["../up", "a/b", ".hidden", "é"], ["../up", "a/b", ".hidden", "é"]),
    ],
)
def test_periods_are_ordered_and_stay_in_their_folder(tmp_path, given, order):
    for period in given:
        ww.Monitor(FOREST, tmp_path / "history").record(orders(0, 5), period)
    assert list(ww.Monitor(FOREST, tmp_path / "history").periods) == order
    assert ([path.name for path in tmp_path.iterdir()], len(contents(tmp_path / "history"))) == (
        ["history"],
        len(order),
    )


def test_jobs_at_once_lose_nothing_and_see_each_other(tmp_path):
    first = learnt(3, tmp_path)

    def job(day):
        return ww.Monitor(FOREST, tmp_path).check(orders(day), date(day), engine="numpy")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(job, [3, 4, 4, 5, 6, 6, 7, 8]))
    assert list(first.periods) == [str(date(day)) for day in range(9)]


def test_a_full_disk_leaves_the_old_period(tmp_path, monkeypatch):
    monitor = learnt(3, tmp_path)
    before = contents(tmp_path)

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="2030-01-03"):
        monitor.record(orders(7), date(2))
    assert contents(tmp_path) == before


def test_what_a_killed_job_or_a_person_left_is_passed_over(tmp_path):
    learnt(2, tmp_path)
    for name in (".2030-01-03.period.0a1b2c.tmp", "._2030-01-01.period", "report.html"):
        (tmp_path / name).write_bytes(b"PK\x03\x04")
    assert len(ww.Monitor(FOREST, tmp_path).periods) == 2


def sample_model_and_rows():
    """The sample holds two good days of these rows, and one that alarmed."""
    tree = split(0, 30.0, among(1, [1], leaf(1.0), leaf(2.0)), leaf(3.0))
    forest = forest_of(tree, feature_names=["age", "city"], categories={1: ["Lima", "Oslo"]})
    return forest, {"age": np.arange(200.0) % 50, "city": ["Bern", *["Lima", "Oslo"] * 99, None]}


def test_the_sample_of_version_1_still_loads(tmp_path):
    forest, rows = sample_model_and_rows()
    monitor = ww.Monitor(forest, shutil.copytree(SAMPLE, tmp_path / "history"))
    assert monitor.periods == {"2030-01-01": True, "2030-01-02": True, "2030-01-03": False}
    verdict = monitor.check(rows, "2030-01-04")
    assert (verdict.alarms, verdict.n_periods, verdict.shift.total) == ([], 2, 0)
    assert (verdict.columns["city"].usual_unseen, verdict.columns["city"].usual_missing) == (
        0.005,
        0.005,
    )
    assert monitor.check(rows | {"age": rows["age"] * 100}, "2030-01-04").alarms[0].feature == "age"
    monitor.accept("2030-01-03")
    assert list(ww.Monitor(forest, tmp_path / "history").periods.values()) == [True] * 3 + [False]


@pytest.mark.parametrize(
    "names",
    [
        ["31-Dec-29", "01-Jan-30", "02-Jan-30"],
        ["12/31/29", "01/01/30", "01/02/30"],
        ["Dec 31, 2029", "Jan 01, 2030", "Jan 02, 2030"],
        ["20291231", "2030-01-01", "20300102"],
    ],
)
def test_dates_that_version_1_misordered_keep_their_names_and_fall_in_order(tmp_path, names):
    (forest, rows), day = (
        sample_model_and_rows(),
        load_archive(SAMPLE / "2030-01-01.period", "period", 1),
    )
    for arrival, name in enumerate(reversed(names)):
        metadata = day.metadata | {"name": name, "arrival": arrival}
        save_archive(tmp_path / f"{quote(name, safe='')}.period", "period", 1, metadata, day.arrays)
    monitor = ww.Monitor(forest, tmp_path)
    assert monitor.check(rows, "2030-01-03").n_periods == 3
    verdict = monitor.check(rows, date(1))
    assert (verdict.period, verdict.n_periods) == (names[2], 2)
    assert list(monitor.periods) == [*names, "2030-01-03"]


def test_a_pandas_period_is_named_as_its_date():
    pandas, monitor = pytest.importorskip("pandas"), ww.Monitor(FOREST)
    for day, length in (("2030-03-05", "D"), ("2030-02-05", "M"), ("2030-01-09", "W")):
        monitor.record(orders(0, 5), pandas.Period(day, length))
    assert list(monitor.periods) == ["2030-01-07", "2030-02", "2030-03-05"]


def test_learning_lists_the_folder_only_when_another_job_has_written(tmp_path, monkeypatch):
    listings, listed = [], history._files_in
    monkeypatch.setattr(history, "_files_in", lambda folder: listings.append(1) or listed(folder))
    learnt(20, tmp_path, n_rows=5)
    assert len(listings) == 1
