"""The values of every column of a stream of rows, in bounded memory.

A column's float32 values are counted exactly while there are few different ones. Beyond that,
values that differ only in their last bits share a *cell*, and as few bits are dropped as will
keep the cells within a limit. That number depends only on the set of values, and a cell keeps only
its least value and its count, so a sketch is the same however the rows were ordered or batched.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.forests.branches.conditions import categorical_features
from warpwood.forests.forest import Forest
from warpwood.forests.rows.columns import columns_of, used_features
from warpwood.runtime import cpu

MAX_CELLS = 1 << 10  # enough for two in every binade, so no cell spans two signs or exponents
MAX_CATEGORY_CELLS = 1 << 16
# Rows are sorted a tile at a time. The first is short: it only finds how many bits to drop.
FIRST_ROWS = 1 << 12
HOST_TILE = 1 << 15, 1 << 18  # its most rows, and its most values: it should stay in the L2 cache
DEVICE_TILE = 1 << 22, 1 << 24
VALUES_PER_MERGE = 1 << 25

_BITS = 32
_SIGN = np.uint32(1 << 31)


@dataclass(frozen=True)
class Sketch:
    """The cells of all the features that a forest reads. Missing values are in no cell."""

    #: int64, rising: a cell's column in the upper half, and its least value in the lower.
    keys: HostArray
    counts: HostArray
    #: Per column: how many bits are dropped, and the most cells allowed.
    dropped: HostArray
    limits: HostArray

    @classmethod
    def empty(cls, forest: Forest) -> "Sketch":
        is_category = np.isin(used_features(forest), categorical_features(forest))
        limits = np.where(is_category, MAX_CATEGORY_CELLS, MAX_CELLS)
        nothing = np.empty(0, np.int64)
        return cls(nothing, nothing, np.zeros(len(limits), np.uint32), limits)

    def __add__(self, other: "Sketch") -> "Sketch":
        dropped = np.maximum(self.dropped, other.dropped)
        return self._merged([(other.keys, other.counts)], dropped)

    def with_rows(self, forest: Forest, rows: Array) -> "Sketch":
        """This sketch and a batch of rows, which is sorted where it lives."""
        sketch, start = self, 0
        height, size = DEVICE_TILE if arrays.on_device(rows) else HOST_TILE
        step = height * max(1, VALUES_PER_MERGE // (len(self.limits) * height))
        while start < len(rows):
            stop = start + (step if len(sketch.keys) or start else FIRST_ROWS)
            sketch = sketch._with_tiles(forest, rows[start:stop], height, size)
            start = stop
        return sketch

    def _with_tiles(self, forest: Forest, rows: Array, height: int, size: int) -> "Sketch":
        places = columns_of(forest, used_features(forest), rows.shape[1]).tolist()
        width = size // min(height, len(rows))
        corners = [
            (r, c) for r in range(0, len(rows), height) for c in range(0, len(places), width)
        ]
        parts = [(self.keys[:0], self.counts[:0])] * len(corners)

        def task(index: int, _: int) -> None:
            row, first = corners[index]
            columns = slice(first, first + width)
            tile = _sorted_columns(rows[row : row + height], places[columns], forest.inputs.missing)
            keys, counts = _cells(tile, self.dropped[columns])
            parts[index] = keys + (first << _BITS), counts

        cpu.run_tasks(task, len(corners), 1 if arrays.on_device(rows) else None)
        return self._merged(parts, self.dropped)

    def _merged(self, parts: Sequence[tuple[HostArray, HostArray]], dropped: HostArray) -> "Sketch":
        keys, counts = map(np.concatenate, zip((self.keys, self.counts), *parts, strict=True))
        order = np.argsort(keys, kind="stable")
        keys, counts = keys[order], counts[order]
        column = keys >> _BITS
        # A key opens a cell unless all the bits in which it differs from the last are dropped.
        differing = np.full(len(keys), _BITS)
        differing[1:] = np.minimum(np.frexp(keys[1:] ^ keys[:-1])[1], _BITS)
        table = np.bincount(column * (_BITS + 1) + differing, minlength=len(dropped) * (_BITS + 1))
        n_cells = np.cumsum(table.reshape(len(dropped), -1)[:, :0:-1], axis=1)[:, ::-1]
        needed = np.count_nonzero(n_cells > self.limits[:, None], axis=1)
        dropped = np.maximum(dropped, needed.astype(np.uint32))
        starts = np.flatnonzero(differing > dropped[column])
        return Sketch(keys[starts], np.add.reduceat(counts, starts), dropped, self.limits)

    def columns(self) -> list[tuple[HostArray, HostArray]]:
        """For each column, the least value and the count of each of its cells."""
        ordered = self.keys.astype(np.uint32)
        values = np.where(ordered & _SIGN, ordered ^ _SIGN, ~ordered).view(np.float32)
        cuts = np.searchsorted(self.keys >> _BITS, np.arange(1, len(self.limits)))
        return list(zip(np.split(values, cuts), np.split(self.counts, cuts), strict=True))


def _sorted_columns(rows: Array, places: Sequence[int], missing: float | None) -> Array:
    xp = arrays.namespace(rows)
    tile = xp.empty((len(places), len(rows)), dtype=np.float32)
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        for i, place in enumerate(places):
            tile[i] = rows[:, place]
        tile += np.float32(0)  # -0 becomes 0, and a signalling NaN a quiet one
    if missing is not None:
        tile = xp.where(tile == np.float32(missing), np.float32(np.nan), tile)
    tile.sort(axis=1)
    return tile


def _cells(tile: Array, dropped: HostArray) -> tuple[HostArray, HostArray]:
    """The keys and counts of a tile whose rows are sorted columns. Only they reach the host."""
    xp = arrays.namespace(tile)
    cells = tile.view(np.uint32) >> xp.asarray(dropped)[:, None]
    opens = xp.ones(tile.shape, dtype=bool)
    opens[:, 1:] = cells[:, 1:] != cells[:, :-1]
    starts = xp.flatnonzero(opens)
    values, starts = arrays.to_host(tile.ravel()[starts]), arrays.to_host(starts)
    counts = np.diff(starts, append=tile.size)
    values[np.abs(values) < np.finfo(np.float32).tiny] = 0  # as a GPU does
    bits = values.view(np.uint32)
    keys = (starts // tile.shape[1] << _BITS) + np.where(bits & _SIGN, ~bits, bits | _SIGN)
    present = ~np.isnan(values)
    return keys[present], counts[present]
