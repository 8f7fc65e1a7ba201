import datetime
import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import warpwood as ww
from tests.forests.handmade import among, forest_of, leaf, split
from tests.forests.monitor.shop import FOREST, contents, date, learnt, orders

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


def test_the_sample_of_version_1_still_loads(tmp_path):
    """It holds two good days of `rows`, with one unseen city each, and one that alarmed."""
    tree = split(0, 30.0, among(1, [1], leaf(1.0), leaf(2.0)), leaf(3.0))
    forest = forest_of(tree, feature_names=["age", "city"], categories={1: ["Lima", "Oslo"]})
    rows = {"age": np.arange(200.0) % 50, "city": ["Bern", *["Lima", "Oslo"] * 99, None]}
    monitor = ww.Monitor(forest, shutil.copytree(SAMPLE, tmp_path / "history"))
    assert monitor.periods == {"2030-01-01": True, "2030-01-02": True, "2030-01-03": False}
    verdict = monitor.check(rows, "2030-01-04")
    assert (verdict.alarms, verdict.n_periods, verdict.shift.total) == ([], 2, 0)
    assert (verdict.columns["city"].usual_unseen, verdict.columns["city"].usual_missing) == (
        0.005,
        0.005,
    )
    assert monitor.check(rows | {"age": rows["age"] * 100}, "2030-01-04").alarms[0].feature == "age"
