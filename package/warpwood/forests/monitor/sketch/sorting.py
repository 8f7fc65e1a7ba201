"""A tile's cells by sorting, in NumPy or CuPy. Only the cells leave the GPU."""

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.forests.monitor.sketch.cells import BITS, Cells, keys_of


def cells_of(
    rows: Array, places: HostArray, missing: float, dropped: HostArray, limits: HostArray
) -> Cells:
    xp = arrays.namespace(rows)
    tile = xp.empty((len(places), len(rows)), dtype=np.float32)
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        for column, place in enumerate(places.tolist()):
            tile[column] = rows[:, place]
        tile += np.float32(0)  # -0 becomes 0, and a signalling NaN a quiet one
    if missing == missing:
        tile = xp.where(tile == np.float32(missing), np.float32(np.nan), tile)
    tile.sort(axis=1)

    cells = tile.view(np.uint32) >> xp.asarray(dropped)[:, None]
    opens = xp.ones(tile.shape, dtype=bool)
    opens[:, 1:] = cells[:, 1:] != cells[:, :-1]
    starts = xp.flatnonzero(opens)
    values, starts = arrays.to_host(tile.ravel()[starts]), arrays.to_host(starts)
    keys, present = (starts // len(rows) << BITS) + keys_of(values), ~np.isnan(values)
    return Cells(keys[present], np.diff(starts, append=tile.size)[present], dropped)
