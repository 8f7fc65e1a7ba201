"""Host arrays on their way to the GPU, beside the bus's own speed: one copy from pinned memory."""

import numpy as np
import pytest

from warpwood import arrays
from warpwood.runtime import cuda, staging

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("by", ["cuda", "a bare pinned copy", "cupy.asarray"])
@pytest.mark.parametrize("memory", ["ordinary", "pinned"])
def test_upload(measure, size, memory, by):
    cp, values = cuda.cupy(), np.arange(size(1 << 28, tiny=1000), dtype=np.int32)
    source = values
    if memory == "pinned" or by == "a bare pinned copy":
        source = staging.pinned_like(values)
        source[:] = values
    target = cp.empty(len(values), dtype=values.dtype)

    def bare_copy():
        target.set(source, stream=cp.cuda.get_current_stream())
        return target

    uploads = {"cuda": lambda: arrays.to_device(source), "cupy.asarray": lambda: cp.asarray(source)}
    measure(
        f"Upload of {values.nbytes / 2**20:,.0f} MB of {memory} memory",
        by,
        uploads.get(by, bare_copy),
        check=lambda found: np.testing.assert_array_equal(found.get(), values),
        target=0.8 if by == "a bare pinned copy" else None,
    )
