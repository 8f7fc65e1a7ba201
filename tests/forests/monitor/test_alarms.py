import numpy as np
import pytest

import warpwood as ww
from tests.forests.handmade import forest_of, leaf, split
from tests.forests.monitor.shop import CITIES, FOREST, date, in_part, learnt, orders
from warpwood.forests.outputs import Outputs

DAY = 60


@pytest.fixture(scope="module")
def monitor():
    """Tests check only `DAY`, so each replaces the last and none sees another."""
    return learnt(DAY)


def check(monitor, day=DAY, n_rows=400, **changes):
    rows = orders(day, n_rows)
    return monitor.check(rows | {name: change(rows) for name, change in changes.items()}, date(day))


def test_normal_days_are_quiet_although_each_differs_from_the_training_rows():
    monitor, reference = learnt(30), ww.branch_counts(FOREST, [orders(day) for day in range(30)])
    verdicts = [check(monitor, day) for day in range(30, 70)]
    assert [verdict.alarms for verdict in verdicts] == [[]] * 40
    assert sum(verdict.counts.compare(reference).exceeds() for verdict in verdicts) > 30


@pytest.mark.parametrize(
    ("name", "change", "kind", "message"),
    [
        (
            "price",
            lambda c: in_part(c, 0.21, np.nan),
            "missing",
            "is missing in 21% of rows; it is usually 0%",
        ),
        ("price", lambda c: in_part(c, 0.05, -999), "repeated", "is -999 in 5% of rows"),
        ("price", lambda c: in_part(c, 0.05, np.inf), "repeated", "is inf in 5% of rows"),
        ("price", lambda c: in_part(c, 0.1, 0), "repeated", "is 0 in 10% of rows"),
        ("price", lambda c: c * 100, "moved", "is about 99 times its usual size: its median is"),
        (
            "price",
            lambda c: c * in_part(c * 0 + 1, 0.1, 100),
            "out_of_range",
            "is far outside its usual range of",
        ),
        ("price", lambda c: c + 7, "moved", "is higher than usual: its median is"),
        ("items", lambda c: c * 0 + 3, "constant", "is 3 in 100% of rows; it is usually under 2"),
        (
            "high",
            lambda c: c + 0.5,
            "new_values",
            "holds values that it never held before, such as",
        ),
        ("high", lambda c: c * 1.8 + 32, "moved", "is about"),
        (
            "city",
            lambda c: np.where(c == "Oslo", "OSLO", c),
            "unseen",
            "holds a category that the model has never seen, such as 'OSLO', in ",
        ),
        (
            "city",
            lambda c: np.where(c == "Rome", "Pune", c),
            "moved",
            "is 'Rome' in 0% of rows, against 11%",
        ),
    ],
)
def test_a_fault_names_its_column_and_says_what_happened(monitor, name, change, kind, message):
    alarms = check(monitor, **{name: lambda rows: change(rows[name])}).alarms
    assert [(a.feature, a.kind) for a in alarms if a.feature] == [(name, kind)]
    assert alarms[0].message.startswith(f"`{name}` {message}")


def test_two_columns_that_each_look_normal_are_seen_to_be_swapped(monitor):
    alarms = check(monitor, high=lambda rows: rows["low"], low=lambda rows: rows["high"]).alarms
    assert {(a.feature, a.kind) for a in alarms} == {("high", "swapped"), ("low", "swapped")}


def test_a_column_that_is_no_longer_missing_alarms():
    monitor = ww.Monitor(FOREST)
    for day in range(10):
        monitor.record(orders(day) | {"price": np.full(400, np.nan)}, date(day))
    assert [(a.feature, a.kind) for a in check(monitor).alarms if a.feature] == [
        ("price", "filled")
    ]


def test_the_worst_column_is_first_and_the_prediction_last(monitor):
    changes = {
        "items": lambda r: in_part(r["items"], 0.05, np.nan),
        "price": lambda r: r["price"] * 100,
    }
    alarms = check(monitor, **changes).alarms
    assert [alarm.feature for alarm in alarms] == ["price", "items", None]
    assert alarms[2].message.endswith("`price` moved it most")


def test_columns_that_go_missing_together_do_not_bury_another_fault(monitor):
    gone = dict.fromkeys(["price", "high", "low"], lambda _: np.full(400, np.nan))
    alarms = check(monitor, **gone, items=lambda r: in_part(r["items"], 0.05, -1)).alarms
    assert [alarm.feature for alarm in alarms if alarm.feature] == ["price", "items", "high", "low"]


def test_an_ignored_column_raises_no_alarm_even_through_the_prediction():
    verdict = check(learnt(DAY, ignore=["price"]), price=lambda rows: rows["price"] * 100)
    assert (verdict.alarms, next(iter(verdict.shift.by_feature))) == ([], "price")


def test_the_shift_and_the_shares_are_those_of_the_rows(monitor):
    rows = orders(DAY)
    rows["price"] = in_part(in_part(rows["price"], 0.3, 1e6), 0.1, np.nan)
    rows["city"] = in_part(rows["city"], 0.25, "Bern")
    verdict = monitor.check(rows, date(DAY))
    with pytest.warns(RuntimeWarning, match="never seen"):
        now = ww.predict(FOREST, rows, raw=True).mean()
    before = ww.predict(FOREST, [orders(day) for day in range(DAY)], raw=True).mean()
    assert verdict.shift.total == pytest.approx(now - before, abs=1e-12)
    price, city = verdict.columns["price"], verdict.columns["city"]
    assert (price.missing, price.usual_missing, city.unseen, city.missing) == (0.1, 0, 0.25, 0)
    assert price.out_of_range == pytest.approx(0.2, abs=0.01)
    assert "unused" not in verdict.columns


@pytest.mark.parametrize("n_days", [1, 3, 7])
def test_a_short_history_says_so_and_catches_gross_faults(n_days):
    monitor = learnt(n_days)
    verdict = check(monitor)
    assert (verdict.alarms, f"only {n_days} earlier period" in verdict.caveat) == ([], True)
    for fault in (
        lambda c: c * 1000,
        lambda c: in_part(c, 0.5, np.nan),
        lambda c: in_part(c, 0.5, -999),
    ):
        assert (
            check(monitor, price=lambda rows, f=fault: f(rows["price"])).alarms[0].feature
            == "price"
        )


def test_a_first_period_can_only_hold_unseen_categories():
    verdict = check(learnt(0), city=lambda rows: in_part(rows["city"], 0.18, "Bern"))
    assert ([alarm.kind for alarm in verdict.alarms], verdict.shift) == (["unseen"], None)
    assert check(learnt(0)).alarms == []


@pytest.mark.parametrize(("usual", "now"), [(50, 50), (5000, 50), (50, 50_000)])
def test_periods_of_any_size_are_comparable(usual, now):
    monitor = learnt(30, n_rows=usual)
    assert [check(monitor, day, now).alarms for day in range(30, 40)] == [[]] * 10
    assert check(monitor, 40, now, price=lambda r: r["price"] * 3).alarms[0].feature == "price"


def test_a_slight_move_in_very_many_rows_is_no_alarm():
    monitor = learnt(8, n_rows=100_000)
    assert check(monitor, 8, 100_000, price=lambda rows: rows["price"] * 1.02).alarms == []


def test_a_clock_and_a_day_of_the_week_are_learnt():
    monitor = ww.Monitor(forest_of(split(0, 2e9, leaf(), leaf()), split(1, 4.5, leaf(), leaf(1.0))))
    for day in range(50):
        seconds = 1.9e9 + 86400 * (day + np.random.default_rng(day).random(300))
        rows = np.column_stack([seconds, np.full(300, day % 7)])
        if day < 21:
            monitor.record(rows, date(day))
        else:
            assert monitor.check(rows, date(day)).alarms == []


def test_with_several_classes_the_alarm_names_the_output():
    trees = [split(f, 0.0, leaf(-1.0), leaf(1.0)) for f in range(3)]
    outputs = Outputs(base=(0.0,) * 3, link="softmax")
    monitor = ww.Monitor(forest_of(*trees, outputs=outputs, tree_output=[0, 1, 2]))
    days = np.random.default_rng(0).normal(size=(21, 500, 3))
    for day in range(20):
        monitor.record(days[day], date(day))
    verdict = monitor.check(days[20] + [0, 0, 2], date(20))
    assert [alarm.feature for alarm in verdict.alarms] == ["x[2]", None]
    assert "of output 2" in verdict.alarms[1].message
    assert verdict.shift.total.argmax() == 2


def test_an_alarmed_period_is_learnt_from_only_once_accepted():
    monitor, in_cents = learnt(40), {"price": lambda rows: rows["price"] * 100}
    assert check(monitor, 40, **in_cents).alarms
    assert (check(monitor, 41, **in_cents).n_periods, monitor.periods[str(date(41))]) == (40, False)
    monitor.accept(date(41))
    monitor.accept(date(3))
    assert [check(monitor, day, **in_cents).alarms for day in range(42, 50)] == [[]] * 8


def test_a_column_whose_parts_each_look_normal_is_seen_to_be_split(monitor):
    (alarm,) = check(
        monitor,
        low=lambda _: in_part(np.tile([19, 20, 21, 22], 100), 0.4, np.tile([5, 6, 7, 8], 100)),
    ).alarms
    assert alarm.message.startswith("`low` falls into two groups, up to 8 and from 19")


def test_a_small_category_that_vanishes_alarms():
    def cities(day, shares):
        return {"city": np.random.default_rng(day).choice(CITIES, 400, p=shares)}

    monitor = ww.Monitor(FOREST)
    for day in range(20):
        monitor.record(orders(day) | cities(day, [0.4, 0.3, 0.25, 0.05]), date(day))
    (alarm,) = monitor.check(orders(20) | cities(20, [0.4, 0.3, 0.3, 0]), date(20)).alarms
    assert (alarm.feature, alarm.kind) == ("city", "vanished")
    assert alarm.message.startswith("`city` is never 'Rome'; it usually is in ")
