from dataclasses import replace

import numpy as np
import pytest

import warpwood as ww
from tests.forests.handmade import forest_of, leaf, split
from tests.forests.monitor.shop import contents, date
from warpwood.forests.outputs import Outputs

STEPS = [split(f, t, leaf(-0.4), leaf(0.4)) for f in range(2) for t in (-1.0, 0.0, 0.5, 1.0)]
RISK = forest_of(*STEPS, outputs=Outputs(base=(-1.0,), link="sigmoid"))


def loans(day, n_rows=2000, forest=RISK):
    rng = np.random.default_rng(day)
    X = rng.normal(size=(n_rows, 2))
    return X, (rng.random(n_rows) < ww.predict(forest, X)).astype(float)


def learnt(n_days=20, history=None):
    monitor = ww.Monitor(RISK, history)
    for day in range(n_days):
        X, y = loans(day)
        monitor.record(X, date(day), y)
    return monitor


def performance(model, X, y):
    return ww.Monitor(model).check(X, "day", y).performance


@pytest.mark.parametrize("classes", [["no", "yes"], [1, 2], ["a", "b", "c"]])
@pytest.mark.parametrize("kind", ["GradientBoostingClassifier", "RandomForestClassifier"])
def test_a_classifiers_metrics_are_scikit_learns(kind, classes):
    ensemble, metrics = (
        pytest.importorskip("sklearn.ensemble"),
        pytest.importorskip("sklearn.metrics"),
    )
    X = np.random.default_rng(0).normal(size=(900, 3))
    y = np.array(classes)[np.digitize(X[:, 0] + X[:, 2], [0.5, 1.5][: len(classes) - 1])]
    model = getattr(ensemble, kind)(n_estimators=8, max_depth=3, random_state=0).fit(
        X[:500, :2], y[:500]
    )
    X, y = X[500:, :2], y[500:]
    found, chances = performance(model, X, y), model.predict_proba(X)
    if len(classes) == 2:
        auc, error = metrics.roc_auc_score(y, chances[:, 1]), chances[:, 1] - (y == classes[1])
    else:
        auc = metrics.roc_auc_score(y, chances, multi_class="ovr")
        error = chances.max(axis=1) - (model.predict(X) == y)
    assert found["auc"] == pytest.approx(auc, abs=5e-4)
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, chances), rel=1e-6)
    assert found["calibration"] == pytest.approx(error.mean(), abs=1e-7)
    with pytest.raises(ww.InputError, match="holds 7, but the model's classes are"):
        performance(model, X, [7] * 400)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_a_regressions_metrics_leave_out_rows_without_labels(scale):
    forest, (X, _) = (
        forest_of(split(0, 0.0, leaf(scale), leaf(3.0 * scale)), n_features=2),
        loans(0),
    )
    y = np.where(X[:, 1] > 1, np.nan, scale * (X[:, 0] + 1.5))
    errors = ww.predict(forest, X) - y
    expected = {"rmse": np.sqrt(np.nanmean(errors**2)), "bias": np.nanmean(errors)}
    assert performance(forest, X, y) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("n_rows", [2000, 12_000])  # the second is more than the sample holds
def test_labels_give_the_same_files_however_they_are_batched_or_spelled(tmp_path, n_rows):
    X, y = loans(0, n_rows)
    X[::7, 1], X[::21, 1], X[::5, 0] = np.nan, -np.nan, X[::5, 0].round()
    order = np.argsort(X[:, 0])
    ww.Monitor(RISK, tmp_path / "whole").record(X, "day", y)
    ww.Monitor(RISK, tmp_path / "parts").record(
        np.array_split(X[order], 7), "day", np.where(y, "TRUE", "false")[order]
    )
    assert contents(tmp_path / "whole") == contents(tmp_path / "parts")


def test_normal_labels_are_quiet_and_a_bad_join_is_named_until_it_is_mended(tmp_path):
    monitor = learnt(history=tmp_path)
    for day in range(20, 25):
        X, y = loans(day)
        assert monitor.check(X, date(day)).performance == {}
        joined = np.where(np.arange(len(y)) < 600, y[::-1], y)
        verdict = ww.Monitor(RISK, tmp_path).outcomes(X, joined, date(day))
        assert 0.06 < verdict.usual_performance["auc"] - verdict.performance["auc"] < 0.14
        assert [(a.feature, a.kind, a.message[:18]) for a in verdict.alarms] == [
            (None, "performance", "The model's AUC is")
        ]
        assert monitor.outcomes(X, y, date(day)).alarms == []


def test_outcomes_that_alarm_are_learnt_from_only_once_accepted():
    monitor, riskier = learnt(), replace(RISK, outputs=Outputs(base=(-0.2,), link="sigmoid"))

    def kinds(day):
        X, y = loans(day, forest=riskier)
        return [alarm.kind for alarm in monitor.check(X, date(day), y).alarms]

    assert kinds(20) == kinds(21) == ["performance"]
    monitor.accept(date(21))
    assert kinds(22) == kinds(23) == []


def test_a_few_labels_do_not_alarm_by_chance():
    monitor, (X, y) = learnt(), loans(20)
    monitor.record(X, date(20))
    for start in range(0, 100, 5):
        few = np.where((start <= np.arange(2000)) & (np.arange(2000) < start + 5), y, np.nan)
        assert monitor.outcomes(X, few, date(20)).alarms == []


def test_deliveries_add_up_and_none_counts_twice():
    monitor, (X, y) = learnt(0), loans(2)
    monitor.check(X, date(2))
    whole = performance(RISK, X, y)

    def deliver(part):
        return monitor.outcomes(X[part], y[part], date(2)).performance

    assert deliver(slice(700)) == deliver(slice(700)) == performance(RISK, X[:700], y[:700])
    assert deliver(slice(700, None)) == deliver(slice(None)) == whole
    assert deliver(slice(9)) == performance(RISK, X[:9], y[:9])
    later, y = loans(3)
    assert monitor.check(later, date(3), y).usual_performance == pytest.approx(whole)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "sklearn.ensemble"])
def test_the_training_rows_set_no_standard_for_new_ones(library):
    module, days = pytest.importorskip(library), [loans(day, 300) for day in range(16)]
    model = {
        "lightgbm": lambda: module.LGBMClassifier(
            n_estimators=30, min_child_samples=2, learning_rate=0.5, n_jobs=1, verbose=-1
        ),
        "xgboost": lambda: module.XGBClassifier(
            n_estimators=30, max_depth=9, learning_rate=0.6, subsample=0.8, n_jobs=1
        ),
        "sklearn.ensemble": lambda: module.RandomForestClassifier(10, random_state=0),
    }[library]()
    monitor = ww.Monitor(model.fit(*map(np.concatenate, zip(*days[:10], strict=True))))
    for day, (X, y) in enumerate(days[:10]):
        monitor.record(X, date(day), y)
    assert monitor.check(days[10][0], date(10), days[10][1][::-1]).alarms[0].kind == "performance"
    verdicts = [monitor.check(X, date(day), y) for day, (X, y) in enumerate(days) if day >= 10]
    assert [verdict.alarms for verdict in verdicts] == [[]] * 6
    assert verdicts[0].usual_performance["auc"] > verdicts[-1].usual_performance["auc"] + 0.1


def test_the_probability_is_the_mean_of_the_rows_own():
    rare = forest_of(
        split(0, 2.0, leaf(-9.0), leaf(0.0)), n_features=2, outputs=Outputs(link="sigmoid")
    )
    monitor, (before, now) = ww.Monitor(rare), (loans(day)[0] for day in range(2))
    monitor.record(before, date(0))
    usual, mean = (ww.predict(rare, X).mean() for X in (before, now))
    sentence = monitor.check(now, date(1)).shift_summary.sentence
    assert f"mean probability is {mean:.4f}; it is usually {usual:.4f}." in sentence


def moody(day, n_rows=600):
    """The first column decides outright for a fifth of the rows. The second's effect wanders."""
    rng = np.random.default_rng(day)
    X = rng.normal(size=(n_rows, 2))
    chances = 1 / (1 + np.exp(-rng.uniform(-2, 3) * X[:, 1]))
    return X, ((rng.random(n_rows) < chances) & (X[:, 0] > -1)).astype(float)


def test_a_bad_join_is_named_although_normal_periods_have_a_lower_auc():
    monitor, aucs = ww.Monitor(RISK), []
    for day in range(40):
        X, y = moody(day)
        monitor.record(X, date(day), y)
        aucs.append(performance(RISK, X, y)["auc"])
    X, y = moody(int(np.argmax(aucs)))
    monitor.record(X[1:], date(40))
    joined = np.where(np.arange(len(y)) < 240, y[::-1], y)
    verdict = monitor.outcomes(X[1:], joined[1:], date(40))
    assert verdict.performance["auc"] > np.quantile(aucs, 0.25)
    assert "of the labels could be those of other rows" in verdict.alarms[0].message
    assert monitor.outcomes(X[1:], y[1:], date(40)).alarms == []


def regions(day, n_rows, n_classes):
    """Most rows have their cell's class. Cells change their classes, so the model is a poor one."""
    rng = np.random.default_rng(day)
    X = rng.uniform(size=(n_rows, 3))
    cells = (4 * X[:, 0]).astype(int) * 4 + (4 * X[:, 1]).astype(int)
    moved = rng.random(16) < rng.uniform(0, 0.6)
    y = np.where(moved, rng.integers(n_classes, size=16), np.arange(16) % n_classes)[cells]
    return X, np.where(rng.random(n_rows) < 0.03, rng.integers(n_classes, size=n_rows), y)


@pytest.mark.parametrize(("n_classes", "n_rows"), [(2, 500), (4, 500), (2, 6000)])
def test_a_bad_join_is_told_from_a_hard_period_as_soon_as_the_training_rows_are_learnt(
    n_classes, n_rows
):
    ensemble = pytest.importorskip("sklearn.ensemble")
    days = [regions(day, n_rows, n_classes) for day in range(24)]
    model = ensemble.RandomForestClassifier(10, min_samples_leaf=5, random_state=0)
    monitor = ww.Monitor(model.fit(*map(np.concatenate, zip(*days[:16], strict=True))))
    for day, (X, y) in enumerate(days[:16]):
        monitor.record(X, date(day), y)

    def blames_a_join(X, y, day):
        return any("bad join" in alarm.message for alarm in monitor.outcomes(X, y, day).alarms)

    for day, (X, y) in enumerate(days[16:], start=16):
        monitor.record(X, date(day))
        assert blames_a_join(X, np.where(np.arange(n_rows) % 3, y, np.roll(y, 1)), date(day))
        assert not blames_a_join(X, y, date(day))
    monitor.record(X, date(24))
    assert not blames_a_join(X[:100], y[:100], date(24))  # few rows have few neighbours


def test_labels_for_the_risky_rows_alone_are_no_bad_join():
    monitor, (X, y) = learnt(), loans(20, 8000)
    monitor.record(X, date(20))
    risky = ww.predict(RISK, X) > 0.5
    verdict = monitor.outcomes(X[risky], y[risky], date(20))
    assert verdict.performance["auc"] < verdict.usual_performance["auc"] - 0.1
    assert not any("bad join" in alarm.message for alarm in verdict.alarms)


@pytest.mark.parametrize("label", [0, 1])
def test_labels_of_one_class_alarm_although_only_training_rows_had_any(label):
    ensemble = pytest.importorskip("sklearn.ensemble")
    X, y = loans(0)
    monitor = ww.Monitor(ensemble.GradientBoostingClassifier(n_estimators=5).fit(X, y))
    monitor.record(X, date(0), y)
    (alarm,) = monitor.check(loans(1)[0], date(1), np.full(2000, label)).alarms
    assert alarm.message.startswith("All 2,000 labels are of one class; usually at least ")
    assert alarm.severity == pytest.approx(np.sqrt((y != label).sum()) / 3.5)
    assert monitor.outcomes(loans(0)[0][:5], np.full(5, label), date(0)).alarms == []
    assert monitor.check(loans(2)[0], date(2), [label] * 5 + [None] * 1995).alarms == []


def test_the_labels_of_many_periods_are_not_taken_for_those_of_one():
    with pytest.raises(ww.InputError, match="6,000 labelled rows cannot all be of the period"):
        learnt(2).outcomes(*loans(1, 6000), date(1))


def test_a_period_that_is_replaced_by_far_fewer_rows_has_their_labels():
    monitor = ww.Monitor(RISK)
    for X, y in (loans(0, 6000), loans(1)):
        monitor.record(X, date(0), y)
    verdict = monitor.check(loans(2)[0], date(1), loans(2)[1])
    assert verdict.usual_performance == pytest.approx(performance(RISK, X, y))


def test_scores_of_anomalies_are_not_compared_with_labels():
    ensemble, (X, y) = pytest.importorskip("sklearn.ensemble"), loans(0)
    with pytest.raises(ww.InputError, match="labels need a model that gives"):
        performance(ensemble.IsolationForest(n_estimators=2).fit(X), X, y)


@pytest.mark.parametrize("kind", ["XGBRegressor", "XGBClassifier"])
def test_the_training_rows_are_recognised_although_each_tree_saw_a_sample(kind):
    days = [loans(day, 500) for day in range(12)]
    model = getattr(pytest.importorskip("xgboost"), kind)(n_estimators=3, subsample=0.6, n_jobs=1)
    monitor = ww.Monitor(model.fit(*map(np.concatenate, zip(*days[:10], strict=True))))
    for day, (X, y) in enumerate(days[:10]):
        monitor.record(X, date(day), y)
    first, second = (monitor.check(days[day][0], date(day), days[day][1]) for day in (10, 11))
    assert "No earlier period has labels for rows that were new" in first.caveat
    assert "No earlier period has labels" not in second.caveat


def test_a_regressions_bad_join_is_named_although_its_errors_swing():
    forest = forest_of(*STEPS, n_features=2)

    def sales(day):
        rng = np.random.default_rng(day)
        X = rng.normal(size=(1000, 2))
        size = 1.5 if day == 40 else rng.uniform(0.5, 3)
        return X, size * (ww.predict(forest, X) + rng.normal(0, 1.5, 1000))

    monitor = ww.Monitor(forest)
    for day in range(40):
        monitor.record(sales(day)[0], date(day), sales(day)[1])
    X, y = sales(40)
    assert monitor.check(X, date(40), y).alarms == []
    joined = np.random.default_rng(0).permutation(y)
    expected = np.corrcoef(ww.predict(forest, X), joined)[0, 1]
    (alarm,) = monitor.outcomes(X, joined, date(40)).alarms
    assert f"correlation with the predictions is {expected:.2f}" in alarm.message


def test_labels_are_kept_alike_by_a_model_that_has_lost_its_covers(tmp_path):
    X, y = loans(0)
    forest = ww.boost(X, y, loss="logistic", n_trees=3)
    bare = replace(forest, nodes=replace(forest.nodes, cover=np.full(forest.n_nodes, np.nan)))
    assert bare.fingerprint == forest.fingerprint
    for name, model in (("with", forest), ("without", bare)):
        ww.Monitor(model, tmp_path / name).record(X, "day", y)
    with_covers, without = (
        [path.read_bytes() for path in (tmp_path / name).glob("*.outcomes")]
        for name in ("with", "without")
    )
    assert with_covers == without != []


def test_labels_of_one_class_alarm_with_no_earlier_ones_to_go_by():
    monitor = learnt(3)
    for day in range(3):
        (alarm,) = monitor.outcomes(loans(day)[0], np.zeros(2000), date(day)).alarms
        assert "of one class; the model expects " in alarm.message


def test_labels_that_come_by_kind_are_no_bad_join():
    monitor = learnt()
    for day in range(20, 25):
        X, y = loans(day)
        monitor.record(X, date(day))
        risky = ww.predict(RISK, X) > 0.2
        monitor.outcomes(X[risky], y[risky], date(day))
        assert monitor.outcomes(X[~risky], y[~risky], date(day)).alarms == []


def test_a_tiny_class_among_several_raises_few_false_alarms():
    ensemble, rng = pytest.importorskip("sklearn.ensemble"), np.random.default_rng(0)
    effects = rng.normal(size=(4, 5))

    def rows(n_rows):
        X = rng.normal(size=(n_rows, 4))
        return X, (X @ effects - 1.7 * np.arange(5) + rng.gumbel(size=(n_rows, 5))).argmax(axis=1)

    model = ensemble.RandomForestClassifier(10, min_samples_leaf=20, random_state=0)
    monitor = ww.Monitor(model.fit(*rows(5000)))
    verdicts = [monitor.check(X, date(day), y) for day, (X, y) in enumerate(map(rows, [600] * 40))]
    assert sum(any(a.kind == "performance" for a in each.alarms) for each in verdicts) <= 2
