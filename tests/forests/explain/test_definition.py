"""Every engine and method against brute force over subsets."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import warpwood as ww
from tests.forests.explain import brute_force
from tests.forests.explain.samples import (
    assert_adds_up,
    assert_close,
    force,
    staircase,
    with_covers,
)
from tests.forests.handmade import chain, forest_of, hurtful_rows, leaf, random_forest, split
from warpwood.forests.outputs import Outputs

FORESTS = {
    "every kind of split": lambda: random_forest(1, n_trees=3),
    "classes": lambda: random_forest(2, n_trees=4, max_depth=4, n_outputs=3),
    "averaged vector leaves": lambda: replace(
        random_forest(3, n_trees=2, max_depth=4, n_outputs=4, vector=True),
        outputs=Outputs(base=(1, 2, 3, 4), divisor=(2, 2, 3, 3), n_targets=2),
    ),
    "one leaf": lambda: forest_of(leaf(2.0), n_features=2),
    "leaves beside a stump": lambda: forest_of(
        leaf(2.0), split(2, 0.5, leaf(1.0), leaf(4.0)), leaf(-1.0), n_features=4
    ),
    "one feature again and again": lambda: chain(9),
}
each_forest = pytest.mark.parametrize("name", FORESTS)


def case(name):
    forest = with_covers(FORESTS[name]())
    return forest, hurtful_rows(forest, 5), hurtful_rows(forest, 7, seed=1, dtype=np.float32)


@cache
def expected(name, kind, **options):
    forest, rows, background = case(name)
    if kind == "rows":
        return brute_force.by_background(forest, rows, background, **options)
    covers = forest.nodes.cover if kind == "covers" else ww.branch_counts(forest, background).visits
    return brute_force.by_covers(forest, rows, covers, **options)


def check(explanation, values, base):
    assert_close(explanation.values, values)
    assert_close(explanation.base_values, np.broadcast_to(base, (len(values), *base.shape)))


@each_forest
def test_by_the_models_covers(engine, name):
    forest, rows, _ = case(name)
    explanation = ww.shap_values(forest, rows, engine=engine)
    check(explanation, *expected(name, "covers"))
    assert explanation.engine == engine


@each_forest
def test_by_counts_that_miss_many_splits(engine, name):
    forest, rows, background = case(name)
    counts = ww.branch_counts(forest, background, engine="numpy")
    check(ww.shap_values(forest, rows, background=counts, engine=engine), *expected(name, "counts"))


@each_forest
@pytest.mark.parametrize("method", ["kept", "rebuilt", "paired", "mixed"])
def test_against_rows(engine, name, method, monkeypatch):
    force(method, monkeypatch)
    forest, rows, background = case(name)
    found = ww.shap_values(forest, rows, background=background, engine=engine)
    check(found, *expected(name, "rows"))


@each_forest
@pytest.mark.parametrize("method", ["covers", "kept", "paired"])
def test_interactions(engine, name, method, monkeypatch):
    force(method, monkeypatch)
    forest, rows, background = case(name)
    against, kind = (None, "covers") if method == "covers" else (background, "rows")
    found = ww.shap_interactions(forest, rows, background=against, engine=engine)
    check(found, *expected(name, kind, pairs=True))
    assert np.array_equal(found.values, found.values.swapaxes(1, 2))


@pytest.mark.parametrize("method", ["covers", "rebuilt", "paired", "mixed"])
def test_a_group_is_one_player(engine, method, monkeypatch):
    force(method, monkeypatch)
    forest, rows, background = case("classes")
    against, kind = (None, "covers") if method == "covers" else (background, "rows")
    explainer = ww.Explainer(forest, against, by={"odd": ["x[3]", 1]}, engine=engine)
    teams = ((0,), (1, 3), (2,))
    assert explainer(rows).feature_names == ("x[0]", "odd", "x[2]")
    check(explainer(rows), *expected("classes", kind, teams=teams))
    check(explainer.interactions(rows), *expected("classes", kind, teams=teams, pairs=True))


@pytest.mark.parametrize("link", ["sigmoid", "two_classes", "exp"])
def test_probabilities_rescale_for_each_background_row(engine, link):
    forest, rows, background = case("every kind of split")
    forest = replace(forest, outputs=replace(forest.outputs, link=link, divisor=(2.0,)))
    background = np.vstack([background[:3], rows[:1]])
    (raw, their_raw), (ours, theirs) = (
        [ww.predict(forest, each, raw=raw, engine="numpy") for each in (rows, background)]
        for raw in (True, False)
    )
    wanted = 0
    for at, matrices in enumerate(_against_each_row()):
        gaps = np.where(raw == their_raw[at], np.inf, raw - their_raw[at])
        wanted += np.einsum("rij,...r->rij...", matrices, (ours - theirs[at]).T / gaps) / 4
    explainer = ww.Explainer(forest, background, output="probability", engine=engine)
    check(explainer(rows), wanted.sum(axis=2), theirs.mean(axis=0))
    check(explainer.interactions(rows), wanted, theirs.mean(axis=0))


@cache
def _against_each_row():
    forest, rows, background = case("every kind of split")
    others = [*background[:3], rows[0]]
    return [brute_force.by_background(forest, rows, [x], pairs=True)[0] / 2 for x in others]


def test_a_tie_in_raw_outputs_takes_the_links_own_slope(engine):
    trees = [split(f, 0.5, leaf(0.0), leaf(value)) for f, value in enumerate([2.0, -2.0])]
    forest = forest_of(*trees, outputs=Outputs(link="sigmoid"))
    found = ww.shap_values(
        forest, [[1, 1]], background=[[0, 0]], output="probability", engine=engine
    )
    assert_close(found.values, [[0.5, -0.5]], 1e-9)


def test_a_softmax_of_two_classes_is_explained_as_its_sigmoid(engine):
    forest = random_forest(2, n_trees=2, max_depth=4, n_outputs=2)
    rows, background = hurtful_rows(forest, 5), hurtful_rows(forest, 70, seed=1)
    signed = forest.nodes.value * (2 * forest.tree_output[forest._node_tree, None] - 1)
    base = forest.outputs.base
    two = replace(forest, outputs=replace(forest.outputs, link="softmax"))
    one = replace(
        forest,
        nodes=replace(forest.nodes, value=signed),
        tree_output=None,
        outputs=Outputs(base=(base[1] - base[0],), link="two_classes"),
    )
    found, wanted = (
        ww.shap_values(each, rows, background=background, output="probability", engine=engine)
        for each in (two, one)
    )
    assert_close(found.values, wanted.values)


@pytest.mark.parametrize("against_rows", [False, True])
def test_sixty_features_on_one_path(engine, against_rows):
    forest = staircase(60, depth=70)
    rows = np.random.default_rng(1).normal(size=(6, 60))
    rows[0], rows[5] = 0, -5  # as a pair, they disagree everywhere
    background = rows[3:] if against_rows else None
    explanation = ww.shap_values(forest, rows, background=background, engine=engine)
    assert_adds_up(explanation, forest, rows)
    assert np.count_nonzero(explanation.values[0]) > 40  # a leaf without cover weighs nothing


@pytest.mark.parametrize("against_rows", [False, True])
def test_sixty_features_that_are_alike_share_alike(engine, against_rows):
    tree = leaf(60.0)
    for feature in range(60):
        tree = split(feature, 0.0, leaf(0.0), tree)
    forest = forest_of(tree)
    covers = 0.5 ** forest.depth.astype(float)
    forest = replace(forest, nodes=replace(forest.nodes, cover=covers))
    background = -np.ones((1, 60)) if against_rows else None
    found = ww.shap_values(forest, np.ones((1, 60)), background=background, engine=engine)
    assert_close(found.values, np.ones((1, 60)))


def test_the_marker_of_missing_values_is_missing(engine):
    marked, plain = (with_covers(random_forest(4, missing=each)) for each in (-999.0, None))
    rows = np.random.default_rng(0).choice([-999.0, 1, 2, 5], size=(6, 4))
    blanked = np.where(rows == -999, np.nan, rows)
    found = ww.shap_values(marked, rows, background=rows[::2], engine=engine)
    assert_close(found.values, brute_force.by_background(plain, blanked, blanked[::2])[0])
