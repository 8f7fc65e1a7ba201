"""Number the groups of a partition in a way that depends on the partition alone."""

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.graphs.primitives.groups import _cuda


def largest_first(ids: Array, *, device: bool) -> tuple[Array, Array]:
    """`NodeGroups`' groups and sizes, on the GPU if `device`.

    `ids` gives each node an int32, below the number of nodes, that its group alone has.
    """
    xp, n_nodes = arrays.namespace(ids), len(ids)
    sizes, firsts = _tally(ids) if xp is np else _cuda.tally(ids)
    used = xp.flatnonzero(sizes)
    keys = (n_nodes - sizes[used]).astype(np.int64) << 32 | firsts[used]
    keys.sort()
    numbers = xp.empty(n_nodes, dtype=np.int32)
    numbers[ids[keys & 0xFFFFFFFF]] = xp.arange(len(keys), dtype=np.int32)
    groups, sizes = numbers[ids], n_nodes - (keys >> 32)
    return arrays.placed(groups, device=device), arrays.placed(sizes, device=device)


def _tally(ids: HostArray) -> tuple[HostArray, HostArray]:
    """For each id, how many nodes have it, and the first of them."""
    firsts = np.full(len(ids), len(ids), dtype=np.int32)
    np.minimum.at(firsts, ids, np.arange(len(ids), dtype=np.int32))
    return np.bincount(ids), firsts
