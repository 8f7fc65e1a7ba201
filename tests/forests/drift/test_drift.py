from functools import cache

import numpy as np
import pytest
from scipy.stats import hypergeom

import warpwood as ww
from tests.forests.handmade import among, forest_of, leaf, split
from warpwood.forests.drift.comparison import SplitTables

# Column 1 nearly copies column 0, and column 5 follows column 2. The last three matter little.
WEIGHTS = np.array([3, 1, 1, 0.3, 0.1, 0.05])
STUMP = forest_of(split(0, 0.0, leaf(), leaf()))


def sample(seed, n_rows):
    X = np.random.default_rng(seed).standard_normal((n_rows, len(WEIGHTS)), dtype=np.float32)
    X[:, 1] = 0.96 * X[:, 0] + 0.28 * X[:, 1]
    X[:, 5] = 0.6 * X[:, 2] + 0.8 * X[:, 5]
    return X


@cache
def train(kind, seed):
    """A forest, and the counts of the very rows that it was fitted to."""
    if kind == "xgboost":
        model = pytest.importorskip("xgboost").XGBRegressor(n_estimators=20, n_jobs=1)
    elif kind == "lightgbm":
        model = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=45, n_jobs=1, verbose=-1)
    else:  # grown until every leaf holds one row
        model = pytest.importorskip("sklearn.ensemble").RandomForestRegressor(2, random_state=seed)
    X = sample(seed, 8000)
    y = X @ WEIGHTS + np.random.default_rng(seed + 50).normal(0, 0.3, len(X))
    forest = ww.load_forest(model.fit(X, y))
    return forest, ww.branch_counts(forest, X)


@pytest.fixture(
    params=[(k, s) for k in ("xgboost", "lightgbm", "sklearn") for s in range(3)], ids=str
)
def trained(request):
    return train(*request.param)


def compare(trained, X):
    forest, reference = trained
    return ww.branch_counts(forest, X).compare(reference)


def stump_counts(left, right):
    return ww.BranchCounts(STUMP, [left + right, left, right], "numpy")


@pytest.mark.parametrize("n_rows", [2, 60, 2000, 30_000])
def test_two_halves_raise_no_alarm(trained, n_rows):
    forest, _ = trained
    first, second = (ww.branch_counts(forest, half) for half in np.split(sample(9, n_rows), 2))
    assert not first.compare(second).exceeds(0)


@pytest.mark.parametrize("n_rows", [1, 30, 8000])
def test_fresh_rows_raise_no_alarm_against_the_training_rows(trained, n_rows):
    assert not compare(trained, sample(10, n_rows)).exceeds(0.02)


def test_a_tree_that_memorised_skewed_rows_raises_no_alarm_on_fresh_ones():
    model = pytest.importorskip("sklearn.tree").DecisionTreeRegressor(random_state=0)
    training, fresh = (np.exp(3 * sample(seed, 30_000)) for seed in (19, 20))
    forest = ww.load_forest(model.fit(training, np.log(training) @ WEIGHTS))
    assert not compare((forest, ww.branch_counts(forest, training)), fresh).exceeds(0)


@pytest.mark.parametrize("kind", ["xgboost", "lightgbm", "sklearn"])
def test_a_slight_shift_over_a_million_rows_is_significant_but_no_alarm(kind):
    forest, _ = train(kind, 0)
    reference, X = ww.branch_counts(forest, sample(11, 10**6)), sample(12, 10**6)
    X[:, 0] += 0.02
    drift = ww.branch_counts(forest, X).compare(reference)
    assert (drift.features[0].feature, drift.features[0].verdict) == (0, "slight")
    assert drift.features[0].p_value < 1e-6
    assert not drift.exceeds(0.02)


@pytest.mark.parametrize("change", [0.5, -1, 4, np.nan])
def test_a_shifted_or_missing_column_comes_first_however_lightly_it_is_used(trained, change):
    for column in range(len(WEIGHTS)):
        X = sample(13, 8000)
        X[:, column] += change
        drift = compare(trained, X)
        assert drift.features[0].feature == drift.splits[0].feature == column
        assert drift.features[0].verdict == "drifted"
        assert drift.exceeds(0.05)


def test_two_shifted_columns_come_before_the_rest(trained):
    X = sample(14, 8000)
    X[:, [1, 3]] += 1
    assert {entry.feature for entry in compare(trained, X).features[:2]} == {1, 3}


def test_a_correlated_column_below_the_shifted_one_is_not_blamed():
    below = split(1, 0.0, leaf(), leaf())
    forest = forest_of(split(0, -0.1, below, split(0, 0.1, below, below)), below, n_features=6)
    X = sample(15, 50_000)
    X[:, 0] += 0.5
    drift = ww.branch_counts(forest, X).compare(ww.branch_counts(forest, sample(16, 50_000)))
    assert [(entry.feature, entry.verdict) for entry in drift.features] == [
        (0, "drifted"),
        (1, "downstream"),
    ]
    assert drift.features[1].apparent_effect > 0.05


def test_a_slight_move_above_does_not_hide_a_large_one_below():
    below = split(3, 0.0, leaf(), leaf())
    forest = forest_of(split(0, 0.0, below, below), n_features=6)
    X = sample(17, 200_000)
    X[:, 0] += 0.05
    X[:, 3] += 1
    drift = ww.branch_counts(forest, X).compare(ww.branch_counts(forest, sample(18, 200_000)))
    assert [entry.verdict for entry in drift.features] == ["drifted", "slight"]
    assert drift.features[0].effect > 0.2


def test_a_rare_category_that_vanishes_is_an_alarm():
    forest = forest_of(among(0, [1], leaf(), leaf()))
    flags = (np.arange(20_000) % 100 == 0).astype(float)[:, None]
    drift = ww.branch_counts(forest, flags * np.nan).compare(ww.branch_counts(forest, flags))
    assert drift.exceeds(0.05)


def test_effect_and_significance_are_apart():
    few = stump_counts(1, 4).compare(stump_counts(4, 1)).splits[0]
    many = stump_counts(501 * 10**9, 499 * 10**9).compare(stump_counts(10**12, 10**12)).splits[0]
    assert (few.effect, few.significant) == (pytest.approx(0.2**0.5), False)
    assert (many.effect, many.significant) == (pytest.approx(0.001 / 2**0.5, rel=1e-4), True)
    assert (few.reference_rows, few.reference_share, few.rows, few.share) == (5, 0.8, 5, 0.2)
    assert (few.name, few.condition, few.rule) == ("x[0]", "x[0] <= 0", "always")


def test_opposite_ways_are_an_effect_of_one():
    drift = stump_counts(10**6, 0).compare(stump_counts(0, 10**6))
    assert drift.features[0].effect == pytest.approx(1)
    assert repr(drift) == "<Drift: 1 of 1 features moved, 'x[0]' most, by 1.000>"


def test_the_effects_of_splits_add_up_to_the_distance_between_leaf_distributions():
    forest = forest_of(split(0, 0.0, split(0, -1.0, leaf(), leaf()), split(0, 2.0, leaf(), leaf())))
    now, before = (ww.branch_counts(forest, sample(s, 900)[:, :1] + s) for s in (1, 0))
    overlap = np.sqrt(now.leaves(0) / 900 * before.leaves(0) / 900).sum()
    assert sum(s.effect**2 for s in now.compare(before).splits) == pytest.approx(1 - overlap)


def test_false_alarms_are_no_more_frequent_than_alpha():
    forest, _ = train("sklearn", 0)
    counts = [ww.branch_counts(forest, sample(100 + seed, 400)) for seed in range(200)]
    pairs = zip(counts[::2], counts[1::2], strict=True)
    alarms = sum(a.compare(b, alpha=0.2).features[0].significant for a, b in pairs)
    assert alarms <= 20


def test_the_p_value_bounds_fishers_and_is_tight_in_the_tail():
    rng = np.random.default_rng(0)
    rows, other_rows = np.floor(10 ** rng.uniform(0, 3.5, size=(2, 1500)))
    share = rng.random(1500) ** 3
    left = rng.binomial(rows.astype(int), share).astype(float)
    other_left = rng.binomial(other_rows.astype(int), share**0.7).astype(float)
    null = hypergeom(rows + other_rows, left + other_left, rows)
    exact = np.minimum(2 * np.minimum(null.cdf(left), null.sf(left - 1)), 1)
    bound = SplitTables(left, rows, other_left, other_rows).fisher_p_value()
    assert (bound >= exact * (1 - 1e-9)).all()
    tail = exact < 0.01
    assert tail.sum() > 100
    assert (bound[tail] <= exact[tail] * 1.15).all()


def test_no_rows_is_an_error():
    with pytest.raises(ww.InputError, match="current counts hold no rows"):
        stump_counts(0, 0).compare(stump_counts(1, 1))
    with pytest.raises(ww.InputError, match="reference counts hold no rows"):
        stump_counts(1, 1).compare(stump_counts(0, 0))


def test_a_forest_without_splits_cannot_drift():
    counts = ww.BranchCounts(forest_of(leaf()), [5], "numpy")
    drift = counts.compare(counts)
    assert (drift.features, drift.splits, drift.exceeds(0)) == ([], [], False)


def test_a_large_forest_is_compared_aside_with_the_same_result(monkeypatch):
    expected = stump_counts(10, 40).compare(stump_counts(40, 10)).features
    monkeypatch.setattr("warpwood.runtime.cpu.PATIENCE", 1)
    assert stump_counts(10, 40).compare(stump_counts(40, 10)).features == expected
