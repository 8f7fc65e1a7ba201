"""Every engine routes rows as a naive walk does."""

import math

import numpy as np
import pytest

import warpwood as ww
from tests.forests.handmade import among, chain, forest_of, hurtful_rows, leaf, random_forest, split
from tests.forests.traversal.checks import assert_all_agree, walked
from warpwood.forests.nodes import Rounding
from warpwood.forests.traversal import _numpy, packing

DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@DTYPES
@pytest.mark.parametrize(
    "options",
    [
        {"plain": True},
        {},
        {"n_outputs": 3, "n_trees": 7},
        {"n_outputs": 3, "vector": True},
        {"missing": 0.0},
        {"missing": -999.0, "n_features": 40, "n_trees": 35, "max_depth": 3},
    ],
    ids=str,
)
def test_rows_made_to_hurt(engine, dtype, options):
    forest = random_forest(len(str(options)), **options)
    assert_all_agree(forest, hurtful_rows(forest, 300, dtype=dtype), engine)


@DTYPES
def test_every_odd_threshold_against_every_odd_value(engine, dtype):
    odd = [0.0, 5e-324, 1e-46, 1.4e-45, 1e-40, 1e-35, 0.671, 3.4028235e38, 1e300, math.inf]
    trees = [
        split(0, sign * threshold, leaf(), leaf(), missing_left=side, zero_missing=zero)
        for threshold in odd
        for sign in (1, -1)
        for side, zero in [(True, False), (False, False), (False, True)]
    ]
    forest = forest_of(*trees)
    assert_all_agree(forest, hurtful_rows(forest, 380, dtype=dtype), engine)


@DTYPES
def test_every_rounding_of_categories(engine, dtype):
    sets = [
        [],
        [-1],
        [0],
        [0, 3],
        [2.0**-140],
        [-2, 0.5, 1, 300, 2.0**24, 1e19],
        [-math.inf, math.inf],
    ]
    trees = [
        among(0, members, leaf(), leaf(), rounding=rounding, members_left=side, missing_left=i % 2)
        for i, members in enumerate(sets)
        for rounding in Rounding
        for side in (True, False)
    ]
    forest = forest_of(*trees)
    rows = hurtful_rows(forest, 380, dtype=dtype)
    edge = -(2.0**-150)  # the last double that rounds to a float32 zero
    rows = np.vstack([rows, np.array([[edge], [np.nextafter(edge, -1)], [3 - 1e-12]], dtype)])
    assert_all_agree(forest, rows, engine)


@pytest.mark.parametrize("n_rows", [1, 7, 8, 9, 31, 33, 64, 65, 127, 128, 129, 257])
def test_sizes_around_lanes_and_tiles(engine, n_rows):
    forest = random_forest(3, n_trees=3)
    assert_all_agree(forest, hurtful_rows(forest, n_rows, dtype=np.float32), engine)


@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
        lambda rows: rows[::-1, ::-1].copy()[::-1, ::-1],
    ],
    ids=["fortran", "strided", "reversed"],
)
def test_memory_orders(engine, arrange):
    forest = random_forest(4)
    rows = hurtful_rows(forest, 150)
    assert_all_agree(forest, rows, engine, arrange(rows))


def test_a_tree_thousands_of_levels_deep(engine):
    rows = np.array([[-1], [0.5], [2999], [3000], [1500.5], [np.nan], *[[i] for i in range(20)]])
    assert_all_agree(chain(3000), rows, engine)


def test_trees_that_are_one_leaf(engine):
    rows = np.zeros((5, 2))
    assert_all_agree(forest_of(leaf(1.5), leaf(2), n_features=2), rows, engine)
    assert_all_agree(forest_of(leaf(1), split(1, 0, leaf(2), leaf(3)), leaf(4)), rows, engine)


@pytest.mark.launches_nothing
def test_no_rows(engine):
    forest = random_forest(0, n_outputs=3)
    assert_all_agree(forest, np.empty((0, forest.n_features)), engine)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("scratch_bytes", [40_000, 1 << 20], ids=["shared", "private"])
def test_numba_tasks_groups_and_counters(monkeypatch, threads, scratch_bytes):
    pytest.importorskip("numba")
    from warpwood.forests.traversal import _numba

    monkeypatch.setattr(_numba, "MIN_TASK_STEPS", 1)
    monkeypatch.setattr(_numba, "GROUP_NODES", 100)
    monkeypatch.setattr(_numba, "SCRATCH_BYTES", scratch_bytes)
    forest = random_forest(5, n_trees=70, plain=True, max_depth=6)
    with ww.threads(threads):
        assert_all_agree(forest, hurtful_rows(forest, 700, dtype=np.float32), "numba")


def test_numpy_blocks(monkeypatch):
    monkeypatch.setattr(_numpy, "BLOCK_PAIRS", 64)
    forest = random_forest(6, n_outputs=2, vector=True)
    assert_all_agree(forest, hurtful_rows(forest, 100), "numpy")


@pytest.mark.parametrize("max_nodes", [1, 40, 100, 250, 10_000])
def test_groups_cover_the_trees_within_their_room(max_nodes):
    packed = packing.packed_forest(random_forest(7, n_trees=30))
    starts = packed.groups(max_nodes)
    assert (starts[0], starts[-1]) == (0, 30)
    assert (np.diff(starts) > 0).all()
    assert ((np.diff(packed.tree_start[starts]) <= max_nodes) | (np.diff(starts) == 1)).all()


@pytest.mark.parametrize("limit", ["MAX_SET_BITS", "MAX_SLOTS"])
def test_a_forest_beyond_the_packed_limits_is_sent_to_numpy(monkeypatch, limit):
    pytest.importorskip("numba")
    monkeypatch.setattr(packing, limit, 2)
    forest = random_forest(8)
    rows = hurtful_rows(forest, 10)
    with pytest.raises(ww.InputError, match="engine='numpy'"):
        ww.apply(forest, rows, engine="numba")
    np.testing.assert_array_equal(ww.apply(forest, rows, engine="numpy"), walked(forest, rows)[0])
