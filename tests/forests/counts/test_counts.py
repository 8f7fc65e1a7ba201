import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warpwood as ww
from tests.forests.counts.oracles import as_lists, walked_counts
from tests.forests.handmade import chain, forest_of, hurtful_rows, leaf, random_forest, split


@pytest.mark.parametrize("seed", range(3))
def test_counts_equal_a_naive_walk(engine, seed):
    forest = random_forest(seed)
    rows = hurtful_rows(forest, 300, seed)
    counts = ww.branch_counts(forest, rows, engine=engine)
    assert as_lists(counts) == walked_counts(forest, rows)
    assert (counts.n_rows, len(counts), counts.engine) == (300, forest.n_trees, engine)
    assert counts[-1].dtype == np.int64


@pytest.mark.parametrize("kind", ["RandomForestRegressor", "ExtraTreesClassifier"])
def test_counts_equal_scikit_learns_decision_path(engine, kind):
    ensemble = pytest.importorskip("sklearn.ensemble")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 5)).astype(np.float32)
    y = X[:, 0] * X[:, 1] > X[:, 2]
    X[rng.random(X.shape) < 0.05] = np.nan
    model = getattr(ensemble, kind)(4, random_state=0).fit(X[:500], y[:500])
    counts = ww.branch_counts(model, X[400:], engine=engine)
    for t, tree in enumerate(model.estimators_):
        assert counts[t].tolist() == tree.decision_path(X[400:]).toarray().sum(axis=0).tolist()


def test_a_missing_value_takes_its_side_and_a_lone_leaf_takes_every_row(engine):
    forest = forest_of(split(0, 2.5, leaf(), leaf(), missing_left=True), leaf())
    counts = ww.branch_counts(forest, np.array([[1.0], [5.0], [np.nan]]), engine=engine)
    assert as_lists(counts) == [[3, 2, 1], [3]]


def test_leaves_are_indexed_by_the_ids_of_apply(engine):
    forest = random_forest(4)
    rows = hurtful_rows(forest, 200)
    counts, ids = ww.branch_counts(forest, rows, engine=engine), ww.apply(forest, rows)
    for t in range(forest.n_trees):
        n_leaves = forest.tree(t).is_leaf.sum()
        assert counts.leaves(t).tolist() == np.bincount(ids[:, t], minlength=n_leaves).tolist()


def test_a_tree_thousands_deep(engine):
    forest, rows = chain(3000), np.array([[0.0], [1500.0], [2998.5], [9000.0]])
    counts = ww.branch_counts(forest, rows, engine=engine)
    assert as_lists(counts) == walked_counts(forest, rows)
    assert "1499 < x[0] <= 1500" in [path.rule for path in counts.hot_paths(4)]
    assert (len(counts.unvisited()), counts.coverage.n_impossible) == (2997, 0)
    assert not counts.compare(counts).exceeds(0)


def test_results_stay_on_the_device_and_tables_do_not(cp, tmp_path):
    forest = random_forest(1)
    rows = hurtful_rows(forest, 100)
    counts, on_host = ww.branch_counts(forest, cp.asarray(rows)), ww.branch_counts(forest, rows)
    assert counts.engine == "cuda"
    for array in (counts[0], counts.leaves(0), (on_host + counts)[0]):
        assert isinstance(array, cp.ndarray)
    assert [visits.get().tolist() for visits in counts] == walked_counts(forest, rows)
    assert counts.hot_paths(3) == on_host.hot_paths(3)
    assert isinstance(pickle.loads(pickle.dumps(counts))[0], np.ndarray)
    counts.save(tmp_path / "counts")
    assert ww.load_counts(tmp_path / "counts") == on_host


def test_batches_add_up():
    forest = random_forest(2)
    rows = hurtful_rows(forest, 300)
    batches = [rows[:1], rows[1:1], rows[1:120], rows[120:]]
    parts = [ww.branch_counts(random_forest(2), batch) for batch in batches]
    assert as_lists(sum(parts)) == walked_counts(forest, rows)
    assert sum(parts) == ww.branch_counts(forest, iter(batches)) != parts[2]
    assert sum(parts).n_rows == 300


def test_a_sum_names_every_engine_that_counted():
    forest = forest_of(leaf())
    a, b = ww.BranchCounts(forest, [1], "numba"), ww.BranchCounts(forest, [2], "cuda")
    assert ((a + a).engine, (a + b + a).engine) == ("numba", "cuda+numba")


def test_counts_of_different_models_neither_add_nor_compare():
    a, b = (
        ww.branch_counts(forest_of(split(0, threshold, leaf(), leaf())), np.zeros((3, 1)))
        for threshold in (1.0, np.nextafter(1.0, 2))
    )
    with pytest.raises(ww.InputError, match="cannot be added, because the models differ"):
        a + b
    with pytest.raises(ww.InputError, match="cannot be compared, because the models differ"):
        a.compare(b)
    assert a != b
    with pytest.raises(TypeError):
        a + 1


def test_counts_beyond_32_bits_are_exact_and_overflow_is_refused():
    forest = forest_of(split(0, 0.0, leaf(), leaf()))
    counts = ww.BranchCounts(forest, [2**61 + 1, 2**61, 1], "numpy")
    assert (counts + counts)[0].tolist() == [2**62 + 2, 2**62, 2]
    with pytest.raises(ww.InputError, match="more than 9,223,372,036,854,775,807 rows"):
        sum([counts] * 4)


def test_counts_are_read_only_before_and_after_pickling():
    forest = random_forest(0)
    counts = ww.branch_counts(forest, hurtful_rows(forest, 50))
    copy = pickle.loads(pickle.dumps(counts))
    assert (copy, copy.engine) == (counts, counts.engine)
    assert (counts[0].flags.writeable, copy[0].flags.writeable) == (False, False)
    drift = pickle.loads(pickle.dumps(counts.compare(copy)))
    assert drift.splits == counts.compare(copy).splits


def test_threads_share_counts():
    def answers(counts):
        return (
            list(counts.unvisited()),
            counts.hot_paths(5),
            counts.compare(counts + counts).features,
        )

    rows = hurtful_rows(random_forest(3), 60)
    shared = ww.branch_counts(random_forest(3), rows)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(answers, [shared] * 8))
    assert found == [answers(ww.branch_counts(random_forest(3), rows))] * 8


def test_the_table_has_one_row_per_node_in_use():
    forest = forest_of(leaf(), split(1, 0.5, leaf(), leaf()), feature_names=["a", "b"])
    table = ww.branch_counts(forest, np.array([[0, 0.0], [0, 1], [0, 2]])).to_arrow()
    assert table.to_pydict() == {
        "tree": [0, 1, 1, 1],
        "node": [0, 0, 1, 2],
        "parent": [None, None, 0, 0],
        "feature": [None, "b", None, None],
        "threshold": [None, 0.5, None, None],
        "leaf": [0, None, 1, 2],
        "visits": [3, 3, 1, 2],
    }
    pruned = random_forest(0)
    table = ww.branch_counts(pruned, np.zeros((1, 4))).to_arrow()
    assert table.num_rows == (pruned.depth >= 0).sum() < pruned.n_nodes
