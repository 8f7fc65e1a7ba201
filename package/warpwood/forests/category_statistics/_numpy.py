"""All tables are searched together, so the number of array operations does not grow with them."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.category_statistics.index import TableIndex

CELLS_PER_TASK = 1 << 15


def look_up(index: TableIndex, terms: HostArray, start: int, stop: int, out: HostArray) -> None:
    wanted = index.seeds[:, None].repeat(stop - start, axis=1)
    for numbers, factors in zip(index.term_numbers.T, index.factors.T, strict=True):
        wanted += terms[numbers, start:stop] * factors[:, None]
    flat = wanted.ravel()
    found = index.starts.take((flat >> index.shift).view(np.int64))
    behind = np.flatnonzero(index.keys.take(found) < flat)
    while len(behind):
        found[behind] += 1
        behind = behind[index.keys[found[behind]] < flat[behind]]
    found = found.reshape(wanted.shape)
    is_known = index.keys.take(found) == wanted
    places = np.where(is_known, index.places.take(found), index.table_sizes[:, None])
    out[:, start:stop] = index.values.take(places[index.table_of] + index.value_offsets[:, None])
