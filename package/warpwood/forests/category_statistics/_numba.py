"""One table at a time over a run of rows, so that the keys which they share stay in the cache."""

import numpy as np
from numpy import uint64

from warpwood.arrays import HostArray
from warpwood.forests.category_statistics.index import TableIndex
from warpwood.runtime.jit import kernel

CELLS_PER_TASK = 1 << 18


@kernel
def look_up(index: TableIndex, terms: HostArray, start: int, stop: int, out: HostArray) -> None:
    wanted, places = np.empty(stop - start, np.uint64), np.empty(stop - start, np.uint64)
    keys, searched = index.keys, -1
    for statistic in np.argsort(index.table_of):
        table = index.table_of[statistic]
        if table != searched:
            searched = table
            wanted.fill(index.seeds[table])
            for term, factor in enumerate(index.factors[table]):
                own = terms[index.term_numbers[table, term], start:stop]
                for row in range(len(wanted) if factor else 0):
                    wanted[row] += own[row] * factor
            absent = index.table_sizes[table]
            for row, key in enumerate(wanted):
                found = uint64(index.starts[key >> uint64(index.shift)])
                while keys[found] < key:
                    found += uint64(1)
                places[row] = index.places[found] if keys[found] == key else absent
        values, cells = index.values[index.value_offsets[statistic] :], out[statistic, start:stop]
        for row, place in enumerate(places):
            cells[row] = values[place]
