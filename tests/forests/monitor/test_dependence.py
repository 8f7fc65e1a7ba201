import numpy as np
import pytest

import warpwood as ww
from tests.forests.handmade import forest_of, leaf, split
from warpwood.forests.monitor.dependence import dependence_of
from warpwood.forests.monitor.profile import profile_of

FOREST = forest_of(
    split(0, 0.0, split(1, -0.5, leaf(), leaf(), missing_left=True), leaf()),
    feature_names=["size", "weight"],
)


def parcels(day, n_rows=1000, link=1.0):
    size, noise = np.random.default_rng(day).normal(size=(2, n_rows))
    return {"size": size.round(1), "weight": (link * size + noise / 2).round(1)}


def learnt(**options):
    monitor = ww.Monitor(FOREST, ignore=["rows"])
    for day in range(40):
        monitor.record(parcels(day, **options), f"day {day}")
    return monitor


def test_dependence_is_the_squared_correlation_of_reaching_a_split_and_going_left():
    rows = parcels(0)
    rows["weight"][:100] = np.nan
    phi = np.corrcoef(rows["size"] <= 0, ~(rows["weight"] > -0.5))[0, 1]
    found = dependence_of(FOREST, profile_of(FOREST, rows, None, False))
    assert found == pytest.approx([np.nan, phi**2], nan_ok=True)


def test_a_shuffled_column_is_named(tmp_path):
    monitor, rows = learnt(), parcels(40)
    assert monitor.check(rows, "day 40").alarms == []
    np.random.default_rng(0).shuffle(rows["weight"])
    verdict = monitor.check(rows, "day 40")
    assert [(a.feature, a.kind) for a in verdict.alarms] == [("weight", "unrelated")]
    verdict.report(tmp_path / "day.html")
    assert "Link to the other columns" in (tmp_path / "day.html").read_text(encoding="utf-8")


def test_what_chance_linked_in_small_periods_is_not_missed_in_a_large_one():
    monitor = learnt(n_rows=100, link=0)
    assert monitor.check(parcels(40, n_rows=20_000, link=0), "day 40").alarms == []
