"""Large host arrays reach the GPU in chunks, whatever their layout."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests import emulator
from warpwood import arrays
from warpwood.runtime import staging

TABLE = np.random.default_rng(0).integers(1 << 15, size=(101, 7))
LAYOUTS = {
    "vector": TABLE.ravel(),
    "row-major": TABLE.astype(np.uint16),
    "column-major": np.asfortranarray(TABLE, np.float32),
    "strided": TABLE[::2, 1:],
    "flags": TABLE % 2 == 0,
    "empty": TABLE[:0],
}


@pytest.mark.launches_nothing
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_upload_keeps_values_dtype_and_order(cp, layout):
    array = LAYOUTS[layout]
    uploaded = arrays.to_device(array)
    assert_array_equal(uploaded.get(), array, strict=True)
    assert uploaded.flags.f_contiguous == array.flags.f_contiguous


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(staging, "UPLOAD_FROM_BYTES", 100)
    monkeypatch.setattr(staging, "CHUNK_BYTES", 560)


def pinned(array):
    copy = staging.pinned_like(array).reshape(array.shape)
    copy[...] = array
    return copy


def doubled(rows):
    out = np.empty(rows.shape, rows.dtype)
    staging.stream_rows(rows, lambda chunk, result: result.__setitem__(..., chunk * 2), out)
    return out


@pytest.mark.emulated
@pytest.mark.usefixtures("emulated")
class TestTraffic:
    def test_each_byte_goes_straight_to_its_place(self):
        with emulator.traffic() as seen:
            arrays.to_device(TABLE)
        assert (seen.copies_to_device, seen.bytes_to_device) == (11, TABLE.nbytes)
        assert (seen.bytes_within_device, seen.bytes_pinned) == (0, 2 * 560)

    def test_an_upload_needs_no_more_device_memory_than_its_own(self):
        with emulator.memory_limit(TABLE.nbytes + 511):
            assert_array_equal(arrays.to_device(TABLE).get(), TABLE)

    @pytest.mark.parametrize("part", [np.s_[:], np.s_[3:4]], ids=["large", "small"])
    @pytest.mark.parametrize("turn", [np.asarray, np.transpose])
    def test_pinned_input_is_one_copy_and_is_free_on_return(self, part, turn):
        array = turn(pinned(TABLE)[part])
        with emulator.traffic() as seen:
            uploaded = arrays.to_device(array)
        assert seen == emulator.Traffic(1, array.nbytes, synchronisations=1)
        array[...] = 0
        assert_array_equal(uploaded.get(), turn(TABLE[part]))

    def test_pinned_rows_are_streamed_from_where_they_lie(self):
        rows, chunks = pinned(TABLE), []
        with emulator.traffic() as seen:
            staging.stream_rows(rows, lambda chunk, _: chunks.append(chunk.get()))
        assert (seen.bytes_to_device, seen.bytes_pinned) == (TABLE.nbytes, 0)
        assert_array_equal(np.concatenate(chunks), TABLE)


@pytest.mark.launches_nothing
@pytest.mark.parametrize("part", [np.s_[:], np.s_[::2, 1:]], ids=["whole", "strided"])
def test_pinned_input(cp, part):
    rows = pinned(TABLE)[part]
    assert staging._is_pinned(rows) == rows.flags.c_contiguous
    assert not staging._is_pinned(TABLE)
    assert_array_equal(arrays.to_device(rows).get(), TABLE[part])
    assert_array_equal(doubled(rows), 2 * TABLE[part])


@pytest.mark.launches_nothing
def test_plain_copies_serve_where_no_memory_can_be_pinned(cp, monkeypatch):
    refusal = mock.Mock(side_effect=cp.cuda.runtime.CUDARuntimeError(2))
    monkeypatch.setattr(cp.cuda, "alloc_pinned_memory", refusal)
    assert_array_equal(arrays.to_device(TABLE).get(), TABLE)
    assert_array_equal(doubled(TABLE), 2 * TABLE)
    assert refusal.called
