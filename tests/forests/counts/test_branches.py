import math

import numpy as np
import pytest

import warpwood as ww
from tests.forests.counts.oracles import walked_counts
from tests.forests.handmade import among, forest_of, hurtful_rows, leaf, random_forest, split
from warpwood.forests.branches.ancestry import ancestry_of
from warpwood.forests.nodes import Rounding

NAMES = {"feature_names": ["age", "city"], "categories": {1: ["Lima", "Oslo", "Pune", None]}}
END = leaf()


def rule_for(row, tree, **inputs):
    counts = ww.branch_counts(forest_of(tree, n_features=2, **inputs), np.array([row], dtype=float))
    return counts.hot_paths(1)[0].rule


@pytest.mark.parametrize(
    ("row", "tree", "rule"),
    [
        ([1, 0], split(0, 30.0, END, END), "age <= 30"),
        ([50, 0], split(0, 30.0, END, END), "age > 30 or missing"),
        (
            [25, 0],
            split(0, 30.0, split(0, 10.0, END, split(0, 20.0, END, END)), END),
            "20 < age <= 30",
        ),
        ([0, 0], split(0, 1700000123.5, END, END), "age <= 1700000123.5"),
        ([0, 0], split(0, 0.1 + 0.2, END, END), "age <= 0.3"),
        ([0, 0], split(0, math.inf, END, END), "age is present"),
        ([math.nan, 0], split(0, math.inf, END, END), "age is missing"),
        ([-1, 0], split(0, 0.4, END, END, zero_missing=True), "age <= 0.4 except 0"),
        ([0, 0], split(0, 0.4, END, END, zero_missing=True), "age > 0.4 or 0 or missing"),
        ([0, 0], among(1, [0, 2], END, END), "city in {Lima, Pune}"),
        ([0, 1], among(1, [0, 2], END, END, members_left=False), "city not in {Lima, Pune}"),
        ([0, 2], among(1, [0, 2], among(1, [0, 1], END, END), END), "city = Pune"),
        ([0, 3], among(1, [3, 9], END, END), "city in {#3, #9}"),
        (
            [0, 0],
            among(0, range(14), END, END),
            f"age in {{{str([*range(12)])[1:-1]}, and 2 more}}",
        ),
        (
            [50, 0],
            split(0, 30.0, END, among(1, [1], END, END, missing_left=True)),
            "(age > 30 or missing) and city != Oslo",
        ),
    ],
)
def test_rules_are_readable(row, tree, rule):
    assert rule_for(row, tree, **NAMES) == rule


def test_rules_use_the_librarys_own_comparison():
    tree = split(1, np.nextafter(3, 0), END, END, stated_threshold=3.0, strict=True)
    assert rule_for([0, 2], tree) == "x[1] < 3"
    assert rule_for([0, 3], tree) == "x[1] >= 3 or missing"


def test_each_rule_of_a_trained_model_selects_exactly_its_rows():
    xgboost = pytest.importorskip("xgboost")
    X = np.random.default_rng(0).integers(40, size=(500, 3)) / 4
    model = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(X, np.sin(X).sum(axis=1))
    counts, ids = ww.branch_counts(model, X), model.apply(X)
    paths = counts.hot_paths(40)
    for path in paths:
        rule = compile(path.rule, "rule", "eval")
        selected = [eval(rule, {"x": row, "missing": False}) for row in X.tolist()]
        assert selected == (ids[:, path.tree] == path.leaf).tolist()
        assert (path.rows, path.share) == (sum(selected), sum(selected) / 500)
    sizes = np.concatenate([np.unique(column, return_counts=True)[1] for column in ids.T])
    assert [path.rows for path in paths] == sorted(sizes, reverse=True)[:40]


def test_hot_paths_leave_out_unvisited_leaves_and_lone_leaves():
    forest = forest_of(leaf(), split(0, 0.0, leaf(7.0), leaf()))
    (path,) = ww.branch_counts(forest, np.zeros((2, 1))).hot_paths(10)
    assert (path.tree, path.node, path.value) == (1, 1, (7.0,))


@pytest.mark.parametrize("seed", range(4))
def test_unvisited_lists_the_topmost_branches_by_the_rows_that_passed(seed):
    forest = random_forest(seed)
    rows = hurtful_rows(forest, 20, seed)
    expected = {}
    for t, visits in enumerate(walked_counts(forest, rows)):
        tree = forest.tree(t)
        for node in np.flatnonzero(tree.is_split):
            for child in (tree.left[node], tree.right[node]):
                if visits[node] and not visits[child]:
                    expected[t, child] = visits[node]
    counts = ww.branch_counts(forest, rows)
    found, coverage = counts.unvisited(), counts.coverage
    assert {(b.tree, b.node): b.parent_rows for b in found} == expected
    assert [b.parent_rows for b in found] == sorted(expected.values(), reverse=True)
    assert sum(b.n_leaves for b in found) == coverage.n_leaves - coverage.leaves_visited
    assert counts.unvisited(possible=False) == [b for b in found if not b.possible]
    assert counts.unvisited(possible=True) == [b for b in found if b.possible]


@pytest.mark.parametrize("missing", [None, 0.0, 7.0])
def test_a_branch_is_possible_exactly_if_some_value_takes_it(missing):
    forest = random_forest(1, n_trees=60, n_features=1, max_depth=6, missing=missing)
    every_kind_of_value = ww.branch_counts(forest, hurtful_rows(forest, 40_000))
    found = ww.branch_counts(forest, hurtful_rows(forest, 12)).unvisited()
    verdicts = [branch.possible for branch in found]
    assert verdicts == [every_kind_of_value[b.tree][b.node] > 0 for b in found]
    assert 50 < sum(verdicts) < len(verdicts) - 50


@pytest.mark.parametrize(
    ("inner", "possible"),
    [
        (split(0, 5.0, END, END, missing_left=True), False),
        (split(0, 5.0, END, END), True),  # NaN gets there
        (split(0, 2.0, END, END, missing_left=True), True),
        (split(1, 5.0, END, END, missing_left=True), True),
        (among(0, [4], END, END, members_left=False, missing_left=True), False),
        (among(0, [3], END, END, members_left=False, missing_left=True), True),
        (among(0, [2.5], END, END, members_left=False, missing_left=True), False),
        (
            among(
                0, [2.5], END, END, members_left=False, missing_left=True, rounding=Rounding.EXACT
            ),
            True,
        ),
    ],
)
def test_a_branch_that_contradicts_the_one_above_is_impossible(inner, possible):
    forest = forest_of(split(0, 3.0, inner, END, missing_left=True), n_features=2)
    (branch,) = ww.branch_counts(forest, np.array([[1.0, 0], [9, 0]])).unvisited()
    assert (branch.node, branch.possible) == (4, possible)


def test_with_no_rows_the_roots_are_unvisited():
    counts = ww.branch_counts(random_forest(0, n_trees=7), np.empty((0, 4)))
    assert [(b.node, b.rule, b.possible) for b in counts.unvisited()] == [(0, "always", True)] * 7
    assert repr(counts.unvisited()).endswith("... 2 more]")
    assert counts.hot_paths() == []


@pytest.mark.parametrize("seed", range(4))
def test_the_earlier_branch_on_a_feature_is_the_one_that_climbing_finds(seed):
    forest = random_forest(seed, n_features=3, max_depth=7)
    tested = np.where(forest.parent >= 0, forest.nodes.feature[forest.parent], -1)
    for node, earlier in enumerate(ancestry_of(forest).earlier):
        above = forest.parent[node]
        while above >= 0 and tested[above] != tested[node]:
            above = forest.parent[above]
        assert earlier == above
