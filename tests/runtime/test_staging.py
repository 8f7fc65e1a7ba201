"""Large host arrays reach the GPU in chunks, whatever their layout."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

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
def test_an_upload_keeps_values_dtype_and_order(cp, monkeypatch, layout):
    monkeypatch.setattr(staging, "UPLOAD_FROM_BYTES", 100)
    monkeypatch.setattr(staging, "CHUNK_BYTES", 200)
    array = LAYOUTS[layout]
    uploaded = arrays.to_device(array)
    assert_array_equal(uploaded.get(), array, strict=True)
    assert uploaded.flags.f_contiguous == array.flags.f_contiguous
