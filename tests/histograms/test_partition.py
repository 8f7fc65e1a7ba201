"""Partitions against a plain filter."""

import numpy as np
import pytest

import warpwood as ww
from tests.histograms.samples import assert_same, problem


def filtered(column, rows, bin, missing_bin, missing_left):
    def goes_left(row):
        return missing_left if column[row] == missing_bin else column[row] <= bin

    return [row for row in rows if goes_left(row)], [row for row in rows if not goes_left(row)]


@pytest.mark.parametrize("n_bins", [8, 300])
@pytest.mark.parametrize("missing_left", [False, True])
@pytest.mark.parametrize(("bin", "missing_bin"), [(3, 7), (3, 0), (0, 0), (7, 7), (7, 255)])
def test_is_stable_and_places_missing_values(engine, n_bins, bin, missing_bin, missing_left):
    binned, gradients, _ = problem(150, 3, 8)
    builder = ww.HistogramBuilder(binned, gradients, n_bins=n_bins, engine=engine)
    shuffled = np.random.default_rng(0).permutation(150)[:101].tolist()
    for rows in (None, shuffled):
        sides = builder.partition(rows, 2, bin, missing_bin=missing_bin, missing_left=missing_left)
        expected = filtered(binned[:, 2], rows or range(150), bin, missing_bin, missing_left)
        assert tuple(map(list, sides)) == expected


@pytest.mark.sanitize
@pytest.mark.parametrize(("n_rows", "n_bins"), [(1, 4), (32, 4), (2600, 4), (2600, 1000)])
def test_many_chunks_and_blocks(engine, monkeypatch, n_rows, n_bins):
    if engine == "numba":
        monkeypatch.setattr("warpwood.histograms.partition._numba.ROWS_PER_WORKER", 100)
    binned, gradients, _ = problem(n_rows, 2, n_bins)
    builder = ww.HistogramBuilder(binned, gradients, n_bins=n_bins, engine=engine)
    for rows in (None, np.random.default_rng(0).permutation(n_rows).tolist()):
        with ww.threads(3):
            sides = builder.partition(rows, 1, n_bins // 3)
        expected = filtered(binned[:, 1], rows or range(n_rows), n_bins // 3, None, False)
        assert tuple(map(list, sides)) == expected


def test_histogram_and_partition_agree_on_the_split(engine):
    builder = ww.HistogramBuilder([[0], [0], [1], [2]], np.ones(4), engine=engine)
    count = builder.build().count[0]
    assert (count[:1].sum(), count[1:].sum()) == (2, 2)
    assert [side.tolist() for side in builder.partition(None, 0, 0)] == [[0, 1], [2, 3]]


def test_row_sets_act_as_read_only_arrays(engine):
    binned, gradients, _ = problem()
    builder = ww.HistogramBuilder(binned, gradients, engine=engine)
    left, _ = builder.partition(None, 0, 7)
    expected = np.flatnonzero(binned[:, 0] <= 7)
    assert (len(left), left.shape, left.dtype) == (len(expected), expected.shape, np.int32)
    assert (left == expected).all()
    assert left[-1] == expected[-1]
    np.testing.assert_array_equal(gradients[left], gradients[expected])
    with pytest.raises(TypeError):
        left[0] = 5
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(left)[0] = 5
    with pytest.raises(TypeError):
        left += 1
    with pytest.raises(TypeError):
        np.add.at(left, 0, 1)
    ticks = np.zeros(300)
    np.add.at(ticks, left, 1)
    assert ticks.sum() == len(left)
    assert_same(builder.build(left), builder.build(expected))


def test_rows_of_a_larger_builder_are_checked(engine):
    large = ww.HistogramBuilder(*problem(300), engine=engine)
    small = ww.HistogramBuilder(*problem(10), engine=engine)
    with pytest.raises(ww.InputError, match=r"must lie in 0\.\.9"):
        small.build(large.partition(None, 0, 7)[0])
    rows = small.partition(None, 0, 7)[0]
    assert_same(large.build(rows), large.build(list(rows)))
