"""scatter_add against exact sums."""

import math

import numpy as np
import pytest

import warpwood as ww


def exact(index, values, size):
    return np.array([math.fsum(values[index == slot].tolist()) for slot in range(size)])


@pytest.mark.sanitize
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, 37, 600, 5000])  # private slots on the GPU, then global
def test_slots_of_very_different_sizes(engine, dtype, size):
    rng = np.random.default_rng(size)
    index = rng.integers(0, size, 2500)
    index[0] = size - 1
    values = (rng.normal(size=2500) * 10.0 ** (index % 70 - 44)).astype(dtype)
    sums = ww.scatter_add(index, values, size, engine=engine)
    assert sums.dtype == np.float64
    np.testing.assert_allclose(sums, exact(index, values, size), rtol=3e-16)
    order = rng.permutation(2500)
    np.testing.assert_array_equal(
        sums, ww.scatter_add(index[order], values[order], size, engine="numpy")
    )


def test_a_huge_slot_does_not_erase_a_small_one(engine):
    index, values = np.ones(1_000_001, np.int32), np.full(1_000_001, 0.01)
    index[0], values[0] = 0, 1e12
    assert ww.scatter_add(index, values, 2, engine=engine).tolist() == [1e12, 10_000]


def test_cancellation_and_the_ends_of_float64(engine):
    largest = np.finfo(np.float64).max
    index = [0, 0, 0, 1, 2, 2, 3, 3, 3, 4]
    values = [1e16, 1, -1e16, largest, 5e-324, 1e-323, largest, largest, -largest, -0.1]
    sums = ww.scatter_add(index, values, 6, engine=engine)
    assert sums.tolist() == [1, largest, 1.5e-323, largest, -0.1, 0]


@pytest.mark.launches_nothing
@pytest.mark.parametrize("size", [0, 3])
def test_no_values(engine, size):
    assert ww.scatter_add([], [], size, engine=engine).tolist() == [0] * size


def test_numba_gives_the_same_bits_with_any_threads(monkeypatch):
    pytest.importorskip("numba")
    monkeypatch.setattr("warpwood.histograms.scatter_add._numba.ROWS_PER_WORKER", 100)
    rng = np.random.default_rng(0)
    index, values = rng.integers(0, 50, 100_000), rng.standard_cauchy(100_000)
    specified = ww.scatter_add(index, values, 50, engine="numpy")
    for n_threads in (1, 2, 7):
        with ww.threads(n_threads):
            np.testing.assert_array_equal(
                ww.scatter_add(index, values, 50, engine="numba"), specified
            )


@pytest.mark.parametrize("engine", ["numpy", "numba"], indirect=True)
@pytest.mark.parametrize(
    ("slot", "value", "named"),
    [
        (np.int64(2**32), 1, "index"),
        (np.uint64(2**63), 1, "index"),
        (np.int8(-1), 1, "index"),
        (np.int32(3), 1, "index"),
        (np.int32(2), -np.inf, "values"),
    ],
)
def test_a_fault_in_the_last_row_is_named(engine, slot, value, named):
    index, values = np.zeros(300_000, slot.dtype), np.ones(300_000)
    index[-1], values[-1] = slot, value
    with pytest.raises(ww.InputError, match=rf"{named}\[299,?999\]"):
        ww.scatter_add(index, values, 3, engine=engine)


def test_device_input_gives_a_device_result(cp):
    sums = ww.scatter_add(cp.asarray(np.array([2, 0, 2])), cp.asarray(np.array([1.5, 2, 3])), 3)
    assert isinstance(sums, cp.ndarray)
    assert sums.get().tolist() == [2, 0, 4.5]
