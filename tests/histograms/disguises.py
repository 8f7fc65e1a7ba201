"""Awkward forms of an array, for the validation tests."""

import tempfile

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
disguises = st.sampled_from(
    ["plain", "read-only", "strided", "fortran", "swapped", "unaligned", "masked", "mapped", "list"]
)


def disguised(array, disguise):
    """The same values, held in a way that a kernel could not take directly."""
    if array.size == 0 or disguise == "plain":
        return array
    if disguise == "read-only":
        return np.broadcast_to(array, array.shape)
    if disguise == "strided":
        return np.repeat(array[::-1], 2, axis=0)[::-2]
    if disguise == "fortran":
        return np.asfortranarray(array)
    if disguise == "swapped":
        return array.astype(array.dtype.newbyteorder())
    if disguise == "unaligned":
        return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
    if disguise == "masked":
        return np.ma.array(array, mask=False)
    if disguise == "mapped":
        with tempfile.TemporaryFile() as file:
            file.write(array.tobytes())
            file.flush()
            return np.memmap(file, array.dtype, "r", shape=array.shape)
    return array.tolist()
