"""Whatever is offered as rows gives the right answer or an InputError."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import warpwood as ww
from tests.forests.handmade import forest_of, hurtful_rows, leaf, random_forest, split
from tests.forests.traversal.checks import assert_all_agree, assert_same_leaves, walked
from warpwood import device
from warpwood.arrays import frozen

FOREST = random_forest(2, n_features=3, n_outputs=2)
HOST_ENGINES = [name for name in ("numpy", "numba") if device.why_unavailable(name) is None]
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=50)


def unaligned(rows):
    raw = np.zeros(rows.nbytes + 1, np.uint8)[1:].view(rows.dtype).reshape(rows.shape)
    raw[...] = rows
    return raw


DISGUISES = [
    lambda rows: rows,
    lambda rows: frozen(rows.copy()),
    lambda rows: np.repeat(rows, 2, axis=0)[::2],
    lambda rows: rows.astype(rows.dtype.newbyteorder()),
    np.asfortranarray,
    np.ma.masked_array,
    unaligned,
]


@SEEDED
@given(
    rows=hnp.arrays(
        st.sampled_from(["f2", "f4", "f8", "i1", "u2", "i4", "i8", "u8", "?"]),
        st.tuples(st.integers(0, 12), st.just(3)),
    ),
    disguise=st.sampled_from(DISGUISES),
    engine=st.sampled_from(HOST_ENGINES),
)
def test_any_real_matrix_gives_the_right_answer(rows, disguise, engine):
    with np.errstate(invalid="ignore"):  # signalling NaN
        wide = rows.astype(np.float64)
    assert_all_agree(FOREST, wide, engine, disguise(rows))


@SEEDED
@given(
    rows=hnp.arrays(
        hnp.scalar_dtypes() | hnp.unicode_string_dtypes(), hnp.array_shapes(min_dims=0, min_side=0)
    ).filter(lambda rows: rows.dtype.kind not in "biuf" or rows.shape[1:] != (3,)),
    call=st.sampled_from([ww.apply, ww.predict]),
)
def test_any_other_array_is_refused(rows, call):
    with pytest.raises(ww.InputError, match="X"):
        call(FOREST, rows)


@SEEDED
@given(seed=st.integers(0, 10**6), dtype=st.sampled_from([np.float32, np.float64]))
def test_any_forest(seed, dtype):
    forest = random_forest(seed, n_trees=1 + seed % 3, max_depth=seed % 5)
    rows = hurtful_rows(forest, 40, seed, dtype=dtype)
    assert_all_agree(forest, rows, HOST_ENGINES[seed % len(HOST_ENGINES)])


@pytest.mark.parametrize(
    "X",
    [
        *(None, 3, "", object(), {1, 2}, [1, 2, 3], [[1, 2, 3], [1]], [["a", "b", "c"]], [[]]),
        *({"a": 1}, iter([1]), iter([iter([])]), range(3), np.ma.masked_equal(np.eye(3), 1)),
        np.zeros((0, 4)),
        np.zeros((2, 3), object),
    ],
    ids=lambda X: type(X).__name__,
)
def test_things_that_are_not_rows(X):
    with pytest.raises(ww.InputError):
        ww.apply(FOREST, X)


@pytest.mark.parametrize("claimed", [2, 9])
def test_an_array_like_that_misstates_its_length(claimed):
    rows = hurtful_rows(FOREST, 5)

    class Misstated:
        shape = (claimed, 3)

        def __array__(self, dtype=None, copy=None):
            return rows

    assert_same_leaves(FOREST, Misstated(), rows, HOST_ENGINES[-1])


def test_other_arguments():
    rows = np.zeros((1, 3))
    with pytest.raises(ww.InputError, match="load_forest"):
        ww.apply(rows, FOREST)
    with pytest.raises(ww.InputError, match="engine must be"):
        ww.apply(FOREST, rows, engine="gpu")
    with pytest.raises(ww.InputError, match="raw must be"):
        ww.predict(FOREST, rows, raw="no")


def test_a_memory_map_is_read_and_left_alone(tmp_path, engine):
    rows = hurtful_rows(FOREST, 50)
    np.save(tmp_path / "rows.npy", rows)
    assert_all_agree(FOREST, rows, engine, np.load(tmp_path / "rows.npy", mmap_mode="r"))


@pytest.mark.parametrize(("library", "ends"), [("lightgbm", 1), ("scikit-learn", 2)])
def test_integers_are_converted_as_the_library_does(library, ends):
    forest = replace(forest_of(split(0, 2.0**24, leaf(), leaf())), library=library)
    assert ww.apply(forest, np.array([[2**24 + 1]])).tolist() == [[ends]]


def test_results_share_nothing_with_the_rows_or_the_forest(engine):
    forest = random_forest(3, missing=0.0)
    rows = hurtful_rows(forest, 30)
    kept = rows.copy()
    ww.apply(forest, rows, engine=engine)[:] = -7
    ww.predict(forest, rows, engine=engine)[:] = -7
    np.testing.assert_array_equal(rows, kept)
    assert_all_agree(forest, rows, engine)
    assert_same_leaves(pickle.loads(pickle.dumps(forest)), rows, rows, engine)


def test_threads_share_a_fresh_forest(engine):
    forest = random_forest(4)
    rows = hurtful_rows(forest, 100)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: ww.apply(forest, rows, engine=engine), range(8)))
    np.testing.assert_array_equal(results, [walked(forest, rows)[0]] * 8)
