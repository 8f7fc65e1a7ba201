"""`Forest` itself: what it refuses, that it cannot change, and that it survives saving."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import warpwood as ww
from tests.forests.handmade import among, chain, forest_of, leaf, random_forest, split
from warpwood.forests import structure
from warpwood.forests.cut_names import CutNames
from warpwood.forests.forest import ARCHIVE_KIND, ARCHIVE_VERSION
from warpwood.forests.nodes import Kind, Nodes, through_float32
from warpwood.io.archive import save_archive

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
SMALL = forest_of(split(0, 1.0, among(1, [2, 5], leaf(1), leaf(2)), leaf(3)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kind": [1, 9, 0, 0, 0]}, "node 1: there is no node kind 9"),
        ({"kind": [3, 2, 0, 0, 0]}, "node 0: it is marked as pruned"),
        ({"kind": [0, 2, 0, 0, 0], "leaf_id": range(5)}, "node 1: no branch leads to it"),
        ({"left": [3, 1, 0, 0, 0]}, "node 1: it hangs on a cycle"),
        ({"left": [1, 2, 0, 0, 0]}, "node 2: 2 branches lead to it"),
        ({"left": [1, 5, 0, 0, 0]}, "node 1: its child is 5, but a child must lie in 1..4"),
        ({"right": [2, -1, 0, 0, 0]}, "its child is -1"),
        ({"right": [2, 4]}, "right has 2 entries, but needs 5"),
        ({"right": np.ones(5)}, "right must hold int32 values"),
        ({"feature": [-1, 0, 0, 0, 0]}, "its feature is -1"),
        ({"feature": [0, 2**32, 0, 0, 0]}, "must fit int32"),
        ({"rounding": [0, 9, 0, 0, 0]}, "there is no rounding 9"),
        ({"members": [5, 2]}, "rising order"),
        ({"members": [2, np.nan]}, "rising order"),
        ({"members": [2]}, "members has 1 entries, but needs 2"),
        ({"set_size": [1, 1, 0, 0, 0]}, "node 0: it cannot have 1 categories"),
        ({"leaf_id": [0, 0, 1, 1, 2]}, "another leaf has its id, 1"),
        ({"leaf_id": [0, 0, 1, 2, 5]}, "its leaf id is 5"),
        ({"value": np.zeros((5, 2))}, "leaves hold 2 values, but there are 1 outputs"),
    ],
)
def test_inconsistent_nodes_are_refused(changes, message):
    with pytest.raises(ww.InputError, match=message):
        replace(SMALL, nodes=replace(SMALL.nodes, **changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tree_offsets": [0]}, "no trees"),
        ({"tree_offsets": [0, 4]}, "must run from 0 to the node count"),
        ({"tree_offsets": [0, 5, 5]}, "tree 1 has no nodes"),
        ({"tree_offsets": [0, -(2**63), 5]}, "must lie in 0..5"),
        ({"tree_output": [1]}, r"tree_output\[0\] is 1"),
    ],
)
def test_inconsistent_trees_are_refused(changes, message):
    with pytest.raises(ww.InputError, match=message):
        replace(SMALL, **changes)


def test_depth_needs_no_recursion_and_has_a_limit(monkeypatch):
    deep = chain(3000)
    assert deep.depth.max() == 3000
    assert deep._sum_upwards(deep.nodes.is_leaf.astype(np.int64))[0] == 3001
    monkeypatch.setattr(structure, "MAX_DEPTH", 2999)
    with pytest.raises(ww.InputError, match="over 2,999 levels deep"):
        chain(3000)


def test_parents_depths_and_levels_agree_with_the_children():
    forest = random_forest(1)
    root = forest.tree_offsets[forest._node_tree]
    splits = np.flatnonzero(forest.nodes.is_split)
    for side in (forest.nodes.left, forest.nodes.right):
        np.testing.assert_array_equal(forest.parent[(root + side)[splits]], splits)
        np.testing.assert_array_equal(forest.depth[(root + side)[splits]], forest.depth[splits] + 1)
    np.testing.assert_array_equal(forest._levels[0], forest.tree_offsets[:-1])
    listed = np.sort(np.concatenate(forest._levels))
    np.testing.assert_array_equal(listed, np.flatnonzero(forest.nodes.kind != Kind.ABSENT))


def test_a_forest_cannot_change():
    left = SMALL.nodes.left.copy()
    forest = replace(SMALL, nodes=replace(SMALL.nodes, left=left))
    left[0] = 99
    assert forest.fingerprint == SMALL.fingerprint
    for copy in (forest, pickle.loads(pickle.dumps(forest))):
        held = [*copy._to_parts()[1].values(), *copy.tree(0).to_arrays().values(), *copy._levels]
        assert not any(array.flags.writeable for array in [*held, copy.parent, copy.depth])
    with pytest.raises(AttributeError):
        forest.nodes = None


def test_one_tree():
    forest = forest_of(among(0, [7], leaf(), leaf()), among(0, [2, 5], leaf(1), leaf(2)))
    tree = forest.tree(-1)
    assert isinstance(tree, Nodes)
    assert tree.children.tolist() == [[1, 2], [-1, -1], [-1, -1]]
    assert tree.members_of(0).tolist() == [2, 5]
    assert tree.value.tolist() == [[0], [1], [2]]
    for t in (2, -3, 0.0, "0"):
        with pytest.raises(ww.InputError, match="from -2 to 1"):
            forest.tree(t)


def test_the_fingerprint_tells_models_apart_but_not_marks_for_missing_values():
    assert len({random_forest(seed).fingerprint for seed in range(5)}) == 5
    nudged = replace(SMALL.nodes, threshold=np.nextafter(SMALL.nodes.threshold, 2))
    assert replace(SMALL, nodes=nudged).fingerprint != SMALL.fingerprint
    a_bit_off = replace(SMALL.nodes, value=np.nextafter(SMALL.nodes.value, 9))
    assert replace(SMALL, nodes=a_bit_off).fingerprint == SMALL.fingerprint
    assert ww.load_forest(SMALL, missing=-1).fingerprint == SMALL.fingerprint


def named_forest():
    names = {0: ("é", None, "=1"), 2: (10, 2.5, True)}
    cut = {0: CutNames("é".encode().hex(), (0, 1, 2))}
    inputs = {"feature_names": ("a", "b c", "ü", ""), "categories": names, "cut_names": cut}
    return random_forest(2, n_outputs=3, vector=True, missing=-np.inf, **inputs)


def test_saving_and_pickling_keep_everything(tmp_path):
    forest = named_forest()
    forest.save(tmp_path / "model")
    for copy in (ww.load_forest(tmp_path / "model"), pickle.loads(pickle.dumps(forest))):
        assert (copy.inputs, copy.outputs) == (forest.inputs, forest.outputs)
        np.testing.assert_equal(copy._to_parts()[1], forest._to_parts()[1])
        assert copy.fingerprint == forest.fingerprint


def test_a_newer_version_is_refused(tmp_path):
    save_archive(tmp_path / "model", ARCHIVE_KIND, ARCHIVE_VERSION + 1, *SMALL._to_parts())
    with pytest.raises(ww.InputError, match="newer warpwood"):
        ww.load_forest(tmp_path / "model")


@pytest.mark.filterwarnings("error")
def test_damaged_parts_are_refused_or_make_a_sound_forest():
    forest = named_forest()
    odd = [
        None,
        -1,
        2**70,
        1e400,
        "x",
        [],
        [[]],
        [[1, 2]],
        [None],
        {},
        {"a": 1},
        np.zeros((2, 2, 2)),
    ]
    metadata, columns = forest._to_parts()
    n_refused = 0
    for part in (metadata, metadata["inputs"], metadata["outputs"], columns):
        for key, original in list(part.items()):
            for part[key] in odd:
                try:
                    damaged = ww.Forest._from_parts(metadata, columns)
                except ww.InputError:
                    n_refused += 1
                else:
                    damaged = replace(damaged, preprocessing=None)
                    assert len(ww.predict(damaged, np.zeros((2, 4)), engine="numpy")) == 2
            part[key] = original
    assert n_refused > 250


@seeded
@given(st.floats(allow_nan=False) | st.floats(allow_nan=False, width=32))
@example(-np.inf)
@example(-0.0)
@example(float(np.finfo(np.float32).max))
@example(-1e39)
def test_a_moved_threshold_is_the_last_double_that_goes_left(limit):
    moved = through_float32(np.array([limit]))[0]
    with np.errstate(over="ignore"):
        assert float(np.float32(moved)) <= limit
        assert limit == np.inf or float(np.float32(np.nextafter(moved, np.inf))) > limit


def test_cut_names_are_restored_only_where_that_is_certain():
    stored = CutNames("BernGenèveZürich".encode()[:16].hex(), (0, 4, 10, 16))
    assert stored.likeliest() == ("Bern", "Genève", None)
    assert stored.restored(["Zürich", "Zug"]) == ("Bern", "Genève", "Zürich")
    assert stored.restored(["Bern", "Zug"]) == ("Bern", "Genève", None)
    with pytest.raises(ww.InputError, match="too little of its names to recognise 'Zürich'"):
        stored.restored(["Zürich", "Zürixx"])
    with pytest.raises(ww.InputError, match="too little of its names to recognise '東京'"):
        CutNames("Bern大阪".encode()[:8].hex(), (0, 4, 6, 8)).restored(["東京"])
    whole = CutNames("ZürichBern".encode().hex(), (0, 7, 11))
    assert whole.restored(["Bern"]) == ("Zürich", "Bern")
