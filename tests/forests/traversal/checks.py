"""Compare every traversal result with a naive walk."""

import numpy as np

import warpwood as ww
from tests.forests.handmade import walk
from warpwood.arrays import on_device, to_host
from warpwood.forests.traversal import count_leaves


def walked(forest, rows):
    """Leaf ids, visits per node and margins, worked out one row and one tree at a time."""
    ends = forest.tree_offsets[:-1] + walk(forest, rows)
    value = forest.nodes.value
    sums = np.zeros((len(rows), forest.n_outputs))
    for tree, first in enumerate(forest.tree_output):
        sums[:, first : first + value.shape[1]] += value[ends[:, tree]]
    visits = np.bincount(ends.ravel(), minlength=forest.n_nodes)
    return forest.nodes.leaf_id[ends], visits, forest.outputs.finish(sums, raw=True)


def assert_all_agree(forest, rows, engine, given=None):
    """`given` is what the product gets, if that is not `rows` itself."""
    given = rows if given is None else given
    ids, visits, margins = walked(forest, rows)
    counted, n_rows, ran = count_leaves(forest, given, engine=engine)
    assert (n_rows, ran) == (len(rows), engine)
    results = [
        (ww.apply(forest, given, engine=engine), ids),
        (counted, visits),
        (ww.predict(forest, given, raw=True, engine=engine), margins),
    ]
    for result, expected in results:
        assert on_device(result) == on_device(getattr(given, "indptr", given))
        np.testing.assert_array_equal(to_host(result), expected, strict=True)


def assert_same_leaves(forest, given, rows, engine="numpy"):
    np.testing.assert_array_equal(ww.apply(forest, given, engine=engine), walked(forest, rows)[0])
