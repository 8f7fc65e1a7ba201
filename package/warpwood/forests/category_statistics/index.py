"""All of a CatBoost model's tables as one sorted index, which both engines search."""

from typing import NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.nodes import offsets_of

MULTIPLIER = 0x4906BA494954CB65
_TABLE_SPACING = np.uint64(0x9E3779B97F4A7C15)  # keeps equal keys of two tables apart


class TableIndex(NamedTuple):
    #: A table's key is its seed plus its terms times their factors, which are padded with 0.
    seeds: HostArray
    term_numbers: HostArray
    factors: HostArray
    #: All keys in order, with each one's place in its table. The last is a sentinel.
    keys: HostArray
    places: HostArray
    #: Where the keys with the same top bits start, and the shift that leaves those bits.
    starts: HostArray
    shift: np.uint64
    #: A key that a table lacks has the place that is the table's size.
    table_sizes: HostArray
    #: For each statistic: its table, and where its values start.
    table_of: HostArray
    value_offsets: HostArray
    values: HostArray


def index_of(
    tables: list[list[int]],
    sizes: HostArray,
    keys: HostArray,
    table_of: HostArray,
    values: HostArray,
) -> TableIndex:
    """`tables` list the numbers of their terms."""
    numbers = np.zeros((len(tables), max(map(len, tables))), np.int64)
    factors = np.zeros(numbers.shape, np.uint64)
    for table, terms in enumerate(tables):
        # CatBoost folds each term t into the key k as m (k + m t), which is a weighted sum.
        for i, term in enumerate(terms):
            numbers[table, i], factors[table, i] = term, pow(MULTIPLIER, len(terms) - i + 1, 2**64)
    seeds = np.arange(len(tables), dtype=np.uint64) * _TABLE_SPACING
    keys = keys + np.repeat(seeds, sizes)
    order, bits = np.argsort(keys), len(keys).bit_length() + 2
    shift = np.uint64(64 - bits)
    starts = np.searchsorted(keys[order], np.arange(1 << bits, dtype=np.uint64) << shift)
    places = (np.arange(len(keys)) - np.repeat(offsets_of(sizes)[:-1], sizes))[order]
    found = np.append(keys[order], ~np.uint64(0)), np.append(places, 0), starts, shift
    statistics = table_of, offsets_of(sizes[table_of] + 1)[:-1], values
    return TableIndex(seeds, numbers, factors, *found, sizes, *statistics)
