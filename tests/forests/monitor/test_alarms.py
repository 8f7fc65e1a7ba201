import dataclasses
import pickle

import numpy as np
import pytest

import warpwood as ww
from tests.forests.handmade import among, forest_of, leaf, split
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
    verdicts = [check(monitor, day) for day in range(30, 60)]
    assert [verdict.alarms for verdict in verdicts] == [[]] * 30
    assert sum(verdict.counts.compare(reference).exceeds() for verdict in verdicts) > 22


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
        ("price", lambda c: in_part(c, 0.02, np.inf), "repeated", "is inf in 2% of rows"),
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
            "holds names that the model has never seen, such as 'OSLO', in ",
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
    monitor = learnt(30, n_rows=usual, ignore=["rows"])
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
    assert alarm.message.startswith("`city` is never 'Rome'; it is usually in ")


@pytest.mark.parametrize(
    ("name", "value"),
    [("price", np.nan), ("price", -999.0), ("price", np.inf), ("price", 0.0), ("city", "Bern")],
)
def test_an_alarm_finds_its_rows(monitor, name, value):
    rows, planted = orders(DAY), np.arange(400) % 7 == 3
    rows[name] = np.where(planted, value, rows[name])
    alarm = pickle.loads(pickle.dumps(monitor.check(rows, date(DAY)).alarms[0]))
    halves = [
        {key: column[part] for key, column in rows.items()} for part in np.split(np.arange(400), 2)
    ]
    assert (
        alarm.rows(rows).tolist() == alarm.rows(halves).tolist() == np.flatnonzero(planted).tolist()
    )
    assert set(dataclasses.asdict(alarm)) == {"feature", "kind", "message", "severity"}


def test_an_alarm_about_all_the_rows_has_none_in_particular(monitor):
    alarms = check(monitor, price=lambda rows: rows["price"] * 100).alarms
    assert [alarm.rows(orders(DAY)) for alarm in alarms] == [None, None]


def test_a_handful_of_rows_neither_alarms_by_chance_nor_blinds():
    monitor = learnt(20, ignore=["rows"])
    assert [check(monitor, day, day % 3 + 1).alarms for day in range(20, 40)] == [[]] * 20
    monitor.record(
        orders(40, 2) | {"price": np.array([np.nan, 9e5]), "city": ["Bern"] * 2}, date(40)
    )
    for name, fault in [
        ("price", lambda c: in_part(c, 0.2, np.nan)),
        ("price", lambda c: in_part(c, 0.1, 9999)),
        ("price", lambda c: c * 1.6),
        ("city", lambda c: in_part(c, 0.2, "Bern")),
    ]:
        broken = {name: lambda rows, name=name, fault=fault: fault(rows[name])}
        assert check(monitor, 41, **broken).alarms[0].feature == name


def shops(codes):
    return {"shop": [f"shop {code}" for code in codes]}


def shop_monitor(n_names):
    names = shops(range(n_names))["shop"]
    tree = among(0, range(0, n_names, 2), leaf(), leaf())
    return ww.Monitor(forest_of(tree, feature_names=["shop"], categories={0: names}))


@pytest.mark.parametrize(("n_names", "n_rows"), [(50, 2000), (600, 2000), (600, 500)])
def test_losing_most_categories_alarms_however_many_there_are(n_names, n_rows):
    monitor, rng = shop_monitor(n_names), np.random.default_rng(0)
    for day in range(20):
        monitor.record(shops(rng.integers(n_names, size=n_rows)), date(day))
    assert monitor.check(shops(rng.integers(n_names, size=n_rows)), date(20)).alarms == []
    alarms = monitor.check(shops(rng.integers(n_names // 3, size=n_rows)), date(20)).alarms
    assert [alarm.feature for alarm in alarms] == ["shop"]


def test_names_are_expected_to_be_new_as_often_as_they_were_in_the_training_rows():
    def day_of(day, n_new):
        regulars = np.random.default_rng(day).integers(20, size=300 - n_new)
        return shops([*regulars, *range(20 + 15 * day, 20 + 15 * day + n_new)])

    monitor = shop_monitor(20 + 15 * 20)
    for day in range(20):
        monitor.record(day_of(day, 15), date(day))
    verdict = monitor.check(day_of(20, 18), date(20))
    assert (verdict.columns["shop"].unseen, verdict.alarms) == (0.06, [])
    assert monitor.check(day_of(20, 90), date(20)).alarms[0].kind == "unseen"


def test_the_column_that_moved_is_blamed_before_one_with_a_larger_part():
    # Only a late arrival after an early departure reaches the large leaf.
    tree = split(1, 0.0, split(0, 0.0, leaf(), leaf()), split(0, 0.0, leaf(9.0), leaf()))
    monitor = ww.Monitor(forest_of(tree, feature_names=["departure", "arrival"]))
    days = np.random.default_rng(0).normal(size=(21, 1000, 1)) + np.zeros(2)
    for day in range(20):
        monitor.record(days[day], date(day))
    verdict = monitor.check(days[20] + [0, 1], date(20))
    parts = verdict.shift.by_feature
    assert (verdict.moved, list(parts)) == (["arrival"], ["arrival", "departure"])
    assert parts["departure"] > parts["arrival"]
    assert sum(parts.values()) == pytest.approx(verdict.shift.total)
    assert [part.note for part in verdict.shift_summary.parts] == [
        "moved",
        "did not move beyond the usual",
    ]
    assert [alarm.feature for alarm in verdict.alarms] == ["arrival"]


def test_months_that_are_named_by_their_first_days_have_no_weekday():
    monitor = ww.Monitor(FOREST)
    for month in range(36):
        monitor.record(orders(month, 400 + month), f"{2030 + month // 12}-{month % 12 + 1:02}-01")
    (alarm,) = (a for a in monitor.check(orders(36, 60), "2033-01-01").alarms if a.kind == "rows")
    assert alarm.message.endswith("that are usual")


def test_the_number_of_rows_is_judged_for_its_weekday():
    def kinds(day, rows):
        return [alarm.kind for alarm in monitor.check(rows, date(day)).alarms]

    monitor = ww.Monitor(FOREST)
    for day in range(33):
        monitor.record(orders(day, (100 if date(day).weekday() == 6 else 400) + day), date(day))
    assert (date(33).weekday(), kinds(33, orders(33, 400)), kinds(33, orders(33, 110))) == (
        6,
        ["rows"],
        [],
    )
    assert (kinds(34, orders(34, 1300)), kinds(34, orders(34, 450))) == (["rows"], [])
    (alarm,) = monitor.check(orders(34, 110), date(34)).alarms
    assert (
        alarm.message
        == "The period has 110 rows, far fewer than the 416 that are usual on a Monday"
    )
    monitor.accept(date(34))
    assert kinds(35, orders(35, 105)) == []
    tripled = {name: np.tile(column, 3) for name, column in orders(36, 140).items()}
    assert "there 3 times" in monitor.check(tripled, date(36)).alarms[-1].message


def test_an_old_file_is_stale_in_any_order(monitor):
    again = {name: column[::-1] for name, column in orders(DAY - 7).items()}
    (alarm,) = monitor.check(again, date(DAY)).alarms
    assert (alarm.kind, alarm.message) == (
        "stale",
        f"The period holds the same 400 rows as {date(DAY - 7)}",
    )


def test_counts_that_agree_by_chance_are_not_stale():
    monitor = ww.Monitor(forest_of(split(0, 0.5, leaf(), leaf(1.0))))
    for day in range(10):
        monitor.record((np.arange(100) < 45 + day)[:, None], date(day))
    assert monitor.check((np.arange(100) < 50)[:, None], date(10)).alarms == []


def test_outages_of_a_whole_feed_do_not_excuse_nulls_in_one_of_its_columns():
    def with_outage(day, share, columns=("high", "low")):
        rows = orders(day)
        return rows | {name: in_part(rows[name], share, np.nan) for name in columns}

    monitor = ww.Monitor(FOREST)
    for day in range(40):
        monitor.record(with_outage(day, 0.4 * (day % 8 == 0)), date(day))
    assert monitor.check(with_outage(40, 0.2), date(40)).alarms == []
    (alarm,) = monitor.check(rows := with_outage(40, 0.2, ["low"]), date(40)).alarms
    assert alarm.message == (
        "`low` is missing in 20% of rows, but `high`, which it usually goes missing with, "
        "is missing in 0%"
    )
    assert alarm.rows(rows).tolist() == list(range(80))


def test_a_constant_is_named_although_some_days_are_mostly_one_large_order():
    monitor = ww.Monitor(FOREST)
    for day in range(40):
        rows = orders(day)
        clumped = in_part(rows["price"], 0.85 * (day % 3 == 0) * (day / 40), 15.0 + day)
        monitor.record(rows | {"price": clumped}, date(day))
    alarm = check(monitor, 40, price=lambda rows: rows["price"] * 0 + 21.5).alarms[0]
    assert (alarm.feature, alarm.kind) == ("price", "constant")


def test_a_name_that_was_once_down_to_a_row_may_be_absent():
    def with_rome_in(day, n_rows):
        rows = orders(day)
        others = np.where(rows["city"] == "Rome", "Lima", rows["city"])
        return rows | {"city": np.where(np.arange(400) < n_rows, "Rome", others)}

    def blamed(scarcest):
        monitor = ww.Monitor(FOREST)
        for day in range(120):
            monitor.record(with_rome_in(day, scarcest if day == 50 else 20 + day % 16), date(day))
        return [alarm.feature for alarm in monitor.check(with_rome_in(120, 0), date(120)).alarms]

    assert blamed(20) == ["city"]
    assert blamed(1) == []


def test_a_renamed_category_stands_out_among_days_with_new_names():
    def kinds(rename):
        monitor = ww.Monitor(FOREST)
        for day in range(61):
            rows = orders(day)
            share = 0.2 * np.random.default_rng(day).random() ** 3
            city = in_part(rows["city"], share, "Bern") if day < 60 else rename(rows["city"])
            verdict = (monitor.record if day < 60 else monitor.check)(
                rows | {"city": city}, date(day)
            )
        return [alarm.kind for alarm in verdict.alarms]

    assert kinds(lambda city: np.where(city == "Lima", "LIMA", city))[0] == "unseen"
