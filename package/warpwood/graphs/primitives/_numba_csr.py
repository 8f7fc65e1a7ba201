"""A CSR's arrays as kernels take them, from `Csr.unsigned`."""

from typing import NamedTuple, TypeAlias

from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.runtime.jit import inlined

Rows: TypeAlias = tuple[HostArray, HostArray]  # indptr and indices
WeightedRows: TypeAlias = tuple[HostArray, HostArray, HostArray]  # and weights


class TwoWayRows(NamedTuple):
    """The edges of a search that may push or pull at each level, and its threshold for pulling."""

    outgoing: Rows
    incoming: Rows
    pull_ratio: int


@inlined
def degree(indptr: HostArray, node: uint64) -> int64:
    return int64(indptr[node + uint64(1)] - indptr[node])
