"""A tile's cells by hashing, which takes one step per value where sorting takes many."""

from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.monitor.sketch.cells import BITS, SMALLEST, Cells
from warpwood.runtime.jit import inlined, kernel

_GOLDEN = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio, which spreads runs of cells evenly
_SIGN, _ALL = 1 << (BITS - 1), (1 << BITS) - 1
_MISSING = 0  # the key of no number
_BLOCK_ROWS = 128
_index: Any = np.uint64


def cells_of(
    rows: HostArray, places: HostArray, missing: float, dropped: HostArray, limits: HostArray
) -> Cells:
    limits, dropped = np.minimum(limits, len(rows)), dropped.copy()
    keys, counts = np.empty((2, limits.sum()), dtype=np.int64)
    # Always strided and read-only, so that Numba compiles once per dtype and not per layout.
    strided = np.broadcast_to(rows, (2, *rows.shape))
    n_cells = _hash_columns(strided, places, np.float32(missing), dropped, limits, keys, counts)
    return Cells(keys[:n_cells], counts[:n_cells], dropped)


@kernel
def _hash_columns(
    rows: HostArray,
    places: HostArray,
    missing: Any,
    dropped: HostArray,
    limits: HostArray,
    keys: HostArray,
    counts: HostArray,
) -> int:
    """A column with too many cells starts again with one more bit dropped."""
    tile, n_cells = _keys_by_column(rows[0], places, missing), 0
    for column in range(len(places)):
        slot_bits = int(np.log2(limits[column])) + 3  # a quarter full at most
        while True:
            least = np.empty(1 << slot_bits, dtype=np.uint32)
            held = np.zeros(1 << slot_bits, dtype=np.int32)
            if _fill(tile[column], dropped[column], limits[column], slot_bits, least, held):
                break
            dropped[column] += 1
        for slot in np.flatnonzero(held):
            keys[n_cells], counts[n_cells] = (column << BITS) + least[slot], held[slot]
            n_cells += 1
    return n_cells


@inlined
def _keys_by_column(rows: Any, places: Any, missing: Any) -> Any:
    """As `keys_of`, a block of rows at a time, so that each is fetched from memory only once."""
    tile = np.empty((len(places), len(rows)), dtype=np.uint32)
    for start in range(0, len(rows), _BLOCK_ROWS):
        for column in range(len(places)):
            place = _index(places[column])
            for row in range(_index(start), _index(min(start + _BLOCK_ROWS, len(rows)))):
                x = np.float32(rows[row, place])
                bits = np.float32(x if abs(x) >= SMALLEST else 0).view(np.uint32)
                key = bits ^ ((bits >> (BITS - 1)) * _ALL | _SIGN)
                tile[column, row] = _MISSING if (x != x) | (x == missing) else key
    return tile


@inlined
def _fill(keys: Any, dropped: int, limit: int, slot_bits: int, least: Any, held: Any) -> bool:
    """Count `keys` into a table with linear probing. False if they take over `limit` cells."""
    shift, n_cells = _index(dropped), 0
    for narrow in keys:
        if narrow == _MISSING:
            continue
        key = _index(narrow)
        cell = key >> shift
        slot = (cell * _index(_GOLDEN)) >> _index(64 - slot_bits)
        while held[slot] and _index(least[slot]) >> shift != cell:
            slot = (slot + _index(1)) & _index(len(held) - 1)
        if held[slot]:
            least[slot] = min(_index(least[slot]), key)
        elif (n_cells := n_cells + 1) > limit:
            return False
        else:
            least[slot] = key
        held[slot] += 1
    return True
