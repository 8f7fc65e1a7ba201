"""Whatever is handed in, the answer is right or the error is an InputError."""

import math

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import warpwood as ww
from tests.histograms.disguises import disguised, disguises, seeded
from tests.histograms.samples import assert_exact, assert_same, problem
from warpwood.histograms.fixed_point import Scale, count_exponents

integer_dtypes = st.sampled_from([np.uint8, np.uint16, np.int16, np.int32, np.int64, np.uint64])
float_dtypes = st.sampled_from([np.float16, np.float32, np.float64, np.longdouble])


@seeded
@given(st.data(), st.integers(0, 40), st.lists(st.integers(1, 256), min_size=1, max_size=9))
def test_builder_takes_any_kind_of_array(engine, data, n_rows, n_bins):
    binned, gradients, hessians = problem(n_rows, len(n_bins), n_bins)
    gradients = gradients.astype(data.draw(float_dtypes))
    hessians = data.draw(st.sampled_from([None, hessians]))
    rows = data.draw(st.permutations(range(n_rows)))[: data.draw(st.integers(0, n_rows))]

    def handed(array, dtype=None):
        return None if array is None else disguised(np.array(array, dtype), data.draw(disguises))

    builder = ww.HistogramBuilder(
        handed(binned, data.draw(integer_dtypes)),
        handed(gradients),
        handed(hessians),
        n_bins=handed(n_bins),
        engine=engine,
    )
    given_rows = handed(rows, data.draw(integer_dtypes))
    assert_exact(builder.build(given_rows), binned, gradients, hessians, n_bins, rows)
    left, right = builder.partition(given_rows, 0, n_bins[0] // 2)
    assert list(left) == [row for row in rows if binned[row, 0] <= n_bins[0] // 2]
    assert sorted([*left, *right]) == sorted(rows)


@seeded
@given(st.lists(st.integers(-2, 201) | st.integers(2**31 - 1, 2**32 + 5), max_size=6))
def test_any_rows_are_right_or_refused(engine, rows):
    binned, gradients, _ = problem(200, 2)
    builder = ww.HistogramBuilder(binned, gradients, n_bins=16, engine=engine)
    for listed in (rows, rows + rows[:1]):
        if len(set(listed)) == len(listed) and all(0 <= row < 200 for row in listed):
            assert_exact(builder.build(listed), binned, gradients, None, 16, listed)
        else:
            with pytest.raises(ww.InputError, match="rows"):
                builder.build(listed)
            with pytest.raises(ww.InputError, match="rows"):
                builder.partition(listed, 0, 0)


@seeded
@given(
    st.lists(st.tuples(st.integers(-1, 4), st.floats(-1e300, 1e300) | st.just(np.inf)), max_size=9),
    disguises,
)
def test_scatter_add_is_right_or_refuses(engine, pairs, disguise):
    index = np.array([slot for slot, _ in pairs], np.int64)
    values = np.array([value for _, value in pairs])
    arguments = (disguised(index, disguise), disguised(values, disguise), 4)
    if np.isin(index, range(4)).all() and np.isfinite(values).all():
        for slot, found in enumerate(ww.scatter_add(*arguments, engine=engine)):
            own = values[index == slot]
            assert abs(found - math.fsum(own)) <= np.abs(own).sum() * 2.0**-52
    else:
        with pytest.raises(ww.InputError, match=r"(index|values)\["):
            ww.scatter_add(*arguments, engine=engine)


@seeded
@given(st.lists(st.floats(), min_size=2, max_size=40), st.integers(2, 9), disguises)
def test_any_values_get_the_bins_that_hold_them(engine, values, max_bins, disguise):
    X = np.array(values[: len(values) // 2 * 2]).reshape(-1, 2)
    bins = ww.fit_bins(disguised(X, disguise), max_bins=max_bins)
    binned = bins.transform(disguised(X, disguise), engine=engine)
    for column, found, thresholds in zip(X.T, binned.T, bins.thresholds, strict=True):
        assert len(thresholds) < max_bins
        assert not np.isnan(thresholds).any()
        below = (thresholds < column[:, None]).sum(axis=1)
        np.testing.assert_array_equal(found, np.where(np.isnan(column), max_bins, below))
    assert bins.transform(X[:0], engine=engine).shape == (0, 2)


def test_the_caller_may_change_what_was_handed_over(engine):
    binned, gradients, hessians = problem(n_features=8)
    n_bins, rows, features = np.full(8, 16), np.arange(100, dtype=np.int32), np.arange(3)
    builder = ww.HistogramBuilder(binned, gradients, hessians, n_bins=n_bins, engine=engine)
    left, _ = builder.partition(rows, 0, 7)
    before = builder.build(left, features=features)
    for array in (binned, gradients, hessians, n_bins, rows, features):
        array[...] = 255
    assert_same(builder.build(left, features=[0, 1, 2]), before)
    with pytest.raises(ValueError, match="read-only"):
        before.sum_gradients[0, 0] = 1


BINS, ONES = np.array([[0, 1], [2, 3]], np.uint8), np.ones(2)


def builder(*arguments, **options):
    return ww.HistogramBuilder(*(arguments or (BINS, ONES)), **options)


REFUSED = [
    (lambda: builder(BINS, ONES, n_bins=3), r"binned\[1, 1\] is 3, but n_bins allows only 0..2"),
    (lambda: builder(BINS, ONES, n_bins=[2, 4]), r"binned\[1, 0\] is 2"),
    (lambda: builder([[0], [256]], ONES), r"binned\[1, 0\] is 256"),
    (lambda: builder([[0], [-1]], ONES), r"binned\[1, 0\] is -1"),
    (lambda: builder(BINS * 1.0, ONES), "binned must hold integers"),
    (lambda: builder(BINS[0], ONES), "binned must be 2-dimensional"),
    (lambda: builder(BINS[:, :0], ONES), "at least one feature"),
    (lambda: builder(np.broadcast_to(BINS[:1], (2**31, 2)), ONES), "at most 2,147,483,647 rows"),
    (lambda: builder(np.ma.masked_equal(BINS, 3), ONES), "binned has masked entries"),
    (lambda: builder(BINS, [1, np.nan]), r"gradients\[1\] is nan"),
    (lambda: builder(BINS, ONES, [-np.inf, 1]), r"hessians\[0\] is -inf"),
    (lambda: builder(BINS, np.ones(3)), "gradients has 3 entries, but needs 2"),
    (lambda: builder(BINS, ONES, [1]), "hessians has 1 entries, but needs 2"),
    (lambda: builder(BINS, ONES * 1j), "gradients must hold real numbers"),
    (lambda: builder(BINS, None), "gradients must be 1-dimensional"),
    (lambda: builder(n_bins=0), "n_bins must be an integer from 1 to 65536"),
    (lambda: builder(n_bins=4.0), "n_bins must be an integer"),
    (lambda: builder(n_bins=[4]), "n_bins has 1 entries"),
    (lambda: builder(n_bins=[4, 65537]), r"n_bins\[1\] is 65537"),
    (lambda: builder(scale=0.5), "scale must be"),
    (lambda: builder(scale=(0.3, None)), "scale must be"),
    (lambda: builder(scale=(-1, None)), "scale must be"),
    (lambda: builder(scale=(2**2000, None)), "scale must be"),
    (lambda: builder(BINS, ONES, ONES, scale=(1, None)), "no step for hessians"),
    (lambda: builder(scale=(5e-324, None)), "gradients would overflow"),
    (lambda: builder().build([True, False]), "rows must hold integers"),
    (lambda: builder().build([[0]]), "rows must be 1-dimensional"),
    (lambda: builder().build(features=[2]), r"features\[0\] is 2"),
    (lambda: builder().build(features=[-1]), r"features\[0\] is -1"),
    (lambda: builder().build(n_folds=0), "n_folds must be an integer"),
    (lambda: builder().build(n_folds=10**9), "a histogram can have"),
    (lambda: builder().partition(None, 2, 0), "feature must be an integer from 0 to 1"),
    (lambda: builder().partition(None, 0, 256), "bin must be an integer from 0 to 255"),
    (lambda: builder().build([-1, 0]), r"rows\[0\] is -1"),
    (lambda: builder().build([0, 2**32]), r"rows\[1\] is 4294967296"),
    (lambda: builder().build_many(None), "row_sets must be a list"),
    (lambda: builder().build_many([0, 1]), r"row_sets\[0\] must be 1-dimensional"),
    (lambda: builder().build_many([[0], [0, 0]]), r"row_sets\[1\] must be distinct"),
    (lambda: builder().partition_many([None], []), "splits has 0 entries, but needs 1"),
    (lambda: builder().partition_many([None], [None]), r"splits\[0\] must be a Split"),
    (lambda: builder().partition_many([None], [(99, 0)]), "feature must be"),
    (lambda: builder().partition_many([None], [(0, 0, True)]), "needs missing_bin"),
    (lambda: builder().build_children([builder().build()], [([], [])]), "from this builder"),
    (lambda: builder().build_children([None], []), "sides has 0 entries"),
    (lambda: (own := builder()).build_children([own.build()], [None]), "must be a pair"),
    (lambda: (own := builder()).build_children([own.build()], [([], [])]), "has 0 rows, but"),
    (lambda: builder().partition(None, 0, 0, missing_bin=-1), "missing_bin must be"),
    (lambda: builder().partition(None, 0, 0, missing_left=True), "needs missing_bin"),
    (lambda: builder().partition(None, 0, 0, missing_left="no"), "True or False"),
    (lambda: count_exponents([np.nan]), r"gradients\[0\] is nan"),
    (lambda: Scale.from_exponent_counts([[1, 2]]), "counts must be"),
    (lambda: ww.scatter_add([0.5], [1], 1), "index must hold integers"),
    (lambda: ww.scatter_add([2**32], [1], 1), r"index\[0\] is 4294967296"),
    (lambda: ww.scatter_add([0], ONES, 1), "values has 2 entries"),
    (lambda: ww.scatter_add([0], [1], -1), "size must be an integer"),
    (lambda: ww.fit_bins(np.empty((0, 2))), "at least one row"),
    (lambda: ww.fit_bins([["a"]]), "X must hold real numbers"),
    (lambda: ww.Bins([]), "thresholds is empty"),
    (lambda: ww.Bins([[1, 1]]), "rising numbers"),
    (lambda: ww.Bins([[np.nan]]), "rising numbers"),
    (lambda: ww.Bins([[1, 2]], max_bins=2), "up to 1 rising numbers"),
    (lambda: ww.Bins([[1]], feature_names=["a", "b"]), "feature_names has 2 entries"),
    (lambda: ww.fit_bins(ONES), "X must be 2-dimensional"),
    (lambda: ww.fit_bins(scipy.sparse.csr_array(BINS)), "X is sparse"),
    (lambda: ww.fit_bins(BINS, max_bins=1), "max_bins must be"),
    (lambda: ww.fit_bins(BINS, sample_size=0), "sample_size must be"),
    (lambda: ww.fit_bins(BINS, seed=-1), "seed must be"),
    (lambda: ww.fit_bins(BINS).transform(np.ones((1, 3))), "X has 3 columns, but"),
]


@pytest.mark.launches_nothing
def test_refusals(engine, monkeypatch):
    monkeypatch.setenv("WARPWOOD_ENGINE", engine)
    for call, message in REFUSED:
        with pytest.raises(ww.InputError, match=message):
            call()
