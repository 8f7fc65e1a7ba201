"""SpMV on LANES vectors side by side, whose entries for one node fill one cache line."""

from typing import Any

from numpy import uint64

from warpwood.arrays import HostArray
from warpwood.graphs.primitives._numba_lanes import LANES, load, spread
from warpwood.runtime.jit import inlined, kernel, prefetch_far

LOOK_AHEAD = 96  # edges between prefetching a line and adding it; within the plan's padding

_ONE, _TWO = uint64(1), uint64(2)


@kernel
def _terms(
    vectors: HostArray, source_slots: HostArray, weights: HostArray | None, entry: uint64
) -> Any:
    prefetch_far(vectors, source_slots[entry + uint64(LOOK_AHEAD)] * LANES)
    terms = load(vectors, source_slots[entry])
    if weights is not None:  # settled at compile time
        terms = terms * spread(weights[entry])
    return terms


@inlined
def row_sums(
    indptr: HostArray,
    source_slots: HostArray,
    weights: HostArray | None,
    vectors: HostArray,
    node: uint64,
    first: uint64,
) -> tuple[Any, uint64]:
    """`row_sum` for every lane at once."""
    entry, end = first, first + uint64(indptr[node + _ONE] - indptr[node])
    even = odd = spread(0.0)
    while entry + _TWO <= end:
        even = even + _terms(vectors, source_slots, weights, entry)
        odd = odd + _terms(vectors, source_slots, weights, entry + _ONE)
        entry += _TWO
    if entry < end:
        even = even + _terms(vectors, source_slots, weights, entry)
    return even + odd, end
