"""Awkward arrays in any chunking give one machine's answer, or its InputError."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import warpwood as ww

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
tree = pytest.importorskip("sklearn.tree")
on_dask = ww.integrations.dask

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)


def with_last(array, value):
    changed = array.astype(np.result_type(array.dtype, np.array(value).dtype))
    changed.flat[-1:] = value
    return changed


FORMS = (
    st.sampled_from(
        [
            lambda a: a,
            lambda a: np.broadcast_to(a, a.shape),  # read-only
            lambda a: np.repeat(a, 2, axis=0)[::2],
            np.asfortranarray,
            lambda a: a.astype(a.dtype.newbyteorder()),
            np.ma.masked_array,
            lambda a: np.ma.masked_equal(with_last(a, 1), 1),
            lambda a: a.astype(np.float32),
            lambda a: a.astype(complex),
            lambda a: a[..., :-1],
            lambda a: with_last(a, -1),
            lambda a: with_last(a, 2**40),
            lambda a: with_last(a, np.nan),
            lambda a: with_last(a, np.inf),
        ]
    )
    | st.just(lambda a: a)
)


def chunked(array, rng):
    cuts = [np.sort(rng.integers(0, size + 1, rng.integers(0, 3))) for size in array.shape]
    chunks = [np.diff([0, *at, size]).tolist() for at, size in zip(cuts, array.shape, strict=True)]
    return da.from_array(array, tuple(map(tuple, chunks)), name=False, asarray=False)


def outcome(function, *arguments):
    try:
        with dask.config.set(scheduler="synchronous"):
            return function(*arguments)
    except ww.InputError:
        return "refused"


def bits(histogram):
    lanes = histogram.sum_gradients, histogram.sum_hessians, histogram.count
    return histogram.scale, [lane.tobytes() for lane in lanes]


@seeded
@given(seed=st.integers(0, 99), n_rows=st.integers(0, 30), forms=st.tuples(FORMS, FORMS, FORMS))
def test_histogram(seed, n_rows, forms):
    rng = np.random.default_rng(seed)
    clean = rng.integers(0, 256, (n_rows, 3), np.uint16), *rng.normal(size=(2, n_rows))
    columns = [form(array) for form, array in zip(forms, clean, strict=True)]
    spread = [chunked(array, rng) for array in columns]
    expected = outcome(lambda: bits(ww.HistogramBuilder(*columns).build()))
    assert outcome(lambda: bits(on_dask.histogram(*spread))) == expected


@pytest.fixture(scope="module")
def forest():
    X = np.random.default_rng(0).normal(size=(100, 3))
    return ww.load_forest(tree.DecisionTreeRegressor(max_depth=4).fit(X, X.sum(axis=1)))


@seeded
@given(seed=st.integers(0, 99), n_rows=st.integers(0, 30), form=FORMS)
def test_branch_counts(forest, seed, n_rows, form):
    rng = np.random.default_rng(seed)
    X = form(rng.normal(size=(n_rows, 3)))
    expected = outcome(ww.branch_counts, forest, X)
    assert outcome(on_dask.branch_counts, forest, chunked(X, rng)) == expected
