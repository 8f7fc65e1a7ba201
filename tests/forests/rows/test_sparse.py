"""SciPy's sparse matrices."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import warpwood as ww
from tests.forests.handmade import forest_of, hurtful_rows, leaf, random_forest, split
from tests.forests.traversal.checks import assert_all_agree, assert_same_leaves
from warpwood.forests import rows as row_input
from warpwood.forests.traversal import count_leaves


def stored_and_seen(forest, dtype, n_rows=60):
    """A matrix with explicit zeros and NaN, and the dense rows that it stands for."""
    rows = hurtful_rows(forest, n_rows, dtype=dtype)
    present = np.random.default_rng(0).random(rows.shape) < 0.4
    matrix = sparse.coo_array((rows[present], np.nonzero(present)), rows.shape)
    return matrix, np.where(present, rows, np.nan if forest.inputs.absent_is_missing else 0)


@pytest.mark.parametrize("inputs", [{}, {"absent_is_missing": True}, {"missing": 0.0}], ids=str)
def test_what_an_absent_entry_means(engine, inputs):
    forest = random_forest(1, n_features=30, n_trees=3, **inputs)
    matrix, rows = stored_and_seen(forest, np.float32)
    assert_all_agree(forest, rows, engine, matrix.tocsr())


@pytest.mark.parametrize(
    "form", ["csr_array", "csr_matrix", "csc_array", "csc_matrix", "coo_array"]
)
@pytest.mark.parametrize("n_rows", [0, 60])
def test_formats_in_many_batches(monkeypatch, form, n_rows):
    monkeypatch.setattr(row_input.sparse, "BATCH_ENTRIES", 25)
    monkeypatch.setattr(row_input.sparse, "SLAB_ENTRIES", 100)
    forest = random_forest(2, n_features=30, absent_is_missing=True)
    matrix, rows = stored_and_seen(forest, np.float64)
    assert_same_leaves(forest, getattr(sparse, form)(matrix.tocsr()[:n_rows]), rows[:n_rows])


def test_unsorted_and_repeated_entries_add_up_and_are_left_as_they_were():
    forest = forest_of(split(0, 2, leaf(), leaf()), split(1, 2, leaf(), leaf()))
    matrix = sparse.csr_array(([2, 1, 2, 3], np.array([1, 0, 1, 0]), [0, 3, 4]), (2, 2))
    assert ww.apply(forest, matrix).tolist() == [[1, 2], [2, 1]]
    assert matrix.indices.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(
    ("array", "at", "value"),
    [("indices", 1, 3), ("indices", 1, -1), ("indptr", 1, 9), ("indptr", 3, 9), ("indptr", 0, 1)],
)
def test_broken_arrays_are_refused(form, array, at, value):
    matrix = form(np.eye(3))
    getattr(matrix, array)[at] = value
    with pytest.raises(ww.InputError, match=f"X.{array}"):
        ww.apply(forest_of(split(2, 0, leaf(), leaf())), matrix)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
def test_a_matrix_is_never_made_dense(form):
    n = 50_000
    forest = forest_of(*[split(f, 0.5, leaf(), leaf()) for f in range(0, n, 200)], n_features=n)
    matrix = form(sparse.eye_array(n))
    tracemalloc.start()
    visits, _, _ = count_leaves(forest, matrix, engine="numpy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert visits.tolist() == [0, n - 1, 1] * 250
    assert peak < 64 << 20  # the read columns alone would take 100 MB


@pytest.mark.parametrize(
    ("form", "array", "damage"),
    [
        ("coo", "row", lambda row: row + 2**30),
        ("coo", "data", lambda data: data[:1]),
        ("bsr", "indptr", lambda offsets: offsets * [1, 2**30, 1, 1]),
        ("bsr", "indices", lambda indices: indices - 1),
        ("dia", "offsets", lambda offsets: offsets[:0]),
        ("lil", "data", lambda data: data * 1000),
    ],
)
def test_other_formats_are_checked_before_scipy_converts_them(form, array, damage):
    forest, matrix = forest_of(split(2, 0, leaf(), leaf())), sparse.eye_array(3, format=form)
    assert ww.apply(forest, matrix).tolist() == [[1], [1], [2]]
    setattr(matrix, array, damage(getattr(matrix, array)))
    with pytest.raises(ww.InputError, match=f"not a sound {form} matrix"):
        ww.apply(forest, matrix)
