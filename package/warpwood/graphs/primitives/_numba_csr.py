"""Steps over a CSR's arrays that many kernels share."""

from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.runtime.jit import inlined

_ONE = uint64(1)


@inlined
def degree(indptr: HostArray, node: uint64) -> int64:
    return int64(indptr[node + _ONE] - indptr[node])
