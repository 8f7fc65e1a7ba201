"""Whatever is handed over, the answer is right or an InputError."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import warpwood as ww
from tests.forests.counts.oracles import as_lists, walked_counts
from tests.forests.handmade import forest_of, hurtful_rows, leaf, random_forest, split

SEEDED = settings(derandomize=True, max_examples=40, deadline=None, database=None)
STUMP = forest_of(split(0, 0.0, leaf(), leaf()))
COUNTS = ww.BranchCounts(STUMP, [3, 2, 1], "numpy")

LAYOUTS = {
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1],
    "fortran": np.asfortranarray,
    "byte-swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "unmasked": np.ma.masked_array,
}


@SEEDED
@given(st.integers(0, 999), st.integers(0, 30), st.sampled_from(sorted(LAYOUTS)))
def test_any_forest_and_any_layout_of_rows(seed, n_rows, layout):
    forest = random_forest(seed, n_trees=3)
    rows = hurtful_rows(forest, 30, seed)
    counts = ww.branch_counts(forest, LAYOUTS[layout](rows[:n_rows]))
    assert as_lists(counts) == walked_counts(forest, rows[:n_rows])
    assert all(entry.rule for entry in (*counts.unvisited(), *counts.hot_paths(50)))
    if n_rows:
        drift = counts.compare(ww.branch_counts(forest, rows))
        for entry in (*drift.features, *drift.splits):
            assert 0 <= entry.effect <= 1
            assert 0 <= entry.p_value <= 1


def test_memory_mapped_rows(tmp_path):
    np.save(tmp_path / "rows.npy", np.array([[-1.0], [0], [1]]))
    assert ww.branch_counts(STUMP, np.load(tmp_path / "rows.npy", mmap_mode="r")) == COUNTS


@SEEDED
@given(st.lists(st.sampled_from([-1, 0, 1, 2, 2**62, 2**63 - 1, -(2**63)]), min_size=2, max_size=4))
def test_only_consistent_visits_are_accepted(visits):
    if len(visits) == 3 and min(visits) >= 0 and visits[0] == visits[1] + visits[2]:
        assert ww.BranchCounts(STUMP, visits, "numpy")[0].tolist() == visits
    else:
        with pytest.raises(ww.InputError):
            ww.BranchCounts(STUMP, visits, "numpy")


def test_counts_keep_their_own_copy():
    visits = np.array([3, 2, 1])
    counts = ww.BranchCounts(STUMP, visits, "numpy")
    visits[:] = 0
    assert counts == COUNTS


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ww.branch_counts(STUMP, np.zeros((2, 3))), "column"),
        (lambda: ww.branch_counts(STUMP, np.zeros((2, 1)), engine="tpu"), "engine"),
        (lambda: ww.branch_counts(3, np.zeros((2, 1))), "int"),
        (lambda: ww.BranchCounts(None, [1], "numpy"), "must be a Forest"),
        (lambda: ww.BranchCounts(STUMP, [1.0, 0.5, 0.5], "numpy"), "int64"),
        (lambda: COUNTS[1], "tree must be an integer from -1 to 0"),
        (lambda: COUNTS.leaves(0.0), "tree must be an integer"),
        (lambda: COUNTS.hot_paths(-1), "k must be"),
        (lambda: COUNTS.unvisited(possible="no"), "possible must be"),
        (lambda: COUNTS.compare(np.zeros((2, 1))), "reference must be BranchCounts"),
        (lambda: COUNTS.compare(COUNTS, alpha=5), "alpha must be"),
        (lambda: COUNTS.compare(COUNTS).exceeds(float("nan")), "threshold must be"),
        (lambda: COUNTS.compare(COUNTS).exceeds(5), "from 0 to 1"),
        (lambda: COUNTS.report("unwritten.html", "rows.csv"), "reference must be BranchCounts"),
        (lambda: COUNTS.report(None), "name of a file"),
        (lambda: COUNTS.save(7), "name of a file"),
        (lambda: COUNTS.to_tl2cgen("no/such/folder.json"), "no folder"),
        (lambda: ww.load_counts("no such file"), "cannot read"),
    ],
)
def test_wrong_arguments_are_named(call, message):
    with pytest.raises(ww.InputError, match=message):
        call()


@pytest.mark.parametrize("write", [ww.BranchCounts.save, ww.BranchCounts.to_tl2cgen])
def test_a_damaged_file_is_refused_or_reads_as_it_was(tmp_path, write):
    path, rng = tmp_path / "counts", np.random.default_rng(0)
    write(COUNTS, path)
    whole, refused = path.read_bytes(), 0
    for _ in range(150):
        damaged, place = bytearray(whole), rng.integers(len(whole))
        damaged[place] = rng.integers(256)
        path.write_bytes(damaged[: place if rng.random() < 0.3 else None])
        try:
            assert ww.load_counts(path, STUMP) == COUNTS
        except ww.InputError:
            refused += 1
    assert refused > 75
